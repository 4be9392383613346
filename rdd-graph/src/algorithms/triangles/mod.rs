//! Triangles. A vertex needs its neighbours' lists of neighbours, and those cannot be merged into
//! one message of a bounded size, so this is no Pregel program. It makes the [`lists`] from the
//! index, has each partition [`count`] with its own, and adds up the tallies in the rosters.

mod count;
mod lists;

use rdd_core::{Batches, CallSite, Data, Dependency, Key, Partition, Rdd, Result};

use self::count::Tally;
use self::lists::Lists;
use crate::Graph;
use crate::index::Roster;
use crate::parts::Part;

/// Parcels in the making take this part of a task's memory, within these numbers of words.
const PARCELS_FRACTION: u64 = 4;
const BUFFERED_WORDS: (u64, u64) = (1 << 15, 1 << 18);

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// The number of triangles that each vertex is a corner of. Directions, loops and repeats of an
    /// edge do not count.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let edges = ctx.parallelize([(1, 2, ()), (2, 3, ()), (1, 3, ()), (3, 4, ())], 2);
    /// let triangles = Graph::from_edges(&edges).triangle_counts()?;
    /// assert_eq!(triangles.sort_by_key().values().collect()?, [1, 1, 1, 0]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn triangle_counts(&self) -> Result<Rdd<(K, u64)>> {
        Ok(self.tallies(CallSite::here("triangle_counts"))?.map_values(|tally| tally.triangles))
    }

    /// For each vertex with n distinct neighbours in either direction, the number of directed edges
    /// among them over n(n - 1), or 0 if n < 2. Loops and repeats of an edge do not count.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, ()), (1, 3, ()), (2, 3, ())], 2));
    /// assert_eq!(graph.clustering_coefficients()?.lookup(&1)?, [0.5]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn clustering_coefficients(&self) -> Result<Rdd<(K, f64)>> {
        let tallies = self.tallies(CallSite::here("clustering_coefficients"))?;
        Ok(tallies.map_values(|tally| match tally.neighbours {
            0 | 1 => 0.0,
            n => tally.opposite_edges as f64 / (n as f64 * (n - 1) as f64),
        }))
    }

    fn tallies(&self, site: CallSite) -> Result<Rdd<(K, Tally)>> {
        let index = self.job(&site, |job| self.index(job, &site))?;
        let layout = index.layout(&site);
        let rosters = || Dependency::one_to_one(&index.rosters);

        let ranks = layout.define(vec![rosters()], lists::rank::<K>).build();
        let reading = vec![Dependency::one_to_one(&index.blocks), layout.deliver(&ranks)];
        let links = layout.define(reading, lists::orient::<E>).build();
        let lists = layout.keep(vec![rosters(), layout.deliver(&links)], |partition| {
            Lists::gather::<K>(partition).map(Part::new)
        });

        let bytes = layout.task_bytes.clone();
        let parcels = layout.stream(vec![Dependency::one_to_one(&lists)], move |partition| {
            let words = *bytes / PARCELS_FRACTION / size_of::<u64>() as u64;
            count::send(partition, words.clamp(BUFFERED_WORDS.0, BUFFERED_WORDS.1) as usize)
        });
        let reading = vec![Dependency::one_to_one(&lists), layout.deliver(&parcels.build())];
        let bytes = layout.task_bytes.clone();
        let findings = layout.stream(reading, move |partition| count::find(partition, *bytes));
        let tallies = layout.define(vec![rosters(), layout.deliver(&findings.build())], add_up);
        Ok(tallies.partitioned_by(layout.partitions).build())
    }
}

/// Each key of a roster, with the sum of what was found of it.
fn add_up<K: Key>(partition: &Partition) -> Result<Vec<(K, Tally)>> {
    let keys = &Part::<Roster<K>>::read(partition, 0)?.keys;
    let mut tallies = Vec::from_iter(keys.iter().map(|key| (key.clone(), Tally::default())));
    let findings: Batches<count::Finding> = partition.shuffled(1)?;
    findings.try_for_each_slice(|findings| {
        findings.iter().for_each(|&(_, (id, tally))| tallies[id as usize].1 += tally);
        Ok(())
    })?;
    Ok(tallies)
}
