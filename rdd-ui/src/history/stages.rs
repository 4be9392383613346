//! The stages that are remembered.

use std::collections::{BTreeMap, BTreeSet};

use rdd_core::events::StageInfo;
use rdd_core::{JobId, StageId};

use super::{Stage, StageKey, Status};
use crate::clock::Micros;

pub const MAX_STAGES: usize = 2000;

#[derive(Default)]
pub struct Stages {
    all: BTreeMap<StageKey, Stage>,
    pub forgotten: u64,
}

impl Stages {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Stage> {
        self.all.values()
    }

    pub fn get(&self, key: StageKey) -> Option<&Stage> {
        self.all.get(&key)
    }

    /// What the stage did for the last job that ran it.
    pub fn latest(&self, id: StageId) -> Option<&Stage> {
        self.all.range((id, 0)..=(id, u32::MAX)).next_back().map(|(_, stage)| stage)
    }

    pub fn of_attempt(&mut self, id: StageId, attempt: u32) -> Option<&mut Stage> {
        self.all.range_mut((id, 0)..=(id, attempt)).next_back().map(|(_, stage)| stage)
    }

    /// The row for a new attempt: that of the attempt before, if it was for the same job.
    pub fn start(&mut self, info: &StageInfo, computed: &[bool], now: Micros) -> &mut Stage {
        let mut key = (info.stage, info.attempt);
        match self.latest(info.stage).map(|stage| (stage.key, stage.job, stage.run.status)) {
            Some((old, _, Status::Skipped)) => drop(self.all.remove(&old)),
            Some((old, job, _)) if job == info.job => key = old,
            _ => {}
        }
        self.all.entry(key).or_insert_with(|| Stage::new(info, computed, now))
    }

    pub fn skip(&mut self, info: &StageInfo, now: Micros) {
        if self.latest(info.stage).is_none() {
            let stage = Stage::new(info, &vec![false; info.rdds.len()], now);
            self.all.insert(stage.key, stage);
        }
    }

    /// Forgets the oldest that have ended. Those of `notable` jobs may keep half of the room.
    pub fn trim(&mut self, notable: &BTreeSet<JobId>) {
        let (excess, mut spared) = (self.all.len().saturating_sub(MAX_STAGES), 0);
        let old = self.all.extract_if(.., |_, stage| {
            let is_spared = spared < MAX_STAGES / 2 && notable.contains(&stage.job);
            spared += usize::from(is_spared);
            !is_spared && !stage.run.is_running()
        });
        self.forgotten += old.take(excess).count() as u64;
    }
}
