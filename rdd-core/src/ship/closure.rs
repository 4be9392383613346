//! Closures with their type erased, and their form on the way to an executor.
//!
//! Users' programs compile the generic functions here once for each closure, so they only pass on
//! to others that are compiled once.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, transmute};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::code::{Code, Shape};
use super::executable::Offset;
use super::handle::{Handle, SlotKind, View};
use super::piece::{self, ClosurePiece};
use super::{DriverValues, ExecutorValues};
use crate::{CallSite, Error, Result, ValueId};

/// A `Fn(&A) -> R` with its type erased. It is itself a handle, so other closures may capture it.
pub(crate) struct Closure<A, R>(pub(super) Handle, PhantomData<Call<A, R>>);

type Call<A, R> = fn(&Kept, &A) -> R;

/// What a closure was bound to. A stream keeps a clone of this, which clones nothing inside.
#[repr(transparent)]
pub(crate) struct State<S>(Kept, PhantomData<S>);

/// The bytes of a closure, and what keeps them alive.
#[derive(Clone)]
struct Kept {
    bytes: NonNull<u8>,
    _owner: Handle,
}

/// The state comes first, so that the closure's address is its address.
#[derive(Clone)]
#[repr(C)]
struct Bound<S, F>(S, F);

fn call_bound<A, R, S, F: Fn(&State<S>, &A) -> R>(code: &Kept, argument: &A) -> R {
    // SAFETY: this is called only through the shape of a `Bound<S, F>`, with its bytes; and a
    // `State` is a transparent wrapper.
    let (bound, state) = unsafe {
        (&*(code.bytes.as_ptr() as *const Bound<S, F>), &*(&raw const *code as *const State<S>))
    };
    (bound.1)(state, argument)
}

impl<A: 'static, R: 'static> Closure<A, R> {
    pub fn new(f: impl Fn(&A) -> R + Clone + Send + Sync + 'static) -> Self {
        Self::bind(f, |f, argument| f(argument))
    }

    /// Gives `body` its `state`, which is usually a user's closure.
    #[inline(always)]
    pub fn bind<S, F>(state: S, body: F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Fn(&State<S>, &A) -> R + Clone + Send + Sync + 'static,
    {
        let shape = const {
            let call = call_bound::<A, R, S, F> as Call<A, R>;
            &Shape::of::<Bound<S, F>>(TypeId::of::<Call<A, R>>(), call as *const ())
        };
        let bound = ManuallyDrop::new(Bound(state, body));
        // SAFETY: the shape is that of `bound`, which is not dropped here.
        Self(Handle::of_code(unsafe { Code::take(shape, &raw const bound as _) }), PhantomData)
    }

    /// Has a refusal name `site`, and not the operators that capture this closure.
    pub fn made_at(self, site: CallSite) -> Self {
        if let SlotKind::Code(_, known) = &self.0.0.kind {
            known.get_or_init(|| site);
        }
        self
    }

    pub fn call(&self, argument: &A) -> R {
        let code = self.0.code().expect("a closure has its code");
        assert!(code.shape.signature == TypeId::of::<Call<A, R>>(), "a closure keeps its type");
        // SAFETY: `bind` made the pointer from a function of this signature.
        let call = unsafe { transmute::<*const (), Call<A, R>>(code.shape.call) };
        call(&Kept { bytes: code.bytes, _owner: self.0.clone() }, argument)
    }

    /// Describes the closure for an executor, which `values` will serve what it captures to.
    pub fn pack(&self, values: &Arc<DriverValues>) -> Result<Packed> {
        pack(&self.0, values)
    }

    /// Rebuilds a closure. This may fetch values, and runs their `Deserialize`.
    ///
    /// # Safety
    ///
    /// `packed` must come from [`pack`](Self::pack) in this same executable, and `values` must
    /// serve that driver alone.
    pub unsafe fn unpack(packed: &Packed, values: &Arc<ExecutorValues>) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        Ok(Self(unsafe { unpack(packed, values) }?, PhantomData))
    }
}

impl<A, R> Clone for Closure<A, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<S> Deref for State<S> {
    type Target = S;

    #[inline(always)]
    fn deref(&self) -> &S {
        // SAFETY: the bytes start with an `S`, and live as long as their owner.
        unsafe { &*(self.0.bytes.as_ptr() as *const S) }
    }
}

impl<S> Clone for State<S> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// A handle on its way to an executor.
#[derive(Serialize, Deserialize)]
pub(crate) enum Packed {
    /// A value, with its encoding if that is small.
    Value(ValueId, Option<Bytes>),
    /// A shape, and the pieces that fill it, each with its view.
    Code(Offset, Vec<(Packed, Option<Offset>)>),
}

fn pack(handle: &Handle, values: &Arc<DriverValues>) -> Result<Packed> {
    let Some(code) = handle.code() else {
        values.offer(handle);
        return Ok(Packed::Value(handle.id(), handle.small_encoding()));
    };
    let shape = Offset::of(std::ptr::from_ref(code.shape).cast())?;
    let (pieces, 0) = piece::find(code) else {
        return Err(Error::invalid_input("its closure captures a value that cannot travel"));
    };
    let pack_piece = |piece: ClosurePiece| {
        let view = piece.view().map(|view| Offset::of(std::ptr::from_ref(view).cast()));
        Ok((pack(&piece.handle, values)?, view.transpose()?))
    };
    Ok(Packed::Code(shape, pieces.into_iter().map(pack_piece).collect::<Result<_>>()?))
}

/// # Safety
///
/// As for [`Closure::unpack`].
unsafe fn unpack(packed: &Packed, values: &Arc<ExecutorValues>) -> Result<Handle> {
    let (shape, packed_pieces) = match packed {
        Packed::Value(id, encoding) => return Ok(values.handle(*id, encoding.clone())),
        Packed::Code(shape, pieces) => (shape, pieces),
    };
    let mut pieces = Vec::new();
    for (packed, view) in packed_pieces {
        // SAFETY: it came from `pack` with the closure.
        let handle = unsafe { unpack(packed, values) }?;
        // SAFETY: `pack` measured this offset to a constant `View`.
        let view = view.map(|view| unsafe { &*view.place().cast::<View>() });
        pieces.push(ClosurePiece::arrived(handle, view)?);
    }
    // SAFETY: `pack` measured this offset to a constant `Shape`, and found these pieces, and
    // nothing else, in a value of that shape.
    Ok(Handle::of_code(unsafe { piece::rebuild(&*shape.place().cast(), pieces) }))
}
