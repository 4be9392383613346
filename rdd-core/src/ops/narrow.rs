//! The primitives of the operators that turn each partition into one new partition.

use std::sync::Arc;

use super::NodeSpec;
use crate::batches::{Drain, new_batch};
use crate::lineage::{Link, Node};
use crate::protocol::Grain;
use crate::ship::State;
use crate::task::{Routine, routine};
use crate::{Batches, CallSite, Dependency, Partition, Rdd, Records, Result};

/// Whether an operator leaves every key where the partitioner put it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keys {
    Kept,
    Changed,
}

impl<T: Send + 'static> Rdd<T> {
    /// The node behind [`narrow`](Self::narrow), for operators that have more to say about it.
    #[inline(always)]
    pub(super) fn narrow_spec<S: Clone + Send + Sync + 'static, U: 'static>(
        &self,
        site: CallSite,
        keys: Keys,
        state: S,
        body: impl Fn(State<S>, &Partition, Batches<T>) -> Result<Batches<U>>
        + Clone
        + Send
        + Sync
        + 'static,
    ) -> NodeSpec {
        let compute = routine(state, move |state, partition| match partition.input() {
            Ok(input) => body(state.clone(), partition, input),
            Err(error) => Err(error),
        });
        one_to_one(&self.node, site, keys, compute)
    }

    /// An RDD whose partitions are `body` of this one's.
    #[inline(always)]
    pub(super) fn narrow<S: Clone + Send + Sync + 'static, U: 'static>(
        &self,
        site: CallSite,
        keys: Keys,
        state: S,
        body: impl Fn(State<S>, &Partition, Batches<T>) -> Result<Batches<U>>
        + Clone
        + Send
        + Sync
        + 'static,
    ) -> Rdd<U> {
        self.narrow_spec(site, keys, state, body).build(&self.driver)
    }

    /// As [`narrow`](Self::narrow), where `body` takes each record by itself.
    #[inline(always)]
    pub(super) fn by_record<S: Clone + Send + Sync + 'static, U: 'static>(
        &self,
        site: CallSite,
        keys: Keys,
        state: S,
        body: impl Fn(State<S>, Batches<T>) -> Batches<U> + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        let spec =
            self.narrow_spec(site, keys, state, move |state, _, input| Ok(body(state, input)));
        spec.grain(Grain::Record).build(&self.driver)
    }

    pub(super) fn map_at<U: 'static>(
        &self,
        site: CallSite,
        keys: Keys,
        f: impl Fn(T) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.narrow_spec(site, keys, f, |f, _, input| {
            Ok(input.map_records(move |record| (*f)(record)))
        })
        .grain(Grain::Record)
        .keeping_counts()
        .build(&self.driver)
    }

    pub(super) fn flat_map_at<I: IntoIterator + 'static>(
        &self,
        site: CallSite,
        keys: Keys,
        f: impl Fn(T) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item> {
        self.by_record(site, keys, f, |f, input| {
            flatten(input, move |record| Ok(f(record).into_iter()))
        })
    }

    pub(super) fn map_partitions_at<I: IntoIterator + 'static>(
        &self,
        site: CallSite,
        keys: Keys,
        f: impl Fn(usize, Records<T>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item> {
        self.narrow(site, keys, f, |f, partition, input| {
            Ok(Batches::lazily(f(partition.index(), input.records()).into_iter()))
        })
    }

    pub(super) fn key_by_at<K: 'static>(
        &self,
        site: CallSite,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, T)> {
        self.map_at(site, Keys::Changed, move |record| (key(&record), record))
    }
}

pub(super) fn one_to_one(
    parent: &Arc<Node>,
    site: CallSite,
    keys: Keys,
    compute: Routine,
) -> NodeSpec {
    NodeSpec::new("MapPartitionsRDD", site, parent.partitions, compute)
        .reading(&[Dependency { parent: parent.clone(), link: Link::OneToOne }])
        .placed(parent.partitioning().filter(|_| keys == Keys::Kept))
}

/// All records of the iterators that `expand` makes of the input's records.
pub(super) fn flatten<T: 'static, I: Iterator + 'static>(
    mut input: Batches<T>,
    mut expand: impl FnMut(T) -> Result<I> + 'static,
) -> Batches<I::Item> {
    let (mut records, mut current) = (Drain::empty(), None::<I>);
    Batches::from_fn(move |wanted| {
        if current.is_none() && records.is_empty() {
            let Some(chunk) = input.pull(wanted)? else {
                return Ok(None);
            };
            records = chunk.drain();
        }
        let mut out = new_batch(wanted);
        loop {
            let mut items = match current.take() {
                Some(items) => items,
                None => match records.next() {
                    Some(record) => expand(record)?,
                    None => break,
                },
            };
            let room = wanted - out.len();
            if items.size_hint().1.is_some_and(|most| most < room) {
                out.extend(items);
                continue;
            }
            out.extend(items.by_ref().take(room));
            if out.len() == wanted {
                current = Some(items);
                break;
            }
        }
        Ok(Some(out))
    })
}
