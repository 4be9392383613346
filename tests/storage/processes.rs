//! Sources and sinks on executors in other processes. Each of those runs its test again, up to the
//! point where it builds the cluster's context.

use rdd::prelude::*;

use crate::common::processes;
use crate::files::{Files, assert_every_format_round_trips, assert_fails, names, unmade_folder};
use crate::own_store::Vault;

#[test]
fn local_files_work_across_processes() {
    let ctx = processes().build().unwrap();
    let files = Files::new();
    assert_every_format_round_trips(&ctx, files.path("all").to_str().unwrap());

    crate::tables::assert_tables_work(&ctx, files.path("tables").to_str().unwrap());

    // To an executor, a file that is gone is one that only the driver's machine has.
    let lines = ctx.text_file(files.write("private", "a\n")).unwrap();
    std::fs::remove_file(files.path("private")).unwrap();
    assert_fails(lines.count(), &["private", "shared storage", "S3"]);
}

#[test]
fn a_task_whose_executor_dies_is_written_once() {
    let ctx = processes().build().unwrap();
    let files = Files::new();
    let dying = ctx.range(0..100_000, 2).map(|number| {
        if number == 99_000 && TaskContext::get().unwrap().attempt() == 0 {
            std::process::exit(1);
        }
        number
    });
    dying.save_as_text_file(files.path("out")).unwrap();
    assert_eq!(names(&files.path("out")), ["_SUCCESS", "part-00000", "part-00001"]);
    assert!(files.lines("out").unwrap() == Vec::from_iter((0..100_000).map(|n| n.to_string())));
}

#[test]
fn a_users_store_works_across_processes() {
    let root = unmade_folder();
    let ctx = processes().storage("vault://", Vault::at(format!("{root}/"))).build().unwrap();
    assert_every_format_round_trips(&ctx, "vault://all");
    assert_eq!(names(format!("{root}/all").as_ref()), ["csv", "json", "objects", "text"]);
    std::fs::remove_dir_all(root).unwrap();
}

#[test]
#[cfg(feature = "storage-s3")]
#[ignore = "needs MinIO"]
fn s3_works_across_processes() {
    let bucket = crate::minio::Bucket::new();
    let ctx = processes().storage("s3://", bucket.storage()).build().unwrap();
    assert_every_format_round_trips(&ctx, &bucket.url("all"));
}
