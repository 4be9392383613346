//! Folders that earlier releases left in the midst of a commit, and manifests that are damaged.
//!
//! In `commits-v1`, version 0.1 was replacing the lines 0, 1 and 2 by 10 to 13. In `commits-v2`
//! and `commits-v3`, the ids 1 were replacing the ids 0 in the days 2 and 3 of three, in the latter
//! with the key `first`. Never make these files anew.

use std::fs;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rdd::prelude::*;

use crate::common::sorted;
use crate::files::{Files, assert_fails, every_file, tree};
use crate::own_store::Vault;
use crate::tables::{Sale, by, sale};

/// A copy of a fixture as `vault://out`.
fn copy_of(fixture: &str) -> (Files, Context) {
    let files = Files::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/storage/fixtures").join(fixture);
    for path in every_file(&stored) {
        files.write(&format!("out/{path}"), fs::read(stored.join(path)).unwrap());
    }
    let mut vault = Vault::new(&files);
    vault.renames = fixture.contains("/disk");
    (files, vault.context("local[1]"))
}

fn numbers(ctx: &Context) -> Vec<i64> {
    sorted(ctx.json_file("vault://out").unwrap().collect().unwrap())
}

#[test]
fn folders_of_version_1_open_and_can_be_added_to() {
    let cases = [
        ("disk-started", 0..3),
        ("disk-committed", 10..14),
        ("disk-half-renamed", 10..14),
        ("object-store-started", 0..3),
        ("object-store-committed", 10..14),
        ("object-store-finished", 10..14),
    ];
    for (name, lines) in cases {
        let (_files, ctx) = copy_of(&format!("commits-v1/{name}"));
        assert_eq!(numbers(&ctx), Vec::from_iter(lines.clone()), "{name}");
        ctx.range(20..21, 1).save_as_text_file_with("vault://out", by(&[]).append(true)).unwrap();
        assert_eq!(numbers(&ctx), Vec::from_iter(lines.chain([20])), "{name}");
    }
}

#[test]
fn the_manifest_in_a_success_marker_of_version_1_tells_which_attempt_counts() {
    let (files, ctx) = copy_of("commits-v1/object-store-finished");
    let late = files.write(&format!("out/{}9", tree(&files.path("out"))[1]), "99");
    let late = fs::File::options().write(true).open(late).unwrap();
    late.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(numbers(&ctx), [10, 11, 12, 13]);
}

#[test]
fn tables_of_version_2_open_and_can_be_added_to() {
    for name in ["disk-claimed", "disk-committed", "object-store-claimed", "object-store-committed"]
    {
        let (_files, ctx) = copy_of(&format!("commits-v2/{name}"));
        let sales = || sorted(ctx.json_file::<Sale>("vault://out").unwrap().collect().unwrap());
        let id = i64::from(name.ends_with("committed"));
        let mut expected = vec![sale(1, 0, "a"), sale(2, id, "a"), sale(3, id, "a")];
        assert_eq!(sales(), expected, "{name}");
        expected.push(sale(4, 2, "a"));
        let more = ctx.parallelize(expected[3..].to_vec(), 1);
        more.save_as_json_with("vault://out", by(&["day"]).append(true)).unwrap();
        assert_eq!(sales(), expected, "{name}");
    }
}

/// Each line is a folder in which that release was killed after so many changes, with what it read there.
#[test]
fn every_folder_that_5328ff2_could_leave_reads_whole_and_takes_the_next_write() {
    #[derive(serde::Deserialize)]
    struct Left {
        renames: bool,
        mode: String,
        changes: u32,
        rows: Vec<(u32, i64)>,
        files: std::collections::BTreeMap<String, String>,
    }
    for line in include_str!("fixtures/commits-5328ff2.jsonl").lines() {
        let Left { renames, mode, changes, mut rows, files: stored } =
            serde_json::from_str(line).unwrap();
        let files = Files::quick();
        stored.iter().for_each(|(path, text)| _ = files.write(&format!("t/{path}"), text));
        let mut vault = Vault::new(&files);
        vault.renames = renames;
        let (ctx, case) = (vault.context("local[1]"), format!("{mode}, {changes}, {renames}"));
        let read = || ctx.json_file::<Sale>("vault://t").unwrap().map(|sale| (sale.day, sale.id));
        assert_eq!(sorted(read().collect().unwrap()), rows, "{case}");

        let options = by(if mode == "overwrite_flat" { &[] } else { &["day"] }).append(true);
        ctx.parallelize([sale(5, 2, "a")], 1).save_as_json_with("vault://t", options).unwrap();
        rows.push((5, 2));
        assert_eq!(sorted(read().collect().unwrap()), rows, "{case}");
        let left = tree(&files.path("t"));
        assert_eq!(left.len(), rows.len() + 1, "{case}: {left:?}");
    }
}

#[test]
fn a_commit_of_version_3_that_was_not_finished_opens_and_can_be_added_to() {
    let (files, ctx) = copy_of("commits-v3/disk-committed");
    let sales = || sorted(ctx.json_file::<Sale>("vault://out").unwrap().collect().unwrap());
    let mut expected = vec![sale(1, 0, "a"), sale(2, 1, "a"), sale(3, 1, "a")];
    assert_eq!(sales(), expected);
    expected.push(sale(4, 2, "a"));
    for key in ["first", "second", "second"] {
        let more = ctx.parallelize(expected[3..].to_vec(), 1);
        more.save_as_json_with("vault://out", by(&["day"]).append(true).once(key)).unwrap();
    }
    assert_eq!(sales(), expected);

    files.write("out/_rdd-version-9-newer", "");
    assert_fails(ctx.text_file("vault://out"), &["_rdd-version-9-newer", "newer version"]);
}

#[test]
fn two_attempts_that_no_manifest_of_version_2_decides_between_are_an_error() {
    let files = Files::new();
    for task in [4, 9] {
        files.write(&format!("out/part-00000-rdd0123456789abcdef-{task}"), "1");
    }
    files.write("out/_SUCCESS", "");
    assert_fails(files.lines("out"), &["abcdef-4", "abcdef-9", "two attempts", "delete one"]);
}

fn commit_marker(files: &Files) -> String {
    let paths = tree(&files.path("out"));
    format!("out/{}", paths.iter().find(|path| path.starts_with("_rdd-committed")).unwrap())
}

#[test]
fn a_manifest_that_is_newer_or_leads_out_of_its_folder_is_refused() {
    let changes = [
        ("\"version\":2", "\"version\":4"),
        ("\"version\":2", "\"version\":1"),
        ("\"id\":\"", "\"id\":\"/../../"),
        ("\"written\":\"", "\"written\":\"../"),
        ("\"name\":\"", "\"name\":\"/"),
        ("\"removes\":[", "\"removes\":[\"../precious\","),
        ("\"removes\":[", "\"removes\":[\"./\","),
    ];
    for (old, new) in changes {
        let (files, ctx) = copy_of("commits-v2/disk-committed");
        let marker = commit_marker(&files);
        files
            .write(&marker, fs::read_to_string(files.path(&marker)).unwrap().replacen(old, new, 1));
        assert_fails(ctx.text_file("vault://out"), &[&marker, "damaged, or from a newer version"]);
        let overwrite =
            ctx.range(0..1, 1).save_as_json_with("vault://out", by(&[]).overwrite(true));
        assert_fails(overwrite, &[&marker]);
    }
}

#[test]
fn arbitrary_bytes_in_a_manifest_give_an_error_or_files_of_the_folder() {
    let mut random = rand_pcg::Pcg64::seed_from_u64(13);
    for fixture in ["commits-v1/disk-committed", "commits-v2/object-store-committed"] {
        let (files, ctx) = copy_of(fixture);
        let marker = commit_marker(&files);
        let sound = fs::read(files.path(&marker)).unwrap();
        for round in 0..600 {
            let (mut bytes, at) = (sound.clone(), random.random_range(0..sound.len()));
            match round % 3 {
                0 => bytes.truncate(at),
                1 => bytes[at..].fill_with(|| random.random()),
                _ => bytes[at] = random.random(),
            }
            files.write(&marker, &bytes);
            match ctx.whole_text_files("vault://out") {
                Err(error) => assert!(error.to_string().contains("vault://out/"), "{error}"),
                Ok(found) => {
                    assert!(serde_json::from_slice::<serde_json::Value>(&bytes).is_ok());
                    let urls = found.keys().collect().unwrap();
                    assert!(urls.iter().all(|url| url.starts_with("vault://out/")), "{urls:?}");
                }
            }
        }
    }
}
