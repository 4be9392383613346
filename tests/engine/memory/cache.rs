//! Storage levels and eviction.

use std::sync::Barrier;
use std::thread;

use rdd::prelude::*;

use crate::support::bounded::{AMPLE, Bounded, Computed, record};

const BUDGET: u64 = 1 << 20;

/// This many records take about two fifths of the budget.
const TWO_FIFTHS: usize = 4400;

fn expected(count: usize) -> Vec<(i64, String)> {
    (0..count as i64).map(record).collect()
}

#[test]
fn each_level_keeps_what_fits() {
    use StorageLevel::{DiskOnly, MemoryAndDisk, MemoryOnly, MemoryOnlySer};
    for level in [MemoryOnly, MemoryOnlySer, MemoryAndDisk, DiskOnly] {
        let (ctx, computed) = (Bounded::new(AMPLE), Computed::default());
        let cached = computed.records(&ctx, 1000, 4).persist(level);
        assert!(cached.collect().unwrap() == expected(1000));
        assert!(cached.collect().unwrap() == expected(1000));
        assert_eq!(computed.take(), 1000, "{level:?}");
        assert_eq!(ctx.files().is_empty(), level != DiskOnly, "{level:?}");

        assert_eq!(cached.unpersist().count().unwrap(), 1000);
        assert_eq!(computed.take(), 1000, "{level:?}");
        ctx.wait_for_no_files();
    }
}

#[test]
fn what_does_not_fit_is_read_from_disk() {
    let (ctx, computed) = (Bounded::new(BUDGET), Computed::default());
    for slices in [1, 20] {
        let cached = computed.records(&ctx, 40_000, slices).persist(StorageLevel::MemoryAndDisk);
        assert!(cached.collect().unwrap() == expected(40_000));
        assert!(cached.collect().unwrap() == expected(40_000));
        assert_eq!(computed.take(), 40_000);
        assert!(!ctx.files().is_empty());
    }
}

/// If it evicted its own partitions, each pass would push out what the next one needs first.
#[test]
fn an_rdd_that_does_not_fit_keeps_a_part_of_itself() {
    for level in [StorageLevel::MemoryOnly, StorageLevel::MemoryOnlySer] {
        let (ctx, computed) = (Bounded::new(BUDGET), Computed::default());
        let cached = computed.records(&ctx, 30_000, 30).persist(level);
        assert_eq!(cached.count().unwrap(), 30_000);
        for _ in 0..2 {
            computed.take();
            assert!(cached.collect().unwrap() == expected(30_000));
            let again = computed.take();
            assert!((5000..25_000).contains(&again), "{level:?} computed {again} again");
        }
        assert!(ctx.files().is_empty());
    }
}

#[test]
fn the_least_recently_used_goes_first() {
    for level in [StorageLevel::MemoryOnly, StorageLevel::MemoryAndDisk] {
        let (ctx, computed) = (Bounded::new(BUDGET), Computed::default());
        let [old, unused, new] =
            [(); 3].map(|()| computed.records(&ctx, TWO_FIFTHS, 1).persist(level));
        let computes = |rdd: &Rdd<_>| {
            assert!(rdd.collect().unwrap() == expected(TWO_FIFTHS));
            computed.take() > 0
        };
        assert_eq!([&old, &unused, &old, &new].map(computes), [true, true, false, true]);
        let is_dropped = level == StorageLevel::MemoryOnly;
        assert_eq!(ctx.files().len(), usize::from(!is_dropped));
        assert_eq!([&old, &new, &unused].map(computes), [false, false, is_dropped]);
    }
}

#[test]
fn the_cache_gives_way_to_operators() {
    let (ctx, computed) = (Bounded::new(BUDGET), Computed::default());
    let cached = computed.records(&ctx, TWO_FIFTHS * 9 / 4, 9).cache();
    cached.count().unwrap();
    assert_eq!(computed.records(&ctx, 20_000, 2).sort_by_key().count().unwrap(), 20_000);
    computed.take();
    assert!(cached.collect().unwrap() == expected(TWO_FIFTHS * 9 / 4));
    assert!(computed.take() > 0);
}

#[test]
fn two_tasks_compute_one_partition_once() {
    let (ctx, computed) = (Bounded::new(AMPLE), Computed::default());
    for level in [StorageLevel::MemoryOnly, StorageLevel::DiskOnly] {
        let cached = computed.records(&ctx, 20_000, 1).persist(level);
        assert_eq!(cached.union(&cached).count().unwrap(), 40_000);
        assert_eq!(computed.take(), 20_000);
    }
    let (cached, start) = (computed.records(&ctx, 20_000, 1).cache(), Barrier::new(2));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                start.wait();
                assert_eq!(cached.count().unwrap(), 20_000);
            });
        }
    });
    assert_eq!(computed.take(), 20_000);
}
