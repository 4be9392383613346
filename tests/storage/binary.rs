//! Binary files and object files.

use std::fs;

use rdd::BinaryOptions;
use rdd::prelude::*;

use crate::files::{Files, Item, assert_fails, item};

const VERSION_1: &[u8] = include_bytes!("fixtures/objects-v1");

#[test]
fn records_of_one_length_survive_every_split_position() {
    let files = Files::new();
    let bytes: Vec<u8> = (0..35).collect();
    let path = files.write("f", &bytes);
    for count in 1..=35 {
        let options = BinaryOptions::default().min_partitions(count);
        let records = files.ctx.binary_records_with(&path, 5, options).unwrap();
        assert_eq!(records.collect().unwrap(), Vec::from_iter(bytes.chunks(5)));
    }
    assert_fails(files.ctx.binary_records(&path, 4), &["35 bytes", "record length 4"]);
    assert_fails(files.ctx.binary_records(&path, 0), &["record length is 0"]);
    let limited = files.ctx.binary_files_with(&path, BinaryOptions::default().max_record_bytes(34));
    assert_fails(limited.unwrap().count(), &["max_record_bytes"]);
}

#[test]
fn object_files_of_version_1_are_read_and_written() {
    let files = Files::new();
    let items = [item(1, "thé", Some(-0.5)), item(u32::MAX, "", None)];
    let read = files.ctx.object_file::<Item>(files.write("f", VERSION_1)).unwrap();
    assert_eq!(read.collect().unwrap(), items);
    files.ctx.parallelize(items, 1).save_as_object_file(files.path("out")).unwrap();
    assert_eq!(fs::read(files.path("out/part-00000")).unwrap()[..12], VERSION_1[..12]);
}

#[test]
fn any_damage_to_an_object_file_is_an_error() {
    let files = Files::new();
    let read = |bytes: &[u8]| files.ctx.object_file::<Item>(files.write("f", bytes))?.collect();
    for at in 0..VERSION_1.len() {
        assert_fails(read(&VERSION_1[..at]), &["/f"]);
        let mut flipped = VERSION_1.to_vec();
        flipped[at] ^= 0x20;
        assert_fails(read(&flipped), &["/f", if (8..12).contains(&at) { "version" } else { "" }]);
    }
    assert_fails(read(&VERSION_1.repeat(2)), &["damaged"]);
    let as_text = files.ctx.object_file::<String>(files.write("f", VERSION_1)).unwrap();
    assert_fails(as_text.collect(), &["not of type", "String"]);
}

#[test]
fn one_large_file_does_not_lessen_the_partitions() {
    let files = Files::new();
    for number in 0..8 {
        files.write(&format!("in/{number}"), vec![number; if number == 2 { 4 << 20 } else { 9 }]);
    }
    for (asked, expected) in [(8, 8), (5, 5), (20, 8)] {
        let options = rdd::BinaryOptions::default().min_partitions(asked);
        let read = files.ctx.binary_files_with(files.path("in"), options).unwrap();
        assert_eq!(read.num_partitions(), expected);
        assert_eq!(read.map(|(_, bytes)| bytes[0]).collect().unwrap(), Vec::from_iter(0..8));
    }
}
