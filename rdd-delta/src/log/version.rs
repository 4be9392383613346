//! One version of a table.

use std::ops::RangeInclusive;

use delta_kernel::actions::get_commit_schema;
use delta_kernel::arrow::array::{Array, BooleanArray, RecordBatch, StructArray};
use delta_kernel::arrow::compute::filter_record_batch;
use delta_kernel::scan::StatsOptions;
use delta_kernel::schema::SchemaRef;
use delta_kernel::table_features::{Operation, TableFeature};
use delta_kernel::{Engine as _, FileMeta, KernelError, Snapshot, SnapshotRef};
use rdd_core::storage::Stores;
use rdd_core::{Error, ErrorKind, Result};

use super::file::Row;
use super::{Action, DataFile, TableLayout};
use crate::base::error::ours;
use crate::base::location::Location;
use crate::engine::{Engine, to_batch};

/// The kernel leaves these to its caller, and we do not do them.
const UNREADABLE: [TableFeature; 2] =
    [TableFeature::VariantShredding, TableFeature::VariantShreddingPreview];

#[derive(Clone)]
pub(crate) struct Version {
    pub engine: Engine,
    pub snapshot: SnapshotRef,
    pub layout: TableLayout,
}

impl Version {
    /// `None` if there is no table.
    pub fn latest(stores: &Stores, location: &Location) -> Result<Option<Self>> {
        Self::load(stores, location, None)
    }

    /// The latest version of the same table.
    pub fn refreshed(&self) -> Result<Self> {
        let location = &self.layout.location;
        let latest = Self::latest(&self.engine.stores, location)?;
        latest.filter(|latest| latest.id() == self.id()).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("the table {location} has been deleted"))
        })
    }

    pub fn at(&self, number: u64) -> Result<Self> {
        let location = &self.layout.location;
        let latest = if number > self.number() { self.refreshed()? } else { self.clone() }.number();
        let missing = |why: &str| {
            Error::new(ErrorKind::NotFound, format!("{location} has no version {number}: {why}"))
        };
        if number > latest {
            return Err(missing(&format!("its latest is {latest}")));
        }
        Self::load(&self.engine.stores, location, Some(number))?
            .ok_or_else(|| missing("its log no longer reaches back so far"))
    }

    fn load(stores: &Stores, location: &Location, number: Option<u64>) -> Result<Option<Self>> {
        let (engine, builder) = (Engine::new(stores), Snapshot::builder_for(&location.root));
        let in_table = |error| ours(error).context(format_args!("the Delta table {location}"));
        let snapshot =
            match number.into_iter().fold(builder, |it, n| it.at_version(n)).build(&engine) {
                Ok(snapshot) => snapshot,
                Err(KernelError::EmptyLog) => return Ok(None),
                Err(error) => return Err(in_table(error)),
            };
        let table = snapshot.table_configuration();
        table.ensure_operation_supported(Operation::Scan).map_err(in_table)?;
        if let Some(feature) = UNREADABLE.iter().find(|it| table.is_feature_supported(it)) {
            let message = format!("Feature '{feature}' is not supported");
            return Err(in_table(KernelError::Unsupported(message)));
        }
        let (mapping, keys) = (table.column_mapping_mode(), table.logical_partition_columns());
        let layout = TableLayout::new(location.clone(), snapshot.schema(), mapping, keys)?;
        Ok(Some(Self { engine, snapshot, layout }))
    }

    pub fn number(&self) -> u64 {
        self.snapshot.version()
    }

    /// Tells the table from others that had or will have its folder.
    pub fn id(&self) -> &str {
        self.snapshot.table_configuration().metadata().id()
    }

    pub fn has_enabled(&self, feature: TableFeature) -> bool {
        self.snapshot.table_configuration().is_feature_enabled(&feature)
    }

    /// Whether a write with this key for `once` has been committed.
    pub fn has_write(&self, key: &str) -> Result<bool> {
        let found = self.snapshot.get_app_id_version(key, &self.engine);
        Ok(found.map_err(|error| self.explain(error))?.is_some())
    }

    /// The files that `keep` accepts, oldest first. It gets their statistics too, as JSON.
    pub fn files(
        &self,
        mut keep: impl FnMut(&DataFile, Option<&str>) -> Result<bool>,
    ) -> Result<Vec<DataFile>> {
        let mut files = Vec::new();
        self.scan(|rows| {
            let rows = StructArray::from(rows);
            for row in (0..rows.len()).map(|at| Row(&rows, at)) {
                let file = row.file(&self.layout)?;
                if keep(&file, row.text("stats"))? {
                    files.push(file);
                }
            }
            Ok(())
        })?;
        files.sort_unstable_by(|a, b| (a.time, &a.path).cmp(&(b.time, &b.path)));
        Ok(files)
    }

    /// The files that `choose` accepts, in the form in which the kernel removes them.
    pub fn to_remove(
        &self,
        mut choose: impl FnMut(&DataFile) -> Result<bool>,
    ) -> Result<Vec<RecordBatch>> {
        let mut chosen = Vec::new();
        self.scan(|rows| {
            let all = StructArray::from(rows.clone());
            let marks = (0..rows.num_rows()).map(|at| choose(&Row(&all, at).file(&self.layout)?));
            let marks = BooleanArray::from(marks.collect::<Result<Vec<_>>>()?);
            if marks.true_count() > 0 {
                chosen.push(filter_record_batch(&rows, &marks).map_err(ours)?);
            }
            Ok(())
        })?;
        Ok(chosen)
    }

    fn scan(&self, mut visit: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let scan = self.snapshot.clone().scan_builder().with_stats(StatsOptions::json_only());
        let scan = scan.without_row_transforms().build().map_err(|error| self.explain(error))?;
        for found in scan.scan_metadata(&self.engine).map_err(|error| self.explain(error))? {
            let rows = found.and_then(|found| to_batch(found.scan_files.apply_selection_vector()?));
            visit(rows.map_err(|error| self.explain(error))?)?;
        }
        Ok(())
    }

    /// Visits the actions that make up this version, which include the removals that are retained.
    pub fn for_each_action(&self, mut visit: impl FnMut(Action) -> Result<()>) -> Result<()> {
        let batches = self.snapshot.log_segment().read_actions(&self.engine, file_actions()?);
        for batch in batches.map_err(|error| self.explain(error))? {
            let batch = batch.and_then(|batch| to_batch(batch.actions));
            let batch = batch.map_err(|error| self.explain(error))?;
            Action::all_in(&batch, &self.layout)?.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// Visits the actions of some commits.
    pub fn for_each_action_in(
        &self,
        commits: RangeInclusive<u64>,
        mut visit: impl FnMut(Action) -> Result<()>,
    ) -> Result<()> {
        let file = |number| {
            let url = self.layout.location.root.join(&format!("_delta_log/{number:020}.json"));
            Ok(FileMeta::new(url.map_err(ours)?, 0, 0))
        };
        let files = commits.map(file).collect::<Result<Vec<_>>>()?;
        let batches = self.engine.json_handler().read_json_files(&files, file_actions()?, None);
        for batch in batches.map_err(|error| self.explain(error))? {
            let batch = batch.and_then(to_batch).map_err(|error| self.explain(error))?;
            Action::all_in(&batch, &self.layout)?.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// The commits up to this one that the log still has.
    pub fn commits(&self) -> Result<RangeInclusive<u64>> {
        let log = self.layout.location.root.join("_delta_log/").map_err(ours)?;
        let files = self.engine.storage_handler().list_from(&log).map_err(ours)?;
        let number = |file: FileMeta| {
            file.location.path_segments()?.next_back()?.strip_suffix(".json")?.parse().ok()
        };
        let numbers: Vec<u64> = files.flatten().filter_map(number).collect();
        let mut first = self.number() + 1;
        while first > 0 && numbers.binary_search(&(first - 1)).is_ok() {
            first -= 1;
        }
        Ok(first..=self.number())
    }

    pub fn explain(&self, error: KernelError) -> Error {
        ours(error).context(format_args!("the Delta table {}", self.layout.location))
    }
}

fn file_actions() -> Result<SchemaRef> {
    get_commit_schema().project(&["add", "remove"]).map_err(ours)
}
