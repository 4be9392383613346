//! Makes a rerun cut its input into the partitions that a resumable checkpoint was begun with.
//!
//! A source cuts its files for a number of cores, and does so before anything tells which
//! checkpoint it is for. So the checkpoint leaves an empty file in the checkpoint folder, whose name
//! has a digest of the listing and that number. The number decides only where partitions end, so it
//! does no harm to another job that reads the same files.

use rdd_core::storage::{CheckpointStorage, Durability};
use rdd_core::{Driver, Result};

use super::listing::Listed;
use crate::base::url;
use crate::tables::Readings;

const PREFIX: &str = "_cut.";

/// The number of cores to cut some files for.
pub(crate) struct Cores {
    pub count: usize,
    listing: String,
    readings: Readings,
}

impl Cores {
    pub fn of(driver: &Driver, listed: &Listed) -> Self {
        let sizes = listed.files.iter().map(|it| (&*it.object.url, it.object.size));
        Self { readings: listed.readings.clone(), ..Self::of_named(driver, sizes) }
    }

    /// For files that no listing has found, by their names and sizes.
    pub fn of_named<'a>(driver: &Driver, files: impl Iterator<Item = (&'a str, u64)>) -> Self {
        let listing = digest(files.map(|(name, size)| format!("{name}:{size}")));
        let count = kept_cores(driver, &listing).unwrap_or_else(|| driver.default_parallelism());
        Self { count, listing, readings: Readings::default() }
    }

    /// What a checkpoint keeps in order to have the files cut like this again.
    pub fn name(&self) -> String {
        format!("{}.{}", self.listing, self.count)
    }

    pub fn into_cut<Split>(self, partitions: Vec<Vec<Split>>) -> Cut<Split> {
        Cut { partitions, name: self.name(), readings: self.readings }
    }
}

/// The splits of each partition of a source.
pub(crate) struct Cut<Split> {
    pub partitions: Vec<Vec<Split>>,
    pub(super) name: String,
    pub(super) readings: Readings,
}

/// A job that stores no checkpoint must not fail over the folder. One that does will say so.
fn kept_cores(driver: &Driver, listing: &str) -> Option<usize> {
    let root = url::resolve(driver.checkpoint_dir()?).ok()?;
    let prefix = format!("{PREFIX}{listing}.");
    let kept = driver.stores().get(&root).ok()?.list_level(&root, &prefix).ok()??.objects;
    let first = kept.iter().min_by_key(|object| (object.modified, &object.url))?;
    url::file_name(&first.url).strip_prefix(&prefix)?.split('.').next()?.parse().ok()
}

/// Keeps the cuts of these names for the checkpoint `owner`, in the place of any that it had.
pub(crate) fn keep(
    store: &dyn CheckpointStorage,
    root: &str,
    owner: &str,
    cuts: &[String],
) -> Result<()> {
    let suffix = format!(".{}", digest([owner.to_owned()].into_iter()));
    let wanted =
        Vec::from_iter(cuts.iter().map(|cut| url::join(root, &format!("{PREFIX}{cut}{suffix}"))));
    for object in store.list_level(root, PREFIX)?.unwrap_or_default().objects {
        if object.url.ends_with(&suffix) && !wanted.contains(&object.url) {
            store.delete(&object.url)?;
        }
    }
    wanted.iter().try_for_each(|url| store.put(url, b"", Durability::Machine))
}

fn digest(texts: impl Iterator<Item = String>) -> String {
    let mut hasher = blake3::Hasher::new();
    texts.for_each(|text| _ = hasher.update(text.as_bytes()).update(b"\n"));
    hasher.finalize().to_hex()[..16].to_owned()
}
