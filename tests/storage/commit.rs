//! The commit of a sink under kills, rivals and late tasks, in stores with and without renaming.

use std::fs;
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Barrier};
use std::thread;

use rdd::prelude::*;

use crate::files::{Files, assert_fails, names, overwrite};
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
            outcomes.push(is_new);

            // Debris is no data, and the next write clears it away.
            let options = rdd::SaveOptions::default().overwrite(!found.is_empty());
            ctx.range(20..22, 1).save_as_text_file_with(&url, options).unwrap();
            assert_eq!(numbers(&ctx, &url), [20, 21]);
            let left = rdd::storage::CheckpointStorage::list(&vault, &url, &|_| true).unwrap();
            assert_eq!(left.as_ref().unwrap().len(), 2, "{left:?}");
            if result.is_ok() {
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
        let winners: Vec<_> = results.into_iter().flatten().collect();
        let expected = if winners.is_empty() && replace { vec![-1] } else { winners };
        assert_eq!(numbers(&ctx, "vault://out"), expected);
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
    assert!(matches!(&left[..], [marker] if marker.starts_with("_rdd-aborted-")), "{left:?}");
}

#[test]
fn the_file_of_an_attempt_that_outlived_its_job_is_no_data() {
    let files = Files::new();
    let ctx = Vault::new(&files).context("local[2]");
    ctx.range(0..4, 2).save_as_text_file("vault://out").unwrap();
    let out = files.path("out");
    let accepted = &names(&out)[1];
    files.write(&format!("out/{accepted}99"), "late");
    assert_eq!(numbers(&ctx, "vault://out"), [0, 1, 2, 3]);

    // Part files are ordinary files anywhere else.
    files.write(&format!("copied/{accepted}"), fs::read(out.join(accepted)).unwrap());
    assert_eq!(numbers(&ctx, "vault://copied"), [0, 1]);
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
