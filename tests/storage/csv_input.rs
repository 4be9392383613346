//! Reading CSV.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::CsvOptions;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::files::{Files, Item, One, assert_fails, item, utf16};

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
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        format!("|||\n{}", clean.replace(',', "|")),
        format!("sep=:\n{}", clean.replace(',', ":")),
        format!("Stock \"list\n\nof 2024, March\n{}", clean.replace(',', ";")),
        format!("Stock,,\n{clean}"),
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
    let cases: [(Vec<u8>, &str, CsvOptions); 9] = [
        (clean.replace(',', ":").into(), "`delimiter`", plain().delimiter(b':')),
        (
            clean.replace("\",\n", "\"\n").into(),
            "`allow_short_rows`",
            plain().allow_short_rows(true),
        ),
        (clean.replace("\",\n", "\",NA\n").into(), "`null_values`", plain().null_values(["NA"])),
        (clean.replace("1.5", "\"1,5\"").into(), "`decimal_comma`", plain().decimal_comma(true)),
        (("Stock\n".repeat(30) + &clean).into(), "`skip_lines`", plain().skip_lines(30)),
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
    assert_fails(read::<Lenient>(&files, "id:name\n1:a\n", plain()), &["`delimiter`"]);
    assert_fails(read::<Vec<String>>(&files, "id;name\n1;a\n", plain()), &["`delimiter`"]);
    assert_fails(read::<Vec<String>>(&files, "Title,,\na,b,c\n", plain()), &["`skip_lines`"]);
    assert_fails(read::<BTreeMap<String, String>>(&files, "a,a\n1,2\n", plain()), &["two columns"]);
    let thousands = read::<f64>(&files, "x\n1.234\n", plain().delimiter(';').decimal_comma(true));
    assert_fails(thousands, &["1.234", "`decimal_comma`"]);
    assert_fails(read::<i64>(&files, "x\n\"1,200\"\n", plain()), &["thousands separators"]);
    assert_fails(read::<f32>(&files, "x\n1e39\n", plain()), &["out of range"]);
    for number in ["1,200", "1.234,5", "1,234.5", "1 234", "1\u{a0}234,5", "1'234.5"] {
        let read = read::<f64>(&files, &format!("x\n{number}\n"), plain().delimiter(';'));
        assert_fails(read, &["thousands separators"]);
    }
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

#[test]
fn a_row_of_delimiters_is_a_record_if_every_field_may_be_none() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sparse {
        a: Option<i64>,
        b: Option<String>,
        folder: u8,
    }
    let files = Files::new();
    let text = "a,b\n1,x\n,\n\n3,z\n";
    files.write("t/folder=1/f.csv", text);
    let rows = files.ctx.csv_file::<Sparse>(files.path("t")).unwrap().collect().unwrap();
    assert_eq!(
        rows[1..],
        [
            Sparse { a: None, b: None, folder: 1 },
            Sparse { a: Some(3), b: Some("z".into()), folder: 1 }
        ]
    );
    assert_eq!(read::<(Option<u8>, Option<char>)>(&files, text, plain()).unwrap().len(), 3);
    assert_eq!(read::<(u8, String)>(&files, text, plain()).unwrap().len(), 2);
    let column = read::<One<Option<u8>>>(&files, "v\n1\n\n3\n", plain()).unwrap();
    assert_eq!(column, [Some(1), None, Some(3)].map(|v| One { v }));
}

#[test]
fn a_row_of_delimiters_that_could_be_empty_text_needs_a_choice() {
    let files = Files::new();
    let firsts = |options| {
        let rows = read::<(String, String)>(&files, "a,b\n1,x\n,\n\n3,z\n", options)?;
        Ok(Vec::from_iter(rows.into_iter().map(|row| row.0)))
    };
    assert_fails(firsts(plain()), &["line 3", "`skip_empty_rows`"]);
    assert_eq!(firsts(plain().skip_empty_rows(true)).unwrap(), ["1", "3"]);
    assert_eq!(firsts(plain().skip_empty_rows(false)).unwrap(), ["1", "", "3"]);
}

#[test]
fn quotes_tell_blank_text_from_a_null_unless_every_field_has_them() {
    let files = Files::new();
    let texts = read::<(u8, Option<String>)>(&files, "n,t\n1,\"\"\n2,\" \"\n3,\n4, \n", plain());
    let texts = Vec::from_iter(texts.unwrap().into_iter().map(|row| row.1));
    assert_eq!(texts, [Some("".into()), Some(" ".into()), None, None]);
    type Row = (u8, Option<u8>, Option<std::net::Ipv4Addr>);
    let quoted = read::<Row>(&files, "a,b,c\n\"1\",\"\",\"\"\n", plain());
    assert_eq!(quoted.unwrap(), [(1, None, None)]);
    let quoted = read::<(u8, Option<String>)>(&files, "n,t\n\"1\",\"\"\n", plain());
    assert_eq!(quoted.unwrap(), [(1, None)]);
}

#[test]
fn null_values_are_exactly_the_unquoted_ones() {
    type Row = (Option<f64>, Option<String>);
    let files = Files::new();
    let text = "n,t\nNA,NA\n\\N,\"NA\"\n\"\",\"\"\n, \n1,na\n2,\n";
    let rows = read::<Row>(&files, text, plain().null_values(["NA", "\\N"])).unwrap();
    let texts = [None, Some("NA"), Some(""), Some(" "), Some("na"), None];
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.1.as_deref())), texts);
    assert_eq!(Vec::from_iter(rows.iter().filter_map(|row| row.0)), [1.0, 2.0]);
    assert_fails(read::<f64>(&files, "n\nNA\n", plain().null_values(["NA"])), &["`Option`"]);
}

#[test]
fn another_quote_or_none() {
    let files = Files::new();
    let texts = |text, options: CsvOptions| {
        let rows = read::<One<String>>(&files, text, options.min_partitions(3)).unwrap();
        Vec::from_iter(rows.into_iter().map(|row| row.v))
    };
    assert_eq!(texts("id\tv\n1\t\"\n2\tblue\n3\t\"\n", plain().quote(None)), ["\"", "blue", "\""]);
    assert_eq!(texts("'v'\n'a,\n''b'\n\"c\n", plain().quote(Some('\''))), ["a,\n'b", "\"c"]);
    assert_fails(read::<String>(&files, "v\n", plain().quote(Some(','))), &["no quote"]);
}

#[test]
fn truth_values_as_databases_write_them() {
    let truths = read::<bool>(&Files::new(), "v\nt\nf\nY\nFALSE\n", plain());
    assert_eq!(truths.unwrap(), [true, false, true, false]);
}

#[test]
fn flattened_fields_take_digits_as_text_or_name_the_column() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Flat<T> {
        id: u8,
        #[serde(flatten)]
        rest: T,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Mixed {
        code: String,
        stock: u16,
    }
    let files = Files::new();
    let text = "id,code,stock\n1,12,300\n";
    let rows = read::<Flat<BTreeMap<String, String>>>(&files, text, plain()).unwrap();
    assert_eq!((rows[0].id, &*rows[0].rest["stock"]), (1, "300"));
    assert_fails(read::<Flat<Mixed>>(&files, text, plain()), &["column `code`", "record itself"]);
}

#[test]
fn a_strict_struct_refuses_other_columns() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        id: u8,
    }
    assert_fails(read::<Strict>(&Files::new(), "id,more\n1,2\n", plain()), &["`more`"]);
}
