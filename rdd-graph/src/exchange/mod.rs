//! The values that a round moves between vertices and edges. They travel without their keys: both
//! ends have agreed on a list of vertices, and a value's position in it says whose it is.

mod inbox;
mod sparse;

use rdd_core::{Data, Partition, Result};
use serde::{Deserialize, Serialize};

use crate::parts::Part;
pub(crate) use inbox::Inbox;
pub(crate) use sparse::Sparse;

/// One end of an edge. It indexes the pairs of arrays that an index keeps.
pub(crate) type Side = usize;
pub(crate) const SOURCE: Side = 0;
pub(crate) const TARGET: Side = 1;

pub(crate) fn opposite(side: Side) -> Side {
    1 - side
}

/// All that one partition tells another about the vertices at one end of their edges.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parcel<T> {
    pub from: usize,
    pub side: Side,
    pub values: Sparse<T>,
}

/// Parcels with the numbers of the partitions that they go to.
pub(crate) type Mail<T> = Vec<(u32, Part<Parcel<T>>)>;

/// Adds a parcel for each partition that has values in `lists`.
pub(crate) fn post<T: 'static>(mail: &mut Mail<T>, from: usize, side: Side, lists: Vec<Sparse<T>>) {
    for (to, values) in (0..).zip(lists) {
        if !values.is_empty() {
            mail.push((to, Part::new(Parcel { from, side, values: values.shrunk() })));
        }
    }
}

/// The parcels for this partition, in the order of their senders.
pub(crate) fn receive<T: Data>(
    partition: &Partition,
    dependency: usize,
) -> Result<Vec<Part<Parcel<T>>>> {
    let mut parcels = Vec::new();
    for batch in partition.shuffled::<u32, Part<Parcel<T>>>(dependency)? {
        for (_, parcel) in batch? {
            parcels.push(parcel);
        }
    }
    Ok(parcels)
}
