//! Reads a record back, to see whether the packed encoding keeps it and which of its values must be
//! described for that.

use super::cursor::{Branches, Path, Stop};
use super::described::Trace;
use super::reader::{Notes, Reader};
use super::{Written, grow};
use crate::tagged;

/// A record with more described values than this is better tagged as a whole.
const MOST_DESCRIBED: usize = 32;

/// The search takes about two tries for each value that it finds.
const MOST_TRIES: usize = 4 * MOST_DESCRIBED;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub records: &'a dyn Written,
    pub index: usize,
}

/// What became of a record.
pub(crate) enum Verdict {
    ComesBack,
    /// The buffer is too small for it.
    Full,
    /// It comes back if these values are described.
    Describe(Vec<Path>),
    /// It needs the tagged encoding.
    Unfit,
}

/// One record, with its hash collections still unsorted.
struct Draft {
    buffer: Vec<u8>,
    len: usize,
    branches: Branches,
}

impl Record<'_> {
    /// Judges the record, which was written as `bytes`.
    #[cold]
    pub fn examine(self, bytes: &[u8], described: &[Path]) -> Verdict {
        if self.comes_back(bytes, described) {
            return Verdict::ComesBack;
        }
        let mut described = described.to_vec();
        match self.search(&mut described, bytes.len(), &mut { MOST_TRIES }) {
            true => Verdict::Describe(described),
            false => Verdict::Unfit,
        }
    }

    fn comes_back(self, bytes: &[u8], described: &[Path]) -> bool {
        let traced = self.draft(described, bytes.len(), Some(Trace::default()));
        let Some(traced) = traced.map(|draft| draft.branches) else { return false };
        // A field that was left out has the bytes of a zero, and may come back as one.
        let bytes_suffice = !traced.has_skipped();
        let notes = Notes::new(traced.described.trace.unwrap_or_default().fields);
        // A record of no bytes would let a short block claim any count.
        !bytes.is_empty()
            && self.records.read_back(Reader::noting(bytes, &notes), 1, &|copy, reader| {
                let echo = Record { records: copy, index: 0 }.draft(described, bytes.len(), None);
                reader.input.0.is_empty()
                    && notes.fields.are_in_order()
                    && echo.is_some_and(|mut echo| {
                        (bytes_suffice && echo.sorted() == bytes)
                            || tagged::alike((self.records, self.index), (copy, 0))
                    })
            })
    }

    /// Adds to `described` until the record comes back. The reader tells where it wanted a
    /// description, but several values may start there, one inside the other.
    fn search(self, described: &mut Vec<Path>, size: usize, tries: &mut usize) -> bool {
        let Some(mut draft) = self.draft(described, size, None) else { return false };
        let notes = Notes::default();
        self.records.read_back(Reader::noting(&draft.buffer[..draft.len], &notes), 1, &|_, _| true);
        let Some(bytes_left) = notes.wanted_description.get() else {
            return self.comes_back(draft.sorted(), described);
        };
        let trace = Trace { place: Some(bytes_left), ..Trace::default() };
        let traced = self.draft(described, draft.len, Some(trace));
        let trace = traced.and_then(|draft| draft.branches.described.trace).unwrap_or_default();
        for path in trace.starts {
            if *tries > 0 && described.len() < MOST_DESCRIBED && !described.contains(&path) {
                *tries -= 1;
                described.push(path);
                if self.search(described, draft.len, tries) {
                    return true;
                }
                described.pop();
            }
        }
        false
    }

    /// Writes the record into a buffer of `size` bytes, or a larger one if it has no trace.
    fn draft(self, described: &[Path], size: usize, trace: Option<Trace>) -> Option<Draft> {
        let (mut buffer, mut branches) = (vec![0; size], Branches::describing(described));
        branches.described.trace = trace;
        loop {
            let run =
                self.records.write_run(self.index..self.index + 1, &mut buffer, &mut branches);
            match run.stop {
                None => return Some(Draft { buffer, len: branches.bytes_of(1), branches }),
                Some(Stop::Full) if branches.described.trace.is_none() => {
                    branches.unsorted.clear();
                    grow(&mut buffer, 0, 0, 1);
                }
                Some(_) => return None,
            }
        }
    }
}

impl Draft {
    fn sorted(&mut self) -> &[u8] {
        self.branches.sort_collections(&mut self.buffer);
        &self.buffer[..self.len]
    }
}
