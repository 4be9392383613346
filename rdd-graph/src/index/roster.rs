//! The vertices of one partition.

use rdd_core::{Batches, Data, Error, Key, Result};
use serde::{Deserialize, Serialize};

use super::adjacency::{Adjacency, counts};
use super::block::Mention;
use super::dictionary::Dictionary;
use crate::exchange::{Inbox, Mail, Parcel, SOURCE, Side, Sparse, TARGET, post};
use crate::parts::Part;

/// The vertices whose keys hash to this partition. A vertex's id is its position here.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Roster<K> {
    pub keys: Vec<K>,
    /// How many edges each vertex is the source of, and the target of.
    pub degrees: [Vec<u64>; 2],
    pub routes: Routes,
}

/// For each side and each block, the vertices that have slots there, in the order of those.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Routes {
    pub vertices: usize,
    lists: [Vec<Vec<u32>>; 2],
}

/// The inverse of one side's routes: each vertex's blocks, with its position in their lists.
pub(crate) type Mirrors = Adjacency<u32>;

impl<K: Key> Roster<K> {
    pub(super) fn new(
        blocks: usize,
        listed: Batches<(K, u64)>,
        mentions: &[Part<Parcel<Mention<K>>>],
    ) -> Result<Self> {
        let mut keys = Dictionary::new();
        listed.try_for_each_slice(|listed| {
            keys.number(listed, |(key, _)| key, &mut Vec::new());
            Ok(())
        })?;
        let mut lists = [vec![Vec::new(); blocks], vec![Vec::new(); blocks]];
        for parcel in mentions {
            let list = &mut lists[parcel.side][parcel.from];
            list.reserve_exact(parcel.values.len());
            keys.number(parcel.values.values(), |(key, _)| key, list);
        }
        let mut keys = keys.keys;
        keys.shrink_to_fit();
        let mut degrees = [vec![0; keys.len()], vec![0; keys.len()]];
        for parcel in mentions {
            let list = &lists[parcel.side][parcel.from];
            for (&vertex, (_, edges)) in list.iter().zip(parcel.values.values()) {
                degrees[parcel.side][vertex as usize] += u64::from(*edges);
            }
        }
        Ok(Self { routes: Routes { vertices: keys.len(), lists }, keys, degrees })
    }

    /// The vertices that have no edge.
    pub(super) fn isolated(&self) -> impl Iterator<Item = &K> {
        let degrees = self.degrees[SOURCE].iter().zip(&self.degrees[TARGET]);
        self.keys.iter().zip(degrees).filter(|(_, degrees)| *degrees == (&0, &0)).map(|it| it.0)
    }

    /// Each vertex's first value in `listed`, or else `default`.
    pub(super) fn align<V: Data>(
        &self,
        listed: Batches<(K, V)>,
        default: Option<&V>,
    ) -> Result<Vec<V>> {
        let (mut known, mut ids) = (Dictionary::new(), Vec::new());
        let mut values = Vec::from_iter(self.keys.iter().map(|_| None));
        for batch in listed {
            let batch = batch?;
            if known.keys.is_empty() {
                known.number(&self.keys, |key| key, &mut ids);
            }
            ids.clear();
            known.number(&batch, |(key, _)| key, &mut ids);
            for (&id, (_, value)) in ids.iter().zip(batch) {
                values.get_mut(id as usize).ok_or_else(changed)?.get_or_insert(value);
            }
        }
        let or_default = |value: Option<V>| value.or_else(|| default.cloned()).ok_or_else(changed);
        values.into_iter().map(or_default).collect()
    }
}

fn changed() -> Error {
    Error::invalid_input("a graph has other vertices than it had when it was indexed")
        .advice("make the RDDs that it is built from deterministic, or checkpoint them")
}

impl Routes {
    pub(super) fn mirrors(&self, side: Side) -> Mirrors {
        let (mut blocks, mut positions) = (Vec::new(), Vec::new());
        for (block, list) in (0..).zip(&self.lists[side]) {
            blocks.resize(blocks.len() + list.len(), block);
            positions.extend(0..list.len() as u32);
        }
        let vertices = self.lists[side].concat();
        Adjacency::new(&counts(self.vertices, &vertices), &vertices, &blocks, &positions)
    }

    /// For each block, the value of every vertex that has a slot there.
    pub fn pack_all<T>(&self, side: Side, value: impl Fn(usize) -> T) -> Vec<Sparse<T>> {
        let pack = |list: &Vec<u32>| Vec::from_iter(list.iter().map(|&id| value(id as usize)));
        Vec::from_iter(self.lists[side].iter().map(pack).map(Sparse::dense))
    }

    /// Sends the value of every vertex to all of its slots. `from` is the roster's partition.
    pub fn mirror<T: 'static>(&self, from: usize, value: impl Fn(usize) -> T) -> Mail<T> {
        let mut mail = Vec::new();
        for side in [SOURCE, TARGET] {
            post(&mut mail, from, side, self.pack_all(side, &value));
        }
        mail
    }

    /// The messages in the blocks' parcels, by vertex.
    pub fn unpack<M: Clone, F: Fn(M, M) -> M>(
        &self,
        parcels: Vec<Part<Parcel<M>>>,
        merge: F,
    ) -> Inbox<M, F> {
        let mut inbox = Inbox::new(self.vertices, merge);
        for parcel in parcels {
            let list = &self.lists[parcel.side][parcel.from];
            for (position, message) in parcel.values.iter() {
                inbox.add(list[position as usize], message.clone());
            }
        }
        inbox
    }
}
