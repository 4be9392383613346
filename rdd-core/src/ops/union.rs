//! Puts RDDs together without moving a record.

use super::NodeSpec;
use crate::lineage::Union;
use crate::task::routine;
use crate::{Batches, CallSite, Dependency, Driver, Rdd};

impl Driver {
    /// The records of all the RDDs, with their repeats.
    ///
    /// If all have the same partitioner, the result has it too, and its partitions join theirs.
    /// Otherwise it has the partitions of one RDD after those of another.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let all = ctx.union([ctx.range(0..2, 1), ctx.range(5..6, 1), ctx.range(0..1, 1)]);
    /// assert_eq!(all.collect()?, [0, 1, 5, 0]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn union<T: Send + 'static>(&self, rdds: impl IntoIterator<Item = Rdd<T>>) -> Rdd<T> {
        let (site, rdds) = (CallSite::here("union"), Vec::from_iter(rdds));
        let mut partitionings =
            rdds.iter().filter(|rdd| rdd.num_partitions() > 0).map(Rdd::partitioning);
        let first = partitionings.next().flatten();
        let spec =
            match first.filter(|first| partitionings.all(|other| other.as_ref() == Some(first))) {
                Some(partitioning) => {
                    side_by_side(site, &rdds, partitioning.partitions()).placed(Some(partitioning))
                }
                None => end_to_end(site, &rdds),
            };
        spec.build(self)
    }
}

impl<T: Send + 'static> Rdd<T> {
    /// The records of both RDDs, with their repeats. See [`Driver::union`].
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..2, 1).union(&ctx.range(1..3, 1)).collect()?, [0, 1, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn union(&self, other: &Self) -> Self {
        self.driver.union([self.clone(), other.clone()])
    }
}

fn end_to_end<T: 'static>(site: CallSite, rdds: &[Rdd<T>]) -> NodeSpec {
    let (mut dependencies, mut partitions) = (Vec::new(), 0);
    for rdd in rdds {
        dependencies.push(Dependency::range(rdd, 0, partitions, rdd.num_partitions()));
        partitions += rdd.num_partitions();
    }
    let compute = routine((), |_, partition| {
        let starts = &partition.step().starts;
        let parent = starts.partition_point(|&start| start <= partition.index()) - 1;
        partition.parent::<T>(parent, partition.index() - starts[parent])
    });
    NodeSpec::new("UnionRDD", site, partitions, compute)
        .reading(&dependencies)
        .union(Union::EndToEnd)
}

fn side_by_side<T: 'static>(site: CallSite, rdds: &[Rdd<T>], partitions: usize) -> NodeSpec {
    let compute = routine((), |_, partition| {
        let partition = partition.clone();
        let mut parents = 0..partition.step().inputs.len();
        Ok(Batches::<T>::concat(move || {
            // A parent without partitions stays in the lineage, which may have misuse to report.
            let parent =
                parents.find(|&parent| partition.parent_partitions(parent).is_ok_and(|n| n > 0));
            parent.map(|parent| partition.parent(parent, partition.index())).transpose()
        }))
    });
    let dependencies = Vec::from_iter(rdds.iter().map(Dependency::one_to_one));
    NodeSpec::new("PartitionerAwareUnionRDD", site, partitions, compute)
        .reading(&dependencies)
        .union(Union::SideBySide)
}
