//! What the engine asks of records and keys.
//!
//! Operators name these traits in the `where` clause of each method. For a bound on the `impl`
//! block, the compiler prints an error of its own instead of the messages below.

use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A record that can be shuffled, stored, broadcast or sent to the driver.
///
/// Derive `Clone`, `Serialize` and `Deserialize`; there is nothing to implement.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be shuffled, stored or collected",
    note = "add `#[derive(Clone, serde::Serialize, serde::Deserialize)]` to it, and let it own its contents (`String`, not `&str`)"
)]
pub trait Data: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static> Data for T {}

/// [`Data`] that records can be grouped by. Derive `Hash`, `PartialEq` and `Eq` as well.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    note = "add `#[derive(Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]` to it",
    note = "wrap a float key in `rdd::OrderedFloat`"
)]
pub trait Key: Data + Hash + Eq {}

#[diagnostic::do_not_recommend]
impl<T: Data + Hash + Eq> Key for T {}

/// [`Data`] that records can be sorted by. Derive `Ord` and what it needs as well.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a sort key",
    note = "add `#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]` to it",
    note = "wrap a float key in `rdd::OrderedFloat`"
)]
pub trait SortKey: Data + Ord {}

#[diagnostic::do_not_recommend]
impl<T: Data + Ord> SortKey for T {}
