//! Settles which rows of each row group are read, and which bytes hold them.

use std::collections::HashMap;
use std::ops::Range;

use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::PageLocation;

use super::file::ParquetFile;
use super::guard::guarded;
use super::range_filter::{RangeFilter, Verdict};

/// The rows of one row group that are read.
pub(super) struct Part {
    pub group: usize,
    /// The number of the group's first row in the file.
    pub first_row: u64,
    /// Counted from that row. `None` for all.
    pub rows: Option<Vec<Range<usize>>>,
    /// For the leaves whose index of pages was read.
    pub pages: HashMap<usize, Vec<PageLocation>>,
}

/// The parts of a file that statistics do not rule out. The indexes of pages only spare work, so
/// one that cannot be read is left aside.
pub(super) fn plan(file: &ParquetFile, leaves: &[usize]) -> Vec<Part> {
    let mut parts = Vec::new();
    for (group, (all, metadata)) in file.footer.row_groups().zip(file.row_groups()).enumerate() {
        let own = all.start.max(file.rows.start)..all.end.min(file.rows.end);
        let is_outside = |filter: &RangeFilter| filter.judge_group(metadata) == Verdict::Outside;
        if !own.is_empty() && !file.filters.iter().any(is_outside) {
            let rows = (own.start - all.start) as usize..(own.end - all.start) as usize;
            let rows = (own != all).then(|| vec![rows]);
            parts.push(Part { group, first_row: all.start, rows, pages: HashMap::new() });
        }
    }

    let filter_indexes = parts.iter().flat_map(|part| {
        part.undecided(file)
            .flat_map(|(_, chunk)| [chunk.column_index_range(), chunk.offset_index_range()])
    });
    file.source.expect(vec![filter_indexes.flatten().collect()]);
    parts.iter_mut().for_each(|part| part.rule_out_pages(file));
    parts.retain(|part| part.rows.as_ref().is_none_or(|rows| !rows.is_empty()));

    let leaves = || leaves.iter().copied().chain(file.filters.iter().map(|filter| filter.leaf));
    let lacks = |part: &Part, leaf: &usize| part.rows.is_some() && !part.pages.contains_key(leaf);
    let indexes = parts.iter().flat_map(|part| {
        let lacking = leaves().filter(move |leaf| lacks(part, leaf));
        lacking.filter_map(|leaf| part.metadata(file).column(leaf).offset_index_range())
    });
    file.source.expect(vec![indexes.collect()]);
    for part in &mut parts {
        for leaf in leaves() {
            if lacks(part, &leaf) {
                part.pages.extend(locations(file, part.metadata(file), leaf).map(|at| (leaf, at)));
            }
        }
    }
    parts
}

fn locations(
    file: &ParquetFile,
    group: &RowGroupMetaData,
    leaf: usize,
) -> Option<Vec<PageLocation>> {
    let bytes = file.source.read(group.column(leaf).offset_index_range()?).ok()?;
    let pages = guarded(|| decode_offset_index(&bytes)).ok()?.page_locations().clone();
    let rows = pages.iter().map(|page| page.first_row_index).chain([group.num_rows()]);
    (pages.first()?.first_row_index == 0 && rows.is_sorted_by(|a, b| a < b)).then_some(pages)
}

/// The rows of each page.
fn page_rows(
    pages: &[PageLocation],
    group: &RowGroupMetaData,
) -> impl Iterator<Item = Range<usize>> {
    let starts = pages.iter().map(|page| page.first_row_index as usize);
    let ends = starts.clone().skip(1).chain([group.num_rows() as usize]);
    starts.zip(ends).map(|(start, end)| start..end)
}

impl Part {
    pub fn metadata<'a>(&self, file: &'a ParquetFile) -> &'a RowGroupMetaData {
        &file.row_groups()[self.group]
    }

    pub fn row_ranges(&self, file: &ParquetFile) -> Vec<Range<usize>> {
        let all = 0..self.metadata(file).num_rows() as usize;
        self.rows.clone().unwrap_or_else(|| vec![all])
    }

    /// The filters that some pages of the group may pass, and others not.
    fn undecided<'a>(
        &self,
        file: &'a ParquetFile,
    ) -> impl Iterator<Item = (&'a RangeFilter, &'a ColumnChunkMetaData)> + use<'a> {
        let group = self.metadata(file);
        (file.filters.iter().filter(|filter| filter.judge_group(group) == Verdict::Unknown))
            .map(|filter| (filter, group.column(filter.leaf)))
            .filter(|(_, chunk)| chunk.column_index_range().is_some())
    }

    fn rule_out_pages(&mut self, file: &ParquetFile) {
        let group = self.metadata(file);
        for (filter, chunk) in self.undecided(file) {
            let bytes = chunk.column_index_range().and_then(|range| file.source.read(range).ok());
            let index = bytes.and_then(|bytes| {
                guarded(|| decode_column_index(&bytes, chunk.column_type())).ok()
            });
            let Some((index, pages)) = (index.zip(locations(file, group, filter.leaf)))
                .filter(|(index, pages)| index.num_pages() == pages.len() as u64)
            else {
                continue;
            };
            let (so_far, mut kept) = (self.row_ranges(file), Vec::new());
            for (page, rows) in page_rows(&pages, group).enumerate() {
                if filter.judge_page(&index, page) != Verdict::Outside {
                    overlaps(&so_far, rows).for_each(|rows| push_joined(&mut kept, rows));
                }
            }
            if kept != so_far {
                self.rows = Some(kept);
                self.pages.insert(filter.leaf, pages);
            }
        }
    }

    /// The bytes of a leaf that are read, in their order.
    pub fn byte_ranges(&self, file: &ParquetFile, leaf: usize) -> Vec<Range<u64>> {
        let group = self.metadata(file);
        let chunk = group.column(leaf);
        let bytes =
            |start: i64, length: i64| start as u64..(start as u64).saturating_add(length as u64);
        let all =
            bytes(dictionary(chunk).unwrap_or(chunk.data_page_offset()), chunk.compressed_size());
        let (Some(rows), Some(pages)) = (&self.rows, self.pages.get(&leaf)) else {
            return vec![all];
        };
        let dictionary = all.start..pages[0].offset as u64;
        let mut ranges = Vec::from_iter(Some(dictionary).filter(|range| !range.is_empty()));
        for (page, page_rows) in pages.iter().zip(page_rows(pages, group)) {
            if overlaps(rows, page_rows).next().is_some() {
                push_joined(&mut ranges, bytes(page.offset, page.compressed_page_size.into()));
            }
        }
        ranges
    }
}

/// What sorted `ranges` have in common with `other`.
fn overlaps(ranges: &[Range<usize>], other: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let later = &ranges[ranges.partition_point(|range| range.end <= other.start)..];
    (later.iter().take_while(move |range| range.start < other.end))
        .map(move |range| range.start.max(other.start)..range.end.min(other.end))
}

fn push_joined<T: PartialEq>(ranges: &mut Vec<Range<T>>, next: Range<T>) {
    match ranges.last_mut() {
        Some(last) if last.end == next.start => last.end = next.end,
        _ => ranges.push(next),
    }
}

/// Some builds of parquet-mr write the offset 0 for a chunk that has no dictionary.
pub(super) fn dictionary(chunk: &ColumnChunkMetaData) -> Option<i64> {
    chunk.dictionary_page_offset().filter(|&offset| offset != 0)
}
