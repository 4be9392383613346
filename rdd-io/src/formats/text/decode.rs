//! Turns the bytes of a file into a stream of UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use rdd_core::{Error, Result};

use crate::TextOptions;
use crate::base::compression::{Codec, decompress, read_signature, refuse_binary};
use crate::base::limit::Limit;
use crate::input::RangedReader;

/// The encoding that the options name.
pub(super) fn encoding(options: &TextOptions) -> Result<&'static Encoding> {
    let Some(name) = &options.encoding else {
        return Ok(UTF_8);
    };
    // Python's spellings, such as `latin-1` and `utf_16_le`, differ only in punctuation.
    let bare = name.replace(['-', '_'], "").to_ascii_lowercase();
    let labels = [name.clone(), bare.replace("utf", "utf-"), name.replace('_', "-")];
    (labels.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())))
        .ok_or_else(|| {
            Error::invalid_input(format!("the `encoding` {name:?} is unknown"))
                .advice("use a name such as utf-8, utf-16le, windows-1252 or shift_jis")
        })
}

pub(super) fn undecodable(encoding: &'static Encoding) -> Error {
    Error::invalid_data(format!("the text is not valid {}", encoding.name())).advice(
        "set the option `encoding` (to windows-1252, say), or `lossy` to replace such bytes",
    )
}

/// The encoding of the text that has this `start`, and the length of its byte order mark.
pub(super) fn by_start(
    start: &[u8],
    url: &str,
    options: &TextOptions,
) -> Result<(&'static Encoding, usize)> {
    if !options.lossy {
        refuse_binary(start, url)?;
    }
    Ok(Encoding::for_bom(start).unwrap_or((encoding(options)?, 0)))
}

/// A file's text, from its start.
pub(super) struct Text {
    /// Unchecked if it is the file's own bytes, and else valid UTF-8.
    pub bytes: Box<dyn Read + Send>,
    /// The length of the UTF-8 byte order mark that was dropped, or 0.
    pub skipped: u64,
    /// Whether positions in `bytes` differ from those in the file.
    pub is_converted: bool,
}

/// `bytes` are those of `file`.
pub(super) fn decode(
    file: &RangedReader,
    bytes: Box<dyn Read + Send>,
    options: &TextOptions,
) -> Result<Text> {
    let url = &file.object().url;
    let mut file = decompress(bytes, file.object(), Limit::of(file.task()))?;
    let mut start = read_signature(&mut file, url)?;
    let (encoding, mark) = by_start(&start, url, options)?;
    let bytes = Cursor::new(start.split_off(mark)).chain(file);
    if encoding == UTF_8 {
        let is_converted = Codec::of(url)?.is_some();
        return Ok(Text { bytes: Box::new(bytes), skipped: mark as u64, is_converted });
    }
    let bytes = Transcoder {
        source: BufReader::new(bytes),
        decoder: encoding.new_decoder_without_bom_handling(),
        lossy: options.lossy,
        output: Cursor::default(),
        state: DecoderState::Decoding,
    };
    Ok(Text { bytes: Box::new(bytes), skipped: 0, is_converted: true })
}

/// Gives all the text before a malformed sequence, and only then the error, so that it has a place.
struct Transcoder<R> {
    source: BufReader<R>,
    decoder: Decoder,
    lossy: bool,
    output: Cursor<Vec<u8>>,
    state: DecoderState,
}

enum DecoderState {
    Decoding,
    Malformed,
    Ended,
}

impl<R: Read> Transcoder<R> {
    fn decode_more(&mut self) -> io::Result<()> {
        let input = self.source.fill_buf()?;
        let last = input.is_empty();
        let mut text = String::with_capacity(3 * input.len() + 16);
        let (result, read) =
            self.decoder.decode_to_string_without_replacement(input, &mut text, last);
        self.source.consume(read);
        match result {
            DecoderResult::Malformed(..) if self.lossy => text.push(char::REPLACEMENT_CHARACTER),
            DecoderResult::Malformed(..) => self.state = DecoderState::Malformed,
            DecoderResult::InputEmpty if last => self.state = DecoderState::Ended,
            DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
        }
        self.output = Cursor::new(text.into_bytes());
        Ok(())
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.fill_buf()?.is_empty() {
            match self.state {
                DecoderState::Decoding => self.decode_more()?,
                DecoderState::Malformed => return Err(undecodable(self.decoder.encoding()).into()),
                DecoderState::Ended => break,
            }
        }
        self.output.read(buffer)
    }
}
