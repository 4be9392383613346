//! Identifiers, each of its own type so that arguments cannot be swapped.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// Names an RDD within its context.
    RddId,
    /// Names a shuffle within its context.
    ShuffleId,
    /// Names one action. Jobs are numbered in the order in which they start.
    JobId,
    /// Names a stage, through all of its attempts.
    StageId,
    /// Names one attempt at one partition of a stage.
    TaskId,
    /// Names an executor. One that comes back after it was lost gets a new id.
    ExecutorId,
    /// Names a broadcast value or an accumulator.
    ValueId,
    /// Names the cached partitions of an RDD, from `persist` until `unpersist`.
    CacheId,
}
