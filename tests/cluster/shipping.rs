//! What travels to executors and back, how often, and what is refused.

use std::process;

use rdd::prelude::*;
use rdd::{Batches, Partition, RddImpl};
use serde::{Deserialize, Deserializer, Serialize};

use crate::support::*;

#[test]
fn a_capture_that_cannot_travel_is_refused_before_any_task() {
    let cluster = Cluster::new(1);
    let checking = Context::builder().master("local[1]").check_captures(true).build().unwrap();
    for ctx in [&cluster.ctx, &checking] {
        let factor = std::hint::black_box(3);
        let shuffled = ctx.range(0..4, 2).repartition(2);
        let (rows, line) = (shuffled.map(move |n| n * factor), line!());
        assert_mentions(&rows.count().unwrap_err(), &[&format!("{}:{line}", file!()), "broadcast"]);

        // The shuffle is still to be written, so no task has run.
        let factor = ctx.broadcast(factor);
        assert_eq!(shuffled.map(move |n| n * *factor).sum().unwrap(), 18);
        assert_eq!(ctx.last_job().unwrap().stages_run, 2);
    }
}

/// Notes each process that decodes it.
#[derive(Clone, Serialize)]
#[serde(transparent)]
struct Arrival((Notes, String));

impl<'de> Deserialize<'de> for Arrival {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (notes, name): (Notes, String) = Deserialize::deserialize(deserializer)?;
        notes.add(&name, process::id());
        Ok(Self((notes, name)))
    }
}

impl Arrival {
    fn new(cluster: &Cluster, name: &str) -> Self {
        Self((Notes::clone(&cluster.notes), name.to_owned()))
    }

    fn on_executors(cluster: &Cluster, name: &str) -> Vec<u32> {
        cluster.notes.read(name).into_iter().filter(|&p| p != process::id()).collect()
    }
}

/// A user's RDD, whose partitions hold the id of their process.
#[derive(Serialize, Deserialize)]
struct Processes {
    partitions: usize,
    arrival: Arrival,
}

impl RddImpl for Processes {
    type Item = u32;

    fn num_partitions(&self) -> usize {
        self.partitions
    }

    fn compute(&self, _: &Partition) -> rdd::Result<Batches<u32>> {
        Ok(Batches::from_vec(vec![process::id()]))
    }
}

#[test]
fn a_plan_and_a_broadcast_reach_each_executor_once() {
    let cluster = Cluster::with(2, |builder| builder.master("local-cluster[2,2]"));
    let value = cluster.broadcast(Arrival::new(&cluster, "value"));
    let source = cluster.rdd(Processes { partitions: 20, arrival: Arrival::new(&cluster, "plan") });
    let rows = source.filter(move |_| value.0.clone().1 == "value");

    let executors = distinct(rows.collect().unwrap());
    assert_eq!(executors.len(), 2);
    assert_eq!(Arrival::on_executors(&cluster, "plan"), executors);
    assert_eq!(rows.count().unwrap(), 20);
    assert_eq!(Arrival::on_executors(&cluster, "value"), executors);
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Bounds(Vec<i64>);

impl Partitioner<i64> for Bounds {
    fn num_partitions(&self) -> usize {
        self.0.len() + 1
    }

    fn partition(&self, key: &i64) -> usize {
        self.0.partition_point(|bound| bound <= key)
    }
}

#[test]
fn a_users_partitioner_travels() {
    let cluster = Cluster::new(2);
    let placed = cluster.range(0..6, 3).map(|n| (n, n)).partition_by(Bounds(vec![1, 4]));
    assert_eq!(placed.values().glom().collect().unwrap(), [vec![0], vec![1, 2, 3], vec![4, 5]]);
}

/// Text that does not compress, in whole multiples of 128 KiB.
fn random_text(bytes: usize) -> String {
    let mut state = 1_u64;
    let mut letter = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        char::from(b'0' + (state >> 58) as u8)
    };
    std::iter::repeat_with(&mut letter).take(1 << 17).collect::<String>().repeat(bytes >> 17)
}

#[test]
fn a_64_mib_broadcast_record_and_result_travel() {
    let cluster = Cluster::new(2);
    let text = cluster.broadcast(random_text(64 << 20));
    let sent = text.clone();
    // The reducer reads from both mappers, so one of its records comes from the other executor.
    let records = cluster.range(0..2, 2).map(move |n| (n, String::clone(&sent))).partition_by(1);
    let results = records.values().collect().unwrap();
    assert!(results.len() == 2 && results.iter().all(|result| *result == *text));
    assert_eq!(cluster.log.losses().len(), 0);
}

#[test]
fn results_past_the_limit_fail_with_advice() {
    let cluster = Cluster::with(2, |builder| builder.max_result_size(1 << 20));
    let texts = |partitions| {
        cluster.range(0..partitions, partitions as usize).map(|_| random_text(256 << 10))
    };
    assert_mentions(&texts(8).collect().unwrap_err(), &["RDD_MAX_RESULT_SIZE"]);
    assert_eq!(texts(2).collect().unwrap().len(), 2);
}
