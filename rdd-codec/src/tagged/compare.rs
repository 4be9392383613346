//! Compares encoded values. A hash map or set that was read back iterates in another order.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::tag;
use crate::primitives::Input;
use crate::{Error, Result};

/// Whether two values are the same but for the order within sequences and maps.
///
/// Both have been through a writer or a reader on this stack, which bounds the recursion.
pub(super) fn same_value(left: &[u8], right: &[u8]) -> bool {
    let digest_of = |bytes| digest(&mut Input(bytes)).ok();
    left == right || (left.len() == right.len() && digest_of(left) == digest_of(right))
}

fn digest(input: &mut Input) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    let tag = input.byte()?;
    tag.hash(&mut hasher);
    match tag {
        tag::UNIT | tag::FALSE | tag::TRUE | tag::NONE => {}
        tag::U8..=tag::U64 | tag::I8..=tag::I64 | tag::CHAR => input.varint()?.hash(&mut hasher),
        tag::F32 => input.array::<4>()?.hash(&mut hasher),
        tag::F64 => input.array::<8>()?.hash(&mut hasher),
        tag::U128 | tag::I128 => input.array::<16>()?.hash(&mut hasher),
        tag::STR | tag::BYTES | tag::UNIT_VARIANT => input.bytes()?.hash(&mut hasher),
        tag::SOME => digest(input)?.hash(&mut hasher),
        tag::VARIANT => (input.bytes()?, digest(input)?).hash(&mut hasher),
        tag::TUPLE | tag::STRUCT => {
            while !input.eat(tag::END) {
                digest(input)?.hash(&mut hasher);
            }
        }
        tag::SEQ | tag::MAP => {
            let mut sum = 0_u64;
            while !input.eat(tag::END) {
                let mut entry = DefaultHasher::new();
                digest(input)?.hash(&mut entry);
                if tag == tag::MAP {
                    digest(input)?.hash(&mut entry);
                }
                sum = sum.wrapping_add(entry.finish());
            }
            sum.hash(&mut hasher);
        }
        _ => return Err(Error::malformed("a tag is unknown")),
    }
    Ok(hasher.finish())
}
