//! One job, and which stages it ran or skipped.

use std::collections::{BTreeMap, BTreeSet};

use rdd_core::StageId;
use rdd_core::events::JobInfo;

use super::timeline::Timeline;
use super::{MAX_STAGES, Run, Stage, Totals, shortened};
use crate::clock::Micros;

/// Each turn of a loop skips all earlier turns. Beyond this many, only those that it reads show.
const MAX_SKIPPED_SHOWN: usize = 12;

pub struct Job {
    pub info: JobInfo,
    pub run: Run,
    pub totals: Totals,
    pub timeline: Timeline,
    pub stages_run: u64,
    pub stages_skipped: u64,
    /// The latest of each kind. A stage keeps its id in every job that needs its shuffle.
    ran: BTreeSet<StageId>,
    skipped: BTreeSet<StageId>,
}

impl Job {
    pub fn new(info: &JobInfo, now: Micros) -> Self {
        let mut info = info.clone();
        info.description = info.description.as_deref().map(shortened);
        Self {
            info,
            run: Run::start(now),
            totals: Totals::default(),
            timeline: Timeline::default(),
            stages_run: 0,
            stages_skipped: 0,
            ran: BTreeSet::new(),
            skipped: BTreeSet::new(),
        }
    }

    pub fn run_stage(&mut self, stage: StageId) {
        self.stages_run += remember(&mut self.ran, stage);
        // Recovery may need a stage after all.
        self.stages_skipped -= u64::from(self.skipped.remove(&stage));
    }

    pub fn skip_stage(&mut self, stage: StageId) {
        self.stages_skipped += remember(&mut self.skipped, stage);
    }

    /// Those of the remembered stages that this job ran.
    pub fn ran<'a>(
        &'a self,
        stages: &'a BTreeMap<StageId, Stage>,
    ) -> impl Iterator<Item = &'a Stage> {
        self.ran.iter().filter_map(|id| stages.get(id))
    }

    /// Those of the remembered stages that this job skipped, and that are worth showing.
    pub fn skipped<'a>(&self, stages: &'a BTreeMap<StageId, Stage>) -> Vec<&'a Stage> {
        let mut skipped: Vec<_> = self.skipped.iter().filter_map(|id| stages.get(id)).collect();
        if skipped.len() > MAX_SKIPPED_SHOWN {
            let read: BTreeSet<_> =
                self.ran(stages).flat_map(|stage| stage.graph.shuffles()).collect();
            skipped.retain(|stage| stage.shuffle.is_some_and(|shuffle| read.contains(&shuffle)));
        }
        skipped
    }
}

/// Returns 1 if the stage is new to the set.
fn remember(stages: &mut BTreeSet<StageId>, stage: StageId) -> u64 {
    let is_new = stages.insert(stage);
    if stages.len() > MAX_STAGES {
        stages.pop_first();
    }
    is_new.into()
}
