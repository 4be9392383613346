//! Strongly connected components, by colouring.
//!
//! Each vertex that has no component yet takes the least colour of those that reach it. A vertex that
//! keeps its own colour is a root, and the vertices of its colour that reach it are its component.
//! The rest try again. Colours are in a random order, so that a chain of components is cut in many
//! places at once, and not worn down from one end.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rdd_core::{CallSite, Data, Key, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::{Direction, Graph, Pregel, Vertex};

type Colour<K> = (u64, K);

/// A vertex's colour, and whether that is its component's.
type Mark<K> = (Colour<K>, bool);

fn own_colour<K: Key>(key: &K) -> Colour<K> {
    (FixedState::default().hash_one(key), key.clone())
}

#[derive(Clone, Serialize, Deserialize)]
struct Forwards;

impl<K: Key + Ord, E> Pregel<K, Mark<K>, E> for Forwards {
    type State = Mark<K>;
    type Message = Colour<K>;

    fn start(&self, vertex: &mut Vertex<K>, mark: Mark<K>) -> (Mark<K>, Option<Colour<K>>) {
        let own = own_colour(vertex.key());
        if mark.1 { (mark, None) } else { ((own.clone(), false), Some(own)) }
    }

    fn merge(&self, a: Colour<K>, b: Colour<K>) -> Colour<K> {
        a.min(b)
    }

    fn update(
        &self,
        _: &mut Vertex<K>,
        (colour, is_done): &mut Mark<K>,
        offer: Option<Colour<K>>,
    ) -> Option<Colour<K>> {
        *colour = offer.filter(|offer| !*is_done && offer < colour)?;
        Some(colour.clone())
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Backwards;

impl<K: Key + Ord, E> Pregel<K, Mark<K>, E> for Backwards {
    type State = Mark<K>;
    type Message = Colour<K>;

    fn start(&self, vertex: &mut Vertex<K>, mark: Mark<K>) -> (Mark<K>, Option<Colour<K>>) {
        let (colour, is_done) = mark;
        let is_root = !is_done && colour.1 == *vertex.key();
        ((colour.clone(), is_done || is_root), is_root.then_some(colour))
    }

    /// No edge leads to a greater colour, so a vertex's own is the greatest that it can get.
    fn merge(&self, a: Colour<K>, b: Colour<K>) -> Colour<K> {
        a.max(b)
    }

    fn update(
        &self,
        _: &mut Vertex<K>,
        (colour, is_done): &mut Mark<K>,
        offer: Option<Colour<K>>,
    ) -> Option<Colour<K>> {
        offer.filter(|offer| !*is_done && offer == colour).inspect(|_| *is_done = true)
    }

    fn direction(&self) -> Direction {
        Direction::In
    }
}

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// For each vertex, the least vertex that it both reaches and is reached from.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, ()), (2, 3, ()), (3, 2, ())], 2));
    /// let components = graph.strongly_connected_components()?;
    /// assert_eq!(components.sort_by_key().collect()?, [(1, 1), (2, 2), (3, 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn strongly_connected_components(&self) -> Result<Rdd<(K, K)>> {
        let site = CallSite::here("strongly_connected_components");
        let unmarked = self.map_vertices(|key, _| (own_colour(key), false));
        let marks = self.job(&site, |job| {
            let mut graph = unmarked.clone();
            loop {
                let coloured = self.with_values(graph.run(job, &site, Forwards)?);
                let marks = coloured.run(job, &site, Backwards)?;
                let done = job.run(&marks, |_, it| Ok(it.records().all(|(_, mark)| mark.1)))?;
                if !done.contains(&false) {
                    return Ok(marks);
                }
                graph = self.with_values(marks);
            }
        })?;
        let members = marks.map(|(key, ((_, root), _))| (root, key));
        Ok(members.join(&members.reduce_by_key(K::min)).values())
    }
}
