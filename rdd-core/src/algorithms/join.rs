//! Joins two streams of any size.
//!
//! Both sides are read in turn until one ends; that one becomes the table. If memory runs out
//! first, both are split by hash on disk and the parts are joined likewise. A part that splitting
//! does not shrink, because of a key that is hot on both sides or of colliding hashes, is joined
//! one memory-sized piece of its left side at a time.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashSet;

use super::fixed_order::FixedOrder;
use super::pair_type::PairType;
use super::probe::{BuildSide, Matched, ROW_OVERHEAD, Wanted};
use super::spill::{Spill, Splitter};
use super::table::MAX_KEYS;
use crate::batches::{Batch, MAX_BATCH, Metered, Stream};
use crate::protocol::{Cut, Maps};
use crate::shuffle::{Lanes, Streams};
use crate::task::Reservation;
use crate::{Batches, Data, Key, Partition, Result, TaskContext};

/// One kind of join, as a type, so that its loop is compiled without the others' branches.
pub(crate) trait JoinKind<K, V, W>: 'static {
    /// The value that it pairs with the key.
    type Out: Data;
    const KEEPS: Keeps;

    /// Called only for the combinations that it keeps.
    fn emit(key: K, left: Option<V>, right: Option<W>) -> Option<(K, Self::Out)>;
}

#[derive(Clone, Copy)]
pub(crate) struct Keeps {
    pub matches: bool,
    pub unmatched_left: bool,
    pub unmatched_right: bool,
}

impl Keeps {
    /// How far a portion can do with only some records of the left input, and of the right.
    pub fn cuts(self) -> [Cut; 2] {
        let cut = |is_in_output, keeps_other| match (is_in_output, keeps_other) {
            (false, _) => Cut::Never,
            (true, false) => Cut::Freely,
            (true, true) => Cut::WithUnmatched,
        };
        [cut(true, self.unmatched_right), cut(self.matches, self.unmatched_left)]
    }

    /// With some of one input, a join cannot tell which records of the other have no match. One
    /// portion reads all of it, and gives just those.
    fn in_portion_of(self, partition: &Partition) -> Self {
        let maps =
            |side: usize| partition.portion()?.maps(partition.step().inputs[side].shuffle()?);
        let none = Self { matches: false, unmatched_left: false, unmatched_right: false };
        match (maps(0), maps(1)) {
            (Some(Maps::Only(_)), _) => Self { unmatched_right: false, ..self },
            (_, Some(Maps::Only(_))) => Self { unmatched_left: false, ..self },
            (Some(Maps::Unmatched), _) => Self { unmatched_right: true, ..none },
            (_, Some(Maps::Unmatched)) => Self { unmatched_left: true, ..none },
            (None, None) => self,
        }
    }

    fn building_left(self, is_last_piece: bool) -> Wanted {
        Wanted {
            matches: self.matches,
            unmatched_build: self.unmatched_left,
            unmatched_probe: self.unmatched_right && is_last_piece,
        }
    }
}

/// Joins the two inputs of `partition`, lane by lane.
pub(crate) fn join<K: Key, V: Data, W: Data, J: JoinKind<K, V, W>>(
    partition: &Partition,
) -> Result<Batches<(K, J::Out)>> {
    let left = Side {
        pairs: PairType::of::<K, V>(),
        probe: |table, rows, wanted, matched| {
            BuildSide::<K, V>::new(table).probe(rows, wanted, matched, J::emit)
        },
        thin_out: |records| records,
    };
    let right = Side {
        pairs: PairType::of::<K, W>(),
        probe: |table, rows, wanted, matched| {
            let emit = |key, right, left| J::emit(key, left, right);
            BuildSide::<K, W>::new(table).probe(rows, wanted, matched, emit)
        },
        thin_out: match const { !J::KEEPS.matches && !J::KEEPS.unmatched_right } {
            true => with_few_repeats::<K, W>,
            false => |records| records,
        },
    };
    let lanes =
        (Lanes::<(K, V)>::by_key(partition, 0)?.0, Lanes::<(K, W)>::by_key(partition, 1)?.0);
    let order = FixedOrder::of::<K, J::Out>();
    Ok(Batches::of(join_lanes(partition, J::KEEPS, (left, right), lanes, order)))
}

/// All that depends on the types of one input.
#[derive(Clone, Copy)]
struct Side {
    pairs: PairType,
    /// Puts these records into a table, and streams the other side past it.
    probe: fn(Vec<Batch>, Stream, Wanted, Option<Matched>) -> Stream,
    /// Drops records that make no difference, before they are spilled.
    thin_out: fn(Stream) -> Stream,
}

fn join_lanes(
    partition: &Partition,
    keeps: Keeps,
    (left, right): (Side, Side),
    lanes: (Streams, Streams),
    order: FixedOrder,
) -> Stream {
    let (task, keeps) = (partition.task().clone(), keeps.in_portion_of(partition));
    let (join, partition) = (Join { task, keeps, left, right }, partition.clone());
    let mut lanes = lanes.0.zip(lanes.1);
    Stream::concat(Box::new(move || {
        let Some((left, right)) = lanes.next() else { return Ok(None) };
        order.if_wanted(&partition, join.part(left, right, 0)?).map(Some)
    }))
}

/// The records of one side that have been read into memory, and the rest.
struct JoinInput {
    side: Side,
    read: Vec<Batch>,
    rest: Metered,
}

impl JoinInput {
    fn new(side: Side, records: Stream, task: &TaskContext) -> Self {
        Self { side, read: Vec::new(), rest: side.pairs.metered(records, task) }
    }

    /// Returns `false` at the end.
    fn read_batch(&mut self) -> Result<bool> {
        Ok(self.rest.next()?.map(|(batch, _)| self.read.push(batch)).is_some())
    }

    fn table_bytes(&self) -> u64 {
        self.rest.bytes() + self.rest.records() * ROW_OVERHEAD
    }

    /// Rows of the table are cloned for each match, so those that own memory count for more.
    fn cost(&self) -> u64 {
        self.table_bytes() * if self.side.pairs.value_owns_memory { 2 } else { 1 }
    }

    fn into_stream(self) -> Stream {
        Stream::of(self.read).chain(self.rest.rest())
    }

    fn split(self, task: &TaskContext, depth: u64) -> Result<Vec<Spill>> {
        let mut splitter = Splitter::new(task, self.side.pairs, depth)?;
        let mut records = (self.side.thin_out)(self.into_stream());
        while let Some(batch) = records.paced(MAX_BATCH)? {
            splitter.push(batch)?;
        }
        splitter.finish()
    }
}

fn fits(reservation: &mut Reservation, records: u64, bytes: u64) -> bool {
    records < MAX_KEYS as u64 && reservation.try_resize(bytes)
}

#[derive(Clone)]
struct Join {
    task: TaskContext,
    keeps: Keeps,
    left: Side,
    right: Side,
}

impl Join {
    fn part(&self, left: Stream, right: Stream, depth: u64) -> Result<Stream> {
        let Self { task, keeps, .. } = self;
        let mut left = JoinInput::new(self.left, left, task);
        let mut right = JoinInput::new(self.right, right, task);
        let mut reservation = Reservation::new(task);
        loop {
            if right.cost() <= left.cost() {
                if !right.read_batch()? {
                    let wanted = Wanted {
                        matches: keeps.matches,
                        unmatched_build: keeps.unmatched_right,
                        unmatched_probe: keeps.unmatched_left,
                    };
                    let joined = (self.right.probe)(right.read, left.into_stream(), wanted, None);
                    return Ok(joined.holding(Box::new(reservation)));
                }
            } else if !left.read_batch()? {
                let wanted = keeps.building_left(true);
                let joined = (self.left.probe)(left.read, right.into_stream(), wanted, None);
                return Ok(joined.holding(Box::new(reservation)));
            }
            let records = left.rest.records() + right.rest.records();
            if !fits(&mut reservation, records, left.table_bytes() + right.table_bytes()) {
                break;
            }
        }

        let (left, right) = (left.split(task, depth)?, right.split(task, depth)?);
        drop(reservation);
        let total: u64 = left.iter().chain(&right).map(Spill::records).sum();
        let (join, mut parts) = (self.clone(), left.into_iter().zip(right));
        Ok(Stream::concat(Box::new(move || {
            let Some((left, right)) = parts.next() else { return Ok(None) };
            if left.records() + right.records() < total {
                join.part(left.read(), right.read(), depth + 1).map(Some)
            } else {
                Ok(Some(join.clone().in_pieces(&left, right)))
            }
        })))
    }

    fn in_pieces(self, left: &Spill, right: Spill) -> Stream {
        let flags = || Rc::new(RefCell::new(vec![false; right.records() as usize]));
        let matched = self.keeps.unmatched_right.then(flags);
        let mut unread = Some(left.read());
        Stream::concat(Box::new(move || {
            let Some(rest) = unread.take() else { return Ok(None) };
            let mut piece = JoinInput::new(self.left, rest, &self.task);
            let (mut reservation, mut is_last) = (Reservation::new(&self.task), false);
            while !is_last && fits(&mut reservation, piece.rest.records(), piece.table_bytes()) {
                is_last = !piece.read_batch()?;
            }
            unread = (!is_last).then(|| piece.rest.rest());
            let wanted = self.keeps.building_left(is_last);
            let joined = (self.left.probe)(piece.read, right.read(), wanted, matched.clone());
            Ok(Some(joined.holding(Box::new(reservation))))
        }))
    }
}

/// Drops the records whose key has just been seen, for a side of which only the keys count. A hot
/// key then soon has a single record, and is never joined in pieces.
fn with_few_repeats<K: Key, W: Data>(records: Stream) -> Stream {
    const RECENT_KEYS: usize = 64;

    let mut recent = HashSet::default();
    let mut is_new = move |(key, _): &(K, W)| {
        if recent.len() == RECENT_KEYS {
            recent.clear();
        }
        !recent.contains(key) && recent.insert(key.clone())
    };
    Batches::of(records).map_chunks(move |chunk| Ok(chunk.filtered(&mut is_new))).0
}
