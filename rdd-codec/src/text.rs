//! Checks that bytes are text. With `simdutf8` alone, jobs that shuffle words take 6% more CPU time.
#![allow(unsafe_code)]

/// Longer text repays the start and the end of a vectorised check.
const SHORT_BYTES: usize = 256;

#[inline(always)]
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    if bytes.len() <= SHORT_BYTES && is_ascii(bytes) {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    as_any_text(bytes)
}

#[inline(never)]
fn as_any_text(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok()
}

/// Reads words that overlap, since a loop over the last bytes is seldom predicted.
#[inline]
fn is_ascii(bytes: &[u8]) -> bool {
    let bits = match (bytes.last_chunk(), bytes) {
        (Some(last), _) => {
            let words = bytes.as_chunks().0.iter();
            words.fold(u64::from_ne_bytes(*last), |bits, word| bits | u64::from_ne_bytes(*word))
        }
        (None, []) => 0,
        (None, [first, ..]) => match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(first), Some(last)) => {
                u64::from(u32::from_ne_bytes(*first) | u32::from_ne_bytes(*last))
            }
            _ => u64::from(first | bytes[bytes.len() / 2] | bytes[bytes.len() - 1]),
        },
    };
    bits & u64::from_ne_bytes([0x80; 8]) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_byte_is_found_wherever_it_is() {
        for length in 0..SHORT_BYTES + 9 {
            let text = "a".repeat(length);
            assert_eq!(as_text(text.as_bytes()), Some(&*text));
            for at in 0..length {
                let mut bytes = text.clone().into_bytes();
                bytes[at] = 0x80;
                assert_eq!(as_text(&bytes), None, "byte {at} of {length}");
            }
        }
        assert_eq!(as_text("größer".as_bytes()), Some("größer"));
    }
}
