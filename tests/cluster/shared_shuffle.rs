//! With a shuffle through shared storage, losing executors loses no map output.

use std::process;

use rdd::prelude::*;
use rdd::shuffle::StorageShuffle;

use crate::support::*;

/// Kills the executors that ran the map tasks, and reads their output again.
fn outlives_its_writers(cluster: &Cluster) -> Rdd<(i64, i64)> {
    let notes = cluster.notes.clone();
    let rows = cluster.range(0..6000, 6).map_partitions(move |rows| {
        notes.add("writers", process::id());
        rows.map(|n| (n, -n))
    });
    let shuffled = rows.partition_by(4);
    assert_eq!(shuffled.count().unwrap(), 6000);

    let writers = distinct(cluster.notes.read("writers"));
    writers.iter().for_each(|&writer| Fault::Kill.strike(writer));
    wait_until("the losses are noticed", || cluster.log.losses().len() == writers.len());
    let expected = Vec::from_iter((0..6000).map(|n| (n, -n)));
    assert!(sorted(shuffled.collect().unwrap()) == expected);
    assert_eq!(cluster.notes.read("writers").len(), 6, "a map task ran again");
    shuffled
}

#[test]
fn in_a_shared_folder() {
    let folder = Folder::new();
    let cluster = Cluster::with(2, |builder| builder.shuffle(StorageShuffle::new(&*folder)));
    let _still_in_use = outlives_its_writers(&cluster);
    assert!(!folder.is_empty());
    drop(cluster);
    assert!(folder.is_empty());
}

#[test]
#[cfg(feature = "storage-s3")]
#[ignore = "needs MinIO"]
fn on_s3() {
    let bucket = crate::minio::Bucket::new();
    let shuffle = StorageShuffle::new(bucket.url("shuffles"));
    let cluster =
        Cluster::with(2, |builder| builder.storage("s3://", bucket.storage()).shuffle(shuffle));
    let _still_in_use = outlives_its_writers(&cluster);
    let objects = || bucket.request("GET", "?list-type=2").matches("<Key>").count();
    assert_eq!(objects(), 6);
    drop(cluster);
    assert_eq!(objects(), 0);
}
