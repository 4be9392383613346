//! Contexts with a small budget and a scratch folder to look into, and tests in child processes.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rdd::ContextBuilder;
use rdd::prelude::*;
use tempfile::TempDir;

use crate::common::threads;

pub const TINY: u64 = 64 << 10;
pub const AMPLE: u64 = 1 << 30;

/// A context with a scratch folder of its own.
pub struct Bounded {
    pub ctx: Context,
    pub scratch: TempDir,
}

impl Bounded {
    pub fn new(memory: u64) -> Self {
        Self::with(threads().memory(memory))
    }

    pub fn with(builder: ContextBuilder) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let ctx = builder.scratch_dir(scratch.path()).build().unwrap();
        Self { ctx, scratch }
    }

    /// One context for each shuffle manager that keeps its files in the scratch folder.
    pub fn with_each_shuffle(memory: u64) -> impl Iterator<Item = Self> {
        let builder = || threads().memory(memory);
        let builders = [
            builder().shuffle(rdd::shuffle::SortShuffle::new()),
            #[cfg(feature = "shuffle-hash")]
            builder().shuffle(rdd::shuffle::HashShuffle::new()),
        ];
        builders.into_iter().map(Self::with)
    }

    pub fn spilled(&self) -> u64 {
        self.last_job().unwrap().spilled_bytes
    }

    pub fn files(&self) -> Vec<PathBuf> {
        files_below(self.scratch.path())
    }

    /// What is dropped is deleted in the background.
    pub fn wait_for_no_files(&self) {
        let start = Instant::now();
        while !self.files().is_empty() {
            assert!(start.elapsed() < Duration::from_secs(60), "left: {:?}", self.files());
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Deref for Bounded {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.ctx
    }
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let files = |path: PathBuf| {
        if path.is_dir() { files_below(&path) } else { vec![path] }
    };
    entries(folder).into_iter().flat_map(files).collect()
}

/// Counts how many records a closure has computed.
#[derive(Clone, Default)]
pub struct Computed(Arc<AtomicUsize>);

impl Computed {
    /// `count` records of about 100 bytes, with distinct keys in no order.
    pub fn records(&self, ctx: &Context, count: usize, slices: usize) -> Rdd<(i64, String)> {
        let computed = self.0.clone();
        ctx.range(0..count as i64, slices).map(move |n| {
            computed.fetch_add(1, Ordering::Relaxed);
            record(n)
        })
    }

    /// The count since the last call.
    pub fn take(&self) -> usize {
        self.0.swap(0, Ordering::Relaxed)
    }
}

pub fn record(n: i64) -> (i64, String) {
    let key = n.wrapping_mul(0x2545_f491_4f6c_dd1d);
    (key, format!("{key:020}{:020}{n:08}", key.rotate_left(17)))
}

const IN_CHILD: &str = "ENGINE_TEST_CHILD";

pub fn is_child() -> bool {
    env::var_os(IN_CHILD).is_some()
}

/// Runs the calling test again, alone in a process, after the shell commands `limits`.
pub fn this_test(limits: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-ec", &format!("{limits}\nexec \"$0\" \"$@\"")])
        .arg(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(IN_CHILD, "1");
    command
}

/// Runs `test` as the only one of a process that is under `limits`.
pub fn in_child(limits: &str, test: impl FnOnce()) {
    if is_child() {
        return test();
    }
    let output = this_test(limits).output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    let text = String::from_utf8_lossy(&text);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}
