//! PageRank.

use rdd_core::{CallSite, Data, Error, Key, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::{Graph, Pregel, Vertex};

#[derive(Clone, Serialize, Deserialize)]
struct PageRank {
    damping: f64,
    rounds: usize,
}

impl<K, V, E> Pregel<K, V, E> for PageRank {
    type State = f64;
    type Message = f64;

    fn start(&self, vertex: &mut Vertex<K>, _: V) -> (f64, Option<f64>) {
        let rank = 1.0 / vertex.vertex_count() as f64;
        (rank, share(vertex, rank))
    }

    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    fn update(&self, vertex: &mut Vertex<K>, rank: &mut f64, shares: Option<f64>) -> Option<f64> {
        let for_all = 1.0 - self.damping + self.damping * vertex.total();
        *rank = for_all / vertex.vertex_count() as f64 + self.damping * shares.unwrap_or(0.0);
        share(vertex, *rank)
    }

    fn max_rounds(&self) -> usize {
        self.rounds
    }
}

/// A vertex without out-edges shares its rank with all. It sends all the same, to stay active.
fn share<K>(vertex: &mut Vertex<K>, rank: f64) -> Option<f64> {
    if vertex.out_degree() == 0 {
        vertex.add_to_total(rank);
    }
    Some(rank / vertex.out_degree().max(1) as f64)
}

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// The PageRank of each vertex after `rounds` rounds. The ranks add up to 1.
    ///
    /// Each of the n vertices starts at 1/n. In a round it gets (1 - `damping`)/n, and `damping` times
    /// its shares: a vertex shares its rank equally among its out-edges or, if it has none, among all
    /// vertices. `damping` must be from 0 to 1, and is usually 0.85.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([('a', 'b', ())], 1));
    /// assert_eq!(graph.page_rank(0.5, 1)?.sort_by_key().collect()?, [('a', 0.375), ('b', 0.625)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn page_rank(&self, damping: f64, rounds: usize) -> Result<Rdd<(K, f64)>> {
        let site = CallSite::here("page_rank");
        if !(0.0..=1.0).contains(&damping) {
            let problem = format!("the damping is {damping}, but it must be from 0 to 1");
            return Err(Error::invalid_input(problem).context(site));
        }
        self.run(site, PageRank { damping, rounds }, |_, _| Ok(()))
    }
}
