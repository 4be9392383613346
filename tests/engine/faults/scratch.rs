//! The scratch folder: who may enter it, when it goes, and what happens if it cannot be written.

use std::io::{BufRead, BufReader, stdin};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::{fs, thread};

use rdd::prelude::*;
use rdd::shuffle::Scratch;

use crate::common::{assert_fails, threads};
use crate::operators::groups::Warnings;
use crate::support::bounded::{
    Bounded, TINY, entries, files_below, in_child, is_child, record, this_test,
};

fn on_disk(ctx: &Context) -> Rdd<(i64, String)> {
    let cached = ctx.range(0..2000, 2).map(record).partition_by(2).persist(StorageLevel::DiskOnly);
    assert_eq!(cached.count().unwrap(), 2000);
    cached
}

fn context_in(root: &Path) -> Context {
    threads().memory(TINY).scratch_dir(root).build().unwrap()
}

#[test]
fn is_private_and_goes_with_the_context() {
    let parent = tempfile::tempdir().unwrap();
    let root = parent.path().join("not/there/yet");
    let ctx = context_in(&root);
    let _outlives_the_context = on_disk(&ctx);
    let [folder] = &entries(&root)[..] else { panic!("{:?}", entries(&root)) };
    assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    drop(ctx);
    assert!(root.is_dir() && entries(&root).is_empty());
}

#[test]
fn is_reclaimed_only_after_its_process_is_killed() {
    if is_child() {
        let ctx = Context::builder().master("local[1]").memory(TINY).build().unwrap();
        let _cached = on_disk(&ctx);
        println!("ready");
        // This ends if the parent does.
        return stdin().lines().for_each(drop);
    }
    let root = tempfile::tempdir().unwrap();
    let mut command = this_test("");
    command.env("RDD_SCRATCH_DIR", root.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("ready")));
    let files = files_below(root.path());
    assert!(!files.is_empty());

    drop(on_disk(&context_in(root.path())));
    assert_eq!(files_below(root.path()), files);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(files_below(root.path()), files);
    let _next = context_in(root.path());
    assert_eq!(entries(root.path()), [""; 0].map(Path::new));
}

#[test]
fn reclaiming_spares_all_else() {
    let root = tempfile::tempdir().unwrap();
    let name = Scratch::new(Some(root.path())).path().unwrap().display().to_string();
    let lookalike = |last: char| format!("{}{last}", &name[..name.len() - 1]);
    let folder = |path: &str, mode| {
        fs::create_dir(path).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        fs::write(format!("{path}/data"), "mine").unwrap();
    };
    folder(&format!("{name}-copy"), 0o700);
    folder(&lookalike('1'), 0o755);
    symlink(format!("{name}-copy"), lookalike('2')).unwrap();
    fs::write(lookalike('3'), "mine").unwrap();
    let others = files_below(root.path());

    folder(&lookalike('4'), 0o700);
    Scratch::new(Some(root.path()));
    assert_eq!(files_below(root.path()), others);
}

#[test]
fn starts_at_the_same_moment_spare_each_other() {
    let root = tempfile::tempdir().unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..300 {
                    let scratch = Scratch::new(Some(root.path()));
                    let file = scratch.path().unwrap().join("mine");
                    fs::write(&file, "x").unwrap();
                    thread::yield_now();
                    assert!(file.exists());
                }
            });
        }
    });
    assert!(entries(root.path()).is_empty());
}

/// A shuffle, a spill and a cached partition each fail with advice, and small jobs still run.
fn assert_explained_and_usable(ctx: &Context, root: &Path) {
    let large = ctx.range(0..20_000, 1).map(record);
    let spilling = large.map_values(|text| text.repeat(20)).sort_by_key_with(1);
    for rdd in [large.partition_by(1), spilling, large.persist(StorageLevel::DiskOnly)] {
        assert_fails(rdd.count(), &[root.to_str().unwrap(), "RDD_SCRATCH_DIR"]);
        assert_eq!(ctx.range(0..10, 2).map(record).sort_by_key().count().unwrap(), 10);
    }
}

/// A limit on the size of files fails writes as a full disk does, and needs no privileges.
#[test]
fn a_full_disk_is_explained() {
    in_child("trap '' XFSZ; ulimit -f 64", || {
        for ctx in Bounded::with_each_shuffle(TINY) {
            assert_explained_and_usable(&ctx, ctx.scratch.path());
            ctx.wait_for_no_files();
            let Bounded { ctx, scratch } = ctx;
            drop(ctx);
            assert!(entries(scratch.path()).is_empty());
        }
    });
}

/// Permissions do not stop root, but nobody can make a folder in `/sys`.
#[test]
#[cfg(target_os = "linux")]
fn a_read_only_disk_is_explained() {
    let root = Path::new("/sys/rdd-scratch");
    assert_explained_and_usable(&context_in(root), root);
}

#[test]
fn a_folder_that_was_unusable_is_used_once_it_is_not() {
    let parent = tempfile::tempdir().unwrap();
    let root = parent.path().join("scratch");
    fs::write(&root, "a file is in the way").unwrap();
    let ctx = context_in(&root);
    assert_explained_and_usable(&ctx, &root);
    fs::remove_file(&root).unwrap();
    drop(on_disk(&ctx));
}

#[test]
fn a_partition_that_cannot_be_evicted_stays_and_the_disk_is_named() {
    let (root, warnings) = (Path::new("/sys/rdd-scratch"), Arc::<Warnings>::default());
    let builder = threads().memory(200 << 10).scratch_dir(root).listener(warnings.clone());
    let ctx = builder.build().unwrap();
    let only_copy = ctx.range(0..20_000, 2).local_checkpoint();
    assert_eq!(only_copy.count().unwrap(), 20_000);
    assert_eq!(ctx.range(0..20_000, 1).cache().count().unwrap(), 20_000);
    assert_eq!(only_copy.count().unwrap(), 20_000);
    assert!(warnings.0.lock().unwrap().iter().any(|text| text.contains("/sys/rdd-scratch")));
}

#[test]
fn a_local_checkpoint_whose_file_is_gone_names_the_file() {
    let root = tempfile::tempdir().unwrap();
    let ctx = context_in(root.path());
    let only_copy = ctx.range(0..20_000, 2).map(record).local_checkpoint();
    only_copy.count().unwrap();
    files_below(root.path()).iter().for_each(|file| fs::remove_file(file).unwrap());
    for _ in 0..2 {
        assert_fails(only_copy.count(), &[root.path().to_str().unwrap(), "only copy"]);
    }
}
