//! Actions that give the driver a map, with one entry for each key.

use std::collections::HashMap;

use super::default_partitioning;
use super::narrow::Keys;
use crate::algorithms::{Reducer, reduce_in_memory};
use crate::{CallSite, Data, Key, Rdd, Result};

impl<T> Rdd<T> {
    /// How often each record occurs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize(['a', 'b', 'a'], 2).count_by_value()?, [('a', 2), ('b', 1)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>>
    where
        T: Data + Key,
    {
        let site = CallSite::here("count_by_value");
        self.map_at(site.clone(), Keys::Changed, |record| (record, 1)).sum_counts(site)
    }
}

impl<K, V: Send + 'static> Rdd<(K, V)> {
    /// How many pairs each key has.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([('a', 7), ('a', 8)], 2).count_by_key()?, [('a', 2)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>>
    where
        K: Key,
    {
        let site = CallSite::here("count_by_key");
        self.map_at(site.clone(), Keys::Kept, |(key, _)| (key, 1)).sum_counts(site)
    }
}

impl<K: Key> Rdd<(K, u64)> {
    fn sum_counts(&self, site: CallSite) -> Result<HashMap<K, u64>> {
        let partitioning = default_partitioning(&[&self.node]);
        let counts = self.reduce_by_key_at(site.clone(), partitioning, |a, b| a + b);
        Ok(counts.collect_at(site)?.into_iter().collect())
    }
}

impl<K, V> Rdd<(K, V)> {
    /// All pairs as a map, on the driver. Of a key's values, the last one stays.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([('a', 1), ('a', 2)], 2).collect_as_map()?, [('a', 2)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>>
    where
        K: Key,
        V: Data,
    {
        Ok(self.collect_at(CallSite::here("collect_as_map"))?.into_iter().collect())
    }

    /// As [`reduce_by_key`](Self::reduce_by_key), but into a map on the driver, with no shuffle.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// assert_eq!(pairs.reduce_by_key_locally(|a, b| a + b)?, [('a', 4), ('b', 2)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key_locally(
        &self,
        f: impl Fn(V, V) -> V + Clone + Send + Sync + 'static,
    ) -> Result<HashMap<K, V>>
    where
        K: Key,
        V: Data,
    {
        let in_task = f.clone();
        self.run_at(
            CallSite::here("reduce_by_key_locally"),
            move |task, pairs| {
                reduce_in_memory(task, pairs, Reducer::new(Box::new(in_task.clone())))
            },
            |parts| {
                let mut all = HashMap::new();
                for (key, value) in parts.flatten() {
                    let value = match all.remove(&key) {
                        Some(earlier) => f(earlier, value),
                        None => value,
                    };
                    all.insert(key, value);
                }
                all
            },
        )
    }
}
