//! Distances from one vertex.

use rdd_core::{CallSite, Data, Error, Job, Key, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::index::Index;
use crate::parts::Part;
use crate::{Graph, Pregel, Vertex};

#[derive(Clone, Serialize, Deserialize)]
struct Hops<K> {
    source: K,
}

impl<K: Key, V, E> Pregel<K, V, E> for Hops<K> {
    type State = Option<u64>;
    type Message = ();

    fn start(&self, vertex: &mut Vertex<K>, _: V) -> (Option<u64>, Option<()>) {
        if *vertex.key() == self.source { (Some(0), Some(())) } else { (None, None) }
    }

    fn merge(&self, (): (), (): ()) {}

    fn update(&self, vertex: &mut Vertex<K>, hops: &mut Option<u64>, _: Option<()>) -> Option<()> {
        hops.is_none().then(|| *hops = Some(vertex.round() as u64))
    }
}

/// In a graph with long paths, such as roads, poor distances race ahead, and each vertex would be
/// corrected dozens of times. So once a run is this long and this many vertices are active, those
/// that are farther than the average wait. Smaller rounds cost little more than their tasks.
const LONG_RUN: usize = 32;
const CROWD: u64 = 2048;
/// Added to the average, which after rounding might be below every distance.
const MARGIN: f64 = 1e-6;
/// The message of a vertex that waits. It keeps the vertex active, and passes no edge.
const WAITING: f64 = f64::NAN;

#[derive(Clone, Serialize, Deserialize)]
struct Distances<K> {
    source: K,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Distance {
    Unknown,
    Waiting(f64),
    Sent(f64),
}

impl Distance {
    fn best(self) -> Option<f64> {
        match self {
            Self::Unknown => None,
            Self::Waiting(best) | Self::Sent(best) => Some(best),
        }
    }
}

impl<K: Key, V> Pregel<K, V, f64> for Distances<K> {
    type State = Distance;
    type Message = f64;

    fn start(&self, vertex: &mut Vertex<K>, _: V) -> (Distance, Option<f64>) {
        let is_source = *vertex.key() == self.source;
        if is_source { (Distance::Sent(0.0), Some(0.0)) } else { (Distance::Unknown, None) }
    }

    fn along(&self, distance: &f64, weight: &f64) -> Option<f64> {
        (!distance.is_nan()).then(|| distance + weight)
    }

    fn merge(&self, a: f64, b: f64) -> f64 {
        a.min(b)
    }

    fn update(
        &self,
        vertex: &mut Vertex<K>,
        own: &mut Distance,
        offer: Option<f64>,
    ) -> Option<f64> {
        let better = offer.filter(|&offer| own.best().is_none_or(|best| offer < best));
        let ((Some(best), _) | (None, Distance::Waiting(best))) = (better, *own) else {
            return None;
        };
        vertex.add_to_total(best);
        let waits = vertex.round() > LONG_RUN
            && vertex.senders() > CROWD
            && best > vertex.total() / vertex.senders() as f64 * (1.0 + MARGIN);
        *own = if waits { Distance::Waiting(best) } else { Distance::Sent(best) };
        Some(if waits { WAITING } else { best })
    }
}

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// The least number of edges from `source` to each vertex, or `None` if there is no way.
    /// A source that is no vertex is an error.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, ()), (2, 3, ())], 2));
    /// assert_eq!(graph.bfs(2)?.sort_by_key().collect()?, [(1, None), (2, Some(0)), (3, Some(1))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn bfs(&self, source: K) -> Result<Rdd<(K, Option<u64>)>> {
        let program = Hops { source: source.clone() };
        self.run(CallSite::here("bfs"), program, |job, index| require_vertex(job, index, &source))
    }
}

fn require_vertex<K: Key, E>(job: &Job, index: &Index<K, E>, source: &K) -> Result<()> {
    let source = job.context().broadcast(source.clone());
    let found = job.run(&index.rosters, move |_, it| Ok(Part::only(it)?.keys.contains(&source)))?;
    if found.contains(&true) {
        return Ok(());
    }
    Err(Error::invalid_input("the source is not a vertex of the graph")
        .advice("start from an end of an edge, or list the vertex in `Graph::new`"))
}

impl<K: Key + Ord, V: Data> Graph<K, V, f64> {
    /// The least sum of the edges' weights from `source` to each vertex, or `None` if there is no way.
    /// A weight that is negative or NaN is an error, and so is a source that is no vertex.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let roads = ctx.parallelize([('a', 'b', 1.0), ('b', 'c', 1.5), ('a', 'c', 4.0)], 2);
    /// assert_eq!(Graph::from_edges(&roads).shortest_paths('a')?.lookup(&'c')?, [Some(2.5)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn shortest_paths(&self, source: K) -> Result<Rdd<(K, Option<f64>)>> {
        let program = Distances { source: source.clone() };
        let distances = self.run(CallSite::here("shortest_paths"), program, |job, index| {
            let refused = job.run(&index.blocks, |_, block| {
                let weights = &Part::only(block)?.by_target.values;
                Ok(weights.iter().copied().find(|weight| *weight < 0.0 || weight.is_nan()))
            })?;
            if let Some(weight) = refused.into_iter().flatten().next() {
                return Err(Error::invalid_input(format!(
                    "an edge has the weight {weight}, but no weight may be negative or NaN"
                )));
            }
            require_vertex(job, index, &source)
        })?;
        Ok(distances.map_values(Distance::best))
    }
}
