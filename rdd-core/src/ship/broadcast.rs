//! Typed handles to read-only values.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::Arc;

use rdd_codec::{Compression, decode_block, encode_block};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::handle::{Handle, ValueOps, downcast};
use crate::{Batches, Data, Error, Result};

/// A read-only value that closures may capture, wherever they run.
///
/// It reaches each executor once, and is dropped there with its last handle on the driver.
/// Make one with [`Driver::broadcast`](crate::Driver::broadcast).
// Invariant in `T`, so that a handle cannot be passed off as one of another type.
pub struct Broadcast<T>(Handle, PhantomData<fn(T) -> T>);

/// How the engine's own operators capture a constant.
#[doc(hidden)]
pub type Shared<T> = Broadcast<T>;

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Broadcast<T> {
    const OPS: ValueOps = ValueOps { encode: Self::encode, absorb: None };

    #[doc(hidden)]
    pub fn new(value: T) -> Self {
        Self(Handle::new(value, Self::OPS), PhantomData)
    }

    fn encode(value: &dyn Any, _part: usize) -> Result<Vec<u8>> {
        let value = std::slice::from_ref(downcast::<T>(value)?);
        Ok(encode_block(value, Compression::IfItPays)?.into())
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Deref for Broadcast<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.get(|bytes| {
            decode_block(bytes)?.pop().ok_or_else(|| Error::invalid_data("an empty broadcast"))
        })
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
        Self(Broadcast(Handle::empty(Broadcast::<T>::OPS), PhantomData))
    }

    pub fn set(&self, value: T) {
        self.0.0.set(value);
    }

    pub fn get(&self) -> &T {
        &self.0
    }
}

/// The records of `parallelize`. An executor fetches only the slices that it computes.
#[derive(Clone)]
pub(crate) struct Slices<T>(Handle, PhantomData<fn(T) -> T>);

struct Sliced<T> {
    records: Arc<Vec<T>>,
    slices: usize,
}

impl<T> Sliced<T> {
    fn range(&self, slice: usize) -> Range<usize> {
        let range = crate::ops::even_slice(self.records.len() as u64, self.slices, slice);
        range.start as usize..range.end as usize
    }
}

impl<T: Data> Slices<T> {
    pub fn new(records: Vec<T>, slices: usize) -> Self {
        let encode = |value: &dyn Any, slice| {
            let sliced = downcast::<Sliced<T>>(value)?;
            Ok(encode_block(&sliced.records[sliced.range(slice)], Compression::IfItPays)?.into())
        };
        let sliced = Sliced { records: Arc::new(records), slices };
        Self(Handle::new(sliced, ValueOps { encode, absorb: None }), PhantomData)
    }

    pub fn read(&self, slice: usize) -> Result<Batches<T>> {
        Ok(match self.0.peek::<Sliced<T>>() {
            Some(sliced) => Batches::shared(sliced.records.clone(), sliced.range(slice)),
            None => Batches::from_vec(decode_block(&self.0.fetch(slice)?)?),
        })
    }
}
