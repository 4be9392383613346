//! The edges of the lineage.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use rdd_sync::Mutex;

use super::{CountedBy, Node, Retainer};
use crate::protocol::{Grain, Resource, ShuffleLayout, Ticket};
use crate::task::Routine;
use crate::{CallSite, RddId};

/// How the partitions of an RDD depend on those of one parent.
#[derive(Clone)]
pub struct Dependency {
    pub(crate) parent: Arc<Node>,
    pub(crate) link: Link,
}

#[derive(Clone)]
pub(crate) enum Link {
    OneToOne,
    Range { parent_start: usize, start: usize, length: usize },
    Narrow(Arc<dyn Fn(usize) -> Vec<usize> + Send + Sync>),
    Shuffle(Arc<Shuffle>),
}

/// The kind of a [`Dependency`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DependencyKind {
    /// Each partition reads the parent's partition with the same index.
    OneToOne,
    /// A range of partitions reads a range of the parent's, one each.
    Range,
    /// Each partition reads a few of the parent's.
    Narrow,
    /// Each partition reads a part of every one of the parent's.
    Shuffle,
}

impl Dependency {
    /// Its kind.
    pub fn kind(&self) -> DependencyKind {
        match self.link {
            Link::OneToOne => DependencyKind::OneToOne,
            Link::Range { .. } => DependencyKind::Range,
            Link::Narrow(_) => DependencyKind::Narrow,
            Link::Shuffle(_) => DependencyKind::Shuffle,
        }
    }

    /// The id of the parent.
    pub fn parent_id(&self) -> RddId {
        self.parent.id
    }

    /// The parent's partitions that `partition` reads without a shuffle.
    pub fn parent_partitions(&self, partition: usize) -> Vec<usize> {
        match &self.link {
            Link::OneToOne => vec![partition],
            Link::Range { parent_start, start, length } => {
                let offset = partition.checked_sub(*start).filter(|offset| offset < length);
                Vec::from_iter(offset.map(|offset| parent_start + offset))
            }
            Link::Narrow(reads) => reads(partition),
            Link::Shuffle(_) => Vec::new(),
        }
    }

    /// The first partition that reads a range of the parent's.
    pub(crate) fn start(&self) -> Option<usize> {
        if let Link::Range { start, .. } = self.link { Some(start) } else { None }
    }

    pub(crate) fn shuffle(&self) -> Option<&Arc<Shuffle>> {
        match &self.link {
            Link::Shuffle(shuffle) => Some(shuffle),
            _ => None,
        }
    }
}

impl fmt::Debug for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}(RDD {})", self.kind(), self.parent.id)
    }
}

/// The map side of a shuffle dependency. Dropping it frees the map outputs.
pub(crate) struct Shuffle {
    pub layout: ShuffleLayout,
    pub site: CallSite,
    /// Reads a partition of the parent and writes its map output.
    pub write: Routine,
    pub writing: Writing,
    /// Samples for the partitioner, if that needs it.
    pub preparation: Option<Arc<Ticket>>,
    pub retainer: Retainer,
    pub counted_by: CountedBy,
    /// Whether its stage has completed. Outputs may have been lost since.
    pub is_written: AtomicBool,
    /// About how much its outputs take.
    pub bytes: AtomicU64,
    /// That of each map task's latest output.
    pub fingerprints: Mutex<BTreeMap<usize, u64>>,
    /// Set once an RDD reads it, which only one may.
    pub is_taken: AtomicBool,
    /// Rises when recovery changes a map output.
    pub stamp: AtomicU64,
    /// Whether the parent is read in a fixed order. The first job to use the shuffle decides.
    pub fixed_order: OnceLock<bool>,
}

/// What the map side of a shuffle does with the records of a partition.
#[derive(Clone, Copy)]
pub(crate) enum Writing {
    Records,
    /// It deals them out in turn.
    InTurn,
    /// It folds them, in a way that shows where the partition starts.
    Folded,
}

impl Shuffle {
    /// How little of a partition may have an output of its own, without a reader being able to tell.
    pub fn grain(&self) -> Grain {
        match self.writing {
            Writing::Records => Grain::Record,
            Writing::InTurn if self.fixed_order.get() != Some(&true) => Grain::RecordInOrder,
            Writing::InTurn | Writing::Folded => Grain::Partition,
        }
    }

    pub fn new(
        layout: ShuffleLayout,
        site: CallSite,
        (write, writing): (Routine, Writing),
        preparation: Option<Arc<Ticket>>,
    ) -> Arc<Self> {
        let retainer = Retainer::new(Resource::Shuffle(layout.id));
        let (counted_by, is_written, bytes, is_taken, stamp, fixed_order) = Default::default();
        Arc::new(Self {
            layout,
            site,
            write,
            writing,
            preparation,
            retainer,
            counted_by,
            is_written,
            bytes,
            fingerprints: Mutex::default(),
            is_taken,
            stamp,
            fixed_order,
        })
    }
}
