//! Zstandard, with a bound on the memory that its window really takes.
//!
//! `zstd --long=31` declares a window of 2 GiB even for a small input from a pipe. The decoder
//! touches only as much of it as it has given out, so a file is refused only when that is too much.

use std::io::{self, BufRead, Read};

use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer};

use super::framing::Compressed;
use crate::base::limit::Limit;

const MOST_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };
/// More than a decoder holds beside its window.
const TABLE_BYTES: u64 = 1 << 20;

pub(super) struct Zstandard {
    input: Compressed,
    decoder: DCtx<'static>,
    is_within_frame: bool,
    given_bytes: u64,
    limit: Limit,
}

impl Zstandard {
    pub fn new(input: Compressed, limit: Limit) -> io::Result<Self> {
        let mut decoder = DCtx::create();
        decoder.set_parameter(DParameter::WindowLogMax(MOST_WINDOW_LOG)).map_err(failure)?;
        Ok(Self { input, decoder, is_within_frame: true, given_bytes: 0, limit })
    }
}

impl Read for Zstandard {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut output = OutBuffer::around(buffer);
        while output.pos() == 0 && output.capacity() > 0 {
            let mut input = InBuffer::around(self.input.fill_buf()?);
            let has_ended = input.src.is_empty();
            if has_ended && !self.is_within_frame {
                break;
            }
            let wanted =
                self.decoder.decompress_stream(&mut output, &mut input).map_err(failure)?;
            let used = input.pos();
            self.input.consume(used);
            self.is_within_frame = wanted > 0;
            if has_ended && self.is_within_frame && output.pos() == 0 {
                return Err(io::Error::other("a frame has no end"));
            }
        }
        self.given_bytes += output.pos() as u64;
        let window = (self.decoder.sizeof() as u64).saturating_sub(TABLE_BYTES);
        self.limit.check("the window of its Zstandard decoder", window.min(self.given_bytes))?;
        Ok(output.pos())
    }
}

fn failure(code: usize) -> io::Error {
    match zstd_safe::get_error_name(code) {
        name if name.contains("memory") => io::Error::new(io::ErrorKind::Unsupported, name),
        name => io::Error::other(name),
    }
}
