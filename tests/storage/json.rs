//! JSON Lines.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::TextOptions;
use rdd::prelude::*;
use serde_json::{Value, json};

use crate::files::{Files, Item, assert_fails, item};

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

    let nan = files.write("nan.json", r#"{"unit_price":NaN}"#);
    let parts = ["line 1, column `unit_price`", "NaN", "is not JSON"];
    assert_fails(files.ctx.json_file::<Item>(nan).unwrap().count(), &parts);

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
