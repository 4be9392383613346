//! How compressed pieces follow each other in a file, where the codecs' libraries leave that open.

use std::io::{self, BufRead, Cursor, Read};

use crate::base::limit::Limit;

/// Hadoop's blocks are 256 KiB unless it is told otherwise.
const MAX_BLOCK_BYTES: usize = 256 << 20;

pub(super) type Compressed = Box<dyn BufRead + Send>;

/// Streams that were joined end to end, and perhaps padded with zeros, as `tar` and tapes do.
pub(super) struct Members<D> {
    decoder: Option<D>,
    start: fn(Compressed) -> D,
    finish: fn(D) -> Compressed,
}

impl<D: Read + Send + 'static> Members<D> {
    pub fn boxed(
        input: Compressed,
        start: fn(Compressed) -> D,
        finish: fn(D) -> Compressed,
    ) -> Box<dyn Read + Send> {
        Box::new(Self { decoder: Some(start(input)), start, finish })
    }
}

impl<D: Read> Read for Members<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(mut input) = self.decoder.take().map(self.finish)
                && skip_zeros(&mut input)?
            {
                self.decoder = Some((self.start)(input));
            }
        }
        Ok(0)
    }
}

/// Returns whether anything follows them.
fn skip_zeros(input: &mut Compressed) -> io::Result<bool> {
    loop {
        let ready = input.fill_buf()?;
        match ready.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!ready.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}

/// Makes the end of the input an error, since the LZ4 library takes a frame that is cut between
/// two blocks for a whole one.
pub(super) struct NoEnd(pub Compressed);

impl Read for NoEnd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("a frame has no end")),
            count => Ok(count),
        }
    }
}

/// Decompresses a chunk into the room that is left, and returns how much it filled.
type Unpack = fn(&[u8], &mut [u8]) -> io::Result<usize>;

/// Hadoop's format: the length of a block, and then its compressed chunks, each after its length.
pub(super) struct HadoopBlocks {
    input: Compressed,
    limit: Limit,
    unpack: Unpack,
    block: Cursor<Vec<u8>>,
}

impl HadoopBlocks {
    pub fn boxed(input: Compressed, limit: Limit, unpack: Unpack) -> Box<dyn Read + Send> {
        Box::new(Self { input, limit, unpack, block: Cursor::default() })
    }

    /// Zeros as long as the input says.
    fn room(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.input.read_exact(&mut length)?;
        match u32::from_be_bytes(length) as usize {
            length @ ..=MAX_BLOCK_BYTES => {
                // A block is held together with its compressed chunk.
                self.limit.check("one of its blocks", 2 * length as u64)?;
                Ok(vec![0; length])
            }
            length => Err(io::Error::other(format!("a block claims {length} bytes"))),
        }
    }
}

impl Read for HadoopBlocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() && !self.input.fill_buf()?.is_empty() {
            self.block = Cursor::default();
            let (mut block, mut filled) = (self.room()?, 0);
            while filled < block.len() {
                let mut chunk = self.room()?;
                self.input.read_exact(&mut chunk)?;
                filled += (self.unpack)(&chunk, &mut block[filled..])?;
            }
            self.block = Cursor::new(block);
        }
        self.block.read(buffer)
    }
}
