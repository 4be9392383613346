//! The executors that are in the cluster, and the scheduler's way to them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use rdd_core::engine::{Bequest, Resource, Services, TaskFailure, TaskReport};
use rdd_core::{ExecutorId, Result, StageId, TaskId};
use rdd_scheduler::{Dispatcher, Launch, Workers};
use rdd_sync::Mutex;

use super::notice::Notice;
use crate::net::Address;
use crate::net::link::Outbox;
use crate::protocol::{Command, StageAttempt, encode};

#[derive(Default)]
pub struct Roster(Mutex<BTreeMap<ExecutorId, RosterEntry>>);

struct RosterEntry {
    outbox: Outbox,
    address: Address,
    /// What its launcher calls it.
    name: Option<String>,
    is_leaving: bool,
}

impl Roster {
    /// Introduces the executor and the others to each other.
    pub fn add(
        &self,
        executor: ExecutorId,
        name: Option<String>,
        address: Address,
        outbox: Outbox,
    ) {
        self.send_to_all(&Command::AddPeer(executor, address.clone()));
        let mut members = self.0.lock();
        for (&peer, member) in members.iter() {
            outbox.send(encode_plain(&Command::AddPeer(peer, member.address.clone())));
        }
        members.insert(executor, RosterEntry { outbox, address, name, is_leaving: false });
    }

    /// Returns its name, and whether it was known to be leaving.
    pub fn remove(&self, executor: ExecutorId) -> (Option<String>, bool) {
        let member = self.0.lock().remove(&executor);
        self.send_to_all(&Command::RemovePeer(executor));
        member.map(|member| (member.name, member.is_leaving)).unwrap_or_default()
    }

    /// Returns its name.
    pub fn mark_leaving(&self, executor: ExecutorId) -> Option<String> {
        let mut members = self.0.lock();
        let member = members.get_mut(&executor)?;
        member.is_leaving = true;
        member.name.clone()
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Tells the executor to exit, after which it counts as lost.
    pub fn dismiss(&self, executor: ExecutorId) {
        if let Some(member) = self.0.lock().get_mut(&executor) {
            member.is_leaving = true;
            member.outbox.say_goodbye();
        }
    }

    fn send(&self, executor: ExecutorId, command: Bytes) {
        if let Some(member) = self.0.lock().get(&executor) {
            member.outbox.send(command);
        }
    }

    fn send_to_all(&self, command: &Command) {
        let command = encode_plain(command);
        for member in self.0.lock().values() {
            member.outbox.send(command.clone());
        }
    }
}

fn encode_plain(command: &Command) -> Bytes {
    encode(command).expect("a command holds only numbers, text and bytes")
}

/// Turns the scheduler's decisions into commands.
pub struct RosterWorkers {
    roster: Arc<Roster>,
    services: Arc<Services>,
    dispatcher: Dispatcher,
    notices: mpsc::Sender<Notice>,
    stages: Mutex<HashMap<StageAttempt, PackedStage>>,
}

struct PackedStage {
    /// An encoded [`Command::AddStage`].
    command: Bytes,
    holders: HashSet<ExecutorId>,
}

impl RosterWorkers {
    pub fn new(
        roster: Arc<Roster>,
        services: Arc<Services>,
        dispatcher: Dispatcher,
        notices: mpsc::Sender<Notice>,
    ) -> Self {
        Self { roster, services, dispatcher, notices, stages: Mutex::default() }
    }

    /// Sends the task's stage to its executor, unless that has it.
    fn send_stage(&self, Launch { info, stage, inputs }: &Launch) -> Result<()> {
        let attempt = StageAttempt::of(info);
        if !self.stages.lock().contains_key(&attempt) {
            // Packing runs users' code, so no lock is held. Calls come one at a time.
            let plan = stage.pack(&self.services)?;
            let inputs = (&**inputs).into();
            let command = encode_plain(&Command::AddStage { attempt, plan, inputs });
            self.stages.lock().insert(attempt, PackedStage { command, holders: HashSet::new() });
        }
        if let Some(packed) = self.stages.lock().get_mut(&attempt)
            && packed.holders.insert(info.executor)
        {
            self.roster.send(info.executor, packed.command.clone());
        }
        Ok(())
    }
}

impl Workers for RosterWorkers {
    fn launch(&self, launch: Launch) {
        let info = launch.info;
        match self.send_stage(&launch) {
            Ok(()) => self.roster.send(info.executor, encode_plain(&Command::Run(info))),
            Err(error) => {
                self.dispatcher
                    .task_ended(info.task, TaskReport::failed(TaskFailure::Failed(error)));
            }
        }
    }

    fn cancel(&self, executor: ExecutorId, task: TaskId) {
        self.roster.send(executor, encode_plain(&Command::Cancel(task)));
    }

    fn recall(&self, executor: ExecutorId, task: TaskId) {
        self.roster.send(executor, encode_plain(&Command::Recall(task)));
    }

    fn inputs_ended(&self, stage: StageId, attempt: u32) {
        let attempt = StageAttempt(stage, attempt);
        let Some(packed) = self.stages.lock().remove(&attempt) else {
            return;
        };
        let command = encode_plain(&Command::RemoveStage(attempt));
        for executor in packed.holders {
            self.roster.send(executor, command.clone());
        }
    }

    fn release(&self, resource: Resource) {
        self.roster.send_to_all(&Command::Release(resource));
    }

    fn bequeath(&self, heir: ExecutorId, bequest: Bequest) {
        self.roster.send(heir, encode_plain(&Command::Inherit(bequest)));
    }

    fn dismiss(&self, executor: ExecutorId) {
        self.roster.dismiss(executor);
    }

    fn resize(&self, executors: usize) {
        let _ = self.notices.send(Notice::Resize(executors));
    }
}
