//! Sends the lists to the owners of their vertices, and finds the triangles there.
//!
//! A list travels once to each partition that owns some of its vertices, however many those are.
//! It is written as its own vertex, its length, and its entries. An entry is twice a name, plus one
//! if there are edges both ways.

use std::ops::AddAssign;

use rdd_codec::{Compression, decode_block, encode_block};
use rdd_core::{Batches, Bytes, Partition, Result, TaskContext};
use serde::{Deserialize, Serialize};

use super::lists::{Lists, Naming, VertexName};
use crate::index::Dictionary;
use crate::parts::Part;

/// What has been found of one vertex.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub neighbours: u64,
    pub triangles: u64,
    /// The directed edges that lie opposite it in its triangles.
    pub opposite_edges: u64,
}

/// The partition and the id of a vertex, and something to add to its tally.
pub(super) type Finding = (u32, (u32, Tally));

impl Tally {
    fn add_triangle(&mut self, opposite_edges: u8) {
        self.triangles += 1;
        self.opposite_edges += u64::from(opposite_edges);
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.neighbours += other.neighbours;
        self.triangles += other.triangles;
        self.opposite_edges += other.opposite_edges;
    }
}

/// Parcels of lists for each partition, about `buffered` numbers at a time.
pub(super) fn send(partition: &Partition, buffered: usize) -> Result<Batches<(u32, Bytes)>> {
    let (lists, naming) = (Part::<Lists>::read(partition, 0)?, Naming::of(partition));
    let (here, mut ids) = (partition.index(), 0..lists.rows.count() as u32);
    let mut last_sent = vec![u32::MAX; partition.count()];
    Ok(Batches::from_fn(move |_| {
        let (mut parcels, mut total) = (vec![Vec::new(); last_sent.len()], 0);
        let mut entries = Vec::new();
        while total < buffered
            && let Some(id) = ids.next()
        {
            entries.clear();
            entries.extend(lists.rows.row(id).map(|(end, &directions)| {
                2 * lists.names[end as usize] + u64::from(directions - 1)
            }));
            for entry in entries.iter().filter(|_| entries.len() > 1) {
                let owner = naming.owner(entry / 2);
                if std::mem::replace(&mut last_sent[owner], id) != id {
                    parcels[owner].extend([naming.name(here, id), entries.len() as u64]);
                    parcels[owner].extend(&entries);
                    total += 2 + entries.len();
                }
            }
        }
        let parcels = (0..).zip(parcels).filter(|(_, numbers)| !numbers.is_empty());
        let encoded =
            parcels.map(|(to, numbers)| Ok((to, encode_block(&numbers, Compression::IfItPays)?)));
        (total > 0).then(|| encoded.collect()).transpose()
    }))
}

/// What follows from a partition's own lists, and the parcels that it has got.
pub(super) fn find(partition: &Partition, room: u64) -> Result<Batches<Finding>> {
    let room = partition.task().reserve(room);
    let mut counter = Counter::new(partition)?;
    let mut parcels = partition.shuffled::<u32, Bytes>(1)?.records();
    let mut is_done = false;
    Ok(Batches::from_fn(move |_| {
        let _held = &room;
        let mut findings = Vec::new();
        while findings.is_empty() && !is_done {
            is_done = match parcels.next() {
                Some((_, parcel)) => {
                    counter.take(&decode_block(&parcel)?, &mut findings).map(|()| false)?
                }
                None => {
                    findings = counter.findings();
                    true
                }
            };
        }
        Ok((!findings.is_empty()).then_some(findings))
    }))
}

/// A triangle's first corner sends its list, and its second is a vertex of this partition.
struct Counter {
    task: TaskContext,
    here: usize,
    naming: Naming,
    lists: Part<Lists>,
    positions: Dictionary<VertexName>,
    /// For each name of `lists`, in how many directions it has an edge with the first corner.
    marks: Vec<u8>,
    seconds: Vec<Tally>,
    thirds: Vec<Tally>,
}

impl Counter {
    fn new(partition: &Partition) -> Result<Self> {
        let (lists, mut positions) = (Part::<Lists>::read(partition, 0)?, Dictionary::new());
        positions.number(&lists.names, |name| name, &mut Vec::new());
        let mut seconds = vec![Tally::default(); lists.rows.count()];
        let mut thirds = vec![Tally::default(); lists.names.len()];
        for (id, second) in (0..).zip(&mut seconds) {
            for (end, _) in lists.rows.row(id) {
                second.neighbours += 1;
                thirds[end as usize].neighbours += 1;
            }
        }
        let (task, here) = (partition.task().clone(), partition.index());
        let (naming, marks) = (Naming::of(partition), vec![0; lists.names.len()]);
        Ok(Self { task, here, naming, lists, positions, marks, seconds, thirds })
    }

    /// Counts the triangles of a parcel's lists, and reports their first corners.
    fn take(&mut self, parcel: &[u64], findings: &mut Vec<Finding>) -> Result<()> {
        let positions = self.positions.look_up(&Vec::from_iter(parcel.iter().map(|it| it / 2)));
        let mut start = 0;
        while let [first, length, ..] = parcel[start..] {
            self.task.check_cancelled()?;
            let list = start + 2..start + 2 + length as usize;
            start = list.end;
            let (entries, positions) = (&parcel[list.clone()], &positions[list]);
            self.mark(entries, positions, directions);
            let tally = self.count(entries);
            self.mark(entries, positions, |_| 0);
            findings.extend((tally.triangles > 0).then(|| self.finding(first, tally)));
        }
        Ok(())
    }

    fn mark(&mut self, entries: &[u64], positions: &[u32], mark: impl Fn(u64) -> u8) {
        for (&entry, &position) in entries.iter().zip(positions) {
            if let Some(place) = self.marks.get_mut(position as usize) {
                *place = mark(entry);
            }
        }
    }

    /// The tally of the first corner, whose list is marked.
    fn count(&mut self, entries: &[u64]) -> Tally {
        let mut first = Tally::default();
        for &entry in entries.iter().filter(|&entry| self.naming.owner(entry / 2) == self.here) {
            let (id, mut second) = (self.naming.id(entry / 2), Tally::default());
            for (third, &second_to_third) in self.lists.rows.row(id) {
                let first_to_third = self.marks[third as usize];
                if first_to_third > 0 {
                    first.add_triangle(second_to_third);
                    second.add_triangle(first_to_third);
                    self.thirds[third as usize].add_triangle(directions(entry));
                }
            }
            if second.triangles > 0 {
                self.seconds[id as usize] += second;
            }
        }
        first
    }

    fn findings(&self) -> Vec<Finding> {
        let seconds = (0..).zip(&self.seconds).map(|(id, &tally)| (self.here as u32, (id, tally)));
        let thirds = self.lists.names.iter().zip(&self.thirds);
        Vec::from_iter(seconds.chain(thirds.map(|(&name, &tally)| self.finding(name, tally))))
    }

    fn finding(&self, name: VertexName, tally: Tally) -> Finding {
        (self.naming.owner(name) as u32, (self.naming.id(name), tally))
    }
}

fn directions(entry: u64) -> u8 {
    1 + (entry % 2) as u8
}
