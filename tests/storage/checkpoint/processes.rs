//! Checkpoints and Parquet across processes, through kills, and on S3.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use rdd::prelude::*;

use super::{data_files, files, fresh};
use crate::common::example::{example, stdout};

/// Kills the process once it prints `text`, and returns whether it did print that.
fn kill_after(command: &mut Command, text: &str) -> bool {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let printed = lines.any(|line| line.unwrap().contains(text));
    child.kill().unwrap();
    child.wait().unwrap();
    printed
}

#[test]
fn the_resume_example_carries_on_after_each_kill() {
    let folder = tempfile::tempdir().unwrap();
    let mut resume = example("resume");
    resume.env("RDD_CHECKPOINT_DIR", folder.path());
    // On a busy machine, a run may reach the end before it is killed.
    let stored = [(); 3].map(|()| kill_after(&mut resume, "stored step"));
    assert!(stored[0]);
    let output = stdout(&mut resume);
    assert!(output.contains("starting after step") && !output.contains("after step 0"), "{output}");
    assert!(output.contains("871 takes the longest to reach 1: 178 steps"), "{output}");
    if cfg!(target_os = "linux") {
        assert_eq!(data_files(&folder).len(), 4);
    }
}

#[test]
#[cfg(feature = "cluster")]
fn the_resume_example_runs_across_processes() {
    let folder = tempfile::tempdir().unwrap();
    let mut resume = example("resume");
    resume.env("RDD_CHECKPOINT_DIR", folder.path()).env("RDD_MASTER", "local-cluster[2,1]");
    for start in [0, 180] {
        let output = stdout(&mut resume);
        assert!(output.starts_with(&format!("starting after step {start}\n")), "{output}");
        assert!(output.ends_with("871 takes the longest to reach 1: 178 steps\n"), "{output}");
    }
}

#[test]
#[ignore = "a child process of another test"]
fn stuck_child() {
    let ctx = Context::from_env().unwrap();
    let Ok(unnamed) = ctx.range(0..6, 3).checkpoint() else {
        return;
    };
    let _ = unnamed.map(|n| (n, n)).partition_by(2).checkpoint_as("state").unwrap();
    let stuck = unnamed.map(|n| {
        if n == 5 {
            println!("half way");
            std::thread::sleep(Duration::from_secs(120));
        }
        (n, -n)
    });
    let _ = stuck.checkpoint_as("state").unwrap();
}

#[test]
fn a_kill_in_a_replacement_leaves_the_old_one_and_removable_debris() {
    let (folder, ctx) = fresh();
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .args(["--ignored", "--exact", "--nocapture", "checkpoint::processes::stuck_child"])
        .env("RDD_MASTER", "local[2]")
        .env("RDD_CHECKPOINT_DIR", folder.path());
    assert!(kill_after(&mut child, "half way"));
    assert!(data_files(&folder).len() >= 5);
    assert!(ctx.remove_checkpoint_debris(Duration::ZERO).unwrap() > 0);
    assert_eq!(files(&folder).len(), 3);

    let state = ctx.load_checkpoint::<(i64, i64)>("state").unwrap().unwrap();
    assert!(state.partitioner().is_some(), "the same executable stored it");
    for n in 0..6 {
        assert_eq!(state.lookup(&n).unwrap(), [n]);
    }
}

/// Uses every kind of source, sink and checkpoint below `folder`.
#[cfg(any(feature = "cluster", feature = "storage-s3"))]
fn exercise(ctx: &Context, folder: &str) {
    use super::load;
    use super::records::{Point, Tree, point};

    let points: Vec<_> = (0..9).map(point).collect();
    let unnamed = ctx.parallelize(points.clone(), 3).checkpoint().unwrap();
    let _ = unnamed.checkpoint_as("a b/é%").unwrap();
    assert_eq!(load::<Point>(ctx, "a b/é%").unwrap(), points);
    let _ = ctx.parallelize([Tree::Empty], 2).checkpoint_as("tree").unwrap();
    assert_eq!(load::<Tree>(ctx, "tree").unwrap(), [Tree::Empty]);

    unnamed.save_as_parquet(format!("{folder}/records")).unwrap();
    let batches = ctx.parquet_batches(format!("{folder}/records")).unwrap();
    batches.repartition(5).save_batches_as_parquet(format!("{folder}/batches")).unwrap();
    let mut read =
        ctx.parquet_file::<Point>(format!("{folder}/batches")).unwrap().collect().unwrap();
    read.sort_by_key(|point| point.path.len());
    assert_eq!(read, points);

    assert!(ctx.delete_checkpoint("tree").unwrap());
    assert_eq!(ctx.list_checkpoints().unwrap().len(), 1);
}

#[test]
#[cfg(feature = "cluster")]
fn on_executors() {
    let folder = crate::files::unmade_folder();
    let ctx = crate::common::processes().checkpoint_dir(&folder).build().unwrap();
    exercise(&ctx, &folder);

    let dying = ctx.range(0..10_000, 2).map(|n| {
        if n == 9_000 && TaskContext::get().unwrap().attempt() == 0 {
            std::process::exit(1);
        }
        n
    });
    assert_eq!(
        dying.checkpoint_as("retried").unwrap().collect().unwrap(),
        Vec::from_iter(0..10_000)
    );
    assert_eq!(files(format!("{folder}/retried")).len(), 3);
    drop(ctx);
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
#[cfg(feature = "storage-s3")]
#[ignore = "needs MinIO"]
fn on_s3() {
    use rdd::storage::CheckpointStorage;

    let bucket = crate::minio::Bucket::new();
    let folder = bucket.url("checkpoints");
    let context = || {
        let builder = Context::builder().master("local[2]").storage("s3://", bucket.storage());
        builder.checkpoint_dir(&folder).build().unwrap()
    };
    exercise(&context(), &bucket.url("files"));
    super::lifetime::race(context);

    // Two manifests with three files each: no lease, and nothing replaced or unnamed.
    let objects = bucket.storage().list(&folder, &|_| true).unwrap().unwrap();
    assert_eq!(objects.len(), 8, "{objects:?}");
    let manifest =
        bucket.storage().get(&format!("{folder}/race/_manifest.jsonl")).unwrap().unwrap();
    assert!(!String::from_utf8_lossy(&manifest).contains(&bucket.secret_key));
}
