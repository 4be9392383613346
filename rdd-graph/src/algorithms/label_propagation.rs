//! Communities by label propagation.

use std::cmp::Reverse;

use rdd_core::{CallSite, Data, Key, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::{Direction, Graph, Pregel, Vertex};

/// One vote is sent along each edge, so it must not allocate.
#[derive(Clone, Serialize, Deserialize)]
enum Votes<K> {
    One(K),
    Many(Vec<K>),
}

/// Most vertices have no more votes than this, and so allocate once.
const FIRST_CAPACITY: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
struct Election {
    rounds: usize,
}

impl<K: Key + Ord, V, E> Pregel<K, V, E> for Election {
    type State = K;
    type Message = Votes<K>;

    fn start(&self, vertex: &mut Vertex<K>, _: V) -> (K, Option<Votes<K>>) {
        (vertex.key().clone(), Some(Votes::One(vertex.key().clone())))
    }

    fn merge(&self, a: Votes<K>, b: Votes<K>) -> Votes<K> {
        let mut all = match a {
            Votes::Many(all) => all,
            Votes::One(vote) => {
                let mut all = Vec::with_capacity(FIRST_CAPACITY);
                all.push(vote);
                all
            }
        };
        match b {
            Votes::One(vote) => all.push(vote),
            Votes::Many(mut more) => all.append(&mut more),
        }
        Votes::Many(all)
    }

    fn update(&self, _: &mut Vertex<K>, label: &mut K, got: Option<Votes<K>>) -> Option<Votes<K>> {
        *label = match got? {
            Votes::One(vote) => vote,
            Votes::Many(mut votes) => {
                votes.sort_unstable();
                votes.chunk_by(K::eq).min_by_key(|same| Reverse(same.len()))?[0].clone()
            }
        };
        Some(Votes::One(label.clone()))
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
        self.run(CallSite::here("label_propagation"), Election { rounds }, |_, _| Ok(()))
    }
}
