//! Says in words what is wrong with a stage, and what to try.

use indicatif::{BinaryBytes, HumanCount};
use rdd_core::{CallSite, JobId, StageId};
use serde::Serialize;

use crate::clock::Micros;
use crate::history::{History, Stage, Status, Task};

/// A task stands out from this many times the median.
const SKEW_FACTOR: u64 = 4;
/// Work that takes less time is not worth anybody's attention.
const NOTICEABLE: Micros = 250_000;
/// A skew this large is told even if it costs little yet.
const MANY_RECORDS: u64 = 100_000;
const MIN_SPILL_BYTES: u64 = 1 << 20;
const ALWAYS_HEAVY_SPILL_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Skew,
    SlowTask,
    Spill,
    Recomputed,
    FewPartitions,
}

#[derive(Serialize)]
pub struct Finding<'a> {
    pub kind: Kind,
    job: JobId,
    stage: StageId,
    /// The line to look at.
    pub site: &'a CallSite,
    problem: String,
    advice: String,
}

impl<'a> Finding<'a> {
    fn new(kind: Kind, stage: &'a Stage, problem: String, advice: impl Into<String>) -> Self {
        let site = match kind {
            Kind::Skew | Kind::FewPartitions => stage.graph.input(),
            _ => None,
        };
        Self {
            kind,
            job: stage.job,
            stage: stage.id,
            site: site.unwrap_or(&stage.site),
            problem,
            advice: advice.into(),
        }
    }
}

pub fn diagnose<'a>(
    stage: &'a Stage,
    history: &History,
) -> impl Iterator<Item = Finding<'a>> + use<'a> {
    [uneven_tasks(stage), heavy_spill(stage), recomputed(stage, history), few_partitions(stage)]
        .into_iter()
        .flatten()
}

fn uneven_tasks(stage: &Stage) -> Option<Finding<'_>> {
    let spread = stage.successes.spread()?;
    let stands_out = |value: u64, median: u64| value / SKEW_FACTOR >= median.max(1);

    let Task { partition, measures, .. } = stage.successes.largest?;
    let (records, median) = (measures.records_read, spread.records_read.median);
    if stands_out(records, median)
        && (measures.duration_us >= NOTICEABLE || records >= MANY_RECORDS)
    {
        let (records, median) = (HumanCount(records), HumanCount(median));
        let problem =
            format!("Partition {partition} read {records} records; the median is {median}.");
        let advice = "A few keys or files probably hold most of the data. Combine before the \
            shuffle (reduce_by_key, not group_by_key), add a salt to the hot keys, or repartition.";
        return Some(Finding::new(Kind::Skew, stage, problem, advice));
    }

    let Task { partition, executor, measures, .. } = stage.successes.slowest.first()?;
    let (took, median) = (measures.duration_us, spread.duration_us.median);
    (stands_out(took, median) && took - median >= 2 * NOTICEABLE).then(|| {
        let (took, median) = (seconds(took), seconds(median));
        let problem = format!(
            "Partition {partition} took {took} on executor {executor}; the median is {median}."
        );
        let advice = "Its records cost more than the others, or its machine is slow. More \
            partitions spread costly records out.";
        Finding::new(Kind::SlowTask, stage, problem, advice)
    })
}

fn heavy_spill(stage: &Stage) -> Option<Finding<'_>> {
    let totals = &stage.totals;
    let shuffled = totals.shuffle_bytes_read.max(totals.shuffle_bytes_written);
    let heavy = (shuffled / 4).clamp(MIN_SPILL_BYTES, ALWAYS_HEAVY_SPILL_BYTES);
    (totals.spilled_bytes >= heavy).then(|| {
        let spilled = BinaryBytes(totals.spilled_bytes);
        let problem = format!("Tasks ran out of memory budget and spilled {spilled} to disk.");
        let advice = "Raise RDD_MEMORY, or use more partitions so that each task holds less.";
        Finding::new(Kind::Spill, stage, problem, advice)
    })
}

fn recomputed<'a>(stage: &'a Stage, history: &History) -> Option<Finding<'a>> {
    let repeat = stage.repeat.as_ref()?;
    let earlier = history.stages.get(&repeat.earlier)?;
    // The RDD cannot have cost more than the quicker of the two stages.
    let cost = stage.totals.task_time_us.min(earlier.totals.task_time_us);
    let wasted = cost.saturating_mul(repeat.times - 1);
    (earlier.run.status == Status::Succeeded && wasted >= NOTICEABLE).then(|| {
        let rdd = repeat.name.as_ref().map_or("The RDD".into(), |name| format!("“{name}”"));
        let problem = format!("{rdd} from {} was computed {} times.", repeat.site, repeat.times);
        let advice = "Call cache() on it, or persist() if it does not fit in memory.";
        Finding { site: &repeat.site, ..Finding::new(Kind::Recomputed, stage, problem, advice) }
    })
}

fn few_partitions(stage: &Stage) -> Option<Finding<'_>> {
    let Stage { partitions, cores, .. } = *stage;
    let slowest = stage.successes.slowest.first()?.measures.duration_us;
    (partitions < cores && slowest >= NOTICEABLE).then(|| {
        let problem = format!("The stage has partitions for only {partitions} of {cores} cores.");
        let advice = format!(
            "Ask its source or shuffle for {} partitions or more, or call repartition().",
            cores.saturating_mul(2)
        );
        Finding::new(Kind::FewPartitions, stage, problem, advice)
    })
}

fn seconds(time: Micros) -> String {
    format!("{:.2} s", time as f64 / 1e6)
}
