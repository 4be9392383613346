//! Graphs through the public API, against plain models and a recording of NetworkX.

mod algorithms;
mod costs;
mod model;
mod networkx;
mod operators;
#[cfg(unix)]
mod recovery;
mod shapes;

use std::collections::BTreeMap;
use std::fmt::Debug;

use rdd::prelude::*;
use rdd::{ContextBuilder, Result};

fn threads(count: usize) -> ContextBuilder {
    Context::builder().master(&format!("local[{count}]")).check_captures(true)
}

/// An executor runs the test again up to this context, so build it before anything else.
fn processes() -> ContextBuilder {
    Context::builder().master("local-cluster[2,1]")
}

/// Asserts that no key has two records.
#[track_caller]
fn by_key<K: Key + Ord, V: Data>(pairs: Result<Rdd<(K, V)>>) -> BTreeMap<K, V> {
    let pairs = pairs.unwrap().collect().unwrap();
    let count = pairs.len();
    let map = BTreeMap::from_iter(pairs);
    assert_eq!(map.len(), count);
    map
}

#[track_caller]
fn assert_close<K: Ord + Debug>(found: &BTreeMap<K, f64>, expected: &BTreeMap<K, f64>) {
    assert!(found.keys().eq(expected.keys()));
    for ((key, a), b) in found.iter().zip(expected.values()) {
        assert!((a - b).abs() < 1e-11, "{key:?}: {a} is not {b}");
    }
}
