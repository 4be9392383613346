//! How several tasks compute one partition. Each computes a *portion*, and the portions in their
//! order are the partition.
//!
//! The core says what is [`Divisible`], and the scheduler decides on a [`Division`].

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{CacheId, ShuffleId};

/// The least of its input that an operator must see at once.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Grain {
    Partition,
    Record,
    /// For the end of a stage that takes records one by one, but shows the order that they came in:
    /// by its effects, or by dealing them out in turn.
    RecordInOrder,
    /// All records of a key. A join can do with some of those of one input.
    Key {
        lanes: usize,
        is_hashed: bool,
        cuts: [Cut; 2],
    },
    /// A lane of a sort, which is a range of keys.
    KeyRange,
    /// Any records of the one parent that the partition comes from.
    Union,
}

/// Whether a portion may read only some of a shuffle's map outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cut {
    /// It may not.
    Never,
    /// It may, since each record counts by itself.
    Freely,
    /// It may, if one more portion gives the records of the other side that have no match.
    WithUnmatched,
}

/// What could be divided in one stage.
#[derive(Debug, Default)]
pub struct Divisibility {
    /// Those of the stage's own partitions whose portions can each have an output, ascending.
    pub own: Vec<Divisible>,
    /// The caches whose partitions could be computed in portions.
    pub caches: Vec<DivisibleCache>,
    /// The one of those that other tasks should help to fill. It has the stage's partitions.
    pub helped: Option<CacheId>,
    /// Whether the plan leaves some of the lineage out.
    pub has_stub: bool,
}

/// The partitions of one RDD that reads shuffles.
#[derive(Clone, Debug)]
pub struct Divisible {
    /// Their numbers in the stage. Those in the shuffles start from 0.
    pub partitions: Range<usize>,
    /// The shuffles that they are made of. With none, dividing them would repeat work.
    pub shuffles: Vec<DivisibleShuffle>,
}

/// One input of a [`Divisible`].
#[derive(Clone, Copy, Debug)]
pub struct DivisibleShuffle {
    /// The shuffle.
    pub id: ShuffleId,
    /// How many each of its partitions has.
    pub lanes: usize,
    /// Whether one of those can be cut further.
    pub cut: Cut,
}

/// A cached RDD. Its division decides the order of its records, so it is kept with the cache.
#[derive(Clone, Debug)]
pub struct DivisibleCache {
    /// The cache.
    pub id: CacheId,
    /// A division holds for as long as this stays: the stamp, and whether the order is fixed.
    pub version: (u64, bool),
    /// Its partitions.
    pub parts: Vec<Divisible>,
}

/// What one task reads of a partition's shuffles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Portion {
    /// `None` for all of them.
    pub lanes: Option<Range<usize>>,
    /// The shuffle of which it reads less than those lanes.
    pub cut: Option<(ShuffleId, Maps)>,
}

/// What a portion takes from a shuffle that is cut.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maps {
    /// These outputs.
    Only(Range<usize>),
    /// All outputs, and only to find the records of the join's other side that match none.
    Unmatched,
}

/// The portions of those partitions of a stage or a cache that have several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Division {
    /// No other division in the context has it.
    pub id: u64,
    /// Each with the number of its first portion among those of all partitions.
    divided: BTreeMap<usize, (usize, Vec<Portion>)>,
}

impl Division {
    /// Takes partitions that ascend.
    pub fn new(id: u64, divided: impl IntoIterator<Item = (usize, Vec<Portion>)>) -> Self {
        let mut division = Self { id, divided: BTreeMap::new() };
        for (partition, portions) in divided {
            division.divided.insert(partition, (division.first_output(partition), portions));
        }
        division
    }

    /// The divided partitions.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[Portion])> {
        self.divided.iter().map(|(&partition, (_, portions))| (partition, &portions[..]))
    }

    /// Whether all partitions are whole.
    pub fn is_empty(&self) -> bool {
        self.divided.is_empty()
    }

    /// Empty if the partition is whole.
    pub fn portions(&self, partition: usize) -> &[Portion] {
        self.divided.get(&partition).map_or(&[], |(_, portions)| portions)
    }

    /// How many outputs the partitions before this one have, with one for each portion.
    pub fn first_output(&self, partition: usize) -> usize {
        match self.divided.range(..partition).next_back() {
            Some((before, (first, portions))) => first + portions.len() + (partition - before - 1),
            None => partition,
        }
    }
}

/// Names a portion among all those that its partition has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PortionId {
    pub division: u64,
    pub index: usize,
}
