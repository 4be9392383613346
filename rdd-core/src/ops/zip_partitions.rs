//! Operators that read the same partition of several RDDs.

use std::sync::Arc;

use super::NodeSpec;
use crate::lineage::{Link, Node};
use crate::task::{Routine, routine};
use crate::{Batches, CallSite, Dependency, Partition, Rdd, Records, Result};

impl<T: Send + 'static> Rdd<T> {
    /// Replaces each pair of partitions with the records that `f` gives for it. The RDDs must have
    /// equally many partitions, which may differ in length.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let both = ctx.range(0..2, 2).zip_partitions(&ctx.range(5..9, 2), |a, b| a.chain(b));
    /// assert_eq!(both.collect()?, [0, 5, 6, 1, 7, 8]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_partitions<B: Send + 'static, I>(
        &self,
        other: &Rdd<B>,
        f: impl Fn(Records<T>, Records<B>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        let compute =
            routine(f, |f, at| Ok(Batches::lazily(f(side(at, 0)?, side(at, 1)?).into_iter())));
        zip_spec(CallSite::here("zip_partitions"), &self.node, &[&other.node], compute)
            .build(&self.driver)
    }

    /// [`zip_partitions`](Self::zip_partitions) of three RDDs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let ones = ctx.range(0..2, 2);
    /// assert_eq!(ones.zip_partitions3(&ones, &ones, |a, b, c| [a.chain(b).chain(c).count()]).collect()?, [3, 3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_partitions3<B: Send + 'static, C: Send + 'static, I>(
        &self,
        second: &Rdd<B>,
        third: &Rdd<C>,
        f: impl Fn(Records<T>, Records<B>, Records<C>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        let compute = routine(f, |f, at| {
            Ok(Batches::lazily(f(side(at, 0)?, side(at, 1)?, side(at, 2)?).into_iter()))
        });
        zip_spec(
            CallSite::here("zip_partitions3"),
            &self.node,
            &[&second.node, &third.node],
            compute,
        )
        .build(&self.driver)
    }

    /// [`zip_partitions`](Self::zip_partitions) of four RDDs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let [a, b, c, d] = [1, 2, 3, 4].map(|n| ctx.parallelize([n], 1));
    /// let all = a.zip_partitions4(&b, &c, &d, |a, b, c, d| d.chain(c).chain(b).chain(a));
    /// assert_eq!(all.collect()?, [4, 3, 2, 1]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_partitions4<B: Send + 'static, C: Send + 'static, D: Send + 'static, I>(
        &self,
        second: &Rdd<B>,
        third: &Rdd<C>,
        fourth: &Rdd<D>,
        f: impl Fn(Records<T>, Records<B>, Records<C>, Records<D>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        let compute = routine(f, |f, at| {
            Ok(Batches::lazily(
                f(side(at, 0)?, side(at, 1)?, side(at, 2)?, side(at, 3)?).into_iter(),
            ))
        });
        let others = [&second.node, &third.node, &fourth.node];
        zip_spec(CallSite::here("zip_partitions4"), &self.node, &others, compute)
            .build(&self.driver)
    }
}

fn side<T: 'static>(partition: &Partition, dependency: usize) -> Result<Records<T>> {
    Ok(partition.parent(dependency, partition.index())?.records())
}

pub(super) fn zip_spec(
    site: CallSite,
    first: &Arc<Node>,
    others: &[&Arc<Node>],
    compute: Routine,
) -> NodeSpec {
    let parents = std::iter::once(first).chain(others.iter().copied());
    let dependencies =
        parents.map(|parent| Dependency { parent: parent.clone(), link: Link::OneToOne });
    let spec = NodeSpec::new("ZippedPartitionsRDD", site, first.partitions, compute)
        .reading(&Vec::from_iter(dependencies))
        .by_position();
    others.iter().fold(spec, |spec, other| {
        let (left, right) = (first.partitions, other.partitions);
        spec.require(left == right, || {
            format!("the RDDs have unequal numbers of partitions, {left} and {right}")
        })
    })
}
