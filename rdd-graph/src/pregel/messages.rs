//! The way of a round's messages: from the rosters to the blocks, and there along the edges.

use rdd_core::{Broadcast, Data, Dependency, Key, Partition, Result};

use super::Pregel;
use super::steps::Step;
use crate::exchange::{Inbox, Mail, SOURCE, Side, Sparse, TARGET, opposite, post, receive};
use crate::index::{Adjacency, Block, Index, Mirrors, Packer, Roster};
use crate::parts::{GraphLayout, Part, PartRdd};

/// The shuffle that brings each roster the messages that follow from `step`, which its vertices
/// send from these `sides` of their edges.
pub(super) fn deliver<K: Key, V, E: Data, P: Pregel<K, V, E>>(
    (index, layout): (&Index<K, E>, &GraphLayout),
    program: &Broadcast<P>,
    sides: &Broadcast<Vec<Side>>,
    step: &PartRdd<Step<P::State, P::Message>>,
) -> Dependency {
    let mut reading = vec![Dependency::one_to_one(&index.rosters), Dependency::one_to_one(step)];
    reading.extend(index.mirrors.iter().map(Dependency::one_to_one));
    let sides = sides.clone();
    let sent = layout.define(reading, move |partition| {
        let step = Part::<Step<P::State, P::Message>>::read(partition, 1)?;
        to_blocks::<K, _>(partition, &sides, &step.outbox)
    });

    let reading = vec![
        Dependency::one_to_one(&index.blocks),
        Dependency::one_to_one(&index.by_source),
        layout.deliver(&sent.build()),
    ];
    let program = program.clone();
    let arrived = layout.define(reading, move |partition| {
        let program = &*program;
        along_edges(partition, |it, edge| program.along(it, edge), |a, b| program.merge(a, b))
    });
    layout.deliver(&arrived.build())
}

/// Sends each message once to each block in which its vertex has a slot.
fn to_blocks<K: Key, M: Data>(
    partition: &Partition,
    sides: &[Side],
    outbox: &Sparse<M>,
) -> Result<Mail<M>> {
    let mut mail = Vec::new();
    if outbox.is_empty() {
        return Ok(mail);
    }
    let routes = &Part::<Roster<K>>::read(partition, 0)?.routes;
    for &side in sides {
        let lists = if let Some(messages) = outbox.all(routes.vertices) {
            routes.pack_all(side, |id| messages[id].clone())
        } else {
            let mirrors = Part::<Mirrors>::read(partition, 2 + side)?;
            let mut lists = vec![Sparse::new(); partition.count()];
            for (id, message) in outbox.iter() {
                for (block, &position) in mirrors.row(id) {
                    lists[block as usize].push(position, message.clone());
                }
            }
            lists
        };
        post(&mut mail, partition.index(), side, lists);
    }
    Ok(mail)
}

/// Passes messages along the edges of a block, and merges those for the same slot.
fn along_edges<E: Data, M: Data>(
    partition: &Partition,
    along: impl Fn(&M, &E) -> Option<M>,
    merge: impl Fn(M, M) -> M,
) -> Result<Mail<M>> {
    let (parcels, mut mail) = (receive::<M>(partition, 2)?, Vec::new());
    if parcels.is_empty() {
        return Ok(mail);
    }
    let block = Part::<Block<E>>::read(partition, 0)?;
    for from in [SOURCE, TARGET] {
        let (sent, to) = (block.slots[from].unpack(from, &parcels), opposite(from));
        if sent.is_empty() {
            continue;
        }
        // If most slots have a message, it is cheaper for each receiver to merge its own.
        let senders = block.slots[from].count();
        let gathers = sent.len() > senders / 2;
        let by_source;
        let rows = if (if gathers { to } else { from }) == TARGET {
            &block.by_target
        } else {
            by_source = Part::<Adjacency<E>>::read(partition, 1)?;
            &*by_source
        };
        let (receivers, mut packer) = (block.slots[to].count(), block.slots[to].packer());
        if let Some(sent) = sent.all(senders) {
            gather(rows, |end, edge| along(&sent[end], edge), &merge, &mut packer);
        } else if gathers {
            let sent = sent.by_id(senders);
            gather(rows, |end, edge| along(sent[end].as_ref()?, edge), &merge, &mut packer);
        } else {
            let mut inbox = Inbox::new(receivers, &merge);
            for (slot, message) in sent.iter() {
                for (end, edge) in rows.row(slot) {
                    if let Some(message) = along(message, edge) {
                        inbox.add(end, message);
                    }
                }
            }
            inbox.drain(|slot, merged| packer.push(slot, merged));
        }
        packer.post(&mut mail, partition.index(), to);
    }
    Ok(mail)
}

/// Merges what arrives at each row from its ends.
fn gather<E: Data, M: Data>(
    rows: &Adjacency<E>,
    arrive: impl Fn(usize, &E) -> Option<M>,
    merge: impl Fn(M, M) -> M,
    packer: &mut Packer<M>,
) {
    for slot in 0..rows.count() as u32 {
        let arrived = rows.row(slot).filter_map(|(end, edge)| arrive(end as usize, edge));
        if let Some(merged) = arrived.reduce(&merge) {
            packer.push(slot, merged);
        }
    }
}
