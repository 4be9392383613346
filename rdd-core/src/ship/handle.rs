//! The one-word handle that closures capture, and the trick that finds it inside them.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::ExecutorValues;
use super::closure::Inspection;
use crate::engine::{Lease, Resource};
use crate::{Error, Result, ValueId};

/// A value or a closure with its type erased. It is exactly one word.
#[repr(transparent)]
pub(crate) struct Handle(pub(super) Arc<Slot>);

pub(super) struct Slot {
    pub id: ValueId,
    /// Empty until it is fetched, or until the job that computes it has run.
    pub value: OnceLock<Box<dyn Any + Send + Sync>>,
    pub origin: Origin,
}

pub(super) enum Origin {
    /// A value that was made in this process.
    Driver { ops: ValueOps, lease: Lease },
    /// A value that is fetched from the driver.
    Executor(Arc<ExecutorValues>),
    /// A closure.
    Code(fn(&dyn Any) -> Inspection),
}

/// What the driver does with a value whose type it no longer knows.
#[derive(Clone, Copy)]
pub(crate) struct ValueOps {
    /// Encodes one part of the value. Only `parallelize` has more than one.
    pub encode: fn(&dyn Any, usize) -> Result<Vec<u8>>,
    /// Adds an encoded update, if the value is an accumulator.
    pub absorb: Option<Absorb>,
}

type Absorb = fn(&dyn Any, &[u8]) -> Result<()>;

impl Handle {
    /// A handle whose value is still to be [`set`](Self::set).
    pub fn empty(ops: ValueOps) -> Self {
        // Unique in the process, so that a handle may be used with any context.
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = ValueId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let origin = Origin::Driver { ops, lease: Lease::new(Resource::Value(id)) };
        Self(Arc::new(Slot { id, value: OnceLock::new(), origin }))
    }

    pub fn new(value: impl Any + Send + Sync, ops: ValueOps) -> Self {
        let handle = Self::empty(ops);
        handle.set(value);
        handle
    }

    pub(super) fn code(
        code: Box<dyn Any + Send + Sync>,
        inspect: fn(&dyn Any) -> Inspection,
    ) -> Self {
        let origin = Origin::Code(inspect);
        Self(Arc::new(Slot { id: ValueId::default(), value: code.into(), origin }))
    }

    /// Gives the handle its value. The first one stays.
    pub fn set(&self, value: impl Any + Send + Sync) {
        self.0.value.get_or_init(|| Box::new(value));
    }

    pub fn id(&self) -> ValueId {
        self.0.id
    }

    /// The value, if it is in this process.
    #[inline]
    pub fn peek<T: Any>(&self) -> Option<&T> {
        self.0.value.get()?.downcast_ref()
    }

    /// The value, fetched and decoded on first use.
    ///
    /// `Deref` has no way to return an error, so a failure unwinds to the task, which reports it.
    #[inline]
    pub fn get<T: Any + Send + Sync>(&self, decode: impl FnOnce(&[u8]) -> Result<T>) -> &T {
        self.peek().unwrap_or_else(|| self.load(decode))
    }

    #[cold]
    fn load<T: Any + Send + Sync>(&self, decode: impl FnOnce(&[u8]) -> Result<T>) -> &T {
        let value = self.0.value.get_or_init(|| {
            let value = self.fetch(0).and_then(|bytes| decode(&bytes));
            Box::new(value.unwrap_or_else(|error| resume_unwind(Box::new(error))))
        });
        downcast(&**value).unwrap_or_else(|error| resume_unwind(Box::new(error)))
    }

    /// One encoded part of the value, from the driver.
    pub fn fetch(&self, part: usize) -> Result<bytes::Bytes> {
        match self.executor_values() {
            Some(values) => values.fetch(self.id(), part),
            None => Err(Error::other("a value was used before the job that computes it ran")),
        }
    }

    /// Where the handle came from, if this process is an executor.
    pub fn executor_values(&self) -> Option<&ExecutorValues> {
        match &self.0.origin {
            Origin::Executor(values) => Some(values),
            _ => None,
        }
    }

    /// Adds an encoded update to the accumulator behind the handle.
    pub fn absorb(&self, update: &[u8]) -> Result<()> {
        match (&self.0.origin, self.0.value.get()) {
            (Origin::Driver { ops: ValueOps { absorb: Some(absorb), .. }, .. }, Some(value)) => {
                absorb(&**value, update)
            }
            _ => Err(Error::other(format!("value {} is not an accumulator", self.id()))),
        }
    }
}

pub(crate) fn downcast<T: Any>(value: &dyn Any) -> Result<&T> {
    let mismatch = || Error::other(format!("a handle does not hold a {}", type_name::<T>()));
    value.downcast_ref().ok_or_else(mismatch)
}

type HandlesByAddress = HashMap<usize, Arc<Slot>>;

thread_local! {
    /// The handles that were cloned on this thread while [`captures`] looks at a value.
    static CLONED: RefCell<Option<HandlesByAddress>> = const { RefCell::new(None) };
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        // Nothing is being inspected on a thread that is shutting down.
        let _ = CLONED.try_with(|cloned| {
            if let Some(cloned) = &mut *cloned.borrow_mut() {
                cloned.insert(std::ptr::from_ref(self).addr(), Arc::clone(&self.0));
            }
        });
        Self(Arc::clone(&self.0))
    }
}

/// The handle in each word of `value`, or `None` if any word is something else.
///
/// Cloning a closure clones what it captures, and a handle notes its own address when it is cloned.
pub(super) fn captures<T: Clone>(value: &T) -> Option<Vec<Handle>> {
    handles_at(std::ptr::from_ref(value).addr(), size_of::<T>(), &|| drop(value.clone()))
}

fn handles_at(start: usize, size: usize, clone: &dyn Fn()) -> Option<Vec<Handle>> {
    /// Puts an outer inspection back, also when a user's `Clone` panics.
    struct Restore(Option<HandlesByAddress>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CLONED.set(self.0.take());
        }
    }

    if size == 0 {
        return Some(Vec::new());
    }
    if !size.is_multiple_of(size_of::<Handle>()) {
        return None;
    }
    let _restore = Restore(CLONED.replace(Some(HashMap::new())));
    clone();
    let mut found = CLONED.take()?;
    let words = (start..start + size).step_by(size_of::<Handle>());
    words.map(|address| found.remove(&address).map(Handle)).collect()
}
