//! Plans rounds: which of their stages are needed, and which wait for which.

use std::collections::BTreeSet;
use std::sync::Arc;

use rdd_core::engine::{CacheRead, Divisibility, RoundEnd};
use rdd_core::{Error, JobId, ShuffleId, StageId};

use super::stages::StageState;
use super::{Command, Machine, RoundOutline, RoundStage, StageOutline};

/// A round's stages, parents first.
///
/// Rounds share stages but not the edges between them: a checkpoint that was stored in the
/// meantime gives a later round another way to the same shuffle.
pub struct RoundState {
    pub nodes: Vec<StageNode>,
    pub earlier_reads: Arc<BTreeSet<CacheRead>>,
}

/// A stage as one round sees it.
pub struct StageNode {
    pub stage: StageId,
    pub parents: Vec<StageId>,
    /// Positions in the round.
    pub children: Vec<usize>,
    pub incomplete_parents: usize,
    pub divisibility: Arc<Divisibility>,
    /// Whether the round has been told that this stage ran or was skipped.
    pub announced: bool,
}

impl Machine {
    pub(super) fn start_round(&mut self, outline: RoundOutline) {
        let job = outline.job;
        if let Some(error) = &self.outage {
            return self.commands.push(Command::Finish(job, RoundEnd::Failed(error.clone())));
        }
        let mut nodes: Vec<StageNode> = Vec::with_capacity(outline.stages.len());
        for (position, stage_outline) in outline.stages.iter().enumerate() {
            let stage = self.find_or_add_stage(stage_outline, &outline.partitions);
            self.stage_mut(stage).users.insert(job, position);
            let parents: Vec<_> =
                stage_outline.parents.iter().map(|id| self.shuffles[id]).collect();
            let mut incomplete_parents = 0;
            for parent in &parents {
                let parent = &self.stages[parent];
                nodes[parent.users[&job]].children.push(position);
                incomplete_parents += usize::from(!parent.is_complete());
            }
            let (children, divisibility) = (Vec::new(), stage_outline.divisibility.clone());
            nodes.push(StageNode {
                stage,
                parents,
                children,
                incomplete_parents,
                divisibility,
                announced: false,
            });
        }
        let needed = self.needed_stages(&nodes);
        for (position, (node, needed)) in nodes.iter_mut().zip(needed).enumerate() {
            if needed {
                self.need_stage(node.stage, job);
            } else {
                node.announced = true;
                self.commands.push(Command::SkipStage(RoundStage { job, position }, node.stage));
            }
        }
        self.rounds.insert(job, RoundState { nodes, earlier_reads: outline.earlier_reads });
        self.check_new_round(job);
    }

    /// The result stage is needed, and so is every incomplete parent of a needed stage.
    fn needed_stages(&self, nodes: &[StageNode]) -> Vec<bool> {
        let mut needed = vec![false; nodes.len()];
        for (position, node) in nodes.iter().enumerate().rev() {
            let is_result = position + 1 == nodes.len();
            let has_needed_child = node.children.iter().any(|&child| needed[child]);
            needed[position] =
                is_result || (has_needed_child && !self.stages[&node.stage].is_complete());
        }
        needed
    }

    fn find_or_add_stage(
        &mut self,
        outline: &StageOutline,
        result_partitions: &[usize],
    ) -> StageId {
        if let Some(&id) = outline.shuffle.and_then(|shuffle| self.shuffles.get(&shuffle)) {
            if outline.stamp > self.stages[&id].stamp {
                self.restart_users(id);
                self.stage_mut(id).void_outputs(outline.stamp);
            }
            return id;
        }
        let id = StageId(self.next_stage);
        self.next_stage += 1;
        self.stages.insert(id, StageState::new(id, outline, result_partitions));
        self.shuffles.extend(outline.shuffle.map(|shuffle| (shuffle, id)));
        id
    }

    /// Ends every round that has this stage, so that its job starts over.
    pub(super) fn restart_users(&mut self, id: StageId) {
        let jobs: Vec<_> = self.stages[&id].users.keys().copied().collect();
        for job in jobs {
            self.end_round(job, RoundEnd::InputChanged);
        }
    }

    /// Ends a round, if it is running. Stages that other rounds need go on.
    pub(super) fn end_round(&mut self, job: JobId, end: RoundEnd) {
        let Some(round) = self.rounds.remove(&job) else {
            return;
        };
        for StageNode { stage: id, .. } in round.nodes {
            let stage = self.stage_mut(id);
            stage.users.remove(&job);
            stage.needed_by.remove(&job);
            if stage.attempt.as_ref().is_some_and(|attempt| attempt.member.job == job) {
                self.end_attempt(id, Some(why_attempts_end(&end)));
            }
            if self.stages[&id].needed_by.is_empty() {
                self.cancel_tasks(id);
                self.stage_mut(id).work = None;
                self.remove_stage_if_unused(id);
            } else {
                self.unsettled.push_back(id);
            }
        }
        self.commands.push(Command::Finish(job, end));
    }

    pub(super) fn release_shuffle(&mut self, shuffle: ShuffleId) {
        if let Some(&id) = self.shuffles.get(&shuffle) {
            self.stage_mut(id).retained = false;
            self.remove_stage_if_unused(id);
        }
    }

    fn remove_stage_if_unused(&mut self, id: StageId) {
        let stage = &self.stages[&id];
        if stage.users.is_empty() && !stage.retained {
            if let Some(shuffle) = stage.shuffle {
                self.shuffles.remove(&shuffle);
            }
            self.stages.remove(&id);
        }
    }

    pub(super) fn node_mut(&mut self, member: RoundStage) -> &mut StageNode {
        let round = self.rounds.get_mut(&member.job).expect("stages name only running rounds");
        &mut round.nodes[member.position]
    }

    /// The stages that read this one, in all rounds.
    pub(super) fn readers(&self, id: StageId) -> Vec<RoundStage> {
        let in_round = |RoundStage { job, position }| {
            let children = &self.rounds[&job].nodes[position].children;
            children.iter().map(move |&position| RoundStage { job, position })
        };
        let stage = &self.stages[&id];
        stage.users.keys().flat_map(|&job| in_round(stage.member(job))).collect()
    }
}

fn why_attempts_end(end: &RoundEnd) -> Error {
    match end {
        RoundEnd::Done => Error::other("its job finished without it"),
        RoundEnd::Failed(error) => error.clone(),
        RoundEnd::BeyondPlan => Error::other("its job plans again, to make what was lost"),
        RoundEnd::InputChanged => Error::other("its job starts over, because its input changed"),
    }
}
