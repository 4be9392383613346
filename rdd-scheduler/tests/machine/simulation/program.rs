//! A random graph of shuffles and caches with jobs on it. It also plays the engine's part in recovery.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use rdd_core::engine::{CacheId, Cut, Divisibility, Divisible, DivisibleCache, DivisibleShuffle};
use rdd_core::{CallSite, JobId, ShuffleId};
use rdd_scheduler::machine::{RoundOutline, StageOutline};

/// Each shuffle has so many partitions of so many lanes. A reader may have fewer partitions.
pub const PARTITIONS: usize = 5;
pub const LANES: usize = 2;

pub struct Program {
    /// Indexed by shuffle id.
    pub shuffles: Vec<Stage>,
    /// Indexed by cache id.
    pub caches: Vec<Repeat>,
    /// Indexed by job id.
    pub jobs: Vec<Job>,
}

pub struct Job {
    pub result: Stage,
    pub partitions: Vec<usize>,
    /// Whether its plan has no way to compute portions, as after a checkpoint.
    keeps_whole: bool,
}

pub struct Stage {
    pub outline: StageOutline,
    /// All shuffles behind it.
    ancestors: BTreeSet<ShuffleId>,
    /// The caches that its own tasks read, and those behind it too.
    pub caches: Vec<CacheId>,
    all_caches: BTreeSet<CacheId>,
    pub repeat: Repeat,
    pub shared: bool,
    pub is_tiny: bool,
    /// Whether its tasks always fail.
    pub poisoned: bool,
}

/// What a partition comes out as when it is computed again.
#[derive(Clone, Copy)]
pub enum Repeat {
    Same,
    /// The same only on an executor with the same memory budget.
    ByBudget,
    Random,
}

impl Repeat {
    fn random(rng: &mut Pcg64Mcg) -> Self {
        [Self::Random, Self::ByBudget, Self::Same, Self::Same][rng.random_range(0..4)]
    }
}

impl Program {
    /// No barrier stage has more tasks than `cores`.
    pub fn random(rng: &mut Pcg64Mcg, cores: usize) -> Self {
        let caches = (0..rng.random_range(0..3)).map(|_| Repeat::random(rng)).collect();
        let mut program = Self { shuffles: Vec::new(), caches, jobs: Vec::new() };
        for id in 0..rng.random_range(0..8) {
            let stage = program.random_stage(rng, Some(ShuffleId(id)), cores);
            program.shuffles.push(stage);
        }
        for _ in 0..rng.random_range(1..5) {
            let result = program.random_stage(rng, None, cores);
            let partitions =
                (0..result.outline.partitions).skip(rng.random_range(0..result.outline.partitions));
            program.jobs.push(Job {
                partitions: partitions.collect(),
                result,
                keeps_whole: rng.random_bool(0.2),
            });
        }
        program
    }

    fn random_stage(&self, rng: &mut Pcg64Mcg, shuffle: Option<ShuffleId>, cores: usize) -> Stage {
        let earlier = (0..self.shuffles.len() as u64).map(ShuffleId);
        let parents: Vec<_> = earlier.filter(|_| rng.random_bool(0.4)).collect();
        let mut ancestors = BTreeSet::from_iter(parents.clone());
        ancestors.extend(parents.iter().flat_map(|&parent| &self.shuffle(parent).ancestors));
        let caches = (0..self.caches.len() as u64).map(CacheId);
        let caches: Vec<_> = caches.filter(|_| rng.random_bool(0.4)).collect();
        let mut all_caches = BTreeSet::from_iter(caches.clone());
        all_caches.extend(parents.iter().flat_map(|&parent| &self.shuffle(parent).all_caches));
        let is_empty = shuffle.is_some() && rng.random_bool(0.05);
        let partitions = if is_empty { 0 } else { rng.random_range(1..=PARTITIONS) };
        let barrier = partitions <= cores && rng.random_bool(0.15);
        let site = CallSite::here("operator");
        let divisibility = Arc::new(random_divisibility(rng, &parents, &caches));
        let divisibility = if barrier { Arc::default() } else { divisibility };
        Stage {
            outline: StageOutline {
                shuffle,
                partitions,
                parents,
                stamp: 0,
                barrier,
                site,
                divisibility,
            },
            is_tiny: rng.random(),
            ancestors,
            caches,
            all_caches,
            repeat: Repeat::random(rng),
            shared: rng.random_bool(0.1),
            poisoned: rng.random_bool(0.02),
        }
    }

    pub fn shuffle(&self, id: ShuffleId) -> &Stage {
        &self.shuffles[id.0 as usize]
    }

    pub fn job(&self, id: JobId) -> &Job {
        &self.jobs[id.0 as usize]
    }

    /// Parents first.
    pub fn stages_of(&self, job: JobId) -> Vec<&Stage> {
        let result = &self.job(job).result;
        result.ancestors.iter().map(|&id| self.shuffle(id)).chain([result]).collect()
    }

    pub fn round(&self, job: JobId) -> RoundOutline {
        let mut stages =
            Vec::from_iter(self.stages_of(job).iter().map(|stage| stage.outline.clone()));
        for stage in stages.iter_mut().filter(|_| self.job(job).keeps_whole) {
            stage.divisibility = Arc::default();
        }
        // A cache's version rises with its stamp.
        for stage in &mut stages {
            let Divisibility { own, caches, helped, .. } = &*stage.divisibility;
            let version = (stage.stamp, false);
            let caches = caches.iter().map(|it| DivisibleCache { version, ..it.clone() }).collect();
            let (own, helped) = (own.clone(), *helped);
            stage.divisibility = Arc::new(Divisibility { own, caches, helped, has_stub: false });
        }
        RoundOutline {
            job,
            stages,
            partitions: self.job(job).partitions.clone(),
            earlier_reads: Arc::default(),
        }
    }

    pub fn mark_cache_changed(&mut self, cache: CacheId) {
        for stage in self.shuffles.iter_mut().filter(|stage| stage.all_caches.contains(&cache)) {
            stage.outline.stamp += 1;
        }
    }

    pub fn mark_changed(&mut self, shuffle: ShuffleId) {
        for stage in self.shuffles.iter_mut().filter(|stage| stage.ancestors.contains(&shuffle)) {
            stage.outline.stamp += 1;
        }
    }
}

fn random_divisibility(
    rng: &mut Pcg64Mcg,
    parents: &[ShuffleId],
    caches: &[CacheId],
) -> Divisibility {
    let cut = [Cut::Never, Cut::Freely, Cut::WithUnmatched][rng.random_range(0..3)];
    let shuffles = parents.iter().map(|&id| DivisibleShuffle { id, lanes: LANES, cut }).collect();
    let parts = vec![Divisible { partitions: 0..PARTITIONS, shuffles }];
    match (rng.random_range(0..3), caches.first()) {
        (0, _) => Divisibility { own: parts, ..Divisibility::default() },
        (1, Some(&id)) => {
            let caches = vec![DivisibleCache { id, version: (0, false), parts }];
            Divisibility { caches, helped: Some(id), ..Divisibility::default() }
        }
        _ => Divisibility::default(),
    }
}
