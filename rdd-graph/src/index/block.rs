//! The edges of one partition.

use rdd_core::{Batches, Data, HashPartitioner, Key, Partition, Partitioner, Result};
use serde::{Deserialize, Serialize};

use super::adjacency::{Adjacency, by_row, counts, places, starts};
use super::dictionary::Dictionary;
use crate::exchange::{Mail, Parcel, SOURCE, Side, Sparse, TARGET, post, receive};
use crate::parts::Part;

/// Slots with this many edges or more count as having the same number.
const DEGREES: u32 = 32;

/// Edges between *slots*. Each distinct source has a slot and so has each distinct target, and
/// each side numbers its own from 0.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Block<E> {
    pub slots: [Slots; 2],
    /// The source slots of each target slot.
    pub by_target: Adjacency<E>,
}

/// The slots of one side are in the order of the partitions that own their vertices. This is where
/// each owner's start, and where the last one's end.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Slots(Vec<u32>);

/// The key of a slot, and its number of edges.
pub(super) type Mention<K> = (K, u32);

/// Some edges, with the number of their block.
type Placed<K, E> = (u32, Vec<(K, K, E)>);

impl<E: Data> Block<E> {
    /// The block of `edges`, and the mail that tells the owners of their vertices about it.
    pub(super) fn new<K: Key>(
        (index, partitions): (usize, usize),
        edges: Batches<Placed<K, E>>,
    ) -> Result<(Self, Mail<Mention<K>>)> {
        let mut keys = [Dictionary::new(), Dictionary::new()];
        let (mut ends, mut values) = ([Vec::new(), Vec::new()], Vec::new());
        edges.try_for_each_slice(|lists| {
            for (_, edges) in lists {
                keys[SOURCE].number(edges, |edge| &edge.0, &mut ends[SOURCE]);
                keys[TARGET].number(edges, |edge| &edge.1, &mut ends[TARGET]);
                values.extend(edges.iter().map(|edge| edge.2.clone()));
            }
            Ok(())
        })?;

        let (partitioner, mut mail) = (HashPartitioner::new(partitions), Vec::new());
        let mut assign = |side: Side, keys: Vec<K>| {
            let owners = Vec::from_iter(keys.iter().map(|key| partitioner.partition(key) as u32));
            let (slots, order, degrees) = Slots::assign(partitions, &owners, &mut ends[side]);
            let mut mentions = slots.lists();
            for (&vertex, &degree) in order.iter().zip(&degrees) {
                let list = &mut mentions[owners[vertex as usize] as usize];
                list.push(list.len() as u32, (keys[vertex as usize].clone(), degree));
            }
            post(&mut mail, index, side, mentions);
            (slots, degrees)
        };
        let [sources, targets] = keys.map(|dictionary| dictionary.keys);
        let (sources, _) = assign(SOURCE, sources);
        let (targets, degrees) = assign(TARGET, targets);
        let by_target = Adjacency::new(&degrees, &ends[TARGET], &ends[SOURCE], &values);
        Ok((Self { slots: [sources, targets], by_target }, mail))
    }

    /// The value of every slot of each side, as the rosters have mirrored them.
    pub fn mirrored<T: Data>(
        &self,
        partition: &Partition,
        dependency: usize,
    ) -> Result<[Sparse<T>; 2]> {
        let parcels = receive(partition, dependency)?;
        Ok([SOURCE, TARGET].map(|side| self.slots[side].unpack(side, &parcels)))
    }
}

impl Slots {
    /// Gives a slot to each vertex, and puts slots in the place of the vertices in `ends`. Also
    /// returns the vertex of each slot, and how often the slot occurs in `ends`.
    ///
    /// An owner's slots are ordered by their degrees. The CPU then predicts the length of each row,
    /// and the few vertices that most edges have lie together in its cache.
    fn assign(partitions: usize, owners: &[u32], ends: &mut [u32]) -> (Self, Vec<u32>, Vec<u32>) {
        let degrees = counts(owners.len(), ends);
        let class = |(owner, degree): (&u32, &u32)| owner * DEGREES + degree.min(&(DEGREES - 1));
        let classes = Vec::from_iter(owners.iter().zip(&degrees).map(class));
        let starts = starts(&counts(partitions * DEGREES as usize, &classes));
        let slots = Vec::from_iter(places(&starts, &classes));
        ends.iter_mut().for_each(|end| *end = slots[*end as usize]);
        let vertices = by_row(&starts, &classes, &Vec::from_iter(0..owners.len() as u32));
        let degrees = by_row(&starts, &classes, &degrees);
        (Self(Vec::from_iter(starts.into_iter().step_by(DEGREES as usize))), vertices, degrees)
    }

    pub fn count(&self) -> usize {
        self.0[self.0.len() - 1] as usize
    }

    /// An empty list for each owner, with room for all of its slots.
    fn lists<T>(&self) -> Vec<Sparse<T>> {
        let lengths = self.0.windows(2).map(|range| (range[1] - range[0]) as usize);
        Vec::from_iter(lengths.map(Sparse::with_capacity))
    }

    /// What the owners have sent about this side, by slot.
    pub fn unpack<T: Clone>(&self, side: Side, parcels: &[Part<Parcel<T>>]) -> Sparse<T> {
        let parcels = parcels.iter().filter(|parcel| parcel.side == side);
        let mut values = Sparse::with_capacity(parcels.clone().map(|it| it.values.len()).sum());
        parcels.for_each(|parcel| values.append(self.0[parcel.from], &parcel.values));
        values
    }

    pub fn packer<T>(&self) -> Packer<'_, T> {
        let lists = Vec::from_iter(self.0[1..].iter().map(|_| Sparse::new()));
        Packer { starts: &self.0, owner: 0, lists }
    }
}

/// Sorts values for slots, which must come in ascending order, into a list for each owner.
pub(crate) struct Packer<'a, T> {
    starts: &'a [u32],
    owner: usize,
    lists: Vec<Sparse<T>>,
}

impl<T: 'static> Packer<'_, T> {
    #[inline]
    pub fn push(&mut self, slot: u32, value: T) {
        while slot >= self.starts[self.owner + 1] {
            self.owner += 1;
        }
        self.lists[self.owner].push(slot - self.starts[self.owner], value);
    }

    pub fn post(self, mail: &mut Mail<T>, from: usize, side: Side) {
        post(mail, from, side, self.lists);
    }
}
