//! The driver's side: each partition counts once.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::protocol::{Owner, Tally};
use crate::ship::{DriverValues, Handle};
use crate::{Result, ValueId};

/// What one job will add to its accumulators when it ends.
#[derive(Default)]
pub(crate) struct Ledger {
    /// Ordered, so that additions that do not commute come out the same in every run.
    tallies: BTreeMap<(Owner, usize, ValueId), Tally>,
    strays: Vec<(ValueId, Bytes)>,
}

impl Ledger {
    /// A later tally replaces an earlier one, which may stem from input that recovery has changed.
    pub fn enter(&mut self, tally: Tally) {
        let key = (tally.owner, tally.partition, tally.accumulator);
        if tally.complete || !self.tallies.get(&key).is_some_and(|known| known.complete) {
            self.tallies.insert(key, tally);
        }
    }

    pub fn enter_strays(&mut self, strays: Vec<(ValueId, Bytes)>) {
        self.strays.extend(strays);
    }

    pub fn settle(self, values: &DriverValues) -> Result<()> {
        let add = |id, handle: Option<Handle>, amount: &[u8]| {
            // An accumulator that nobody holds any more cannot be read.
            handle.or_else(|| values.get(id)).map_or(Ok(()), |handle| handle.absorb(amount))
        };
        for tally in self.tallies.into_values() {
            add(tally.accumulator, tally.handle, &tally.amount)?;
        }
        self.strays.iter().try_for_each(|(id, amount)| add(*id, None, amount))
    }
}
