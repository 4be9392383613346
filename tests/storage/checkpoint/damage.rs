//! Damage is an error that names the file, never fewer or other rows.

use std::fs;

use rdd::prelude::*;

use super::{data_files, fresh, load};
use crate::common::assert_fails;

#[test]
fn any_flipped_byte_of_a_small_file() {
    let (folder, ctx) = fresh();
    let stored = ctx.range(0..4, 2).checkpoint_as("state").unwrap();
    let path = &data_files(&folder)[1];
    let whole = fs::read(path).unwrap();
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        fs::write(path, bytes).unwrap();
        assert_fails(stored.count(), &[path.to_str().unwrap(), "checksum"]);
    }
}

#[test]
fn a_flipped_byte_in_each_block_of_a_large_file() {
    let (folder, ctx) = fresh();
    let scrambled = |n: i64| n.wrapping_mul(0x5851_f42d_4c95_7f2d);
    let stored = ctx.range(0..400_000, 1).map(scrambled).checkpoint_as("state").unwrap();
    assert_eq!(stored.collect().unwrap(), Vec::from_iter((0..400_000).map(scrambled)));
    let path = &data_files(&folder)[0];
    let whole = fs::read(path).unwrap();
    for at in [0, 1 << 20, (3 << 20) - 1, whole.len() - 1] {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x80;
        fs::write(path, bytes).unwrap();
        assert_fails(stored.take(1), &["checksum"]);
    }
}

#[test]
fn a_cut_longer_swapped_or_missing_file() {
    let (folder, ctx) = fresh();
    let stored = ctx.range(0..4, 2).checkpoint_as("state").unwrap();
    let [other, path] = &data_files(&folder)[..] else { panic!("two partitions") };
    let fails = |cause| {
        assert_fails(stored.count(), &[path.to_str().unwrap(), cause]);
        assert_fails(load::<i64>(&ctx, "state"), &[path.to_str().unwrap(), cause]);
    };
    let whole = fs::read(path).unwrap();
    for bytes in
        [&whole[..0], &whole[..whole.len() - 1], &whole.repeat(2), &fs::read(other).unwrap()]
    {
        fs::write(path, bytes).unwrap();
        fails("damaged");
    }
    fs::remove_file(path).unwrap();
    fails("missing");
}

#[test]
fn a_damaged_or_newer_manifest_keeps_its_files_until_it_is_replaced_or_deleted() {
    let (folder, ctx) = fresh();
    let _ = ctx.range(0..4, 2).checkpoint_as("state").unwrap();
    let path = folder.path().join("state/_manifest.jsonl");
    let whole = fs::read_to_string(&path).unwrap();
    for (from, to, cause) in
        [("\"rows\":2", "\"rows\":1", "damaged"), ("\"version\":1", "\"version\":2", "version 2")]
    {
        fs::write(&path, whole.replace(from, to)).unwrap();
        assert_fails(ctx.load_checkpoint::<i64>("state"), &["state/_manifest.jsonl", cause]);
        assert_fails(ctx.remove_checkpoint_debris(std::time::Duration::ZERO), &[cause]);
        assert_eq!(data_files(&folder).len(), 2);
    }
    assert!(ctx.delete_checkpoint("state").unwrap());
    assert!(data_files(&folder).is_empty());
}
