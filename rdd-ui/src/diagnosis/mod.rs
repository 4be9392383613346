//! Says in words what is wrong with a stage, and on which line to try what.

mod uneven;

use indicatif::BinaryBytes;
use rdd_core::{CallSite, JobId, StageId};
use serde::Serialize;

use crate::clock::{Micros, NOTICEABLE};
use crate::history::{History, Stage};

const MIN_SPILL_BYTES: u64 = 1 << 20;
const ALWAYS_HEAVY_SPILL_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Skew,
    SlowTask,
    Spill,
    Recomputed,
    FewPartitions,
}

#[derive(Serialize)]
pub struct Finding<'a> {
    pub kind: FindingKind,
    job: JobId,
    stage: StageId,
    first_attempt: u32,
    /// The line that the advice is about.
    pub site: &'a CallSite,
    problem: String,
    advice: String,
}

impl<'a> Finding<'a> {
    fn new(
        kind: FindingKind,
        stage: &Stage,
        site: &'a CallSite,
        problem: String,
        advice: &str,
    ) -> Self {
        let (job, (stage, first_attempt)) = (stage.job, stage.key);
        Self { kind, job, stage, first_attempt, site, problem, advice: advice.into() }
    }
}

pub fn diagnose<'a>(
    stage: &'a Stage,
    history: &History,
) -> impl Iterator<Item = Finding<'a>> + use<'a> {
    [uneven::tasks(stage, history), heavy_spill(stage), recomputed(stage), few_partitions(stage)]
        .into_iter()
        .flatten()
}

fn heavy_spill(stage: &Stage) -> Option<Finding<'_>> {
    let (read, written) = (stage.totals.shuffle_bytes_read, stage.totals.shuffle_bytes_written);
    let heavy = (read.max(written) / 4).clamp(MIN_SPILL_BYTES, ALWAYS_HEAVY_SPILL_BYTES);
    (stage.totals.spilled_bytes >= heavy).then(|| {
        let spilled = BinaryBytes(stage.totals.spilled_bytes);
        let problem = format!("Tasks ran out of memory budget and spilled {spilled} to disk.");
        let (site, advice) = if read > written {
            (&stage.origin, "Raise RDD_MEMORY, or give this operator more partitions.")
        } else if written > 0 {
            (&stage.site, "Raise RDD_MEMORY, or send fewer or smaller records into this operator.")
        } else {
            (&stage.site, "Raise RDD_MEMORY.")
        };
        Finding::new(FindingKind::Spill, stage, site, problem, advice)
    })
}

fn recomputed(stage: &Stage) -> Option<Finding<'_>> {
    let repeat = stage.repeat.as_ref()?;
    let rdd = repeat.name.as_ref().map_or("The RDD".into(), |name| format!("“{name}”"));
    let (site, times, wasted) = (&repeat.site, repeat.times, seconds(repeat.wasted));
    let problem =
        format!("{rdd} from {site} was computed {times} times; the repeats took {wasted}.");
    let advice = if repeat.is_cached {
        "It did not stay in the cache. Use persist(StorageLevel::MemoryAndDisk), or raise RDD_MEMORY."
    } else {
        "Call cache() on it, or persist(StorageLevel::MemoryAndDisk) if it does not fit in memory."
    };
    Some(Finding::new(FindingKind::Recomputed, stage, site, problem, advice))
}

fn few_partitions(stage: &Stage) -> Option<Finding<'_>> {
    let Stage { partitions, cores, .. } = *stage;
    let slowest = stage.successes.slowest.first()?.measures.duration_us;
    let tasks = partitions + stage.divided.values().map(|portions| portions - 1).sum::<usize>();
    (tasks < cores && slowest >= NOTICEABLE).then(|| {
        let problem = format!("The stage has partitions for only {partitions} of {cores} cores.");
        let problem = problem + &why_whole(stage);
        let wanted = cores.saturating_mul(2);
        let advice = format!(
            "Ask this operator for {wanted} partitions, or call repartition({wanted}) after it."
        );
        Finding::new(FindingKind::FewPartitions, stage, &stage.origin, problem, &advice)
    })
}

/// A sentence to add to a finding, or none.
fn why_whole(stage: &Stage) -> String {
    let reason = |site| format!(" No partition is divided among tasks, as {site} sees each whole.");
    stage.kept_whole_by.as_ref().map(reason).unwrap_or_default()
}

fn seconds(time: Micros) -> String {
    match time {
        0..1000 => format!("{time} µs"),
        1000..100_000 => format!("{} ms", time / 1000),
        _ => format!("{:.2} s", time as f64 / 1e6),
    }
}
