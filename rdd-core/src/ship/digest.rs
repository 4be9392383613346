//! Tells whether a closure is the one that an earlier run of the program had, with equal values.

use std::collections::HashMap;

use blake3::{Hash, Hasher};

use super::closure::Closure;
use super::executable::Offset;
use super::handle::{Handle, SlotKind};
use super::home::{Role, ValueOps};
use super::piece;
use crate::{Error, Result, ValueId};

/// The digests of some closures.
#[derive(Default)]
pub(crate) struct Digests {
    /// Comparable only within one executable.
    pub code: Hasher,
    /// Of the values that have no [`Role`].
    pub given: Hasher,
    pub derived: Hasher,
}

/// Digests closures, and each of the values that they share only once.
#[derive(Default)]
pub(crate) struct ClosureDigester(HashMap<ValueId, Hash>);

impl ClosureDigester {
    /// Adds a closure that can travel. A value of it that comes in parts has so many `parts`.
    pub fn add<A, R>(&mut self, to: &mut Digests, f: &Closure<A, R>, parts: usize) -> Result<()> {
        self.add_handle(to, &f.0, parts)
    }

    fn add_handle(&mut self, to: &mut Digests, handle: &Handle, parts: usize) -> Result<()> {
        let home = match &handle.0.kind {
            SlotKind::Home(home) => home,
            SlotKind::Away(..) => return Err(Error::other("a value is another process's")),
            SlotKind::Code(code, _) => {
                let shape = Offset::of(std::ptr::from_ref(code.shape).cast())?;
                to.code.update(&rdd_codec::to_vec(&shape)?);
                let (pieces, _) = piece::find(code);
                return pieces.iter().try_for_each(|it| self.add_handle(to, &it.handle, parts));
            }
        };
        let (hasher, parts) = match (home.role.get(), home.ops) {
            // What an accumulator holds changes no record.
            (Some(Role::Incidental), _) | (_, ValueOps::Updated(..) | ValueOps::Stays) => {
                return Ok(());
            }
            (Some(Role::Derived), _) => (&mut to.derived, 1),
            (None, ValueOps::Whole(_)) => (&mut to.given, 1),
            (None, ValueOps::Parts(_)) => (&mut to.given, parts),
        };
        if let (None, Some(value)) = (self.0.get(&handle.id()), handle.value()) {
            let mut digest = Hasher::new();
            for part in 0..parts {
                digest.update(&home.encode(value, part)?);
            }
            self.0.insert(handle.id(), digest.finalize());
        }
        self.0.get(&handle.id()).inspect(|digest| _ = hasher.update(digest.as_bytes()));
        Ok(())
    }
}
