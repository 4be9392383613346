//! The command's arguments.

use std::fs;

use crate::{FIXTURE, run};

#[test]
fn writes_where_it_is_told_and_replaces_only_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for log in ["a.jsonl", "b.jsonl", "c.html"] {
        fs::write(folder.join(log), FIXTURE).unwrap();
    }
    for _ in 0..2 {
        assert_eq!(run(folder, &["a.jsonl", "out.html"]).unwrap(), "Wrote out.html\n");
    }
    assert!(fs::read_to_string(folder.join("out.html")).unwrap().starts_with("<!doctype html>"));

    for (arguments, log) in [(&["a.jsonl", "b.jsonl"][..], "b.jsonl"), (&["c.html"], "c.html")] {
        assert!(run(folder, arguments).unwrap_err().contains("will not replace"));
        assert_eq!(fs::read_to_string(folder.join(log)).unwrap(), FIXTURE);
    }
    assert!(run(folder, &["a.jsonl", "no/out.html"]).unwrap_err().contains("cannot write no/out"));
}

#[test]
fn explains_itself() {
    let folder = tempfile::tempdir().unwrap();
    assert!(run(folder.path(), &["--help"]).unwrap().starts_with("Usage"));
    assert!(run(folder.path(), &[]).unwrap_err().starts_with("Usage"));
    assert!(run(folder.path(), &["-x"]).unwrap_err().starts_with("Usage"));
    assert!(run(folder.path(), &["gone.jsonl"]).unwrap_err().starts_with("cannot read gone.jsonl"));
}

#[test]
fn takes_the_latest_log_of_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let save_data = || fs::write(folder.path().join("orders-of-today.jsonl"), "{\"id\":1}\n");
    save_data().unwrap();
    assert!(run(folder.path(), &["."]).unwrap_err().contains("holds no event log"));
    for log in ["events.jsonl", "events-2.jsonl"] {
        fs::write(folder.path().join(log), FIXTURE).unwrap();
    }
    save_data().unwrap();
    assert!(run(folder.path(), &["."]).unwrap().ends_with("events-2.html\n"));
}
