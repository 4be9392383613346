//! Drivers that die, and executables that change.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;
use std::{env, fs};

use rand::{RngExt, SeedableRng};
use rdd::prelude::*;
use rdd::{Result, ResumeOptions};

use super::{Site, costly, finished, wait_until};
use crate::common::sorted;
use crate::own_store::Vault;

#[test]
fn a_kill_before_any_change_to_the_store_loses_no_finished_partition() -> Result<()> {
    let lines = ["a", "b", "c", "d", "e", "f"].map(String::from);
    for changes in 0.. {
        let site = Site::new();
        fs::create_dir(site.path("stored"))?;
        fs::write(site.path("input"), lines.join("\n"))?;
        let run = |cores, changes_left: Option<i64>| {
            let mut vault = Vault::at(format!("{}/", site.folder.path().display()));
            vault.changes_left = changes_left.map(|left| Arc::new(AtomicI64::new(left)));
            let builder = site.builder(cores).storage("vault://", vault);
            let ctx = builder.checkpoint_dir("vault://stored").build()?;
            let sorted = ctx.text_file(site.path("input"))?.sort_by_with(3, String::clone);
            site.costly(&sorted).resumable("job")?.collect()
        };
        let first = run(1, Some(changes));
        let mut missing = vec![0, 1, 2];
        let is_committed = site.path("stored/job/_manifest.jsonl").exists();
        missing.retain(|at| !is_committed && !finished(site.stored()).contains(at));
        let is_tidy =
            is_committed && !site.stored().iter().any(|it| it.to_str().unwrap().contains("_lease"));
        site.computed();

        assert_eq!(run(2, None)?, lines, "after {changes} changes");
        assert_eq!(site.computed(), missing, "after {changes} changes");
        assert!(finished(site.stored()).is_empty(), "after {changes} changes");
        if is_tidy {
            assert!(first? == lines && changes > 10);
            break;
        }
    }
    Ok(())
}

const PARTITIONS: usize = 12;
const KEYS: i64 = 600;

#[test]
#[ignore = "a child process of other tests"]
fn child() -> Result<()> {
    let ctx = Context::from_env()?;
    let Some(folder) = env::var_os("RESUME_SITE") else { return Ok(()) };
    let sums = ctx
        .range(0..10 * KEYS, 5)
        .map(|n| (n % KEYS, n))
        .reduce_by_key_with(PARTITIONS, |a, b| a + b);
    let slow = costly(folder.into(), &sums).map(|pair| {
        std::thread::sleep(Duration::from_micros(300));
        pair
    });
    let options =
        ResumeOptions::default().accept_new_code(env::var_os("RESUME_NEW_CODE").is_some());
    let expected = Vec::from_iter((0..KEYS).map(|key| (key, 10 * key + 45 * KEYS)));
    assert!(sorted(slow.resumable_with("job", options)?.collect()?) == expected);
    Ok(())
}

fn child_of(executable: &Path, site: &Site, master: &str) -> Command {
    let mut command = Command::new(executable);
    command.args(["--ignored", "--exact", "--nocapture", "checkpoint::resume::kills::child"]);
    command.env("RESUME_SITE", site.folder.path()).env("RDD_MASTER", master);
    command.env("RDD_CHECKPOINT_DIR", site.path("stored")).stdout(Stdio::null());
    command
}

/// Kills runs at random until one ends by itself. `stored` lists the checkpoint's files.
fn survive_kills(
    seed: u64,
    site: &Site,
    prepare: impl Fn(&mut Command),
    stored: impl Fn() -> Vec<String>,
) {
    let masters = [
        "local[1]",
        "local[3]",
        #[cfg(feature = "cluster")]
        "local-cluster[2,1]",
    ];
    let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
    for run in 0.. {
        let mut command =
            child_of(&env::current_exe().unwrap(), site, masters[run % masters.len()]);
        prepare(&mut command);
        let (before, mut child) = (finished(stored()), command.spawn().unwrap());
        let begun = random.random_range(0..6);
        let log = || fs::read_to_string(site.path("log")).unwrap_or_default();
        wait_until(|| log().lines().count() >= begun || child.try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
        child.kill().unwrap();
        let status = child.wait().unwrap();
        let again = Vec::from_iter(site.computed().into_iter().filter(|at| before.contains(at)));
        assert!(again.is_empty(), "run {run} computed {again:?} again");
        if status.code().is_some() {
            return assert!(status.success() && run > 0, "run {run}: {status}");
        }
    }
}

#[test]
#[cfg(unix)]
fn a_job_with_a_shuffle_survives_random_kills() {
    for seed in 0..2 {
        let site = Site::new();
        fs::create_dir(site.path("stored")).unwrap();
        let stored = || site.stored().iter().map(|it| it.display().to_string()).collect();
        survive_kills(seed, &site, |_| {}, stored);
    }
}

#[test]
#[cfg(all(unix, feature = "storage-s3"))]
#[ignore = "needs MinIO"]
fn a_job_on_s3_survives_random_kills() {
    use rdd::storage::CheckpointStorage;

    let bucket = crate::minio::Bucket::new();
    let (folder, store) = (bucket.url("stored"), bucket.storage());
    let prepare =
        |child: &mut Command| _ = child.envs(bucket.variables()).env("RDD_CHECKPOINT_DIR", &folder);
    let listed = || store.list(&folder, &|_| true).unwrap().unwrap_or_default();
    survive_kills(2, &Site::new(), prepare, || listed().into_iter().map(|it| it.url).collect());
}

#[test]
#[cfg(target_os = "linux")]
fn another_executable_is_refused_until_it_is_accepted() -> Result<()> {
    let (site, old) = (Site::new(), env::current_exe()?);
    let new = site.path("new");
    // In a process of its own, or a child of another test could inherit the open file.
    let rebuild = ["-c", r#"cp "$0" "$1" && echo rebuilt >> "$1""#];
    assert!(Command::new("sh").args(rebuild).args([&old, &new]).status()?.success());
    let complaint = |command: &mut Command| {
        let output = command.output().unwrap();
        (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
    };
    let is_refused = |executable| {
        let complaint = complaint(&mut child_of(executable, &site, "local[1]"));
        complaint
            .is_some_and(|it| it.contains("another executable") && it.contains("accept_new_code"))
    };
    site.fail_at(9);
    assert!(complaint(&mut child_of(&old, &site, "local[1]")).unwrap().contains("interrupted"));
    site.computed();
    assert!(is_refused(&new));
    assert_eq!(complaint(child_of(&new, &site, "local[2]").env("RESUME_NEW_CODE", "1")), None);
    assert_eq!(complaint(&mut child_of(&new, &site, "local[2]")), None);
    assert!(is_refused(&old));
    assert_eq!(site.computed(), [9, 10, 11]);
    Ok(())
}
