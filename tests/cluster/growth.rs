//! Long loops and large broadcasts on a cluster.

use std::process;

use serde::{Deserialize, Serialize, Serializer};

use crate::support::*;

#[test]
fn a_loop_that_never_cuts_its_lineage_survives_a_loss() {
    let cluster = Cluster::new(2);
    let mut counts = cluster.range(0..10, 2).map(|key| (key, 0));
    for round in 0..100 {
        if round == 90 {
            Fault::Kill.strike(processes(&cluster, 2)[0]);
        }
        let moved = counts.map(|(key, count)| ((key + 1) % 10, count + 1));
        let next = moved.reduce_by_key(|a, b| a + b).cache();
        next.count().unwrap();
        std::mem::replace(&mut counts, next).unpersist();
    }
    assert_eq!(counts.values().collect().unwrap(), [100; 10]);
    assert_eq!(cluster.log.losses().len(), 1);
}

/// Notes each time that it is encoded.
#[derive(Deserialize)]
struct Noted(Notes, Vec<u8>);

impl Serialize for Noted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.add("encodings", process::id());
        (&self.0, &self.1).serialize(serializer)
    }
}

#[test]
fn a_large_broadcast_is_encoded_no_more_often_for_more_executors() {
    let cluster = Cluster::new(5);
    let large = cluster.broadcast(Noted(Notes::clone(&cluster.notes), vec![7; 1 << 20]));
    let read_by = |tasks| {
        let large = large.clone();
        let gang = cluster.range(0..tasks as i64, tasks).barrier();
        let readers = gang.map_partitions(move |_| [(process::id(), large.1[1 << 19])]);
        assert_eq!(distinct(readers.collect().unwrap()).len(), tasks);
        cluster.notes.read("encodings").len()
    };
    assert_eq!(read_by(1), read_by(5));
}
