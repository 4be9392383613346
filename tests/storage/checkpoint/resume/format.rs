//! Plans, receipts and cuts of format version 1, from which every later release must resume.
//!
//! A plan has digests of what the engine's own operators hold. If a change to an operator fails this
//! test, it would also refuse the jobs that users have begun.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rdd::prelude::*;
use rdd::{Result, ResumeOptions};

use super::{Site, receipts};
use crate::checkpoint::{copy_folder, load};
use crate::common::assert_fails;
use crate::own_store::Vault;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/storage/fixtures/resumable-v1")
}

/// Picks every 10,000th of some numbered lines, which are enough for three partitions.
///
/// The input's name, size and time never change, so the marks tell which run has read a line.
fn run(site: &Site, cores: usize, name: &str, mark: fn(u32) -> char) -> Result<Vec<(u32, char)>> {
    let lines = (0..36_000).map(|n| format!("{n:098}{}\n", mark(n)));
    fs::write(site.path("input"), String::from_iter(lines))?;
    let time = UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    File::options().write(true).open(site.path("input"))?.set_modified(time)?;

    let vault = Vault::at(format!("{}/", site.folder.path().display()));
    let ctx = site.builder(cores).storage("vault://", vault).build()?;
    let step = ctx.broadcast(10_000_u32);
    let picked = ctx
        .text_file("vault://input")?
        .map(|mut line| {
            let mark = line.pop().filter(|mark| *mark != '!').expect("interrupted");
            (line.parse::<u32>().unwrap(), mark)
        })
        .filter(move |(n, _)| n % *step == 0);
    picked.resumable_with(name, ResumeOptions::default().accept_new_code(true))?.collect()
}

#[test]
fn version_1_resumes_with_its_cut_and_keeps_what_was_finished() -> Result<()> {
    let site = Site::new();
    copy_folder(fixtures(), site.path("stored"));
    let mut expected = [0, 10_000, 20_000, 30_000].map(|n| (n, 'a'));
    assert_eq!(load::<(u32, char)>(&site.context(2), "finished")?, expected);
    assert_eq!(run(&site, 2, "finished", |_| 'b')?, expected);
    expected[3].1 = 'b';
    assert_eq!(run(&site, 2, "interrupted", |_| 'b')?, expected);
    assert_eq!(site.warnings(), "");
    Ok(())
}

#[test]
#[ignore = "writes the fixtures, once for each format version"]
fn write_fixtures() -> Result<()> {
    assert!(!fixtures().exists(), "the fixtures of a released version never change");
    let site = Site::new();
    run(&site, 3, "finished", |_| 'a')?;
    let interrupted = run(&site, 1, "interrupted", |n| if n == 30_000 { '!' } else { 'a' });
    assert_fails(interrupted, &["interrupted"]);
    assert_eq!(receipts(&site), 2);
    copy_folder(site.path("stored"), fixtures());
    Ok(())
}
