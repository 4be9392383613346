//! The shuffle manager and the stores of a context, in a form that can reach its executors.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ship::{Closure, DriverValues, ExecutorValues, Packed};
use crate::shuffle::{Residence, ShuffleEnv, ShuffleManager, ShuffleStore};
use crate::storage::Stores;
use crate::{Error, Result, Scratch};

/// A backend as the bytes of its configuration, and the code that turns them back into it.
pub(crate) struct Portable<B: ?Sized> {
    pub backend: Arc<B>,
    config: Bytes,
    revive: Closure<Bytes, Result<Arc<B>>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PackedBackend {
    config: Bytes,
    revive: Packed,
}

impl<B: ?Sized + 'static> Portable<B> {
    /// `erase` must capture nothing.
    pub fn new<C: Serialize + DeserializeOwned + 'static>(
        config: C,
        erase: impl Fn(C) -> Arc<B> + Copy + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self {
            config: rdd_codec::to_vec(&config)?.into(),
            revive: Closure::new(move |config: &Bytes| Ok(erase(rdd_codec::from_slice(config)?))),
            backend: erase(config),
        })
    }

    pub fn pack(&self) -> Result<PackedBackend> {
        let revive = self.revive.pack(&DriverValues::new(drop))?;
        Ok(PackedBackend { config: self.config.clone(), revive })
    }

    /// # Safety
    ///
    /// `packed` must come from [`pack`](Self::pack) in this same executable.
    #[allow(unsafe_code)]
    pub unsafe fn unpack(packed: PackedBackend) -> Result<Self> {
        let no_values = ExecutorValues::new(|_, _| Err(Error::other("a backend has no values")));
        // SAFETY: the caller's promise is passed on.
        let revive: Closure<Bytes, Result<Arc<B>>> =
            unsafe { Closure::unpack(&packed.revive, &no_values) }?;
        Ok(Self { backend: revive.call(&packed.config)?, config: packed.config, revive })
    }
}

/// What every process of a context needs in order to keep and read data.
#[derive(Clone)]
pub struct Backends {
    context_id: String,
    shuffle: Arc<Portable<dyn ShuffleManager>>,
    stores: Stores,
}

impl Backends {
    /// The backends of a new context.
    pub fn new(
        shuffle: impl ShuffleManager + Serialize + DeserializeOwned,
        stores: Stores,
    ) -> Result<Self> {
        let shuffle =
            Portable::new(shuffle, |shuffle| Arc::new(shuffle) as Arc<dyn ShuffleManager>)
                .map_err(|error| error.context("encoding the shuffle manager"))?;
        let context_id = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        Ok(Self { context_id, shuffle: Arc::new(shuffle), stores })
    }

    /// The backends, for an executor. The bytes may hold the keys of a store.
    pub fn pack(&self) -> Result<Bytes> {
        Ok(rdd_codec::to_vec(&(&self.context_id, self.shuffle.pack()?, self.stores.pack()?))?
            .into())
    }

    /// Rebuilds the backends on an executor.
    ///
    /// # Safety
    ///
    /// `bytes` must come from [`pack`](Self::pack) in this same executable, as they name code.
    #[allow(unsafe_code)]
    pub unsafe fn unpack(bytes: &[u8]) -> Result<Self> {
        let (context_id, shuffle, stores) = rdd_codec::from_slice(bytes)?;
        // SAFETY: the caller's promise is passed on.
        let (shuffle, stores) = unsafe { (Portable::unpack(shuffle)?, Stores::unpack(stores)?) };
        Ok(Self { context_id, shuffle: Arc::new(shuffle), stores })
    }

    pub(crate) fn stores(&self) -> &Stores {
        &self.stores
    }

    pub(crate) fn residence(&self) -> Residence {
        self.shuffle.backend.residence()
    }

    pub(crate) fn open_shuffle(&self, scratch: Scratch) -> Result<Box<dyn ShuffleStore>> {
        let (stores, context_id) = (self.stores.clone(), self.context_id.clone());
        self.shuffle.backend.open(&ShuffleEnv { scratch, stores, context_id })
    }

    pub(crate) fn clean_up_shuffles(&self) -> Result<()> {
        self.shuffle.backend.clean_up(&self.stores, &self.context_id)
    }
}
