//! What a sink leaves in its folder.

use std::fs;

use rdd::prelude::*;
use rdd::{Compression, ErrorKind, SaveOptions};

use crate::files::{Files, assert_every_format_round_trips, assert_fails, names, overwrite};

#[test]
fn every_format_round_trips() {
    let files = Files::new();
    assert_every_format_round_trips(&files.ctx, files.path("all").to_str().unwrap());
}

#[test]
fn a_part_that_leaves_the_page_cache_is_whole() {
    let files = Files::new();
    let line = |n: i64| format!("{n:04}").repeat(1 << 18);
    files.ctx.range(0..30, 1).map(line).save_as_text_file(files.path("out")).unwrap();
    let saved = fs::read_to_string(files.path("out/part-00000")).unwrap();
    assert!(saved == String::from_iter((0..30).map(|n| line(n) + "\n")));
}

#[test]
fn the_layout_is_sparks() {
    let files = Files::new();
    let out = files.path("out/x/y");
    let rdd = files.ctx.parallelize(["a", "b\nc"].map(String::from), 3);
    rdd.save_as_text_file(&out).unwrap();
    assert_eq!(names(&out), ["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
    let contents = names(&out).into_iter().map(|name| fs::read_to_string(out.join(name)).unwrap());
    assert_eq!(Vec::from_iter(contents), ["", "", "a\n", "b\nc\n"]);

    let plain = fs::metadata(files.write("plain", "")).unwrap().permissions();
    assert_eq!(fs::metadata(out.join("part-00000")).unwrap().permissions(), plain);

    assert_eq!(fs::read_dir(&out).unwrap().count(), 4);

    let out = files.path("gzip");
    rdd.save_as_text_file_with(&out, SaveOptions::default().compression(Compression::Gzip))
        .unwrap();
    assert_eq!(names(&out), ["_SUCCESS", "part-00000.gz", "part-00001.gz", "part-00002.gz"]);

    let out = files.path("nothing");
    files.ctx.union(Vec::<Rdd<String>>::new()).save_as_text_file(&out).unwrap();
    assert_eq!(names(&out), ["_SUCCESS"]);
}

#[test]
fn only_a_folder_that_holds_data_is_refused() {
    let files = Files::new();
    let numbers = files.ctx.range(0..2, 1);
    files.write("empty/.gitkeep", "");
    numbers.save_as_text_file(files.path("empty")).unwrap();
    assert_eq!(names(&files.path("empty")), [".gitkeep", "_SUCCESS", "part-00000"]);

    files.write("full/deep/notes.txt", "mine");
    let refusal = numbers.save_as_text_file(files.path("full"));
    assert_eq!(refusal.as_ref().unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_fails(refusal, &["full", "overwrite"]);
    assert_eq!(names(&files.path("full")), ["deep"]);
    assert_fails(
        numbers.save_as_text_file_with(files.write("file", "mine"), overwrite()),
        &["is a file"],
    );
}

#[test]
fn overwriting_replaces_everything_even_the_jobs_own_input() {
    let files = Files::new();
    let out = files.path("out");
    files.ctx.range(0..4, 4).save_as_text_file(&out).unwrap();
    files.write("out/year=1/f", "4");
    files.write("out/.part-00000.crc", "stale");
    let doubled = files.ctx.text_file(&out).unwrap().map(|line| line.repeat(2)).coalesce(1);
    doubled.save_as_text_file_with(&out, overwrite()).unwrap();
    assert_eq!(names(&out), ["_SUCCESS", "part-00000"]);
    assert_eq!(files.lines("out").unwrap(), ["00", "11", "22", "33", "44"]);
}

#[test]
#[cfg(unix)]
fn overwriting_does_not_reach_through_links() {
    let files = Files::new();
    files.write("out/part-00000/old", "old");
    files.write("elsewhere/precious", "kept");
    std::os::unix::fs::symlink(files.path("elsewhere"), files.path("out/link")).unwrap();
    files.ctx.range(0..1, 1).save_as_text_file_with(files.path("out"), overwrite()).unwrap();
    assert_eq!(names(&files.path("out")), ["_SUCCESS", "part-00000"]);
    assert_eq!(files.lines("elsewhere").unwrap(), ["kept"]);
}

#[test]
fn a_failed_job_leaves_what_was_there() {
    let files = Files::new();
    let out = files.path("out");
    let failing = files.ctx.range(0..3, 1).try_map(|n| if n == 1 { Err("no ones") } else { Ok(n) });
    assert_fails(failing.save_as_text_file(&out), &["no ones"]);
    assert_eq!(files.lines("out").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(names(&files.path("")), [""; 0]);

    files.ctx.range(7..9, 2).save_as_text_file(&out).unwrap();
    assert_fails(failing.save_as_text_file_with(&out, overwrite()), &["no ones"]);
    assert_eq!(names(&out), ["_SUCCESS", "part-00000", "part-00001"]);
    assert_eq!(files.lines("out").unwrap(), ["7", "8"]);
}

#[test]
fn a_retried_task_is_written_once() {
    let files = Files::new();
    let ctx = Context::builder().master("local[2]").max_task_attempts(2).build().unwrap();
    let flaky = ctx.range(1..4, 1).try_map(|number| match TaskContext::get().unwrap().attempt() {
        0 if number == 3 => Err("first try"),
        _ => Ok(number),
    });
    flaky.save_as_text_file(files.path("out")).unwrap();
    assert_eq!(names(&files.path("out")), ["_SUCCESS", "part-00000"]);
    assert_eq!(files.lines("out").unwrap(), ["1", "2", "3"]);
}
