//! Carries messages of any size in chunks of a bounded size.
//!
//! A chunk is a run of pieces, each a header and some bytes of one message. Small messages share a
//! chunk and are never cut, so the receiver hands them on without a copy.

use std::mem;

use bytes::{Buf, BufMut, Bytes};
use rdd_core::engine::Message;
use rdd_core::{Error, Result};

/// The largest size that a [`Chunker`] aims for. A chunk is under twice that.
pub const CHUNK_BYTES: usize = 256 << 10;
/// The tag, the size of the whole message, and the size of this piece.
const HEADER_BYTES: usize = 8 + 8 + 4;

/// Pieces that wait to be written.
#[derive(Default)]
pub struct Chunk {
    pieces: Vec<MessagePiece>,
    size: usize,
}

struct MessagePiece {
    tag: u64,
    total: u64,
    bytes: Bytes,
}

impl Chunk {
    /// Its size on the wire.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn write(self, out: &mut impl BufMut) {
        for MessagePiece { tag, total, bytes } in self.pieces {
            out.put_u64_le(tag);
            out.put_u64_le(total);
            out.put_u32_le(bytes.len() as u32);
            out.put_slice(&bytes);
        }
    }
}

/// Cuts and packs messages into chunks.
pub struct Chunker {
    chunk_bytes: usize,
    /// What is left of a message that was cut.
    rest: Option<MessagePiece>,
}

impl Chunker {
    pub fn new(chunk_bytes: usize) -> Self {
        Self { chunk_bytes: chunk_bytes.clamp(1, CHUNK_BYTES), rest: None }
    }

    /// Takes messages until the chunk is full or `next` has none. `None` if there is nothing.
    pub fn chunk(&mut self, mut next: impl FnMut() -> Option<Message>) -> Option<Chunk> {
        let whole = |Message { tag, bytes }| MessagePiece { tag, total: bytes.len() as u64, bytes };
        let mut chunk = Chunk::default();
        while chunk.size < self.chunk_bytes
            && let Some(mut piece) = self.rest.take().or_else(|| next().map(whole))
        {
            if piece.bytes.len() > self.chunk_bytes {
                self.rest =
                    Some(MessagePiece { bytes: piece.bytes.split_off(self.chunk_bytes), ..piece });
            }
            chunk.size += HEADER_BYTES + piece.bytes.len();
            chunk.pieces.push(piece);
        }
        (chunk.size > 0).then_some(chunk)
    }
}

/// Puts messages together again.
#[derive(Default)]
pub struct Assembler {
    unread: Bytes,
    /// The start of a message that was cut.
    partial: Vec<u8>,
}

impl Assembler {
    /// Takes the next chunk, once [`message`](Self::message) has used up the last one.
    pub fn feed(&mut self, chunk: Bytes) {
        self.unread = chunk;
    }

    /// The next message, or `None` if that takes another chunk.
    pub fn message(&mut self) -> Result<Option<Message>> {
        while !self.unread.is_empty() {
            let MessagePiece { tag, total, bytes } = self.piece().ok_or_else(malformed)?;
            let total = usize::try_from(total).map_err(|_| malformed())?;
            let received = self.partial.len() + bytes.len();
            if received > total {
                return Err(malformed());
            }
            if bytes.len() == total {
                return Ok(Some(Message { tag, bytes }));
            }
            if received > self.partial.capacity() {
                // Memory follows the bytes that arrive, not the size that a header claims.
                self.partial.reserve_exact(total.min(4 * received) - self.partial.len());
            }
            self.partial.extend_from_slice(&bytes);
            if received == total {
                return Ok(Some(Message { tag, bytes: mem::take(&mut self.partial).into() }));
            }
        }
        Ok(None)
    }

    /// Fails if the stream ended inside a message.
    pub fn finish(&self) -> Result<()> {
        if self.partial.is_empty() { Ok(()) } else { Err(malformed()) }
    }

    fn piece(&mut self) -> Option<MessagePiece> {
        let tag = self.unread.try_get_u64_le().ok()?;
        let total = self.unread.try_get_u64_le().ok()?;
        let size = self.unread.try_get_u32_le().ok()? as usize;
        (size <= self.unread.len()).then(|| MessagePiece {
            tag,
            total,
            bytes: self.unread.split_to(size),
        })
    }
}

fn malformed() -> Error {
    Error::invalid_data("a message from another process is malformed")
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    fn random_messages(random: &mut Pcg64) -> Vec<Message> {
        let message = |tag| {
            let size = random.random_range(0..2000) >> random.random_range(0..12);
            Message { tag, bytes: (0..size).map(|_| random.random::<u8>()).collect() }
        };
        (0..20).map(message).collect()
    }

    fn chunks(messages: &[Message], chunk_bytes: usize) -> Vec<Vec<u8>> {
        let (mut chunker, mut messages) = (Chunker::new(chunk_bytes), messages.iter().cloned());
        let written = |chunk: Chunk| {
            let mut bytes = Vec::new();
            chunk.write(&mut bytes);
            bytes
        };
        std::iter::from_fn(|| chunker.chunk(|| messages.next())).map(written).collect()
    }

    fn assemble(assembler: &mut Assembler, chunks: Vec<Vec<u8>>) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for chunk in chunks {
            assembler.feed(chunk.into());
            while let Some(message) = assembler.message()? {
                messages.push(message);
            }
        }
        assembler.finish().map(|()| messages)
    }

    #[test]
    fn messages_of_any_size_arrive_whole_in_bounded_chunks() {
        let mut random = Pcg64::seed_from_u64(1);
        for chunk_bytes in [1, 7, 100, 1000, 100_000] {
            let messages = random_messages(&mut random);
            let chunks = chunks(&messages, chunk_bytes);
            assert!(chunks.iter().all(|chunk| chunk.len() < 2 * chunk_bytes + HEADER_BYTES));
            assert_eq!(assemble(&mut Assembler::default(), chunks).unwrap(), messages);
        }
    }

    #[test]
    fn a_stream_that_ends_inside_a_message_is_an_error() {
        let mut chunks = chunks(&[Message { tag: 0, bytes: vec![0; 300].into() }], 100);
        chunks.pop();
        assert!(assemble(&mut Assembler::default(), chunks).is_err());
    }

    #[test]
    fn damaged_chunks_cause_no_panic_and_no_large_allocation() {
        let mut random = Pcg64::seed_from_u64(2);
        let mut refused = 0;
        for _ in 0..500 {
            let mut chunks = chunks(&random_messages(&mut random), 50);
            let size: usize = chunks.iter().map(Vec::len).sum();
            for _ in 0..3 {
                let chunk = random.random_range(0..chunks.len());
                let place = random.random_range(0..chunks[chunk].len());
                chunks[chunk][place] = random.random();
            }
            let mut assembler = Assembler::default();
            refused += usize::from(assemble(&mut assembler, chunks).is_err());
            assert!(assembler.partial.capacity() <= 4 * size);
        }
        assert!(refused > 0);
    }
}
