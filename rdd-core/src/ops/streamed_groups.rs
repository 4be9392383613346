//! Groups by key without ever holding a whole group in memory.
//!
//! This is an ordinary aggregation whose combiners stay small: one that grows too large moves its
//! values to a file, and keeps only their place in it.

use std::cell::RefCell;
use std::ops::Range;
use std::panic::resume_unwind;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::default_partitioner;
use super::keyed::Keyed;
use crate::algorithms::aggregate;
use crate::backend::BlockFile;
use crate::batches::{Block, footprint};
use crate::shuffle::Lanes;
use crate::task::routine;
use crate::{
    Batches, CallSite, Data, IntoPartitioner, Key, Partition, Rdd, Records, Result, TaskContext,
};

/// A group keeps at most this part of the task's share in memory, within the bounds below.
const GROUPS_PER_SHARE: u64 = 16;
const MIN_GROUP_BYTES: u64 = 8 << 10;
const MAX_GROUP_BYTES: u64 = 64 << 20;

impl<K, V> Rdd<(K, V)> {
    /// Calls `f` with each key and its values, in the order of the input, and pairs the key with
    /// the result. Unlike [`group_by_key`](Self::group_by_key), it reads the values as `f` asks for
    /// them, so one key may have more than fit in memory.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let visits = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// let latest = visits.group_by_key_streaming(|_, times| times.last());
    /// assert_eq!(latest.sort_by_key().collect()?, [('a', Some(3)), ('b', Some(2))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_streaming<U: Send + 'static>(
        &self,
        f: impl Fn(&K, Records<V>) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, U)>
    where
        K: Key,
        V: Data,
    {
        self.group_by_key_streaming_with(default_partitioner(&[&self.node]), f)
    }

    /// [`group_by_key_streaming`](Self::group_by_key_streaming) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let visits = ctx.parallelize([('a', 1), ('a', 3)], 2);
    /// let counts = visits.group_by_key_streaming_with(1, |_, times| times.count());
    /// assert_eq!(counts.glom().collect()?, [[('a', 2)]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_streaming_with<U: Send + 'static, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        f: impl Fn(&K, Records<V>) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, U)>
    where
        K: Key,
        V: Data,
    {
        let site = CallSite::here("group_by_key_streaming");
        let keyed =
            Keyed::in_lanes(&self.driver, site, partitioner.into_partitioner().partitioning);
        keyed.input(self).build(routine(f, |f, partition| {
            let (f, shelf) = (f.clone(), Shelf::new(partition.task()));
            Ok(groups::<K, V>(partition, &shelf)?.map_records(move |(key, group)| {
                let values = group
                    .into_whole()
                    .map_or_else(|group| shelf.read(group).records(), Records::of);
                let result = f(&key, values);
                (key, result)
            }))
        }))
    }
}

pub(super) fn groups<K: Key, V: Data>(
    partition: &Partition,
    shelf: &Rc<Shelf>,
) -> Result<Batches<(K, Group<V>)>> {
    let lanes = Lanes::<(K, V)>::by_key(partition, 0)?;
    let shelf = shelf.clone();
    let add = move |group, value| shelf.add(group, value);
    Ok(aggregate(partition, lanes, Group::of, add))
}

/// The values of one key: first those on the shelf, then the recent ones.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Group<V> {
    shelved: Vec<Range<usize>>,
    recent: Vec<V>,
    recent_bytes: u64,
}

impl<V: Data> Group<V> {
    fn of(value: V) -> Self {
        Self { shelved: Vec::new(), recent_bytes: footprint(&value), recent: vec![value] }
    }

    /// The values, if all of them are in memory.
    pub fn into_whole(self) -> Result<Vec<V>, Self> {
        if self.shelved.is_empty() { Ok(self.recent) } else { Err(self) }
    }
}

/// The file that takes the values of one partition's large groups.
pub(super) struct Shelf {
    task: TaskContext,
    file: RefCell<Option<BlockFile>>,
    group_bytes: u64,
}

impl Shelf {
    pub fn new(task: &TaskContext) -> Rc<Self> {
        let share = task.worker().budget().task_share();
        let group_bytes = (share / GROUPS_PER_SHARE).clamp(MIN_GROUP_BYTES, MAX_GROUP_BYTES);
        Rc::new(Self { task: task.clone(), file: RefCell::default(), group_bytes })
    }

    fn add<V: Data>(&self, mut group: Group<V>, value: V) -> Group<V> {
        group.recent_bytes += footprint(&value);
        group.recent.push(value);
        if group.recent_bytes > self.group_bytes {
            self.shelve(&mut group);
        }
        group
    }

    fn shelve<V: Data>(&self, group: &mut Group<V>) {
        // A combining function has no way to return an error, so it unwinds to the task.
        let block =
            self.append(&group.recent).unwrap_or_else(|error| resume_unwind(Box::new(error)));
        match group.shelved.last_mut().filter(|blocks| blocks.end == block) {
            Some(blocks) => blocks.end += 1,
            None => group.shelved.push(block..block + 1),
        }
        (group.recent, group.recent_bytes) = (Vec::new(), 0);
    }

    fn append<V: Data>(&self, values: &[V]) -> Result<usize> {
        let mut file = self.file.borrow_mut();
        let file = match &mut *file {
            Some(file) => file,
            file => file.insert(BlockFile::create(self.task.worker().scratch())?),
        };
        let block = rdd_codec::compress_block(Block::encode(values)?);
        file.append(&block)?;
        self.task.journal().spilled(block.len() as u64);
        Ok(file.len() - 1)
    }

    pub fn read<V: Data>(self: &Rc<Self>, group: Group<V>) -> Batches<V> {
        let (shelf, mut blocks) = (self.clone(), group.shelved.into_iter().flatten());
        let shelved = Batches::from_fn(move |_| {
            shelf.task.check_cancelled()?;
            let file = shelf.file.borrow();
            let read = |(file, block): (&BlockFile, _)| {
                Block::decode(
                    &file.read(block).map_err(|error| shelf.task.journal().damaged(error))?,
                )
            };
            file.as_ref().zip(blocks.next()).map(read).transpose()
        });
        shelved.chain(Batches::from_vec(group.recent))
    }
}
