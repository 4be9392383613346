//! [`capture!`](crate::capture), and what it expands to. Only the macro is for users.
#![allow(unsafe_code, missing_docs)]

use std::any::TypeId;
use std::ptr::NonNull;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::broadcast::{decode, encode};
use super::handle::{Handle, View};
use super::home::ValueOps;
use crate::Broadcast;

/// Makes a closure that captures values able to run in other processes.
///
/// Name the variables that the closure uses, in brackets before it. Each is cloned, so it stays
/// usable afterwards. It can be any [`Data`](crate::Data), a reference to such (`&str` gives a
/// `String`), or a handle: a `Broadcast`, an `Accumulator` or a `PerExecutor`. In the body, a
/// `Copy` value has its own type and any other is a reference.
///
/// ```
/// # let ctx = rdd::Context::builder().master("local[2]").check_captures(true).build()?;
/// let (least, prefix, dropped) = (4, "ru".to_owned(), ctx.accumulator(0_u64));
/// let words = ctx.parallelize(["rust", "run", "spark"].map(String::from), 2);
/// let kept = words.filter(rdd::capture!([least, prefix, dropped] |word| {
///     let keep = word.len() >= least && word.starts_with(prefix);
///     dropped.add(u64::from(!keep));
///     keep
/// }));
/// assert_eq!(kept.collect()?, ["rust"]);
/// assert_eq!(dropped.value(), 2);
/// # Ok::<(), rdd::Error>(())
/// ```
///
/// A small value travels with each stage that uses it, and a large one once to each executor.
/// Reading one costs what a plain capture costs.
///
/// rustfmt takes the bars for operators and puts spaces around them, unless `move` comes first.
///
/// A variable that is missing from the list is a compile error: "closures can only be coerced to
/// `fn` types if they do not capture any variables", with the name of the variable.
#[macro_export]
macro_rules! capture {
    ([$($name:ident),* $(,)?] $(move)? || $($rest:tt)+) => {
        $crate::capture_closure!(@body [$($name)*] [] $($rest)+)
    };
    ([$($name:ident),* $(,)?] $(move)? | $($rest:tt)+) => {
        $crate::capture_closure!(@parameters [$($name)*] [] [] $($rest)+)
    };
}

/// Reads the parameters one token at a time, since no `pat` fragment may be followed by a colon.
#[doc(hidden)]
#[macro_export]
macro_rules! capture_closure {
    (@parameters $names:tt $done:tt [] | $($rest:tt)+) => {
        $crate::capture_closure!(@body $names $done $($rest)+)
    };
    (@parameters $names:tt [$($done:tt)*] $pattern:tt $(: $type:ty)? , $($rest:tt)+) => {
        $crate::capture_closure!(
            @parameters $names [$($done)* (argument $pattern $($type)?)] [] $($rest)+
        )
    };
    (@parameters $names:tt [$($done:tt)*] $pattern:tt $(: $type:ty)? | $($rest:tt)+) => {
        $crate::capture_closure!(@body $names [$($done)* (argument $pattern $($type)?)] $($rest)+)
    };
    (@parameters $names:tt $done:tt [$($pattern:tt)*] $next:tt $($rest:tt)+) => {
        $crate::capture_closure!(@parameters $names $done [$($pattern)* $next] $($rest)+)
    };
    (@body $names:tt $parameters:tt -> $result:ty $body:block $(,)?) => {
        $crate::capture_closure!(@closure $names $parameters [$result] $body)
    };
    (@body $names:tt $parameters:tt $body:expr $(,)?) => {
        $crate::capture_closure!(@closure $names $parameters [] $body)
    };
    (
        @closure [$($name:ident)*] [$(($argument:ident [$($pattern:tt)+] $($type:ty)?))*]
        [$($result:ty)?] $body:expr
    ) => {{
        #[allow(unused_imports)]
        use $crate::capture_support::{CopyKind as _, OtherKind as _, Plain as _, HandleKind as _};
        $(
            let $name = $crate::capture_support::Variable(&$name).owned();
            let $name = (&&&$crate::capture_support::Variable(&$name)).kind().capture($name);
        )*
        move |$($argument $(: $type)?),*| $(-> $result)? {
            $crate::capture_support::apply(
                ($($name.get(),)* $($argument,)*),
                |($($name,)* $($($pattern)+,)*)| $body,
            )
        }
    }};
}

/// The body is a function pointer so that the compiler names any variable that it captures. The
/// pointer is a constant, so the optimiser still inlines the body.
#[inline(always)]
pub fn apply<A, R>(arguments: A, body: fn(A) -> R) -> R {
    body(arguments)
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to an executor",
    label = "`capture!` takes values that serde can carry, and handles",
    note = "build it on each executor, and capture that: `let value = ctx.per_executor(seed, |seed| ..)`",
    note = "or, if it is plain data, add `#[derive(Clone, serde::Serialize, serde::Deserialize)]` to it"
)]
pub trait Travels: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: crate::Data> Travels for T {}

/// A named variable. Method resolution picks what to do by its type: an inherent method comes
/// before a trait's, and a receiver with more `&` before one with fewer.
pub struct Variable<'a, T>(pub &'a T);

impl<T: ToOwned + ?Sized> Variable<'_, &T> {
    pub fn owned(self) -> T::Owned {
        T::to_owned(self.0)
    }
}

pub trait Plain<T> {
    fn owned(self) -> T
    where
        T: Cloned;
}

/// `Clone`, with the message that helps here.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to an executor",
    label = "`capture!` takes values that serde can carry, and handles",
    note = "build it on each executor, and capture that: `let value = ctx.per_executor(seed, |seed| ..)`",
    note = "or, if it is plain data, add `#[derive(Clone, serde::Serialize, serde::Deserialize)]` to it"
)]
pub trait Cloned: Clone {}

#[diagnostic::do_not_recommend]
impl<T: Clone> Cloned for T {}

impl<T> Plain<T> for Variable<'_, T> {
    fn owned(self) -> T
    where
        T: Cloned,
    {
        self.0.clone()
    }
}

/// A type that is made of handles alone.
pub trait IsHandle {}

impl<T> IsHandle for Broadcast<T> {}

macro_rules! kinds {
    ($($kind:ident for $receiver:ty $(where T: $bound:ident)? => $tag:ident;)*) => {$(
        pub struct $tag;

        pub trait $kind {
            fn kind(&self) -> $tag {
                $tag
            }
        }

        impl<T $(: $bound)?> $kind for $receiver {}
    )*};
}

kinds! {
    HandleKind for &&Variable<'_, T> where T: IsHandle => AsHandle;
    CopyKind for &Variable<'_, T> where T: Copy => AsCopy;
    OtherKind for Variable<'_, T> => AsReference;
}

impl AsHandle {
    pub fn capture<T>(self, handle: T) -> CapturedHandle<T> {
        CapturedHandle(handle)
    }
}

impl AsCopy {
    pub fn capture<T: Travels + Copy>(self, value: T) -> CapturedCopy<T> {
        let handle = Handle::new(Box::new(value), ValueOps::Whole(encode::<T>));
        CapturedCopy { handle, value: Unaligned(value) }
    }
}

impl AsReference {
    pub fn capture<T: Travels>(self, value: T) -> CapturedReference<T> {
        let handle = Handle::new(Box::new(value), ValueOps::Whole(encode::<T>));
        CapturedReference { value: NonNull::from(handle.get(&decode::<T>)), handle }
    }
}

#[derive(Clone)]
pub struct CapturedHandle<T>(T);

impl<T> CapturedHandle<T> {
    #[inline(always)]
    pub fn get(&self) -> &T {
        &self.0
    }
}

const fn view_of<T: Travels>(copied: Option<usize>) -> View {
    View { value_type: TypeId::of::<T>(), decode: decode::<T>, copied }
}

/// A piece whose view is a copy.
#[repr(C)]
pub struct CapturedCopy<T> {
    handle: Handle,
    value: Unaligned<T>,
}

/// Keeps a `u128` from putting padding between the pieces of a closure.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T>(T);

impl<T: Copy> CapturedCopy<T> {
    #[inline(always)]
    pub fn get(&self) -> T {
        self.value.0
    }
}

impl<T: Travels + Copy> Clone for CapturedCopy<T> {
    fn clone(&self) -> Self {
        let clone = Self { handle: self.handle.clone(), value: self.value };
        self.handle.note_clone(Some(const { &view_of::<T>(Some(size_of::<T>())) }));
        clone
    }
}

/// A piece whose view is a pointer.
#[repr(C)]
pub struct CapturedReference<T> {
    handle: Handle,
    value: NonNull<T>,
}

// SAFETY: it is a shared reference into what the handle owns, as an `Arc<T>` is.
unsafe impl<T: Send + Sync> Send for CapturedReference<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for CapturedReference<T> {}

impl<T> CapturedReference<T> {
    #[inline(always)]
    pub fn get(&self) -> &T {
        // SAFETY: a handle's value neither moves nor changes while the handle lives.
        unsafe { self.value.as_ref() }
    }
}

impl<T: Travels> Clone for CapturedReference<T> {
    fn clone(&self) -> Self {
        let clone = Self { handle: self.handle.clone(), value: self.value };
        self.handle.note_clone(Some(const { &view_of::<T>(None) }));
        clone
    }
}
