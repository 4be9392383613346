//! Deals the rows of files out to partitions.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use rdd_core::plumbing::AnyBatches;
use rdd_core::{Driver, Error, Partition, Result};
use serde::{Deserialize, Serialize};

use super::file::{ParquetFile, folder_value};
use super::footer::{Footer, TAIL_BYTES};
use super::range_filter::{RangeFilter, Verdict};
use crate::base::damage::is_damage;
use crate::base::{parallel, url};
use crate::input::cuts::{Cores, Cut};
use crate::input::{
    self, ColumnRange, FileSplit, Files, InputFile, Open, RangedReader, SourcePlan, SourceSplit,
    Splits, read_in_turn,
};

/// A distant file of this size comes whole in about the time of a second request.
const SMALL_FILE_BYTES: u64 = 512 << 10;
/// With a range, the footer may be all that is wanted of a file.
const SHORT_TAIL_BYTES: u64 = 16 << 10;
/// The driver reads the footers of no more files than this, or than a few for each core.
const MOST_CUT_FILES: u64 = 1024;
/// So much of those is sent to the tasks, which then need not fetch them.
const KEPT_FOOTER_BYTES: usize = 32 << 20;
/// A task has to pass the rows before its piece of a row group, so few pieces pay, and no small ones.
const MOST_GROUP_PIECES: u64 = 8;
const LEAST_PIECE_BYTES: u64 = 2 << 20;

/// Neighbouring rows of one file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Split {
    pub file: InputFile,
    rows: Range<u64>,
    bytes: u64,
    /// How much of the file's end to read first; none if the driver has kept its footer.
    tail_bytes: u64,
}

impl SourceSplit for Split {
    fn plan(cut: Cut<Self>) -> SourcePlan<Self> {
        SourcePlan::new(cut)
    }

    fn read(partitions: &Splits<Self>, partition: &Partition, open: Open<Self>) -> AnyBatches {
        read_in_turn(partitions, partition, open)
    }
}

impl FileSplit for Split {
    const OPENS_EARLY: bool = true;

    fn file(&self) -> &InputFile {
        &self.file
    }

    fn first_read(&self) -> Option<Range<u64>> {
        let size = self.file.object.size;
        (self.tail_bytes > 0).then(|| size.saturating_sub(self.tail_bytes)..size)
    }
}

/// What the splits of a source share.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Opener {
    ranges: Vec<ColumnRange>,
    /// By URL.
    footers: BTreeMap<String, Bytes>,
    /// Enough for the footers, to judge by the first.
    short_tail_bytes: u64,
}

impl Opener {
    pub fn open(&self, split: &Split, reader: RangedReader) -> Result<ParquetFile> {
        let file = match self.footers.get(&split.file.object.url) {
            Some(footer) => ParquetFile::with_tail(reader, footer.clone())?,
            None => ParquetFile::open(reader, split.tail_bytes)?,
        };
        // How far a damaged file goes must not depend on the task's memory.
        let may_use_bands = !split.file.skip_damaged;
        ParquetFile { rows: split.rows.clone(), may_use_bands, ..file }
            .within(&self.ranges, Some(&split.file))
    }

    fn tail_bytes(&self, file: &InputFile) -> u64 {
        let object = &file.object;
        match () {
            () if self.footers.contains_key(&object.url) => 0,
            () if !self.ranges.is_empty() => self.short_tail_bytes,
            () if object.size <= SMALL_FILE_BYTES && !url::is_local(&object.url) => {
                SMALL_FILE_BYTES
            }
            () => TAIL_BYTES,
        }
    }

    /// On the driver: what `look` finds in the footer of each file. They are some of `among` files
    /// whose footers may be read.
    fn look_at<T: Send>(
        &mut self,
        driver: &Driver,
        files: &[&InputFile],
        among: usize,
        look: impl Fn(&InputFile, Result<Footer>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Some(first) = files.first() else { return Ok(Vec::new()) };
        let stores = driver.stores();
        let found = parallel::map(&*stores.get(&first.object.url)?, files, |file| {
            let (store, stored, size) =
                (stores.get(&file.object.url)?, file.stored(), file.object.size);
            let read = |range: Range<u64>| stored.read(|object| store.read(object, range.clone()));
            let tail = match self.footers.get(&file.object.url) {
                Some(footer) => footer.clone(),
                None => read(size.saturating_sub(self.tail_bytes(file).min(TAIL_BYTES))..size)?,
            };
            let footer = Footer::new(&file.object, tail, read);
            let kept =
                footer.iter().map(Footer::encoded).find(|it| it.len() <= KEPT_FOOTER_BYTES / among);
            Ok((kept.map(Bytes::copy_from_slice), look(file, footer)?))
        })?;
        let keep = |(file, (footer, found)): (&&InputFile, (Option<Bytes>, T))| {
            self.footers.extend(footer.map(|footer| (file.object.url.clone(), footer)));
            found
        };
        Ok(files.iter().zip(found).map(keep).collect())
    }

    /// Drops the files whose folders lie outside the range, and fails if none has its column.
    fn apply_to_folders(
        &mut self,
        driver: &Driver,
        range: &ColumnRange,
        files: &mut Vec<InputFile>,
    ) -> Result<()> {
        let may_pass = |file: &InputFile| {
            folder_value(range, file).is_none_or(|value| range.contains(value).unwrap_or(true))
        };
        let has_column = |file: &InputFile, footer: Result<Footer>| match footer {
            Err(error) if is_damage(&error) => Ok(None),
            footer => match RangeFilter::new(range, &footer?.metadata) {
                Ok(filter) => Ok(Some(filter.is_some())),
                Err(error) => Err(error.context(&file.object.url)),
            },
        };
        // A file's own column wins over a folder. One file stands for the table in that.
        let Some(first) = files.iter().find(|file| may_pass(file)).or(files.first()) else {
            return Ok(());
        };
        let mut answers = self.look_at(driver, &[first], 1, has_column)?;
        let footer_bytes = self.footers.get(&first.object.url).map_or(0, Bytes::len) as u64;
        self.short_tail_bytes = SHORT_TAIL_BYTES.max(footer_bytes + footer_bytes / 2);
        if answers == [Some(true)] {
            return Ok(());
        } else if files.iter().any(|file| folder_value(range, file).is_some()) {
            files.retain(may_pass);
            return Ok(());
        }
        // Columns are mostly added, so the last files are the likeliest to have it.
        for some in Vec::from_iter(&files[1..]).rchunks(64) {
            answers.extend(self.look_at(driver, some, files.len(), has_column)?);
            if answers.contains(&Some(true)) {
                return Ok(());
            }
        }
        if !answers.contains(&Some(false)) {
            return Ok(());
        }
        let (column, example) = (&range.column, &first.object.url);
        Err(Error::invalid_input(format!("there is a range for `{column}`, but no such column"))
            .advice(format_args!("name a column of {example}, or the key of a `key=value` folder")))
    }
}

/// Reads the footers only of files that are too large for one partition, as there may be very many
/// small ones.
pub(super) fn plan(driver: &Driver, files: &Files) -> Result<(Cut<Split>, Opener)> {
    let ranges = files.column_ranges()?;
    let mut opener = Opener {
        ranges: ranges.clone(),
        footers: BTreeMap::new(),
        short_tail_bytes: SHORT_TAIL_BYTES,
    };
    let mut listed = input::list(driver, files)?;
    let files = &mut listed.files;
    // Tools leave empty files in a folder as markers.
    files.retain(|file| file.object.size > 0 || file.is_named);
    ranges.iter().try_for_each(|range| opener.apply_to_folders(driver, range, files))?;

    let (cut_for, files) = (Cores::of(driver, &listed), listed.files);
    let (total, cores) = (files.iter().map(|file| file.object.size).sum(), cut_for.count);
    let share = total / input::whole_waves(total, cores).min(MOST_CUT_FILES.max(4 * cores as u64));
    let is_cut = |file: &InputFile| file.object.size > share && !file.skip_damaged;
    let cut = Vec::from_iter(files.iter().filter(|file| is_cut(file)));
    let groups =
        opener.look_at(driver, &cut, cut.len(), |file, footer| row_groups(file, &footer?, &ranges));
    let mut groups = groups?.into_iter();

    let mut splits = Vec::new();
    for file in files {
        let tail_bytes = opener.tail_bytes(&file);
        match is_cut(&file).then(|| groups.next()).flatten() {
            Some(groups) => splits.extend((groups.into_iter()).map(|(rows, bytes)| Split {
                file: file.clone(),
                rows,
                bytes,
                tail_bytes,
            })),
            None => {
                splits.push(Split { rows: 0..u64::MAX, bytes: file.object.size, file, tail_bytes })
            }
        }
    }
    let total = splits.iter().map(|split| split.bytes).sum();
    let splits = splits.into_iter().flat_map(|split| pieces(split, total / cores.max(1) as u64));
    let mut partitions = pack(splits.collect(), input::whole_waves(total, cores));
    partitions.iter_mut().for_each(join_neighbours);
    Ok((cut_for.into_cut(partitions), opener))
}

/// The rows and the bytes of each row group that statistics do not rule out.
fn row_groups(
    file: &InputFile,
    footer: &Footer,
    ranges: &[ColumnRange],
) -> Result<Vec<(Range<u64>, u64)>> {
    let filters =
        ranges.iter().filter_map(|range| RangeFilter::new(range, &footer.metadata).transpose());
    let filters =
        filters.collect::<Result<Vec<_>>>().map_err(|error| error.context(&file.object.url))?;
    let groups = footer.metadata.row_groups();
    // Shares of the whole file, footer included, so that they add up to the total.
    let sizes = groups.iter().map(|group| {
        group.columns().iter().map(|chunk| chunk.compressed_size().max(1) as f64).sum::<f64>()
    });
    let scale = file.object.size as f64 / sizes.clone().sum::<f64>();
    let all = groups.iter().zip(footer.row_groups().zip(sizes.map(|size| (size * scale) as u64)));
    let kept =
        all.filter(|(group, _)| filters.iter().all(|it| it.judge_group(group) != Verdict::Outside));
    Ok(kept.map(|(_, kept)| kept).collect())
}

/// Cuts a row group that is the work of several cores.
fn pieces(split: Split, core_bytes: u64) -> impl Iterator<Item = Split> {
    let Range { start, end } = split.rows;
    let cores = (split.bytes + core_bytes / 2) / core_bytes.max(1);
    let most = if end == u64::MAX { 1 } else { MOST_GROUP_PIECES.min(end - start) };
    let count = cores.min(split.bytes / LEAST_PIECE_BYTES).min(most).max(1);
    let at =
        move |piece: u64| if piece == count { end } else { start + (end - start) / count * piece };
    (0..count).map(move |piece| Split {
        rows: at(piece)..at(piece + 1),
        bytes: split.bytes / count,
        ..split.clone()
    })
}

/// Lays the splits end to end, cuts that line into `count` equal parts, and gives each split to the
/// part in which its middle lies.
fn pack(splits: Vec<Split>, count: u64) -> Vec<Vec<Split>> {
    if (splits.len() as u64) < 2 * count {
        // Or some partitions would be twice as large as the rest.
        return splits.into_iter().map(|split| vec![split]).collect();
    }
    let total: u128 = splits.iter().map(|split| u128::from(split.bytes)).sum();
    let (mut partitions, mut start) = (vec![Vec::new(); count as usize], 0);
    for split in splits {
        let middle = start + u128::from(split.bytes / 2);
        start += u128::from(split.bytes);
        partitions[(middle * u128::from(count) / (total + 1)) as usize].push(split);
    }
    partitions.retain(|splits| !splits.is_empty());
    partitions
}

/// The task rules out any row groups between them, as the driver has.
fn join_neighbours(splits: &mut Vec<Split>) {
    splits.dedup_by(|next, last| {
        let are_neighbours =
            last.file.object == next.file.object && last.rows.end <= next.rows.start;
        if are_neighbours {
            last.rows.end = next.rows.end;
        }
        are_neighbours
    });
}
