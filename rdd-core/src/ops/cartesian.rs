//! Pairs every record of one RDD with every record of another.

use std::mem::needs_drop;
use std::sync::Arc;

use super::NodeSpec;
use crate::batches::MAX_BATCH;
use crate::task::{Reservation, routine};
use crate::{Batches, CallSite, Dependency, Partition, Rdd, Result};

impl<T: Send + 'static> Rdd<T> {
    /// Every pair of a record of this RDD and one of `other`, in one partition for every pair of
    /// partitions. Each input partition is computed several times unless it is cached.
    ///
    /// A task keeps its partition of `other` if the budget allows, and else reads it again for each
    /// record of this RDD. It cannot measure the heap that records own, and counts 256 bytes for
    /// each, so put the RDD with the larger records on the left.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.range(1..3, 1).cartesian(&ctx.parallelize(['a', 'b'], 1));
    /// assert_eq!(pairs.collect()?, [(1, 'a'), (1, 'b'), (2, 'a'), (2, 'b')]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn cartesian<U: Clone + Send + 'static>(&self, other: &Rdd<U>) -> Rdd<(T, U)>
    where
        T: Clone,
    {
        let columns = other.num_partitions();
        let compute = routine((), |_, partition| product::<T, U>(partition));
        NodeSpec::new(
            "CartesianRDD",
            CallSite::here("cartesian"),
            self.num_partitions() * columns,
            compute,
        )
        .reading(&[
            Dependency::narrow(self, move |index| vec![index / columns]),
            Dependency::narrow(other, move |index| vec![index % columns]),
        ])
        .build(&self.driver)
    }
}

fn product<T: Clone + 'static, U: Clone + 'static>(
    partition: &Partition,
) -> Result<Batches<(T, U)>> {
    let columns = partition.parent_partitions(1)?;
    let (row, column) = (partition.index() / columns, partition.index() % columns);
    let mut firsts = partition.parent::<T>(0, row)?.records();
    let mut reservation = Reservation::new(partition.task());
    let kept = keep_if_small(partition.parent::<U>(1, column)?, &mut reservation)?;
    let partition = partition.clone();
    let pairs = Batches::concat(move || {
        let Some(first) = firsts.next() else {
            return Ok(None);
        };
        let seconds = match &kept {
            Some(seconds) => Batches::shared(seconds.clone(), 0..seconds.len()),
            None => partition.parent(1, column)?,
        };
        Ok(Some(seconds.map_records(move |second| (first.clone(), second))))
    });
    Ok(pairs.holding(reservation))
}

/// All of the records, unless the budget refuses them.
fn keep_if_small<U: 'static>(
    mut records: Batches<U>,
    reservation: &mut Reservation,
) -> Result<Option<Arc<Vec<U>>>> {
    /// Records that are not `Data` cannot be measured, so this much heap is assumed.
    const ASSUMED_HEAP: usize = 256;

    let record_bytes = size_of::<U>() + if needs_drop::<U>() { ASSUMED_HEAP } else { 0 };
    let mut kept = Vec::new();
    while let Some(chunk) = records.paced(MAX_BATCH)? {
        kept.append(&mut chunk.into_vec());
        if !reservation.try_resize((kept.capacity().saturating_mul(record_bytes)) as u64) {
            reservation.resize(0);
            return Ok(None);
        }
    }
    Ok(Some(Arc::new(kept)))
}
