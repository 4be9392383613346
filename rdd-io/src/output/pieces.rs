//! Cuts a task's records into files: one for each folder, or more if they may hold only so many.

use std::cell::RefCell;
use std::collections::HashMap;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rdd_core::{Batches, Data, Result};

use super::attempt::{Attempt, File};
use super::folders::{FolderId, Folders};
use super::gather::{self, SMALL_BYTES};

/// Where a task starts another file if it was not told. S3 takes none of over 78 GiB.
const MAX_FILE_BYTES: u64 = 64 << 30;

/// Neighbouring records of one file.
pub(crate) trait Piece: Sized + 'static {
    fn records(&self) -> usize;

    /// A number that grows whenever the columns of the pieces change, which starts another file.
    fn breadth(&self) -> usize {
        0
    }

    /// Keeps the first `at` records, and returns the others.
    fn split_off(&mut self, at: usize) -> Self;
}

/// A piece of a partitioned save, which may be sorted on disk and set aside.
pub(crate) trait PlacedPiece: Piece + Data {
    /// About the memory that it takes.
    fn bytes(&self) -> usize;

    /// Equal for pieces of different tasks that may share a file.
    fn layout(&self) -> u64;
}

impl<T: 'static> Piece for Vec<T> {
    fn records(&self) -> usize {
        self.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        Vec::split_off(self, at)
    }
}

pub(crate) type Pieces<P> = Box<dyn Iterator<Item = Result<P>>>;

/// Fills a file.
pub(crate) type WriteFile<'a, R> = &'a mut dyn FnMut(R, File) -> Result<()>;

/// The records of batches, one by one.
pub fn flatten<P: 'static>(batches: impl Iterator<Item = Result<Vec<P>>> + 'static) -> Pieces<P> {
    Box::new(batches.flat_map(|batch| match batch {
        Ok(batch) => batch.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

impl Attempt<'_> {
    /// Whether the task is to write one file even if it has no records, and has not.
    pub(crate) fn lacks_its_file(&self) -> bool {
        let has_one_file = !self.options().limits_files() && !self.options().append;
        has_one_file && self.written.parts.is_empty() && self.written.fragments.is_empty()
    }

    /// Writes records to the write's own folder.
    pub(crate) fn write_records<T: 'static>(
        &mut self,
        records: Batches<T>,
        write: WriteFile<Batches<T>>,
    ) -> Result<()> {
        self.write_pieces(Box::new(records), "", &mut |mut pieces, file| {
            write(Batches::from_fn(move |_| pieces.next().transpose()), file)
        })?;
        if self.lacks_its_file() {
            self.add_file("", &mut |file| write(Batches::empty(), file))?;
        }
        Ok(())
    }

    /// Writes pieces to the folders of their partitions. `next` gives some at a time, and none at
    /// the end. They are sorted by folder first, on disk if need be, so one file is open at a time.
    pub(crate) fn write_partitions<P: PlacedPiece>(
        &mut self,
        mut next: impl FnMut(&mut Folders) -> Result<Vec<(FolderId, P)>> + 'static,
        write: WriteFile<Pieces<P>>,
    ) -> Result<()> {
        if self.gathers() {
            return self.write_gathered(write);
        }
        // The bytes of each folder, and the layout of its pieces if they all have one.
        let state = (Folders::new(self.plan), HashMap::<FolderId, (usize, Option<u64>)>::new());
        let state = Rc::new(RefCell::new(state));
        let growing = state.clone();
        let pieces = Batches::from_fn(move |_| {
            let (folders, sizes) = &mut *growing.borrow_mut();
            let pieces = next(folders)?.into_iter().map(|(folder, piece)| {
                let own = Some(piece.layout());
                let (bytes, layout) = sizes.entry(folder).or_insert((0, own));
                (*bytes, *layout) = (*bytes + piece.bytes(), layout.filter(|_| *layout == own));
                ((gather::rank(&folders.paths[folder]), folder), piece)
            });
            Ok(Some(Vec::from_iter(pieces)).filter(|pieces| !pieces.is_empty()))
        });
        let sorted = flatten(pieces.sorted_by_key(self.task)?);
        let sorted = sorted.map(|piece| piece.map(|((_, folder), piece)| (folder, piece)));
        let (folders, sizes) = &*state.borrow();
        self.written.kinds = folders.kinds.clone();

        let cursor = Cursor::new(Box::new(sorted));
        let sets_aside = self.sets_aside();
        let small_bytes = SMALL_BYTES.min(super::window_bytes(self.task));
        loop {
            let Some(place @ (folder, _)) = cursor.borrow_mut().place()? else { return Ok(()) };
            match sizes[&folder] {
                (bytes, Some(layout)) if sets_aside && bytes < small_bytes => {
                    let pieces =
                        iter::from_fn(|| cursor.borrow_mut().take(place, usize::MAX).transpose());
                    let pieces = pieces.collect::<Result<Vec<_>>>()?;
                    self.set_aside(&folders.paths[folder], layout, &pieces)?;
                }
                _ => self.write_run(&cursor, place, &folders.paths[folder], write)?,
            }
        }
    }

    fn write_gathered<P: PlacedPiece>(&mut self, write: WriteFile<Pieces<P>>) -> Result<()> {
        let runs = &self.later.runs;
        for (run, pieces) in runs.iter().zip(gather::fetch(self.task.stores(), runs)?) {
            self.place = run[0].place;
            self.write_pieces(pieces, &run[0].folder, write)?;
        }
        Ok(())
    }

    /// Writes pieces to one folder, and no file if they hold no records.
    pub(crate) fn write_pieces<P: Piece>(
        &mut self,
        pieces: Pieces<P>,
        folder: &str,
        write: WriteFile<Pieces<P>>,
    ) -> Result<()> {
        let cursor = Cursor::new(Box::new(pieces.map(|piece| piece.map(|piece| (0, piece)))));
        loop {
            let Some(place) = cursor.borrow_mut().place()? else { return Ok(()) };
            self.write_run(&cursor, place, folder, write)?;
        }
    }

    /// Writes one file.
    fn write_run<P: Piece>(
        &mut self,
        cursor: &Rc<RefCell<Cursor<P>>>,
        place: (FolderId, usize),
        folder: &str,
        write: WriteFile<Pieces<P>>,
    ) -> Result<()> {
        let room = Room::new(self);
        self.add_file(folder, &mut |file| {
            let (cursor, mut room) = (cursor.clone(), room.clone());
            let run = move || {
                let piece = cursor.borrow_mut().take(place, room.records()).transpose()?;
                Some(piece.inspect(|piece| room.taken += piece.records() as u64))
            };
            write(Box::new(iter::from_fn(run)), file)
        })
    }
}

/// How much more one file takes.
#[derive(Clone)]
struct Room {
    max_records: u64,
    max_bytes: Option<u64>,
    taken: u64,
    size: Arc<AtomicU64>,
}

impl Room {
    fn new(attempt: &Attempt) -> Self {
        let options = attempt.options();
        let max_records = options.max_records_per_file.unwrap_or(u64::MAX);
        Self {
            max_records,
            max_bytes: options.max_file_bytes,
            taken: 0,
            size: attempt.size.clone(),
        }
    }

    /// How many records to add before asking again.
    fn records(&self) -> usize {
        // The format still holds some bytes, and may have a footer to write.
        let max_bytes = self.max_bytes.unwrap_or(MAX_FILE_BYTES).min(MAX_FILE_BYTES);
        let is_full =
            self.taken > 0 && self.size.load(Ordering::Relaxed) >= max_bytes - max_bytes / 10;
        let step = match self.max_bytes {
            _ if is_full => 0,
            Some(_) => self.taken / 16 + 1,
            None => u64::MAX,
        };
        usize::try_from(step.min(self.max_records - self.taken)).unwrap_or(usize::MAX)
    }
}

struct Cursor<P> {
    next: Option<(FolderId, P)>,
    rest: Pieces<(FolderId, P)>,
}

impl<P: Piece> Cursor<P> {
    fn new(rest: Pieces<(FolderId, P)>) -> Rc<RefCell<Self>> {
        Rc::new(RefCell::new(Self { next: None, rest }))
    }

    /// The folder of the next record, and the breadth of its piece.
    fn place(&mut self) -> Result<Option<(FolderId, usize)>> {
        while self.next.is_none() {
            let Some(next) = self.rest.next().transpose()? else { break };
            self.next = Some(next).filter(|(_, piece)| piece.records() > 0);
        }
        Ok(self.next.as_ref().map(|(folder, piece)| (*folder, piece.breadth())))
    }

    /// The next records, if they belong to `place`, but at `most` so many.
    fn take(&mut self, place: (FolderId, usize), most: usize) -> Result<Option<P>> {
        if most == 0 || self.place()? != Some(place) {
            return Ok(None);
        }
        Ok(self.next.take().map(|(folder, mut piece)| {
            if piece.records() > most {
                self.next = Some((folder, piece.split_off(most)));
            }
            piece
        }))
    }
}
