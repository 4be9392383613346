//! Typed handles to read-only values.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use rdd_codec::{Compression, decode_block, encode_block};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::handle::{Handle, SlotKind, Value, downcast};
use super::home::{Role, ValueOps};
use crate::{Data, Error, Result};

/// A read-only value that closures may capture, wherever they run.
///
/// Each executor decodes it once, and drops it when the driver drops its last handle.
/// Make one with [`Driver::broadcast`](crate::Driver::broadcast).
// Invariant in `T`, so that a handle cannot be passed off as one of another type.
pub struct Broadcast<T>(Handle, PhantomData<fn(T) -> T>);

pub(super) fn encode<T: Serialize + DeserializeOwned + 'static>(
    value: &dyn Any,
) -> Result<Vec<u8>> {
    let value = std::slice::from_ref(downcast::<T>(value)?);
    Ok(encode_block(value, Compression::IfItPays)?.into())
}

pub(super) fn decode<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
    bytes: &[u8],
) -> Result<Value> {
    match decode_block::<T>(bytes)?.pop() {
        Some(value) => Ok(Box::new(value)),
        None => Err(Error::invalid_data("an empty broadcast")),
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Broadcast<T> {
    /// As [`Driver::broadcast`](crate::Driver::broadcast), where there is no context at hand.
    pub fn new(value: T) -> Self {
        Self(Handle::new(Box::new(value), ValueOps::Whole(encode::<T>)), PhantomData)
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Deref for Broadcast<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.get(&decode::<T>)
    }
}

impl<T> Broadcast<T> {
    pub(crate) fn in_role(this: Self, role: Role) -> Self {
        if let SlotKind::Home(home) = &this.0.0.kind {
            home.role.get_or_init(|| role);
        }
        this
    }

    /// Keeps `guard` for as long as the driver has the value.
    pub(crate) fn keeping(this: Self, guard: Box<dyn Any + Send + Sync>) -> Self {
        if let Some((home, _)) = this.0.home() {
            home.guard.get_or_init(|| guard);
        }
        this
    }
}

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Broadcast({})", self.0.id())
    }
}

/// A constant that a job computes, before the first task that reads it.
#[derive(Clone)]
pub(crate) struct Deferred<T>(Broadcast<T>);

impl<T: Data> Deferred<T> {
    pub fn new() -> Self {
        Self(Broadcast(Handle::empty(ValueOps::Whole(encode::<T>)), PhantomData))
    }

    /// For one whose inputs stay in the lineage after it has been computed.
    pub fn derived() -> Self {
        Self(Broadcast::in_role(Self::new().0, Role::Derived))
    }

    pub fn set(&self, value: T) {
        self.0.0.set(Box::new(value));
    }

    pub fn get(&self) -> &T {
        &self.0
    }
}
