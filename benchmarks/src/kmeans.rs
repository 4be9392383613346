//! K-means over cached points, which each iteration reads in place.

use std::array;
use std::path::Path;

use rdd::prelude::*;
use rdd::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::ITERATIONS;
use crate::digest::spaced;

const CLUSTERS: usize = 10;
const DIMENSIONS: usize = 10;

type Point = [f64; DIMENSIONS];

/// The centres axis by axis, so that the distances to all of them are computed side by side.
type Axes = [[f64; CLUSTERS]; DIMENSIONS];

#[derive(Clone, Default, Serialize, Deserialize)]
struct Totals {
    sizes: [u64; CLUSTERS],
    sums: [Point; CLUSTERS],
}

impl Totals {
    fn add(&mut self, cluster: usize, size: u64, sum: &Point) {
        self.sizes[cluster] += size;
        self.sums[cluster]
            .iter_mut()
            .zip(sum)
            .for_each(|(total, x)| *total += x);
    }
}

fn nearest(point: &Point, axes: &Axes) -> usize {
    let mut distances = [0.0; CLUSTERS];
    for (x, axis) in point.iter().zip(axes) {
        distances
            .iter_mut()
            .zip(axis)
            .for_each(|(distance, centre)| *distance += (x - centre).powi(2));
    }
    let least = distances
        .into_iter()
        .fold(f64::INFINITY, |a, b| if b < a { b } else { a });
    let is_least = distances
        .iter()
        .enumerate()
        .map(|(at, &distance)| u32::from(distance == least) << at);
    is_least.sum::<u32>().trailing_zeros() as usize % CLUSTERS
}

/// Moves ten centres to the means of their points.
pub fn run(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let points = ctx.parquet_file::<Point>(data)?;
    let first = points.take(CLUSTERS)?;
    let mut centres: [Point; CLUSTERS] = first
        .try_into()
        .map_err(|_| Error::other("too few points"))?;
    let points = points.cache();
    let mut totals = Box::<Totals>::default();
    for _ in 0..ITERATIONS {
        let axes = ctx.broadcast::<Axes>(array::from_fn(|axis| centres.map(|centre| centre[axis])));
        totals = points.aggregate_ref(
            Box::<Totals>::default(),
            move |mut totals, point| {
                totals.add(nearest(point, &axes), 1, point);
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
    Ok(format!(
        "{} {:.6}",
        spaced(totals.sizes),
        centres.as_flattened().iter().sum::<f64>()
    ))
}
