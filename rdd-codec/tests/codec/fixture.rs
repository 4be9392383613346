//! Pins the tagged format, which checkpoints store, to the bytes that `FORMAT.md` gives.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt::Debug;
use std::net::Ipv4Addr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[track_caller]
fn pinned<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, bytes: &[u8]) {
    assert_eq!(rdd_codec::to_vec(&value).unwrap(), bytes);
    assert_eq!(rdd_codec::from_slice::<T>(bytes).unwrap(), value);
}

#[test]
fn simple_values() {
    pinned((), &[1]);
    pinned(false, &[2]);
    pinned(true, &[3]);
    pinned(200_u8, &[4, 0xc8, 1]);
    pinned(1_u16, &[5, 1]);
    pinned(127_u32, &[6, 0x7f]);
    pinned(u64::MAX, b"\x07\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    pinned(258_u128, b"\x08\x02\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0");
    pinned(-1_i8, &[9, 1]);
    pinned(1_i16, &[10, 2]);
    pinned(-2_i32, &[11, 3]);
    pinned(64_i64, &[12, 0x80, 1]);
    pinned(i128::MIN, b"\x0d\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x80");
    pinned(1.0_f32, &[14, 0, 0, 0x80, 0x3f]);
    pinned(-2.0_f64, &[15, 0, 0, 0, 0, 0, 0, 0, 0xc0]);
    pinned('é', &[16, 0xe9, 1]);
    pinned(String::from("é"), &[17, 2, 0xc3, 0xa9]);
    pinned(CString::from(c"ab"), b"\x12\x02ab");
    pinned(Ipv4Addr::new(1, 2, 3, 4), b"\x11\x071.2.3.4");
}

#[test]
fn compound_values() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Wrapper(bool);
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Fields {
        x: Wrapper,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Choice {
        Unit,
        One(bool),
        Two(bool, ()),
        Named { x: bool },
    }
    pinned(Some(None::<u8>), &[20, 19]);
    pinned(vec![1_u8, 2], &[21, 4, 1, 4, 2, 0]);
    pinned((true, [(); 1]), &[22, 3, 22, 1, 0, 0]);
    pinned(BTreeMap::from([(false, ())]), &[23, 2, 1, 0]);
    pinned(Fields { x: Wrapper(true) }, b"\x18\x11\x01x\x03\0");
    pinned(Choice::Unit, b"\x19\x04Unit");
    pinned(Choice::One(true), b"\x1a\x03One\x03");
    pinned(Choice::Two(true, ()), b"\x1a\x03Two\x16\x03\x01\0");
    pinned(Choice::Named { x: true }, b"\x1a\x05Named\x18\x11\x01x\x03\0");
}
