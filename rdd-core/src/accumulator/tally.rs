//! The task's side: which partition of which RDD an addition belongs to.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::protocol::{Computation, Tally};
use crate::ship::{Handle, downcast};
use crate::{Data, Result};

/// One computation of one partition, unique within its task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TallyScope(pub u64);

struct OpenTally {
    scope: TallyScope,
    accumulator: Handle,
    amount: Box<dyn Any + Send>,
    encode: fn(&dyn Any) -> Result<Vec<u8>>,
    add_again: AddAgain,
}

/// Adds an amount to its accumulator, as the calling thread.
pub(super) type AddAgain = fn(&Handle, Box<dyn Any + Send>);

/// What a closure has added away from its task's thread.
#[derive(Default)]
pub(crate) struct Additions(Vec<OpenTally>);

impl Additions {
    /// Takes what `f`, which must not unwind, adds on this thread. That must be in no task.
    pub fn during<R>(&mut self, f: impl FnOnce() -> R) -> R {
        let tallies = TALLIES.with_borrow(Rc::clone);
        std::mem::swap(&mut self.0, &mut tallies.open.borrow_mut());
        let result = TallyScope(0).during(f);
        std::mem::swap(&mut self.0, &mut tallies.open.borrow_mut());
        result
    }

    /// Counts them towards the scope that the calling thread is in.
    pub fn hand_in(self) {
        self.0.into_iter().for_each(|tally| (tally.add_again)(&tally.accumulator, tally.amount));
    }
}

/// The additions of the task on one thread.
#[derive(Default)]
pub(crate) struct ThreadTallies {
    scope: Cell<Option<TallyScope>>,
    open: RefCell<Vec<OpenTally>>,
}

thread_local! {
    pub(crate) static TALLIES: RefCell<Rc<ThreadTallies>> = RefCell::default();
}

impl TallyScope {
    /// Counts what `f`, which must not unwind, adds on this thread towards this scope.
    pub fn during<R>(self, f: impl FnOnce() -> R) -> R {
        let tallies = TALLIES.with_borrow(Rc::clone);
        let outer = tallies.scope.replace(Some(self));
        let result = f();
        tallies.scope.set(outer);
        result
    }

    /// Takes what has been added in this scope.
    pub fn close(self, of: &Computation, complete: bool) -> Result<Vec<Tally>> {
        let &Computation { owner, partition, portion, .. } = of;
        let closed: Vec<OpenTally> = TALLIES.with_borrow(|tallies| {
            tallies.open.borrow_mut().extract_if(.., |tally| tally.scope == self).collect()
        });
        let encode = |tally: OpenTally| {
            Ok(Tally {
                owner,
                partition,
                portion,
                accumulator: tally.accumulator.id(),
                amount: (tally.encode)(&*tally.amount)?.into(),
                handle: Some(tally.accumulator),
                complete,
                cached_in: Vec::new(),
            })
        };
        closed.into_iter().map(encode).collect()
    }
}

/// Adds to the current scope's tally, or gives the amount back if this thread is in no task.
pub(super) fn add<T: Data>(
    accumulator: &Handle,
    amount: T,
    zero: &T,
    merge: &dyn Fn(&mut T, T),
    add_again: AddAgain,
) -> Option<T> {
    if TALLIES.try_with(|_| ()).is_err() {
        // The thread is shutting down.
        return Some(amount);
    }
    TALLIES.with_borrow(|tallies| {
        // Borrowed already if a merge function adds to an accumulator itself.
        let (Some(scope), Ok(mut open)) = (tallies.scope.get(), tallies.open.try_borrow_mut())
        else {
            return Some(amount);
        };
        let is_ours =
            |tally: &OpenTally| tally.scope == scope && tally.accumulator.id() == accumulator.id();
        let index = open.iter().position(is_ours).unwrap_or_else(|| {
            open.push(OpenTally {
                scope,
                accumulator: accumulator.clone(),
                amount: Box::new(zero.clone()),
                encode: |amount| Ok(rdd_codec::to_vec(downcast::<T>(amount)?)?),
                add_again,
            });
            open.len() - 1
        });
        let Some(sum) = open[index].amount.downcast_mut() else {
            return Some(amount);
        };
        merge(sum, amount);
        None
    })
}
