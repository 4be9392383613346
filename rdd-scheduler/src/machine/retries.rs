//! A line of slots that have been tried before, and that keep off some executors for a while.

use std::collections::VecDeque;
use std::time::Duration;

use rdd_core::ExecutorId;

use super::Time;
use super::executors::Executors;

/// Only the first in line is looked at, so every operation takes constant time on average.
#[derive(Default)]
pub struct Retries {
    line: VecDeque<Retry>,
    /// When the line began to pass up free cores. It has one clock, so that waits do not add up.
    waiting_since: Option<Time>,
}

struct Retry {
    slot: usize,
    avoid: Vec<ExecutorId>,
}

impl Retries {
    pub fn push(&mut self, slot: usize, avoid: Vec<ExecutorId>) {
        self.line.push_back(Retry { slot, avoid });
    }

    /// Drops the slots at the front that no longer wait in this line.
    pub fn skip_while(&mut self, has_left: impl Fn(usize) -> bool) {
        while self.line.pop_front_if(|retry| has_left(retry.slot)).is_some() {}
        if self.line.is_empty() {
            self.waiting_since = None;
        }
    }

    /// The first slot and an executor for it, which is one that it avoids only after `patience`.
    pub fn pop(
        &mut self,
        executors: &Executors,
        now: Time,
        patience: Duration,
    ) -> Option<(usize, ExecutorId)> {
        let elsewhere = executors.least_busy(&self.line.front()?.avoid);
        let executor = elsewhere.or_else(|| {
            let fallback = executors.least_busy(&[])?;
            (now - *self.waiting_since.get_or_insert(now) >= patience).then_some(fallback)
        })?;
        let slot = self.line.pop_front()?.slot;
        if elsewhere.is_some() || self.line.is_empty() {
            self.waiting_since = None;
        }
        Some((slot, executor))
    }

    pub fn waiting_since(&self) -> Option<Time> {
        self.waiting_since
    }
}
