//! What a process holds: descriptors, memory and files.

use std::fs;
use std::sync::Arc;

use rdd::prelude::*;

use crate::common::threads;
use crate::operators::groups::Warnings;
use crate::support::bounded::{AMPLE, Bounded, TINY, in_child, record};

#[test]
fn a_wide_shuffle_needs_few_descriptors() {
    in_child("ulimit -n 256", || {
        for ctx in Bounded::with_each_shuffle(TINY) {
            let pairs = ctx.range(0..20_000, 300).map(record).partition_by(5000);
            let expected = (0..20_000).map(|n| record(n).0).fold(0, i64::wrapping_add);
            assert_eq!(pairs.keys().fold(0, i64::wrapping_add).unwrap(), expected);
            assert!(ctx.spilled() > 0 && ctx.files().len() > 256);
        }
    });
}

#[test]
fn a_long_merge_needs_few_descriptors() {
    in_child("ulimit -n 32", || {
        let ctx = Bounded::new(TINY);
        let keys = ctx.range(0..60_000, 2).map(record).sort_by_key().keys().collect().unwrap();
        assert!(keys.len() == 60_000 && keys.is_sorted());
    });
}

#[test]
fn the_scheduler_holds_no_lineage_once_an_action_has_returned() {
    let ctx = Context::local(2).unwrap();
    let captured = Arc::new(1);
    for _ in 0..2000 {
        let step = captured.clone();
        assert_eq!(ctx.range(0..4, 4).map(move |n| n + *step).sum().unwrap(), 10);
        assert_eq!(Arc::strong_count(&captured), 1);
    }
}

fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
    kib.unwrap().trim().parse().unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn a_thousand_jobs_stay_flat() {
    in_child("", || {
        for memory in [AMPLE, 16 << 10] {
            let ctx = Bounded::new(memory);
            let mut warm_kib = 0;
            for job in 0..1000 {
                let ballast = ctx.broadcast("x".repeat(20_000));
                let pairs = ctx.range(0..100, 2).map(move |n| (n, ballast[..200].to_owned()));
                let reduced = pairs.persist(StorageLevel::MemoryAndDisk).reduce_by_key(|a, _| a);
                assert_eq!(reduced.cache().count().unwrap(), 100);
                assert_eq!(ctx.spilled() > 0, memory != AMPLE);
                if job == 200 {
                    warm_kib = resident_kib();
                }
            }
            ctx.wait_for_no_files();
            // Keeping any one of a job's broadcast, caches or shuffle would add 16 MiB.
            let grown_kib = resident_kib().saturating_sub(warm_kib);
            assert!(grown_kib < 2048, "grew by {grown_kib} KiB");
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_closure_that_outgrows_the_budget_is_named() {
    in_child("", || {
        // The warning counts small pages, as Linux reports them.
        rustix::thread::disable_transparent_huge_pages(true).unwrap();
        let warnings = Arc::<Warnings>::default();
        let ctx = threads().memory(8 << 20).listener(warnings.clone()).build().unwrap();
        let hoard = |mib: i64| {
            let held = std::hint::black_box(vec![1_u8; (mib as usize) << 20]);
            // Memory is looked at only now and then.
            std::thread::sleep(std::time::Duration::from_millis(50));
            held.len()
        };
        let warned_of = |mib| {
            ctx.parallelize([mib], 1).map(hoard).filter(|&bytes| bytes > 0).count().unwrap();
            warnings.0.lock().unwrap().concat()
        };
        assert_eq!(warned_of(1), "");
        let warning = warned_of(200);
        assert!(warning.starts_with("map ") && warning.contains("cannot bound"), "{warning}");
    });
}
