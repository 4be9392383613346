//! JSON Lines.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::TextOptions;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::files::{Files, Item, One, assert_fails, item};

#[test]
fn marks_line_ends_and_blank_lines_do_not_matter() {
    let files = Files::new();
    let text =
        "\u{feff}{\"id\":1,\"name\":\"a\\nb\"}\r\n\r\n  \n {\"name\":\"c\",\"id\":2,\"x\":[]}";
    let path = files.write("f.json", text);
    for count in [1, 2, 5, text.len()] {
        let items =
            files.ctx.json_file_with::<Item>(&path, TextOptions::default().min_partitions(count));
        assert_eq!(items.unwrap().collect().unwrap(), [item(1, "a\nb", None), item(2, "c", None)]);
    }
}

#[test]
fn a_bad_line_is_placed_exactly_or_given_as_a_value() {
    let files = Files::new();
    let path =
        files.write("f.json", b"{\"id\":1,\"name\":\"a\"}\n\n{\"id\":\"x\"}\n\xff\n{\"id\":");
    let strict = files.ctx.json_file::<Item>(&path).unwrap().collect();
    assert_fails(strict, &["f.json, line 3, column `id`", "expected u32 at column 9"]);
    let lines = files.ctx.try_json_file::<Item>(&path).unwrap().collect().unwrap();
    let lines = lines.into_iter().map(|line| line.map_err(|bad| bad.line.unwrap()));
    assert_eq!(Vec::from_iter(lines), [Ok(item(1, "a", None)), Err(3), Err(4), Err(5)]);

    assert_fails(read::<Item>(r#"{"id":null}"#), &["column `id`", "`Option`"]);
    assert_fails(read::<Item>(r#"{"id":1}"#), &["missing field `name`", "`Option`"]);
    assert_fails(read::<Item>(r#"{"id":"1"}"#), &["column `id`", "read it as a String"]);

    let array = files.write("array.json", "[\n  {\"id\": 1}\n]\n");
    assert_fails(
        files.ctx.json_file::<Item>(array).unwrap().count(),
        &["one whole value on each line"],
    );
}

#[test]
fn folders_give_the_fields_that_a_line_lacks() {
    let files = Files::new();
    files.write("t/id=7/name=007/f.json", "{}\n{\"name\":\"own\"}\n");
    let items = files.ctx.json_file::<Item>(files.path("t")).unwrap().collect().unwrap();
    assert_eq!(items, [item(7, "007", None), item(7, "own", None)]);
    let values = files.ctx.json_file::<Value>(files.path("t")).unwrap().first().unwrap();
    assert_eq!(values, Some(json!({"id": 7, "name": "007"})));
}

/// serde_json's default parser is sometimes off by one bit.
#[test]
fn finite_floats_keep_their_bits() {
    let mut random = Pcg64::seed_from_u64(2);
    let edges = [(-0.0, -0.0), (f64::MAX, f32::MAX), (f64::from_bits(1), f32::from_bits(1))];
    let any =
        (0..5_000).map(|_| (f64::from_bits(random.random()), f32::from_bits(random.random())));
    let finite = any.filter(|(wide, narrow)| wide.is_finite() && narrow.is_finite());
    let files = Files::new();
    let written = files.ctx.parallelize(finite.chain(edges), 2);
    written.save_as_json(files.path("out")).unwrap();
    let bits = |floats: Rdd<(f64, f32)>| {
        floats.map(|(wide, narrow)| (wide.to_bits(), narrow.to_bits())).collect().unwrap()
    };
    assert!(bits(files.ctx.json_file(files.path("out")).unwrap()) == bits(written));
}

fn read<T: Data>(text: &str) -> rdd::Result<Vec<T>> {
    let files = Files::new();
    files.ctx.json_file(files.write("f.json", text))?.collect()
}

#[test]
fn keys_match_fields_as_columns_do() {
    let lines = r#"{"ID":1,"Unit Price":2.5,"Name":"a"}
        {"NAME":"loose","name":"exact","id":2}
        {"name":"exact","NAME":0,"\u0069d":3}"#;
    let expected = [item(1, "a", Some(2.5)), item(2, "exact", None), item(3, "exact", None)];
    assert_eq!(read::<Item>(lines).unwrap(), expected);
    assert_fails(read::<Item>(r#"{"id":1,"Name":"a","NAME":"b"}"#), &["duplicate field `name`"]);

    type Nested = One<BTreeMap<u8, Vec<Result<Item, ()>>>>;
    let nested = read::<Nested>(r#"{"V":{"7":[{"Ok":{"Id":1,"name":"a","unitPrice":2}}]}}"#);
    assert_eq!(nested.unwrap()[0].v[&7], [Ok(item(1, "a", Some(2.0)))]);
    assert_fails(read::<Nested>(r#"{"v":{"7":[{"Ok":{"Id":[]}}]}}"#), &["column `v.7[0].id`"]);

    let files = Files::new();
    files.write("t/name=folder/f.json", r#"{"id":1,"Name":"own"}"#);
    assert_eq!(
        files.ctx.json_file::<Item>(files.path("t")).unwrap().collect().unwrap()[0].name,
        "own"
    );
}

#[test]
fn numbers_as_python_and_spark_write_them() {
    assert_eq!(read::<Option<i64>>("8.0\nnull\n-1e3").unwrap(), [Some(8), None, Some(-1000)]);
    assert_fails(read::<i64>("8.5"), &["8.5", "i64"]);
    assert_fails(read::<i64>("9007199254740993.0"), &["i64"]);

    let line = r#"["\"NaN", [NaN, Infinity, -Infinity, "NaN", "Infinity", "-Infinity", 1]]"#;
    let floats = format!("{:?}", read::<(String, Vec<f64>)>(line).unwrap());
    assert_eq!(floats, r#"[("\"NaN", [NaN, inf, -inf, NaN, inf, -inf, 1.0])]"#);
    assert_fails(read::<f32>("1e39"), &["out of range"]);
    assert_fails(read::<One<f64>>(r#"{"v":"1.5"}"#), &["column `v`", "in quotes"]);
    assert_fails(read::<One<f64>>(r#"{"v":NaN,}"#), &["line 1", "is not JSON"]);
}

#[test]
fn nan_and_infinities_are_saved_as_spark_does() {
    let files = Files::new();
    let floats = files.ctx.parallelize([(f64::NAN, Some(f32::INFINITY), f64::NEG_INFINITY)], 1);
    floats.save_as_json(files.path("json")).unwrap();
    assert_eq!(files.lines("json").unwrap(), [r#"["NaN","Infinity","-Infinity"]"#]);
    floats.save_as_csv(files.path("csv")).unwrap();
    assert_eq!(files.lines("csv").unwrap()[1], "NaN,Infinity,-Infinity");
}

#[test]
fn raw_values_and_strict_structs_work_as_with_serde_json() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        raw: Box<serde_json::value::RawValue>,
    }
    assert_eq!(read::<Strict>(r#"{"raw":{"A": 1.0}}"#).unwrap()[0].raw.get(), r#"{"A": 1.0}"#);
    assert_fails(read::<Strict>(r#"{"raw":1,"more":2}"#), &["unknown field `more`"]);
}

#[test]
fn keys_may_differ_from_line_to_line() {
    let line = |id: u32| match id % 2 {
        0 => format!(r#"{{"k{id}":0,"Name":"a","id":{id}}}"#),
        _ => format!(r#"{{"ID":{id},"k{id}":0,"name":"a"}}"#),
    };
    let items = read::<Item>(&Vec::from_iter((0..600).map(line)).join("\n")).unwrap();
    assert_eq!(items, Vec::from_iter((0..600).map(|id| item(id, "a", None))));
}
