//! Operators that turn each partition into one new partition.
// A large closure is inlined into a loop only if it is not passed by reference.
#![allow(clippy::redundant_closure)]

use super::narrow::Keys;
use crate::batches::new_batch;
use crate::{Batches, CallSite, Emitter, Rdd, Records};

impl<T: Send + 'static> Rdd<T> {
    /// Applies `f` to each record.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..4, 2).map(|n| n * 10).collect()?, [10, 20, 30]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map<U: Send + 'static>(
        &self,
        f: impl Fn(T) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.map_at(CallSite::here("map"), Keys::Changed, f)
    }

    /// As [`map`](Self::map), but reads cached records in place, with no clone.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let words = ctx.parallelize(["one", "three"].map(String::from), 1).cache();
    /// assert_eq!(words.map_ref(|word| word.len()).collect()?, [3, 5]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_ref<U: Send + 'static>(
        &self,
        f: impl Fn(&T) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.by_record(CallSite::here("map_ref"), Keys::Changed, f, |f, input| {
            input.map_chunks(move |chunk| Ok(chunk.iter().map(|record| f(record)).collect()))
        })
    }

    /// The records that `keep` accepts. Keeps the partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..6, 2).filter(|n| n % 2 == 1).collect()?, [1, 3, 5]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Clone + Send + Sync + 'static) -> Self {
        self.by_record(CallSite::here("filter"), Keys::Kept, keep, |keep, input| {
            input.map_chunks(move |chunk| Ok(chunk.filtered(|record| keep(record))))
        })
    }

    /// Applies `f` to each record, and keeps what is `Some`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let texts = ctx.parallelize(["1", "x", "3"].map(String::from), 2);
    /// assert_eq!(texts.filter_map(|text| text.parse::<u8>().ok()).collect()?, [1, 3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U: Send + 'static>(
        &self,
        f: impl Fn(T) -> Option<U> + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.by_record(CallSite::here("filter_map"), Keys::Changed, f, |f, input| {
            input.map_chunks(move |chunk| {
                let mut mapped = new_batch(chunk.len());
                mapped.extend(chunk.drain().filter_map(|record| f(record)));
                Ok(mapped)
            })
        })
    }

    /// Replaces each record with those that `f` gives for it, which are read lazily.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..4, 2).flat_map(|n| 0..n).collect()?, [0, 0, 1, 0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Clone + Send + Sync + 'static) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        self.flat_map_at(CallSite::here("flat_map"), Keys::Changed, f)
    }

    /// As [`flat_map`](Self::flat_map), but `f` pushes its records straight into the batch. So it
    /// can take them from a borrowed record, such as the words of a line, with no `Vec` in between.
    ///
    /// All that `f` pushes for one record is held in memory at once. To make very many records
    /// from one, use `flat_map`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let lines = ctx.parallelize(["to be".to_owned()], 1);
    /// let words = lines.flat_map_into(|line, out| out.extend(line.split(' ').map(str::to_owned)));
    /// assert_eq!(words.collect()?, ["to", "be"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_into<U: Send + 'static>(
        &self,
        f: impl Fn(&T, &mut Emitter<U>) + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.by_record(CallSite::here("flat_map_into"), Keys::Changed, f, |f, input| {
            input.flat_map_into(move |record, out| (*f)(record, out))
        })
    }

    /// Replaces each partition with the records that `f` gives for it, which are read lazily.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sums = ctx.range(1..5, 2).map_partitions(|numbers| [numbers.sum::<i64>()]);
    /// assert_eq!(sums.collect()?, [3, 7]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions<I>(
        &self,
        f: impl Fn(Records<T>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        self.map_partitions_at(
            CallSite::here("map_partitions"),
            Keys::Changed,
            move |_, records| f(records),
        )
    }

    /// As [`map_partitions`](Self::map_partitions), and `f` is told the partition's index.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let tagged = ctx.range(7..9, 2).map_partitions_with_index(|i, ns| ns.map(move |n| (i, n)));
    /// assert_eq!(tagged.collect()?, [(0, 7), (1, 8)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions_with_index<I>(
        &self,
        f: impl Fn(usize, Records<T>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        self.map_partitions_at(CallSite::here("map_partitions_with_index"), Keys::Changed, f)
    }

    /// Each partition as one record, which has to fit in memory.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..4, 2).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn glom(&self) -> Rdd<Vec<T>> {
        self.narrow(CallSite::here("glom"), Keys::Changed, (), |_, _, input| {
            Ok(Batches::from_vec(vec![input.into_vec()?]))
        })
    }

    /// Pairs each record with its key.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..3, 1).key_by(|n| n % 2).collect()?, [(1, 1), (0, 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn key_by<K: Send + 'static>(
        &self,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, T)> {
        self.key_by_at(CallSite::here("key_by"), key)
    }
}
