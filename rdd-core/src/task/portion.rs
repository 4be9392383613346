//! What each step of a task computes of a divided partition.

use std::ops::Range;
use std::sync::Arc;

use crate::ShuffleId;
use crate::protocol::{Division, Grain, Input, Maps, Portion, PortionId, Step};

/// One portion, as it is handed from a step to its parents.
pub(crate) struct TaskPortion {
    id: PortionId,
    portion: Portion,
    /// The first portion with the same lanes. The two differ only after the shuffle that is cut.
    first_alike: usize,
    /// For each step, whether that shuffle goes into it.
    is_after_cut: Vec<bool>,
}

impl TaskPortion {
    pub fn new(division: &Division, partition: usize, index: usize, steps: &[Step]) -> Arc<Self> {
        let all = division.portions(partition);
        let portion = all[index].clone();
        let first_alike = all.iter().take_while(|other| other.lanes != portion.lanes).count();
        let (cut, mut is_after_cut) = (portion.cut.as_ref().map(|cut| cut.0), Vec::<bool>::new());
        for step in steps {
            is_after_cut.push(step.inputs.iter().any(|input| match *input {
                Input::Narrow(parent) => is_after_cut[parent],
                Input::Shuffle(layout) => Some(layout.id) == cut,
            }));
        }
        let id = PortionId { division: division.id, index };
        Arc::new(Self { id, portion, first_alike, is_after_cut })
    }

    pub fn id(&self) -> PortionId {
        self.id
    }

    /// Equal for all portions in which this step gives the same records.
    pub fn id_at(&self, step: usize) -> PortionId {
        if self.is_after_cut[step] {
            self.id
        } else {
            PortionId { index: self.first_alike, ..self.id }
        }
    }

    /// Whether `parent` computes only this portion. If not, `reader` picks the lanes from all of it.
    pub fn passes(&self, steps: &[Step], reader: usize, parent: usize) -> bool {
        !matches!(steps[reader].grain, Grain::Key { .. })
            || self.is_after_cut[parent]
            || steps[parent].in_lanes && self.portion.lanes.is_some()
    }

    /// Whether the step could give the portion. It cannot if a checkpoint has hidden the cut.
    pub fn is_within_reach(&self, step: usize) -> bool {
        self.portion.cut.is_none() || self.is_after_cut[step]
    }

    pub fn lanes(&self) -> Option<Range<usize>> {
        self.portion.lanes.clone()
    }

    /// `None` unless this is the shuffle that is cut.
    pub fn maps(&self, shuffle: ShuffleId) -> Option<&Maps> {
        self.portion.cut.as_ref().filter(|cut| cut.0 == shuffle).map(|cut| &cut.1)
    }
}
