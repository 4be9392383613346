//! `resumable`.

mod differences;
mod format;
mod kills;
mod rivals;
mod upstream;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdd::events::Event;
use rdd::prelude::*;
use rdd::{ContextBuilder, Result};
use tempfile::TempDir;

use super::records::Tree;
use super::{data_files, files, load};
use crate::common::assert_fails;
use crate::common::example::wait_until;

/// A checkpoint folder, and a costly step that can be watched and stopped. They talk through
/// files, since what a closure captures must be the same in each run.
struct Site {
    folder: TempDir,
    warnings: Arc<Warnings>,
}

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl rdd::Listener for Warnings {
    fn on_event(&self, event: &Event) {
        if let Event::Warning(text) = event {
            self.0.lock().unwrap().push(text.clone());
        }
    }
}

impl Site {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), warnings: Arc::default() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn builder(&self, cores: usize) -> ContextBuilder {
        let builder = Context::builder().master(&format!("local[{cores}]"));
        builder.checkpoint_dir(self.path("stored")).listener(self.warnings.clone())
    }

    fn context(&self, cores: usize) -> Context {
        self.builder(cores).build().unwrap()
    }

    fn costly<T: Data>(&self, rdd: &Rdd<T>) -> Rdd<T> {
        costly(self.folder.path().into(), rdd)
    }

    /// Has the costly step of `partition` fail, the next time that it runs.
    fn fail_at(&self, partition: usize) {
        fs::write(self.path(&format!("fail-{partition}")), "").unwrap();
    }

    /// The partitions whose costly step has begun since the last call.
    fn computed(&self) -> Vec<usize> {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        fs::write(self.path("log"), "").unwrap();
        crate::common::sorted(log.lines().map(|line| line.parse().unwrap()).collect())
    }

    /// Runs a job on one core until it fails in `partition`, with all earlier ones finished.
    fn interrupt<T: Data>(&self, partition: usize, job: impl Fn(&Context) -> Rdd<T>) {
        self.fail_at(partition);
        assert_fails(self.costly(&job(&self.context(1))).resumable("job"), &["interrupted"]);
        self.computed();
    }

    /// The records of a later run of that job.
    fn finish<T: Data>(&self, cores: usize, job: impl Fn(&Context) -> Rdd<T>) -> Result<Vec<T>> {
        self.costly(&job(&self.context(cores))).resumable("job")?.collect()
    }

    fn warnings(&self) -> String {
        std::mem::take(&mut *self.warnings.0.lock().unwrap()).join("\n")
    }

    fn stored(&self) -> Vec<PathBuf> {
        files(self.path("stored"))
    }
}

fn costly<T: Data>(folder: PathBuf, rdd: &Rdd<T>) -> Rdd<T> {
    rdd.map_partitions_with_index(rdd::capture!([folder] move |partition, records| {
        let mut log = File::options().create(true).append(true).open(folder.join("log")).unwrap();
        log.write_all(format!("{partition}\n").as_bytes()).unwrap();
        while folder.join(format!("hold-{partition}")).exists() {
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(fs::remove_file(folder.join(format!("fail-{partition}"))).is_err(), "interrupted");
        records
    }))
}

/// The partitions that have a receipt among these files.
fn finished(files: impl IntoIterator<Item: AsRef<std::path::Path>>) -> BTreeSet<usize> {
    let partition = |name: &str| name.strip_prefix("_finished-")?[..5].parse().ok();
    files.into_iter().filter_map(|it| partition(it.as_ref().file_name()?.to_str()?)).collect()
}

fn numbers(ctx: &Context) -> Rdd<i64> {
    ctx.range(0..100, 5)
}

#[test]
fn a_later_run_computes_only_the_rest_and_then_nothing() -> Result<()> {
    let site = Site::new();
    site.interrupt(3, numbers);
    let ctx = site.context(2);
    assert!(ctx.load_checkpoint::<i64>("job")?.is_none() && ctx.list_checkpoints()?.is_empty());
    ctx.remove_checkpoint_debris(Duration::ZERO)?;

    for expected in [&[3, 4][..], &[]] {
        assert_eq!(site.finish(2, numbers)?, Vec::from_iter(0..100));
        assert_eq!(site.computed(), expected);
    }
    assert_eq!(load::<i64>(&ctx, "job")?, Vec::from_iter(0..100));
    assert_eq!((site.stored().len(), site.warnings()), (5 + 2, String::new()));
    Ok(())
}

#[test]
fn deleting_or_replacing_it_leaves_nothing_of_the_work() -> Result<()> {
    let site = Site::new();
    fs::write(site.path("input"), "a\nb\n")?;
    let job = |ctx: &Context| ctx.text_file(site.path("input")).unwrap().repartition(3);
    let ctx = site.context(2);
    site.interrupt(1, job);
    assert!(ctx.delete_checkpoint("job")?);
    assert_eq!(site.stored(), [""; 0].map(PathBuf::from));

    site.interrupt(1, job);
    drop(ctx.range(0..1, 1).checkpoint_as("job")?);
    assert_eq!(site.stored().len(), 2);
    assert_fails(site.finish(2, job), &["checkpoint_as", "delete_checkpoint"]);
    Ok(())
}

#[test]
fn files_are_cut_as_in_the_first_run_whatever_the_cores() -> Result<()> {
    let lines = Vec::from_iter((0..40_000).map(|n| format!("{n:099}")));
    type Read = fn(&Context, PathBuf) -> Result<Rdd<String>>;
    let sources: [(&str, Read); 2] = [
        ("text", |ctx, path| ctx.text_file(path)),
        ("parquet", |ctx, path| ctx.parquet_file(path)),
    ];
    for (format, read) in sources {
        let site = Site::new();
        let input = site.context(2).parallelize(lines.clone(), 12);
        match format {
            "text" => input.save_as_text_file(site.path("input"))?,
            _ => input.save_as_parquet(site.path("input"))?,
        }
        let job = |ctx: &Context| read(ctx, site.path("input")).unwrap();
        let shuffled = |ctx: &Context| job(ctx).sort_by(String::clone);
        assert_eq!([3, 2].map(|cores| job(&site.context(cores)).num_partitions()), [3, 2]);

        // The last partition waits, so that the others finish.
        site.fail_at(2);
        fs::write(site.path("hold-2"), "")?;
        std::thread::scope(|scope| {
            let run = scope.spawn(|| site.finish(3, shuffled));
            wait_until(|| site.path("stored").exists() && receipts(&site) == 2);
            fs::remove_file(site.path("hold-2")).unwrap();
            assert_fails(run.join().unwrap(), &["interrupted"]);
        });
        site.computed();
        for (cores, expected) in [(2, &[2][..]), (4, &[])] {
            assert!(site.finish(cores, shuffled)? == lines, "{format}");
            assert_eq!(site.computed(), expected, "{format}");
        }
        site.context(2).delete_checkpoint("job")?;
        assert_eq!(job(&site.context(2)).num_partitions(), 2);
    }
    Ok(())
}

fn receipts(site: &Site) -> usize {
    finished(site.stored()).len()
}

#[test]
fn a_partition_whose_file_or_receipt_is_damaged_is_computed_again() -> Result<()> {
    let site = Site::new();
    site.interrupt(4, numbers);
    let parts = data_files(site.path("stored"));
    fs::remove_file(&parts[0])?;
    fs::write(&parts[1], "PAR1")?;
    let mut receipts = site.stored().into_iter().filter(|it| finished([it]).contains(&3));
    fs::write(receipts.next().unwrap(), "{}\n{}\n")?;
    assert_eq!(site.finish(2, numbers)?, Vec::from_iter(0..100));
    assert_eq!(site.computed(), [0, 1, 3, 4]);
    assert!(site.warnings().contains("3 finished partitions are missing or damaged"));
    Ok(())
}

#[test]
fn any_records_and_no_partitions_are_stored() -> Result<()> {
    let site = Site::new();
    let trees = |ctx: &Context| ctx.parallelize([Tree::Empty, Tree::Empty], 3);
    site.interrupt(2, trees);
    assert_eq!(site.finish(2, trees)?, [Tree::Empty, Tree::Empty]);

    // Typed columns cannot tell the last from the first, so the whole is stored again as bytes.
    let (site, options) = (Site::new(), [None, Some(Some(1)), Some(None)]);
    let job = |ctx: &Context| ctx.parallelize(options, 3);
    site.interrupt(2, job);
    assert_eq!((site.finish(2, job)?, site.computed()), (options.to_vec(), vec![2]));

    for _ in 0..2 {
        assert_eq!(site.context(1).empty_rdd::<i64>().resumable("none")?.count()?, 0);
    }
    Ok(())
}

#[test]
fn every_run_gives_the_hash_partitioner_back() -> Result<()> {
    let site = Site::new();
    for _ in 0..2 {
        let pairs = numbers(&site.context(2)).map(|n| (n % 7, n)).reduce_by_key(|a, b| a + b);
        let stored = pairs.resumable("job")?;
        assert!(stored.partitioner().is_some() && stored.is_checkpointed());
        assert_eq!(stored.lookup(&3)?, [(3..100).step_by(7).sum::<i64>()]);
    }
    Ok(())
}
