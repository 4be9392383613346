//! Folders in which another tool's log tells which files count.

use rdd::prelude::*;

use crate::files::{Files, assert_fails, overwrite, tree};
use crate::tables::by;

#[test]
fn a_stream_of_sparks_gives_the_files_in_its_log() {
    let files = Files::new();
    for (name, line) in [("k=1/a b", "1"), ("k=1/lost", "2"), ("k=2/c", "3"), ("k=2/d", "4")] {
        files.write(&format!("s/{name}"), line);
    }
    let entry =
        |path| format!("\n{{\"path\":\"s3://old/s/{path}\",\"size\":1,\"action\":\"add\"}}");
    files.write("s/_spark_metadata/8", format!("v1{}", entry("k=1/a%20b")));
    files.write(
        "s/_spark_metadata/9.compact",
        format!("v1{}{}", entry("k=1/a%20b"), entry("k=2/c")),
    );
    files.write("s/_spark_metadata/10", "v1");
    files.write("s/_spark_metadata/.11.tmp", format!("v1{}", entry("k=2/d")));
    for (path, expected) in
        [("s", &["1", "3"][..]), ("", &["1", "3"]), ("s/k=1", &["1"]), ("s/*/[cd]", &["3"])]
    {
        assert_eq!(files.lines(path).unwrap(), expected, "{path}");
    }
    assert_eq!(files.lines("s/k=1/lost").unwrap(), ["2"]);

    let new = files.ctx.range(7..8, 1);
    assert_fails(
        new.save_as_text_file_with(files.path("s"), by(&[]).append(true)),
        &["Spark stream"],
    );
    assert_fails(new.save_as_text_file(files.path("s/k=3")), &["Spark stream"]);
    files.write("s/_spark_metadata/11", "v2\n");
    assert_fails(files.lines("s"), &["_spark_metadata/11", "unknown version"]);
    new.save_as_text_file_with(files.path("s"), overwrite()).unwrap();
    assert_eq!(files.lines("s").unwrap(), ["7"]);
}

#[test]
fn the_markers_of_databricks_tell_which_files_count() {
    let files = Files::new();
    let part = |id: u32, task: u32| format!("part-00000-tid-{id}-uuid-{task}-1-c000.txt");
    for (id, task) in [(1, 1), (2, 2), (3, 3), (3, 4), (4, 5)] {
        files.write(&format!("t/k=1/{}", part(id, task)), task.to_string());
    }
    // The markers of the first are cleaned up, the third replaced the second, and the fourth failed.
    for id in 2..=4 {
        files.write(&format!("t/k=1/_started_{id}"), "");
    }
    let commit = |added, removed: &[String]| {
        serde_json::json!({"added": [added], "removed": removed}).to_string()
    };
    files.write("t/k=1/_committed_2", commit(part(2, 2), &[]));
    files.write("t/k=1/_committed_3", commit(part(3, 4), &[part(2, 2)]));
    for path in ["t", "t/k=1", "t/*/part-*"] {
        assert_eq!(files.lines(path).unwrap(), ["1", "4"], "{path}");
    }
    files.write("t/k=1/_committed_4", "{\"added\":[");
    assert_fails(files.lines("t"), &["_committed_4", "Databricks"]);
}

#[test]
fn no_save_touches_a_table_of_delta_iceberg_or_hudi() {
    let logs = [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/00001-x.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ];
    for (log, format) in logs {
        let files = Files::new();
        files.write(&format!("lake/t/{log}"), "{}");
        files.write("lake/t/data/f.parquet", "PAR1");
        let (before, new) = (tree(&files.path("")), files.ctx.range(0..1, 1));
        for (path, options) in
            [("lake/t", overwrite()), ("lake", overwrite()), ("lake/t", by(&[]).append(true))]
        {
            assert_fails(
                new.save_as_text_file_with(files.path(path), options),
                &["lake/t", format],
            );
        }
        assert_eq!(tree(&files.path("")), before);
    }
}
