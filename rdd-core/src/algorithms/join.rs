//! Joins two streams of any size.
//!
//! Both sides are read in turn until one ends; that one becomes the table. If memory runs out
//! first, both are split by hash on disk and the parts are joined likewise. A part that splitting
//! does not shrink, because of a key that is hot on both sides or of colliding hashes, is joined
//! one memory-sized piece of its left side at a time.

use std::cell::RefCell;
use std::mem::needs_drop;
use std::rc::Rc;

use foldhash::HashSet;

use super::fixed_order::in_wanted_order;
use super::probe::{BuildSide, Wanted};
use super::spill::{Spill, Splitter};
use super::table::MAX_KEYS;
use crate::batches::Metered;
use crate::protocol::{Cut, Maps};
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
    pub fn in_portion_of(self, partition: &Partition) -> Self {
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

/// The records of one side that have been read into memory, and the rest.
struct JoinInput<K, V> {
    read: Vec<Vec<(K, V)>>,
    rest: Metered<(K, V)>,
}

impl<K: Key, V: Data> JoinInput<K, V> {
    fn new(records: Batches<(K, V)>, task: &TaskContext) -> Self {
        Self { read: Vec::new(), rest: Metered::new(records, task.memory_share()) }
    }

    /// Returns `false` at the end.
    fn read_batch(&mut self) -> Result<bool> {
        Ok(self.rest.next()?.map(|(batch, _)| self.read.push(batch)).is_some())
    }

    fn table_bytes(&self) -> u64 {
        self.rest.bytes() + self.rest.records() * BuildSide::<K, V>::ROW_OVERHEAD
    }

    /// Rows of the table are cloned for each match, so those that own memory count for more.
    fn cost(&self) -> u64 {
        self.table_bytes() * if needs_drop::<V>() { 2 } else { 1 }
    }

    fn into_batches(self) -> Batches<(K, V)> {
        let mut read = self.read.into_iter();
        Batches::from_fn(move |_| Ok(read.next())).chain(self.rest.rest())
    }
}

fn fits(reservation: &mut Reservation, records: u64, bytes: u64) -> bool {
    records < MAX_KEYS as u64 && reservation.try_resize(bytes)
}

pub(crate) fn join<K: Key, V: Data, W: Data, J: JoinKind<K, V, W>>(
    partition: &Partition,
    keeps: Keeps,
    left: Batches<(K, V)>,
    right: Batches<(K, W)>,
) -> Result<Batches<(K, J::Out)>> {
    in_wanted_order(partition, join_part::<K, V, W, J>(partition.task(), keeps, left, right, 0)?)
}

fn join_part<K: Key, V: Data, W: Data, J: JoinKind<K, V, W>>(
    task: &TaskContext,
    keeps: Keeps,
    left: Batches<(K, V)>,
    right: Batches<(K, W)>,
    depth: u64,
) -> Result<Batches<(K, J::Out)>> {
    let (mut left, mut right) = (JoinInput::new(left, task), JoinInput::new(right, task));
    let mut reservation = Reservation::new(task);
    loop {
        if right.cost() <= left.cost() {
            if !right.read_batch()? {
                let wanted = Wanted {
                    matches: keeps.matches,
                    unmatched_build: keeps.unmatched_right,
                    unmatched_probe: keeps.unmatched_left,
                };
                let emit = |key, right, left| J::emit(key, left, right);
                let joined =
                    BuildSide::new(right.read).probe(left.into_batches(), wanted, None, emit);
                return Ok(joined.holding(reservation));
            }
        } else if !left.read_batch()? {
            let wanted = keeps.building_left(true);
            let joined =
                BuildSide::new(left.read).probe(right.into_batches(), wanted, None, J::emit);
            return Ok(joined.holding(reservation));
        }
        let records = left.rest.records() + right.rest.records();
        if !fits(&mut reservation, records, left.table_bytes() + right.table_bytes()) {
            break;
        }
    }

    let mut right = right.into_batches();
    if const { !J::KEEPS.matches && !J::KEEPS.unmatched_right } {
        right = with_few_repeats(right);
    }
    let (left, right) = (split(task, left.into_batches(), depth)?, split(task, right, depth)?);
    drop(reservation);
    let size = |left: &Spill<_>, right: &Spill<_>| left.records() + right.records();
    let total: u64 = left.iter().zip(&right).map(|(left, right)| size(left, right)).sum();
    let (task, mut parts) = (task.clone(), left.into_iter().zip(right));
    Ok(Batches::concat(move || {
        let Some((left, right)) = parts.next() else {
            return Ok(None);
        };
        if size(&left, &right) < total {
            join_part::<K, V, W, J>(&task, keeps, left.read(), right.read(), depth + 1).map(Some)
        } else {
            Ok(Some(join_in_pieces::<K, V, W, J>(&task, keeps, &left, right)))
        }
    }))
}

/// Drops the records whose key has just been seen, for a side of which only the keys count. A hot
/// key then soon has a single record, and is never joined in pieces.
fn with_few_repeats<K: Key, W: Data>(mut records: Batches<(K, W)>) -> Batches<(K, W)> {
    const RECENT_KEYS: usize = 64;

    let mut recent = HashSet::default();
    Batches::from_fn(move |_| {
        let Some(mut batch) = records.next().transpose()? else { return Ok(None) };
        batch.retain(|(key, _)| {
            if recent.len() == RECENT_KEYS {
                recent.clear();
            }
            !recent.contains(key) && recent.insert(key.clone())
        });
        Ok(Some(batch))
    })
}

fn split<K: Key, V: Data>(
    task: &TaskContext,
    side: Batches<(K, V)>,
    depth: u64,
) -> Result<Vec<Spill<(K, V)>>> {
    let mut splitter = Splitter::new(task, depth)?;
    side.try_for_each_slice(|batch| splitter.push_all(batch))?;
    splitter.finish()
}

fn join_in_pieces<K: Key, V: Data, W: Data, J: JoinKind<K, V, W>>(
    task: &TaskContext,
    keeps: Keeps,
    left: &Spill<(K, V)>,
    right: Spill<(K, W)>,
) -> Batches<(K, J::Out)> {
    let task = task.clone();
    let matched =
        keeps.unmatched_right.then(|| Rc::new(RefCell::new(vec![false; right.records() as usize])));
    let mut unread = Some(left.read());
    Batches::concat(move || {
        let Some(mut piece) = unread.take().map(|rest| JoinInput::new(rest, &task)) else {
            return Ok(None);
        };
        let mut reservation = Reservation::new(&task);
        let mut is_last = false;
        while !is_last && fits(&mut reservation, piece.rest.records(), piece.table_bytes()) {
            is_last = !piece.read_batch()?;
        }
        unread = (!is_last).then(|| piece.rest.rest());
        let wanted = keeps.building_left(is_last);
        let joined =
            BuildSide::new(piece.read).probe(right.read(), wanted, matched.clone(), J::emit);
        Ok(Some(joined.holding(reservation)))
    })
}
