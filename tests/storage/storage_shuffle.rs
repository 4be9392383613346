//! The shuffle that keeps its blocks in a store.

use std::fs;

use rdd::shuffle::{StorageShuffle, conformance};
use rdd::storage::{CheckpointStorage, LocalStorage, Stores};

use crate::common::{assert_fails, sorted, threads};

#[test]
fn conforms_in_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let mut stores = Stores::default();
    stores.add("", LocalStorage::new());
    conformance::check_with(&StorageShuffle::new(folder.path()), stores).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
#[cfg(feature = "storage-s3")]
#[ignore = "needs MinIO"]
fn conforms_on_s3() {
    let bucket = crate::minio::Bucket::new();
    let mut stores = Stores::default();
    stores.add("s3://", bucket.storage());
    conformance::check_with(&StorageShuffle::new(bucket.url("shuffles")), stores).unwrap();
    assert!(!bucket.request("GET", "?list-type=2").contains("<Key>"));
}

/// Whether or not its index has been read before.
#[test]
fn a_damaged_object_is_made_again() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes[30] ^= 1,
        |bytes| *bytes.iter_mut().nth_back(20).unwrap() ^= 1,
        |bytes| *bytes.last_mut().unwrap() ^= 0x80,
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
    ];
    for (damage, was_read) in damages.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let folder = tempfile::tempdir().unwrap();
        let ctx = threads().shuffle(StorageShuffle::new(folder.path())).build().unwrap();
        let shuffled = ctx.range(0..1000, 3).map(|n| (n, n)).partition_by(2);
        let first_job =
            if was_read { shuffled.count() } else { shuffled.map_partitions(|_| [()]).count() };
        first_job.unwrap();
        let objects = LocalStorage::new().list(folder.path().to_str().unwrap(), &|_| true);
        let objects = objects.unwrap().unwrap();
        assert_eq!(objects.len(), 3);
        let mut bytes = fs::read(&objects[0].url).unwrap();
        damage(&mut bytes);
        fs::write(&objects[0].url, bytes).unwrap();
        assert!(sorted(shuffled.values().collect().unwrap()).into_iter().eq(0..1000));
    }
}

#[test]
fn a_url_without_a_store_is_refused() {
    let ctx = threads().shuffle(StorageShuffle::new("nowhere://shuffles")).build();
    assert_fails(ctx, &["nowhere://shuffles"]);
}
