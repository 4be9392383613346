//! A backend in a form that can reach executors.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ship::{Closure, DriverValues, ExecutorValues, Packed};
use crate::{Error, Result};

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
