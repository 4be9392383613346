//! Saves records in a format that has a line for each and can be partitioned: CSV or JSON Lines.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use bytes::Bytes;
use rdd_core::{Batches, CallSite, Rdd, Result};
use serde::{Deserialize, Serialize};

use super::folders::{FolderId, Folders};
use super::pieces::{Piece, PlacedPiece};
use super::{Attempt, Buffer, compress, save, window_bytes, write_records};
use crate::SaveOptions;
use crate::tables::columns::Columns;
use crate::tables::layout::Format;

/// Small, since a batch of sorted pieces may hold many.
const PIECE_BYTES: usize = 64 << 10;

/// The functions may capture nothing. `first_schema` describes the columns that a first record gives
/// its file, if it decides them. The function that `new_format` makes appends a record, without its
/// partition fields, to a buffer. It may start with a header, and returns the header's length.
pub(crate) fn save_lines<T, B, F>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    format: &'static Format,
    (columns, first_schema): (
        impl Fn(&T, &SaveOptions) -> Columns + Copy + Send + Sync + 'static,
        impl Fn(&T) -> Option<String> + Copy + Send + Sync + 'static,
    ),
    new_format: impl Fn(&SaveOptions) -> F + Clone + Send + Sync + 'static,
) -> Result<()>
where
    T: Serialize + Send + 'static,
    B: Buffer + 'static,
    F: FnMut(&T, &mut B) -> Result<usize> + 'static,
{
    save(site, rdd, path, options, format, move |attempt, mut rest| {
        let options = attempt.options();
        if attempt.joins_fragments() {
            return attempt.join_bytes();
        }
        if attempt.gathers() {
            return write_partitions(attempt, Box::new(|_, _| Ok(false)));
        }
        let Some(first) =
            rest.find(|batch| !batch.as_ref().is_ok_and(Vec::is_empty)).transpose()?
        else {
            // pyarrow and Polars fail on an empty file, and only records tell the header.
            return Ok(());
        };
        attempt.note_columns(columns(&first[0], options));
        let schema = first_schema(&first[0]).filter(|_| attempt.task.portion().is_some());
        let mut batches = [Batches::from_vec(first), rest].into_iter();
        let records = Batches::concat(move || Ok(batches.next()));
        let written = match options.partition_by.is_empty() {
            true => write_flat(attempt, records, &|| new_format(options)),
            false => write_partitions(attempt, add_to_window(records, new_format(options))),
        };
        match schema {
            Some(_) => attempt.end_portion(schema, written),
            None => written,
        }
    })
}

fn write_flat<T: Send + 'static, B: Buffer, F: FnMut(&T, &mut B) -> Result<usize>>(
    attempt: &mut Attempt,
    records: Batches<T>,
    new_format: &dyn Fn() -> F,
) -> Result<()> {
    let (options, mut header) = (attempt.stream_options(), 0);
    attempt.write_records(records, &mut |records, file| {
        let mut format = new_format();
        let format = |record: &T, buffer: &mut B| format(record, buffer).map(|it| header += it);
        compress(&options, file, |file| write_records(records, file, format))
    })?;
    attempt.note_ends((header as u64, 0));
    Ok(())
}

/// Adds a batch to the window; `false` at the end.
type AddBatch = Box<dyn FnMut(&mut Folders, &mut Window) -> Result<bool>>;

fn add_to_window<T: Serialize + 'static, B: Buffer + 'static>(
    mut records: Batches<T>,
    mut format: impl FnMut(&T, &mut B) -> Result<usize> + 'static,
) -> AddBatch {
    let mut line = B::default();
    Box::new(move |folders, window| {
        let Some(batch) = records.next().transpose()? else {
            return Ok(false);
        };
        for record in &batch {
            let folder = folders.of(record)?;
            line.clear();
            let header = format(record, &mut line)?;
            window.add(folder, line.as_ref().split_at(header));
        }
        Ok(true)
    })
}

fn write_partitions(attempt: &mut Attempt, mut add_batch: AddBatch) -> Result<()> {
    let (limit, options) = (window_bytes(attempt.task), attempt.options());
    let mut window = Window::default();
    let next = move |folders: &mut Folders| {
        while window.bytes < limit && add_batch(folders, &mut window)? {}
        Ok(window.drain())
    };
    attempt.write_partitions(next, &mut |pieces, file| {
        compress(options, file, |file| {
            pieces.enumerate().try_for_each(|(index, lines): (_, Result<Lines>)| {
                let Lines { header, text, .. } = lines?;
                file.write_all(if index == 0 { &header } else { &[] })?;
                Ok(file.write_all(&text)?)
            })
        })
    })
}

/// The latest lines, gathered by folder, so that pieces are sorted and not lines.
#[derive(Default)]
struct Window {
    header: Option<Bytes>,
    /// The text and the lengths of each folder's lines.
    open: BTreeMap<FolderId, (Vec<u8>, Vec<usize>)>,
    full: Vec<(FolderId, Lines)>,
    bytes: usize,
}

impl Window {
    fn add(&mut self, folder: FolderId, (header, line): (&[u8], &[u8])) {
        let header = &*self.header.get_or_insert_with(|| Bytes::copy_from_slice(header));
        let (text, lengths) = self.open.entry(folder).or_default();
        text.extend_from_slice(line);
        lengths.push(line.len());
        self.bytes += line.len() + size_of::<usize>();
        if text.len() >= PIECE_BYTES {
            self.full.extend(self.open.remove_entry(&folder).map(|open| close(open, header)));
        }
    }

    fn drain(&mut self) -> Vec<(FolderId, Lines)> {
        self.bytes = 0;
        let header = self.header.clone().unwrap_or_default();
        let open = std::mem::take(&mut self.open).into_iter().map(|open| close(open, &header));
        self.full.drain(..).chain(open).collect()
    }
}

fn close(
    (folder, (text, lengths)): (FolderId, (Vec<u8>, Vec<usize>)),
    header: &Bytes,
) -> (FolderId, Lines) {
    (folder, Lines { header: header.clone(), text: text.into_boxed_slice().into(), lengths })
}

#[derive(Clone, Serialize, Deserialize)]
struct Lines {
    /// What a file starts with.
    header: Bytes,
    text: Bytes,
    lengths: Vec<usize>,
}

impl Piece for Lines {
    fn records(&self) -> usize {
        self.lengths.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        let lengths = self.lengths.split_off(at);
        Self {
            header: self.header.clone(),
            text: self.text.split_off(self.lengths.iter().sum()),
            lengths,
        }
    }
}

impl PlacedPiece for Lines {
    fn bytes(&self) -> usize {
        self.text.len()
    }

    fn layout(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.header)
    }
}
