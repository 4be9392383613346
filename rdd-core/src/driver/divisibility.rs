//! Works out which partitions of a stage several tasks could compute, without the rest of the
//! stage being able to tell.

use crate::CallSite;
use crate::protocol::{
    Cut, Divisibility, Divisible, DivisibleCache, DivisibleShuffle, Grain, Input, Step,
};

/// The steps of one stage, parents first.
pub(super) struct DivisionSearch<'a> {
    steps: &'a [Step],
    /// How many steps read each.
    readers: Vec<usize>,
    /// A stub stands for steps that may read any other, and a later plan may have those.
    has_stub: bool,
    /// The first operator that was found to need whole partitions.
    obstacle: Option<&'a CallSite>,
}

/// How a step is reached from the end of its chain.
#[derive(Clone, Copy)]
struct Way {
    step: usize,
    /// The stage's number for the step's first partition.
    first: usize,
    needs_order: bool,
    is_through_cache: bool,
}

/// Whether a step can compute some of its lanes for about their share of the work.
pub(super) fn works_in_lanes(step: &Step, earlier: &[Step]) -> bool {
    let is_sound = |input: &Input| match *input {
        Input::Narrow(parent) => earlier[parent].in_lanes || earlier[parent].cache.is_some(),
        Input::Shuffle(_) => true,
    };
    step.cache.is_none()
        && match (step.grain, &step.inputs[..]) {
            (Grain::Record, &[Input::Narrow(parent)]) => earlier[parent].in_lanes,
            (Grain::Key { .. }, inputs) => inputs.iter().all(is_sound),
            _ => false,
        }
}

impl<'a> DivisionSearch<'a> {
    pub fn new(steps: &'a [Step], has_stub: bool) -> Self {
        let mut readers = vec![0; steps.len()];
        steps.iter().flat_map(Step::parents).for_each(|parent| readers[parent] += 1);
        Self { steps, readers, has_stub, obstacle: None }
    }

    /// Also gives the operator that keeps the stage's partitions whole, if one does. Tasks help to
    /// fill the last of the caches that are `unfilled`.
    pub fn finish(mut self, unfilled: &[usize]) -> (Divisibility, Option<CallSite>) {
        let (last, mut found) = (self.steps.len() - 1, Divisibility::default());
        found.own = self.parts_of(last, false);
        let obstacle = self.obstacle.take();
        for (at, step) in self.steps.iter().enumerate() {
            // Another process could take its portions only encoded, which may change the records.
            let Some(cache) = step.cache.as_ref().filter(|it| !it.is_lossless()) else { continue };
            let version = (cache.stamp, cache.fixed_order.is_some());
            let parts = self.parts_of(at, version.1);
            if parts.iter().any(|part| !part.shuffles.is_empty()) && unfilled.contains(&at) {
                found.helped = Some(cache.id);
            }
            if !parts.is_empty() {
                found.caches.push(DivisibleCache { id: cache.id, version, parts });
            }
        }
        let obstacle = obstacle.filter(|_| found.helped.is_none()).cloned();
        (found, obstacle)
    }

    /// Follows record-wise operators from `root` to those that read shuffles.
    fn parts_of(&mut self, root: usize, needs_order: bool) -> Vec<Divisible> {
        let keeps_order = self.steps[root].grain != Grain::RecordInOrder;
        let mut pending = vec![Way { step: root, first: 0, needs_order, is_through_cache: false }];
        let mut parts = Vec::new();
        while let Some(mut way) = pending.pop() {
            let step = &self.steps[way.step];
            if way.step != root && step.cache.is_some() {
                // Each cache of a long chain would otherwise walk all of it.
                if root + 1 < self.steps.len() {
                    continue;
                }
                way.is_through_cache = true;
            }
            let needs_order = step.input_order.is_needed(way.needs_order);
            let shuffles = match (step.grain, &step.inputs[..]) {
                (Grain::Record | Grain::RecordInOrder, &[Input::Narrow(step)]) => {
                    pending.push(Way { step, needs_order, ..way });
                    continue;
                }
                (Grain::Union, _) => {
                    let parents = step.parents().rev().zip(step.starts.iter().rev());
                    let parents = parents.filter(|&(parent, _)| self.steps[parent].partitions > 0);
                    pending.extend(parents.map(|(step, start)| Way {
                        step,
                        first: way.first + start,
                        needs_order,
                        ..way
                    }));
                    continue;
                }
                (Grain::Key { .. }, _) => self.keyed_shuffles(way).unwrap_or_default(),
                (Grain::Record | Grain::KeyRange, [Input::Shuffle(layout)]) if keeps_order => {
                    let cut = if step.grain == Grain::Record { Cut::Freely } else { Cut::Never };
                    vec![DivisibleShuffle { id: layout.id, lanes: layout.lanes, cut }]
                }
                (Grain::Partition, [_, ..]) => {
                    self.obstacle.get_or_insert(&step.site);
                    continue;
                }
                _ => continue,
            };
            let shuffles = if way.is_through_cache { Vec::new() } else { shuffles };
            parts.push(Divisible { partitions: way.first..way.first + step.partitions, shuffles });
        }
        parts
    }

    /// The shuffles under a keyed operator. `None` if each portion would have to compute the whole
    /// partition of some parent.
    fn keyed_shuffles(&self, top: Way) -> Option<Vec<DivisibleShuffle>> {
        // Each with whether all operators after it take its records one by one.
        let (mut pending, mut shuffles) = (vec![(top.step, !top.needs_order)], Vec::new());
        let mut seen = foldhash::HashSet::default();
        while let Some((at, is_linear)) = pending.pop() {
            let step = &self.steps[at];
            for (side, input) in step.inputs.iter().enumerate() {
                let cut = match step.grain {
                    _ if !is_linear => Cut::Never,
                    Grain::Key { cuts, .. } => cuts[side],
                    _ => Cut::Freely,
                };
                match *input {
                    Input::Shuffle(layout) => {
                        shuffles.push(DivisibleShuffle { id: layout.id, lanes: layout.lanes, cut });
                    }
                    Input::Narrow(parent) if self.steps[parent].cache.is_some() => {}
                    Input::Narrow(parent) if self.is_cheap_in_part(parent) => {
                        let has_one_reader = self.readers[parent] == 1 && !self.has_stub;
                        let is_linear = cut == Cut::Freely && has_one_reader;
                        pending.extend(seen.insert(parent).then_some((parent, is_linear)));
                    }
                    Input::Narrow(_) => return None,
                }
            }
        }
        Some(shuffles)
    }

    /// One that only passes a shuffle on runs no code of the user's, so each portion may read it.
    fn is_cheap_in_part(&self, step: usize) -> bool {
        let step = &self.steps[step];
        step.in_lanes
            || matches!((step.grain, &step.inputs[..]), (Grain::Record, [Input::Shuffle(_)]))
    }
}
