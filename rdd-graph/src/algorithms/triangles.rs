//! Triangles, which are found with joins: a vertex needs its neighbours' lists of neighbours, and
//! those cannot be merged into one message of a bounded size.
//!
//! Each pair of neighbours is kept only at the one with fewer neighbours. So among m pairs no list
//! is longer than the root of 2m, even at a hub, and each triangle is found once.

use std::cmp::Ordering;

use rdd_core::{Data, Key, Rdd, Result};

use crate::Graph;

/// A vertex's number of neighbours, and its key.
type Ranked<K> = (u64, K);

/// A neighbour, and whether there are edges in one direction or in two.
type Link<K> = (Ranked<K>, u8);

/// A vertex's triangles, and the directed edges that lie opposite it in them.
type Found = (u64, u64);

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// The number of triangles that each vertex is a corner of. Directions, loops and repeats of an
    /// edge do not count.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let edges = ctx.parallelize([(1, 2, ()), (2, 3, ()), (1, 3, ()), (3, 4, ())], 2);
    /// let triangles = Graph::from_edges(&edges).triangle_counts()?;
    /// assert_eq!(triangles.sort_by_key().values().collect()?, [1, 1, 1, 0]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn triangle_counts(&self) -> Result<Rdd<(K, u64)>> {
        Ok(self.triangles().map_values(|found| found.map_or(0, |(_, (triangles, _))| triangles)))
    }

    /// For each vertex with n distinct neighbours in either direction, the number of directed edges
    /// among them over n(n - 1), or 0 if n < 2. Loops and repeats of an edge do not count.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(1, 2, ()), (1, 3, ()), (2, 3, ())], 2));
    /// assert_eq!(graph.clustering_coefficients()?.lookup(&1)?, [0.5]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn clustering_coefficients(&self) -> Result<Rdd<(K, f64)>> {
        Ok(self.triangles().map_values(|found| {
            found.map_or(0.0, |(n, (_, edges))| edges as f64 / (n as f64 * (n - 1) as f64))
        }))
    }

    /// Every vertex and, if it is in a triangle, its number of neighbours and what was found.
    #[track_caller]
    fn triangles(&self) -> Rdd<(K, Option<(u64, Found)>)> {
        let links = links(&self.edges());
        let lists = links.group_by_key().map_values(|mut list| {
            list.sort_unstable();
            list
        });
        let questions = lists.flat_map(|(first, list)| {
            (1..list.len()).map(move |at| {
                let (second, directions) = list[at - 1].clone();
                (second, (first.clone(), directions, list[at..].to_vec()))
            })
        });
        let found = questions
            .join(&lists)
            .flat_map(|(second, ((first, directions, ours), theirs))| {
                corners([first, second], directions, ours, &theirs)
            })
            .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1))
            .map(|((neighbours, key), found)| (key, (neighbours, found)));
        self.vertices().map_values(drop).left_outer_join(&found).map_values(|((), found)| found)
    }
}

/// Each pair of distinct neighbours once, at the lesser by rank.
#[track_caller]
fn links<K: Key + Ord, E: Data>(edges: &Rdd<(K, K, E)>) -> Rdd<(Ranked<K>, Link<K>)> {
    let pairs = edges.filter_map(|(source, target, _)| match source.cmp(&target) {
        Ordering::Less => Some(((source, target), 0b01_u8)),
        Ordering::Equal => None,
        Ordering::Greater => Some(((target, source), 0b10)),
    });
    let pairs = pairs.reduce_by_key(|a, b| a | b);
    let neighbours = pairs.flat_map(|((a, b), _)| [(a, 1), (b, 1)]).reduce_by_key(|a, b| a + b);
    pairs
        .map(|((a, b), directions)| (a, (b, directions.count_ones() as u8)))
        .join(&neighbours)
        .map(|(a, ((b, directions), n))| (b, ((n, a), directions)))
        .join(&neighbours)
        .map(|(b, ((a, directions), n))| {
            let b = (n, b);
            if a < b { (a, (b, directions)) } else { (b, (a, directions)) }
        })
}

/// The triangles over a pair of neighbours, from the sorted lists of the first and the second.
fn corners<K: Ord>(
    [first, second]: [Ranked<K>; 2],
    directions: u8,
    ours: Vec<Link<K>>,
    theirs: &[Link<K>],
) -> Vec<(Ranked<K>, Found)> {
    let (mut corners, mut opposite) = (Vec::new(), [0, 0]);
    let mut theirs = theirs.iter().peekable();
    for (third, from_first) in ours {
        while theirs.next_if(|(other, _)| *other < third).is_some() {}
        if let Some((_, from_second)) = theirs.next_if(|(other, _)| *other == third) {
            opposite[0] += u64::from(*from_second);
            opposite[1] += u64::from(from_first);
            corners.push((third, (1, u64::from(directions))));
        }
    }
    let triangles = corners.len() as u64;
    if triangles > 0 {
        corners.extend([(first, (triangles, opposite[0])), (second, (triangles, opposite[1]))]);
    }
    corners
}
