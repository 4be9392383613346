//! What the engine's other crates share with the core, beyond the API. Not for users, and not
//! stable.

pub use crate::backend::{BlockIndex, ScratchStore};
