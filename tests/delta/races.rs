//! What becomes of a change when another job has committed first.

use std::sync::{Arc, Barrier};
use std::{fs, thread};

use rdd::prelude::*;
use rdd::{DeltaTable, Result, SaveOptions};

use crate::common::{assert_fails, threads};
use crate::foreign::protocol;
use crate::tables::{Sale, Table, append, by_day, overwrite, sale, sales};

type Change = fn(&Table, &DeltaTable) -> Result<()>;

const DELETE: Change = |_, old| old.delete_where(|sale: &Sale| sale.id % 100 == 5).map(drop);
const UPSERT: Change =
    |table, old| old.upsert(&table.ctx.parallelize([sale(5, 9), sale(105, 9)], 1), |sale| sale.id);
const COMPACT: Change = |_, old| old.compact();
const SAVE_BACK: Change = |table, old| {
    let first_day = old.records::<Sale>()?.filter(|sale| sale.day == 0 && sale.id != 5);
    first_day.save_as_delta_with(&table.path, by_day().replace_partitions("day", [0]))
};

/// Two files for day 0, and one for day 1.
fn start() -> Table {
    let table = Table::of(&sales(0..8));
    table.save(&sales(8..20), append()).unwrap();
    table
}

#[test]
fn a_change_of_an_old_version_fails_only_if_a_later_commit_bears_on_it() {
    let others: [(Change, [bool; 4]); 6] = [
        (|table, _| table.save(&[sale(50, 1)], append()), [true, true, true, true]),
        (|table, _| table.save(&[sale(50, 0)], append()), [true, true, true, false]),
        (|table, _| table.save(&[sale(105, 2)], append()), [false, false, true, true]),
        (|_, now| now.delete_where(|sale: &Sale| sale.id == 15).map(drop), [true; 4]),
        (|_, now| now.delete_where(|sale: &Sale| sale.id == 6).map(drop), [false; 4]),
        (COMPACT, [false, false, false, true]),
    ];
    for (number, (other, goes_on)) in others.into_iter().enumerate() {
        for (change, goes_on) in [DELETE, UPSERT, COMPACT, SAVE_BACK].into_iter().zip(goes_on) {
            let (raced, in_turn) = (start(), start());
            let old = raced.open();
            other(&raced, &old).unwrap();
            other(&in_turn, &in_turn.open()).unwrap();
            let files = raced.files();
            if goes_on {
                change(&raced, &old).unwrap_or_else(|error| panic!("{number}: {error}"));
                change(&in_turn, &in_turn.open()).unwrap();
            } else {
                assert_fails(change(&raced, &old), &["conflict", "nothing was changed"]);
                assert_eq!(raced.files(), files);
            }
            assert_eq!(raced.sales(), in_turn.sales(), "{number}");
        }
    }
}

#[test]
fn a_delete_that_finds_nothing_still_minds_later_rows() {
    let table = Table::of(&sales(0..5));
    let old = table.open();
    table.save(&sales(5..6), append()).unwrap();
    assert_fails(DELETE(&table, &old), &["conflict"]);
}

#[test]
fn an_earlier_version_can_be_saved_over_the_latest() {
    let table = start();
    let first = table.open().at_version(0).unwrap().records::<Sale>().unwrap();
    first.save_as_delta_with(&table.path, overwrite()).unwrap();
    assert_eq!(table.sales(), sales(0..8));
}

/// Saves a row, and calls `other` while its task runs.
fn save_around(table: &Table, options: SaveOptions, other: impl FnOnce() + Send) -> Result<()> {
    let (ctx, barrier) = (threads().build()?, Arc::new(Barrier::new(2)));
    let waiting = barrier.clone();
    let row = ctx.range(0..1, 1).map(move |_| (waiting.wait(), waiting.wait(), sale(99, 0)).2);
    thread::scope(|scope| {
        scope.spawn(|| (barrier.wait(), other(), barrier.wait()));
        row.save_as_delta_with(&table.path, options)
    })
}

#[test]
fn a_save_that_loses_a_race_is_retried_unless_it_conflicts() {
    let replace = || by_day().replace_partitions("day", [0]);
    let cases = [
        (by_day().append(true), 0, Ok(2)),
        (replace(), 1, Ok(2)),
        (replace(), 0, Err("conflict")),
        (by_day().overwrite(true), 1, Err("conflict")),
        (by_day().append(true).once("load"), 0, Ok(1)),
        (by_day(), 1, Err("already exists")),
    ];
    for (options, day, outcome) in cases {
        let table = Table::new();
        let other = || table.save(&[sale(1, day)], by_day().once("load")).unwrap();
        let result = save_around(&table, options, other);
        match outcome {
            Ok(_) => result.unwrap(),
            Err(words) => assert_fails(result, &[words]),
        }
        let rows = outcome.unwrap_or(1);
        assert_eq!((table.sales().len(), table.files().len()), (rows, rows));
    }
}

#[test]
fn an_append_fails_if_the_table_has_become_another() {
    let table = Table::new();
    let other = || table.save(&[1_i64], append()).unwrap();
    assert_fails(save_around(&table, append(), other), &["changed its columns"]);

    let table = start();
    let other = || {
        table.commit(&[protocol(&[], &["checkConstraints"])]);
        table.set("delta.constraints.early", "day < 9");
    };
    assert_fails(save_around(&table, append(), other), &["checkConstraints"]);

    let table = start();
    let old = table.open();
    fs::remove_dir_all(&table.path).unwrap();
    table.save(&sales(0..8), by_day()).unwrap();
    assert_fails(
        save_around(&table, append(), || fs::remove_dir_all(table.log()).unwrap()),
        &["deleted"],
    );
    assert!(COMPACT(&table, &old).is_err());
}

#[test]
fn a_vacuum_spares_the_files_of_a_running_job() {
    let table = start();
    table.set("delta.deletedFileRetentionDuration", "interval 0 seconds");
    let (ctx, opened) = (Context::local(1).unwrap(), table.open());
    let rows = ctx.parallelize(sales(20..22), 2).map(move |sale| {
        assert_eq!(opened.vacuum(std::time::Duration::ZERO).unwrap(), 0);
        sale
    });
    rows.save_as_delta_with(&table.path, append()).unwrap();
    assert_eq!(table.sales(), sales(0..22));
}
