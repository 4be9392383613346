//! Which files a path stands for, and how they are dealt out.

use std::fs;

use rdd::ErrorKind;
use rdd::prelude::*;

use crate::files::{Files, assert_fails, gzip};

#[test]
fn globs_match_as_in_spark() {
    let files = Files::new();
    for (name, line) in [("a1.log", "1"), ("a2.log", "2"), ("b1.log", "3"), ("a1.txt", "4")] {
        files.write(name, line);
    }
    let cases: [(&str, &[&str]); 5] = [
        ("*.log", &["1", "2", "3"]),
        ("a?.log", &["1", "2"]),
        ("[ab]1.*", &["1", "4", "3"]),
        ("[^a]*", &["3"]),
        ("{a2,b1}.log", &["2", "3"]),
    ];
    for (glob, lines) in cases {
        assert_eq!(files.lines(glob).unwrap(), lines, "{glob}");
    }
    assert_fails(files.lines("*.none"), &["*.none matches no files"]);
    assert_fails(files.lines("a1.log,a2.log"), &["a1.log,a2.log does not exist"]);
    assert_fails(files.lines("a[1"), &["no valid glob"]);
}

#[test]
fn folders_are_read_recursively_in_name_order_without_hidden_names() {
    let files = Files::new();
    for name in ["d/_SUCCESS", "d/.hidden", "d/_temporary/f", "d/b/.git/f"] {
        files.write(name, "hidden");
    }
    files.write("d/a", "1");
    files.write("d/b/c/d.gz", gzip("2"));
    files.write("d/b/e.txt", "3");
    files.write("d/b.txt", "4");
    for path in ["d", "d/", "d/*", "d/**", "./d/../d"] {
        assert_eq!(files.lines(path).unwrap(), ["1", "2", "3", "4"], "{path}");
    }
    assert_eq!(files.lines("d/*.txt").unwrap(), ["4"]);
    assert_eq!(files.lines("d/**/*.txt").unwrap(), ["3", "4"]);
    assert_eq!(files.lines("*/{b/c,a}").unwrap(), ["1", "2"]);
    assert_fails(files.lines("d/_SUCCESS"), &["holds no data"]);
    assert_eq!(files.lines("d/.hidden").unwrap(), ["hidden"]);
}

#[test]
fn a_missing_path_fails_at_once_and_an_empty_folder_is_empty() {
    let files = Files::new();
    let error = files.ctx.text_file(files.path("missing")).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_fails(files.ctx.text_file(""), &["cannot use the path"]);
    assert_fails(files.ctx.text_file("hdfs://host/f"), &["hdfs://host/f"]);
    fs::create_dir(files.path("empty")).unwrap();
    assert_eq!(files.lines("empty").unwrap(), [""; 0]);
}

#[test]
fn names_are_taken_literally_where_they_exist() {
    let files = Files::new();
    let path = files.write("run[1]/a, 100% {é}.txt", "1");
    for path in [path.display().to_string(), format!("file://{}", path.display())] {
        assert_eq!(files.ctx.text_file(path).unwrap().collect().unwrap(), ["1"]);
    }
    assert_eq!(files.lines("run[1]/*.txt").unwrap(), ["1"]);
    assert!(files.ctx.text_file("Cargo.toml").unwrap().count().unwrap() > 10);
}

#[test]
#[cfg(unix)]
fn links_are_followed_but_not_in_circles() {
    use std::os::unix::fs::symlink;
    let files = Files::new();
    files.write("d/a", "1");
    files.write("elsewhere/b", "2");
    symlink(files.path("elsewhere"), files.path("d/link")).unwrap();
    symlink(files.path("d"), files.path("d/loop")).unwrap();
    assert_eq!(files.lines("d").unwrap(), ["1", "2"]);
    symlink(files.path("gone"), files.path("d/broken")).unwrap();
    assert_fails(files.lines("d"), &["d/broken"]);
    assert_eq!(files.lines("d/a*").unwrap(), ["1"]);
}

#[test]
fn small_files_share_partitions_and_large_ones_are_split() {
    let files = Files::new();
    let expected: Vec<_> = (100..400).map(|number| number.to_string()).collect();
    for name in &expected {
        files.write(&format!("small/{name}"), name);
    }
    let small = files.ctx.text_file(files.path("small")).unwrap();
    assert_eq!((small.num_partitions(), small.collect().unwrap()), (2, expected));

    fs::File::create(files.path("large")).unwrap().set_len(300 << 20).unwrap();
    assert_eq!(files.ctx.text_file(files.path("large")).unwrap().num_partitions(), 6);
}
