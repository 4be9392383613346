//! The one-word handle that closures capture.

use std::any::{Any, TypeId, type_name};
use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rdd_sync::Mutex;

use super::code::Code;
use super::home::{Home, ValueOps};
use crate::{CallSite, Error, Result, ValueId};

/// A value or a closure with its type erased. It is exactly one word.
#[repr(transparent)]
pub(crate) struct Handle(pub(super) Arc<Slot>);

pub(crate) type Value = Box<dyn Any + Send + Sync>;

pub(super) type TakeUpdate = fn(&dyn Any) -> Result<Vec<u8>>;

pub(super) struct Slot {
    id: ValueId,
    /// Empty until it is fetched, or until the job that computes it has run.
    value: OnceLock<Value>,
    /// Held while the value is made, so that it is made once. A failure leaves it to be tried again.
    making: Mutex<()>,
    pub kind: SlotKind,
}

pub(super) enum SlotKind {
    /// A value that was made in this process.
    Home(Home),
    /// A value of the driver's, with its encoding if that came along.
    Away(Arc<dyn WayHome>, Option<Bytes>),
    /// A closure, with the call that took it if that is not an operator.
    Code(Code, OnceLock<CallSite>),
}

/// How a value on an executor reaches the driver.
pub(super) trait WayHome: Send + Sync {
    fn fetch(&self, id: ValueId, part: usize) -> Result<Bytes>;
    fn note_update(&self, handle: &Handle, take: TakeUpdate);
}

/// How a closure reads a value without going through its handle. It is a constant.
pub(super) struct View {
    pub value_type: TypeId,
    pub decode: fn(&[u8]) -> Result<Value>,
    /// The size of a value that the closure has a copy of; `None` if it has a pointer.
    pub copied: Option<usize>,
}

/// Handles by their addresses, each with the view that follows it, if any.
pub(super) type Cloned = HashMap<usize, (Handle, Option<&'static View>)>;

thread_local! {
    /// The handles that were cloned on this thread, while a closure is searched for its pieces.
    pub(super) static CLONED: RefCell<Option<Cloned>> = const { RefCell::new(None) };
}

impl Handle {
    pub fn new(value: Value, ops: ValueOps) -> Self {
        let handle = Self::empty(ops);
        handle.set(value);
        handle
    }

    /// A handle whose value is still to come.
    pub fn empty(ops: ValueOps) -> Self {
        // Unique in the process, so that a handle may be used with any context.
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        // Each cell of a notebook has its own counter, so its address tells them apart.
        let first = ((&raw const NEXT_ID).addr() as u64) << 16;
        let id = ValueId(first.wrapping_add(NEXT_ID.fetch_add(1, Ordering::Relaxed)));
        Self::of_kind(id, SlotKind::Home(Home::new(id, ops)))
    }

    pub(super) fn of_code(code: Code) -> Self {
        Self::of_kind(ValueId::default(), SlotKind::Code(code, OnceLock::new()))
    }

    pub(super) fn of_kind(id: ValueId, kind: SlotKind) -> Self {
        Self(Arc::new(Slot { id, value: OnceLock::new(), making: Mutex::default(), kind }))
    }

    /// Gives the handle its value. The first one stays.
    pub fn set(&self, value: Value) {
        self.0.value.get_or_init(|| value);
    }

    pub fn id(&self) -> ValueId {
        self.0.id
    }

    pub(super) fn code(&self) -> Option<&Code> {
        match &self.0.kind {
            SlotKind::Code(code, _) => Some(code),
            _ => None,
        }
    }

    pub(super) fn site(&self) -> Option<&CallSite> {
        match &self.0.kind {
            SlotKind::Code(_, site) => site.get(),
            _ => None,
        }
    }

    /// The value, if it is in this process.
    #[inline]
    pub fn value(&self) -> Option<&dyn Any> {
        self.0.value.get().map(|value| &**value as _)
    }

    /// The value, decoded on first use.
    ///
    /// `Deref` has no way to return an error, so a failure unwinds to the task, which reports it.
    #[inline]
    pub fn get<T: Any>(&self, decode: &dyn Fn(&[u8]) -> Result<Value>) -> &T {
        let value = match self.value() {
            Some(value) => value,
            None => self.load_or_unwind(decode),
        };
        match value.downcast_ref() {
            Some(value) => value,
            None => unwind(mismatch(type_name::<T>())),
        }
    }

    #[cold]
    fn load_or_unwind(&self, decode: &dyn Fn(&[u8]) -> Result<Value>) -> &dyn Any {
        self.load(decode).unwrap_or_else(|error| unwind(error))
    }

    pub(super) fn load(&self, decode: &dyn Fn(&[u8]) -> Result<Value>) -> Result<&dyn Any> {
        self.get_or_make(&|| decode(&self.fetch(0)?))
    }

    /// The value, which `make` makes if nobody has.
    pub fn get_or_make(&self, make: &dyn Fn() -> Result<Value>) -> Result<&dyn Any> {
        let _alone = self.0.making.lock();
        if let Some(value) = self.value() {
            return Ok(value);
        }
        let value = make()?;
        Ok(&**self.0.value.get_or_init(|| value))
    }

    /// One encoded part of the value, from the driver.
    pub fn fetch(&self, part: usize) -> Result<Bytes> {
        match &self.0.kind {
            SlotKind::Away(_, Some(encoding)) => Ok(encoding.clone()),
            SlotKind::Away(values, None) => values.fetch(self.id(), part),
            _ => Err(Error::other("a value was used before the job that computes it ran")),
        }
    }

    /// On the driver: the value's encoding, if it is small enough to go along with closures.
    pub(super) fn small_encoding(&self) -> Option<Bytes> {
        self.home().and_then(|(home, value)| home.small_encoding(value))
    }

    pub(super) fn home(&self) -> Option<(&Home, &dyn Any)> {
        match &self.0.kind {
            SlotKind::Home(home) => Some((home, self.value()?)),
            _ => None,
        }
    }

    /// On an executor: has `take` asked for an update, to be sent to the driver's value.
    pub fn note_update(&self, take: TakeUpdate) {
        if let SlotKind::Away(values, _) = &self.0.kind {
            values.note_update(self, take);
        }
    }

    /// Says that the piece which starts with this handle is being cloned. The last word stands.
    pub(super) fn note_clone(&self, view: Option<&'static View>) {
        // Nothing is being inspected on a thread that is shutting down.
        let _replaced = CLONED.try_with(|cloned| {
            let address = std::ptr::from_ref(self).addr();
            cloned.borrow_mut().as_mut()?.insert(address, (Self(self.0.clone()), view))
        });
    }

    /// On the driver: adds an encoded update to the value.
    pub fn absorb(&self, update: &[u8]) -> Result<()> {
        match self.home() {
            Some((Home { ops: ValueOps::Updated(_, absorb), .. }, value)) => absorb(value, update),
            _ => Err(Error::other(format!("value {} is not an accumulator", self.id()))),
        }
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        self.note_clone(None);
        Self(Arc::clone(&self.0))
    }
}

pub(crate) fn downcast<T: Any>(value: &dyn Any) -> Result<&T> {
    match value.downcast_ref() {
        Some(value) => Ok(value),
        None => Err(mismatch(type_name::<T>())),
    }
}

#[cold]
fn mismatch(expected: &str) -> Error {
    Error::other(format!("a handle does not hold a {expected}"))
}

#[cold]
fn unwind(error: Error) -> ! {
    resume_unwind(Box::new(error))
}
