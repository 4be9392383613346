//! Closures that can be rebuilt in another process of the same executable.
//!
//! # Safety argument
//!
//! A closure is packed only if each of its words is a [`Handle`], so writing handles into those
//! words rebuilds it whole. Its code is named by the distance from [`anchor`] to the instance of
//! [`revive`] for its type, which is the same in every process of one executable, wherever that
//! is loaded; code outside the executable's image is refused. A handle checks the type of its
//! value on each use. What remains is that a [`Packed`] really came from this executable, which
//! is the one condition of [`Closure::unpack`].
#![allow(unsafe_code)]

use std::any::Any;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::ExecutorValues;
use super::handle::{Handle, Origin, captures};
use crate::engine::Services;
use crate::{Error, Result, ValueId};

/// A `Fn(&A) -> R` with its type erased. It is itself a handle, so other closures may capture it.
pub(crate) struct Closure<A, R>(Handle, Invariant<(A, R)>);

type Invariant<T> = PhantomData<fn(T) -> T>;

/// A handle on its way to an executor.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Packed {
    Value(ValueId),
    Code { offset: usize, captures: Vec<Packed> },
}

/// What [`Closure::pack`] needs to know about a closure.
pub(super) struct Inspection {
    revive: Revive,
    /// `None` if it captures anything but handles.
    captures: Option<Vec<Handle>>,
}

type Revive = unsafe fn(Vec<Handle>) -> Option<Handle>;

trait Code<A, R>: Send + Sync {
    fn call(&self, argument: &A) -> R;
    fn inspect(&self) -> Inspection;
}

struct Bound<S, F> {
    state: Arc<S>,
    body: F,
}

impl<A: 'static, R: 'static, S, F> Code<A, R> for Bound<S, F>
where
    S: Clone + Send + Sync + 'static,
    F: Fn(&Arc<S>, &A) -> R + Clone + Send + Sync + 'static,
{
    fn call(&self, argument: &A) -> R {
        (self.body)(&self.state, argument)
    }

    fn inspect(&self) -> Inspection {
        Inspection {
            revive: revive::<A, R, S, F>,
            captures: concat(captures(&*self.state), captures(&self.body)),
        }
    }
}

fn concat(first: Option<Vec<Handle>>, second: Option<Vec<Handle>>) -> Option<Vec<Handle>> {
    Some(first?.into_iter().chain(second?).collect())
}

impl<A: 'static, R: 'static> Closure<A, R> {
    pub fn new(f: impl Fn(&A) -> R + Clone + Send + Sync + 'static) -> Self {
        Self::bind(f, |f, argument| f(argument))
    }

    /// Gives `body` its `state`, usually a user's closure, behind an `Arc`, so that a stream can
    /// keep it without cloning what it captures.
    pub fn bind<S, F>(state: S, body: F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Fn(&Arc<S>, &A) -> R + Clone + Send + Sync + 'static,
    {
        Self::erase(Box::new(Bound { state: Arc::new(state), body }))
    }

    fn erase(code: Box<dyn Code<A, R>>) -> Self {
        Self(Handle::code(Box::new(code), |code| Self::code(code).inspect()), PhantomData)
    }

    fn code(code: &dyn Any) -> &dyn Code<A, R> {
        &**code.downcast_ref::<Box<dyn Code<A, R>>>().expect("a closure keeps its signature")
    }

    pub fn call(&self, argument: &A) -> R {
        Self::code(&**self.0.0.value.get().expect("a closure has its code")).call(argument)
    }

    /// Describes the closure for an executor, which `services` will serve its values to.
    /// Without `services`, only checks that it could travel.
    pub fn pack(&self, services: Option<&Services>) -> Result<Packed> {
        pack(&self.0, services)
    }

    /// # Safety
    ///
    /// `packed` must come from [`pack`](Self::pack) in this same executable.
    pub unsafe fn unpack(packed: Packed, values: &Arc<ExecutorValues>) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        Ok(Self(unsafe { unpack(packed, values) }?, PhantomData))
    }
}

impl<A, R> Clone for Closure<A, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

fn pack(handle: &Handle, services: Option<&Services>) -> Result<Packed> {
    let (Origin::Code(inspect), Some(code)) = (&handle.0.origin, handle.0.value.get()) else {
        if let Some(services) = services {
            services.values.offer(handle, services);
        }
        return Ok(Packed::Value(handle.id()));
    };
    let Inspection { revive, captures } = inspect(&**code);
    let captures = captures.ok_or_else(|| {
        Error::invalid_input("its closure captures a value that cannot be sent to an executor")
            .advice("wrap the value with `ctx.broadcast(value)` and capture the `Broadcast`")
    })?;
    if !in_executable(revive as *const ()) || !in_executable(anchor as *const ()) {
        return Err(Error::invalid_input("its closure's code is in a shared library")
            .advice("link the program statically, without `dylib` crates or `prefer-dynamic`"));
    }
    Ok(Packed::Code {
        offset: (revive as *const ()).addr().wrapping_sub((anchor as *const ()).addr()),
        captures: captures.iter().map(|handle| pack(handle, services)).collect::<Result<_>>()?,
    })
}

/// # Safety
///
/// As for [`Closure::unpack`].
unsafe fn unpack(packed: Packed, values: &Arc<ExecutorValues>) -> Result<Handle> {
    let (offset, captures) = match packed {
        Packed::Value(id) => return Ok(values.handle(id)),
        Packed::Code { offset, captures } => (offset, captures),
    };
    // SAFETY: the captures came from `pack` with the closure.
    let captures = captures.into_iter().map(|packed| unsafe { unpack(packed, values) });
    let captures = captures.collect::<Result<_>>()?;
    let address = (anchor as *const ()).wrapping_byte_add(offset);
    // SAFETY: `pack` measured `offset` to a `Revive`, in this executable, and found `captures`
    // in a closure of the type that it was instantiated for.
    let revived = unsafe { std::mem::transmute::<*const (), Revive>(address)(captures) };
    revived.ok_or_else(|| Error::invalid_data("a closure arrived with the wrong captures"))
}

/// # Safety
///
/// `handles` must stand for what [`captures`] found in an `S` and then in an `F`.
unsafe fn revive<A: 'static, R: 'static, S, F>(handles: Vec<Handle>) -> Option<Handle>
where
    S: Clone + Send + Sync + 'static,
    F: Fn(&Arc<S>, &A) -> R + Clone + Send + Sync + 'static,
{
    let mut handles = handles.into_iter();
    // SAFETY: the caller's promise is passed on.
    let (state, body) = unsafe { (assemble::<S>(&mut handles)?, assemble::<F>(&mut handles)?) };
    Some(Closure::bind(state, body).0)
}

/// # Safety
///
/// Every word of some value of `T` must have been a handle.
unsafe fn assemble<T>(handles: &mut std::vec::IntoIter<Handle>) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    for word in 0..size_of::<T>() / size_of::<Handle>() {
        // SAFETY: the word lies within `value`.
        unsafe { value.as_mut_ptr().cast::<Handle>().add(word).write_unaligned(handles.next()?) }
    }
    // SAFETY: every word has been written, with the type that it had in the original.
    Some(unsafe { value.assume_init() })
}

/// Code is addressed relative to this function, which cancels address-space randomisation.
#[inline(never)]
fn anchor() {}

#[cfg(unix)]
fn in_executable(code: *const ()) -> bool {
    /// Where the loaded object that holds `address` starts; `None` in a static executable.
    fn image(address: *const ()) -> Option<usize> {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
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
    image(code) == image(entry)
}

#[cfg(not(unix))]
fn in_executable(_code: *const ()) -> bool {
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
