//! Ranges of a file that are each read from start to end, and the requests that fetch them.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rdd_core::{Result, TaskContext};

use super::ahead::Prefetch;

const MOST_PIECE_BYTES: u64 = 4 << 20;
/// Fetching a gap of this size is cheaper than another request.
const MOST_GAP_BYTES: u64 = 16 << 10;

/// Cuts ranges into requests, in the order in which they are needed. The `steps` are read one after
/// another, and the ranges of each side by side, at such paces that they end together.
pub(super) fn requests(steps: &[Vec<Range<u64>>], room: u64, least_bytes: u64) -> Vec<Range<u64>> {
    let mut ranges = Vec::from_iter(steps.iter().enumerate().flat_map(|(step, ranges)| {
        ranges.iter().filter(|range| !range.is_empty()).map(move |range| (step, range))
    }));
    ranges.sort_by_key(|(_, range)| range.start);

    // Each range of a step needs room for a piece that is in use, and one that is coming.
    let is_large = |step: &&Vec<Range<u64>>| {
        step.iter().map(|range| range.end.saturating_sub(range.start)).sum::<u64>() > room / 2
    };
    let width = steps.iter().filter(is_large).map(Vec::len).max().unwrap_or(0).max(2) as u64;
    let most = 1 << (room / 2 / width).clamp(least_bytes, MOST_PIECE_BYTES).ilog2();

    let mut pieces: Vec<((usize, u64), Range<u64>)> = Vec::new();
    for (step, range) in ranges {
        let mut start = range.start;
        while start < range.end {
            let turn = (step, ((start - range.start) << 16) / (range.end - range.start));
            // A long range is cut at round positions, which suits files that have blocks.
            let end =
                if range.end - start <= most { range.end } else { start / most * most + most };
            match pieces.iter_mut().rev().take_while(|(_, piece)| piece.end > start).last() {
                Some((earliest, piece)) => (*earliest, start) = (turn.min(*earliest), piece.end),
                None => {
                    match pieces.last_mut() {
                        Some((earliest, last))
                            if start - last.end <= MOST_GAP_BYTES && end - last.start <= most =>
                        {
                            (*earliest, last.end) = (turn.min(*earliest), end);
                        }
                        _ => pieces.push((turn, start..end)),
                    }
                    start = end;
                }
            }
        }
    }
    pieces.sort_by_key(|(turn, _)| *turn);
    pieces.into_iter().map(|(_, piece)| piece).collect()
}

/// A range of a file that is fetched ahead. It lets go of the pieces that it has passed.
#[derive(Clone)]
pub(crate) struct Stream {
    /// What has not been passed.
    rest: Range<u64>,
    pieces: VecDeque<Arc<Prefetch>>,
    task: TaskContext,
}

impl Stream {
    /// `pieces` are in the order of the file, and cover the range.
    pub(super) fn new(range: Range<u64>, pieces: &[Arc<Prefetch>], task: &TaskContext) -> Self {
        let first = pieces.partition_point(|piece| piece.range.end <= range.start);
        let own = pieces[first..].iter().take_while(|piece| piece.range.start < range.end);
        Self { pieces: own.cloned().collect(), rest: range, task: task.clone() }
    }

    pub(super) fn has_arrived(&self) -> bool {
        self.pieces.iter().all(|piece| piece.has_arrived())
    }

    /// Moves to the start of `range`, which must lie within what is left, and gives its bytes.
    pub(super) fn slice(&mut self, range: Range<u64>) -> Result<Bytes> {
        self.move_to(range.start);
        let mut parts = Vec::new();
        for piece in self.pieces.iter().take_while(|piece| piece.range.start < range.end) {
            let within = |at: u64| at.clamp(piece.range.start, piece.range.end) - piece.range.start;
            let part = within(range.start) as usize..within(range.end) as usize;
            parts.push(piece.bytes(&self.task)?.slice(part));
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
    }

    fn move_to(&mut self, position: u64) {
        self.rest.start = position;
        while self.pieces.pop_front_if(|piece| piece.range.end <= position).is_some() {}
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(piece) = self.pieces.front() else { return Ok(0) };
        let end = self.rest.end.min(piece.range.end).min(self.rest.start + buffer.len() as u64);
        let bytes = self.slice(self.rest.start..end)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.move_to(end);
        Ok(bytes.len())
    }
}
