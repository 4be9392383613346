//! Loading, listing and deleting named checkpoints.

use std::time::{Duration, SystemTime};

use rdd_core::plumbing::partitioned_as_stored;
use rdd_core::{CallSite, Data, Driver, Error, Rdd, Result};

use super::generation::Generation;
use super::home::Home;
use crate::base::sealed::IsDriver;
use crate::rows::shape::Shape;

/// A named checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckpointInfo {
    /// The name that it was stored under.
    pub name: String,
    /// The folder of its Parquet files, for other tools to read.
    pub folder: String,
    /// The type of its records as serde sees it, such as `(i64, list<string>)`.
    pub record_type: String,
    /// How many partitions it has.
    pub partitions: usize,
    /// How many records it has.
    pub rows: u64,
    /// The size of its files.
    pub bytes: u64,
    /// When it was committed.
    pub modified: SystemTime,
}

/// The named checkpoints in the context's checkpoint folder.
pub trait CheckpointCatalog: IsDriver {
    /// The checkpoint that any process last stored under `name`, or `None` if there is none.
    ///
    /// It is an error if the records are of another type. The RDD has a partitioner only if it had
    /// a hash partitioner and this very executable stored it.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// assert!(ctx.load_checkpoint::<i64>("state")?.is_none());
    /// ctx.range(1..4, 2).checkpoint_as("state")?;
    /// assert_eq!(ctx.load_checkpoint::<i64>("state")?.unwrap().collect()?, [1, 2, 3]);
    /// assert!(ctx.load_checkpoint::<String>("state").is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn load_checkpoint<T: Data>(&self, name: &str) -> Result<Option<Rdd<T>>>;

    /// All committed checkpoints, in the order of their names.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// ctx.range(1..4, 2).checkpoint_as("state")?;
    /// let [state] = &ctx.list_checkpoints()?[..] else { panic!("there is one") };
    /// assert_eq!((state.name.as_str(), state.rows), ("state", 3));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn list_checkpoints(&self) -> Result<Vec<CheckpointInfo>>;

    /// Deletes a checkpoint, even a damaged or unfinished one, and returns whether there was one.
    /// Its files stay until the last handle to it is dropped.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// ctx.range(1..4, 2).checkpoint_as("state")?;
    /// assert!(ctx.delete_checkpoint("state")?);
    /// assert!(ctx.load_checkpoint::<i64>("state")?.is_none());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn delete_checkpoint(&self, name: &str) -> Result<bool>;

    /// Deletes what killed processes left behind, and returns how many bytes that was.
    ///
    /// Committed checkpoints stay, and so do the files that a process on this machine still uses.
    /// A process on another machine is taken for dead if it began to write or read its files at
    /// least `older_than` ago, so choose more than your longest job takes.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// ctx.range(1..4, 2).checkpoint_as("state")?;
    /// assert_eq!(ctx.remove_checkpoint_debris(Duration::from_secs(24 * 3600))?, 0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn remove_checkpoint_debris(&self, older_than: Duration) -> Result<u64>;
}

impl CheckpointCatalog for Driver {
    #[track_caller]
    fn load_checkpoint<T: Data>(&self, name: &str) -> Result<Option<Rdd<T>>> {
        self.reporting(CallSite::here("load_checkpoint"), |site| {
            let Some((generation, manifest)) = Generation::load(&Home::named(self, name)?)? else {
                return Ok(None);
            };
            let wanted = Shape::plain::<T>().to_string();
            if manifest.record_type != wanted {
                return Err(Error::invalid_input(format!(
                    "the checkpoint {name:?} holds records of the type {}, not {wanted}",
                    manifest.record_type
                ))
                .advice("load it as the type that was stored, and map it"));
            }
            let rdd = generation.into_rdd(self, site);
            Ok(Some(partitioned_as_stored(rdd, &manifest.hashed_by.unwrap_or_default()).build()))
        })
    }

    fn list_checkpoints(&self) -> Result<Vec<CheckpointInfo>> {
        Home::all_named(self)?.iter().filter_map(|home| describe(home).transpose()).collect()
    }

    fn delete_checkpoint(&self, name: &str) -> Result<bool> {
        let home = Home::named(self, name)?;
        let existed = home.stop_resuming()? | home.manifest_object()?.is_some();
        home.withdraw()?;
        home.sweep()?;
        Ok(existed)
    }

    fn remove_checkpoint_debris(&self, older_than: Duration) -> Result<u64> {
        let homes = [Home::unnamed(self)?].into_iter().chain(Home::all_named(self)?);
        homes.map(|home| home.sweep_with_expiry(older_than)).sum()
    }
}

fn describe(home: &Home) -> Result<Option<CheckpointInfo>> {
    let (Some(manifest), Some(object)) = (home.manifest()?, home.manifest_object()?) else {
        return Ok(None);
    };
    let files = || manifest.files.iter();
    Ok(Some(CheckpointInfo {
        name: home.name().to_owned(),
        folder: home.generation_folder(&manifest.generation),
        partitions: files().len(),
        rows: files().map(|file| file.rows).fold(0, u64::saturating_add),
        bytes: files().map(|file| file.bytes).fold(0, u64::saturating_add),
        modified: object.modified,
        record_type: manifest.record_type,
    }))
}
