//! Writes to some partitions of a table under kills and rivals, with and without renaming.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::{fs, thread};

use rdd::prelude::*;
use rdd::{ErrorKind, Result, SaveOptions};

use crate::common::sorted;
use crate::files::{Files, assert_fails, let_a_day_pass, tree};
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

fn has_survived(vault: &Vault) -> bool {
    vault.changes_left.as_ref().unwrap().load(Ordering::SeqCst) > 0
}

#[test]
fn a_kill_at_any_step_leaves_the_whole_old_table_or_the_whole_new_one() {
    for renames in [false, true] {
        for mode in [Mode::Overwrite, Mode::Replace, Mode::Append] {
            let (job, mut outcomes) = (Job(mode, 1, &[2, 3, 4]), Vec::new());
            for steps in 0.. {
                let (files, vault) = new_table(renames);
                let dying = killed_after(&vault, steps);
                let result = job.run(&dying);
                let found = table(&vault);
                let is_new = found == job.apply(FIRST.sales());
                assert!(is_new || found == FIRST.sales(), "{job:?}, {steps} steps: {found:?}");
                if renames && !is_new {
                    assert_eq!(plain_files(&files), 3);
                }
                assert_eq!(result.is_ok(), is_new, "{job:?}, {steps} steps: {result:?}");
                outcomes.push(is_new);

                // Running the days again leaves nothing that other tools could trip over.
                let_a_day_pass(&files.path("t"));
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
                if has_survived(&dying) {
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
        let dying = killed_after(&vault, steps);
        let _ = Job(Mode::Replace, 1, &[2, 3]).run(&dying);
        let expected = Job(Mode::Replace, 2, &[2]).apply(table(&vault));
        let ctx = vault.context("local[1]");
        let day = ctx.parallelize([sale(2, 2, "a")], 1);
        day.save_as_json_with("vault://t/day=2", by(&[]).overwrite(true)).unwrap();
        assert_eq!(table(&vault), expected);
        if has_survived(&dying) {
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
fn a_job_that_stalls_at_any_request_removes_nothing_of_those_that_overtake_it() {
    use Mode::{Append, Overwrite, Replace};
    let (slow, quick) =
        (Job(Overwrite, 1, &[2, 4]), [Job(Append, 2, &[1, 2]), Job(Replace, 3, &[4])]);
    for (request, renames) in (0..60).flat_map(|request| [(request, false), (request, true)]) {
        let (_files, vault) = new_table(renames);
        let finish = paused(slow, &vault, request);
        let was_first = read(&vault.context("local[1]"), "vault://t") == slow.sales();
        quick.iter().for_each(|job| job.run(&vault).unwrap());
        finish().unwrap();
        let later = if was_first { &quick[..] } else { &[] };
        let expected = later.iter().fold(slow.sales(), |table, job| job.apply(table));
        assert_eq!(read(&vault.context("local[1]"), "vault://t"), expected, "{request}, {renames}");
    }
}

#[test]
fn a_job_fails_if_what_it_read_and_replaces_has_changed() {
    let by_day = || by(&["day"]);
    let day = |day| rdd::Files::new("vault://t").partition_filter("day", move |it| it == Some(day));
    let cases = [
        (day("2"), by_day().overwrite_partitions(true), Job(Mode::Append, 1, &[2]), false),
        (day("2"), by_day().overwrite_partitions(true), Job(Mode::Replace, 1, &[2]), false),
        (day("2"), by_day().overwrite_partitions(true), Job(Mode::Append, 1, &[3, 4]), true),
        (day("4"), by_day().replace_partitions("day", [4]), Job(Mode::Append, 1, &[4]), false),
        (day("2"), by_day().append(true), Job(Mode::Append, 1, &[2]), true),
        (rdd::Files::new("vault://t"), by_day().overwrite(true), Job(Mode::Append, 1, &[5]), false),
    ];
    for (input, options, rival, succeeds) in cases {
        let (_files, vault) = new_table(true);
        let ctx = vault.context("local[1]");
        // Neither a shuffle nor a checkpoint hides where the records came from.
        let rows = ctx.json_file::<Sale>(input).unwrap().repartition(1).local_checkpoint();
        rows.count().unwrap();
        rival.run(&vault).unwrap();
        let saved = rows.save_as_json_with("vault://t", options);
        if succeeds {
            saved.unwrap();
            assert!(rival.sales().iter().all(|sale| table(&vault).contains(sale)));
        } else {
            assert_fails(saved, &["vault://t/day=", "after this job had listed its input"]);
            assert_eq!(table(&vault), rival.apply(FIRST.sales()));
        }
    }
}

#[test]
fn appends_between_all_requests_of_a_reader_do_not_make_it_start_over() {
    for renames in [false, true] {
        let (_files, vault) = new_table(renames);
        Job(Mode::Append, 1, &[1, 2, 3]).run(&vault).unwrap();
        let (mut reader, appends) = (vault.clone(), Arc::new(AtomicI64::new(1)));
        let count = appends.clone();
        reader.watcher = Some(Arc::new(move |_| {
            Job(Mode::Append, count.fetch_add(1, Ordering::SeqCst) + 1, &[1, 2, 3])
                .run(&vault)
                .unwrap();
        }));
        let ctx = reader.context("local[1]");
        let listed = ctx.json_file::<Sale>("vault://t/day=?/part-*").unwrap();
        assert!(appends.load(Ordering::SeqCst) < 20);
        let ids = sorted(listed.map(|sale| sale.id).collect().unwrap());
        assert!(
            ids.len() >= 6 && ids.chunks(3).zip(0..).all(|(three, id)| three == [id; 3]),
            "{ids:?}"
        );
    }
}

#[test]
fn a_late_append_makes_the_requests_of_an_early_one() {
    let (_files, mut vault) = new_table(true);
    let log = Arc::new(std::sync::Mutex::new(Vec::new()));
    let requests = log.clone();
    vault.watcher = Some(Arc::new(move |url| requests.lock().unwrap().push(url.to_owned())));
    let counts = Vec::from_iter((1..30).map(|id| {
        Job(Mode::Append, id, &[1]).run(&vault).unwrap();
        std::mem::take(&mut *log.lock().unwrap()).len()
    }));
    assert!(counts[2..].iter().all(|&count| count == counts[2]), "{counts:?}");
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
        let has_debris =
            || tree(&files.path("t")).iter().any(|it| it.contains("day=4") || it.ends_with(".tmp"));
        Job(Mode::Append, 2, &[1]).run(&vault).unwrap();
        assert!(has_debris());

        let_a_day_pass(&files.path("t"));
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
        let is_second_file = |url: &str| {
            url.contains("day=5") || url.contains("/_rdd-staging-") && url.contains("part-00001")
        };
        vault.watcher =
            Some(Arc::new(move |url| _ = is_second_file(url).then(|| std::process::exit(9))));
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
    let (files, vault) = new_table(true);
    let gzip = by(&["day"]).append(true).compression(rdd::Compression::Gzip);
    let dying = killed_after(&vault, 4).context("local[1]");
    dying.parallelize([sale(4, 1, "a")], 1).save_as_json_with("vault://t", gzip).unwrap();
    assert_eq!(plain_files(&files), 3);
    assert!(tree(&files.path("t")).iter().any(|path| path.ends_with(".json.gz.tmp")));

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
