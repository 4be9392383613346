//! Connected components.

use rdd_core::{CallSite, Data, Key, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::{Direction, Graph, Pregel, Vertex};

#[derive(Clone, Serialize, Deserialize)]
struct LeastKey;

impl<K: Key + Ord, V, E> Pregel<K, V, E> for LeastKey {
    type State = K;
    type Message = K;

    fn start(&self, vertex: &mut Vertex<K>, _: V) -> (K, Option<K>) {
        (vertex.key().clone(), Some(vertex.key().clone()))
    }

    fn merge(&self, a: K, b: K) -> K {
        a.min(b)
    }

    fn update(&self, _: &mut Vertex<K>, least: &mut K, offer: Option<K>) -> Option<K> {
        *least = offer.filter(|offer| offer < least)?;
        Some(least.clone())
    }

    fn direction(&self) -> Direction {
        Direction::Both
    }
}

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// For each vertex, the least vertex that it reaches if edges go both ways.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(2, 1, ()), (2, 3, ()), (4, 4, ())], 2));
    /// assert_eq!(graph.connected_components()?.sort_by_key().values().collect()?, [1, 1, 1, 4]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn connected_components(&self) -> Result<Rdd<(K, K)>> {
        let site = CallSite::here("connected_components");
        self.job(&site, |job| self.run(job, &site, LeastKey))
    }
}
