//! Keeps each pair of neighbours once, in the list of the one with fewer edges. So among m edges no
//! list is much longer than the root of 2m, even at a hub, and each triangle is found once.

use rdd_core::{Data, Key, Partition, Result};
use serde::{Deserialize, Serialize};

use crate::exchange::{Mail, SOURCE, TARGET};
use crate::index::{Adjacency, Block, Dictionary, Roster, counts};
use crate::parts::Part;

/// A vertex in the whole graph: its id in its roster, and below that the roster's partition.
pub(super) type VertexName = u64;

/// A name, and above it the vertex's rough number of edges.
type Rank = u64;
const NAME_BITS: u32 = 54;

/// The id of the lesser end, the greater end, and a bit for the direction of the edge.
type Link = (u32, VertexName, u8);

/// Links for a partition, with its number.
pub(super) type Links = (u32, Part<Vec<Link>>);

/// Makes names and takes them apart, for a number of partitions.
#[derive(Clone, Copy)]
pub(super) struct Naming {
    owner_bits: u32,
}

impl Naming {
    pub fn of(partition: &Partition) -> Self {
        Self { owner_bits: partition.count().next_power_of_two().ilog2() }
    }

    pub fn name(self, owner: usize, id: u32) -> VertexName {
        u64::from(id) << self.owner_bits | owner as u64
    }

    pub fn owner(self, name: VertexName) -> usize {
        (name & ((1 << self.owner_bits) - 1)) as usize
    }

    pub fn id(self, name: VertexName) -> u32 {
        (name >> self.owner_bits) as u32
    }
}

/// Tells the blocks the ranks of a roster's vertices.
pub(super) fn rank<K: Key>(partition: &Partition) -> Result<Mail<Rank>> {
    let (roster, naming) = (Part::<Roster<K>>::read(partition, 0)?, Naming::of(partition));
    Ok(roster.routes.mirror(partition.index(), |id| {
        let edges = roster.degrees[SOURCE][id] + roster.degrees[TARGET][id];
        // The top bits of a positive float ascend with it. Its sign bit is shifted out.
        let class = (edges as f32).to_bits() >> (NAME_BITS - 33);
        u64::from(class) << NAME_BITS | naming.name(partition.index(), id as u32)
    }))
}

/// Sends each edge of a block to the owner of its lesser end, unless it is a loop or a repeat.
pub(super) fn orient<E: Data>(partition: &Partition) -> Result<Vec<Links>> {
    let (block, naming) = (Part::<Block<E>>::read(partition, 0)?, Naming::of(partition));
    let [sources, targets] = block.mirrored::<Rank>(partition, 1)?;
    let mut last_target = vec![u32::MAX; sources.len()];
    let mut links = vec![Vec::new(); partition.count()];
    for (slot, &target) in targets.iter() {
        for (end, _) in block.by_target.row(slot) {
            let source = sources.values()[end as usize];
            if source != target && std::mem::replace(&mut last_target[end as usize], slot) != slot {
                let [lesser, greater] = [source.min(target), source.max(target)]
                    .map(|rank| rank & ((1 << NAME_BITS) - 1));
                let direction = 1 << u8::from(source < target);
                links[naming.owner(lesser)].push((naming.id(lesser), greater, direction));
            }
        }
    }
    links.iter_mut().for_each(Vec::shrink_to_fit);
    let links = (0..).zip(links).filter(|(_, links)| !links.is_empty());
    Ok(Vec::from_iter(links.map(|(owner, links)| (owner, Part::new(links)))))
}

/// The greater neighbours of each vertex of a roster.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lists {
    pub names: Vec<VertexName>,
    /// Positions in `names`, each with the number of directions that have an edge: 1 or 2.
    pub rows: Adjacency<u8>,
}

impl Lists {
    /// From the roster, and the links that the blocks have sent.
    pub fn gather<K: Key>(partition: &Partition) -> Result<Self> {
        let vertices = Part::<Roster<K>>::read(partition, 0)?.keys.len();
        let (mut names, mut ends) = (Dictionary::new(), Vec::new());
        let (mut rows, mut directions) = (Vec::new(), Vec::new());
        for batch in partition.shuffled::<u32, Part<Vec<Link>>>(1)? {
            for (_, links) in batch? {
                names.number(&links, |link| &link.1, &mut ends);
                rows.extend(links.iter().map(|link| link.0));
                directions.extend(links.iter().map(|link| link.2));
            }
        }
        let names = names.keys;
        let mut rows = Adjacency::new(&counts(vertices, &rows), &rows, &ends, &directions)
            .without_repeats(names.len(), |a, b| a | b);
        rows.values.iter_mut().for_each(|directions| *directions = directions.count_ones() as u8);
        Ok(Self { names, rows })
    }
}
