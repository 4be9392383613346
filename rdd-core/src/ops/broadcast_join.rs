//! Joins that move only their small side.

use std::iter::repeat_n;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::narrow::{Keys, flatten};
use crate::driver::Preparation;
use crate::partitioner::hash_key;
use crate::protocol::Grain;
use crate::ship::Deferred;
use crate::{Batches, CallSite, Data, Dependency, Key, Rdd};

impl<K, V> Rdd<(K, V)> {
    /// As [`join`](Self::join), with no shuffle: the first action collects `small` and broadcasts
    /// it, so it has to fit in the memory of the driver and of each executor, beside the budget.
    /// Keeps this RDD's partitions, order and partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let orders = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// let joined = orders.broadcast_join(&ctx.parallelize([('a', 'x')], 1));
    /// assert_eq!(joined.collect()?, [('a', (1, 'x')), ('a', (3, 'x'))]);
    /// assert_eq!(joined.plan().stage_count(), 1);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn broadcast_join<W: Data>(&self, small: &Rdd<(K, W)>) -> Rdd<(K, (V, W))>
    where
        K: Key,
        V: Clone + Send + 'static,
    {
        self.join_with_table(CallSite::here("broadcast_join"), small, |table, pairs| {
            flatten(pairs, move |pair: (K, V)| {
                let (table, rows) = (table.clone(), rows_of(table.get(), &pair.0));
                let pairs = repeat_n(pair, rows.len()).zip(rows);
                Ok(pairs.map(move |((key, value), row)| (key, (value, table.get().1[row].clone()))))
            })
        })
    }

    /// As [`left_outer_join`](Self::left_outer_join), in the way of
    /// [`broadcast_join`](Self::broadcast_join): with no shuffle, and `small` in memory.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let orders = ctx.parallelize([('a', 1), ('b', 2)], 2);
    /// let joined = orders.broadcast_left_outer_join(&ctx.parallelize([('a', 'x')], 1));
    /// assert_eq!(joined.collect()?, [('a', (1, Some('x'))), ('b', (2, None))]);
    /// assert_eq!(joined.plan().stage_count(), 1);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn broadcast_left_outer_join<W: Data>(
        &self,
        small: &Rdd<(K, W)>,
    ) -> Rdd<(K, (V, Option<W>))>
    where
        K: Key,
        V: Clone + Send + 'static,
    {
        self.join_with_table(CallSite::here("broadcast_left_outer_join"), small, |table, pairs| {
            flatten(pairs, move |pair: (K, V)| {
                let (table, mut rows) = (table.clone(), rows_of(table.get(), &pair.0));
                Ok(repeat_n(pair, rows.len().max(1)).map(move |(key, value)| {
                    (key, (value, rows.next().map(|row| table.get().1[row].clone())))
                }))
            })
        })
    }

    /// An RDD whose partitions are `join` of this one's, with `small` as a table.
    fn join_with_table<W: Data, U: 'static>(
        &self,
        site: CallSite,
        small: &Rdd<(K, W)>,
        join: impl Fn(Rc<Deferred<Table<K, W>>>, Batches<(K, V)>) -> Batches<U>
        + Copy
        + Send
        + Sync
        + 'static,
    ) -> Rdd<U>
    where
        K: Key,
        V: Send + 'static,
    {
        let table = Deferred::<Table<K, W>>::new();
        // Each record's matches hold the table, so its count must not be shared between threads.
        let spec = self.narrow_spec(site, Keys::Kept, table.clone(), move |table, _, pairs| {
            Ok(join(Rc::new(Deferred::clone(&table)), pairs))
        });
        let small_node = small.node.clone();
        let collect = Preparation::once(&self.driver, move |job, node| {
            let small = job.rdd::<(K, W)>(&small_node);
            table.set(index(job.run_in_portions(&small, |_, pairs| pairs.into_vec())?));
            node.update(|state| state.dependencies = Arc::from(&state.dependencies[..1]));
            Ok(())
        });
        // No task reads the small side, but until it is collected it is part of the lineage.
        spec.reading(&[Dependency::one_to_one(self), Dependency::narrow(small, |_| Vec::new())])
            .grain(Grain::Record)
            .prepared_by(collect)
            .build(&self.driver)
    }
}

/// The rows of each key, and the rows.
type Table<K, W> = (HashMap<K, Range<usize>>, Vec<W>);

fn rows_of<K: Key, W>(table: &Table<K, W>, key: &K) -> Range<usize> {
    table.0.get(key).cloned().unwrap_or_default()
}

fn index<K: Key, W>(parts: Vec<Vec<(K, W)>>) -> Table<K, W> {
    let mut groups = HashMap::<K, Vec<W>>::default();
    for (key, value) in parts.into_iter().flatten() {
        groups.entry(key).or_default().push(value);
    }
    // In one order in every run, so that `resumable` can tell that it is the same table.
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|(key, _)| hash_key(key));
    let mut rows = Vec::new();
    let place = |(key, values): (K, Vec<W>)| {
        let start = rows.len();
        rows.extend(values);
        (key, start..rows.len())
    };
    (groups.into_iter().map(place).collect(), rows)
}
