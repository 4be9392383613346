//! When files appear and go.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rdd::prelude::*;

use super::{context_in, data_files, files, fresh, load};
use crate::common::{assert_fails, threads};
use crate::files::Files;
use crate::own_store::Vault;

#[test]
fn unnamed_ones_go_with_their_last_handle_or_their_context() {
    let (folder, ctx) = fresh();
    let stored = || {
        let rdd = ctx.range(0..10, 2).checkpoint().unwrap();
        assert_eq!(rdd.count().unwrap(), 10);
        rdd
    };
    let child = stored().map(|n| n + 1);
    let survivor = stored();
    assert_eq!(data_files(&folder).len(), 4);
    assert_eq!(child.sum().unwrap(), 55);
    drop(child);
    assert_eq!(data_files(&folder).len(), 2);
    drop(ctx);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    drop(survivor);
}

#[test]
fn a_loop_keeps_one_generation() {
    let (folder, ctx) = fresh();
    let (mut named, mut unnamed) = (ctx.range(0..4, 2), ctx.range(0..4, 2));
    for _ in 0..10 {
        named = named.map(|n| n + 1).checkpoint_as("same").unwrap();
        unnamed = unnamed.map(|n| n + 1).checkpoint().unwrap();
        assert_eq!(unnamed.collect().unwrap(), named.collect().unwrap());
        assert_eq!(data_files(&folder).len(), 4);
    }
    assert_eq!(load::<i64>(&ctx, "same").unwrap(), [10, 11, 12, 13]);
}

#[test]
fn handles_of_any_context_outlive_replacement_and_deletion() {
    let (folder, writer) = fresh();
    let reader = context_in(&folder);
    let _ = writer.range(0..2, 1).checkpoint_as("state").unwrap();
    let first = reader.load_checkpoint::<i64>("state").unwrap().unwrap();
    let second = writer.range(5..7, 1).checkpoint_as("state").unwrap();
    assert!(writer.delete_checkpoint("state").unwrap());
    assert!(!writer.delete_checkpoint("state").unwrap());
    assert_eq!(writer.remove_checkpoint_debris(Duration::ZERO).unwrap(), 0);
    assert!(reader.load_checkpoint::<i64>("state").unwrap().is_none());
    assert_eq!([first.collect().unwrap(), second.collect().unwrap()], [[0, 1], [5, 6]]);
    drop((first, second));
    assert_eq!(files(&folder), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_failed_replacement_leaves_the_old_one() {
    let (folder, ctx) = fresh();
    let _ = ctx.range(0..4, 2).checkpoint_as("state").unwrap();
    let failing = ctx.range(0..40, 8).try_map(|n| if n < 39 { Ok(n) } else { Err("bad record") });
    assert_fails(failing.checkpoint_as("state"), &["bad record"]);
    assert_fails(failing.checkpoint_as("never"), &["bad record"]);
    assert_eq!(load::<i64>(&context_in(&folder), "state").unwrap(), [0, 1, 2, 3]);
    assert!(ctx.load_checkpoint::<i64>("never").unwrap().is_none());
}

#[test]
fn a_kill_after_any_change_to_the_store_leaves_the_old_one_or_the_new() {
    let on = |vault: Vault| {
        threads().storage("vault://", vault).checkpoint_dir("vault://all").build().unwrap()
    };
    let (old, new) = (Vec::from_iter(0..4), Vec::from_iter(10..16));
    let mut outcomes = Vec::new();
    for changes in 0..12 {
        let files = Files::new();
        let ctx = on(Vault::new(&files));
        let _ = ctx.parallelize(old.clone(), 2).checkpoint_as("state").unwrap();
        let mut dying = Vault::new(&files);
        dying.changes_left = Some(Arc::new(changes.into()));
        let doomed = on(dying);
        let committed = doomed.parallelize(new.clone(), 3).checkpoint_as("state").is_ok();
        drop(doomed);
        ctx.remove_checkpoint_debris(Duration::ZERO).unwrap();
        assert_eq!(&load::<i64>(&ctx, "state").unwrap(), if committed { &new } else { &old });
        outcomes.push(committed);
    }
    assert!(!outcomes[0] && outcomes[11]);
}

/// Writers and readers race on one name, and each sees one writer's whole result.
pub fn race(context: impl Fn() -> Context + Sync) {
    thread::scope(|scope| {
        for writer in 0..3_i64 {
            let context = &context;
            scope.spawn(move || {
                let ctx = context();
                for _ in 0..8 {
                    let own = ctx.parallelize([writer; 30], 3).checkpoint_as("race").unwrap();
                    let any = load::<i64>(&ctx, "race").unwrap();
                    assert_eq!(any, [any[0]; 30]);
                    assert_eq!(own.collect().unwrap(), [writer; 30]);
                }
            });
        }
    });
}

#[test]
fn racing_writers() {
    let folder = tempfile::tempdir().unwrap();
    race(|| context_in(&folder));
    assert_eq!(data_files(&folder).len(), 3);
}

#[test]
fn listing_and_nested_names() {
    let (_folder, ctx) = fresh();
    assert_eq!(ctx.list_checkpoints().unwrap(), []);
    for (name, rows) in [("job/step 1%é", 1), ("job", 2), ("job", 3)] {
        let _ = ctx.range(0..rows, 2).checkpoint_as(name).unwrap();
    }
    let listed = ctx.list_checkpoints().unwrap();
    let summary =
        listed.iter().map(|one| (&*one.name, one.rows, one.partitions, &*one.record_type));
    assert_eq!(Vec::from_iter(summary), [("job", 3, 2, "i64"), ("job/step 1%é", 1, 2, "i64")]);
    assert!(ctx.delete_checkpoint("job").unwrap());
    assert_eq!(load::<i64>(&ctx, "job/step 1%é").unwrap(), [0]);
}

#[test]
fn names_stay_inside_the_folder() {
    let outer = tempfile::tempdir().unwrap();
    let ctx = context_in(outer.path().join("inner"));
    let absolute = outer.path().join("absolute").display().to_string();
    let reserved = "a/generation-0123456789abcdef";
    for name in
        ["", ".", "..", "../a", "a/../../b", "a/", "..\\a", "_a", "a\0", &absolute, reserved]
    {
        assert_fails(ctx.range(0..1, 1).checkpoint_as(name), &["not a valid checkpoint name"]);
        assert_fails(ctx.load_checkpoint::<i64>(name), &["not a valid checkpoint name"]);
        assert_fails(ctx.delete_checkpoint(name), &["not a valid checkpoint name"]);
    }
    assert!(files(&outer).is_empty());
}

#[test]
fn a_lease_from_another_machine_holds_until_it_is_declared_too_old() {
    let (folder, ctx) = fresh();
    let debris = folder.path().join("state/generation-0123456789abcdef");
    std::fs::create_dir_all(&debris).unwrap();
    std::fs::write(debris.join("part-00000-0.parquet"), "12345").unwrap();
    std::fs::write(folder.path().join("_lease.0123456789abcdef.elsewhere.1.0"), "").unwrap();
    std::fs::write(folder.path().join("state/notes.txt"), "not ours").unwrap();
    assert_eq!(ctx.remove_checkpoint_debris(Duration::from_secs(3600)).unwrap(), 0);
    assert_eq!(ctx.remove_checkpoint_debris(Duration::ZERO).unwrap(), 5);
    assert_eq!(files(&folder), [folder.path().join("state/notes.txt")]);
}
