//! The byte that says what kind of value follows.

pub const END: u8 = 0;
pub const UNIT: u8 = 1;
pub const FALSE: u8 = 2;
pub const TRUE: u8 = 3;
pub const U8: u8 = 4;
pub const U16: u8 = 5;
pub const U32: u8 = 6;
pub const U64: u8 = 7;
pub const U128: u8 = 8;
pub const I8: u8 = 9;
pub const I16: u8 = 10;
pub const I32: u8 = 11;
pub const I64: u8 = 12;
pub const I128: u8 = 13;
pub const F32: u8 = 14;
pub const F64: u8 = 15;
pub const CHAR: u8 = 16;
pub const STR: u8 = 17;
pub const BYTES: u8 = 18;
pub const NONE: u8 = 19;
pub const SOME: u8 = 20;
pub const SEQ: u8 = 21;
pub const TUPLE: u8 = 22;
pub const MAP: u8 = 23;
pub const STRUCT: u8 = 24;
pub const UNIT_VARIANT: u8 = 25;
pub const VARIANT: u8 = 26;
/// The text of an instant whose offset has seconds, which chrono's own text would round.
pub const ODD_INSTANT: u8 = 27;
