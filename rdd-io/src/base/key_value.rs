//! The value of a partition key, with what it takes to know its other spellings.

use serde::{Deserialize, Serialize};

/// The value of one key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyValue {
    pub(crate) kind: KeyKind,
    /// As the name of its folder has it, but not escaped; `None` for a null.
    pub text: Option<String>,
}

/// Of two kinds that one key has had, the later one here is the safer guide.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) enum KeyKind {
    /// Only nulls have been seen.
    #[default]
    Unknown,
    Truth,
    /// An integer or a float. Readers make such a number of text like `007`, too.
    Number,
    Decimal,
    /// A date or a timestamp.
    Moment,
    Uuid,
    Text,
}
