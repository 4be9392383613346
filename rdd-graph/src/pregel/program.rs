//! What a user writes to run on [`Graph::pregel`](crate::Graph::pregel).

use std::fmt;

use rdd_core::Data;
use serde::{Deserialize, Serialize};

/// A program that every vertex of a `Graph<K, V, E>` runs, in rounds.
///
/// A vertex sends at most one message in a round, along all of its edges. In the next round, each
/// vertex that sent a message or got one is updated. The program ends when no vertex sends.
///
/// The value is serialised to the executors. Its methods must be deterministic, as any of them may
/// be called again after a failure. See [`Graph::pregel`](crate::Graph::pregel) for an example.
pub trait Pregel<K, V, E>: Data {
    /// What a vertex keeps from round to round, and has as its result.
    type State: Data;

    /// What vertices send each other.
    type Message: Data;

    /// A vertex's first state, and the message that it starts with.
    fn start(&self, vertex: &mut Vertex<K>, value: V) -> (Self::State, Option<Self::Message>);

    /// What becomes of a message on its way along an edge. By default it arrives as it is.
    fn along(&self, message: &Self::Message, _edge: &E) -> Option<Self::Message> {
        Some(message.clone())
    }

    /// Merges two messages for the same vertex. It must be associative and commutative.
    fn merge(&self, a: Self::Message, b: Self::Message) -> Self::Message;

    /// Updates a vertex with all that it got, merged, and returns the message that it sends next.
    fn update(
        &self,
        vertex: &mut Vertex<K>,
        state: &mut Self::State,
        received: Option<Self::Message>,
    ) -> Option<Self::Message>;

    /// The edges that messages go along.
    fn direction(&self) -> Direction {
        Direction::Out
    }

    /// The program ends after this many rounds, even if vertices still send.
    fn max_rounds(&self) -> usize {
        usize::MAX
    }
}

/// Which of its edges a vertex sends along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Direction {
    /// To the targets of the edges that start at it.
    Out,
    /// To the sources of the edges that end at it.
    In,
    /// Both. A loop brings a vertex its own message twice.
    Both,
}

/// What all vertices know of a round.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Round {
    pub number: usize,
    pub vertices: u64,
    pub senders: u64,
    pub total: f64,
}

/// The vertex that a [`Pregel`] program is running on.
pub struct Vertex<'a, K> {
    pub(super) id: usize,
    pub(super) keys: &'a [K],
    pub(super) out_degrees: &'a [u64],
    pub(super) in_degrees: &'a [u64],
    pub(super) round: Round,
    /// What the vertices of the partition have added so far.
    pub(super) added: f64,
}

impl<'a, K> Vertex<'a, K> {
    /// Its key.
    pub fn key(&self) -> &'a K {
        &self.keys[self.id]
    }

    /// The number of edges that start at it.
    pub fn out_degree(&self) -> u64 {
        self.out_degrees[self.id]
    }

    /// The number of edges that end at it.
    pub fn in_degree(&self) -> u64 {
        self.in_degrees[self.id]
    }

    /// The number of the round: 0 in `start`, and from 1 in `update`.
    pub fn round(&self) -> usize {
        self.round.number
    }

    /// The number of vertices in the graph.
    pub fn vertex_count(&self) -> u64 {
        self.round.vertices
    }

    /// Adds to the [`total`](Self::total) that all vertices see in the next round.
    pub fn add_to_total(&mut self, amount: f64) {
        self.added += amount;
    }

    /// The sum of what all vertices added in the round before.
    pub fn total(&self) -> f64 {
        self.round.total
    }

    /// How many vertices sent a message in the round before.
    pub(crate) fn senders(&self) -> u64 {
        self.round.senders
    }
}

impl<K: fmt::Debug> fmt::Debug for Vertex<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vertex").field(self.key()).finish()
    }
}
