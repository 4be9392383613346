//! How columns find their fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{convert, fixture, read};
use crate::common::assert_fails;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    a: i32,
    b: i32,
    c: Option<i32>,
}

const STORED: [Stored; 2] = [Stored { a: 1, b: 2, c: Some(3) }, Stored { a: 4, b: 300, c: None }];

#[test]
fn aliases_defaults_and_missing_options() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Wanted {
        #[serde(alias = "b", alias = "zz")]
        second: i64,
        #[serde(skip)]
        skipped: u8,
        absent: Option<i32>,
        #[serde(default)]
        c: i32,
        #[serde(rename = " A ")]
        first: f64,
    }
    let wanted = |second, c, first| Wanted { second, skipped: 0, absent: None, c, first };
    assert_eq!(convert::<_, Wanted>(STORED).unwrap(), [wanted(2, 3, 1.0), wanted(300, 0, 4.0)]);
}

/// Two names for the first field and a default for the last make as many names as there are columns.
#[test]
fn an_alias_does_not_shift_the_fields_after_it() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Wanted {
        #[serde(alias = "_0")]
        b: i32,
        #[serde(default)]
        a: i32,
    }
    assert_eq!(convert::<_, Wanted>(STORED).unwrap()[0], Wanted { b: 2, a: 1 });
}

#[test]
fn exact_names_win_and_a_tie_is_an_error() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Twins {
        #[serde(rename = "A")]
        upper: i32,
        #[serde(rename = "a ")]
        padded: i32,
    }
    let twins = || [Twins { upper: 1, padded: 2 }];
    assert_eq!(convert::<_, Twins>(twins()).unwrap(), twins());
    assert_fails(convert::<_, Stored>(twins()), &["`A`", "`a `", "both match"]);
}

#[test]
fn tuples_and_maps_take_all_columns() {
    let tuples = convert::<_, (i64, i64, Option<u8>)>(STORED).unwrap();
    assert_eq!(tuples, [(1, 2, Some(3)), (4, 300, None)]);
    let maps = convert::<_, BTreeMap<String, Option<i64>>>(STORED).unwrap();
    assert_eq!(
        maps[1],
        [("a".into(), Some(4)), ("b".into(), Some(300)), ("c".into(), None)].into()
    );
    assert_fails(convert::<_, (i64, i64)>(STORED), &["3 columns (a, b, c)", "takes 2"]);
    assert_fails(convert::<_, i64>(STORED), &["3 columns", "takes 1"]);
}

#[test]
fn errors_name_file_row_and_column() {
    let narrow = convert::<_, (u8, u8, Option<u8>)>(STORED);
    assert_fails(narrow, &["part-00000.parquet, row 2", "column `b`", "300", "u8"]);
    assert_fails(convert::<_, (i64, i64, i64)>(STORED), &["row 2", "column `c`", "null", "Option"]);
    assert_fails(convert::<_, Stored>([(1_i64, 2_i64)]), &["field `a`", "`_1`, `_2`"]);
    assert_fails(convert::<_, i64>([0.5]), &["row 1", "column `value`", "0.5"]);
    assert_fails(convert::<_, [i64; 2]>([(1_i64, 2_i64, 3_i64)]), &["takes 2"]);

    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Order {
        address: Option<BTreeMap<String, String>>,
    }
    assert_fails(read::<Order>(fixture("duckdb/orders.parquet")), &["row 1", "`address.zip`"]);
    assert_fails(convert::<_, i64>((0..10_000).map(|n| (n != 9_000).then_some(n))), &["row 9001"]);
}

#[test]
fn a_type_that_panics_on_made_up_values_is_read() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(from = "i32")]
    struct Even(i32);

    impl From<i32> for Even {
        fn from(number: i32) -> Self {
            assert_eq!(number % 2, 0);
            Self(number)
        }
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Wanted {
        b: Even,
        a: i32,
    }
    assert_eq!(convert::<_, Wanted>(STORED).unwrap()[0], Wanted { b: Even(2), a: 1 });
}
