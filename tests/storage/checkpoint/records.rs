//! Any `Data` comes back exactly, as typed columns wherever those can hold it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{context_in, fresh, load};
use crate::common::assert_fails;

const BINARY: &str = "value: Binary";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub id: u64,
    pub label: Option<String>,
    pub path: Vec<(f32, i8)>,
    pub counts: BTreeMap<String, Vec<u8>>,
}

pub fn point(id: u64) -> Point {
    Point {
        id: u64::MAX - id,
        label: (id > 0).then(|| "é".repeat(id as usize - 1)),
        path: vec![(0.5, -1); id as usize],
        counts: (0..id).map(|n| (n.to_string(), vec![n as u8])).collect(),
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tree {
    Fork(Vec<Tree>),
    Leaf { weight: u128 },
    Empty,
}

/// The columns of all files of a checkpoint, which must agree.
fn columns(ctx: &Context) -> String {
    let batches = ctx.parquet_batches(&ctx.list_checkpoints().unwrap()[0].folder).unwrap();
    let schemas = batches.map(|batch| {
        let fields = batch.schema_ref().fields().iter();
        Vec::from_iter(fields.map(|field| format!("{}: {}", field.name(), field.data_type())))
            .join(", ")
    });
    let mut schemas = BTreeSet::from_iter(schemas.collect().unwrap());
    assert_eq!(schemas.len(), 1, "{schemas:?}");
    schemas.pop_first().unwrap()
}

/// Checks that another context loads the same partitions, and returns the columns.
fn round_trip<T: Data + Debug + PartialEq>(records: impl IntoIterator<Item = T>) -> String {
    let (folder, ctx) = fresh();
    let rdd = ctx.parallelize(records, 4);
    let _ = rdd.checkpoint_as("records").unwrap();
    let later = context_in(folder.path());
    let loaded = later.load_checkpoint::<T>("records").unwrap().unwrap();
    assert_eq!(loaded.glom().collect().unwrap(), rdd.glom().collect().unwrap());
    columns(&ctx)
}

#[test]
fn plain_types_become_columns() {
    assert_eq!(round_trip([i64::MIN, 0]), "value: Int64");
    assert_eq!(round_trip([(1_i64, "a".to_owned())]), "_1: Int64, _2: Utf8");
    assert!(round_trip((0..3).map(point)).starts_with("id: UInt64, label: Utf8, path: List"));
}

#[test]
fn floats_keep_their_bits() {
    let (_folder, ctx) = fresh();
    let bits =
        [(0x7ff0_0000_0000_0001, 0x7f80_0001), (1 << 63, 1 << 31), (0, 0), (u64::MAX, u32::MAX)];
    let floats = ctx.parallelize(bits.map(|(a, b)| (f64::from_bits(a), f32::from_bits(b))), 1);
    let stored = floats.checkpoint_as("floats").unwrap().collect().unwrap();
    assert_eq!(Vec::from_iter(stored.iter().map(|(a, b)| (a.to_bits(), b.to_bits()))), bits);
}

#[test]
fn other_types_become_one_binary_column() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Loose {
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
        tree: Tree,
        unit: Option<()>,
    }
    let tree = Tree::Fork(vec![Tree::Empty, Tree::Leaf { weight: u128::MAX }]);
    let rest = [("a".to_owned(), json!([1, null, {"b": 0.5}]))].into();
    assert_eq!(round_trip([Loose { rest, tree, unit: Some(()) }]), BINARY);
}

#[test]
fn a_skipped_field_does_not_become_a_null() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sparse {
        #[serde(default = "seven", skip_serializing_if = "is_seven")]
        limit: Option<u8>,
    }
    fn seven() -> Option<u8> {
        Some(7)
    }
    fn is_seven(limit: &Option<u8>) -> bool {
        *limit == seven()
    }
    assert_eq!(round_trip([None, Some(1), seven()].map(|limit| Sparse { limit })), BINARY);
}

#[test]
fn one_late_record_that_fits_no_column_costs_no_second_computation() {
    let (_folder, ctx) = fresh();
    let record = |n| Some((n != 5_500).then_some(n));
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let rdd = ctx.range(0..9_000, 3).map(move |n| {
        counter.fetch_add(1, Ordering::Relaxed);
        record(n)
    });
    let stored = rdd.checkpoint_as("late").unwrap();
    assert_eq!(stored.collect().unwrap(), Vec::from_iter((0..9_000).map(record)));
    assert_eq!((calls.load(Ordering::Relaxed), stored.num_partitions()), (9_000, 3));
    assert_eq!(columns(&ctx), BINARY);
}

#[test]
fn no_records_and_no_partitions() {
    let (_folder, ctx) = fresh();
    for (rdd, partitions) in [(ctx.range(0..0, 2), 2), (ctx.union([]), 0)] {
        let _ = rdd.checkpoint_as("empty").unwrap();
        let loaded = ctx.load_checkpoint::<i64>("empty").unwrap().unwrap();
        assert_eq!((loaded.num_partitions(), loaded.count().unwrap()), (partitions, 0));
    }
}

#[test]
fn a_renamed_field_of_a_flattened_type_does_not_load_as_none() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Row<T> {
        #[serde(flatten)]
        rest: T,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Before {
        mail: Option<u8>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct After {
        email: Option<u8>,
    }
    let (_folder, ctx) = fresh();
    let _ =
        ctx.parallelize([Row { rest: Before { mail: Some(1) } }], 1).checkpoint_as("rows").unwrap();
    assert_eq!(load::<Row<Before>>(&ctx, "rows").unwrap()[0].rest.mail, Some(1));
    assert!(load::<Row<After>>(&ctx, "rows").is_err());
}

#[test]
fn another_type_is_an_error_but_another_module_is_not() {
    mod moved {
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        pub enum Tree {
            Fork(Vec<Tree>),
            Leaf { weight: u128 },
            Empty,
        }
    }
    let (_folder, ctx) = fresh();
    let _ = ctx.parallelize([Tree::Empty], 1).checkpoint_as("tree").unwrap();
    assert!(matches!(load(&ctx, "tree").unwrap()[..], [moved::Tree::Empty]));
    assert_fails(load::<Point>(&ctx, "tree"), &["\"tree\"", "Tree[", "Point{"]);
    let _ = ctx.range(0..3, 1).checkpoint_as("numbers").unwrap();
    assert_fails(load::<u64>(&ctx, "numbers"), &["i64, not u64"]);
}
