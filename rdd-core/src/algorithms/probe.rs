//! The in-memory hash join: one side in a table, the other streamed past it.

use std::cell::RefCell;
use std::rc::Rc;

use rdd_codec::push_within;

use super::table::{KeyTable, Lookup};
use crate::batches::{Batch, Drain, Stream, new_batch};
use crate::{Batches, Data, Key, Result};

/// Ends a chain of rows.
const END: u32 = u32::MAX;

/// The rows of the smaller side. Most keys have one, which lies in the table itself; any more are
/// chained through one vector, so no key has an allocation of its own.
pub(super) struct BuildSide<K, B> {
    table: KeyTable<K, Rows<B>>,
    /// Each row with the position of the next one of its key.
    more: Vec<(B, u32)>,
}

struct Rows<B> {
    first: B,
    more: u32,
    matched: bool,
}

/// What a join puts out.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub matches: bool,
    pub unmatched_build: bool,
    pub unmatched_probe: bool,
}

/// For a build side that comes in several pieces: which rows of the probe side, by position, have
/// had a match in any piece so far.
pub(super) type Matched = Rc<RefCell<Vec<bool>>>;

/// What a row costs in the table, beyond its own size.
pub(super) const ROW_OVERHEAD: u64 = 48;

impl<K: Key, B: Data> BuildSide<K, B> {
    pub fn new(batches: Vec<Batch>) -> Self {
        let (mut table, mut more, mut lookups) =
            (KeyTable::<K, Rows<B>>::new(), Vec::new(), Vec::new());
        table.reserve(batches.iter().map(Batch::len).sum());
        for batch in batches {
            Lookup::of_batch::<K, B>(batch.records(), &mut lookups);
            let mut batch = batch.drain::<(K, B)>();
            while let Some((key, row)) = batch.next() {
                let at = lookups.len() - batch.len() - 1;
                match table.find(table.prepared(&mut lookups, at), &key) {
                    Ok(position) => {
                        let head = &mut table.entries[position].1.more;
                        more.push((row, std::mem::replace(head, more.len() as u32)));
                    }
                    Err(vacancy) => {
                        table.insert(vacancy, key, Rows { first: row, more: END, matched: false });
                    }
                }
            }
        }
        let mut side = Self { table, more };
        side.restore_order();
        side
    }

    /// Chains were built backwards.
    fn restore_order(&mut self) {
        if self.more.is_empty() {
            return;
        }
        for (_, rows) in &mut self.table.entries {
            let mut at = std::mem::replace(&mut rows.more, END);
            while at != END {
                let earlier = std::mem::replace(&mut self.more[at as usize].1, rows.more);
                rows.more = std::mem::replace(&mut at, earlier);
            }
        }
    }

    /// Joins `rows` with this side. `emit` makes a record of a key and the sides that have it.
    pub fn probe<P: Data, Out: 'static>(
        self,
        rows: Stream,
        wanted: Wanted,
        matched: Option<Matched>,
        emit: impl Fn(K, Option<B>, Option<P>) -> Option<Out> + 'static,
    ) -> Stream {
        let mut probe = Probe {
            build: self,
            rows,
            wanted,
            matched,
            batch: Drain::empty(),
            lookups: Vec::new(),
            position: 0,
            pending: None,
            leftovers: 0,
        };
        Batches::from_fn(move |limit| probe.next(limit, &emit)).0
    }
}

struct Probe<K, B, P> {
    build: BuildSide<K, B>,
    rows: Stream,
    wanted: Wanted,
    matched: Option<Matched>,
    batch: Drain<(K, P)>,
    lookups: Vec<Lookup>,
    /// How many rows have been probed.
    position: usize,
    /// A row whose chain of partners did not fit into the last batch, and the next of them.
    pending: Option<(K, Option<P>, u32)>,
    /// How many entries have been checked for having no match, once all rows are probed.
    leftovers: usize,
}

impl<K: Key, B: Data, P: Data> Probe<K, B, P> {
    fn next<Out: 'static>(
        &mut self,
        limit: usize,
        emit: &impl Fn(K, Option<B>, Option<P>) -> Option<Out>,
    ) -> Result<Option<Vec<Out>>> {
        if self.batch.is_empty() && self.pending.is_none() {
            match self.rows.pull(limit)? {
                Some(batch) => {
                    Lookup::of_batch::<K, P>(batch.records(), &mut self.lookups);
                    self.batch = batch.drain();
                }
                None => return Ok(self.next_leftovers(limit, emit)),
            }
        }
        let mut out = new_batch(limit);
        self.follow_chain(&mut out, limit, emit);
        while out.len() < limit {
            let at = self.lookups.len() - self.batch.len();
            let Some((key, row)) = self.batch.next() else {
                break;
            };
            let lookup = self.build.table.prepared(&mut self.lookups, at);
            let found = self.build.table.find(lookup, &key).ok();
            let has_match = self.note_match(found.is_some());
            match found.map(|position| &mut self.build.table.entries[position].1) {
                None if self.wanted.unmatched_probe && !has_match => {
                    put(&mut out, emit(key, None, Some(row)))
                }
                None => {}
                Some(partners) => {
                    partners.matched = true;
                    if !self.wanted.matches {
                        continue;
                    }
                    let (first, more) = (Some(partners.first.clone()), partners.more);
                    if more == END {
                        put(&mut out, emit(key, first, Some(row)));
                    } else {
                        put(&mut out, emit(key.clone(), first, Some(row.clone())));
                        self.pending = Some((key, Some(row), more));
                        self.follow_chain(&mut out, limit, emit);
                    }
                }
            }
        }
        Ok(Some(out))
    }

    /// Returns whether the current row has had a match, here or in an earlier piece.
    #[inline]
    fn note_match(&mut self, found: bool) -> bool {
        let Some(matched) = &self.matched else {
            return found;
        };
        let matched = &mut matched.borrow_mut()[self.position];
        self.position += 1;
        *matched |= found;
        *matched
    }

    fn follow_chain<Out>(
        &mut self,
        out: &mut Vec<Out>,
        limit: usize,
        emit: &impl Fn(K, Option<B>, Option<P>) -> Option<Out>,
    ) {
        let Some((key, row, at)) = &mut self.pending else {
            return;
        };
        while *at != END && out.len() < limit {
            let (partner, next) = &self.build.more[*at as usize];
            put(out, emit(key.clone(), Some(partner.clone()), row.clone()));
            *at = *next;
        }
        if *at == END {
            self.pending = None;
        }
    }

    fn next_leftovers<Out: 'static>(
        &mut self,
        limit: usize,
        emit: &impl Fn(K, Option<B>, Option<P>) -> Option<Out>,
    ) -> Option<Vec<Out>> {
        if !self.wanted.unmatched_build || self.leftovers == self.build.table.len() {
            return None;
        }
        let mut out = new_batch(limit);
        while out.len() < limit
            && let Some((key, rows)) = self.build.table.entries.get(self.leftovers)
        {
            self.leftovers += 1;
            if !rows.matched {
                put(&mut out, emit(key.clone(), Some(rows.first.clone()), None));
                self.pending = Some((key.clone(), None, rows.more));
                self.follow_chain(&mut out, limit, emit);
            }
        }
        Some(out)
    }
}

#[inline(always)]
fn put<Out>(out: &mut Vec<Out>, record: Option<Out>) {
    if let Some(record) = record {
        push_within(out, record);
    }
}
