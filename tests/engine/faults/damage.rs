//! A damaged file leads to recomputation, and never to another answer.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Once};

use rdd::prelude::*;

use crate::support::bounded::{Bounded, Computed, TINY, files_below, record};

const RECORDS: usize = 2400;

#[derive(Clone, Copy, Debug)]
enum Damage {
    FlipFirstByte,
    FlipLastByte,
    CutAfterFirstBlock,
    Empty,
    Delete,
}

const DAMAGES: [Damage; 5] = {
    use Damage::{CutAfterFirstBlock, Delete, Empty, FlipFirstByte, FlipLastByte};
    [FlipFirstByte, FlipLastByte, CutAfterFirstBlock, Empty, Delete]
};

impl Damage {
    fn inflict(self, file: &Path) {
        let mut bytes = fs::read(file).unwrap();
        match self {
            Self::FlipFirstByte => bytes[0] ^= 1,
            Self::FlipLastByte => *bytes.last_mut().unwrap() ^= 1,
            Self::CutAfterFirstBlock => {
                let is_block = |&len: &usize| rdd_codec::verify_block(&bytes[..len]).is_ok();
                // A small file has just one block.
                bytes.truncate((0..bytes.len()).find(is_block).unwrap_or(bytes.len() / 2));
            }
            Self::Empty => bytes.clear(),
            Self::Delete => return fs::remove_file(file).unwrap(),
        }
        fs::write(file, bytes).unwrap();
    }
}

#[track_caller]
fn assert_whole(mut records: Vec<(i64, String)>, damage: impl std::fmt::Debug) {
    let mut expected: Vec<_> = (0..RECORDS as i64).map(record).collect();
    expected.sort();
    records.sort();
    assert!(records == expected, "{} records after {damage:?}", records.len());
}

#[test]
fn one_shuffle_file() {
    for ctx in Bounded::with_each_shuffle(TINY) {
        let computed = Computed::default();
        let shuffled = computed.records(&ctx, RECORDS, 4).partition_by(3);
        shuffled.count().unwrap();
        for (damage, is_last) in DAMAGES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let files = ctx.files();
            computed.take();
            damage.inflict(&files[if is_last { files.len() - 1 } else { 0 }]);
            assert_whole(shuffled.collect().unwrap(), damage);
            assert!(computed.take() <= RECORDS / 4, "more than one map task ran again");
        }
    }
}

#[test]
fn all_shuffle_files() {
    for ctx in Bounded::with_each_shuffle(TINY) {
        for damage in DAMAGES {
            let computed = Computed::default();
            let shuffled = computed.records(&ctx, RECORDS, 10).partition_by(3).partition_by(2);
            shuffled.count().unwrap();
            ctx.files().iter().for_each(|file| damage.inflict(file));
            assert_whole(shuffled.collect().unwrap(), damage);
            assert_eq!(computed.take(), 2 * RECORDS, "{damage:?}");
            drop(shuffled);
            ctx.wait_for_no_files();
        }
    }
}

#[test]
fn cached_partitions() {
    for level in [StorageLevel::DiskOnly, StorageLevel::MemoryAndDisk] {
        let (ctx, computed) = (Bounded::new(TINY), Computed::default());
        let cached = computed.records(&ctx, RECORDS, 4).persist(level);
        cached.count().unwrap();
        for damage in DAMAGES {
            computed.take();
            damage.inflict(&ctx.files()[1]);
            assert_whole(cached.collect().unwrap(), damage);
            assert_whole(cached.collect().unwrap(), damage);
            assert_eq!(computed.take(), RECORDS / 4, "{damage:?}");
        }
    }
}

#[test]
fn spills_that_are_being_read() {
    type Pairs = Rdd<(i64, String)>;
    let operators: [fn(&Pairs) -> Pairs; 4] = [
        |pairs| pairs.repartition_and_sort_within_partitions(1),
        |pairs| pairs.reduce_by_key(|value, _| value),
        |pairs| pairs.group_by_key().map_values(|values| values.concat()),
        |pairs| pairs.join(pairs).map_values(|(value, _)| value),
    ];
    for (number, operator) in operators.into_iter().enumerate() {
        for damage in &DAMAGES[1..] {
            let ctx = Bounded::new(TINY);
            let input = Computed::default().records(&ctx, RECORDS, 2).partition_by(1);
            let (folder, once) = (ctx.scratch.path().to_owned(), Arc::new(Once::new()));
            let seen = ctx.accumulator(0_usize);
            let counter = seen.clone();
            let output = operator(&input).map(move |pair| {
                once.call_once(|| {
                    let mut spills = files_below(&folder);
                    spills.retain(|file| file.to_string_lossy().contains("/blocks-"));
                    assert!(!spills.is_empty());
                    spills.iter().for_each(|file| damage.inflict(file));
                });
                counter.add(1);
                pair
            });
            assert_whole(output.collect().unwrap(), (number, damage));
            assert_eq!(seen.value(), RECORDS);
        }
    }
}

#[test]
fn the_whole_scratch_folder() {
    for ctx in Bounded::with_each_shuffle(TINY) {
        let pairs = Computed::default().records(&ctx, RECORDS, 4);
        let sorted = pairs.persist(StorageLevel::DiskOnly).sort_by_key();
        sorted.count().unwrap();
        fs::remove_dir_all(ctx.scratch.path()).unwrap();
        assert_whole(sorted.collect().unwrap(), "the folder was deleted");
    }
}
