//! The lineage: RDDs as untyped nodes, and its cutting into stages.
//!
//! No walk and no `Drop` here recurses, so a lineage may be of any depth.

mod dependency;
mod describe;
mod lineage;
mod node;
mod order;
mod pledges;
mod preparation;
mod stages;

pub use dependency::{Dependency, DependencyKind};
pub(crate) use dependency::{Link, Shuffle};
pub use describe::Plan;
pub(crate) use describe::debug_string;
pub(crate) use lineage::{Lineage, Snapshot};
pub(crate) use node::{Checkpoint, Node, NodeSpec};
pub(crate) use pledges::Pledges;
pub(crate) use preparation::Preparation;
