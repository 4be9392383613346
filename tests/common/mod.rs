//! Contexts and assertions that the test binaries share.
#![allow(dead_code, reason = "each test binary uses its own part of this")]

pub mod example;

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd::prelude::*;
use rdd::{ContextBuilder, Result};

/// A budget under which every shuffle, and nearly every operator, goes to disk.
pub const TINY_BUDGET: u64 = 64;

/// Two threads, whatever the environment says.
pub fn threads() -> ContextBuilder {
    Context::builder().master("local[2]")
}

/// Two executor processes with one core each.
///
/// An executor runs the test again up to this context, so build it before anything else.
pub fn processes() -> ContextBuilder {
    Context::builder().master("local-cluster[2,1]")
}

pub fn local() -> Context {
    threads().check_captures(true).build().unwrap()
}

/// Runs `test` across processes, and then on threads.
pub fn everywhere(test: impl Fn(&Context) -> Result<()>) {
    #[cfg(feature = "cluster")]
    test(&processes().build().unwrap()).expect("across processes");
    test(&local()).expect("on threads");
}

/// Runs `test` under each shuffle manager: with the default budget, and with one that spills.
pub fn with_each_shuffle(builder: fn() -> ContextBuilder, test: impl Fn(&Context) -> Result<()>) {
    type Choose = fn(ContextBuilder) -> ContextBuilder;
    let managers: &[(&str, Choose)] = &[
        ("sort", |builder| builder.shuffle(rdd::shuffle::SortShuffle)),
        #[cfg(feature = "shuffle-hash")]
        ("hash", |builder| builder.shuffle(rdd::shuffle::HashShuffle)),
    ];
    for (name, choose) in managers {
        test(&choose(builder()).build().unwrap()).unwrap_or_else(|error| panic!("{name}: {error}"));
        let spilling = choose(builder()).memory(TINY_BUDGET).build().unwrap();
        test(&spilling).unwrap_or_else(|error| panic!("{name}, spilling: {error}"));
    }
}

/// Counts the tasks that compute a portion of a divided partition.
#[derive(Default)]
pub struct Portions(AtomicUsize);

impl Portions {
    /// Those since it was last asked.
    pub fn count(&self) -> usize {
        self.0.swap(0, Ordering::Relaxed)
    }
}

impl rdd::Listener for Portions {
    fn on_event(&self, event: &rdd::events::Event) {
        if let rdd::events::Event::TaskStarted(task) = event {
            self.0.fetch_add(task.portion.is_some().into(), Ordering::Relaxed);
        }
    }
}

pub fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

/// Asserts that `result` is an error whose message has all of `parts`.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.expect_err("expected an error").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
