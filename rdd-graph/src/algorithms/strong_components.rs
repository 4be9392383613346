//! Strongly connected components, by colouring.
//!
//! Each vertex that has no component yet takes the least colour of those that reach it. A vertex that
//! keeps its own colour is a root, and the vertices of its colour that reach it are its component.
//! The rest try again. Colours are in a random order, so that a chain of components is cut in many
//! places at once, and not worn down from one end.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rdd_core::{Broadcast, CallSite, Data, Job, Key, Rdd, Result};
use serde::{Deserialize, Serialize};

use super::components::named_by_least;
use crate::cuts::{detach, settle};
use crate::{Direction, Graph, Pregel, Vertex};

type Colour<K> = (u64, K);

/// A vertex's colour, and whether that is its component's.
type Mark<K> = (Colour<K>, bool);

fn own_colour<K: Key>(key: &K) -> Colour<K> {
    (FixedState::default().hash_one(key), key.clone())
}

#[derive(Clone, Serialize, Deserialize)]
struct Forwards;

impl<K: Key + Ord, E> Pregel<K, Option<Mark<K>>, E> for Forwards {
    type State = Mark<K>;
    type Message = Colour<K>;

    fn start(&self, vertex: &mut Vertex<K>, mark: Option<Mark<K>>) -> (Mark<K>, Option<Colour<K>>) {
        let own = own_colour(vertex.key());
        match mark {
            Some(done @ (_, true)) => (done, None),
            _ => ((own.clone(), false), Some(own)),
        }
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
        let unmarked = self.with_default(None);
        self.job(&site, |job| {
            let (unmarked, site) = (unmarked.clone(), site.clone());
            detach(job, move |job| {
                let roots =
                    mark_all(job, &site, unmarked.clone())?.map_values(|((_, root), _)| root);
                settle(job, named_by_least(&roots).partition_by(roots.num_partitions()))
            })
        })
    }
}

fn mark_all<K: Key + Ord, E: Data>(
    job: &Job,
    site: &CallSite,
    mut graph: Graph<K, Option<Mark<K>>, E>,
) -> Result<Rdd<(K, Mark<K>)>> {
    let (forwards, backwards) = (Broadcast::new(Forwards), Broadcast::new(Backwards));
    loop {
        let coloured = graph.with_values(graph.run_phase(job, site, &forwards)?);
        let marks = coloured.run_phase(job, site, &backwards)?;
        let done = job.run(&marks, |_, it| Ok(it.records().all(|(_, mark)| mark.1)))?;
        if !done.contains(&false) {
            return Ok(marks);
        }
        graph = graph.with_values(marks.map_values(Some));
    }
}
