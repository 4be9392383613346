//! Async forms of the engine's `map`, stores and shuffles, and the adapter that runs them.
//!
//! The engine's threads block. [`Blocking`] hands each of their calls to a small tokio runtime of
//! its own and waits for the answer, so those threads may themselves be inside another runtime.

mod map;
mod runtime;
pub mod shuffle;
pub mod storage;

use std::sync::{Arc, OnceLock};

pub use async_trait::async_trait;
use rdd_core::Result;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use map::AsyncMap;
use runtime::{Background, Pending};

/// Makes a store of an [`AsyncStorage`](storage::AsyncStorage), and a shuffle manager of an
/// [`AsyncShuffleManager`](shuffle::AsyncShuffleManager).
///
/// It starts two threads with a tokio runtime on first use, in each process. Clones share the
/// backend and the threads, which end with the last of them. It is serialised as its backend.
pub struct Blocking<B> {
    backend: Arc<B>,
    runtime: Arc<OnceLock<Background>>,
}

impl<B> Blocking<B> {
    /// Wraps a backend.
    pub fn new(backend: B) -> Self {
        Self { backend: Arc::new(backend), runtime: Arc::default() }
    }

    /// For the S3 store: the backend.
    #[doc(hidden)]
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Runs a future on the backend's runtime, and waits for it. A panic becomes an error.
    pub fn wait<T, F>(&self, work: impl FnOnce(Arc<B>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.start(work)?.wait()
    }

    fn start<T, F>(&self, work: impl FnOnce(Arc<B>) -> F) -> Result<Pending<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        Ok(self.runtime()?.start(work(self.backend.clone())))
    }

    fn runtime(&self) -> Result<&Background> {
        match self.runtime.get() {
            Some(runtime) => Ok(runtime),
            None => Background::new(2).map(|new| self.runtime.get_or_init(|| new)),
        }
    }
}

impl<B> Clone for Blocking<B> {
    fn clone(&self) -> Self {
        Self { backend: self.backend.clone(), runtime: self.runtime.clone() }
    }
}

impl<B: Default> Default for Blocking<B> {
    fn default() -> Self {
        Self::new(B::default())
    }
}

impl<B: Serialize> Serialize for Blocking<B> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.backend.serialize(serializer)
    }
}

impl<'de, B: Deserialize<'de>> Deserialize<'de> for Blocking<B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        B::deserialize(deserializer).map(Self::new)
    }
}
