//! Values that tasks add to and the driver reads.
//!
//! A task keeps a tally for each partition of each RDD whose closure adds something. The
//! job's ledger keeps one tally for each such partition, however often it was computed.

mod tally;

use std::any::{Any, type_name};
use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use rdd_sync::Mutex;

use crate::ship::capture::IsHandle;
use crate::ship::{Closure, Handle, ValueOps, downcast};
use crate::{CallSite, Data, Result};
pub(crate) use tally::{Additions, TALLIES, TallyScope, ThreadTallies};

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

    /// `handle` is the one that holds this total.
    fn add(&self, handle: &Handle, amount: T) {
        if let Some(amount) = tally::add(handle, amount, &self.zero, &*self.merge, Self::add_again)
        {
            (self.merge)(&mut self.value.lock(), amount);
            // The next task to end carries it to the driver.
            handle.note_update(Self::take);
        }
    }

    fn add_again(handle: &Handle, amount: Box<dyn Any + Send>) {
        let total = handle.value().and_then(|total| total.downcast_ref::<Self>());
        if let (Some(total), Ok(amount)) = (total, amount.downcast()) {
            total.add(handle, *amount);
        }
    }

    fn encode_zero(total: &dyn Any) -> Result<Vec<u8>> {
        Ok(rdd_codec::to_vec(&downcast::<Self>(total)?.zero)?)
    }

    fn absorb(total: &dyn Any, update: &[u8]) -> Result<()> {
        let total = downcast::<Self>(total)?;
        (total.merge)(&mut total.value.lock(), rdd_codec::from_slice(update)?);
        Ok(())
    }

    fn take(total: &dyn Any) -> Result<Vec<u8>> {
        let total = downcast::<Self>(total)?;
        let value = std::mem::replace(&mut *total.value.lock(), total.zero.clone());
        Ok(rdd_codec::to_vec(&value)?)
    }
}

impl<T> IsHandle for Accumulator<T> {}

impl<T: Data> Accumulator<T> {
    pub(crate) fn new<F>(site: CallSite, zero: T, merge: F) -> Self
    where
        F: Fn(&mut T, T) + Clone + Send + Sync + 'static,
    {
        let merge = Closure::bind(merge, |merge, ()| Arc::new(F::clone(merge)) as Merge<T>);
        let ops = ValueOps::Updated(Total::<T>::encode_zero, Total::<T>::absorb);
        let total = Handle::new(Box::new(Total::new(zero, merge.call(&()))), ops);
        Self { total, merge: merge.made_at(site) }
    }

    fn total(&self) -> &Total<T> {
        self.total.get(&|zero| {
            Ok(Box::new(Total::new(rdd_codec::from_slice(zero)?, self.merge.call(&()))))
        })
    }

    /// Adds to the value.
    pub fn add(&self, amount: T) {
        self.total().add(&self.total, amount);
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

/// `+=`, but an integer that overflows panics in every build, and so fails its task or action.
pub(crate) fn add_without_wrapping<T: Any + AddAssign>(total: &mut T, amount: T) {
    fn both<'a, N: Any>(total: &'a dyn Any, amount: &'a dyn Any) -> Option<(&'a N, &'a N)> {
        total.downcast_ref().zip(amount.downcast_ref())
    }
    macro_rules! overflows {
        ($($integer:ty)*) => {
            $(both::<$integer>(total, &amount).is_some_and(|(a, b)| a.checked_add(*b).is_none()))||*
        };
    }
    assert!(
        !overflows!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize),
        "an accumulator overflows `{}`; give its zero a wider type, as in `0_i128`",
        type_name::<T>()
    );
    *total += amount;
}
