//! Communities by label propagation.

use std::cmp::Reverse;

use rdd_core::{CallSite, Data, Key, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::{Direction, Graph, Pregel, Vertex};

#[derive(Clone, Serialize, Deserialize)]
struct Votes {
    rounds: usize,
}

impl<K: Key + Ord, V, E> Pregel<K, V, E> for Votes {
    type State = K;
    type Message = Vec<K>;

    fn start(&self, vertex: &mut Vertex<K>, _: V) -> (K, Option<Vec<K>>) {
        (vertex.key().clone(), Some(vec![vertex.key().clone()]))
    }

    fn merge(&self, mut a: Vec<K>, mut b: Vec<K>) -> Vec<K> {
        a.append(&mut b);
        a
    }

    fn update(&self, _: &mut Vertex<K>, label: &mut K, votes: Option<Vec<K>>) -> Option<Vec<K>> {
        let mut votes = votes?;
        votes.sort_unstable();
        *label = votes.chunk_by(K::eq).min_by_key(|same| Reverse(same.len()))?[0].clone();
        Some(vec![label.clone()])
    }

    fn direction(&self) -> Direction {
        Direction::Both
    }

    fn max_rounds(&self) -> usize {
        self.rounds
    }
}

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// The community of each vertex after `rounds` rounds.
    ///
    /// Each vertex starts with its key as its label. In a round all change at once to the commonest
    /// label at the other ends of their edges, in and out. The least label wins a tie, and a vertex
    /// without edges keeps its own.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let triangle = Graph::from_edges(&ctx.parallelize([(1, 2, ()), (2, 3, ()), (3, 1, ())], 2));
    /// assert_eq!(triangle.label_propagation(2)?.values().collect()?, [1, 1, 1]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn label_propagation(&self, rounds: usize) -> Result<Rdd<(K, K)>> {
        let site = CallSite::here("label_propagation");
        self.job(&site, |job| self.run(job, &site, Votes { rounds }))
    }
}
