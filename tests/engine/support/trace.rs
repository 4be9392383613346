//! Watches, on threads, which partitions are computed.

use std::sync::{Arc, Mutex};

use rdd::Result;
use rdd::prelude::*;

use crate::common::sorted;

#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<Vec<usize>>>);

impl Trace {
    /// The same pairs and partitioner, with each computation of a partition noted.
    pub fn of(&self, pairs: &Rdd<(i64, i64)>) -> Rdd<(i64, i64)> {
        let computed = self.0.clone();
        pairs.map_partitions_preserving(move |index, pairs| {
            computed.lock().unwrap().push(index);
            pairs
        })
    }

    /// The partitions that `action` computes, ascending and with repeats.
    pub fn during<R>(&self, action: impl FnOnce() -> Result<R>) -> Result<Vec<usize>> {
        self.0.lock().unwrap().clear();
        action()?;
        Ok(sorted(self.0.lock().unwrap().clone()))
    }
}
