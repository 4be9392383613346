//! What a job has read and written, and what each of its operators has given out.
//!
//! A partition can be computed several times in one job: for a sort's sample, for two readers, or
//! to make lost output again. Its time counts each time, and its records and bytes once.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::Stage;
use crate::events::{Flow, JobSummary, OperatorSummary, RddInfo};
use crate::protocol::{Computation, Owner, Profile};
use crate::{CallSite, RddId, ShuffleId};

#[derive(Default)]
pub(crate) struct Figures {
    /// An RDD's id is higher than those of its parents.
    operators: BTreeMap<RddId, Operator>,
    /// For each shuffle, the RDD that went into it and the time that writing took.
    shuffles: HashMap<ShuffleId, (RddId, Duration)>,
    written: Written,
}

/// The records that sinks have written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Written {
    all: u64,
    /// Those that a job which starts again does not write again, as they are in a checkpoint.
    lasting: u64,
}

struct Operator {
    /// As the job first met it. So to read back a checkpoint that it has just stored is no input.
    info: RddInfo,
    time: Duration,
    partitions: Vec<Count>,
    /// The records of each portion, by partition and division.
    portions: HashMap<(usize, u64), BTreeMap<usize, u64>>,
    total: Count,
}

#[derive(Clone, Copy, Default)]
struct Count {
    records: u64,
    records_read: u64,
    bytes_read: u64,
}

impl Figures {
    /// Adds a task that counts. Gives its flow, and the part of that which was counted before.
    pub fn add(&mut self, stage: &Stage, task: &Profile) -> (Flow, Flow) {
        let mut flow = Flow { records_written: task.records_written, ..Flow::default() };
        let mut repeated = Flow::default();
        self.written.all += task.records_written;
        for computation in &task.computations {
            match (computation.owner, stage.rdds.last()) {
                (Owner::Rdd(rdd), _) => {
                    let new = || Operator::new(stage.describe_step(computation.step));
                    let operator = self.operators.entry(rdd).or_insert_with(new);
                    let (now, before) = operator.add(computation);
                    let (now, before) = match computation.is_echo {
                        true => (now.merge(before, u64::saturating_sub), Count::default()),
                        false => (now, before),
                    };
                    flow.records_read += now.records_read;
                    flow.bytes_read += now.bytes_read;
                    repeated.records_read += now.records_read.min(before.records_read);
                    repeated.bytes_read += now.bytes_read.min(before.bytes_read);
                }
                (Owner::Shuffle(shuffle), Some(input)) => {
                    let new = (input.node.id, Duration::ZERO);
                    self.shuffles.entry(shuffle).or_insert(new).1 += computation.own_time;
                }
                _ => {}
            }
        }
        (flow, repeated)
    }

    pub fn records_of(&self, rdd: RddId) -> u64 {
        self.operators.get(&rdd).map_or(0, |operator| operator.total.records)
    }

    pub fn written(&self) -> Written {
        self.written
    }

    /// Notes that what has been written since `before` outlasts a new start.
    pub fn keep_written_since(&mut self, before: Written) {
        self.written.lasting = before.lasting + self.written.all.saturating_sub(before.all);
    }

    pub fn start_over(&mut self) {
        self.written.all = self.written.lasting;
    }

    pub fn sum_up(mut self, summary: &mut JobSummary, action: &CallSite) {
        summary.records_written = self.written.all;
        let (mut sources, mut others) = (Vec::new(), BTreeMap::<RddId, (RddInfo, _, _)>::new());
        for (rdd, Operator { info, mut time, total, .. }) in self.operators {
            summary.records_read += total.records_read;
            summary.bytes_read += total.bytes_read;
            if is_source(&info) {
                // An action may make an RDD just to run further tasks, as a partitioned save does.
                if !info.site.is_same_call(action) {
                    sources.push((info, total.records, time));
                }
                continue;
            }
            let written = info.shuffles.iter().filter_map(|id| self.shuffles.remove(id));
            let narrow = info.parents.iter().map(|&parent| (parent, Duration::ZERO));
            for (parent, writing) in written.chain(narrow) {
                time += writing;
                // One operator may be made of several RDDs, as `sort_by` and `distinct` are.
                if others.get(&parent).is_some_and(|it| it.0.site.is_same_call(&info.site)) {
                    time += others.remove(&parent).map_or(Duration::ZERO, |(_, _, time)| time);
                }
            }
            others.insert(rdd, (info, total.records, time));
        }
        let operators = sources.into_iter().chain(others.into_values());
        summary.operators = Vec::from_iter(operators.map(|(info, records, time)| {
            let name = info.name.unwrap_or_else(|| info.site.operator().to_owned());
            OperatorSummary { name, site: info.site, records, time }
        }));
    }
}

fn is_source(rdd: &RddInfo) -> bool {
    rdd.parents.is_empty() && rdd.shuffles.is_empty()
}

impl Operator {
    fn new(info: RddInfo) -> Self {
        let (time, partitions, portions, total) = Default::default();
        Self { info, time, partitions, portions, total }
    }

    /// Gives the count of this computation, and what stood for its partition before.
    fn add(&mut self, computation: &Computation) -> (Count, Count) {
        let &Computation { partition, portion, mut records, rows_read, bytes_read, .. } =
            computation;
        self.time += computation.own_time;
        if let Some(portion) = portion {
            let all = self.portions.entry((partition, portion.division)).or_default();
            let own = all.entry(portion.index).or_default();
            *own = records.max(*own);
            records = all.values().sum();
        }
        let mut now = Count { records, ..Count::default() };
        if computation.computes && is_source(&self.info) {
            now.records_read = if rows_read > 0 { rows_read } else { records };
            now.bytes_read = bytes_read;
        }
        if self.partitions.len() <= partition {
            self.partitions.resize(partition + 1, Count::default());
        }
        let before = self.partitions[partition];
        // The latest of two whole computations stands, as recovery may have changed its input.
        let is_whole = computation.computes && computation.is_whole && portion.is_none();
        let after = if is_whole { now } else { now.merge(before, u64::max) };
        self.partitions[partition] = after;
        self.total = self.total.merge(after, |a, b| a + b).merge(before, |a, b| a - b);
        (now, before)
    }
}

impl Count {
    fn merge(self, other: Self, merge: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            records: merge(self.records, other.records),
            records_read: merge(self.records_read, other.records_read),
            bytes_read: merge(self.bytes_read, other.bytes_read),
        }
    }
}
