//! The shuffle manager and the stores of a context, in a form that can reach its executors.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shuffle::{Residence, ShuffleEnv, ShuffleManager, ShuffleStore};
use super::{Portable, Scratch};
use crate::Result;
use crate::storage::Stores;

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
