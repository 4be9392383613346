//! The shuffle managers, and the traits for writing another.

pub use rdd_core::Scratch;
use rdd_core::engine::Backends;
pub use rdd_core::shuffle::*;
use rdd_core::storage::Stores;
use rdd_core::{Error, Result, settings};
#[cfg(feature = "shuffle-hash")]
pub use rdd_shuffle_hash::HashShuffle;
#[cfg(feature = "shuffle-sort")]
pub use rdd_shuffle_sort::SortShuffle;

/// The backends with the manager that `RDD_SHUFFLE` names, or else with the default one.
pub(crate) fn backends_from_env(stores: Stores) -> Result<Backends> {
    let only_hash = cfg!(feature = "shuffle-hash") && !cfg!(feature = "shuffle-sort");
    let name = settings::parsed("RDD_SHUFFLE", "sort or hash", |name| {
        ["sort", "hash"]
            .into_iter()
            .find(|known| name.eq_ignore_ascii_case(known))
    })?;
    match name.unwrap_or(if only_hash { "hash" } else { "sort" }) {
        #[cfg(feature = "shuffle-sort")]
        "sort" => Backends::new(SortShuffle, stores),
        #[cfg(feature = "shuffle-hash")]
        "hash" => Backends::new(HashShuffle, stores),
        name => {
            drop(stores);
            Err(Error::invalid_input(format!(
                "the {name} shuffle (RDD_SHUFFLE) was not compiled in"
            ))
            .advice(format!("enable the `shuffle-{name}` feature of `rdd-rs`")))
        }
    }
}
