//! The jobs of a schedule: what each does through the public API, and what it does in the model.

use rand::RngExt;
use rand_pcg::Pcg64;
use rdd::prelude::*;
use rdd::{ErrorKind, Files, Result, SaveOptions};
use serde::{Deserialize, Serialize};

const DAYS: [u32; 3] = [1, 2, 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row {
    pub day: u32,
    /// Its last digit tells the job that wrote it, and the others those that wrote it before.
    pub id: u64,
}

/// Sorted; `None` if there is no table.
pub type Table = Option<Vec<Row>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Create,
    Append,
    Overwrite,
    OverwritePartitions,
    /// These days, of which only the job's own get records.
    Replace(Vec<u32>),
    /// Reads the job's days and saves them back.
    RewriteDays,
    RewriteAll,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub action: Action,
    /// From 1 to 9.
    pub id: u64,
    pub days: Vec<u32>,
    pub once: Option<&'static str>,
}

pub fn some_days(random: &mut Pcg64) -> Vec<u32> {
    let chosen = random.random_range(1..8);
    DAYS.into_iter().filter(|day| chosen >> (day - 1) & 1 == 1).collect()
}

impl Job {
    pub fn random(random: &mut Pcg64, id: u64, is_partitioned: bool) -> Self {
        let mut days = some_days(random);
        let action = match random.random_range(0..if is_partitioned { 12 } else { 7 }) {
            0 => Action::Create,
            1..=3 => Action::Append,
            4 | 5 => Action::Overwrite,
            6 => Action::RewriteAll,
            7 | 8 => Action::OverwritePartitions,
            9 => {
                let named = days.clone();
                days.truncate(random.random_range(0..=days.len()));
                Action::Replace(named)
            }
            _ => Action::RewriteDays,
        };
        Self { action, id, days, once: random.random_bool(0.2).then_some("load") }
    }

    pub fn reads(&self) -> bool {
        matches!(self.action, Action::RewriteDays | Action::RewriteAll)
    }

    fn rows(&self) -> Vec<Row> {
        self.days.iter().map(|&day| Row { day, id: self.id }).collect()
    }

    pub fn run(&self, ctx: &Context, url: &str, is_partitioned: bool) -> Result<()> {
        let mut options = SaveOptions::default().partition_by(is_partitioned.then_some("day"));
        if let Some(key) = self.once {
            options = options.once(key);
        }
        let options = match &self.action {
            Action::Create => options,
            Action::Append => options.append(true),
            Action::Overwrite | Action::RewriteAll => options.overwrite(true),
            Action::OverwritePartitions | Action::RewriteDays => options.overwrite_partitions(true),
            Action::Replace(days) => options.replace_partitions("day", days),
        };
        let id = self.id;
        let rewritten = move |row: Row| Row { id: row.id * 10 + id, ..row };
        let rows = match self.action {
            Action::RewriteDays => ctx.json_file(of_days(url, &self.days))?.map(rewritten),
            Action::RewriteAll => ctx.json_file(url)?.map(rewritten),
            _ => ctx.parallelize(self.rows(), 1 + self.id as usize % 4),
        };
        rows.save_as_json_with(url, options)
    }

    /// The table after the job; `Err` if the job could not have succeeded on this one.
    pub fn apply(&self, table: &Table) -> Result<Table, ()> {
        let mut rows = table.clone().unwrap_or_default();
        match &self.action {
            Action::Create if table.is_some() => return Err(()),
            Action::Create | Action::Append => {}
            Action::Overwrite => rows.clear(),
            Action::OverwritePartitions => rows.retain(|row| !self.days.contains(&row.day)),
            Action::Replace(days) => rows.retain(|row| !days.contains(&row.day)),
            Action::RewriteDays | Action::RewriteAll => {
                let is_all = self.action == Action::RewriteAll;
                let read = rows.iter_mut().filter(|row| is_all || self.days.contains(&row.day));
                read.for_each(|row| row.id = row.id * 10 + self.id);
            }
        }
        rows.extend(if self.reads() { Vec::new() } else { self.rows() });
        rows.sort();
        Ok(Some(rows))
    }
}

fn of_days<'a>(url: &str, days: &'a [u32]) -> Files<'a> {
    Files::new(url)
        .partition_filter("day", |day| days.iter().any(|it| day == Some(&it.to_string())))
}

/// The rows of some days, or of all; none if there is no table.
pub fn read(ctx: &Context, url: &str, days: Option<&[u32]>) -> Result<Vec<Row>> {
    let files = match days {
        None => Files::new(url),
        Some([day]) => Files::new(format!("{url}/day={day}")),
        Some(days) => of_days(url, days),
    };
    let mut rows = match ctx.json_file::<Row>(files) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) if error.to_string().contains("no folder `day=..`") => Vec::new(),
        rows => rows?.collect()?,
    };
    rows.sort();
    Ok(rows)
}
