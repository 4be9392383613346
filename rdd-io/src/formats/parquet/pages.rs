//! Hands the pages of a column chunk to the Parquet library, but none that would take too much
//! memory: by itself, or in a batch of the size that is being made.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::{Buf, Bytes};
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use rdd_sync::Mutex;

use super::fetch::{FileBytes, Window};
use super::file::ParquetFile;
use super::guard::unsupported;
use super::part::{Part, dictionary};
use super::thrift::{varint, zigzag};
use super::weight::{Scale, Weight};
use crate::base::limit::Limit;

/// The first two fields of a page's header fit.
const SIZE_FIELDS_BYTES: u64 = 8;

/// Adds up the rows of the current page of each column.
pub(super) struct Meter {
    /// Pages before this row of the group are only passed.
    first_row: u64,
    /// What a row may take in a batch of the current size.
    allowed: u64,
    most: AtomicU64,
    likely: AtomicU64,
}

impl Meter {
    pub fn new(first_row: usize, allowed: u64) -> Arc<Self> {
        let (most, likely) = Default::default();
        Arc::new(Self { first_row: first_row as u64, allowed, most, likely })
    }

    pub fn row_bytes(&self) -> u64 {
        self.most.load(Relaxed)
    }

    /// If so, reading has failed, and has to start again with fewer rows at a time.
    pub fn is_exceeded(&self) -> bool {
        self.row_bytes() > self.allowed
    }
}

pub(super) struct Pages {
    pages: SerializedPageReader<Headed>,
    chunk: Arc<Chunk>,
    /// A codec that is not left to the library.
    inflate: Option<Inflate>,
    scale: Scale,
    meter: Arc<Meter>,
    weight: Weight,
    /// How many rows have started.
    rows: u64,
}

type Inflate = fn(Bytes) -> Box<dyn Read>;

impl Pages {
    pub fn open(
        file: &ParquetFile,
        part: &Part,
        leaf: usize,
        window: Window,
        meter: &Arc<Meter>,
    ) -> Result<Box<dyn PageReader>> {
        let group = part.metadata(file);
        let stored = group.column(leaf);
        // The library would let these give any number of bytes, whatever a page's header says.
        let inflate: Option<Inflate> = match stored.compression() {
            Compression::GZIP(_) => {
                Some(|page| Box::new(flate2::bufread::MultiGzDecoder::new(page.reader())))
            }
            Compression::BROTLI(_) => {
                Some(|page| Box::new(brotli::Decompressor::new(page.reader(), 1 << 15)))
            }
            Compression::LZO => {
                return Err(file.source.fail(unsupported(file.url(), "it is compressed with LZO")));
            }
            _ => None,
        };
        let codec =
            if inflate.is_some() { Compression::UNCOMPRESSED } else { stored.compression() };
        let metadata = stored.clone().into_builder().set_compression(codec);
        let metadata = metadata.set_dictionary_page_offset(dictionary(stored)).build()?;
        let (start, length) = metadata.byte_range();
        let locations = part.pages.get(&leaf).cloned();
        let chunk = Arc::new(Chunk {
            source: Arc::clone(&file.source),
            window: Mutex::new(window),
            name: stored.column_path().string(),
            end: start + length,
            bytes: stored.uncompressed_size().unsigned_abs(),
            values: stored.num_values().unsigned_abs(),
            is_indexed: locations.is_some(),
            page_bytes: AtomicU64::default(),
            limit: file.limit,
        });
        let (headed, rows) = (Arc::new(Headed(Arc::clone(&chunk))), group.num_rows().try_into()?);
        Ok(Box::new(Self {
            pages: SerializedPageReader::new(headed, &metadata, rows, locations)?,
            chunk,
            inflate,
            scale: Scale::new(stored.column_descr_ptr()),
            meter: Arc::clone(meter),
            weight: Weight::default(),
            rows: 0,
        }))
    }

    fn decompress(&self, page: &mut Page, inflate: Inflate) -> Result<()> {
        let (stored, levels) = match page {
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
            Page::DataPageV2 { buf, rep_levels_byte_len: a, def_levels_byte_len: b, .. } => {
                (buf, (*a + *b) as usize)
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        };
        let size = self.chunk.page_bytes.load(Relaxed);
        let mut whole = Vec::with_capacity(size as usize + 1);
        whole.extend_from_slice(stored.get(..levels).ok_or_else(malformed)?);
        if size > levels as u64 {
            inflate(stored.slice(levels..))
                .take(size + 1 - levels as u64)
                .read_to_end(&mut whole)?;
        }
        *stored =
            Some(whole).filter(|whole| whole.len() as u64 == size).ok_or_else(malformed)?.into();
        Ok(())
    }

    fn weigh(&mut self, page: &Page) -> Result<()> {
        let is_sound =
            page.is_dictionary_page() || u64::from(page.num_values()) <= self.chunk.values;
        let weight = is_sound.then(|| self.scale.weigh(page)).flatten().ok_or_else(malformed)?;
        self.rows += weight.rows;
        if self.rows <= self.meter.first_row {
            return Ok(());
        }
        let before = std::mem::replace(&mut self.weight, weight);
        self.meter.most.fetch_add(weight.most.wrapping_sub(before.most), Relaxed);
        self.meter.likely.fetch_add(weight.likely.wrapping_sub(before.likely), Relaxed);
        let needed = self.meter.likely.load(Relaxed).saturating_add(page.buffer().len() as u64);
        self.chunk.check("a row", needed)?;
        match self.meter.is_exceeded() {
            true => Err(ParquetError::General("the batch is too large".into())),
            false => Ok(()),
        }
    }
}

fn malformed() -> ParquetError {
    ParquetError::General("a page is malformed".into())
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        if let Some(inflate) = self.inflate {
            self.decompress(&mut page, inflate)?;
        }
        self.weigh(&page).map(|()| Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        let page = self.pages.peek_next_page()?;
        self.rows += page.and_then(|page| page.num_rows.or(page.num_levels)).unwrap_or(0) as u64;
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

struct Chunk {
    source: Arc<FileBytes>,
    window: Mutex<Window>,
    name: String,
    end: u64,
    /// As the footer has them, for all pages together.
    bytes: u64,
    values: u64,
    /// Whether the library knows where pages are, and so asks for each with its header.
    is_indexed: bool,
    /// The size of the page whose header was read last, once it is decompressed.
    page_bytes: AtomicU64,
    limit: Limit,
}

impl Chunk {
    fn bytes_from(&self, start: u64, length: u64) -> Result<Bytes> {
        self.window.lock().bytes_from(start, length).map_err(|error| self.source.fail(error))
    }

    /// The library keeps headers to itself. Each starts with two 32-bit fields of Thrift's compact
    /// protocol: the page's type and its size.
    fn note_header(&self, start: u64) -> Result<()> {
        let header = self.bytes_from(start, SIZE_FIELDS_BYTES)?;
        let [0x15, _, 0x15, size @ ..] = &header[..] else { return Err(malformed()) };
        let size = zigzag(varint(&mut { size }).ok_or_else(malformed)?);
        self.page_bytes.store(size.try_into()?, Relaxed);
        Ok(())
    }

    fn check(&self, what: &str, bytes: u64) -> Result<()> {
        let what = format_args!("{what} of the column `{}`", self.name);
        let checked = self.limit.check(what, bytes);
        checked.map_err(|error| self.source.fail(error.context(self.source.url())))
    }
}

/// A chunk, as the library reads it.
struct Headed(Arc<Chunk>);

impl Length for Headed {
    fn len(&self) -> u64 {
        self.0.source.reader.object().size
    }
}

impl ChunkReader for Headed {
    type T = HeaderReader;

    fn get_read(&self, start: u64) -> Result<HeaderReader> {
        Ok(HeaderReader { chunk: Arc::clone(&self.0), ready: None, next: start })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let chunk = &self.0;
        if chunk.is_indexed {
            chunk.note_header(start)?;
        }
        let size = chunk.page_bytes.load(Relaxed);
        if size > chunk.bytes.max(chunk.limit.bytes()) {
            return Err(malformed());
        }
        chunk.check("a page", size)?;
        Ok(chunk.bytes_from(start, length as u64)?.slice(..length))
    }
}

/// Reads the header of a page, whose length is not known beforehand. The library also makes some
/// that it never reads.
struct HeaderReader {
    chunk: Arc<Chunk>,
    ready: Option<Bytes>,
    next: u64,
}

impl Read for HeaderReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_none() {
            self.chunk.note_header(self.next)?;
        }
        let ready = self.ready.get_or_insert_default();
        if ready.is_empty() && self.next < self.chunk.end {
            *ready = self.chunk.bytes_from(self.next, 1)?;
            self.next += ready.len() as u64;
        }
        ready.reader().read(buffer)
    }
}
