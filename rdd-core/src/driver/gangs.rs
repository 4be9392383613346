//! Where the tasks of a barrier stage meet. It lives on the driver, and tasks ask it by request.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use rdd_sync::{Condvar, Mutex};

use crate::protocol::{GangId, GangMember};
use crate::{Error, ErrorKind, Result};

/// A task that has waited this long is told to ask again, so that it notices cancellation.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Gangs {
    gangs: Mutex<HashMap<GangId, Gang>>,
    changed: Condvar,
}

#[derive(Default)]
struct Gang {
    size: usize,
    /// How many meetings are complete.
    meetings: u64,
    /// The messages of the meeting that is under way, by partition.
    arrived: HashMap<usize, Bytes>,
    /// Those of the meeting before. No task can be further behind.
    previous: Vec<Bytes>,
    /// A task that has ended, and so will come to no more meetings.
    left: Option<usize>,
}

impl Gangs {
    pub fn form(&self, id: GangId, size: usize) {
        self.gangs.lock().insert(id, Gang { size, ..Gang::default() });
    }

    pub fn disband(&self, id: GangId) {
        self.gangs.lock().remove(&id);
    }

    pub fn leave(&self, member: GangMember) {
        if let Some(gang) = self.gangs.lock().get_mut(&member.gang) {
            gang.left.get_or_insert(member.partition);
        }
        self.changed.notify_all();
    }

    /// All messages of a meeting, or `None` if the task must ask again. It need not repeat its
    /// own message then.
    pub fn meet(
        &self,
        member: GangMember,
        meeting: u64,
        message: Option<Bytes>,
    ) -> Result<Option<Vec<Bytes>>> {
        let mut gangs = self.gangs.lock();
        if let Some((gang, message)) = gangs.get_mut(&member.gang).zip(message)
            && gang.arrive(member.partition, meeting, message)
        {
            self.changed.notify_all();
        }
        // The tasks of a gang that is disbanded are being cancelled, and only wait for that.
        let must_wait = |gangs: &mut HashMap<_, Gang>| {
            gangs
                .get(&member.gang)
                .is_none_or(|gang| gang.meetings == meeting && gang.left.is_none())
        };
        let gangs = self.changed.wait_while(gangs, Some(PATIENCE), must_wait);
        gangs.get(&member.gang).map_or(Ok(None), |gang| gang.outcome(meeting))
    }
}

impl Gang {
    /// Returns whether this completes the meeting.
    fn arrive(&mut self, partition: usize, meeting: u64, message: Bytes) -> bool {
        if meeting == self.meetings {
            self.arrived.insert(partition, message);
        }
        let is_complete = self.arrived.len() == self.size;
        if is_complete {
            self.previous = (0..self.size).filter_map(|task| self.arrived.remove(&task)).collect();
            self.meetings += 1;
        }
        is_complete
    }

    fn outcome(&self, meeting: u64) -> Result<Option<Vec<Bytes>>> {
        match (self.meetings.checked_sub(meeting), self.left) {
            (Some(1), _) => Ok(Some(self.previous.clone())),
            (Some(0), None) => Ok(None),
            (Some(0), Some(partition)) => Err(Error::invalid_input(format!(
                "the task for partition {partition} ended without reaching this barrier"
            ))
            .advice("have every task call `barrier` and `all_gather` equally often")),
            _ => Err(Error::new(
                ErrorKind::Io,
                "the task started over after its stage had passed a barrier",
            )),
        }
    }
}
