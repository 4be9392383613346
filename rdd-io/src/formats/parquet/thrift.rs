//! The little of Thrift's compact protocol that the Parquet library does not do for us.

const I32: u8 = 5;
const STRUCT: u8 = 12;
/// The ids of the fields that lead to the length of a column's Bloom filter.
const BLOOM_FILTER_LENGTH: [i32; 4] = [4, 1, 3, 15];
const MOST_DEPTH: usize = 16;

/// Takes a number that has seven bits in each byte.
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|&byte| byte < 0x80)?;
    let digits = bytes.split_off(..=last)?;
    Some(digits.iter().rfold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
}

pub(super) fn zigzag(value: u64) -> i32 {
    (value >> 1) as i32 ^ -((value & 1) as i32)
}

/// Dremio kept a list of its own under the id that Parquet later gave to the length of a Bloom
/// filter. Thrift passes over a field of the wrong type, but the library does not. This gives such
/// fields an id that it does not know, if the footer has any.
pub(super) fn without_foreign_fields(footer: &[u8]) -> Option<Vec<u8>> {
    let mut walk = Walk { rest: footer, path: Vec::new(), foreign: Vec::new() };
    walk.pass(STRUCT, 0)?;
    let mut mended = footer.to_vec();
    walk.foreign.iter().for_each(|from_end| mended[footer.len() - from_end] |= 0xf0);
    (!walk.foreign.is_empty()).then_some(mended)
}

struct Walk<'a> {
    rest: &'a [u8],
    path: Vec<i32>,
    /// How far the header of each foreign field is from the end.
    foreign: Vec<usize>,
}

impl Walk<'_> {
    fn pass(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MOST_DEPTH => return None,
            // A truth value in a list, or a byte.
            1..=3 => _ = self.rest.split_off_first()?,
            4..=6 => _ = varint(&mut self.rest)?,
            8 => {
                let length = varint(&mut self.rest)?.try_into().ok()?;
                self.rest.split_off(..length)?;
            }
            9 => {
                let header = *self.rest.split_off_first()?;
                let count =
                    if header < 0xf0 { (header >> 4).into() } else { varint(&mut self.rest)? };
                (0..count).try_for_each(|_| self.pass(header & 15, depth + 1))?;
            }
            STRUCT => {
                let mut id = 0;
                while let header @ 1.. = *self.rest.split_off_first()? {
                    let (step, kind) = (i32::from(header >> 4), header & 15);
                    id = if step > 0 {
                        step.checked_add(id)?
                    } else {
                        zigzag(varint(&mut self.rest)?)
                    };
                    self.path.push(id);
                    if self.path == BLOOM_FILTER_LENGTH && kind != I32 && step > 0 {
                        self.foreign.push(self.rest.len() + 1);
                    }
                    // A field's truth value is its type.
                    if kind > 2 {
                        self.pass(kind, depth + 1)?;
                    }
                    self.path.pop();
                }
            }
            _ => return None,
        }
        Some(())
    }
}
