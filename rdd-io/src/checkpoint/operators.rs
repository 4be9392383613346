//! `checkpoint` and `checkpoint_as`.

use rdd_core::plumbing::partitioner_token;
use rdd_core::{CallSite, Data, Rdd, Result};

use super::generation::Generation;
use super::home::Home;
use super::manifest::Manifest;
use crate::base::sealed::IsRdd;
use crate::rows::shape::Shape;

/// Stores an RDD in the context's checkpoint folder, with its partitions and their order.
pub trait Checkpointing<T>: IsRdd<T> {
    /// Marks this RDD: the next job that uses it computes it once, stores it and cuts its lineage,
    /// which frees the shuffles of its ancestors. It keeps its partitioner.
    ///
    /// The files are deleted with the last handle to the RDD, or with the context.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// let squares = ctx.range(1..4, 2).map(|n| n * n).checkpoint()?;
    /// assert!(!squares.is_checkpointed());
    /// assert_eq!(squares.sum()?, 14);
    /// assert!(squares.is_checkpointed());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn checkpoint(&self) -> Result<Rdd<T>>
    where
        T: Data;

    /// Stores this RDD now under `name`, for any later process to load, and returns an RDD that
    /// reads the stored records. That has no lineage, and has this RDD's partitioner.
    ///
    /// An earlier checkpoint of the name is replaced atomically. Handles to it keep reading it.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// let first = ctx.range(1..4, 2).checkpoint_as("state")?;
    /// let second = first.map(|n| n * 10).checkpoint_as("state")?;
    /// assert_eq!((first.sum()?, second.sum()?), (6, 60));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn checkpoint_as(&self, name: &str) -> Result<Rdd<T>>
    where
        T: Data;
}

impl<T> Checkpointing<T> for Rdd<T> {
    #[track_caller]
    fn checkpoint(&self) -> Result<Rdd<T>>
    where
        T: Data,
    {
        let site = CallSite::here("checkpoint");
        let home = Home::unnamed(self.context())?;
        Ok(self.checkpoint_with(move |job, rdd| {
            Ok(Generation::write(job, rdd, &home, &site)?
                .into_rdd(rdd.context(), site.clone())
                .build())
        }))
    }

    #[track_caller]
    fn checkpoint_as(&self, name: &str) -> Result<Rdd<T>>
    where
        T: Data,
    {
        let site = CallSite::here("checkpoint_as");
        let driver = self.context();
        let home = Home::named(driver, name)?;
        let generation =
            driver.job(site.clone(), |job| Generation::write(job, self, &home, &site))?;
        home.commit(&Manifest {
            generation: generation.id.clone(),
            record_type: Shape::plain::<T>().to_string(),
            hashed_by: partitioner_token(self),
            files: generation.files.clone(),
        })?;
        // The checkpoint stands even if its predecessor cannot be deleted.
        let _ = home.sweep();
        Ok(generation.into_rdd(driver, site).partitioned_as(self).build())
    }
}
