//! Cuts a lineage at its shuffles.

use std::collections::HashSet;
use std::sync::Arc;

use super::divisibility::{DivisionSearch, works_in_lanes};
use super::{Action, Services, Stage};
use crate::lineage::{Checkpoint, Lineage, Persist, Shuffle};
use crate::protocol::{CacheStep, Divisibility, Grain, Input, InputOrder, Owner, Step};
use crate::task::{Pipeline, Routine};
use crate::{CallSite, Dependency, DependencyKind, Error, Result};

/// What a stage does with the records of its last RDD.
struct Sink<'a> {
    site: &'a CallSite,
    routine: &'a Routine,
    grain: Grain,
    shuffle: Option<&'a Arc<Shuffle>>,
}

impl Lineage {
    /// One stage for each shuffle, parents first, and then the one that runs `action`. The
    /// former are divided only if they `may_divide`.
    pub fn stages(
        &self,
        site: &CallSite,
        action: &Action,
        may_divide: bool,
        max_result_size: u64,
        services: &Services,
    ) -> Result<Vec<Arc<Stage>>> {
        let map_stages = self.shuffles().filter_map(|dependency| {
            let shuffle = dependency.shuffle()?;
            let grain = if may_divide { shuffle.grain() } else { Grain::Partition };
            let sink = Sink {
                site: &shuffle.site,
                routine: &shuffle.write,
                grain,
                shuffle: Some(shuffle),
            };
            Some((self.position(dependency), sink))
        });
        let Action { routine, grain, .. } = action;
        let result_stage =
            (self.rdds.len() - 1, Sink { site, routine, grain: *grain, shuffle: None });
        let stages = map_stages.chain([result_stage]);
        stages
            .map(|(last, sink)| self.stage(last, &sink, max_result_size, services).map(Arc::new))
            .collect()
    }

    fn stage(
        &self,
        last: usize,
        sink: &Sink,
        max_result_size: u64,
        services: &Services,
    ) -> Result<Stage> {
        let members = self.stage_members(last);
        let input = |dependency: &Dependency| match dependency.shuffle() {
            Some(shuffle) => Input::Shuffle(shuffle.layout),
            None => {
                let parent = self.position(dependency);
                Input::Narrow(members.partition_point(|&member| member < parent))
            }
        };
        let rdds = Vec::from_iter(members.iter().map(|&member| self.rdds[member].clone()));
        let mut routines = Vec::new();
        let mut add = |routine: &Routine| {
            routines.push(routine.clone());
            routines.len() - 1
        };
        let mut steps = Vec::from_iter(rdds.iter().map(|rdd| Step {
            owner: Owner::Rdd(rdd.node.id),
            site: rdd.node.site.clone(),
            partitions: rdd.node.partitions,
            inputs: rdd.state.dependencies.iter().map(input).collect(),
            starts: rdd.state.dependencies.iter().filter_map(Dependency::start).collect(),
            input_order: rdd.node.input_order,
            grain: match rdd.state.checkpoint {
                Checkpoint::Stored => Grain::Partition,
                Checkpoint::No | Checkpoint::Marked => rdd.node.grain,
            },
            in_lanes: false,
            compute: add(&rdd.state.compute),
            cache: rdd.state.persist.as_ref().map(|persist| CacheStep {
                read: add(&persist.read),
                id: persist.id,
                // Once it is known not to come back the same, it has to be kept.
                level: if rdd.cache_stamp > 0 { persist.level.with_disk() } else { persist.level },
                is_transient: persist.is_transient,
                stamp: rdd.stamp,
                fixed_order: persist.fixed_order.get().cloned(),
                retired: services.cached.retired(persist.id),
            }),
        }));
        steps.push(Step {
            owner: sink.shuffle.map_or(Owner::Action, |shuffle| Owner::Shuffle(shuffle.layout.id)),
            site: sink.site.clone(),
            partitions: self.rdds[last].node.partitions,
            inputs: vec![Input::Narrow(members.len() - 1)],
            starts: Vec::new(),
            input_order: match sink.shuffle.and_then(|shuffle| shuffle.fixed_order.get()) {
                Some(true) => InputOrder::Needed,
                Some(false) | None => InputOrder::Ignored,
            },
            grain: sink.grain,
            in_lanes: false,
            compute: add(sink.routine),
            cache: None,
        });
        let output = sink.shuffle.map(|shuffle| shuffle.layout);
        let first_barrier = self.first_barrier(&members)?;
        let (mut divisibility, mut kept_whole_by) = (Divisibility::default(), None);
        let has_stub = rdds.iter().any(|rdd| rdd.state.is_stub);
        let mut inputs = steps.iter().flat_map(|step| &step.inputs);
        if first_barrier.is_none() && inputs.any(|input| input.shuffle().is_some()) {
            for at in 0..steps.len() {
                steps[at].in_lanes = works_in_lanes(&steps[at], &steps[..at]);
            }
            let unfilled = self.unfilled_caches(&members, services);
            (divisibility, kept_whole_by) = DivisionSearch::new(&steps, has_stub).finish(&unfilled);
        }
        divisibility.has_stub = has_stub;
        let is_helped =
            |step: &Step| step.cache.as_ref().is_some_and(|it| Some(it.id) == divisibility.helped);
        let helped = steps.iter().position(is_helped);
        let order_varies = self.rdds[last].node.order_varies;
        let pipeline = Pipeline {
            steps,
            routines,
            output,
            order_varies,
            max_result_size,
            first_barrier,
            helped,
        };
        Ok(Stage::new(pipeline, rdds, sink.shuffle.cloned(), divisibility, kept_whole_by))
    }

    /// The positions among a stage's members of the cached RDDs that each task is about to compute
    /// its own partition of.
    fn unfilled_caches(&self, members: &[usize], services: &Services) -> Vec<usize> {
        let (mut reached, mut unfilled) =
            (HashSet::<usize>::from_iter(members.last().copied()), Vec::new());
        for (at, member) in members.iter().enumerate().rev() {
            let rdd = &self.rdds[*member];
            let is_whole = |it: &Arc<Persist>| services.cached.is_whole(it.id, rdd.node.partitions);
            if !reached.contains(member) || rdd.state.persist.as_ref().is_some_and(is_whole) {
                continue;
            }
            unfilled.extend(rdd.state.persist.as_ref().map(|_| at));
            let parents = rdd.state.dependencies.iter();
            let parents = parents.filter(|it| it.kind() == DependencyKind::OneToOne);
            reached.extend(parents.map(|it| self.position(it)));
        }
        unfilled
    }

    /// The position among a stage's members of the first that needs a barrier. Each task must
    /// compute its own partition of such an RDD, or the tasks would not meet.
    fn first_barrier(&self, members: &[usize]) -> Result<Option<usize>> {
        let mut after_barrier = HashSet::new();
        for &member in members {
            let rdd = &self.rdds[member];
            let dependencies = rdd.state.dependencies.iter();
            let mut reads = dependencies
                .filter(|d| d.shuffle().is_none() && after_barrier.contains(&self.position(d)))
                .peekable();
            let follows = reads.peek().is_some();
            if reads.any(|d| d.kind() != DependencyKind::OneToOne) {
                return Err(Error::invalid_input("a barrier stage cannot regroup its partitions")
                    .context(&rdd.node.site)
                    .advice("do that before `barrier`, or after a shuffle or a checkpoint"));
            }
            if follows || rdd.is_barrier() {
                after_barrier.insert(member);
            }
        }
        Ok(members.iter().position(|member| after_barrier.contains(member)))
    }
}
