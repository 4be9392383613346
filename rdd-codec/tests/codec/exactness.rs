//! A record arrives exactly as it left, or the call fails.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::CString;
use std::fmt::Debug;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU8;
use std::time::Duration;

use compact_str::CompactString;
use rdd_codec::{
    Compression, MAX_DEPTH, Result, decode_block, encode_block, from_slice_checked, to_vec,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

trait Record: Serialize + DeserializeOwned + PartialEq + Debug {}
impl<T: Serialize + DeserializeOwned + PartialEq + Debug> Record for T {}

macro_rules! records {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)*};
}

fn through_block<T: Serialize + DeserializeOwned>(records: &[T]) -> Result<Vec<T>> {
    decode_block(&encode_block(records, Compression::IfItPays)?)
}

/// Tries each record alone, and after those before it, which may have looked harmless.
#[track_caller]
fn survive<T: Record>(records: &[T]) {
    for (index, record) in records.iter().enumerate() {
        assert_eq!(&from_slice_checked::<T>(&to_vec(record).unwrap()).unwrap(), record);
        for block in [&records[index..=index], &records[..=index]] {
            assert_eq!(through_block(block).unwrap(), block);
        }
    }
}

#[track_caller]
fn is_refused<T: Record>(records: &[T]) {
    let message = through_block(records).unwrap_err().to_string();
    assert!(message.contains("differs from the one that was written"), "{message}");
}

records! {
    struct Unit;
    struct Meters(u32);
    struct Empty {}
    enum Shape { Dot, Circle(f32), Pair(u8, u8), Rectangle { wide: u16, high: u16 }, Hollow(()) }
}

fn shapes() -> Vec<Shape> {
    let rectangle = Shape::Rectangle { wide: 3, high: 4 };
    vec![Shape::Dot, Shape::Circle(0.1), Shape::Pair(1, 2), rectangle, Shape::Hollow(())]
}

#[test]
fn plain_values() {
    survive(&[(i8::MIN, i16::MIN, i32::MIN, i64::MIN, i128::MIN), (-1, 0, 1, i64::MAX, i128::MAX)]);
    survive(&[(u8::MAX, u16::MAX, u32::MAX, u64::MAX, u128::MAX, usize::MAX)]);
    survive(&[('\0', true), (char::MAX, false)]);
    survive(&["", "é", &"long".repeat(100)].map(|s| (s.to_owned(), CompactString::from(s))));
    survive(&[None, Some(None), Some(Some(None)), Some(Some(Some(())))]);
    survive(&[CString::default(), c"bytes".to_owned()]);
    survive(&[(vec![], None), (vec![1_u8; 300], Some(vec![2_u8; 200]))]);
    survive(&[Ok(Duration::MAX), Err(NonZeroU8::MIN)]);
    survive(&shapes());
}

#[test]
fn values_without_bytes() {
    survive(&[(), (), ()]);
    survive(&[(Unit, Empty {}, [0_u8; 0])]);
    survive(&[(u128::MAX, vec![(); 1]), (0, vec![(); 1000])]);
    survive(&[vec![vec![Unit; 3]; 3]]);
    assert_eq!(through_block::<String>(&[]).unwrap(), [""; 0]);
}

#[test]
fn floats_keep_their_bits() {
    let bits = [(0x7fa0_0001, 0x7ff4_0000_0000_0001), (0x8000_0000, 1 << 63), (!0, !0), (1, 1)];
    let floats = bits.map(|(narrow, wide)| (f32::from_bits(narrow), f64::from_bits(wide)));
    let tagged = from_slice_checked(&to_vec(&floats[..]).unwrap()).unwrap();
    for copy in [through_block(&floats).unwrap(), tagged] {
        assert!(copy.iter().map(|(narrow, wide)| (narrow.to_bits(), wide.to_bits())).eq(bits));
    }
}

#[test]
fn maps_and_sets_with_any_key() {
    survive(&[BTreeMap::new(), BTreeMap::from([((1, None), 'a'), ((1, Some(())), 'b')])]);
    let sets = (0..50).map(|key| (vec![key], (0..key).collect::<HashSet<u8>>()));
    let map: HashMap<_, _> = sets.collect();
    survive(&[(map, json!(null))]);
    survive(&[(0..100).map(|n| (n, n.to_string())).collect::<HashMap<u32, _>>()]);
}

#[test]
fn json_values() {
    let nested = json!({"a": [1, -2, 2.0, u64::MAX, null, {"b": []}], "": {}});
    survive(&[json!(null), json!("text"), nested.clone()]);
    survive(&[None, Some(json!(null)), Some(nested)]);
    survive(&[vec![], vec![json!(1)]]);
}

records! {
    /// What serde has to carry through its own buffer.
    struct Awkward {
        address: IpAddr,
        socket: SocketAddr,
        shapes: Vec<Shape>,
        options: Vec<Option<Option<()>>>,
        wrapped: (Meters, Unit, char, CString),
        keyed: BTreeMap<(u8, bool), i8>,
    }

    #[serde(untagged)]
    enum Untagged { Nothing, Whole(i64), Real(f64), Text(String), Shape(Box<Awkward>) }

    #[serde(tag = "type")]
    enum Internal { Nothing, Fields { a: Option<Option<u8>> }, Wrapped(Box<Awkward>) }

    #[serde(tag = "type", content = "content")]
    enum Adjacent { Wrapped(Box<Awkward>), Pair(u8, u8), Nothing, Fields { a: u8 } }

    struct Flattened {
        id: u128,
        #[serde(flatten)]
        known: Awkward,
        #[serde(flatten)]
        rest: HashMap<String, serde_json::Value>,
    }
}

fn awkward() -> Box<Awkward> {
    Box::new(Awkward {
        address: "10.0.0.1".parse().unwrap(),
        socket: "[fe80::1%3]:80".parse().unwrap(),
        shapes: shapes(),
        options: vec![None, Some(None), Some(Some(()))],
        wrapped: (Meters(5), Unit, 'x', c"raw".to_owned()),
        keyed: BTreeMap::from([((1, true), -1)]),
    })
}

#[test]
fn every_kind_of_enum_tag() {
    use Untagged::{Real, Shape, Text, Whole};
    survive(&[*awkward()]);
    survive(&[Untagged::Nothing, Whole(1), Real(1.0), Text("1".into()), Shape(awkward())]);
    let fields = Internal::Fields { a: Some(None) };
    survive(&[Internal::Nothing, fields, Internal::Wrapped(awkward())]);
    let (wrapped, fields) = (Adjacent::Wrapped(awkward()), Adjacent::Fields { a: 1 });
    survive(&[wrapped, Adjacent::Pair(1, 2), Adjacent::Nothing, fields]);
}

#[test]
fn flatten() {
    let rest = (0..20).map(|n| (n.to_string(), json!([n]))).collect();
    survive(&[Flattened { id: u128::MAX, known: *awkward(), rest }]);
}

#[test]
fn fields_and_variants_that_positions_would_confuse() {
    records! {
        struct Sparse {
            #[serde(skip_serializing_if = "Option::is_none")]
            a: Option<u8>,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            b: Vec<u8>,
        }
        enum Gapped { First, #[serde(skip)] _Skipped, Third, Fourth }
        struct Aliased { #[serde(alias = "x")] a: u8, b: u8 }
        #[serde(from = "Backwards")]
        struct Forwards { a: u8, b: u8 }
        struct Backwards { b: u8, a: u8 }
    }
    impl From<Backwards> for Forwards {
        fn from(Backwards { a, b }: Backwards) -> Self {
            Self { a, b }
        }
    }
    let sparse = [(Some(1), vec![2]), (None, vec![1]), (Some(0), vec![]), (None, vec![])];
    survive(&sparse.map(|(a, b)| Sparse { a, b }));
    survive(&[Gapped::First, Gapped::Third, Gapped::Fourth]);
    survive(&[Aliased { a: 1, b: 2 }]);
    survive(&[Forwards { a: 0, b: 0 }, Forwards { a: 1, b: 2 }]);
}

#[test]
fn ambiguous_records_are_refused() {
    records! {
        struct Feet(u32);
        struct Small { a: u8 }
        struct Large { a: u8, b: u8 }
        #[serde(untagged)]
        enum Ambiguous {
            Small(Small), Large(Large), Meters(Meters), Feet(Feet), Real(f64), Whole(i64),
            Narrow(u8, u64), Wide(u64, u8),
        }
        struct Optional { a: Option<u8> }
        struct Absent { #[serde(flatten)] inner: Option<Optional> }
        struct OneWay { #[serde(skip_deserializing)] a: u8, b: u8 }
    }
    survive(&[
        Ambiguous::Small(Small { a: 1 }),
        Ambiguous::Meters(Meters(1)),
        Ambiguous::Real(1.0),
    ]);
    is_refused(&[Ambiguous::Large(Large { a: 1, b: 2 })]);
    is_refused(&[Ambiguous::Feet(Feet(1))]);
    is_refused(&[Ambiguous::Whole(-1)]);
    is_refused(&[Ambiguous::Wide(1, 2)]);
    is_refused(&[Absent { inner: None }]);
    is_refused(&[OneWay { a: 0, b: 0 }, OneWay { a: 1, b: 2 }]);
}

#[test]
fn a_failure_to_serialise_keeps_its_message() {
    let before_1970 = std::time::UNIX_EPOCH - Duration::from_secs(1);
    let error = encode_block(&[before_1970], Compression::Never).unwrap_err();
    assert!(error.to_string().contains("UNIX_EPOCH"), "{error}");
}

records! {
    struct Node { value: u32, next: Option<Box<Node>> }
}

fn list(len: usize) -> Option<Box<Node>> {
    (0..len as u32).fold(None, |next, value| Some(Box::new(Node { value, next })))
}

#[test]
fn deep_values_work_up_to_the_limit() {
    survive(&[list(1), list(40), list(100), list(1000)]);
    records! {
        #[serde(untagged)]
        enum Buffered { List(Option<Box<Node>>) }
    }
    survive(&[Buffered::List(list(MAX_DEPTH / 2))]);
    let error = through_block(&[list(MAX_DEPTH / 2 + 1)]).unwrap_err();
    assert!(error.to_string().contains("more than 4096 levels"), "{error}");
}
