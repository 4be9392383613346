//! The driver's side: each partition counts once.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::protocol::{Owner, PortionId, Tally};
use crate::ship::{DriverValues, Handle};
use crate::{Result, ValueId};

/// What one job will add to its accumulators when it ends.
#[derive(Default)]
pub(crate) struct Ledger {
    /// Ordered, so that additions that do not commute come out the same in every run.
    tallies: BTreeMap<(Owner, usize, ValueId), Versions>,
    /// What was added on executors outside any task.
    pub strays: Vec<(ValueId, Bytes)>,
}

/// A job may compute one partition whole and divided, or divided in two ways. The latest counts.
#[derive(Default)]
struct Versions {
    tallies: BTreeMap<Option<PortionId>, Tally>,
    latest: Option<u64>,
}

impl Ledger {
    /// A later tally replaces an earlier one, which may stem from input that recovery has changed.
    pub fn enter(&mut self, tally: Tally) {
        let known =
            self.tallies.entry((tally.owner, tally.partition, tally.accumulator)).or_default();
        if tally.complete || !known.tallies.values().any(|known| known.complete) {
            known.latest = tally.portion.map(|it| it.division);
            known.tallies.insert(tally.portion, tally);
        }
    }

    pub fn settle(self, values: &DriverValues) -> Result<()> {
        let add = |id, handle: Option<Handle>, amount: &[u8]| {
            // An accumulator that nobody holds any more cannot be read.
            handle.or_else(|| values.get(id)).map_or(Ok(()), |handle| handle.absorb(amount))
        };
        for Versions { tallies, latest } in self.tallies.into_values() {
            let counts = |tally: &Tally| tally.portion.map(|it| it.division) == latest;
            for tally in tallies.into_values().filter(counts) {
                add(tally.accumulator, tally.handle, &tally.amount)?;
            }
        }
        self.strays.iter().try_for_each(|(id, amount)| add(*id, None, amount))
    }
}
