//! Names places in the running executable, in a way that holds in each of its processes.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The distance from [`anchor`] to a function or a constant, which cancels address-space
/// randomisation.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Offset(usize);

#[inline(never)]
fn anchor() {}

impl Offset {
    /// Fails in a shared library, which each process may load at another distance.
    pub(super) fn of(place: *const ()) -> Result<Self> {
        let anchor = anchor as *const ();
        if !(in_executable(place) && in_executable(anchor)) {
            return Err(Error::invalid_input("its closure's code is in a shared library").advice(
                "link the program statically, without `dylib` crates or `prefer-dynamic`",
            ));
        }
        Ok(Self(place.expose_provenance().wrapping_sub(anchor.addr())))
    }

    pub(super) fn place(self) -> *const () {
        std::ptr::with_exposed_provenance((anchor as *const ()).addr().wrapping_add(self.0))
    }
}

#[cfg(unix)]
fn in_executable(place: *const ()) -> bool {
    /// Where the loaded object that holds `address` starts; `None` in a static executable.
    fn image(address: *const ()) -> Option<usize> {
        let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` accepts any address, and fills `info` unless it returns 0.
        unsafe {
            (libc::dladdr(address.cast(), info.as_mut_ptr()) != 0)
                .then(|| info.assume_init().dli_fbase.addr())
        }
    }

    #[cfg(target_os = "linux")]
    // SAFETY: `getauxval` only reads what the kernel gave the process.
    let entry = std::ptr::without_provenance(unsafe { libc::getauxval(libc::AT_ENTRY) } as usize);
    #[cfg(not(target_os = "linux"))]
    let entry = anchor as *const ();
    image(place) == image(entry)
}

#[cfg(not(unix))]
fn in_executable(_place: *const ()) -> bool {
    true
}

/// A hash of the running executable. Processes may exchange closures only if theirs are equal.
pub fn executable_id() -> Result<[u8; 32]> {
    static ID: OnceLock<Result<[u8; 32]>> = OnceLock::new();
    let hash = || -> std::io::Result<_> {
        // On Linux this names the running image even after a rebuild has replaced its file.
        let linux = cfg!(target_os = "linux");
        let path = if linux { "/proc/self/exe".into() } else { std::env::current_exe()? };
        Ok(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize().into())
    };
    let id =
        || hash().map_err(|error| Error::from(error).context("reading the running executable"));
    ID.get_or_init(id).clone()
}
