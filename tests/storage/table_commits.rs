//! Writes to some partitions of a table under kills and rivals, with and without renaming.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use rand::{RngExt, SeedableRng};
use rdd::prelude::*;
use rdd::{ErrorKind, Result, SaveOptions};

use crate::common::sorted;
use crate::files::{Files, tree};
use crate::own_store::Vault;
use crate::tables::{Sale, by, sale};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Overwrite,
    Replace,
    Append,
}

/// A job that writes one record with its id to each of its days.
#[derive(Clone, Copy, Debug)]
struct Job(Mode, i64, &'static [u32]);

const FIRST: Job = Job(Mode::Overwrite, 0, &[1, 2, 3]);

impl Job {
    fn sales(self) -> Vec<Sale> {
        self.2.iter().map(|&day| sale(day, self.1, "a")).collect()
    }

    fn run(self, vault: &Vault) -> Result<()> {
        let options = SaveOptions::default()
            .overwrite(self.0 == Mode::Overwrite)
            .overwrite_partitions(self.0 == Mode::Replace)
            .append(self.0 == Mode::Append);
        let ctx = vault.context("local[1]");
        ctx.parallelize(self.sales(), 2)
            .save_as_json_with("vault://t", options.partition_by(["day"]))
    }

    /// The model: the table after this job.
    fn apply(self, mut table: Vec<Sale>) -> Vec<Sale> {
        table.retain(|sale| match self.0 {
            Mode::Overwrite => false,
            Mode::Replace => !self.2.contains(&sale.day),
            Mode::Append => true,
        });
        sorted([table, self.sales()].concat())
    }
}

fn new_table(renames: bool) -> (Files, Vault) {
    let files = Files::quick();
    let mut vault = Vault::new(&files);
    vault.renames = renames;
    FIRST.run(&vault).unwrap();
    (files, vault)
}

fn read(ctx: &Context, files: impl rdd::ToFiles) -> Vec<Sale> {
    match ctx.json_file(files) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        rdd => sorted(rdd.unwrap().collect().unwrap()),
    }
}

/// The table, which must be the same by every way of reading it.
fn table(vault: &Vault) -> Vec<Sale> {
    let ctx = vault.context("local[1]");
    let whole = read(&ctx, "vault://t");
    assert_eq!(read(&ctx, "vault://t/day=*/*.json"), whole);
    let by_folder = (1..6).flat_map(|day| read(&ctx, format!("vault://t/day={day}")));
    assert_eq!(Vec::from_iter(by_folder), whole);
    let by_filter = (1..6).flat_map(|day| {
        let is_day = move |value: Option<&str>| value == Some(&day.to_string());
        read(&ctx, rdd::Files::new("vault://t").partition_filter("day", is_day))
    });
    assert_eq!(Vec::from_iter(by_filter), whole);
    whole
}

/// What a tool that knows nothing of the markers finds.
fn plain_files(files: &Files) -> usize {
    tree(&files.path("t")).iter().filter(|path| path.ends_with(".json")).count()
}

fn killed_after(vault: &Vault, changes: i64) -> Vault {
    let mut vault = vault.clone();
    vault.changes_left = Some(Arc::new(AtomicI64::new(changes)));
    vault
}

#[test]
fn a_kill_at_any_step_leaves_the_whole_old_table_or_the_whole_new_one() {
    for renames in [false, true] {
        for mode in [Mode::Overwrite, Mode::Replace, Mode::Append] {
            let (job, mut outcomes) = (Job(mode, 1, &[2, 3, 4]), Vec::new());
            for steps in 0.. {
                let (files, vault) = new_table(renames);
                let result = job.run(&killed_after(&vault, steps));
                let found = table(&vault);
                let is_new = found == job.apply(FIRST.sales());
                assert!(is_new || found == FIRST.sales(), "{job:?}, {steps} steps: {found:?}");
                if renames && !is_new {
                    assert_eq!(plain_files(&files), 3);
                }
                outcomes.push(is_new);

                // Running the days again leaves nothing that other tools could trip over.
                let again = Job(Mode::Replace, 2, job.2);
                again.run(&vault).unwrap();
                let expected = again.apply(found);
                assert_eq!(
                    read(&vault.context("local[1]"), "vault://t"),
                    expected,
                    "{job:?}, {steps} steps"
                );
                let mut left = tree(&files.path("t"));
                left.retain(|path| fs::metadata(files.path("t").join(path)).unwrap().len() > 0);
                assert_eq!(left.len(), expected.len(), "{job:?}, {steps} steps: {left:?}");
                if result.is_ok() {
                    break;
                }
            }
            assert!(outcomes.is_sorted() && !outcomes[0] && outcomes[outcomes.len() - 2]);
        }
    }
}

#[test]
fn a_first_write_that_is_killed_reads_as_missing_under_any_filter() {
    for renames in [false, true] {
        let files = Files::quick();
        let mut vault = Vault::new(&files);
        vault.renames = renames;
        Job(Mode::Append, 1, &[1, 2]).run(&killed_after(&vault, 3)).unwrap_err();
        let none = rdd::Files::new("vault://t").partition_filter("day", |_| false);
        let error = vault.context("local[1]").text_file(none).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
}

#[test]
fn a_write_to_one_folder_of_a_table_follows_the_tables_last_commit() {
    for steps in 0.. {
        let (_files, vault) = new_table(true);
        let result = Job(Mode::Replace, 1, &[2, 3]).run(&killed_after(&vault, steps));
        let expected = Job(Mode::Replace, 2, &[2]).apply(table(&vault));
        let ctx = vault.context("local[1]");
        let day = ctx.parallelize([sale(2, 2, "a")], 1);
        day.save_as_json_with("vault://t/day=2", by(&[]).overwrite(true)).unwrap();
        assert_eq!(table(&vault), expected);
        if result.is_ok() {
            break;
        }
    }
}

/// Starts a job, and stops it before its request of this number. The function lets it finish.
fn paused(job: Job, vault: &Vault, request: i64) -> impl FnOnce() -> Result<()> + use<> {
    let (mut vault, left) = (vault.clone(), AtomicI64::new(request));
    let ((stopped, has_stopped), resume) = (mpsc::channel(), Arc::new(Barrier::new(2)));
    let gate = resume.clone();
    vault.watcher = Some(Arc::new(move |_| {
        if left.fetch_sub(1, Ordering::SeqCst) == 0 {
            stopped.send(()).unwrap();
            gate.wait();
        }
    }));
    let thread = thread::spawn(move || job.run(&vault));
    let is_waiting = has_stopped.recv().is_ok();
    move || {
        if is_waiting {
            resume.wait();
        }
        thread.join().unwrap()
    }
}

#[test]
fn two_jobs_at_once_take_effect_as_if_one_came_after_the_other() {
    use Mode::{Append, Overwrite, Replace};
    let rivals = [
        (Job(Replace, 1, &[1, 4]), Job(Replace, 2, &[2, 5]), true),
        (Job(Replace, 1, &[1, 4]), Job(Append, 2, &[2, 5]), true),
        (Job(Append, 1, &[2, 4]), Job(Append, 2, &[2, 4]), true),
        (Job(Replace, 1, &[1, 2, 4]), Job(Replace, 2, &[2, 4, 5]), false),
        (Job(Replace, 1, &[2, 4]), Job(Replace, 2, &[2, 4]), false),
        (Job(Replace, 1, &[2, 4]), Job(Append, 2, &[2, 4, 5]), false),
        (Job(Overwrite, 1, &[2, 4]), Job(Replace, 2, &[2, 5]), false),
        (Job(Overwrite, 1, &[2, 4]), Job(Append, 2, &[2, 5]), false),
    ];
    let mut random = rand_pcg::Pcg64::seed_from_u64(15);
    for (mut a, mut b, both_succeed) in rivals.repeat(25) {
        if random.random() {
            (a, b) = (b, a);
        }
        let (renames, stops) = (random.random(), [(); 2].map(|()| random.random_range(0..80)));
        let (_files, vault) = new_table(renames);
        let waiting = [paused(a, &vault, stops[0]), paused(b, &vault, stops[1])];
        let results = waiting.map(|finish| finish());

        let story = format!("{a:?}, {b:?}, renames: {renames}, stops: {stops:?}, {results:?}");
        let winners = [a, b].into_iter().zip(&results).filter(|(_, result)| result.is_ok());
        let winners = winners.map(|(job, _)| job);
        assert!(!both_succeed || winners.clone().count() == 2, "{story}");
        let forwards = winners.clone().fold(FIRST.sales(), |table, job| job.apply(table));
        let backwards = winners.rfold(FIRST.sales(), |table, job| job.apply(table));
        let found = read(&vault.context("local[1]"), "vault://t");
        assert!(found == forwards || found == backwards, "{story}: {found:?}");
    }
}

#[test]
fn an_overwrite_that_a_later_job_has_completed_and_changed_still_succeeds() {
    let (first, second) = (Job(Mode::Overwrite, 1, &[2, 4]), Job(Mode::Replace, 2, &[2]));
    for request in 15..35 {
        let (_files, vault) = new_table(true);
        let finish = paused(first, &vault, request);
        let before = read(&vault.context("local[1]"), "vault://t");
        if before == first.sales() {
            second.run(&vault).unwrap();
            finish().unwrap();
            assert_eq!(read(&vault.context("local[1]"), "vault://t"), second.apply(before));
        } else {
            finish().unwrap();
        }
    }
}

#[test]
fn a_commit_in_the_midst_of_a_listing_is_seen_whole_or_not_at_all() {
    let job = Job(Mode::Append, 1, &[1, 2, 3]);
    for request in 0..8 {
        let (_files, vault) = new_table(false);
        let (mut reader, left) = (vault.clone(), AtomicI64::new(request));
        reader.watcher = Some(Arc::new(move |_| {
            if left.fetch_sub(1, Ordering::SeqCst) == 0 {
                job.run(&vault).unwrap();
            }
        }));
        let by_level = rdd::Files::new("vault://t/day=?/part-*");
        let found = read(&reader.context("local[1]"), by_level);
        assert!(found == FIRST.sales() || found == job.apply(FIRST.sales()), "{found:?}");
    }
}

#[test]
fn what_a_killed_append_left_goes_after_a_day() {
    for renames in [false, true] {
        let (files, vault) = new_table(renames);
        Job(Mode::Append, 1, &[4, 5]).run(&killed_after(&vault, 3)).unwrap_err();
        let has_debris = || tree(&files.path("t")).iter().any(|path| path.contains("day=4"));
        Job(Mode::Append, 2, &[1]).run(&vault).unwrap();
        assert!(has_debris());

        for path in tree(&files.path("t")) {
            let file = fs::File::options().write(true).open(files.path("t").join(path)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(25 * 60 * 60)).unwrap();
        }
        Job(Mode::Append, 3, &[1]).run(&vault).unwrap();
        assert!(!has_debris());
        assert_eq!(table(&vault).len(), 5);
    }
}

/// Runs itself again, as the job that dies.
#[test]
#[cfg(target_os = "linux")]
fn what_a_killed_append_left_goes_at_once_on_the_same_machine() {
    let append = Job(Mode::Append, 1, &[4, 5]);
    if let Ok(root) = std::env::var("CHILD_DIES_IN") {
        let mut vault = Vault::at(root);
        vault.renames = std::env::var("CHILD_RENAMES").unwrap() == "true";
        vault.watcher =
            Some(Arc::new(|url| _ = url.contains("day=5").then(|| std::process::exit(9))));
        return append.run(&vault).unwrap();
    }
    for renames in [false, true] {
        let (files, vault) = new_table(renames);
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.arg("goes_at_once_on_the_same_machine").env("CHILD_DIES_IN", files.path(""));
        let output = child.env("CHILD_RENAMES", renames.to_string()).output().unwrap();
        assert_eq!(output.status.code(), Some(9));
        let parts = || tree(&files.path("t")).iter().filter(|path| path.contains("part-")).count();
        assert_eq!(parts(), 4);
        append.run(&vault).unwrap();
        assert_eq!((parts(), table(&vault)), (5, append.apply(FIRST.sales())));
    }
}

#[test]
fn files_that_are_committed_but_not_moved_in_keep_their_names_and_can_move_under_a_reader() {
    let (_files, vault) = new_table(true);
    let gzip = by(&["day"]).append(true).compression(rdd::Compression::Gzip);
    let dying = killed_after(&vault, 4).context("local[1]");
    let result = dying.parallelize([sale(4, 1, "a")], 1).save_as_json_with("vault://t", gzip);
    crate::files::assert_fails(result, &["committed, but not tidied"]);

    let ctx = vault.context("local[1]");
    let listed = ctx.json_file::<Sale>("vault://t/day=4").unwrap();
    assert_eq!(listed.collect().unwrap(), [sale(4, 1, "a")]);
    Job(Mode::Append, 2, &[5]).run(&vault).unwrap();
    assert_eq!(listed.collect().unwrap(), [sale(4, 1, "a")]);
}

#[test]
fn many_jobs_write_and_read_one_new_table_at_once() {
    for renames in [false, true] {
        let files = Files::quick();
        let mut vault = Vault::new(&files);
        vault.renames = renames;
        let write_and_read = |days: &'static [u32]| {
            let ctx = vault.context("local[1]");
            let mut expected = Vec::new();
            for (id, mode) in (0..).zip([Mode::Replace, Mode::Append].repeat(4)) {
                let job = Job(mode, id, days);
                job.run(&vault).unwrap();
                expected = job.apply(expected);
                let own = |day: Option<&str>| days.contains(&day.unwrap().parse().unwrap());
                let own = rdd::Files::new("vault://t").partition_filter("day", own);
                assert_eq!(read(&ctx, own), expected);
            }
        };
        thread::scope(|scope| {
            for days in [&[1, 2], &[3, 4], &[5, 6], &[7, 8], &[9, 10]] {
                scope.spawn(|| write_and_read(days));
            }
        });
    }
}
