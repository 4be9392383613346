//! Two bytes that say that a value is not written as serde presents it. They can stand where the
//! length of a text would, since no length is written so: as a varint that ends in a zero.

/// A value in the tagged format, and the digest of its types' names.
pub const DESCRIBED: u8 = 0;
pub const DATE: u8 = 1;
pub const TIME: u8 = 2;
pub const LOCAL: u8 = 3;
pub const UTC: u8 = 4;
pub const INSTANT: u8 = 5;
pub const ZONED: u8 = 6;
pub const DECIMAL: u8 = 7;
pub const WIDE_DECIMAL: u8 = 8;
pub const BIG_DECIMAL: u8 = 9;
pub const UUID: u8 = 10;
pub const JSON: u8 = 11;

#[inline]
pub fn of(kind: u8) -> [u8; 2] {
    [0x80 | kind, 0]
}

/// The kind of the mark that `bytes` start with, and what follows it.
#[inline]
pub fn split(bytes: &[u8]) -> Option<(u8, &[u8])> {
    match bytes {
        [first @ 0x80..=0xff, 0, rest @ ..] => Some((first & 0x7f, rest)),
        _ => None,
    }
}
