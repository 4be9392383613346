//! `checkpoint`, `checkpoint_as` and `resumable`.

use rdd_core::plumbing::{partitioner_token, with_provenance_of};
use rdd_core::{CallSite, Data, Rdd, Result};

use super::generation::Generation;
use super::home::Home;
use super::manifest::Manifest;
use super::resume::{ResumeOptions, resume};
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

    /// As [`checkpoint_as`](Self::checkpoint_as), but each partition counts as soon as it is stored.
    /// A later run computes only the rest, and nothing if all are there.
    ///
    /// It is an error, and nothing is deleted, if the record type, the operators, a captured value,
    /// an input file or the executable differs from the earlier run's. So that they can be
    /// compared, closures must capture values as they would on a cluster. The result keeps only a
    /// hash partitioner.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// let calls = ctx.accumulator(0_u64);
    /// let run = |end| {
    ///     let calls = calls.clone();
    ///     ctx.range(0..end, 2).map(move |_| calls.add(1)).resumable("calls")?.count()
    /// };
    /// assert_eq!((run(4)?, run(4)?, calls.value()), (4, 4, 4));
    /// assert!(run(5).is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn resumable(&self, name: &str) -> Result<Rdd<T>>
    where
        T: Data,
    {
        self.resumable_with(name, ResumeOptions::default())
    }

    /// [`resumable`](Self::resumable) with options.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build()?;
    /// let options = rdd::ResumeOptions::default().accept_new_code(true);
    /// assert_eq!(ctx.range(1..4, 2).resumable_with("numbers", options)?.sum()?, 6);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn resumable_with(&self, name: &str, options: ResumeOptions) -> Result<Rdd<T>>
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
        let driver = self.context();
        driver.reporting(CallSite::here("checkpoint_as"), |site| {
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
            let _ = home.stop_resuming().and_then(|_| home.sweep());
            Ok(with_provenance_of(
                generation.into_rdd(driver, site).partitioned_as(self).build(),
                self,
            ))
        })
    }

    #[track_caller]
    fn resumable_with(&self, name: &str, options: ResumeOptions) -> Result<Rdd<T>>
    where
        T: Data,
    {
        self.context()
            .reporting(CallSite::here("resumable"), |site| resume(self, site, name, options))
    }
}
