//! The commit of a sink under kills, rivals and late tasks, in stores with and without renaming.

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use rdd::prelude::*;

use crate::files::{Files, assert_fails, let_a_day_pass, names, overwrite, tree};
use crate::own_store::Vault;

/// Empty only if the folder reads as missing.
fn numbers(ctx: &Context, url: &str) -> Vec<i64> {
    match ctx.text_file_map(url, |line| line.parse().unwrap()) {
        Err(error) if error.kind() == rdd::ErrorKind::NotFound => Vec::new(),
        rdd => {
            let numbers = rdd.unwrap().collect().unwrap();
            assert!(!numbers.is_empty(), "{url} reads as an empty result");
            numbers
        }
    }
}

#[test]
fn a_kill_at_any_step_leaves_the_old_data_or_the_new() {
    for (renames, old) in [(false, 0..0), (false, 0..6), (true, 0..0), (true, 0..6)] {
        let files = Files::new();
        let mut vault = Vault::new(&files);
        vault.renames = renames;
        let ctx = vault.context("local[1]");
        let mut outcomes = Vec::new();
        for steps in 0.. {
            let url = format!("vault://{steps}");
            if !old.is_empty() {
                ctx.range(old.start..3, 3).save_as_text_file(&url).unwrap();
                files.write(&format!("{steps}/sub/folder"), "3\n4\n5\n");
            }
            vault.changes_left = Some(Arc::new(AtomicI64::new(steps)));
            let result = vault
                .context("local[1]")
                .range(10..14, 2)
                .save_as_text_file_with(&url, overwrite());

            let found = numbers(&ctx, &url);
            let is_new = found == [10, 11, 12, 13];
            assert!(
                is_new || found == Vec::from_iter(old.clone()),
                "{found:?} after {steps} steps"
            );
            assert_eq!(numbers(&ctx, &format!("{url}/*")), found);
            assert_eq!(result.is_ok(), is_new, "{result:?} after {steps} steps");
            outcomes.push(is_new);

            // Debris is no data, and a write clears it away once it is a day old.
            let_a_day_pass(&files.path(&steps.to_string()));
            let options = rdd::SaveOptions::default().overwrite(!found.is_empty());
            ctx.range(20..22, 1).save_as_text_file_with(&url, options).unwrap();
            assert_eq!(numbers(&ctx, &url), [20, 21]);
            let left = tree(&files.path(&steps.to_string()));
            assert_eq!(left.len(), 2, "{left:?} after {steps} steps");
            if vault.changes_left.as_ref().unwrap().load(Ordering::SeqCst) > 0 {
                break;
            }
        }
        assert!(outcomes.is_sorted() && !outcomes[0] && outcomes[outcomes.len() - 2]);
    }
}

#[test]
fn of_two_jobs_that_write_one_folder_one_whole_result_stands() {
    for (renames, replace) in [(false, false), (false, true), (true, false), (true, true)].repeat(5)
    {
        let files = Files::new();
        let mut vault = Vault::new(&files);
        vault.renames = renames;
        let ctx = vault.context("local[2]");
        if replace {
            files.write("out/old", "-1");
        }
        let both_started = Arc::new(Barrier::new(2));
        let results = thread::scope(|scope| {
            let jobs = [1, 2].map(|job| {
                let both_started = both_started.clone();
                let rdd = ctx.range(0..1, 1).map(move |_| (both_started.wait(), job).1);
                scope.spawn(move || {
                    rdd.save_as_text_file_with("vault://out", overwrite()).map(|()| job)
                })
            });
            jobs.map(|job| job.join().unwrap())
        });
        let found = numbers(&ctx, "vault://out");
        assert!(results.iter().all(Result::is_ok), "{results:?}");
        assert!(found == [1] || found == [2], "{found:?}");
    }
}

#[test]
fn an_attempt_that_ends_after_its_job_takes_its_file_back() {
    let files = Files::new();
    let (mut vault, gate) = (Vault::new(&files), Arc::new(Barrier::new(2)));
    vault.gate = Some(gate.clone());
    let ctx = vault.context("local[2]");
    let other_is_publishing = gate.clone();
    let failing = ctx.range(0..2, 2).try_map(move |number| match number {
        0 => Ok(number),
        _ => Err((other_is_publishing.wait(), "no ones").1),
    });
    assert_fails(failing.save_as_text_file("vault://out"), &["no ones"]);
    gate.wait();
    // Waits for the late task.
    drop(ctx);
    let left = names(&files.path("out"));
    assert!(matches!(&left[..], [marker] if marker.starts_with("_rdd-started-")), "{left:?}");
}

#[test]
fn a_part_file_is_an_ordinary_file_anywhere_else() {
    let files = Files::new();
    let ctx = Vault::new(&files).context("local[2]");
    let append = rdd::SaveOptions::default().append(true);
    for url in ["vault://out", "vault://copied"].repeat(3) {
        ctx.range(0..1, 1).save_as_text_file_with(url, append.clone()).unwrap();
    }
    ctx.range(7..8, 1).save_as_text_file_with("vault://out", append).unwrap();
    for part in names(&files.path("out")).iter().filter(|name| name.starts_with("part-")) {
        fs::copy(files.path("out").join(part), files.path("copied").join(part)).unwrap();
    }
    assert_eq!(crate::common::sorted(numbers(&ctx, "vault://copied")), [0, 0, 0, 0, 0, 0, 7]);
}

#[test]
fn a_store_without_a_conditional_write_is_refused_unless_it_has_a_single_writer() {
    use rdd::storage::{CheckpointStorage, LocalStorage, ObjectInfo, ObjectWriter, conformance};

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Simple(bool);

    impl CheckpointStorage for Simple {
        fn head(&self, url: &str) -> rdd::Result<Option<ObjectInfo>> {
            LocalStorage::new().head(url)
        }
        fn list(
            &self,
            url: &str,
            wanted: &dyn Fn(&str) -> bool,
        ) -> rdd::Result<Option<Vec<ObjectInfo>>> {
            Ok(LocalStorage::new().list(url, wanted)?.filter(|objects| !objects.is_empty()))
        }
        fn open(
            &self,
            object: &ObjectInfo,
            range: Range<u64>,
        ) -> rdd::Result<Box<dyn Read + Send>> {
            LocalStorage::new().open(object, range)
        }
        fn create(&self, url: &str) -> rdd::Result<Box<dyn ObjectWriter>> {
            LocalStorage::new().create(url)
        }
        fn delete(&self, url: &str) -> rdd::Result<()> {
            LocalStorage::new().delete(url)
        }
        fn has_single_writer(&self) -> bool {
            self.0
        }
    }
    let files = Files::quick();
    let save = |is_single| {
        let ctx = crate::common::threads().storage("", Simple(is_single)).build().unwrap();
        ctx.range(0..2, 1).save_as_text_file(files.path("out"))
    };
    assert_fails(save(false), &["only if it is absent", "has_single_writer"]);
    assert_eq!(names(&files.path("")), [""; 0]);
    save(true).unwrap();
    assert_eq!(files.lines("out").unwrap(), ["0", "1"]);
    let suite = |is_single, name| {
        conformance::check(&Simple(is_single), files.path(name).to_str().unwrap())
    };
    assert_fails(suite(false, "a"), &["creating if absent"]);
    suite(true, "b").unwrap();
}

#[test]
fn a_commit_marker_of_version_1_is_heeded_and_a_newer_one_refused() {
    let files = Files::new();
    files.write("out/part-00000", "old");
    files.write("out/_rdd-staging-7/part-00000-rdd7-3", "new");
    let marker = r#"{"version":1,"id":"7","replaces":true,
        "parts":[{"written":"_rdd-staging-7/part-00000-rdd7-3","name":"part-00000"}]}"#;
    files.write("out/_rdd-committed-7", marker);
    assert_eq!(files.lines("out").unwrap(), ["new"]);
    files.write("out/_rdd-committed-7", marker.replace(":1,", ":2,"));
    assert_fails(files.lines("out"), &["_rdd-committed-7", "newer version"]);
}
