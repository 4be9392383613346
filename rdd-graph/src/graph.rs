//! A graph, and the operators that need no index.

use std::fmt;
use std::sync::{Arc, OnceLock};

use rdd_core::{Broadcast, CallSite, Data, Job, Key, Rdd, Result};

use crate::exchange::{SOURCE, Side, opposite};
use crate::index::Index;
use crate::parts::GraphLayout;

/// A directed graph. Each vertex has a key `K` and a value `V`, and each edge a value `E`.
///
/// Edges may be repeated and may be loops. An undirected graph has each edge both ways.
///
/// Like an RDD, a graph is lazy and cheap to clone. The first algorithm that runs on it makes an
/// index, which later ones reuse and which is freed with the graph.
#[derive(Clone)]
pub struct Graph<K, V, E> {
    /// Every vertex once, and every edge.
    vertices: Rdd<(K, V)>,
    edges: Rdd<(K, K, E)>,
    /// The same values as `vertices` has, without a pass over the edges: the first that is listed
    /// for a vertex, or else the default.
    listed: Option<Rdd<(K, V)>>,
    default: Broadcast<Option<V>>,
    structure: Arc<Structure<K, E>>,
    /// The side of the structure's edges that this graph's edges start at.
    pub(crate) source: Side,
}

/// What graphs share that differ only in their vertices' values or their direction.
struct Structure<K, E> {
    /// The listed vertices, with the sizes of their values.
    listed: Option<Rdd<(K, u64)>>,
    edges: Rdd<(K, K, E)>,
    index: OnceLock<Index<K, E>>,
}

impl<K: Key + Ord, E: Data> Graph<K, (), E> {
    /// The graph of these edges, each a source, a target and a value. Its vertices are their ends.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, 0.5), (2, 3, 1.5)], 2));
    /// assert_eq!(graph.vertices().count()?, 3);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn from_edges(edges: &Rdd<(K, K, E)>) -> Self {
        Self::of(ends(edges), None, edges.clone(), Some(()))
    }
}

#[track_caller]
fn ends<K: Key, E: Data>(edges: &Rdd<(K, K, E)>) -> Rdd<(K, ())> {
    edges.flat_map(|(source, target, _)| [(source, ()), (target, ())]).reduce_by_key(|(), ()| ())
}

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// The graph of these vertices and edges. An end of an edge that is not among `vertices` gets
    /// the value `default`. A vertex that is listed twice keeps its first value.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let ages = ctx.parallelize([('a', 31), ('z', 45)], 2);
    /// let graph = Graph::new(&ages, &ctx.parallelize([('a', 'b', ())], 1), 0);
    /// assert_eq!(graph.vertices().sort_by_key().collect()?, [('a', 31), ('b', 0), ('z', 45)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn new(vertices: &Rdd<(K, V)>, edges: &Rdd<(K, K, E)>, default: V) -> Self {
        let fallback = Broadcast::new(default.clone());
        let all = first_values(vertices).full_outer_join(&ends(edges));
        let all = all.map_values(move |(value, _)| value.unwrap_or_else(|| V::clone(&fallback)));
        Self::of(all, Some(vertices.clone()), edges.clone(), Some(default))
    }

    #[track_caller]
    pub(crate) fn of(
        vertices: Rdd<(K, V)>,
        listed: Option<Rdd<(K, V)>>,
        edges: Rdd<(K, K, E)>,
        default: Option<V>,
    ) -> Self {
        let bytes = |value: V| (size_of::<V>() + rdd_codec::heap_bytes(&value)) as u64;
        let structure = Arc::new(Structure {
            listed: listed.as_ref().map(|listed| listed.map_values(bytes)),
            edges: edges.clone(),
            index: OnceLock::new(),
        });
        let default = Broadcast::new(default);
        Self { vertices, edges, listed, default, structure, source: SOURCE }
    }

    /// Each vertex once, with its value.
    pub fn vertices(&self) -> Rdd<(K, V)> {
        self.vertices.clone()
    }

    /// Each edge as its source, its target and its value.
    pub fn edges(&self) -> Rdd<(K, K, E)> {
        self.edges.clone()
    }

    /// How many edges start at each vertex, which may be 0.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([('a', 'b', ()), ('a', 'a', ())], 2));
    /// assert_eq!(graph.out_degrees().sort_by_key().collect()?, [('a', 2), ('b', 0)]);
    /// assert_eq!(graph.in_degrees().sort_by_key().collect()?, [('a', 1), ('b', 1)]);
    /// assert_eq!(graph.degrees().sort_by_key().collect()?, [('a', 3), ('b', 1)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn out_degrees(&self) -> Rdd<(K, u64)> {
        self.count_ends([1, 0])
    }

    /// How many edges end at each vertex. See [`out_degrees`](Self::out_degrees).
    #[track_caller]
    pub fn in_degrees(&self) -> Rdd<(K, u64)> {
        self.count_ends([0, 1])
    }

    /// The sum of each vertex's in-degree and [out-degree](Self::out_degrees).
    #[track_caller]
    pub fn degrees(&self) -> Rdd<(K, u64)> {
        self.count_ends([1, 1])
    }

    #[track_caller]
    fn count_ends(&self, weights: [u64; 2]) -> Rdd<(K, u64)> {
        let weights = Broadcast::new(weights);
        let mut ends = self.edges.flat_map(move |(a, b, _)| [(a, weights[0]), (b, weights[1])]);
        if let Some(listed) = &self.structure.listed {
            ends = ends.union(&listed.map_values(|_| 0));
        }
        ends.reduce_by_key(|a, b| a + b)
    }

    /// The same graph with new values for its vertices. It shares the index.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, ())], 1));
    /// assert_eq!(graph.map_vertices(|key, ()| key * 10).vertices().lookup(&2)?, [20]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_vertices<W: Data>(
        &self,
        f: impl Fn(&K, V) -> W + Clone + Send + Sync + 'static,
    ) -> Graph<K, W, E> {
        self.with_values(map_with_keys(&self.vertices, f))
    }

    /// As [`map_vertices`](Self::map_vertices), where `f` also gets the first value that `other` has
    /// for the vertex. Keys of `other` that are no vertices are left out.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, ())], 1));
    /// let named = graph.join_vertices(&ctx.parallelize([(2, 'b')], 1), |_, (), name| name);
    /// assert_eq!(named.vertices().sort_by_key().collect()?, [(1, None), (2, Some('b'))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn join_vertices<U: Data, W: Data>(
        &self,
        other: &Rdd<(K, U)>,
        f: impl Fn(&K, V, Option<U>) -> W + Clone + Send + Sync + 'static,
    ) -> Graph<K, W, E> {
        let joined = self.vertices.left_outer_join(&first_values(other));
        self.with_values(map_with_keys(&joined, move |key, (value, other)| f(key, value, other)))
    }

    /// The same graph with one value for all vertices. Unlike `map_vertices`, it spares a program
    /// the pass over the edges that lists them.
    pub(crate) fn with_default<W: Data>(&self, value: W) -> Graph<K, W, E> {
        let (default, value) = (Broadcast::new(Some(value.clone())), Broadcast::new(value));
        let vertices = self.vertices.map_values(move |_| W::clone(&value));
        Graph { listed: None, default, ..self.with_values(vertices) }
    }

    /// `vertices` must have each vertex once.
    pub(crate) fn with_values<W: Data>(&self, vertices: Rdd<(K, W)>) -> Graph<K, W, E> {
        Graph {
            listed: Some(vertices.clone()),
            vertices,
            edges: self.edges.clone(),
            default: Broadcast::new(None),
            structure: self.structure.clone(),
            source: self.source,
        }
    }

    /// The same graph with new values for its edges.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, 5)], 1));
    /// assert_eq!(graph.map_edges(|_, _, km| f64::from(km)).edges().collect()?, [(1, 2, 5.0)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_edges<F: Data>(
        &self,
        f: impl Fn(&K, &K, E) -> F + Clone + Send + Sync + 'static,
    ) -> Graph<K, V, F> {
        let edges = self.edges.map(move |(source, target, value)| {
            let value = f(&source, &target, value);
            (source, target, value)
        });
        Graph::of(self.vertices(), self.listed.clone(), edges, Option::clone(&self.default))
    }

    /// The graph with every edge turned round. It shares the index.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, 'x')], 1));
    /// assert_eq!(graph.reverse().edges().collect()?, [(2, 1, 'x')]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn reverse(&self) -> Self {
        let edges = self.edges.map(|(source, target, value)| (target, source, value));
        Self { edges, source: opposite(self.source), ..self.clone() }
    }

    pub(crate) fn job<R>(&self, site: &CallSite, body: impl FnMut(&Job) -> Result<R>) -> Result<R> {
        self.edges.context().job(site.clone(), body)
    }

    /// The index, which `job` makes unless there is one.
    pub(crate) fn index(&self, job: &Job, site: &CallSite) -> Result<&Index<K, E>> {
        let Structure { listed, edges, index } = &*self.structure;
        if let Some(index) = index.get() {
            return Ok(index);
        }
        let new = Index::new(job, site, listed.as_ref(), edges)?;
        Ok(index.get_or_init(|| new))
    }

    /// Pairs of neighbours in which every vertex occurs, if need be with itself. They come from the
    /// index if there is one, and else in one partition for each core.
    pub(crate) fn links(&self, site: &CallSite) -> Rdd<(K, K)> {
        let Structure { listed, edges, index } = &*self.structure;
        let cores = edges.context().default_parallelism();
        if let Some(index) = index.get() {
            return index.links(site).coalesce(cores);
        }
        let links = edges.map(|(source, target, _)| (source, target)).coalesce(cores);
        match listed {
            Some(listed) => links.union(&listed.map(|(key, _)| (key.clone(), key)).coalesce(cores)),
            None => links,
        }
    }

    /// The value of each vertex, in the order of the index.
    pub(crate) fn values(&self, index: &Index<K, E>, layout: &GraphLayout) -> Rdd<V> {
        index.align(layout, self.listed.as_ref(), &self.default)
    }
}

#[track_caller]
fn first_values<K: Key, V: Data>(pairs: &Rdd<(K, V)>) -> Rdd<(K, V)> {
    pairs.reduce_by_key(|first, _| first)
}

#[track_caller]
fn map_with_keys<K: Key, V: Data, W: Data>(
    pairs: &Rdd<(K, V)>,
    f: impl Fn(&K, V) -> W + Clone + Send + Sync + 'static,
) -> Rdd<(K, W)> {
    pairs.map_partitions_preserving(move |_, pairs| {
        let f = f.clone();
        pairs.map(move |(key, value)| {
            let value = f(&key, value);
            (key, value)
        })
    })
}

impl<K, V, E> fmt::Debug for Graph<K, V, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("edges", &self.edges).finish_non_exhaustive()
    }
}
