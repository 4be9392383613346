//! Notices when a cached partition comes out differently, and keeps any job from using two
//! versions of it.
//!
//! Each stage knows the versions that went into its output. Nearly all partitions only ever have
//! one, so stages are compared only on those that have had two.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use rdd_core::engine::{CacheId, CacheRead, RoundEnd};
use rdd_core::{JobId, StageId};

use super::portions::CacheDivision;
use super::{Command, Machine};

#[derive(Default)]
pub struct Caches {
    versions: HashMap<CacheId, Versions>,
    /// The partitions that have had more than one version.
    disputed: BTreeSet<(CacheId, usize)>,
    pub divisions: HashMap<CacheId, CacheDivision>,
}

#[derive(Default)]
struct Versions {
    /// The version of each partition that was read last.
    latest: HashMap<usize, u64>,
    /// The last job whose user was told of a difference.
    warned: Option<JobId>,
}

impl Caches {
    pub fn release(&mut self, cache: CacheId) {
        self.versions.remove(&cache);
        self.divisions.remove(&cache);
        self.disputed.retain(|&(other, _)| other != cache);
    }

    pub fn is_empty(&self) -> bool {
        self.versions.is_empty()
    }
}

impl Machine {
    /// Notes what an accepted task has read. Returns those partitions that have had two versions.
    pub(super) fn note_reads(
        &mut self,
        id: StageId,
        job: JobId,
        reads: Vec<CacheRead>,
    ) -> Vec<(CacheId, usize)> {
        let mut disputed = Vec::new();
        for &CacheRead { cache, partition, version } in &reads {
            let versions = self.caches.versions.entry(cache).or_default();
            if versions.latest.insert(partition, version).is_some_and(|old| old != version) {
                self.caches.disputed.insert((cache, partition));
                if versions.warned.replace(job) != Some(job) {
                    self.commands.push(Command::CacheDiffers(cache, partition));
                }
            }
            disputed.extend(self.caches.disputed.get(&(cache, partition)));
        }
        self.stage_mut(id).reads.extend(reads);
        disputed
    }

    /// Makes a new round start over if the outputs that it builds on do not fit together.
    pub(super) fn check_new_round(&mut self, job: JobId) {
        let disputed = Vec::from_iter(self.caches.disputed.iter().copied());
        self.check_round(job, &disputed);
    }

    /// Makes a round start over if it has two versions of one of the partitions.
    pub(super) fn check_round(&mut self, job: JobId, partitions: &[(CacheId, usize)]) {
        let Some(round) = self.rounds.get(&job) else { return };
        let is_mixed = |&&(cache, partition): &&(CacheId, usize)| {
            let stages = round.nodes.iter().map(|node| &self.stages[&node.stage].reads);
            let sets = stages.chain([&*round.earlier_reads]);
            let mut reads =
                sets.flat_map(|set| set.range(all_versions(cache, partition..=partition)));
            reads.next().is_some_and(|first| reads.any(|read| read.version != first.version))
        };
        if let Some(&(cache, _)) = partitions.iter().find(is_mixed) {
            self.commands.push(Command::MarkCacheChanged(cache));
            self.end_round(job, RoundEnd::InputChanged);
            self.restart_readers_of(cache);
        }
    }

    /// Their stamps have risen, so the next round that has one of these stages voids its output.
    fn restart_readers_of(&mut self, cache: CacheId) {
        let mut readers = Vec::new();
        for stage in self.stages.values_mut() {
            if stage.reads.extract_if(all_versions(cache, 0..=usize::MAX), |_| true).count() > 0 {
                readers.extend(stage.users.keys().copied());
            }
        }
        readers.into_iter().for_each(|job| self.end_round(job, RoundEnd::InputChanged));
    }
}

fn all_versions(cache: CacheId, partitions: RangeInclusive<usize>) -> RangeInclusive<CacheRead> {
    let read = |&partition, version| CacheRead { cache, partition, version };
    read(partitions.start(), 0)..=read(partitions.end(), u64::MAX)
}
