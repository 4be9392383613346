//! Values that tasks add to and the driver reads.
//!
//! A task keeps a [`Tally`] for each partition of each RDD whose closure adds something. The
//! job's [`Ledger`] keeps one tally for each such partition, however often it was computed.

mod ledger;
mod tally;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::ship::{Closure, Handle, ValueOps, downcast};
use crate::{Data, Result};
pub(crate) use ledger::Ledger;
pub(crate) use tally::{Owner, StrayUpdates, Tally, TallyScope};

/// A value that closures add to, wherever they run, and that the driver reads after an action.
///
/// Each partition that a job reads to its end counts once, however often retries, speculation,
/// sampling or recovery compute it. Only additions from threads that a closure starts itself are
/// outside that promise. Make one with [`Driver::accumulator`](crate::Driver::accumulator).
pub struct Accumulator<T> {
    total: Handle,
    merge: Closure<(), Merge<T>>,
}

type Merge<T> = Arc<dyn Fn(&mut T, T) + Send + Sync>;

/// On an executor, `value` holds what was added outside any task and not yet reported.
struct Total<T> {
    zero: T,
    value: Mutex<T>,
    merge: Merge<T>,
}

impl<T: Data> Total<T> {
    fn new(zero: T, merge: Merge<T>) -> Self {
        Self { value: Mutex::new(zero.clone()), zero, merge }
    }

    fn encode_zero(total: &dyn Any, _part: usize) -> Result<Vec<u8>> {
        Ok(rdd_codec::to_vec(&downcast::<Self>(total)?.zero)?)
    }

    fn absorb(total: &dyn Any, update: &[u8]) -> Result<()> {
        let total = downcast::<Self>(total)?;
        (total.merge)(&mut total.value.lock(), rdd_codec::from_slice(update)?);
        Ok(())
    }

    fn take(handle: &Handle) -> Result<Vec<u8>> {
        let take = |total: &Self| std::mem::replace(&mut *total.value.lock(), total.zero.clone());
        let value = handle.peek().map(take);
        Ok(value.map(|value| rdd_codec::to_vec(&value)).transpose()?.unwrap_or_default())
    }
}

impl<T: Data> Accumulator<T> {
    pub(crate) fn new(zero: T, merge: impl Fn(&mut T, T) + Clone + Send + Sync + 'static) -> Self {
        let merge = Closure::bind(merge, |merge, ()| merge.clone() as Merge<T>);
        let ops = ValueOps { encode: Total::<T>::encode_zero, absorb: Some(Total::<T>::absorb) };
        Self { total: Handle::new(Total::new(zero, merge.call(&())), ops), merge }
    }

    fn total(&self) -> &Total<T> {
        self.total.get(|zero| Ok(Total::new(rdd_codec::from_slice(zero)?, self.merge.call(&()))))
    }

    /// Adds to the value.
    pub fn add(&self, amount: T) {
        let total = self.total();
        if let Some(amount) = tally::add(&self.total, amount, &total.zero, &*total.merge) {
            (total.merge)(&mut total.value.lock(), amount);
            if let Some(values) = self.total.executor_values() {
                values.strays.note(&self.total, Total::<T>::take);
            }
        }
    }

    /// The value after all actions that have returned. It means nothing inside a closure.
    pub fn value(&self) -> T {
        self.total().value.lock().clone()
    }

    /// Sets the value back to its zero.
    pub fn reset(&self) {
        let total = self.total();
        total.value.lock().clone_from(&total.zero);
    }
}

impl<T> Clone for Accumulator<T> {
    fn clone(&self) -> Self {
        Self { total: self.total.clone(), merge: self.merge.clone() }
    }
}

impl<T> fmt::Debug for Accumulator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Accumulator({})", self.total.id())
    }
}
