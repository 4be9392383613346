//! A field that must describe itself leaves the rest of its record packed.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use rdd_codec::{Compression, decode_block, encode_block};
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::natives::{Record, round_trip};

macro_rules! records {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)*};
}

records! {
    #[serde(untagged)]
    enum Either { Narrow(u8), Wide(u64), Text(String), Pair(Box<Either>, Decimal), Json(Value) }

    #[serde(tag = "type")]
    enum Event { Opened, Paid { amount: Decimal, from: IpAddr, extra: Value } }
}

/// Tags would double the bytes of the other field.
#[track_caller]
fn pays_alone<T: Record>(values: impl IntoIterator<Item = T>) {
    let values = Vec::from_iter(values);
    let beside = |len| round_trip(values.iter().map(|value| (value.clone(), vec![1_i8; len], 1)));
    assert_eq!(beside(100), beside(0) + 100);
}

#[test]
fn enums_and_values_of_any_shape() {
    let pair = Either::Pair(Box::new(Either::Text("a".into())), Decimal::new(150, 2));
    let all = [Either::Narrow(1), Either::Wide(300), pair, Either::Json(json!({"a": 1, "b": 2}))];
    pays_alone(all.clone());
    pays_alone([None, Some(all.to_vec())]);
    pays_alone(all.clone().map(|either| ((either.clone(),), [either.clone(), either])));
    let (amount, from) = (Decimal::new(1, 1), IpAddr::from([10, 0, 0, 1]));
    pays_alone([Event::Opened, Event::Paid { amount, from, extra: json!({"a": 1, "b": 2}) }]);
    pays_alone([json!(null), json!({"a": [1, -2, 0.5, u64::MAX, "b", true], "": {}})]);
    pays_alone([json!({"$serde_json::private::RawValue": "1"})]);
    pays_alone([Box::new(json!({"a": 1, "b": 2}))]);
}

#[test]
fn fields_with_attributes() {
    fn lenient<'de, D: Deserializer<'de>>(number: D) -> Result<f64, D::Error> {
        Value::deserialize(number).map(|number| number.as_f64().unwrap_or_default())
    }
    records! {
        struct Loose {
            #[serde(deserialize_with = "lenient", alias = "cost")]
            price: f64,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            note: Option<String>,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            tags: Vec<Either>,
        }
    }
    let loose = |bits: u8| Loose {
        price: bits.into(),
        note: (bits & 1 > 0).then(|| "a".into()),
        tags: vec![Either::Narrow(1); usize::from(bits & 2)],
    };
    pays_alone((0..4).map(loose));
}

#[test]
fn a_field_that_first_appears_among_known_gaps_is_checked() {
    fn is_one(number: &u8) -> bool {
        *number == 1
    }
    records! {
        struct Gaps {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            a: Option<u8>,
            #[serde(default = "one", skip_serializing_if = "is_one")]
            b: u8,
        }
    }
    fn one() -> u8 {
        1
    }
    round_trip([(Some(1), 2), (None, 2), (Some(1), 1)].map(|(a, b)| Gaps { a, b }));
}

#[test]
fn a_value_that_changes_its_variant_is_refused_after_others_that_do_not() {
    let records = [Either::Narrow(1), Either::Wide(300), Either::Wide(2)];
    let block = encode_block(&records, Compression::Never).unwrap();
    let error = decode_block::<Either>(&block).unwrap_err().to_string();
    assert!(error.contains("differs from the one that was written"), "{error}");
}

#[test]
fn a_set_of_an_unknown_type_may_change_its_order() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Unknown(HashSet<u32>);
    impl Serialize for Unknown {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_newtype_struct("Unknown", &Vec::from_iter(&self.0))
        }
    }
    let sets = (0..9).map(|n| (n, HashSet::from([n, 10, 11])));
    let described = HashMap::<u8, _>::from_iter(sets.map(|(n, set)| (n, (Either::Narrow(n), set))));
    let records = [(Unknown((0..50).collect()), described)];
    let block = encode_block(&records, Compression::Never).unwrap();
    assert!(decode_block::<(Unknown, HashMap<_, _>)>(&block).unwrap() == records);
}
