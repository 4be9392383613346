//! Operators that read their input twice compute it once.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rdd::Result;
use rdd::prelude::*;

use crate::common::threads;
use crate::support::bounded::Bounded;

const RECORDS: i64 = 20_000;

/// Counts the calls of its closure, before a filter and a `flat_map`.
fn counted(ctx: &Context) -> (Rdd<(i64, String)>, Arc<AtomicI64>) {
    let calls = Arc::new(AtomicI64::new(0));
    let own = calls.clone();
    let made = ctx.range(0..RECORDS, 4).map(move |n| {
        own.fetch_add(1, Ordering::Relaxed);
        (-n, n.to_string())
    });
    (made.filter(|(n, _)| n % 2 == 0).flat_map(Some), calls)
}

#[test]
fn a_sort_computes_its_input_once_under_any_budget() -> Result<()> {
    for memory in [256 << 20, 1 << 20, 64 << 10] {
        let ctx = threads().memory(memory).build()?;
        let (pairs, calls) = counted(&ctx);
        let keys = pairs.sort_by(|(n, _)| *n).keys().collect()?;
        assert!(keys.into_iter().eq((2 - RECORDS..=0).step_by(2)));
        assert_eq!(calls.load(Ordering::Relaxed), RECORDS);
    }
    Ok(())
}

#[test]
fn numbering_computes_its_input_once_under_any_budget() -> Result<()> {
    for memory in [256 << 20, 64 << 10] {
        let ctx = threads().memory(memory).build()?;
        let (pairs, calls) = counted(&ctx);
        let right = pairs.zip_with_index().filter(|((n, _), index)| *n == -2 * *index as i64);
        for action in 1..=2 {
            assert_eq!(right.count()?, RECORDS as u64 / 2);
            assert_eq!(calls.load(Ordering::Relaxed), action * RECORDS);
        }
    }
    Ok(())
}

#[test]
fn what_was_kept_is_freed_by_its_reader() -> Result<()> {
    let ctx = Bounded::new(64 << 10);
    let numbered = counted(&ctx).0.zip_with_index();
    numbered.count()?;
    assert!(ctx.last_job().unwrap().spilled_bytes > 0);
    assert_eq!((ctx.files().len(), ctx.persistent_rdds().len()), (0, 0));
    Ok(())
}

#[test]
fn what_is_kept_evicts_no_cache() -> Result<()> {
    let ctx = threads().memory(2 << 20).build()?;
    let (cached, calls) = counted(&ctx);
    cached.cache().count()?;
    ctx.range(0..100_000, 4).map(|n| n.to_string()).zip_with_index().count()?;
    cached.count()?;
    assert_eq!(calls.load(Ordering::Relaxed), RECORDS);
    Ok(())
}

#[test]
fn records_without_serde_can_be_numbered() -> Result<()> {
    struct Opaque(i64);
    let numbered = Context::local(2)?.range(0..9, 3).map(Opaque).zip_with_index();
    assert_eq!(numbered.filter(|(Opaque(n), index)| *n as u64 == *index).count()?, 9);
    Ok(())
}
