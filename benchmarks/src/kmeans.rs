//! K-means over cached points, which each iteration reads in place.

use std::path::Path;
use std::{array, iter};

use rdd::prelude::*;
use rdd::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::ITERATIONS;
use crate::digest::spaced;

const CLUSTERS: usize = 10;
const DIMENSIONS: usize = 10;

type Point = [f64; DIMENSIONS];

/// Points are cached in blocks of this many, so that the compiler can vectorise across them.
const LANES: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Block {
    axes: [[f64; LANES]; DIMENSIONS],
    points: usize,
}

impl Block {
    fn take(points: &mut impl Iterator<Item = Point>) -> Option<Self> {
        let mut block = Self::default();
        for (lane, point) in points.take(LANES).enumerate() {
            block.axes.iter_mut().zip(point).for_each(|(axis, x)| axis[lane] = x);
            block.points += 1;
        }
        (block.points > 0).then_some(block)
    }

    /// The nearest centre of each point.
    fn assign(&self, centres: &[Point; CLUSTERS]) -> [usize; LANES] {
        let (mut nearest, mut least) = ([0; LANES], [f64::INFINITY; LANES]);
        for (cluster, centre) in centres.iter().enumerate() {
            let distances = self.axes.iter().zip(centre).fold([0.0; LANES], |sums, (axis, x)| {
                array::from_fn(|lane| sums[lane] + (axis[lane] - x).powi(2))
            });
            nearest =
                array::from_fn(
                    |lane| {
                        if distances[lane] < least[lane] { cluster } else { nearest[lane] }
                    },
                );
            least = array::from_fn(|lane| {
                if distances[lane] < least[lane] { distances[lane] } else { least[lane] }
            });
        }
        nearest
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Totals {
    sizes: [u64; CLUSTERS],
    sums: [Point; CLUSTERS],
}

impl Totals {
    fn add(&mut self, cluster: usize, size: u64, sum: &Point) {
        self.sizes[cluster] += size;
        self.sums[cluster].iter_mut().zip(sum).for_each(|(total, x)| *total += x);
    }
}

/// Moves ten centres to the means of their points.
pub fn run(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let points = ctx.parquet_file::<Point>(data)?;
    let first = points.take(CLUSTERS)?;
    let mut centres: [Point; CLUSTERS] =
        first.try_into().map_err(|_| Error::other("too few points"))?;
    let blocks =
        points.map_partitions(|mut points| iter::from_fn(move || Block::take(&mut points))).cache();
    let mut totals = Box::<Totals>::default();
    for _ in 0..ITERATIONS {
        let current = ctx.broadcast(centres);
        totals = blocks.aggregate_ref(
            Box::<Totals>::default(),
            move |mut totals, block| {
                for (lane, &cluster) in block.assign(&current)[..block.points].iter().enumerate() {
                    totals.add(cluster, 1, &array::from_fn(|axis| block.axes[axis][lane]));
                }
                totals
            },
            |mut totals, more| {
                (0..CLUSTERS).for_each(|at| totals.add(at, more.sizes[at], &more.sums[at]));
                totals
            },
        )?;
        for ((centre, sum), size) in centres.iter_mut().zip(totals.sums).zip(totals.sizes) {
            if size > 0 {
                *centre = sum.map(|x| x / size as f64);
            }
        }
    }
    Ok(format!("{} {:.6}", spaced(totals.sizes), centres.as_flattened().iter().sum::<f64>()))
}
