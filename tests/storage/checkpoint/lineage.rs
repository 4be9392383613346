//! What a checkpoint does to lineage and partitioners. The first tests follow Spark's recording.

use std::sync::{Arc, Mutex};

use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use super::{context_in, fresh};
use crate::common::assert_fails;

type Computed = Arc<Mutex<Vec<usize>>>;

/// Two partitions, and a note of each time that one is computed.
fn observed(ctx: &Context) -> (Rdd<i64>, Computed) {
    let computed = Computed::default();
    let note = Arc::clone(&computed);
    let rdd = ctx.range(0..4, 2).map_partitions_with_index(move |index, records| {
        note.lock().unwrap().push(index);
        records
    });
    (rdd, computed)
}

fn computed_by_count(rdd: &Rdd<i64>, computed: &Computed) -> Vec<usize> {
    assert_eq!(rdd.count().unwrap(), 4);
    let mut partitions = std::mem::take(&mut *computed.lock().unwrap());
    partitions.sort_unstable();
    partitions
}

fn sums(ctx: &Context) -> Rdd<(i64, i64)> {
    ctx.range(0..100, 2).map(|n| (n % 10, n)).reduce_by_key_with(3, |a, b| a + b)
}

#[test]
fn no_directory() {
    let ctx = Context::local(1).unwrap();
    assert_fails(ctx.range(0..1, 1).checkpoint(), &["RDD_CHECKPOINT_DIR"]);
    assert_fails(ctx.range(0..1, 1).checkpoint_as("a"), &["RDD_CHECKPOINT_DIR"]);
    assert_fails(ctx.load_checkpoint::<i64>("a"), &["RDD_CHECKPOINT_DIR"]);
}

#[test]
fn truncates() {
    let (_folder, ctx) = fresh();
    let rdd = sums(&ctx).map_values(|sum| sum + 1);
    let state = || {
        (
            rdd.is_checkpointed(),
            rdd.num_partitions(),
            rdd.partitioner().is_some(),
            rdd.plan().stage_count() - 1,
        )
    };
    let before = rdd.collect().unwrap();
    let _ = rdd.checkpoint().unwrap();
    assert_eq!(state(), (false, 3, true, 1));
    assert_eq!(rdd.count().unwrap(), 10);
    assert_eq!(state(), (true, 3, true, 0));
    assert!(!rdd.to_debug_string().contains("reduce_by_key"));
    assert_eq!(rdd.collect().unwrap(), before);
}

/// Spark computes an uncached RDD twice.
#[test]
fn computed_once_whether_cached_or_not() {
    let (_folder, ctx) = fresh();
    for cached in [false, true] {
        let (rdd, computed) = observed(&ctx);
        let rdd = if cached { rdd.cache() } else { rdd }.checkpoint().unwrap();
        assert_eq!(computed_by_count(&rdd, &computed), [0, 1]);
        assert_eq!(computed_by_count(&rdd, &computed), [0; 0]);
    }
}

/// Spark ignores a mark that comes after an action.
#[test]
fn after_an_action() {
    let (_folder, ctx) = fresh();
    let (rdd, computed) = observed(&ctx);
    assert_eq!(computed_by_count(&rdd, &computed), [0, 1]);
    let _ = rdd.checkpoint().unwrap();
    assert_eq!(computed_by_count(&rdd, &computed), [0, 1]);
    assert!(rdd.is_checkpointed());
    assert_eq!(computed_by_count(&rdd.checkpoint().unwrap(), &computed), [0; 0]);
}

/// Spark stores only the child, but the job uses both.
#[test]
fn parent_and_child() {
    let (_folder, ctx) = fresh();
    let (parent, computed) = observed(&ctx);
    let child = parent.checkpoint().unwrap().map(|n| n + 1).checkpoint().unwrap();
    assert_eq!(computed_by_count(&child, &computed), [0, 1]);
    assert_eq!([parent.is_checkpointed(), child.is_checkpointed()], [true, true]);
}

#[test]
fn a_join_after_loading_needs_no_shuffle() {
    let (folder, ctx) = fresh();
    let stored = sums(&ctx).checkpoint_as("sums").unwrap();
    assert!(stored.is_checkpointed());
    assert_eq!(stored.join(&stored).plan().stage_count(), 1);

    let later = context_in(folder.path());
    let loaded = later.load_checkpoint::<(i64, i64)>("sums").unwrap().unwrap();
    assert!(loaded.is_checkpointed());
    let joined = loaded.join(&sums(&later));
    assert_eq!(joined.plan().stage_count(), 2);
    assert_eq!(joined.filter(|(_, (a, b))| a == b).count().unwrap(), 10);
}

#[test]
fn a_type_that_only_looks_the_same_loses_the_partitioner() {
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(transparent)]
    struct Id(i64);

    let (_folder, ctx) = fresh();
    let _ = sums(&ctx).checkpoint_as("sums").unwrap();
    assert!(ctx.load_checkpoint::<(Id, i64)>("sums").unwrap().unwrap().partitioner().is_none());
}

#[test]
fn other_partitioners_stay_on_the_handle_but_are_not_stored() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Parity;

    impl Partitioner<i64> for Parity {
        fn num_partitions(&self) -> usize {
            2
        }

        fn partition(&self, key: &i64) -> usize {
            *key as usize % 2
        }
    }

    let (_folder, ctx) = fresh();
    for rdd in [sums(&ctx).partition_by(Parity), sums(&ctx).sort_by_key()] {
        let stored = rdd.checkpoint_as("placed").unwrap();
        assert!(stored.partitioner().is_some());
        assert_eq!(stored.lookup(&3).unwrap(), [480]);
        let joined = stored.join(&sums(&ctx).map(|pair| pair));
        assert_eq!(joined.filter(|(_, (a, b))| a == b).count().unwrap(), 10);
        let loaded = ctx.load_checkpoint::<(i64, i64)>("placed").unwrap().unwrap();
        assert!(loaded.partitioner().is_none());
        assert_eq!(loaded.collect().unwrap(), rdd.collect().unwrap());
    }
}
