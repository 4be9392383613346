//! A join that moves only its small side.

use std::sync::Arc;

use foldhash::HashMap;

use super::narrow::{Keys, flatten};
use crate::graph::Preparation;
use crate::ship::Deferred;
use crate::{CallSite, Data, Dependency, Key, Rdd};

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
        let table = Deferred::<Table<K, W>>::new();
        let spec = self.narrow_spec(
            CallSite::here("broadcast_join"),
            Keys::Kept,
            table.clone(),
            |table, _, pairs| {
                Ok(flatten(pairs, move |pair: (K, V)| {
                    let (table, matches) =
                        (table.clone(), table.get().0.get(&pair.0).cloned().unwrap_or_default());
                    let pairs = std::iter::repeat_n(pair, matches.len()).zip(matches);
                    pairs.map(move |((key, value), row)| (key, (value, table.get().1[row].clone())))
                }))
            },
        );
        let small_node = small.node.clone();
        let collect = Preparation::once(move |job, node| {
            let small = Rdd::<(K, W)>::from_node(small_node.clone(), job.driver().clone());
            table.set(index(job.run(&small, |_, pairs| pairs.into_vec())?));
            node.update(|state| state.dependencies = Arc::from(&state.dependencies[..1]));
            Ok(())
        });
        // No task reads the small side, but until it is collected it is part of the lineage.
        spec.reading([Dependency::one_to_one(self), Dependency::narrow(small, |_| Vec::new())])
            .prepared_by(collect)
            .build(&self.driver)
    }
}

/// The rows of each key, and the rows.
type Table<K, W> = (HashMap<K, std::ops::Range<usize>>, Vec<W>);

fn index<K: Key, W>(parts: Vec<Vec<(K, W)>>) -> Table<K, W> {
    let mut groups = HashMap::<K, Vec<W>>::default();
    for (key, value) in parts.into_iter().flatten() {
        groups.entry(key).or_default().push(value);
    }
    let mut rows = Vec::new();
    let place = |(key, values): (K, Vec<W>)| {
        let start = rows.len();
        rows.extend(values);
        (key, start..rows.len())
    };
    (groups.into_iter().map(place).collect(), rows)
}
