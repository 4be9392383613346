//! Choosing a shuffle manager, and the suite that tests one.

use rdd::Result;
use rdd::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, ShuffleEnv, ShuffleManager, ShuffleStore, SortShuffle,
    conformance,
};

use crate::common::{assert_fails, threads};
use crate::support::bounded::{Bounded, TINY, files_below, in_child, record};

/// Runs a shuffle that goes to disk, and counts its files in the scratch folder.
fn scratch_files(while_it_exists: impl FnOnce()) -> usize {
    let ctx = Bounded::new(TINY);
    let shuffled = ctx.range(0..4000, 2).map(record).partition_by(5);
    assert_eq!(shuffled.count().unwrap(), 4000);
    while_it_exists();
    ctx.files().len()
}

#[test]
fn the_default_has_one_file_for_each_map_task() {
    in_child("unset RDD_SHUFFLE", || assert_eq!(scratch_files(|| ()), 2));
}

#[test]
#[cfg(feature = "shuffle-hash")]
fn the_hash_shuffle_has_one_for_each_reducer() {
    in_child("export RDD_SHUFFLE=Hash", || assert_eq!(scratch_files(|| ()), 2 * 5));
}

#[test]
#[cfg(feature = "storage-local")]
fn a_url_chooses_the_storage_shuffle() {
    let folder = tempfile::tempdir().unwrap();
    in_child(&format!("export RDD_SHUFFLE='file://{}'", folder.path().display()), || {
        let url = std::env::var("RDD_SHUFFLE").unwrap();
        let objects = || files_below(url["file://".len()..].as_ref()).len();
        assert_eq!(scratch_files(|| assert_eq!(objects(), 2)), 0);
        assert_eq!(objects(), 0);
    });
}

#[test]
fn another_name_is_refused() {
    in_child("export RDD_SHUFFLE=tungsten", || {
        assert_fails(threads().build(), &["RDD_SHUFFLE", "tungsten", "sort, hash"]);
    });
}

/// The sort shuffle, but with a fault in what it reads.
struct Faulty<S>(S, fn(Blocks) -> Blocks);

impl ShuffleManager for Faulty<SortShuffle> {
    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        Ok(Box::new(Faulty(self.0.open(env)?, self.1)))
    }
}

impl ShuffleStore for Faulty<Box<dyn ShuffleStore>> {
    fn writer(&self, output: MapOutputId, partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        self.0.writer(output, partitions)
    }

    fn read(&self, output: MapOutputId, partition: usize) -> Result<Blocks> {
        self.0.read(output, partition).map(self.1)
    }

    fn remove(&self, shuffle: rdd::ShuffleId) {
        self.0.remove(shuffle);
    }
}

#[test]
fn the_suite_catches_faulty_stores() {
    let reversing =
        Faulty(SortShuffle, |blocks| Box::new(Vec::from_iter(blocks).into_iter().rev()));
    assert_fails(conformance::check(&reversing), &["blocks come back in order"]);
    let hushing = Faulty(SortShuffle, |blocks| Box::new(blocks.filter(Result::is_ok)));
    assert_fails(conformance::check(&hushing), &["damage is noticed", "was cut to"]);
}
