//! The vertices of one partition, from one round to the next.

use rdd_core::{Data, Key, Partition, Result};
use serde::{Deserialize, Serialize};

use super::program::{Pregel, Round, Vertex};
use crate::exchange::{Inbox, Side, Sparse, opposite, receive};
use crate::index::Roster;
use crate::parts::Part;

/// The vertices of a partition after a round.
///
/// A *full* step has every state. So that a round with few active vertices need not copy them all,
/// any other has only those that have been updated since the last full one.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step<S, M> {
    pub states: Sparse<S>,
    pub outbox: Sparse<M>,
    /// What the vertices have added to the total.
    pub added: f64,
}

/// What a task has to know of its round.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Orders {
    pub round: Round,
    /// The side of the index that the graph's edges start at.
    pub source: Side,
    pub follows_full: bool,
    pub is_full: bool,
}

impl Orders {
    fn vertex<'a, K>(&self, roster: &'a Roster<K>) -> Vertex<'a, K> {
        Vertex {
            id: 0,
            keys: &roster.keys,
            out_degrees: &roster.degrees[self.source],
            in_degrees: &roster.degrees[opposite(self.source)],
            round: self.round,
            added: 0.0,
        }
    }
}

/// The first step, from the roster and the vertices' values.
pub(super) fn start<K: Key, V: Data, E, P: Pregel<K, V, E>>(
    partition: &Partition,
    program: &P,
    orders: &Orders,
) -> Result<Step<P::State, P::Message>> {
    let roster = Part::<Roster<K>>::read(partition, 0)?;
    let mut vertex = orders.vertex(&roster);
    let (mut states, mut outbox) = (Vec::with_capacity(roster.keys.len()), Sparse::new());
    for value in partition.parent::<V>(1, partition.index())?.records() {
        let (state, message) = program.start(&mut vertex, value);
        states.push(state);
        if let Some(message) = message {
            outbox.push(vertex.id as u32, message);
        }
        vertex.id += 1;
    }
    Ok(Step { states: Sparse::dense(states), outbox: outbox.shrunk(), added: vertex.added })
}

/// The next step, from the roster, the last full step, the last step and the messages.
pub(super) fn advance<K: Key, V, E, P: Pregel<K, V, E>>(
    partition: &Partition,
    program: &P,
    orders: &Orders,
) -> Result<Step<P::State, P::Message>> {
    let read = |dependency| Part::<Step<P::State, P::Message>>::read(partition, dependency);
    let (last, parcels, none) = (read(2)?, receive(partition, 3)?, Sparse::new());
    let changes = if orders.follows_full { &none } else { &last.states };
    if parcels.is_empty() && last.outbox.is_empty() && !orders.is_full {
        return Ok(Step { states: changes.clone(), outbox: Sparse::new(), added: 0.0 });
    }
    let roster = Part::<Roster<K>>::read(partition, 0)?;
    let full = if orders.follows_full { last.clone() } else { read(1)? };
    let mut states = States::new(full.states.values(), changes, orders.is_full);

    let (mut vertex, mut outbox) =
        (orders.vertex(&roster), Sparse::with_capacity(last.outbox.len()));
    let inbox = roster.routes.unpack(parcels, |a, b| program.merge(a, b));
    for_each_active(&last.outbox, inbox, |id, received| {
        vertex.id = id as usize;
        if let Some(message) = program.update(&mut vertex, states.get(id), received) {
            outbox.push(id, message);
        }
    });
    Ok(Step { states: states.finish(), outbox: outbox.shrunk(), added: vertex.added })
}

/// Calls `f` for each vertex that has sent or received, in ascending order.
fn for_each_active<M>(
    senders: &Sparse<M>,
    inbox: Inbox<M, impl Fn(M, M) -> M>,
    mut f: impl FnMut(u32, Option<M>),
) {
    let mut next = 0;
    inbox.drain(|receiver, message| {
        while let Some(sender) = senders.id(next).filter(|&sender| sender <= receiver) {
            next += 1;
            if sender < receiver {
                f(sender, None);
            }
        }
        f(receiver, Some(message));
    });
    senders.iter().skip(next).for_each(|(sender, _)| f(sender, None));
}

/// The states of a step in the making.
enum States<'a, S> {
    Full(Vec<S>),
    Changes { full: &'a [S], old: &'a Sparse<S>, copied: usize, new: Sparse<S> },
}

impl<'a, S: Clone> States<'a, S> {
    fn new(full: &'a [S], changes: &'a Sparse<S>, is_full: bool) -> Self {
        if is_full {
            let mut states = full.to_vec();
            changes.iter().for_each(|(id, state)| states[id as usize] = state.clone());
            return Self::Full(states);
        }
        Self::Changes { full, old: changes, copied: 0, new: Sparse::with_capacity(changes.len()) }
    }

    /// The ids that it is called with must ascend.
    #[inline]
    fn get(&mut self, id: u32) -> &mut S {
        match self {
            Self::Full(states) => &mut states[id as usize],
            Self::Changes { full, old, copied, new } => {
                if copy_up_to(id, old, copied, new) != Some(id) {
                    new.push(id, full[id as usize].clone());
                }
                new.last_mut()
            }
        }
    }

    fn finish(self) -> Sparse<S> {
        match self {
            Self::Full(states) => Sparse::dense(states),
            Self::Changes { old, mut copied, mut new, .. } => {
                copy_up_to(u32::MAX, old, &mut copied, &mut new);
                new.shrunk()
            }
        }
    }
}

/// Copies the states that follow the first `copied` ones, up to and with the id `limit`. Returns
/// the last id that it has copied.
fn copy_up_to<S: Clone>(
    limit: u32,
    old: &Sparse<S>,
    copied: &mut usize,
    new: &mut Sparse<S>,
) -> Option<u32> {
    let mut last = None;
    while let Some(id) = old.id(*copied).filter(|&id| id <= limit) {
        new.push(id, old.values()[*copied].clone());
        (last, *copied) = (Some(id), *copied + 1);
    }
    last
}

/// Each key with its state, from the roster, the last full step and the last step.
pub(super) fn results<K: Key, S: Data, M: Data>(
    partition: &Partition,
    follows_full: bool,
) -> Result<Vec<(K, S)>> {
    let keys = &Part::<Roster<K>>::read(partition, 0)?.keys;
    let full = Part::<Step<S, M>>::read(partition, 1)?;
    let mut results =
        Vec::from_iter(keys.iter().cloned().zip(full.states.values().iter().cloned()));
    if !follows_full {
        for (id, state) in Part::<Step<S, M>>::read(partition, 2)?.states.iter() {
            results[id as usize].1 = state.clone();
        }
    }
    Ok(results)
}
