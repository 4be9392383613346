//! The rows of a table as RDDs.

use std::collections::BTreeMap;

use rdd_core::plumbing::{SourceFiles, count_rows_read, reading_files};
use rdd_core::{Batches, Broadcast, CallSite, Driver, Partition, Rdd, Result};
use rdd_io::Batch;
use rdd_io::table_format::{ColumnRange, Decoded, Decoder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Reader, RowPlace, Rows, Selection, Split, deal};
use crate::log::{DataFile, TableLayout, Version};

/// What an RDD of a table has seen, so that a save can tell whether it would replace anything else.
pub(crate) struct Seen {
    pub table: String,
    pub version: u64,
    pub selection: Selection,
}

/// What a user has opened.
#[derive(Clone)]
pub(crate) struct View {
    pub driver: Driver,
    pub version: Version,
    pub selection: Selection,
    /// The version that was the latest when the table was opened, or this one if it is later.
    pub latest_seen: u64,
}

impl View {
    pub fn seen(&self) -> Seen {
        let (table, selection) = (self.version.id().to_owned(), self.selection.clone());
        Seen { table, version: self.latest_seen, selection }
    }

    pub fn files(&self) -> Result<Vec<DataFile>> {
        self.selection.files(&self.version)
    }

    /// The selected rows of some files, which are numbered in this order.
    pub fn source(&self, site: CallSite, files: &[DataFile]) -> TableScan {
        let (tasks, cut) = deal(&self.driver, &Vec::from_iter((0..).zip(files)));
        let (layout, ranges) = (self.version.layout.clone(), self.selection.ranges.clone());
        TableScan {
            driver: self.driver.clone(),
            site,
            plan: Broadcast::new(Plan { layout, ranges, tasks }),
            cut,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Plan {
    layout: TableLayout,
    ranges: Vec<ColumnRange>,
    tasks: Vec<Vec<Split>>,
}

impl Plan {
    /// The name of each file, and a text that changes with its rows.
    fn versions(&self) -> BTreeMap<String, String> {
        let version = |Split { file, .. }: &Split| {
            let name = format!("{}/{}", self.layout.location.folder, file.path);
            (name, format!("{} {} {:?}", file.size, file.time, file.deleted_rows))
        };
        self.tasks.iter().flatten().map(version).collect()
    }

    fn reader(&self, partition: &Partition) -> Result<Reader> {
        Ok(Reader::new(partition.task(), &self.layout)?.within(&self.ranges))
    }

    fn decoded(
        &self,
        partition: &Partition,
        decoder: Decoder,
    ) -> Result<impl Iterator<Item = Result<(Rows, Decoded)>> + use<>> {
        let reader = self.reader(partition)?.for_records(decoder.leaves());
        Ok(reader.read(self.tasks[partition.index()].clone())?.map(move |rows| {
            let rows = rows?;
            let decoded = decoder.decode(&rows.batch).map_err(|error| error.context(&rows.url))?;
            Ok((rows, decoded))
        }))
    }
}

pub(crate) struct TableScan {
    driver: Driver,
    site: CallSite,
    plan: Broadcast<Plan>,
    cut: String,
}

impl TableScan {
    pub fn batches(self) -> Rdd<Batch> {
        self.define(|plan, partition| {
            let rows = plan.reader(partition)?.read(plan.tasks[partition.index()].clone())?;
            let mut rows =
                rows.filter(|rows| !rows.as_ref().is_ok_and(|it| it.batch.num_rows() == 0));
            let task = partition.task().clone();
            Ok(Batches::from_fn(move |_| {
                let Some(Rows { batch, .. }) = rows.next().transpose()? else { return Ok(None) };
                count_rows_read(&task, batch.num_rows() as u64);
                Ok(Some(vec![batch.into()]))
            }))
        })
    }

    pub fn records<T: DeserializeOwned + Send + 'static>(self) -> Result<Rdd<T>> {
        self.decoding::<T, T>(|rows, decoded, wanted| {
            decoded.take(wanted).map_err(|(row, error)| locate(error, rows, row))
        })
    }

    /// What `pick` makes of each record, with its place.
    pub fn picked<T: DeserializeOwned + 'static, U: Send + 'static>(
        self,
        pick: impl Fn(&T) -> Option<U> + Clone + Send + Sync + 'static,
    ) -> Result<Rdd<(U, RowPlace)>> {
        self.decoding::<T, _>(move |rows, decoded, _| {
            let (mut picked, mut places) = (Vec::new(), rows.places());
            let visit = |record: &T| {
                if let (Some(place), Some(it)) = (places.next(), pick(record)) {
                    picked.push((it, place));
                }
            };
            decoded.for_each(visit).map_err(|(row, error)| locate(error, rows, row))?;
            Ok(picked)
        })
    }

    /// `take` is called for a batch until it has taken all its rows.
    fn decoding<T: DeserializeOwned + 'static, U: Send + 'static>(
        self,
        take: impl Fn(&Rows, &mut Decoded, usize) -> Result<Vec<U>> + Clone + Send + Sync + 'static,
    ) -> Result<Rdd<U>> {
        let layout = &self.plan.layout;
        Decoder::new::<T>(&layout.fields()?).map_err(|error| error.context(&layout.location))?;
        Ok(self.define(move |plan, partition| {
            let decoder = Decoder::new::<T>(&plan.layout.fields()?)?;
            let (mut batches, task) = (plan.decoded(partition, decoder)?, partition.task().clone());
            let (mut current, take) = (None::<(Rows, Decoded)>, take.clone());
            Ok(Batches::from_fn(move |wanted| {
                loop {
                    if let Some((rows, decoded)) = current.as_mut().filter(|it| !it.1.is_empty()) {
                        let records = take(rows, decoded, wanted)?;
                        if !records.is_empty() {
                            return Ok(Some(records));
                        }
                    }
                    task.check_cancelled()?;
                    drop(current.take());
                    let Some(next) = batches.next() else { return Ok(None) };
                    current = Some(next?);
                }
            }))
        }))
    }

    fn define<T: Send + 'static>(
        self,
        compute: impl Fn(&Plan, &Partition) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
    ) -> Rdd<T> {
        let Self { driver, site, plan, cut } = self;
        let listed = plan.clone();
        let files = SourceFiles { list: Box::new(move || listed.versions()), cut: Some(cut) };
        let source = driver.define_fn(site, plan.tasks.len(), move |part| compute(&plan, part));
        reading_files(source, files).build()
    }
}

#[cold]
fn locate(error: rdd_core::Error, rows: &Rows, row: usize) -> rdd_core::Error {
    let number = rows.places().nth(row).map_or(0, |(_, _, number)| number + 1);
    error.context(format_args!("{}, row {number}", rows.url))
}
