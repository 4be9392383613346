//! Reading CSV.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::CsvOptions;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::files::{Files, Item, assert_fails, item, utf16};

fn read<T: Data>(
    files: &Files,
    text: impl AsRef<[u8]>,
    options: CsvOptions,
) -> rdd::Result<Vec<T>> {
    files.ctx.csv_file_with(files.write("f.csv", text), options)?.collect()
}

fn plain() -> CsvOptions {
    CsvOptions::default()
}

fn items() -> [Item; 2] {
    [item(1, "thé", Some(1.5)), item(2, "a \"b\"", None)]
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let clean = "id,name,unit_price\n1,thé,1.5\n2,\"a \"\"b\"\"\",\n";
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r").trim_end().to_owned(),
        format!("\n,,\n{}", clean.replace('\n', "\n\n,,\n  \n")),
        format!("{clean}\"\",\"\",\"\"\n"),
        clean.replace('\n', ",\n"),
        clean.replace("1,", "1.0,"),
        " Unit Price ,extra,NAME, \"Id\"\n 1.5 ,x,thé, 1\n,y,\"a \"\"b\"\"\",\"2\"\n".to_owned(),
    ];
    let files = Files::new();
    let encoded =
        texts.map(String::into_bytes).into_iter().chain([utf16(&format!("\u{feff}{clean}"))]);
    for bytes in encoded {
        for count in [1, 2, 3, 7, bytes.len()] {
            let found = read::<Item>(&files, &bytes, plain().min_partitions(count));
            assert_eq!(found.unwrap(), items(), "{:?} in {count}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn each_other_dialect_names_its_option_and_then_works() {
    let rows = "1,thé,1.5\n2,\"a \"\"b\"\"\",\n";
    let clean = format!("id,name,unit_price\n{rows}");
    let latin: Vec<u8> = clean.chars().map(|character| character as u8).collect();
    let cases: [(Vec<u8>, &str, CsvOptions); 10] = [
        (clean.replace(',', ";").into(), "`delimiter` to ';'", plain().delimiter(';')),
        (clean.replace(',', "\t").into(), "`delimiter` to '\\t'", plain().delimiter(b'\t')),
        (clean.replace("1.5", "\"1,5\"").into(), "`decimal_comma`", plain().decimal_comma(true)),
        (format!("Stock \"list\n\n{clean}").into(), "`skip_lines`", plain().skip_lines(1)),
        (format!("Stock,,\n{clean}").into(), "`skip_lines`", plain().skip_lines(1)),
        (format!("sep=,\n{clean}").into(), "`skip_lines` to 1", plain().skip_lines(1)),
        (rows.into(), "`header`", plain().header(false)),
        (clean.replace("\"\"b\"\"", "\\\"b\\\"").into(), "`escape`", plain().escape('\\')),
        (latin, "`encoding`", plain().encoding("windows-1252")),
        (utf16(&clean), "`encoding`", plain().encoding("utf-16le")),
    ];
    let files = Files::new();
    for (bytes, advice, options) in cases {
        assert_fails(read::<Item>(&files, &bytes, plain()), &["f.csv", advice]);
        for count in [1, 4] {
            assert_eq!(
                read::<Item>(&files, &bytes, options.clone().min_partitions(count)).unwrap(),
                items()
            );
        }
    }
}

#[test]
fn types_that_would_take_anything_do_not_hide_a_wrong_dialect() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Lenient {
        id: Option<u32>,
    }
    let files = Files::new();
    assert_fails(read::<Lenient>(&files, "id;name\n1;a\n", plain()), &["`delimiter`"]);
    assert_fails(read::<Vec<String>>(&files, "id;name\n1;a\n", plain()), &["`delimiter`"]);
    assert_fails(read::<Vec<String>>(&files, "Title,,\na,b,c\n", plain()), &["`skip_lines`"]);
    assert_fails(read::<BTreeMap<String, String>>(&files, "a,a\n1,2\n", plain()), &["two columns"]);
    let thousands = read::<f64>(&files, "x\n1.234\n", plain().delimiter(';').decimal_comma(true));
    assert_fails(thousands, &["1.234", "`decimal_comma`"]);
}

#[test]
fn a_bad_row_is_placed_exactly_or_given_as_a_value() {
    let files = Files::new();
    let text = "id,name,unit_price\n1,\"a\nb\",\nx,c,\n3,d\n4,e,\n5,\"f,\n";
    assert_fails(read::<Item>(&files, text, plain()), &["f.csv, line 4, column `id`", "\"x\""]);

    let rows = files.ctx.try_csv_file::<Item>(files.path("f.csv")).unwrap().collect().unwrap();
    let good: Vec<_> = rows.iter().flatten().map(|item| item.id).collect();
    let bad = rows.iter().filter_map(|row| row.as_ref().err());
    let bad: Vec<_> = bad.map(|bad| (bad.line.unwrap(), bad.offset, bad.text.as_str())).collect();
    assert_eq!(good, [1, 4]);
    assert_eq!(bad, [(4, 28, "x,c,"), (5, 33, "3,d"), (7, 42, "5,\"f,")]);

    let no_name = files.ctx.try_csv_file::<Item>(files.write("g.csv", "id\n1\n")).unwrap();
    assert_fails(no_name.collect(), &["g.csv", "no column for the field `name`"]);
    let unclosed = format!("id,name\n1,\"a\n{}", "2,b\n".repeat(1_000));
    let limited = read::<Item>(&files, unclosed, plain().max_record_bytes(100));
    assert_fails(limited, &["line 2", "close its quote", "max_record_bytes"]);
}

/// Fields that look like rows of their own, so that no look at a line tells whether it is quoted.
#[test]
fn no_record_is_lost_or_doubled_among_quoted_line_ends() {
    let mut random = Pcg64::seed_from_u64(9);
    let pieces = ["\n", "\r\n", "\r", "\"", ",", "7,x\n", "\"\n\"", "é", "\\"];
    let files = Files::new();
    for (rows, escape) in [(12, false), (12, true), (9_000, false), (9_000, true)] {
        let mut expected = Vec::new();
        let mut text = String::from("n,text\n");
        for number in 0..rows {
            let length = if number == 5_000 { 40_000 } else { random.random_range(0..6) };
            let field: String = (0..length).map(|_| pieces[random.random_range(0..9)]).collect();
            let quoted = match escape {
                true => field.replace('\\', "\\\\").replace('"', "\\\""),
                false => field.replace('"', "\"\""),
            };
            text += &format!("{number},\"{quoted}\"\r\n");
            expected.push((number, field));
        }
        let options = if escape { plain().escape('\\') } else { plain() };
        for count in if rows < 100 { [2, 13, text.len()] } else { [2, 7, 23] } {
            let found = read::<(u32, String)>(&files, &text, options.clone().min_partitions(count));
            assert!(found.unwrap() == expected, "{rows} rows in {count}, escape {escape}");
        }
    }
}

#[test]
fn splits_far_from_any_quote_know_whether_one_is_open() {
    let plain_rows = "7,a row that is no row\n".repeat(6_000);
    let text = format!("n,text\n{plain_rows}8,\"{plain_rows}\"\n{}", plain_rows.repeat(3));
    let row = || vec![(7, "a row that is no row".to_owned()); 6_000];
    let expected = [row(), vec![(8, plain_rows.clone())], row(), row(), row()].concat();
    let files = Files::new();
    for options in [plain(), plain().max_record_bytes(plain_rows.len() + 4)] {
        assert!(
            read::<(u32, String)>(&files, &text, options.min_partitions(11)).unwrap() == expected
        );
    }
}

#[test]
fn spaces_around_text_stay_unless_trimmed() {
    let files = Files::new();
    let row = |options| read::<(u8, String)>(&files, "n, city\n 1, Oslo \n", options).unwrap();
    assert_eq!(row(plain()), [(1, " Oslo ".to_owned())]);
    assert_eq!(row(plain().trim(true)), [(1, "Oslo".to_owned())]);
    assert_fails(read::<u32>(&files, "n\n1.000\n", plain()), &["\"1.000\" as u32"]);
}

#[test]
fn folders_give_columns() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sale {
        year: u16,
        city: Option<String>,
        amount: i64,
    }
    let files = Files::new();
    files.write("t/Year=2023/city=S%C3%A3o%2FPaulo/a.csv", "amount\n1\n");
    files.write("t/Year=2024/city=__HIVE_DEFAULT_PARTITION__/a.csv", "amount\n2\n");
    let expected = [
        Sale { year: 2023, city: Some("São/Paulo".to_owned()), amount: 1 },
        Sale { year: 2024, city: None, amount: 2 },
    ];
    for (path, options) in [("t", plain()), ("t/*/*/*.csv", plain().header(false).skip_lines(1))] {
        let sales = files.ctx.csv_file_with::<Sale>(files.path(path), options).unwrap();
        assert_eq!(sales.collect().unwrap(), expected);
    }
}
