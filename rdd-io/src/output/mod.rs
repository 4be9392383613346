//! What all sinks share: running the job, cutting its records into files, and committing those.

mod attempt;
mod closing;
mod fields;
mod folders;
mod fragments;
mod gather;
mod lines;
mod picker;
mod pieces;
mod placeholder;
mod plan;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use rdd_codec::{decode_block, encode_block};
use rdd_core::plumbing::{erased, provenance_of, run_in_portions, typed};
use rdd_core::{Batches, Broadcast, Bytes, CallSite, Driver, Error, Job, Rdd, Result, TaskContext};

use crate::tables::Readings;
use crate::tables::commit::{self, Change};
use crate::tables::layout::{FileLayout, Format};
use crate::{Compression, SaveOptions};
pub(crate) use attempt::{Attempt, Counted};
use attempt::{Later, Written};
pub use closing::Closing;
pub(crate) use fields::fields_of;
pub(crate) use folders::{FolderId, Folders, no_field_left, no_such_field};
pub(crate) use lines::save_lines;
pub use pieces::flatten;
pub(crate) use pieces::{Piece, Pieces, PlacedPiece, WriteFile};
pub use plan::Mode;
use plan::WritePlan;

/// Sinks hand the store pieces of about this size, which are still in the CPU's cache.
pub(crate) const WRITE_BYTES: usize = 256 << 10;

/// Saves each partition as the files that `write` adds to its attempt. It may capture only handles.
pub(crate) fn save<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    format: &'static Format,
    write: impl Fn(&mut Attempt, Batches<T>) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<()> {
    save_rows(site, rdd, path, options, format, move |attempt, records| {
        let task = attempt.task.clone();
        let count = Box::new(move |count| task.count_records_written(count));
        write(attempt, typed(erased(records).counting(count)))
    })
}

/// As [`save`], for records that hold many rows, which `write` counts as written.
pub(crate) fn save_rows<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    format: &'static Format,
    write: impl Fn(&mut Attempt, Batches<T>) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<()> {
    let round = |job: &Job, round: Round, orders: Orders| {
        let write = write.clone();
        let task = move |task: &TaskContext, batches: Batches<T>| {
            orders.carry_out(task, Box::new(|attempt| write(attempt, batches)))
        };
        match round {
            Round::InPortions => run_in_portions(job, rdd, task),
            Round::Whole => job.run(rdd, task),
            Round::Later(tasks) => {
                let nothing =
                    rdd.context().define_fn(site.clone(), tasks, |_| Ok(Batches::empty()));
                job.run(&nothing.build().set_name("gather small files"), task)
            }
        }
    };
    let plan = WritePlan::new(rdd.context().stores(), path, options, format, rdd.num_partitions())?;
    commit_job(rdd.context(), &site, plan, format, provenance_of(rdd), &round)
}

enum Round {
    InPortions,
    Whole,
    /// So many tasks, which get no records.
    Later(usize),
}

/// Runs a round, and gives each task's [`Written`]. That is encoded, so that its code is not compiled
/// in users' programs.
type RunRound<'a> = &'a dyn Fn(&Job, Round, Orders) -> Result<Vec<Bytes>>;

type WriteTask<'a> = Box<dyn FnOnce(&mut Attempt) -> Result<()> + 'a>;

/// What the tasks of a round are to write.
#[derive(Clone)]
struct Orders {
    plan: Broadcast<WritePlan>,
    later: Broadcast<Vec<Later>>,
}

impl Orders {
    fn carry_out(&self, task: &TaskContext, write: WriteTask) -> Result<Bytes> {
        let later = self.later.get(task.partition_id()).unwrap_or(const { &Later::NOTHING });
        let written = Attempt::run(task, &self.plan, later, write)?;
        Ok(encode_block(&[written], rdd_codec::Compression::Never)?)
    }
}

fn run_rounds(job: &Job, plan: &Broadcast<WritePlan>, run: RunRound) -> Result<Vec<Written>> {
    let run = |round, later| -> Result<Vec<Written>> {
        let mut reports = Vec::new();
        for report in run(job, round, Orders { plan: plan.clone(), later: Broadcast::new(later) })?
        {
            reports.extend(decode_block(&report)?);
        }
        Ok(reports)
    };
    let mut reports = run(Round::InPortions, Vec::new())?;
    if !Written::fit_together(&reports) {
        reports = run(Round::Whole, Vec::new())?;
    }
    let later = Later::plan(&reports, job.context().default_parallelism());
    if !later.is_empty() {
        reports.extend(run(Round::Later(later.len()), later)?);
    }
    Ok(reports)
}

fn commit_job(
    driver: &Driver,
    site: &CallSite,
    plan: WritePlan,
    format: &'static Format,
    readings: Vec<Arc<Readings>>,
    round: RunRound,
) -> Result<()> {
    let (store, options) = (driver.stores().get(&plan.folder)?, &plan.options);
    let write = commit::Write::start(&*store, &plan.folder)?;
    let mut change = Change {
        is_first: plan.mode == Mode::Create,
        is_whole: plan.mode.is_whole(),
        layout: FileLayout { format, options, columns: BTreeSet::new() },
        once: options.once.as_deref(),
        readings,
    };
    let started = || WritePlan { id: write.id.clone(), base: write.base(), ..plan.clone() };
    let job = |plan| driver.job(site.clone(), |job| run_rounds(job, &plan, round));
    let run = || write.admit(&change)?.then(|| job(Broadcast::new(started()))).transpose();
    let written = match run() {
        Ok(Some(written)) => written.into_iter().fold(Written::default(), Written::add),
        nothing => {
            write.abort();
            // Or the figures of an earlier job would pass for this one's.
            return nothing.and_then(|_| driver.job(site.clone(), |_| Ok(())));
        }
    };
    let scope = plan.scope(&written);
    change.layout.columns = written.columns;
    let Some(committed) = write.commit(&change, &written.parts, scope)? else { return Ok(()) };
    let tidy = || placeholder::update(&*store, &plan, !written.parts.is_empty());
    if let Some(error) = committed.untidy.or_else(|| tidy().err()) {
        driver.warn(format_args!(
            "the save to {} is committed, but other tools may not see it whole before the next save \
             there has tidied the folder: {error}",
            plan.folder
        ));
    }
    Ok(())
}

/// As [`save`], for a format without fields, whose files are compressed as a whole on request.
/// `ends` has the bytes that start and end each.
pub(crate) fn save_stream<T: Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
    format: &'static Format,
    ends: impl Fn() -> (u64, u64) + Copy + Send + Sync + 'static,
    write: impl Fn(Batches<T>, &mut dyn Write) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<()> {
    if !options.partition_by.is_empty() {
        return Err(Error::invalid_input(format!("{site} cannot use `partition_by`"))
            .advice("save as Parquet, CSV or JSON"));
    }
    save(site, rdd, path, options, format, move |attempt, records| {
        if attempt.joins_fragments() {
            return attempt.join_bytes();
        }
        let options = attempt.stream_options();
        attempt.write_records(records, &mut |records, file| {
            compress(&options, file, |file| write(records, file))
        })?;
        attempt.note_ends(ends());
        Ok(())
    })
}

fn compression(options: &SaveOptions) -> Compression {
    options.compression.unwrap_or(Compression::None)
}

/// Compresses what `fill` writes, as the options ask.
fn compress(
    options: &SaveOptions,
    file: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let compression = compression(options);
    let limit = options.max_file_bytes.filter(|_| compression != Compression::None);
    let every = limit.map_or(u64::MAX, |limit| limit / 8);
    compression.compress(file, |file| fill(&mut Flushing { file, every, unflushed: 0 }))
}

/// Keeps a compressor from holding back more than a small share of a file.
struct Flushing<'a> {
    file: &'a mut dyn Write,
    every: u64,
    unflushed: u64,
}

impl Write for Flushing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.unflushed += count as u64;
        if self.unflushed >= self.every {
            self.flush()?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unflushed = 0;
        self.file.flush()
    }
}

/// How much a task gathers by partition at a time. It cannot spill, and is held twice for a moment.
pub(crate) fn window_bytes(task: &TaskContext) -> usize {
    (task.memory_share() / 16).clamp(256 << 10, 32 << 20) as usize
}

/// Writes records that `format` appends to a buffer.
pub(crate) fn write_records<T: Send + 'static, B: Buffer>(
    batches: Batches<T>,
    file: &mut dyn Write,
    mut format: impl FnMut(&T, &mut B) -> Result<()>,
) -> Result<()> {
    let mut buffer = B::default();
    batches.try_for_each_slice(|records| {
        for record in records {
            format(record, &mut buffer)?;
            if buffer.as_ref().len() >= WRITE_BYTES {
                file.write_all(buffer.as_ref())?;
                buffer.clear();
            }
        }
        // The size of the file decides whether it gets more records.
        file.write_all(buffer.as_ref())?;
        buffer.clear();
        Ok(())
    })
}

/// Text or bytes on their way to a file.
pub(crate) trait Buffer: Default + AsRef<[u8]> {
    fn clear(&mut self);
}

impl Buffer for String {
    fn clear(&mut self) {
        String::clear(self);
    }
}

impl Buffer for Vec<u8> {
    fn clear(&mut self) {
        Vec::clear(self);
    }
}
