//! Why bytes could not be written or read.

use std::fmt;

/// The result of encoding or decoding.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a value could not be encoded, or bytes could not be decoded.
#[derive(Debug)]
pub struct Error(Box<Cause>);

#[derive(Debug)]
enum Cause {
    TooDeep,
    Other(String),
}

impl Error {
    #[cold]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Cause::Other(message.to_string())))
    }

    #[cold]
    pub(crate) fn malformed(what: &str) -> Self {
        Self::new(format_args!(
            "the bytes are damaged or of another type: {what}"
        ))
    }

    #[cold]
    pub(crate) fn too_deep() -> Self {
        Self(Box::new(Cause::TooDeep))
    }

    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(*self.0, Cause::TooDeep)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::TooDeep => write!(
                f,
                "a value nests more than {} levels deep; keep a long chain in a Vec",
                crate::MAX_DEPTH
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
