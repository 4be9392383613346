//! Tables to test with, and what is in their folders.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rdd::prelude::*;
use rdd::{DeltaTable, SaveOptions};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::common::{local, sorted};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sale {
    pub id: i64,
    pub day: i32,
    pub user: String,
    pub note: Option<String>,
}

pub fn sale(id: i64, day: i32) -> Sale {
    let note = (id % 3 == 0).then(|| format!("a note of some length on sale {id}"));
    Sale { id, day, user: format!("user {}", id % 7), note }
}

/// Ten to a day.
pub fn sales(ids: std::ops::Range<i64>) -> Vec<Sale> {
    ids.map(|id| sale(id, (id / 10) as i32)).collect()
}

pub fn by_day() -> SaveOptions {
    SaveOptions::default().partition_by(["day"])
}

pub fn append() -> SaveOptions {
    SaveOptions::default().append(true)
}

pub fn overwrite() -> SaveOptions {
    SaveOptions::default().overwrite(true)
}

pub struct Table {
    pub ctx: Context,
    pub path: PathBuf,
    _folder: TempDir,
}

impl Table {
    /// Its folder does not exist yet.
    pub fn new() -> Self {
        Self::on(local())
    }

    pub fn on(ctx: Context) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { ctx, path: folder.path().join("a table, 100% #1"), _folder: folder }
    }

    /// With a file for each day.
    pub fn of(rows: &[Sale]) -> Self {
        let table = Self::new();
        table.save(rows, by_day()).unwrap();
        table
    }

    pub fn save<T: Data>(&self, rows: &[T], options: SaveOptions) -> rdd::Result<()> {
        self.ctx.parallelize(rows.to_vec(), 1).save_as_delta_with(&self.path, options)
    }

    pub fn open(&self) -> DeltaTable {
        self.ctx.delta(&self.path).unwrap()
    }

    pub fn read<T: Data>(&self) -> Vec<T> {
        self.open().records().unwrap().collect().unwrap()
    }

    pub fn sales(&self) -> Vec<Sale> {
        sorted(self.read())
    }

    /// The paths of the Parquet files outside the log, whether the table has them or not.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let is_data = |file: &PathBuf| {
            file.extension().is_some_and(|it| it == "parquet") && !file.starts_with(self.log())
        };
        files_below(&self.path).into_iter().filter(is_data).collect()
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("_delta_log")
    }

    pub fn commit_file(&self, version: u64) -> PathBuf {
        self.log().join(format!("{version:020}.json"))
    }

    /// The actions of one kind in a commit.
    pub fn actions(&self, version: u64, kind: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.commit_file(version)).unwrap();
        let actions = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        actions.filter_map(|action| action.get(kind).cloned()).collect()
    }

    /// Adds a commit as another tool would.
    pub fn commit(&self, actions: &[Value]) {
        fs::create_dir_all(self.log()).unwrap();
        let file = (0..).map(|version| self.commit_file(version)).find(|file| !file.exists());
        fs::write(file.unwrap(), String::from_iter(actions.iter().map(|it| format!("{it}\n"))))
            .unwrap();
    }

    /// Commits the table's first metadata again, with a property.
    pub fn set(&self, property: &str, value: &str) {
        let mut metadata = self.actions(0, "metaData").remove(0);
        metadata["configuration"][property] = value.into();
        self.commit(&[serde_json::json!({ "metaData": metadata })]);
    }
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.exists().then(|| path.to_owned())),
    }
}
