//! The operators that see each edge together with the values of its ends.

use rdd_core::{Broadcast, CallSite, Data, Dependency, Key, Partition, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::Graph;
use crate::exchange::{Inbox, Mail, Side, TARGET, opposite, receive};
use crate::index::{Block, Roster};
use crate::parts::Part;

/// An edge, with the values of the vertices at its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Triplet<K, V, E> {
    /// The vertex that it starts at.
    pub source: K,
    /// The vertex that it ends at.
    pub target: K,
    /// The edge's own value.
    pub value: E,
    /// The value of its source.
    pub source_value: V,
    /// The value of its target.
    pub target_value: V,
}

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// Each edge with the values of its ends.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let ages = ctx.parallelize([('a', 31), ('b', 45)], 2);
    /// let graph = Graph::new(&ages, &ctx.parallelize([('a', 'b', ())], 1), 0);
    /// assert_eq!(graph.triplets().map(|it| it.target_value - it.source_value).collect()?, [14]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn triplets(&self) -> Rdd<Triplet<K, V, E>> {
        triplets(&self.vertices(), &self.edges())
    }

    /// The vertices that `keep_vertex` accepts, and the edges between them that `keep_edge` accepts.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, 5), (2, 3, 50), (3, 4, 5)], 2));
    /// let near = graph.subgraph(|key, ()| *key < 4, |edge| edge.value < 10);
    /// assert_eq!((near.vertices().count()?, near.edges().collect()?), (3, vec![(1, 2, 5)]));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn subgraph(
        &self,
        keep_vertex: impl Fn(&K, &V) -> bool + Clone + Send + Sync + 'static,
        keep_edge: impl Fn(&Triplet<K, V, E>) -> bool + Clone + Send + Sync + 'static,
    ) -> Self {
        let vertices = self.vertices().filter(move |(key, value)| keep_vertex(key, value));
        let edges = triplets(&vertices, &self.edges()).filter(keep_edge);
        let edges = edges.map(|edge| (edge.source, edge.target, edge.value));
        Self::of(vertices.clone(), Some(vertices), edges, None)
    }

    /// Lets each edge send a message to its source and one to its target, and merges the messages of
    /// each vertex. `merge` must be associative and commutative. A vertex without messages is left out.
    ///
    /// It indexes the graph now, if need be. The messages are sent when an action asks for them.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let ages = ctx.parallelize([('a', 31), ('b', 45)], 2);
    /// let follows = Graph::new(&ages, &ctx.parallelize([('a', 'c', ()), ('b', 'c', ())], 2), 0);
    /// let oldest = follows.aggregate_messages(|edge| (None, Some(*edge.source_value)), i32::max)?;
    /// assert_eq!(oldest.collect()?, [('c', 45)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_messages<M: Data>(
        &self,
        send: impl Fn(Triplet<&K, &V, &E>) -> (Option<M>, Option<M>) + Clone + Send + Sync + 'static,
        merge: impl Fn(M, M) -> M + Clone + Send + Sync + 'static,
    ) -> Result<Rdd<(K, M)>> {
        let site = CallSite::here("aggregate_messages");
        let index = self.job(&site, |job| self.index(job, &site))?;
        let layout = index.layout(&site);
        let rosters = || Dependency::one_to_one(&index.rosters);

        let reading = vec![rosters(), Dependency::one_to_one(&self.values(index, &layout))];
        let vertices = layout.define(reading, mirror_vertices::<K, V>).build();

        let reading = vec![Dependency::one_to_one(&index.blocks), layout.deliver(&vertices)];
        let (source, merge_in_block) = (Broadcast::new(self.source), merge.clone());
        let messages = layout.define(reading, move |it| visit(it, *source, &send, &merge_in_block));

        let merged = layout.define(vec![rosters(), layout.deliver(&messages.build())], move |it| {
            let (roster, mut merged) = (Part::<Roster<K>>::read(it, 0)?, Vec::new());
            let inbox = roster.routes.unpack(receive(it, 1)?, &merge);
            inbox.drain(|id, message| merged.push((roster.keys[id as usize].clone(), message)));
            Ok(merged)
        });
        Ok(merged.partitioned_by(layout.partitions).build())
    }
}

/// Leaves out the edges whose ends are not both among `vertices`.
#[track_caller]
fn triplets<K: Key, V: Data, E: Data>(
    vertices: &Rdd<(K, V)>,
    edges: &Rdd<(K, K, E)>,
) -> Rdd<Triplet<K, V, E>> {
    edges
        .map(|(source, target, value)| (source, (target, value)))
        .join(vertices)
        .map(|(source, ((target, value), source_value))| (target, (source, value, source_value)))
        .join(vertices)
        .map(|(target, ((source, value, source_value), target_value))| Triplet {
            source,
            target,
            value,
            source_value,
            target_value,
        })
}

/// Sends each vertex to all of its slots.
fn mirror_vertices<K: Key, V: Data>(partition: &Partition) -> Result<Mail<(K, V)>> {
    let roster = Part::<Roster<K>>::read(partition, 0)?;
    let values = Vec::from_iter(partition.parent::<V>(1, partition.index())?.records());
    Ok(roster.routes.mirror(partition.index(), |id| (roster.keys[id].clone(), values[id].clone())))
}

/// Calls `send` on each edge of a block. The graph's edges start at its side `source`.
fn visit<K: Key, V: Data, E: Data, M: Data>(
    partition: &Partition,
    source: Side,
    send: impl Fn(Triplet<&K, &V, &E>) -> (Option<M>, Option<M>),
    merge: impl Fn(M, M) -> M,
) -> Result<Mail<M>> {
    let (block, target) = (Part::<Block<E>>::read(partition, 0)?, opposite(source));
    let vertices = block.mirrored::<(K, V)>(partition, 1)?;
    let mut inboxes = block.slots.each_ref().map(|slots| Inbox::new(slots.count(), &merge));
    for row in 0..block.slots[TARGET].count() as u32 {
        for (end, value) in block.by_target.row(row) {
            let slots = [end, row];
            let vertex = |side: Side| &vertices[side].values()[slots[side] as usize];
            let ((from, source_value), (to, target_value)) = (vertex(source), vertex(target));
            let (back, forth) =
                send(Triplet { source: from, target: to, value, source_value, target_value });
            for (side, message) in [(source, back), (target, forth)] {
                if let Some(message) = message {
                    inboxes[side].add(slots[side], message);
                }
            }
        }
    }
    let mut mail = Vec::new();
    for (side, inbox) in inboxes.into_iter().enumerate() {
        let mut packer = block.slots[side].packer();
        inbox.drain(|slot, message| packer.push(slot, message));
        packer.post(&mut mail, partition.index(), side);
    }
    Ok(mail)
}
