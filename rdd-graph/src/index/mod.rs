//! A graph's structure with numbers in the place of its keys. It is made once, and all rounds of all
//! algorithms use it.
//!
//! Each partition has a [`Block`] of edges and a [`Roster`] of vertices. Keys are shuffled twice:
//! edges go to their blocks, and each block tells the rosters which of their vertices it has.

mod adjacency;
mod block;
mod dictionary;
mod placement;
mod roster;

use rdd_core::{Batches, Broadcast, CallSite, Data, Dependency, Job, Key, Partition, Rdd, Result};

use crate::exchange::{Mail, SOURCE, TARGET, receive};
use crate::parts::{GraphLayout, Part, PartRdd, fill};
pub(crate) use adjacency::{Adjacency, counts};
use block::Mention;
pub(crate) use block::{Block, Packer};
pub(crate) use dictionary::Dictionary;
pub(crate) use placement::{indexed_bytes, task_room};
pub(crate) use roster::{Mirrors, Roster};

pub(crate) struct Index<K, E> {
    layout: GraphLayout,
    pub vertices: u64,
    pub blocks: PartRdd<Block<E>>,
    pub rosters: PartRdd<Roster<K>>,
    /// The target slots of each source slot. Like `mirrors`, it is made if a round asks for it.
    pub by_source: PartRdd<Adjacency<E>>,
    pub mirrors: [PartRdd<Mirrors>; 2],
}

/// A block that has yet to send its mail.
type NewBlock<K, E> = Part<(Part<Block<E>>, Mail<Mention<K>>)>;

impl<K: Key, E: Data> Index<K, E> {
    /// Indexes `edges`, their ends and the `listed` vertices, which come with the sizes of their values.
    pub fn new(
        job: &Job,
        site: &CallSite,
        listed: Option<&Rdd<(K, u64)>>,
        edges: &Rdd<(K, K, E)>,
    ) -> Result<Self> {
        let mut sizes = Vec::new();
        let edges = placement::measure(job, edges, |_| 0, &mut sizes)?;
        let edge_sizes = sizes.clone();
        let listed = listed
            .map(|it| placement::measure(job, it, |(_, bytes)| *bytes, &mut sizes))
            .transpose()?;
        let layout = placement::layout(job, site, &sizes);

        let new_blocks = layout.keep(vec![placement::place(&layout, &edges, &edge_sizes)], |it| {
            let (block, mail) = Block::<E>::new::<K>((it.index(), it.count()), it.shuffled(0)?)?;
            Ok(Part::new((Part::new(block), mail)))
        });
        let from_new_blocks = || vec![Dependency::one_to_one(&new_blocks)];
        let blocks =
            layout.keep(from_new_blocks(), |it| Ok(NewBlock::<K, E>::read(it, 0)?.0.clone()));
        fill(job, &blocks)?;
        edges.unpersist();

        let mail =
            layout.define(from_new_blocks(), |it| Ok(NewBlock::<K, E>::read(it, 0)?.1.clone()));
        let mut reading = vec![layout.deliver(&mail.build())];
        reading.extend(listed.iter().map(|it| Dependency::by_key(it, layout.partitions)));
        let is_listed = Broadcast::new(listed.is_some());
        let rosters = layout.keep(reading, move |it| {
            let listed = if *is_listed { it.shuffled(1)? } else { Batches::empty() };
            Roster::<K>::new(it.count(), listed, &receive(it, 0)?).map(Part::new)
        });
        let counts = job.run(&rosters, |_, roster| Ok(Part::only(roster)?.keys.len() as u64))?;
        new_blocks.unpersist();
        listed.as_ref().map(Rdd::unpersist);

        let by_source = layout.keep(vec![Dependency::one_to_one(&blocks)], |it| {
            let block = Part::<Block<E>>::read(it, 0)?;
            Ok(Part::new(block.by_target.transposed(block.slots[SOURCE].count())))
        });
        let mirrors = [SOURCE, TARGET].map(Broadcast::new).map(|side| {
            layout.keep(vec![Dependency::one_to_one(&rosters)], move |it| {
                Ok(Part::new(Part::<Roster<K>>::read(it, 0)?.routes.mirrors(*side)))
            })
        });
        Ok(Self { layout, vertices: counts.iter().sum(), blocks, rosters, by_source, mirrors })
    }

    /// The layout for the operator at `site`.
    pub fn layout(&self, site: &CallSite) -> GraphLayout {
        GraphLayout { site: site.clone(), ..self.layout.clone() }
    }

    /// The two ends of each edge, and each vertex without edges as both.
    pub fn links(&self, site: &CallSite) -> Rdd<(K, K)> {
        let (layout, rosters) = (self.layout(site), || Dependency::one_to_one(&self.rosters));
        let keys = layout.define(vec![rosters()], |it| {
            let roster = Part::<Roster<K>>::read(it, 0)?;
            Ok(roster.routes.mirror(it.index(), |id| roster.keys[id].clone()))
        });
        let blocks = Dependency::one_to_one(&self.blocks);
        let links = layout.define(vec![blocks, layout.deliver(&keys.build()), rosters()], |it| {
            let (block, roster) = (Part::<Block<E>>::read(it, 0)?, Part::<Roster<K>>::read(it, 2)?);
            let mut links = Vec::from_iter(roster.isolated().map(|key| (key.clone(), key.clone())));
            let [sources, targets] = block.mirrored::<K>(it, 1)?;
            for (slot, target) in targets.iter() {
                let sources =
                    block.by_target.row(slot).map(|(end, _)| &sources.values()[end as usize]);
                links.extend(sources.map(|source| (source.clone(), target.clone())));
            }
            Ok(links)
        });
        links.build()
    }

    /// The value of each vertex, in the order of the rosters.
    pub fn align<V: Data>(
        &self,
        layout: &GraphLayout,
        listed: Option<&Rdd<(K, V)>>,
        default: &Broadcast<Option<V>>,
    ) -> Rdd<V> {
        let mut reading = vec![Dependency::one_to_one(&self.rosters)];
        reading.extend(listed.map(|it| Dependency::by_key(it, layout.partitions)));
        let (is_listed, default) = (Broadcast::new(listed.is_some()), default.clone());
        let values = move |it: &Partition| {
            let listed = if *is_listed { it.shuffled(1)? } else { Batches::empty() };
            Part::<Roster<K>>::read(it, 0)?.align(listed, default.as_ref())
        };
        layout.define(reading, values).build()
    }
}
