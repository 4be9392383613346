//! RDDs as untyped nodes, and the dependencies between them.
//!
//! No walk and no `Drop` here recurses, so a lineage may be of any depth.

mod dependency;
mod describe;
mod horizon;
mod node;
mod order;
mod persist;
mod pledges;
mod recipe;
mod retainer;
mod snapshot;
mod uses;

pub use dependency::{Dependency, DependencyKind};
pub(crate) use dependency::{Link, Shuffle, Writing};
pub use describe::Plan;
pub(crate) use describe::debug_string;
pub(crate) use horizon::Horizon;
pub(crate) use node::{Checkpoint, Holders, Node, NodeState, Union};
pub(crate) use persist::Persist;
pub(crate) use pledges::Pledges;
pub(crate) use recipe::{Contents, Described};
pub use recipe::{Ingredient, Recipe, SourceFiles};
pub(crate) use retainer::{CountedBy, Release, Retainer};
pub(crate) use snapshot::{Lineage, Snapshot};
pub(crate) use uses::{Use, start_using};
