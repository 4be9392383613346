//! Has executors pass large values on to each other, so that the driver sends each only a few times
//! however many executors there are.

use std::collections::HashMap;

use rdd_sync::Mutex;

use crate::protocol::Peer;
use crate::{ExecutorId, ValueId};

/// How many executors each process gives a value to.
const FAN_OUT: usize = 2;

/// For each value, the processes that have it or will, with how many each has been assigned.
#[derive(Default)]
pub(super) struct Couriers(Mutex<HashMap<ValueId, Vec<(Peer, usize)>>>);

impl Couriers {
    /// Whom `asker` should fetch the value from: one that asked before it, so nobody waits in a ring.
    pub fn assign(&self, id: ValueId, asker: ExecutorId) -> Peer {
        let mut all = self.0.lock();
        let couriers = all.entry(id).or_insert_with(|| vec![(Peer::Driver, 0)]);
        let asker = Peer::Executor(asker);
        if couriers.iter().any(|&(courier, _)| courier == asker) {
            return Peer::Driver;
        }
        let free = couriers.iter_mut().find(|(_, assigned)| *assigned < FAN_OUT);
        let source = free.map_or(Peer::Driver, |(courier, assigned)| {
            *assigned += 1;
            *courier
        });
        couriers.push((asker, 0));
        source
    }

    pub fn forget(&self, id: ValueId) {
        self.0.lock().remove(&id);
    }

    pub fn forget_executor(&self, executor: ExecutorId) {
        for couriers in self.0.lock().values_mut() {
            couriers.retain(|&(courier, _)| courier != Peer::Executor(executor));
        }
    }
}
