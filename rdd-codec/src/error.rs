//! Why bytes could not be written or read.

use std::fmt;

/// The most levels that a value may nest. A node of a linked list is usually two.
pub const MAX_DEPTH: usize = 4096;

/// The result of encoding or decoding.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a value could not be encoded, or bytes could not be decoded.
#[derive(Debug)]
pub struct Error(Cause);

/// The causes that inner loops check for need no allocation, which keeps those loops small.
#[derive(Debug)]
enum Cause {
    CutShort,
    OutOfRange,
    TooDeep,
    #[expect(clippy::box_collection, reason = "a thin pointer keeps results in registers")]
    Other(Box<String>),
}

impl Error {
    pub(crate) const CUT_SHORT: Self = Self(Cause::CutShort);
    pub(crate) const OUT_OF_RANGE: Self = Self(Cause::OutOfRange);
    pub(crate) const TOO_DEEP: Self = Self(Cause::TooDeep);

    #[cold]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Cause::Other(Box::new(message.to_string())))
    }

    #[cold]
    pub(crate) fn malformed(what: &str) -> Self {
        Self::new(format_args!("the bytes are damaged or of another type: {what}"))
    }

    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(self.0, Cause::TooDeep)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::CutShort => Self::malformed("they end too soon").fmt(f),
            Cause::OutOfRange => Self::malformed("a number is out of range").fmt(f),
            Cause::TooDeep => write!(
                f,
                "a value nests more than {MAX_DEPTH} levels deep; keep a long chain in a Vec"
            ),
            Cause::Other(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}
