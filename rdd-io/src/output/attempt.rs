//! The files of one attempt at a task.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rdd_core::storage::{CheckpointStorage, Durability, ObjectWriter};
use rdd_core::{Data, Error, ErrorKind, Result, TaskContext};
use serde::{Deserialize, Serialize};

use super::WRITE_BYTES;
use super::closing::Closing;
use super::fragments::{self, Fragment};
use super::gather::{self, Aside, Leftover, LeftoverRun};
use super::plan::WritePlan;
use crate::SaveOptions;
use crate::base::key_value::KeyKind;
use crate::base::url;
use crate::input::explain_missing;
use crate::tables::columns::Columns;
use crate::tables::commit::{discard, held_parts_url};
use crate::tables::manifest::Part;
use crate::tables::names::{self, Marker, Origin};

/// A file that is being written.
pub(crate) type File<'a> = &'a mut (dyn Write + Send);

type Fill<'a> = &'a mut dyn FnMut(File) -> Result<()>;

/// What a task reports.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Written {
    pub parts: Vec<Part>,
    /// That of each partition key.
    pub kinds: Vec<KeyKind>,
    /// Each set of columns that a file has.
    pub columns: BTreeSet<Columns>,
    pub leftovers: Vec<Leftover>,
    pub fragments: Vec<Fragment>,
    /// For a portion whose first record has decided its columns: its partition, and a text that
    /// describes them. It has no text if a later record did not fit them.
    pub portion_schema: Option<(usize, Option<String>)>,
}

/// What a task of the second round writes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Later {
    pub runs: Vec<LeftoverRun>,
    pub fragments: Vec<Fragment>,
}

impl Later {
    pub const NOTHING: Self = Self { runs: Vec::new(), fragments: Vec::new() };

    pub fn plan(reports: &[Written], cores: usize) -> Vec<Self> {
        let gathering = gather::plan(reports, cores).into_iter();
        let joining = fragments::plan(reports).into_iter();
        let gathering = gathering.map(|runs| Self { runs, fragments: Vec::new() });
        gathering.chain(joining.map(|fragments| Self { runs: Vec::new(), fragments })).collect()
    }
}

impl Written {
    /// Whether each portion has the columns that its whole partition would have had.
    pub(super) fn fit_together(reports: &[Self]) -> bool {
        let schemas = Vec::from_iter(reports.iter().filter_map(|it| it.portion_schema.as_ref()));
        let mut partitions = schemas.chunk_by(|a, b| a.0 == b.0);
        partitions.all(|portions| portions.iter().all(|it| it.1.is_some() && it.1 == portions[0].1))
    }

    pub(super) fn add(mut self, other: Self) -> Self {
        self.kinds.resize(self.kinds.len().max(other.kinds.len()), KeyKind::Unknown);
        self.kinds.iter_mut().zip(other.kinds).for_each(|(ours, theirs)| *ours = theirs.max(*ours));
        self.parts.extend(other.parts);
        self.columns.extend(other.columns);
        self
    }
}

pub(crate) struct Attempt<'a> {
    pub task: &'a TaskContext,
    pub(super) plan: &'a WritePlan,
    pub(super) written: Written,
    /// The size of the current file so far.
    pub(super) size: Arc<AtomicU64>,
    pub(super) store: Arc<dyn CheckpointStorage>,
    /// The partition that the current file is named for, and its portion.
    pub(super) place: (usize, Option<usize>),
    pub(super) later: &'a Later,
    aside: Option<Aside>,
    closing: Closing,
    /// `ID-TASK`.
    key: String,
}

impl<'a> Attempt<'a> {
    pub(super) fn run(
        task: &'a TaskContext,
        plan: &'a WritePlan,
        later: &'a Later,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Written> {
        let store = task.stores().get(&plan.folder)?;
        let (key, closing) =
            (format!("{}-{}", plan.id, task.task_id().0), Closing::new(&*store, task));
        let mut attempt = Self {
            task,
            plan,
            written: Written::default(),
            size: Arc::default(),
            store,
            place: match later.fragments.first() {
                Some(fragment) => (fragment.partition, None),
                None => (task.partition_id(), task.portion().map(|portion| portion.index)),
            },
            later,
            aside: None,
            closing,
            key,
        };
        let result = write(&mut attempt);
        attempt.finish(result)
    }

    pub(crate) fn options(&self) -> &'a SaveOptions {
        &self.plan.options
    }

    /// Whether it has a portion of a partition that is to have one file.
    fn writes_fragments(&self) -> bool {
        let options = self.options();
        self.task.portion().is_some() && options.partition_by.is_empty() && !options.limits_files()
    }

    /// The options for a format whose files are compressed as a whole, which a fragment is not.
    pub(super) fn stream_options(&self) -> SaveOptions {
        let mut options = self.options().clone();
        options.compression = options.compression.filter(|_| !self.writes_fragments());
        options
    }

    /// Notes the columns of a file, which have to fit the table's.
    pub(crate) fn note_columns(&mut self, mut columns: Columns) {
        columns.retain(|column| !self.options().partition_by.contains(&column.name));
        self.written.columns.insert(columns);
    }

    /// Ends a portion whose records have decided its `schema`, which is `None` if that changed on
    /// the way. Bad data is no failure yet: the whole partition's columns may fit where these have not.
    pub(crate) fn end_portion(
        &mut self,
        schema: Option<String>,
        written: Result<()>,
    ) -> Result<()> {
        let fits = !written.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidData);
        self.written.portion_schema = Some((self.place.0, schema.filter(|_| fits)));
        if fits { written } else { Ok(()) }
    }

    /// Adds a file to a partition's folder, or to the write's own for `""`.
    pub(crate) fn add_file(&mut self, folder: &str, fill: Fill) -> Result<()> {
        if self.writes_fragments() {
            return self.add_fragment(fill);
        }
        if self.written.parts.is_empty() && !self.holds() {
            self.check_open()?;
        }
        let part = self.next_part(folder);
        let mut writer = self.store.create(&url::join(&self.plan.folder, &part.written))?;
        writer.bypass_cache();
        let writer = self.fill(writer, fill)?;
        if self.written.parts.is_empty() && !self.holds() && !self.store.can_rename() {
            // The files get their final names. This voids them even after the write has ended,
            // unless its commit takes them.
            let marker = Marker::Started.url(&self.plan.folder, &self.key);
            self.store.put(&marker, b"", Durability::Machine)?;
        }
        self.written.parts.push(part);
        self.closing.close(writer, self.size.load(Ordering::Relaxed), self.holds())
    }

    fn add_fragment(&mut self, fill: Fill) -> Result<()> {
        self.check_open()?;
        let name = format!("{}-{}.fragment", self.key, self.written.fragments.len());
        let url = url::join(&self.plan.folder, &names::staged(&self.plan.id, &name));
        self.fill(self.store.create(&url)?, fill)?.commit(Durability::Process)?;
        let (partition, size) = (self.place.0, self.size.load(Ordering::Relaxed));
        self.written.fragments.push(Fragment { partition, url, size, body: 0..size });
        Ok(())
    }

    fn fill(&self, writer: Box<dyn ObjectWriter>, fill: Fill) -> Result<Box<dyn ObjectWriter>> {
        self.size.store(0, Ordering::Relaxed);
        let file = BufWriter::with_capacity(WRITE_BYTES, writer);
        let mut counted = Counted { file, size: Arc::clone(&self.size) };
        let filled = fill(&mut counted).and_then(|()| Ok(counted.flush()?));
        // Dropping the buffer would write what it holds, even after an error.
        let (writer, _) = counted.file.into_parts();
        filled?;
        self.task.check_cancelled().map(|()| writer)
    }

    /// Whether it gets no records, and writes what others have set aside.
    pub(super) fn gathers(&self) -> bool {
        !self.later.runs.is_empty()
    }

    /// Whether it leaves the folders for which it has little to a second round. That pays sooner
    /// where each file takes three requests.
    pub(super) fn sets_aside(&self) -> bool {
        let WritePlan { partitions, shelf, .. } = self.plan;
        self.task.portion().is_some()
            || *partitions >= gather::LEAST_TASKS
            || (*partitions > 1 && self.holds() && shelf.folder(self.task).is_some())
    }

    pub(super) fn set_aside<P: Data>(
        &mut self,
        folder: &str,
        layout: u64,
        pieces: &[P],
    ) -> Result<()> {
        let aside = self.aside.take().map_or_else(|| self.start_aside(), Ok)?;
        let leftover = self.aside.insert(aside).add(folder, layout, self.place, pieces)?;
        self.written.leftovers.push(leftover);
        Ok(())
    }

    fn start_aside(&self) -> Result<Aside> {
        let name = format!("{}.aside", self.key);
        let url = match self.plan.shelf.folder(self.task) {
            Some(shelf) => url::join(&shelf, &name),
            None => {
                self.check_open()?;
                url::join(&self.plan.folder, &names::staged(&self.plan.id, &name))
            }
        };
        Aside::create(&*self.task.stores().get(&url)?, url)
    }

    fn holds(&self) -> bool {
        !self.store.can_rename() && self.store.can_hold()
    }

    fn finish(mut self, result: Result<()>) -> Result<Written> {
        let result = result.and_then(|()| self.aside.take().map_or(Ok(()), Aside::finish));
        let (tickets, closed) = self.closing.finish();
        self.written.parts.iter_mut().zip(tickets).for_each(|(part, ticket)| part.ticket = ticket);
        let (store, folder, parts) = (&*self.store, &self.plan.folder, &self.written.parts);
        let list = held_parts_url(folder, &self.key);
        let result = result.and(closed).and_then(|()| match self.holds() {
            true if parts.is_empty() => Ok(()),
            true => {
                let bytes = serde_json::to_vec(parts).map_err(Error::other)?;
                store.put(&list, &bytes, Durability::Process)?;
                self.task.check_cancelled()
            }
            false => self.check_open(),
        });
        if result.is_err() && !parts.is_empty() {
            // What cannot be taken back is no data, and a later write removes it.
            let _ = discard(store, folder, parts).and_then(|()| store.delete(&list));
        }
        result.map(|()| self.written)
    }

    fn check_open(&self) -> Result<()> {
        let open = self.plan.check_open(&*self.store);
        open.map_err(|error| explain_missing(error, &self.plan.folder, self.task))
    }

    fn next_part(&self, folder: &str) -> Part {
        let WritePlan { id, base, mode, options, extension, digits, .. } = self.plan;
        let number = match self.place {
            (partition, None) => format!("{partition:0digits$}"),
            (partition, Some(portion)) => format!("{partition:0digits$}_{portion:05}"),
        };
        // Counted across folders, since some file systems take `k=A` and `k=a` for one.
        let end = match folder.is_empty() && !options.limits_files() {
            true if self.written.parts.is_empty() => extension.clone(),
            // Sorts after the first file, which has no count.
            true => format!("_c{:06}{extension}", self.written.parts.len()),
            false => format!("-c{:06}{extension}", self.written.parts.len()),
        };
        let own = Origin::stem(&number, &self.key, base) + &end;
        let unique = if folder.is_empty() { own.clone() } else { url::join(folder, &own) };
        if !self.store.can_rename() {
            return Part { written: unique.clone(), name: unique, ticket: None };
        }
        let is_plain = folder.is_empty() && mode.is_whole();
        let name = if is_plain { format!("part-{number}{end}") } else { unique };
        Part { written: names::staged(id, &own), name, ticket: None }
    }
}

/// Keeps the size of a file where those who decide when it ends can see it.
pub(crate) struct Counted<W> {
    pub file: W,
    pub size: Arc<AtomicU64>,
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.size.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
