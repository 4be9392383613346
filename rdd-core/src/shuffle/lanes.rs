//! The input of a keyed operator.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use super::reader::ShuffleReader;
use crate::batches::{Decoder, Stream};
use crate::partitioner::hash_key;
use crate::protocol::{Input, Maps, ShuffleLayout};
use crate::{Batches, Data, Error, Key, Partition, Result};

/// Streams that share no key. They must be read in order.
pub(crate) struct Lanes<R>(pub Streams, PhantomData<R>);

pub(crate) type Streams = Box<dyn Iterator<Item = Stream>>;

impl<R: Data> Lanes<R> {
    pub fn open(partition: &Partition, dependency: usize) -> Result<Self> {
        let narrow = || Ok(partition.parent::<R>(dependency, partition.index())?.0);
        let shuffle = (ShuffleLayout::type_of::<R>(), Decoder::of::<R>());
        Ok(Self(open(partition, dependency, &narrow, shuffle)?, PhantomData))
    }
}

impl<K: Key, V: Data> Lanes<(K, V)> {
    /// As [`open`](Self::open), for an operator that may compute only some lanes.
    pub fn by_key(partition: &Partition, dependency: usize) -> Result<Self> {
        let Some(is_own) = partition.own_keys(dependency) else {
            return Self::open(partition, dependency);
        };
        let all = partition.parent::<(K, V)>(dependency, partition.index())?;
        Ok(Self::one(all.map_chunks(move |all| Ok(all.filtered(|(key, _)| is_own(hash_key(key)))))))
    }
}

impl<R: 'static> Lanes<R> {
    pub fn one(records: Batches<R>) -> Self {
        Self(single_lane(records.0), PhantomData)
    }

    /// Each lane of `left` followed by the same lane of `right`, as records of one type.
    pub fn of_both<A: 'static, B: 'static>(
        (mut left, from_left): (Lanes<A>, impl Fn(A) -> R + Copy + 'static),
        (mut right, from_right): (Lanes<B>, impl Fn(B) -> R + Copy + 'static),
    ) -> Self {
        let next = move || {
            Some(left.next()?.map_records(from_left).chain(right.next()?.map_records(from_right)).0)
        };
        Self(Box::new(std::iter::from_fn(next)), PhantomData)
    }

    pub fn next(&mut self) -> Option<Batches<R>> {
        Some(Batches::of(self.0.next()?))
    }

    /// All lanes as one stream.
    pub fn joined(self) -> Batches<R> {
        Batches::of(joined(self.0))
    }
}

fn open(
    partition: &Partition,
    dependency: usize,
    narrow: &dyn Fn() -> Result<Stream>,
    (records, decoder): (u64, Decoder),
) -> Result<Streams> {
    match partition.dependency(dependency)? {
        // A parent that has the right partitioner already.
        Input::Narrow(_) => narrow().map(single_lane),
        Input::Shuffle(layout) if layout.records == records => {
            shuffled(partition, *layout, decoder)
        }
        Input::Shuffle(_) => Err(Error::invalid_input(format!(
            "the records of a shuffle were read as {}, which they are not",
            decoder.type_name()
        ))),
    }
}

fn single_lane(records: Stream) -> Streams {
    Box::new(std::iter::once(records))
}

fn joined(mut lanes: Streams) -> Stream {
    Stream::concat(Box::new(move || Ok(lanes.next())))
}

fn shuffled(partition: &Partition, layout: ShuffleLayout, decoder: Decoder) -> Result<Streams> {
    let mut wanted = layout.whole(partition.index());
    if let Some(portion) = partition.portion() {
        wanted.lanes = portion.lanes().unwrap_or(wanted.lanes);
        if let Some(Maps::Only(maps)) = portion.maps(layout.id) {
            wanted.maps = maps.clone();
        }
    }
    let reader = Rc::new(RefCell::new(ShuffleReader::open(partition.task(), layout, &wanted)?));
    let lanes = Box::new(wanted.lanes.map(move |lane| {
        let reader = reader.clone();
        Stream::limited(Box::new(move |_| reader.borrow_mut().next_records(lane, decoder)))
    }));
    // A parent that needed no shuffle comes as one stream, so the others have to as well.
    let has_narrow_parent = partition.step().inputs.iter().any(|input| input.shuffle().is_none());
    Ok(if has_narrow_parent { single_lane(joined(lanes)) } else { lanes })
}
