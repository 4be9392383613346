//! Compares encoded values. A hash map or set that was read back iterates in another order.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use super::tag;
use crate::primitives::Input;
use crate::{Error, Result};

/// The stack that one level of a value may need, and how much more to take when that is short.
const LEVEL_STACK: usize = 32 << 10;
const MORE_STACK: usize = 1 << 20;

/// Whether two values are the same but for the order within sequences and maps.
pub(super) fn same_value(left: &[u8], right: &[u8]) -> bool {
    let digest_of = |bytes| digest(&mut Input(bytes), Sequences::AnyOrder).ok();
    left == right || digest_of(left).is_some_and(|left| Some(left) == digest_of(right))
}

/// Whether a digest depends on the order within sequences. It never does on that within maps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sequences {
    InOrder,
    AnyOrder,
}

/// The digest of the next value. That has been through a writer, which bounds the recursion.
pub(super) fn digest(input: &mut Input, sequences: Sequences) -> Result<u64> {
    let mut hasher = FixedState::default().build_hasher();
    let tag = input.byte()?;
    tag.hash(&mut hasher);
    match tag {
        tag::UNIT | tag::FALSE | tag::TRUE | tag::NONE => {}
        tag::U8..=tag::U64 | tag::I8..=tag::I64 | tag::CHAR => input.varint()?.hash(&mut hasher),
        tag::F32 => input.array::<4>()?.hash(&mut hasher),
        tag::F64 => input.array::<8>()?.hash(&mut hasher),
        tag::U128 | tag::I128 => input.array::<16>()?.hash(&mut hasher),
        // A `Decimal` that serde parses by itself drops the sign of a zero, and stays equal.
        tag::STR if sequences == Sequences::AnyOrder => {
            let text = input.bytes()?;
            text[usize::from(scale_of_negative_zero(text).is_some())..].hash(&mut hasher);
        }
        tag::STR | tag::BYTES | tag::UNIT_VARIANT | tag::ODD_INSTANT => {
            input.bytes()?.hash(&mut hasher)
        }
        _ => stacker::maybe_grow(LEVEL_STACK, MORE_STACK, || parts(tag, input, sequences))?
            .hash(&mut hasher),
    }
    Ok(hasher.finish())
}

/// The digits after the point, if the text is one like `-0.00`.
pub(super) fn scale_of_negative_zero(text: &[u8]) -> Option<usize> {
    match text.strip_prefix(b"-0")? {
        [] => Some(0),
        [b'.', zeros @ ..] if zeros.iter().all(|digit| *digit == b'0') => Some(zeros.len()),
        _ => None,
    }
}

/// The digest of what follows the tag of a value that holds others.
fn parts(tag: u8, input: &mut Input, sequences: Sequences) -> Result<u64> {
    let (hasher, mut all) = (FixedState::default(), 0_u64);
    match tag {
        tag::SOME => all = digest(input, sequences)?,
        tag::VARIANT => all = hasher.hash_one((input.bytes()?, digest(input, sequences)?)),
        tag::SEQ if sequences == Sequences::AnyOrder => {
            while !input.eat(tag::END) {
                all = all.wrapping_add(digest(input, sequences)?);
            }
        }
        tag::SEQ | tag::TUPLE | tag::STRUCT => {
            while !input.eat(tag::END) {
                all = hasher.hash_one((all, digest(input, sequences)?));
            }
        }
        tag::MAP => {
            while !input.eat(tag::END) {
                let entry = (digest(input, sequences)?, digest(input, sequences)?);
                all = all.wrapping_add(hasher.hash_one(entry));
            }
        }
        _ => return Err(Error::malformed("a tag is unknown")),
    }
    Ok(all)
}
