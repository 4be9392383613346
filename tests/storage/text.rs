//! Reading lines and whole text files.

use std::fs::File;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::TextOptions;
use rdd::prelude::*;

use crate::files::{Files, assert_fails, gzip, utf16};

fn read(files: &Files, name: &str, options: TextOptions) -> rdd::Result<Vec<String>> {
    files.ctx.text_file_with(files.path(name), options)?.collect()
}

fn in_partitions(count: usize) -> TextOptions {
    TextOptions::default().min_partitions(count)
}

#[test]
fn lines_are_sparks_at_every_split_position() {
    let cases: [(&str, &[&str]); 14] = [
        ("a\r\nb\r\n", &["a", "b"]),
        ("a\rb\r", &["a", "b"]),
        ("a\r\r\nb\n\rc", &["a", "", "b", "", "c"]),
        ("\u{feff}a\n\u{feff}b\n", &["a", "\u{feff}b"]),
        ("\u{feff}\n\n", &["", ""]),
        ("\u{feff}", &[]),
        ("a\nb", &["a", "b"]),
        ("\n\na\n\n", &["", "", "a", ""]),
        ("\n", &[""]),
        ("", &[]),
        ("a\u{2028}b\u{85}c\u{c}d\0e\n", &["a\u{2028}b\u{85}c\u{c}d\0e"]),
        ("abcd\r\nef\r\n", &["abcd", "ef"]),
        ("数据\n分区\n转换\n行动\n", &["数据", "分区", "转换", "行动"]),
        ("aaaaaaaaaaaaa\nb\n", &["aaaaaaaaaaaaa", "b"]),
    ];
    let files = Files::new();
    for (text, lines) in cases {
        files.write("f", text);
        for count in 1..=text.len() + 1 {
            assert_eq!(
                read(&files, "f", in_partitions(count)).unwrap(),
                lines,
                "{text:?} in {count}"
            );
        }
    }
}

#[test]
fn random_lines_survive_chunks_and_splits() {
    let mut random = Pcg64::seed_from_u64(4);
    let (mut text, mut lines) = (String::new(), Vec::new());
    for index in 0..20_000 {
        let length = if index % 5_000 == 7 { 100_000 } else { random.random_range(1..30) };
        lines.push(["x", "é", "数", "🦀"][random.random_range(0..4)].repeat(length));
        text.extend([&lines[index], ["\n", "\r\n", "\r"][random.random_range(0..3)]]);
    }
    let files = Files::new();
    let path = files.write("f", text);
    for count in [1, 2, 7, 50] {
        let rdd = files.ctx.text_file_with(&path, in_partitions(count)).unwrap();
        assert_eq!(rdd.num_partitions(), count);
        assert!(rdd.collect().unwrap() == lines, "in {count} partitions");
    }
    let characters = files.ctx.text_file_flat_map(&path, |line, out| out.extend(line.chars()));
    assert!(String::from_iter(characters.unwrap().collect().unwrap()) == lines.concat());
}

#[test]
fn compressed_files_are_read_whole_and_checked() {
    let files = Files::new();
    files.write("f.GZ", [gzip("a\nb"), gzip("c\nd\n")].concat());
    files.write(
        "f.zst",
        [&b"a\nb"[..], b"c\nd\n"].map(|part| zstd::encode_all(part, 1).unwrap()).concat(),
    );
    for name in ["f.GZ", "f.zst"] {
        assert_eq!(read(&files, name, in_partitions(4)).unwrap(), ["a", "bc", "d"]);
        let bytes = std::fs::read(files.path(name)).unwrap();
        files.write(name, &bytes[..bytes.len() - 2]);
        assert_fails(files.lines(name), &[name, "cut short"]);
    }
    files.write("f.zip", "PK");
    assert_fails(files.lines("f.zip"), &["f.zip", ".gz or .zst"]);
}

#[test]
fn every_codec_is_read_and_no_cut_goes_unnoticed() {
    let files = Files::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/storage/fixtures/compressed");
    let names = crate::files::names(folder.as_ref());
    assert_eq!(names.len(), 9);
    for name in names {
        let bytes = std::fs::read(format!("{folder}/{name}")).unwrap();
        files.write(&name, &bytes);
        assert_eq!(files.lines(&name).unwrap(), ["id,v", "1,a", "2,b"], "{name}");
        for length in 1..bytes.len() {
            files.write(&name, &bytes[..length]);
            match files.lines(&name) {
                // A cut between two streams leaves a sound file.
                Ok(lines) => {
                    assert!(lines.len() == 3 || lines == ["id,v", "1,a"], "{name} at {length}")
                }
                Err(error) => assert_eq!(error.kind(), rdd::ErrorKind::InvalidData, "{error}"),
            }
        }
    }
    let lz4 = std::fs::read(format!("{folder}/joined.lz4")).unwrap();
    files.write("no-end.lz4", &lz4[..lz4.len() - 4]);
    assert_fails(files.lines("no-end.lz4"), &["cut short"]);
}

#[test]
fn a_sound_file_under_a_wrong_name_is_not_called_damaged() {
    let files = Files::new();
    let cases = [
        ("plain", gzip("a\n"), "with gzip"),
        ("f.zst", gzip("a\n"), "ends in .gz"),
        ("f.csv", b"PAR1\x15\x04".to_vec(), "`parquet_file`"),
        ("dictionary.zst", b"\x28\xb5\x2f\xfd\x01\x00\x07\x01\0\0".to_vec(), "usual settings"),
    ];
    for (name, bytes, cause) in cases {
        files.write(name, bytes);
        let error = read(&files, name, in_partitions(3)).unwrap_err();
        assert_eq!(error.kind(), rdd::ErrorKind::InvalidInput, "{error}");
        assert_fails::<()>(Err(error), &[name, cause]);
    }
}

#[test]
fn bytes_that_do_not_decode_are_an_error_unless_lossy() {
    let files = Files::new();
    files.write("f", b"ok\na\xffb\n\xe6\x95\nfine\n");
    assert_fails(files.lines("f"), &["/f, line 2", "UTF-8", "`encoding`", "`lossy`"]);
    let lossy = read(&files, "f", TextOptions::default().lossy(true));
    assert_eq!(lossy.unwrap(), ["ok", "a\u{fffd}b", "\u{fffd}", "fine"]);

    files.write("late", b"first line\nsecond\n\xff\n");
    assert_fails(read(&files, "late", in_partitions(2)), &["byte offset 18"]);

    files.write("wide", [utf16("\u{feff}a\nb"), vec![0x00, 0xd8, b'c', 0]].concat());
    assert_fails(files.lines("wide"), &["wide, line 2", "UTF-16LE"]);
    let lossy = read(&files, "wide", TextOptions::default().lossy(true));
    assert_eq!(lossy.unwrap(), ["a", "b\u{fffd}c"]);
}

#[test]
fn a_byte_order_mark_or_an_option_chooses_the_encoding() {
    let files = Files::new();
    files.write("marked", utf16("\u{feff}né\r\n\u{10a}上\r\n"));
    for count in 1..8 {
        assert_eq!(read(&files, "marked", in_partitions(count)).unwrap(), ["né", "\u{10a}上"]);
    }
    files.write("latin", b"n\xe9\n\x805\n");
    for name in ["windows-1252", "latin-1", "ISO_8859_1"] {
        assert_eq!(read(&files, "latin", in_partitions(3).encoding(name)).unwrap(), ["né", "€5"]);
    }
    assert_fails(read(&files, "latin", in_partitions(1).encoding("klingon")), &["klingon"]);
}

#[test]
fn a_line_past_the_limit_is_refused() {
    let files = Files::new();
    files.write("f", "12345\r\n123456\n");
    let limit = |bytes| TextOptions::default().max_record_bytes(bytes);
    assert_eq!(read(&files, "f", limit(6)).unwrap(), ["12345", "123456"]);
    assert_fails(read(&files, "f", limit(5)), &["line 2", "5 bytes", "max_record_bytes"]);

    // Sparse, and far too large to read to its end.
    File::create(files.path("endless")).unwrap().set_len(20 << 30).unwrap();
    assert_fails(read(&files, "endless", limit(1 << 20)), &["endless", "max_record_bytes"]);
}

#[test]
fn a_file_that_changes_after_it_was_listed_is_an_error() {
    let files = Files::new();
    let lines = files.ctx.text_file(files.write("f", "a\n")).unwrap();
    files.write("f", "other\n");
    assert_fails(lines.collect(), &["/f has changed"]);
}

#[test]
fn whole_files_are_sparks() {
    let files = Files::new();
    files.write("d/a", "\u{feff}1\r\n2");
    files.write("d/b.gz", gzip("3\n"));
    files.write("d/empty", "");
    files.write("d/_SUCCESS", "4");
    let read = |options| files.ctx.whole_text_files_with(files.path("d"), options)?.collect();
    let expected = [("d/a", "\u{feff}1\r\n2"), ("d/b.gz", "3\n"), ("d/empty", "")]
        .map(|(name, text)| (files.path(name).display().to_string(), text.to_owned()));
    assert_eq!(read(TextOptions::default()).unwrap(), expected);
    assert_fails(read(TextOptions::default().max_record_bytes(4)), &["d/a", "max_record_bytes"]);
    files.write("d/latin", b"n\xe9");
    assert_fails(read(TextOptions::default()), &["d/latin, byte offset 1", "`encoding`"]);
}
