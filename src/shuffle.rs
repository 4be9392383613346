//! The shuffle managers, and the traits for writing another.

#[cfg(feature = "async")]
pub use rdd_async::shuffle::{
    AsyncBlocks, AsyncMapOutputWriter, AsyncShuffleManager, AsyncShuffleStore,
};
pub use rdd_core::Scratch;
use rdd_core::engine::Backends;
use rdd_core::plumbing::settings;
pub use rdd_core::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
    conformance,
};
use rdd_core::storage::Stores;
use rdd_core::{Error, Result};
pub use rdd_io::StorageShuffle;
#[cfg(feature = "shuffle-hash")]
pub use rdd_shuffle_hash::HashShuffle;
#[cfg(feature = "shuffle-sort")]
pub use rdd_shuffle_sort::SortShuffle;

/// The backends with the manager that `RDD_SHUFFLE` names, or else with the default one.
pub(crate) fn backends_from_env(stores: Stores) -> Result<Backends> {
    let only_hash = cfg!(feature = "shuffle-hash") && !cfg!(feature = "shuffle-sort");
    let expected = "sort, hash, or the URL or absolute path of a shared folder";
    let choice = settings::parsed("RDD_SHUFFLE", expected, |text| {
        let is_folder = text.contains("://") || std::path::Path::new(text).is_absolute();
        let name = ["sort", "hash"].into_iter().find(|name| text.eq_ignore_ascii_case(name));
        name.or(is_folder.then_some(text)).map(str::to_owned)
    })?;
    match choice.as_deref().unwrap_or(if only_hash { "hash" } else { "sort" }) {
        #[cfg(feature = "shuffle-sort")]
        "sort" => Backends::new(SortShuffle, stores),
        #[cfg(feature = "shuffle-hash")]
        "hash" => Backends::new(HashShuffle, stores),
        folder if folder.contains(std::path::is_separator) => {
            Backends::new(StorageShuffle::new(folder), stores)
        }
        name => {
            let missing = format!("the {name} shuffle (RDD_SHUFFLE) was not compiled in");
            Err(Error::invalid_input(missing)
                .advice(format!("enable the `shuffle-{name}` feature of `rdd-rs`")))
        }
    }
}
