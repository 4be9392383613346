//! Writing CSV.

use std::collections::HashMap;
use std::fmt::Debug;
use std::fs;

use rdd::SaveOptions;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::files::{Files, Item, assert_fails, item, names};

fn written<T: Data>(records: Vec<T>, options: SaveOptions) -> rdd::Result<String> {
    let files = Files::new();
    files.ctx.parallelize(records, 1).save_as_csv_with(files.path("out"), options)?;
    Ok(fs::read_to_string(files.path("out/part-00000.csv"))?)
}

#[track_caller]
fn assert_round_trips<T: Data + Debug + PartialEq>(records: Vec<T>) {
    let files = Files::new();
    let path = files.write("f.csv", written(records.clone(), SaveOptions::default()).unwrap());
    assert_eq!(files.ctx.csv_file::<T>(path).unwrap().collect().unwrap(), records);
}

#[test]
fn options_choose_the_delimiter_and_the_header() {
    let items = || vec![item(1, "a;b", Some(2.0)), item(2, "c,d", None)];
    let plain = written(items(), SaveOptions::default());
    assert_eq!(plain.unwrap(), "id,name,unit_price\n1,a;b,2.0\n2,\"c,d\",\n");
    let other = written(items(), SaveOptions::default().delimiter(';').header(false));
    assert_eq!(other.unwrap(), "1;\"a;b\";2.0\n2;c,d;\n");
    assert_fails(written(items(), SaveOptions::default().delimiter('§')), &["`delimiter`"]);
}

#[test]
fn text_stays_text_in_a_spreadsheet_if_asked() {
    let texts = ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1", "a;=1", "fine"];
    let records = || texts.map(|text| (text.to_owned(), -1)).to_vec();
    let guarded = written(records(), SaveOptions::default().header(false).escape_formulas(true));
    assert_eq!(
        guarded.unwrap(),
        "'=1+1,-1\n'+1,-1\n'-x,-1\n'@SUM(A1),-1\n\"'\t=1\",-1\n' =1,-1\n\"a;=1\",-1\nfine,-1\n"
    );
    assert_round_trips(records());
}

#[test]
fn records_of_every_flat_shape_round_trip() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Size {
        Small,
        Large,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        size: Option<Size>,
        count: Option<u128>,
    }
    let sparse = |size, count| Sparse { size, count };
    assert_round_trips(vec![
        sparse(None, None),
        sparse(Some(Size::Small), Some(u128::MAX)),
        sparse(Some(Size::Large), None),
    ]);
    assert_round_trips(["", " ", "a"].map(String::from).to_vec());
    assert_round_trips(vec![('k', (true, item(1, "\r\n", Some(1e-300))))]);
    let map = || ('a'..='f').map(String::from).zip(0..).collect::<HashMap<String, u8>>();
    assert_round_trips(vec![map(), map(), map()]);
}

#[test]
fn a_record_that_is_no_row_is_refused_by_name() {
    let nested = vec![HashMap::from([("tags".to_owned(), vec![1])])];
    assert_fails(written(nested, SaveOptions::default()), &["`tags` holds a list", "JSON"]);
    assert_fails(written(vec![vec![1], vec![1, 2]], SaveOptions::default()), &["columns"]);
}

#[test]
fn a_null_is_nothing_and_empty_text_is_quoted() {
    let rows = vec![(None::<i64>, None), (None, Some(String::new()))];
    assert_eq!(written(rows, SaveOptions::default()).unwrap(), "_1,_2\n,\n,\"\"\n");
    assert_round_trips(vec![None, Some(1), None]);
    assert_round_trips(vec![serde_json::json!({"a": 1, "b": 2.5})]);
    assert_round_trips(vec![(String::new(), String::new())]);
}

#[test]
fn no_part_is_empty_and_a_placeholder_stands_for_no_records() {
    let files = Files::new();
    let warnings = files.watch_warnings();
    let items = |count| files.ctx.parallelize(vec![item(1, "a", None); count], 3);
    items(1).save_as_json(files.path("one")).unwrap();
    assert_eq!(names(&files.path("one")), ["_SUCCESS", "part-00002.json"]);
    items(0).save_as_json(files.path("json")).unwrap();
    assert_eq!(names(&files.path("json")), ["_SUCCESS", "_empty.json"]);

    let folder = files.path("csv");
    items(0).save_as_csv(&folder).unwrap();
    assert_eq!(fs::read_to_string(folder.join("_empty.csv")).unwrap(), "value\n");
    for path in ["csv", "csv/*.csv", "csv/part-*"] {
        assert_eq!(files.ctx.csv_file::<Item>(files.path(path)).unwrap().collect().unwrap(), []);
    }
    items(1).save_as_csv_with(&folder, SaveOptions::default().append(true)).unwrap();
    assert!(!folder.join("_empty.csv").exists());
    assert_eq!(warnings(), [""; 0]);
}
