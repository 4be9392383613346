//! Extends the engine from outside: a source, an operator that reads two of its parent's
//! partitions, a partitioner and a listener. It counts twin primes below a million.
//!
//! ```sh
//! cargo run --release --example custom_rdd
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd::events::Event;
use rdd::prelude::*;
use rdd::{Batches, Dependency, Listener, Partition, RddImpl, Result};
use serde::{Deserialize, Serialize};

/// The primes, with `span` numbers to a partition.
#[derive(Serialize, Deserialize)]
struct Primes {
    span: u64,
    partitions: usize,
}

impl RddImpl for Primes {
    type Item = u64;

    fn num_partitions(&self) -> usize {
        self.partitions
    }

    fn compute(&self, partition: &Partition) -> Result<Batches<u64>> {
        let start = partition.index() as u64 * self.span;
        let end = start + self.span;
        let mut is_prime = vec![true; self.span as usize];
        for factor in 2..=end.isqrt() {
            let first = (factor * factor).max(start.next_multiple_of(factor));
            (first..end)
                .step_by(factor as usize)
                .for_each(|n| is_prime[(n - start) as usize] = false);
        }
        let primes = (start.max(2)..end).filter(move |n| is_prime[(n - start) as usize]);
        Ok(Batches::from_records(primes.map(Ok)))
    }
}

/// Each record with the one after it, also across the end of a partition. No partition of the
/// parent may be empty.
#[derive(Serialize, Deserialize)]
struct WithNext {
    partitions: usize,
}

impl RddImpl for WithNext {
    type Item = (u64, u64);

    fn num_partitions(&self) -> usize {
        self.partitions
    }

    fn compute(&self, partition: &Partition) -> Result<Batches<(u64, u64)>> {
        let index = partition.index();
        let mut after_last = None;
        if index + 1 < self.partitions {
            after_last = partition.parent::<u64>(0, index + 1)?.records().next();
        }
        let mut records = partition.parent::<u64>(0, index)?.records().chain(after_last).peekable();
        let pairs = std::iter::from_fn(move || Some((records.next()?, *records.peek()?)));
        Ok(Batches::from_records(pairs.map(Ok)))
    }
}

fn with_next(parent: &Rdd<u64>) -> Rdd<(u64, u64)> {
    let partitions = parent.num_partitions();
    let reads = Dependency::narrow(parent, move |index| (index..partitions).take(2).collect());
    parent.context().rdd_with(WithNext { partitions }, [reads])
}

/// Gives each number of digits, from 1 to 6, a partition of its own.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct ByDigits;

impl Partitioner<u64> for ByDigits {
    fn num_partitions(&self) -> usize {
        6
    }

    fn partition(&self, key: &u64) -> usize {
        key.checked_ilog10().unwrap_or(0).min(5) as usize
    }
}

#[derive(Default)]
struct StageCounter(AtomicUsize);

impl Listener for StageCounter {
    fn on_event(&self, event: &Event) {
        if let Event::StageStarted(_) = event {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }
}

fn main() -> Result<()> {
    let stages = Arc::new(StageCounter::default());
    let ctx = Context::builder().listener(stages.clone()).build()?;

    let primes = ctx.rdd(Primes { span: 100_000, partitions: 10 }).cache();
    let twins = with_next(&primes).filter(|(prime, next)| next - prime == 2);
    let counts = ctx.run_job(&twins.partition_by(ByDigits), Iterator::count)?;
    for (digits, count) in (1..).zip(counts) {
        println!("{count} pairs of {digits}-digit twins");
    }
    println!("{} stages ran", stages.0.load(Ordering::Relaxed));
    Ok(())
}
