//! Turns the driver's bytes into code that runs.
//!
//! A packed stage or backend names functions by their place in the executable, so unpacking is
//! sound only for bytes that `pack` made in this very executable. That holds for what arrives on
//! the control stream:
//!
//! - the connection came through the handshake, so its other end has the context's secret, and it
//!   is either a direct one on loopback or protected by TLS;
//! - a [`SameBuild`] exists only once that other end has named our own executable's hash;
//! - the executor passes in nothing but the fields of `Setup` and `Command` that the driver fills
//!   with the output of `pack`.

#![allow(unsafe_code)]

use std::sync::Arc;

use rdd_core::Result;
use rdd_core::engine::{Backends, Pipeline, Worker};

use crate::protocol::check_builds;

/// Proof that the authenticated driver runs the same executable as this process.
#[derive(Clone, Copy)]
pub(super) struct SameBuild(());

impl SameBuild {
    pub(super) fn check(drivers: &[u8], ours: &[u8; 32]) -> Result<Self> {
        check_builds(drivers, ours).map(Self)
    }

    pub(super) fn backends(self, packed: &[u8]) -> Result<Backends> {
        // SAFETY: the bytes are from an authenticated driver of the same build; see the module.
        unsafe { Backends::unpack(packed) }
    }

    pub(super) fn stage(self, packed: &[u8], worker: &Worker) -> Result<Arc<Pipeline>> {
        // SAFETY: the bytes are from an authenticated driver of the same build; see the module.
        unsafe { Pipeline::unpack(packed, worker) }
    }
}
