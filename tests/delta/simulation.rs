//! Writers of one table in the simulated store of the saves, with stalls, kills and failed requests.
//! Each version must be what one job makes of the version before.
//!
//! `DELTA_SEEDS=10000 cargo test --release --features delta --test delta simulation` runs more.

use std::sync::{Arc, Condvar, Mutex};
use std::{env, thread};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::prelude::*;
use rdd::{Result, SaveOptions};

use crate::common::sorted;
use crate::store::{Kind, Stage, Store, World};

const WRITERS: usize = 3;
const READER: usize = WRITERS;

/// A key, a day, and the job that wrote it.
type Row = (i32, i32, i32);

#[derive(Clone, Copy, Debug)]
enum Action {
    Append,
    AppendOnce,
    Overwrite,
    ReplaceDay,
    /// Reads a day and replaces it with the same keys.
    SaveBack,
    Delete,
    Upsert,
    Compact,
}

#[derive(Clone, Copy, Debug)]
struct Job {
    action: Action,
    id: i32,
    key: i32,
    day: i32,
}

impl Job {
    fn random(random: &mut Pcg64, id: i32) -> Self {
        use Action::*;
        let actions =
            [Append, AppendOnce, Overwrite, ReplaceDay, SaveBack, Delete, Upsert, Compact];
        let action = actions[random.random_range(0..actions.len())];
        Self { action, id, key: random.random_range(0..3), day: random.random_range(0..2) }
    }

    fn run(self, ctx: &Context, url: &str) -> Result<()> {
        let Self { action, id, key, day } = self;
        let (row, by_day) =
            (ctx.parallelize([(key, day, id)], 1), SaveOptions::default().partition_by(["_2"]));
        let save = |options| row.save_as_delta_with(url, options);
        match action {
            Action::Append => save(by_day.append(true)),
            Action::AppendOnce => save(by_day.append(true).once("load")),
            Action::Overwrite => save(by_day.overwrite(true)),
            Action::ReplaceDay => save(by_day.replace_partitions("_2", [day])),
            Action::SaveBack => (ctx.delta(url)?.records::<Row>()?)
                .filter_map(move |row| (row.1 == day).then_some((row.0, day, id)))
                .save_as_delta_with(url, by_day.replace_partitions("_2", [day])),
            Action::Delete => ctx.delta(url)?.delete_where(move |row: &Row| row.0 == key).map(drop),
            Action::Upsert => ctx.delta(url)?.upsert(&row, |row| row.0),
            Action::Compact => ctx.delta(url)?.compact(),
        }
    }

    /// What it makes of the rows, unless it makes no commit.
    fn apply(self, rows: &[Row], has_loaded: bool) -> Option<Vec<Row>> {
        let Self { action, id, key, day } = self;
        let (own, mut rows) = ((key, day, id), rows.to_vec());
        let has_key = rows.iter().any(|row| row.0 == key);
        match action {
            Action::AppendOnce if has_loaded => return None,
            Action::Delete if !has_key => return None,
            Action::Upsert if has_key => {
                rows.iter_mut().filter(|row| row.0 == key).for_each(|row| *row = own)
            }
            Action::Append | Action::AppendOnce | Action::Upsert => rows.push(own),
            Action::Overwrite => rows = vec![own],
            Action::ReplaceDay => {
                rows = rows.into_iter().filter(|row| row.1 != day).chain([own]).collect()
            }
            Action::SaveBack => {
                rows.iter_mut().filter(|row| row.1 == day).for_each(|row| row.2 = id)
            }
            Action::Delete => rows.retain(|row| row.0 != key),
            Action::Compact => {}
        }
        Some(sorted(rows))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Ok,
    Conflict,
    Failed,
    Unknown,
}

/// Whether `versions` can have followed `rows`, by every job that succeeded and by none that failed.
fn is_serial(
    rows: &[Row],
    has_loaded: bool,
    versions: &[Vec<Row>],
    jobs: &[(Job, Outcome)],
) -> bool {
    if versions.is_empty() && jobs.iter().all(|(_, outcome)| *outcome != Outcome::Ok) {
        return true;
    }
    (0..jobs.len()).any(|at| {
        let ((job, outcome), others) = (jobs[at], [&jobs[..at], &jobs[at + 1..]].concat());
        let made = job.apply(rows, has_loaded);
        let may_be_idle = made.is_none() || matches!(job.action, Action::Compact);
        let loaded = has_loaded || matches!(job.action, Action::AppendOnce);
        matches!(outcome, Outcome::Ok | Outcome::Unknown)
            && ((may_be_idle && is_serial(rows, has_loaded, versions, &others))
                || (made.is_some()
                    && made.as_ref() == versions.first()
                    && is_serial(&versions[0], loaded, &versions[1..], &others)))
    })
}

fn read(table: &rdd::DeltaTable) -> Result<Vec<Row>> {
    table.records()?.collect().map(sorted)
}

fn play(stage: &Stage, contexts: &[Context], seed: u64) -> Vec<Outcome> {
    let (random, root) = (&mut Pcg64::seed_from_u64(seed), format!("sim://seed-{seed}/"));
    let (url, reader, world) =
        (&format!("{root}table"), &contexts[READER], || stage.world.lock().unwrap());
    *world() = World::new(Kind::Plain, root, WRITERS + 1, Pcg64::seed_from_u64(!seed));

    // Some tables are yet to be made, and some are about to get a checkpoint.
    stage.set_running(READER, true);
    let first = Vec::from_iter((0..[0, 3, 3, 9][seed as usize % 4]).map(|n| (n % 3, n % 2, 0)));
    for &(key, day, id) in &first {
        Job { action: Action::Append, id, key, day }.run(reader, url).unwrap();
    }
    for actor in &mut world().actors[..WRITERS] {
        (actor.is_running, actor.weight) = (true, [1, 30, 1000][random.random_range(0..3)]);
        actor.life = random.random_bool(0.25).then(|| random.random_range(1..80));
        actor.failure_rate = if random.random_bool(0.25) { 0.03 } else { 0.0 };
    }
    let scripts = [1, 3, 5].map(|id| [Job::random(random, id), Job::random(random, id + 1)]);
    let write = |actor: usize| {
        let outcomes = scripts[actor].map(|job| {
            match job.run(&contexts[actor], url).map_err(|it| it.to_string()) {
                Ok(()) => (job, Outcome::Ok),
                Err(error) if error.contains("it is not known") => (job, Outcome::Unknown),
                Err(_) if world().actors[actor].has_met_fault => (job, Outcome::Failed),
                Err(error) => {
                    let is_append = matches!(job.action, Action::Append | Action::AppendOnce);
                    let has_cause = error.contains("conflict") || error.contains("no commit");
                    if is_append || !has_cause {
                        // Or the others would wait for this one.
                        stage.set_running(actor, false);
                        panic!("seed {seed}, {job:?}: {error}");
                    }
                    (job, Outcome::Conflict)
                }
            }
        });
        stage.set_running(actor, false);
        outcomes
    };
    let (jobs, sights) = thread::scope(|scope| {
        let writers = [0, 1, 2].map(|actor| scope.spawn(move || write(actor)));
        let look =
            |_| reader.delta(url).and_then(|table| Ok((table.version() as usize, read(&table)?)));
        let sights = Vec::from_iter((0..2).filter(|_| !first.is_empty()).map(look));
        stage.set_running(READER, false);
        (writers.map(|writer| writer.join().unwrap()).concat(), sights)
    });

    stage.set_running(READER, true);
    let (latest, skipped) = (reader.delta(url).ok(), first.len().saturating_sub(1));
    let all = latest
        .iter()
        .flat_map(|it| (skipped as u64..=it.version()).map(|n| read(&it.at_version(n)?)));
    let versions =
        all.collect::<Result<Vec<_>>>().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    for sight in sights {
        let (version, rows) = sight.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(rows, versions[version - skipped], "seed {seed}");
    }
    let made = &versions[first.len().min(1)..];
    assert!(
        is_serial(&sorted(first), false, made, &jobs),
        "seed {seed}: {jobs:#?} made {versions:?}"
    );
    jobs.into_iter().map(|(_, outcome)| outcome).collect()
}

#[test]
fn the_table_is_always_as_if_the_successful_jobs_had_run_in_turn() {
    let world = World::new(Kind::Plain, String::new(), WRITERS + 1, Pcg64::seed_from_u64(0));
    let turned = Vec::from_iter((0..=WRITERS).map(|_| Condvar::new()));
    let stage = Arc::new(Stage { world: Mutex::new(world), turned });
    let contexts = Vec::from_iter((0..=WRITERS).map(|actor| {
        let builder = Context::builder().master("local[1]").max_task_attempts(2);
        builder.storage("sim://", Store { stage: Some(stage.clone()), actor }).build().unwrap()
    }));
    let seeds = env::var("DELTA_SEEDS").map_or(24, |text| text.parse().unwrap());
    let outcomes = Vec::from_iter((0..seeds).flat_map(|seed| play(&stage, &contexts, seed)));
    // Or the schedules would prove little.
    for expected in [Outcome::Ok, Outcome::Conflict, Outcome::Failed] {
        let count = outcomes.iter().filter(|outcome| **outcome == expected).count();
        println!("{expected:?}: {count}");
        assert!(count > outcomes.len() / 20, "only {count} jobs ended as {expected:?}");
    }
}
