//! What is asked of a store that is not local: ahead of need, once, and no more than is used.

use std::io::Read;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use rdd::prelude::*;
use rdd::storage::{CheckpointStorage, ObjectInfo, ObjectWriter};
use rdd::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::files::{Files, assert_fails, gzip};
use crate::own_store::Vault;

/// Notes each read.
#[derive(Clone, Serialize, Deserialize)]
struct Far {
    vault: Vault,
    #[serde(skip)]
    reads: Arc<(Mutex<Vec<Request>>, Condvar)>,
    /// A read of the first kind waits until one of the second has begun.
    #[serde(skip)]
    waits: Option<[Kind; 2]>,
    #[serde(skip)]
    has_timed_out: Arc<AtomicBool>,
}

type Request = (ObjectInfo, Range<u64>);
type Kind = fn(&Request) -> bool;

impl Far {
    fn new(files: &Files) -> Self {
        Self {
            vault: Vault::new(files),
            reads: Arc::default(),
            waits: None,
            has_timed_out: Arc::default(),
        }
    }

    fn context(&self, threads: usize, memory: u64) -> Context {
        let builder = Context::builder().master(&format!("local[{threads}]")).memory(memory);
        builder
            .checkpoint_dir("vault://checkpoints")
            .storage("vault://", self.clone())
            .build()
            .unwrap()
    }

    /// Those since the last call.
    fn reads(&self) -> Vec<Request> {
        std::mem::take(&mut self.reads.0.lock().unwrap())
    }

    fn bytes(&self) -> u64 {
        self.reads().iter().map(|(_, range)| range.end - range.start).sum()
    }
}

impl CheckpointStorage for Far {
    fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let (reads, changed) = &*self.reads;
        let mut reads = reads.lock().unwrap();
        let request = (object.clone(), range.clone());
        reads.push(request.clone());
        changed.notify_all();
        if let Some([_, other]) = self.waits.filter(|[own, _]| own(&request)) {
            let is_alone = |reads: &mut Vec<Request>| !reads.iter().any(other);
            let waited = changed.wait_timeout_while(reads, Duration::from_secs(60), is_alone);
            if waited.unwrap().1.timed_out() {
                self.has_timed_out.store(true, Ordering::Relaxed);
                return Err(Error::other("nothing was read ahead"));
            }
        }
        match object.url.contains("forbidden") {
            true => Err(Error::other(format!("{} is forbidden", object.url))),
            false => self.vault.open(object, range),
        }
    }

    fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        self.vault.head(url)
    }

    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>> {
        self.vault.list(folder, wanted)
    }

    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>> {
        self.vault.create(url)
    }

    fn delete(&self, url: &str) -> Result<()> {
        self.vault.delete(url)
    }
}

const AMPLE: u64 = 1 << 30;

/// A rising number, and 100 bytes that do not compress.
fn row(number: i64) -> (i64, String) {
    let word = |salt: i64| (number * 7 + salt).wrapping_mul(0x2545_f491_4f6c_dd1d);
    (number, (0..6).map(|salt| format!("{:016x}", word(salt))).collect())
}

fn save_one_file(files: &Files, rows: i64, memory: u64) -> u64 {
    let ctx = Context::builder().master("local[1]").memory(memory).build().unwrap();
    ctx.range(0..rows, 1).map(row).save_as_parquet(files.path("one")).unwrap();
    std::fs::metadata(files.path("one/part-00000.parquet")).unwrap().len()
}

#[test]
fn later_files_are_fetched_meanwhile_and_each_once() {
    let files = Files::new();
    files.ctx.range(0..40, 40).save_as_text_file(files.path("text")).unwrap();
    files.ctx.range(0..40, 40).save_as_parquet(files.path("table")).unwrap();
    let waits: [Kind; 2] = [|it| it.0.url.contains("00000"), |it| it.0.url.contains("00005")];
    let far = Far { waits: Some(waits), ..Far::new(&files) };
    let ctx = far.context(1, AMPLE);
    let sources = [ctx.json_file::<i64>("vault://text"), ctx.parquet_file("vault://table")];
    for numbers in sources {
        assert_eq!(numbers.unwrap().collect().unwrap(), Vec::from_iter(0..40));
        assert_eq!(far.reads().len(), 40);
    }
}

#[test]
fn the_columns_of_later_files_are_fetched_meanwhile() {
    fn is_column_of(name: &str, (object, range): &Request) -> bool {
        object.url.contains(name) && range.end < object.size
    }
    let files = Files::new();
    files.ctx.range(0..40_000, 5).map(row).save_as_parquet(files.path("table")).unwrap();
    let waits: [Kind; 2] = [|it| is_column_of("00003", it), |it| is_column_of("00004", it)];
    let far = Far { waits: Some(waits), ..Far::new(&files) };
    let rows = far.context(1, AMPLE).parquet_file::<(i64, String)>("vault://table").unwrap();
    assert!(rows.collect().unwrap().into_iter().eq((0..40_000).map(row)));
    // A footer and the columns of each.
    assert_eq!(far.reads().len(), 10);
}

#[test]
fn a_cancelled_task_does_not_wait_for_its_request() {
    let files = Files::new();
    files.write("stuck", "a\n");
    files.write("free", "b\n");
    let waits: [Kind; 2] = [|it| it.0.url.contains("stuck"), |it| it.0.url.contains("free")];
    let far = Far { waits: Some(waits), ..Far::new(&files) };
    let ctx = far.context(1, AMPLE);
    let stuck = ctx.text_file("vault://stuck").unwrap();
    std::thread::scope(|scope| {
        let job = scope.spawn(|| stuck.count());
        let (reads, changed) = &*far.reads;
        drop(changed.wait_while(reads.lock().unwrap(), |reads| reads.is_empty()));
        ctx.cancel_all_jobs();
        assert_fails(job.join().unwrap(), &["cancel"]);
    });
    // The only thread is free again while the first request still waits for this one.
    assert_eq!(ctx.text_file("vault://free").unwrap().collect().unwrap(), ["b"]);
    assert!(!far.has_timed_out.load(Ordering::Relaxed));
}

#[test]
fn what_is_fetched_in_vain_is_little_and_fails_nothing() {
    let files = Files::quick();
    for number in 0..200 {
        let name = if [2, 3].contains(&number) { "-forbidden" } else { "" };
        files.write(&format!("in/{number:03}{name}"), format!("{number}\n"));
    }
    let far = Far::new(&files);
    let ctx = far.context(1, AMPLE);
    let lines = ctx.text_file("vault://in").unwrap();
    assert_eq!(lines.take(2).unwrap(), ["0", "1"]);
    assert!(far.reads().len() < 40);
    assert_fails(lines.count(), &["002-forbidden"]);
}

#[test]
fn what_is_ahead_fits_the_budget() {
    let files = Files::new();
    for number in 0..40 {
        files.write(&format!("in/{number:02}"), vec![number; 1 << 20]);
    }
    let far = Far::new(&files);
    let (ctx, reads) = (far.context(1, 32 << 20), far.reads.clone());
    let contents = ctx.binary_files("vault://in").unwrap();
    let ahead = contents.map(move |(_, bytes)| reads.0.lock().unwrap().len() - bytes[0] as usize);
    assert!(ahead.max().unwrap() <= Some(10));
}

#[test]
fn large_files_come_whole_under_any_budget() {
    let files = Files::new();
    let text: String = (0..60_000).map(|number| row(number).1 + "\n").collect();
    files.write("text/a", &text);
    files.write("text/b.gz", gzip(&text[..97 * 6000]));
    save_one_file(&files, 60_000, AMPLE);
    for memory in [1 << 20, AMPLE] {
        let ctx = Far::new(&files).context(3, memory);
        let lines = ctx.text_file("vault://text").unwrap().collect().unwrap();
        assert!(lines.iter().eq(text.lines().chain(text.lines().take(6000))));
        // It has one row group, which is cut.
        let rows = ctx.parquet_file::<(i64, String)>("vault://one").unwrap();
        assert_eq!(rows.num_partitions(), 2);
        assert!(rows.checkpoint().unwrap().collect().unwrap().into_iter().eq((0..60_000).map(row)));
    }
}

#[test]
fn a_footer_is_fetched_once_and_a_range_fetches_its_share() {
    let files = Files::new();
    let size = save_one_file(&files, 100_000, 32 << 20);
    let far = Far::new(&files);
    let ctx = far.context(2, AMPLE);
    let rows = ctx.parquet_file::<(i64, String)>("vault://one").unwrap();
    assert_eq!((rows.num_partitions(), rows.count().unwrap()), (3, 100_000));
    assert_eq!(far.reads().iter().filter(|(_, range)| range.end == size).count(), 1);

    let within = |range: Range<i64>| {
        let rows = ctx.parquet_file::<(i64, String)>(
            rdd::Files::new("vault://one").column_range("_1", range.clone()),
        );
        let expected = range.filter(|number| (0..100_000).contains(number)).map(row);
        assert!(rows.unwrap().collect().unwrap().into_iter().eq(expected));
        far.bytes()
    };
    assert!(within(-9..0) <= 16 << 10);
    // A row group has over a third of the file.
    let bytes = within(30_000..30_010);
    assert!(bytes < size / 4, "{bytes} of {size}");
}
