//! Plays one seeded schedule, and checks it.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::Result;
use rdd::prelude::*;

use crate::jobs::{Action, Job, Row, read, some_days};
use crate::model::{Outcome, Run, Sight, is_serial};
use crate::store::{Kind, Stage, Store, World};

const WRITERS: usize = 3;
const READER: usize = WRITERS;
const ACTORS: usize = WRITERS + 1;

/// A context for each actor, which serves all schedules.
pub struct Cast {
    stage: Arc<Stage>,
    contexts: Vec<Context>,
}

impl Cast {
    pub fn new() -> Self {
        let world = World::new(Kind::Plain, String::new(), ACTORS, Pcg64::seed_from_u64(0));
        let turned = Vec::from_iter((0..ACTORS).map(|_| Condvar::new()));
        let stage = Arc::new(Stage { world: Mutex::new(world), turned });
        let context = |actor| {
            let store = Store { stage: Some(stage.clone()), actor };
            let builder = Context::builder().master("local[1]").max_task_attempts(2);
            builder.storage("sim://", store).build().unwrap()
        };
        Self { contexts: (0..ACTORS).map(context).collect(), stage }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.stage.world.lock().unwrap()
    }

    /// Runs something as the only actor, without faults.
    fn alone<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> T {
        self.world().actors[READER].failure_rate = 0.0;
        self.stage.set_running(READER, true);
        let answer = work(&self.contexts[READER]);
        self.stage.set_running(READER, false);
        answer.unwrap_or_else(|error| self.fail(&error.to_string()))
    }

    fn fail(&self, why: &str) -> ! {
        let world = self.world();
        let story = world.story.as_deref().unwrap_or_default().join("\n");
        panic!(
            "{story}\n{} in a store that {:?}: {why}\n{:#?}",
            world.root,
            world.kind,
            world.objects.keys()
        );
    }

    fn timed<T>(&self, work: impl FnOnce() -> T) -> (T, Range<u64>) {
        let start = self.world().clock;
        (work(), start..self.world().clock)
    }

    pub fn play(&self, seed: u64) -> Vec<Outcome> {
        let random = &mut Pcg64::seed_from_u64(seed);
        let kind = [Kind::Renames, Kind::Holds, Kind::Plain][seed as usize % 3];
        let (root, is_partitioned) = (format!("sim://seed-{seed}/"), random.random_bool(0.7));
        let url = &format!("{root}table");
        *self.world() = World::new(kind, root, ACTORS, Pcg64::seed_from_u64(!seed));

        let mut first = None;
        if random.random_bool(0.8) {
            let job = Job { action: Action::Create, id: 9, days: vec![1, 2, 3], once: None };
            self.alone(|ctx| job.run(ctx, url, is_partitioned));
            first = job.apply(&None).unwrap();
        }
        let (only_appends, mut ids) = (random.random_bool(0.2), 1..);
        let scripts = [(); WRITERS].map(|()| {
            let ids = ids.by_ref().take(random.random_range(1..=2));
            let mut jobs = Vec::from_iter(ids.map(|id| Job::random(random, id, is_partitioned)));
            for job in jobs.iter_mut().filter(|job| only_appends && !job.days.is_empty()) {
                job.action = Action::Append;
            }
            jobs.retain(|job| !only_appends || job.action == Action::Append);
            jobs
        });
        let looks =
            [(); 3].map(|()| (is_partitioned && random.random()).then(|| some_days(random)));
        let ages_writes = random.random_bool(0.05);
        let mut world = self.world();
        world.ages_writes = ages_writes;
        for (index, actor) in world.actors.iter_mut().enumerate() {
            (actor.is_running, actor.weight) = (true, [1, 30, 1000][random.random_range(0..3)]);
            actor.life =
                (index != READER && random.random_bool(0.25)).then(|| random.random_range(1..70));
            actor.failure_rate = if random.random_bool(0.25) { 0.04 } else { 0.0 };
        }
        drop(world);

        let (mut runs, sights) = thread::scope(|scope| {
            let writers = (0..).zip(scripts).map(|(actor, jobs)| {
                scope.spawn(move || self.write(actor, jobs, url, is_partitioned))
            });
            let (writers, sights) = (Vec::from_iter(writers), self.look(url, looks, only_appends));
            (Vec::from_iter(writers.into_iter().flat_map(|it| it.join().unwrap())), sights)
        });
        let sights = sights.unwrap_or_else(|why| self.fail(&why));
        for (run, error) in &runs {
            let may_conflict = run.job.reads() || run.job.action == Action::Create || ages_writes;
            if run.outcome == Outcome::Conflict && !may_conflict {
                self.fail(&format!("{:?} failed for no reason: {error}", run.job));
            }
        }
        if kind != Kind::Plain {
            let shown = ids_in(self.world().shown.iter());
            runs.iter_mut()
                .for_each(|(run, _)| run.was_shown = shown.iter().any(|id| id % 10 == run.job.id));
        }
        let (runs, errors): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let last = self.alone(|ctx| read(ctx, url, None));
        if !is_serial(&first, &runs, &sights, &last) {
            self.fail(&format!(
                "no order gives {last:?} from {first:?}\n{runs:#?}\n{sights:?}\n{errors:#?}"
            ));
        }
        self.check_recovery(url, is_partitioned, last);
        runs.iter().map(|run| run.outcome).collect()
    }

    fn write(
        &self,
        actor: usize,
        jobs: Vec<Job>,
        url: &str,
        is_partitioned: bool,
    ) -> Vec<(Run, String)> {
        let run = |job: Job| {
            let (result, time) = self.timed(|| job.run(&self.contexts[actor], url, is_partitioned));
            let state = self.world().actors[actor].clone();
            let error = result.as_ref().err().map(ToString::to_string).unwrap_or_default();
            // A killed job returns nothing, but what it would have said has to be true as well.
            let outcome = match result {
                Ok(()) => Outcome::Ok,
                Err(_) if error.contains("it is not known") => Outcome::Unknown,
                Err(_) if state.has_met_fault => Outcome::Failed,
                Err(_) => Outcome::Conflict,
            };
            (Run { job, outcome, time, was_shown: false }, error)
        };
        let runs = jobs.into_iter().map(run).collect();
        self.stage.set_running(actor, false);
        runs
    }

    fn look(
        &self,
        url: &str,
        looks: [Option<Vec<u32>>; 3],
        only_appends: bool,
    ) -> Result<Vec<Sight>, String> {
        let look = |days: Option<Vec<u32>>| match self
            .timed(|| read(&self.contexts[READER], url, days.as_deref()))
        {
            (Ok(rows), time) => Some(Ok(Sight { days, rows, time })),
            (Err(error), _) => (only_appends && !self.world().actors[READER].has_met_fault)
                .then(|| Err(format!("an append failed a reader: {error}"))),
        };
        let sights = looks.into_iter().filter_map(look).collect();
        self.stage.set_running(READER, false);
        sights
    }

    /// A day later, the next saves change no other row and leave a plain folder.
    fn check_recovery(&self, url: &str, is_partitioned: bool, mut rows: Vec<Row>) {
        let job = Job { action: Action::Append, id: 8, days: vec![1], once: None };
        self.world().ages_writes = false;
        self.world().pass_a_day();
        self.alone(|ctx| job.run(ctx, url, is_partitioned));
        rows = job.apply(&Some(rows)).unwrap().unwrap();
        if self.alone(|ctx| read(ctx, url, None)) != rows {
            self.fail("the next save changed other rows");
        }
        let world = self.world();
        let (hidden, plain): (Vec<_>, Vec<_>) =
            world.objects.iter().partition(|(url, _)| url.contains("/_") || url.contains("/."));
        let mut expected = Vec::from_iter(rows.iter().map(|row| row.id));
        expected.sort();
        let lasts = |url: &str| {
            ["/_SUCCESS", "/_rdd-version-", "/.rdd-once-"].iter().any(|it| url.contains(it))
        };
        let is_plain = ids_in(plain.iter().map(|(_, (bytes, _))| bytes)) == expected
            && hidden.iter().all(|(url, (bytes, _))| lasts(url) && bytes.is_empty())
            && hidden.iter().filter(|(url, _)| url.contains("/_rdd-version-")).count() <= 1
            && hidden.iter().any(|(url, _)| url.ends_with("/_SUCCESS"));
        drop(world);
        if !is_plain {
            self.fail("the folder is not plain");
        }
    }
}

/// The sorted ids in some files.
fn ids_in<'a>(files: impl Iterator<Item = &'a rdd::Bytes>) -> Vec<u64> {
    let rows = files.flat_map(|file| serde_json::Deserializer::from_slice(file).into_iter());
    let mut ids = Vec::from_iter(
        rows.map(|row: Result<serde_json::Value, _>| row.unwrap()["id"].as_u64().unwrap()),
    );
    ids.sort();
    ids
}
