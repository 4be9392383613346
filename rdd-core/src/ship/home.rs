//! A value in the process that made it.

use std::any::Any;
use std::sync::{OnceLock, Weak};

use bytes::Bytes;
use rdd_sync::Mutex;

use crate::{Result, ValueId};

/// The longest encoding that goes along with closures. It is sent again with each stage, which for
/// this many bytes costs about as much as one request to the driver.
const SMALL: usize = 16 << 10;

/// What the driver does with a value whose type it no longer knows.
#[derive(Clone, Copy)]
pub(crate) enum ValueOps {
    /// It travels whole.
    Whole(fn(&dyn Any) -> Result<Vec<u8>>),
    /// It travels whole, and takes in encoded updates.
    Updated(fn(&dyn Any) -> Result<Vec<u8>>, fn(&dyn Any, &[u8]) -> Result<()>),
    /// Each executor fetches the parts that it needs.
    Parts(fn(&dyn Any, usize) -> Result<Vec<u8>>),
    /// It stays, and each process makes its own.
    Stays,
}

/// What a value means to a comparison of two runs, unless it is one that the program has given.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// It changes no record.
    Incidental,
    /// A preparation works it out from the lineage.
    Derived,
}

/// Takes a value back from the executors that it was offered to.
pub(super) trait Withdraw: Send + Sync {
    fn withdraw(&self, id: ValueId);
}

/// What the driver knows about one of its values. Dropping it frees the value on all executors.
pub(super) struct Home {
    id: ValueId,
    pub ops: ValueOps,
    pub role: OnceLock<Role>,
    /// Kept for all executors that ask; `None` if the value cannot be encoded.
    encoding: OnceLock<Option<Bytes>>,
    offered_by: Mutex<Vec<Weak<dyn Withdraw>>>,
    /// Lives as long as the value.
    pub guard: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Home {
    pub fn new(id: ValueId, ops: ValueOps) -> Self {
        Self {
            id,
            ops,
            role: OnceLock::new(),
            encoding: OnceLock::new(),
            offered_by: Mutex::default(),
            guard: OnceLock::new(),
        }
    }

    pub fn small_encoding(&self, value: &dyn Any) -> Option<Bytes> {
        let (ValueOps::Whole(encode) | ValueOps::Updated(encode, _)) = self.ops else {
            return None;
        };
        // A value that cannot be encoded fails only a task that reads it.
        let encoding = self.encoding.get_or_init(|| encode(value).ok().map(Bytes::from));
        encoding.clone().filter(|bytes| bytes.len() <= SMALL)
    }

    /// Whether it travels whole, and is too large to go along with closures.
    pub fn is_large(&self) -> bool {
        self.encoding.get().is_some_and(|bytes| bytes.as_ref().is_none_or(|it| it.len() > SMALL))
    }

    pub fn note_offer(&self, by: Weak<dyn Withdraw>) {
        let mut offered_by = self.offered_by.lock();
        offered_by.retain(|values| values.strong_count() > 0);
        offered_by.push(by);
    }

    pub fn encode(&self, value: &dyn Any, part: usize) -> Result<Bytes> {
        if let Some(Some(bytes)) = self.encoding.get().filter(|_| self.is_large()) {
            return Ok(bytes.clone());
        }
        Ok(Bytes::from(match self.ops {
            ValueOps::Whole(encode) | ValueOps::Updated(encode, _) => encode(value)?,
            ValueOps::Parts(encode) => encode(value, part)?,
            ValueOps::Stays => Vec::new(),
        }))
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        for values in self.offered_by.get_mut().iter().filter_map(Weak::upgrade) {
            values.withdraw(self.id);
        }
    }
}
