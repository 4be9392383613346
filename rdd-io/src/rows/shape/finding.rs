//! What a probe learns, which it carries back as its error.

use std::fmt;

use serde::de;

use super::tree::Scalar;
use crate::rows::values::Known;

pub(super) type Names = &'static [&'static str];

#[derive(Debug)]
pub(super) enum Finding {
    /// What the part asked for, and its Rust name.
    Kind(ShapeKind, &'static str),
    /// It takes any value.
    Any,
    /// It is the name of a field.
    Identifier,
    /// The struct was built from this many values.
    Built(usize),
    Duplicate(&'static str),
    Missing,
    /// The struct denies keys that it does not know.
    Unknown,
    /// A sample was not accepted.
    Refused,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ShapeKind {
    Unit,
    Scalar(Scalar),
    Known(Known),
    Option,
    Sequence,
    Map,
    Tuple(usize),
    Newtype(&'static str),
    /// The name is empty for the fields of an enum's variant.
    Struct(&'static str, Names),
    Enum(&'static str, Names),
}

impl ShapeKind {
    pub fn is_named(self) -> bool {
        matches!(self, Self::Newtype(name) | Self::Struct(name, _) | Self::Enum(name, _) if !name.is_empty())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Finding {}

impl de::Error for Finding {
    fn custom<M: fmt::Display>(_: M) -> Self {
        Self::Refused
    }

    fn duplicate_field(name: &'static str) -> Self {
        Self::Duplicate(name)
    }

    fn missing_field(_: &'static str) -> Self {
        Self::Missing
    }

    fn unknown_field(_: &str, _: Names) -> Self {
        Self::Unknown
    }
}
