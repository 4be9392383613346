//! What a driver and an executor say to each other on their control stream.
//!
//! Each first sends the hash of its executable, and reads no further unless the two are equal.
//! The driver then sends a [`Setup`] and the executor answers with a `Result<Profile>`. From there
//! on [`Command`]s flow one way, [`Report`]s the other, and heartbeats both ways.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use rdd_core::engine::{
    Bequest, CacheId, Division, MapLocation, Receipt, Resource, StageInputs, TaskReport,
};
use rdd_core::events::TaskInfo;
use rdd_core::{Error, ExecutorId, Result, ShuffleId, StageId, TaskId};
use serde::{Deserialize, Serialize};

use crate::net::Address;
use crate::secret::hex;

/// How an executor is to work. It takes nothing from its own builder, which may be that of
/// another context.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub executor: ExecutorId,
    /// From `Backends::pack`; storage keys are among it.
    pub backends: Bytes,
    pub cores: Option<usize>,
    pub memory: Option<u64>,
    pub scratch_dir: Option<PathBuf>,
    pub timeout: Duration,
    pub grace: Duration,
}

/// An executor that is ready for tasks.
#[derive(Serialize, Deserialize)]
pub struct Profile {
    /// What its launcher calls it.
    pub name: Option<String>,
    pub host: String,
    pub cores: usize,
    pub memory: u64,
    /// Where other executors fetch from it.
    pub address: Address,
}

/// One attempt at a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StageAttempt(pub StageId, pub u32);

impl StageAttempt {
    pub fn of(task: &TaskInfo) -> Self {
        Self(task.stage, task.stage_attempt)
    }
}

/// [`StageInputs`], with nothing shared.
#[derive(Default, Serialize, Deserialize)]
pub struct Inputs {
    shuffles: Vec<(ShuffleId, Vec<MapLocation>)>,
    division: Division,
    caches: Vec<(CacheId, Division)>,
    merged: Vec<bool>,
}

impl From<&StageInputs> for Inputs {
    fn from(StageInputs { shuffles, division, caches, merged }: &StageInputs) -> Self {
        Self {
            shuffles: shuffles.iter().map(|(&id, maps)| (id, maps.to_vec())).collect(),
            division: Division::clone(division),
            caches: caches.iter().map(|(&id, division)| (id, Division::clone(division))).collect(),
            merged: merged.clone(),
        }
    }
}

impl From<Inputs> for StageInputs {
    fn from(Inputs { shuffles, division, caches, merged }: Inputs) -> Self {
        Self {
            shuffles: shuffles.into_iter().map(|(id, maps)| (id, maps.into())).collect(),
            division: division.into(),
            caches: caches.into_iter().map(|(id, division)| (id, division.into())).collect(),
            merged,
        }
    }
}

/// From the driver to an executor, which obeys them in order.
#[derive(Serialize, Deserialize)]
pub enum Command {
    /// Comes before the executor's first task of that attempt, and again if its inputs move.
    AddStage {
        attempt: StageAttempt,
        plan: Bytes,
        inputs: Inputs,
    },
    RemoveStage(StageAttempt),
    Run(TaskInfo),
    Cancel(TaskId),
    /// If the task has not begun, it reports that it was recalled.
    Recall(TaskId),
    Release(Resource),
    AddPeer(ExecutorId, Address),
    RemovePeer(ExecutorId),
    Inherit(Bequest),
}

/// From an executor to the driver.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// Once for each [`Command::Run`].
    Task(TaskId, Box<TaskReport>),
    /// Once for each [`Command::Inherit`].
    Inherited(Receipt),
    /// It has got SIGTERM, and waits to be dismissed.
    Leaving,
}

pub fn encode(message: &impl Serialize) -> Result<Bytes> {
    Ok(rdd_codec::to_vec(message)?.into())
}

/// Fails unless both processes run the same executable, as a task names places in its code.
pub fn check_builds(driver: &[u8], executor: &[u8]) -> Result<()> {
    if driver == executor {
        return Ok(());
    }
    let short =
        |build: &[u8]| build.try_into().map_or("unknown".into(), |id| hex(id)[..12].to_owned());
    Err(Error::invalid_input(format!(
        "the executor is another build ({}) than the driver ({})",
        short(executor),
        short(driver)
    ))
    .advice("run a copy of the very same executable everywhere"))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;
    use rdd_core::engine::TaskFailure;
    use serde::de::DeserializeOwned;

    use super::*;

    /// Decodes the message with bytes changed, and cut short, which must never panic.
    fn damage<T: Serialize + DeserializeOwned>(message: &T) {
        let whole = encode(message).unwrap();
        assert_eq!(encode(&rdd_codec::from_slice::<T>(&whole).unwrap()).unwrap(), whole);
        let mut random = Pcg64::seed_from_u64(4);
        for _ in 0..2000 {
            let mut bytes = whole.to_vec();
            for _ in 0..random.random_range(1..8) {
                bytes[random.random_range(0..whole.len())] = random.random();
            }
            let _ = rdd_codec::from_slice::<T>(&bytes);
            assert!(
                rdd_codec::from_slice::<T>(&whole[..random.random_range(0..whole.len())]).is_err()
            );
        }
    }

    #[test]
    fn damaged_messages_cause_no_panic() {
        let (executor, task) = (ExecutorId(1), TaskId(2));
        let (bytes, address) = (Bytes::from_static(b"bytes"), Address::parse("host:1").unwrap());
        let shuffles =
            vec![(ShuffleId(3), vec![MapLocation { task, executor: Some(executor) }; 5])];
        damage(&Command::AddStage {
            attempt: StageAttempt(StageId(4), 5),
            plan: bytes.clone(),
            inputs: Inputs { shuffles, ..Inputs::default() },
        });
        damage(&Command::Run(TaskInfo::default()));
        damage(&Report::Task(
            task,
            TaskReport::failed(TaskFailure::Failed(Error::other("no"))).into(),
        ));
        damage(&Profile { name: None, host: "host".into(), cores: 1, memory: 2, address });
        damage(&Setup {
            executor,
            backends: bytes,
            cores: Some(1),
            memory: None,
            scratch_dir: Some("scratch".into()),
            timeout: Duration::MAX,
            grace: Duration::ZERO,
        });
    }
}
