//! What a shuffle does to a record depends on neither the budget, the data's size nor the master.

use rdd::Result;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::common::threads;

#[derive(Clone, Serialize, Deserialize)]
struct Visit {
    page: u64,
    #[serde(skip)]
    skipped: u64,
}

fn visits(ctx: &Context, count: i64) -> Rdd<(i64, Visit)> {
    ctx.range(0..count, 2).map(|n| (n, Visit { page: 1, skipped: 1 }))
}

fn totals(visits: &Rdd<Visit>) -> Result<(u64, u64)> {
    visits.map(|it| (it.page, it.skipped)).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
}

#[test]
fn a_skipped_field_never_survives_a_shuffle() -> Result<()> {
    for (memory, count) in [(256 << 20, 3), (256 << 20, 20_000), (256 << 10, 20_000)] {
        let ctx = threads().memory(memory).build()?;
        let visits = visits(&ctx, count);
        for shuffled in [
            visits.repartition(3),
            visits.partition_by(3),
            visits.sort_by_key(),
            visits.reduce_by_key(|first, _| first),
            visits.group_by_key().flat_map_values(|group| group),
            visits.join(&visits).map_values(|(left, _)| left),
        ] {
            assert_eq!(totals(&shuffled.values())?, (count as u64, 0));
        }
    }
    Ok(())
}

#[test]
fn a_skipped_field_always_survives_numbering() -> Result<()> {
    for memory in [256 << 20, 64 << 10] {
        let ctx = threads().memory(memory).build()?;
        let numbered = visits(&ctx, 20_000).values().zip_with_index();
        assert_eq!(totals(&numbered.keys())?, (20_000, 20_000));
    }
    Ok(())
}
