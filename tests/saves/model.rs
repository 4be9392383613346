//! Looks for an order of the jobs that explains all that was seen.

use std::ops::Range;

use crate::jobs::{Action, Job, Row, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Ok,
    /// It failed because of another job.
    Conflict,
    /// It failed because of the store.
    Failed,
    /// It was killed, or said that it could not tell.
    Unknown,
}

#[derive(Debug)]
pub struct Run {
    pub job: Job,
    pub outcome: Outcome,
    /// On the store's clock.
    pub time: Range<u64>,
    /// Whether another tool could see a row of it.
    pub was_shown: bool,
}

#[derive(Debug)]
pub struct Sight {
    pub days: Option<Vec<u32>>,
    pub rows: Vec<Row>,
    pub time: Range<u64>,
}

/// Whether the runs that succeeded, and some of those that may have, give `last` in some order that
/// agrees with their times, such that each sight is of the table between two of them.
pub fn is_serial(first: &Table, runs: &[Run], sights: &[Sight], last: &[Row]) -> bool {
    Search { runs, sights, last }.extends(&mut Vec::new(), &mut vec![first.clone()])
}

struct Search<'a> {
    runs: &'a [Run],
    sights: &'a [Sight],
    last: &'a [Row],
}

impl Search<'_> {
    fn extends(&self, order: &mut Vec<usize>, tables: &mut Vec<Table>) -> bool {
        let is_due = |index: usize, order: &[usize]| {
            let run = &self.runs[index];
            !order.contains(&index) && (run.outcome == Outcome::Ok || run.was_shown)
        };
        let table = tables[order.len()].clone();
        if (0..self.runs.len()).all(|index| !is_due(index, order))
            && table.as_deref().unwrap_or_default() == self.last
            && self.sights.iter().all(|sight| self.explains(sight, order, tables))
        {
            return true;
        }
        for (index, run) in self.runs.iter().enumerate() {
            let had_ended = |other: usize| self.runs[other].time.end < run.time.start;
            if order.contains(&index)
                || !matches!(run.outcome, Outcome::Ok | Outcome::Unknown)
                || (0..self.runs.len()).any(|other| is_due(other, order) && had_ended(other))
            {
                continue;
            }
            let is_repeat =
                run.job.once.is_some() && order.iter().any(|&it| self.runs[it].job.once.is_some());
            for next in if is_repeat { vec![table.clone()] } else { outcomes(&run.job, &table) } {
                order.push(index);
                tables.push(next);
                if self.extends(order, tables) {
                    return true;
                }
                order.pop();
                tables.pop();
            }
        }
        false
    }

    fn explains(&self, sight: &Sight, order: &[usize], tables: &[Table]) -> bool {
        (0..tables.len()).any(|seen| {
            let (before, after) = order.split_at(seen);
            let rows = tables[seen].iter().flatten();
            let is_read =
                |row: &&Row| sight.days.as_ref().is_none_or(|days| days.contains(&row.day));
            rows.filter(is_read).eq(&sight.rows)
                && before.iter().all(|&run| self.runs[run].time.start <= sight.time.end)
                && after
                    .iter()
                    .map(|&run| &self.runs[run])
                    .all(|run| run.outcome != Outcome::Ok || run.time.end >= sight.time.start)
        })
    }
}

/// A day that a rewrite found empty is not among those that it replaces, so rows that came since stay.
fn outcomes(job: &Job, table: &Table) -> Vec<Table> {
    let subsets = if job.action == Action::RewriteDays { 1 << job.days.len() } else { 1 };
    let with_days = |left_out: u32| {
        let days = (0..).zip(&job.days).filter(|(at, _)| left_out >> at & 1 == 0);
        Job { days: days.map(|(_, &day)| day).collect(), ..job.clone() }.apply(table).ok()
    };
    (0..subsets).filter_map(with_days).collect()
}
