//! Operators whose closure may fail. An `Err` fails the task, and the action returns its message.

use std::fmt::Display;

use super::narrow::{Keys, flatten};
use crate::batches::new_batch;
use crate::{Batches, CallSite, Error, Rdd, Records, Result};

impl<T: Send + 'static> Rdd<T> {
    /// Applies `f` to each record. An `Err` fails the task, and the action returns its message.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let texts = ctx.parallelize(["1", "x"].map(String::from), 1);
    /// let error = texts.try_map(|text| text.parse::<u8>()).collect().unwrap_err();
    /// assert!(error.to_string().contains("invalid digit"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map<U: Send + 'static, E: Display>(
        &self,
        f: impl Fn(T) -> Result<U, E> + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.by_record(CallSite::here("try_map"), Keys::Changed, f, |f, input| {
            input.map_chunks(move |chunk| {
                let mut mapped = new_batch(chunk.len());
                for record in chunk.drain() {
                    mapped.push(f(record).map_err(Error::from_closure)?);
                }
                Ok(mapped)
            })
        })
    }

    /// As [`filter`](Self::filter), and an `Err` fails the task. Keeps the partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let is_large = |text: &String| text.parse::<u8>().map(|n| n > 9);
    /// let texts = ctx.parallelize(["20", "1", "3", "x"].map(String::from), 2);
    /// assert_eq!(texts.try_filter(is_large).first()?.as_deref(), Some("20"));
    /// assert!(texts.try_filter(is_large).count().is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn try_filter<E: Display>(
        &self,
        keep: impl Fn(&T) -> Result<bool, E> + Clone + Send + Sync + 'static,
    ) -> Self {
        self.by_record(CallSite::here("try_filter"), Keys::Kept, keep, |keep, input| {
            input.map_chunks(move |chunk| {
                let mut failure = None;
                let kept = chunk.filtered(|record| {
                    failure.is_none()
                        && keep(record).unwrap_or_else(|error| {
                            failure = Some(Error::from_closure(error));
                            false
                        })
                });
                failure.map_or(Ok(kept), Err)
            })
        })
    }

    /// As [`flat_map`](Self::flat_map), and an `Err` fails the task.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let lengths = ctx.parallelize(["1", "3"].map(String::from), 2);
    /// let counted = lengths.try_flat_map(|text| text.parse::<u8>().map(|length| 0..length));
    /// assert_eq!(counted.collect()?, [0, 0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map<I, E: Display>(
        &self,
        f: impl Fn(T) -> Result<I, E> + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        self.by_record(CallSite::here("try_flat_map"), Keys::Changed, f, |f, input| {
            flatten(input, move |record| Ok(f(record).map_err(Error::from_closure)?.into_iter()))
        })
    }

    /// As [`map_partitions`](Self::map_partitions), and an `Err` fails the task.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let texts = ctx.parallelize(["1", "2", "3"].map(String::from), 2);
    /// let sums = texts.try_map_partitions(|texts| {
    ///     texts.map(|text| text.parse::<u8>()).sum::<Result<u8, _>>().map(|sum| [sum])
    /// });
    /// assert_eq!(sums.collect()?, [1, 5]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_partitions<I, E: Display>(
        &self,
        f: impl Fn(Records<T>) -> Result<I, E> + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        self.narrow(CallSite::here("try_map_partitions"), Keys::Changed, f, |f, _, input| {
            Ok(Batches::lazily(f(input.records()).map_err(Error::from_closure)?.into_iter()))
        })
    }
}
