//! What the operators of all jobs have done, by their names.

use std::collections::BTreeMap;

use rdd_core::events::OperatorSummary;

use super::shortened;
use crate::clock::{Micros, micros};

/// Each name is a series in Prometheus, and a program may make up names without end.
const MAX_NAMES: usize = 200;

#[derive(Default)]
pub struct Operators(pub BTreeMap<String, Work>);

#[derive(Default)]
pub struct Work {
    pub records: u64,
    pub time: Micros,
}

impl Operators {
    pub fn add(&mut self, operator: &OperatorSummary) {
        let name = shortened(&operator.name);
        if self.0.len() < MAX_NAMES || self.0.contains_key(&name) {
            let work = self.0.entry(name).or_default();
            work.records = work.records.saturating_add(operator.records);
            work.time = work.time.saturating_add(micros(operator.time));
        }
    }
}
