//! The words that all layers share: errors, ids, call sites, events and settings.

mod data;
mod error;
pub mod events;
mod ids;
mod level;
mod panics;
mod prefetch;
pub mod settings;
mod site;

pub use data::{Data, Key, SortKey};
pub use error::{Error, ErrorKind, Result};
pub use ids::{CacheId, ExecutorId, JobId, RddId, ShuffleId, StageId, TaskId, ValueId};
pub use level::StorageLevel;
pub(crate) use panics::catch;
pub(crate) use prefetch::{prefetch, prefetch_bytes};
pub use site::CallSite;
