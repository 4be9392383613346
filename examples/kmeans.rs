//! Finds `K` clusters of points with Lloyd's algorithm, and prints each as `SIZE X Y ...`.
//!
//! ```sh
//! cargo run --release --example kmeans -- [POINTS K] [--iterations 100]
//! ```
//!
//! Each line of `POINTS` has the coordinates of one point, separated by spaces or commas. Without
//! arguments, it makes up points around three centres.

use std::path::PathBuf;

use clap::Parser;
use rdd::prelude::*;

/// Prints the size and the centre of each cluster of points.
#[derive(Parser)]
struct Arguments {
    /// A file, a folder or a glob
    points: Option<PathBuf>,
    /// The number of clusters
    #[arg(default_value_t = 3)]
    k: usize,
    /// The most rounds
    #[arg(long, default_value_t = 100)]
    iterations: usize,
}

type Point = Vec<f64>;

fn parse_point(line: String) -> Result<Point, String> {
    let fields = line.split([' ', '\t', ',']).filter(|field| !field.is_empty());
    let parse = |field: &str| field.parse().ok().filter(|number: &f64| number.is_finite());
    fields.map(parse).collect::<Option<_>>().ok_or_else(|| format!("expected numbers: {line:?}"))
}

fn made_up_point(index: i64) -> Point {
    let (x, y) = [(0.0, 0.0), (10.0, 0.0), (5.0, 8.0)][index as usize % 3];
    let angle = index as f64;
    vec![x + angle.cos(), y + angle.sin()]
}

/// The index of the nearest centre, and the square of the distance to it.
fn nearest(centres: &[Point], point: &Point) -> (usize, f64) {
    let distance = |centre: &Point| centre.iter().zip(point).map(|(a, b)| (a - b).powi(2)).sum();
    let distances = centres.iter().map(distance).enumerate();
    distances.min_by(|a: &(usize, f64), b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

/// The points of one cluster, added up.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Total {
    size: u64,
    sum: Point,
}

impl Total {
    fn add(&mut self, size: u64, sum: &Point) {
        self.size += size;
        self.sum.iter_mut().zip(sum).for_each(|(total, x)| *total += x);
    }
}

/// Spreads the first centres out: each is the point of a sample that is furthest from the others.
fn first_centres(points: &Rdd<Point>, k: usize) -> rdd::Result<Vec<Point>> {
    let mut sample = points.take_sample(false, k.saturating_mul(20), 42)?;
    if k == 0 || sample.len() < k {
        return Err(rdd::Error::other("K must be from 1 to the number of points"));
    }
    let mut centres = Vec::new();
    while centres.len() < k {
        sample.sort_by(|a, b| nearest(&centres, a).1.total_cmp(&nearest(&centres, b).1));
        centres.extend(sample.pop());
    }
    Ok(centres)
}

/// One pass over the cached points, which reads them in place and needs no shuffle.
fn totals(points: &Rdd<Point>, centres: &[Point]) -> rdd::Result<Vec<Total>> {
    let zero = vec![Total { size: 0, sum: vec![0.0; centres[0].len()] }; centres.len()];
    points.aggregate_ref(
        zero,
        rdd::capture!([centres] move |mut totals, point| {
            totals[nearest(centres, point).0].add(1, point);
            totals
        }),
        |mut totals, others| {
            totals
                .iter_mut()
                .zip(others)
                .for_each(|(total, other)| total.add(other.size, &other.sum));
            totals
        },
    )
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { points, k, iterations } = Arguments::parse();
    let points = match points {
        Some(path) => ctx.text_file(path)?.try_map(parse_point).filter(|point| !point.is_empty()),
        None => ctx.range(0..30_000, 4).map(made_up_point),
    };
    let points = points.cache();
    if points.map_ref(Vec::len).count_by_value()?.len() > 1 {
        return Err(rdd::Error::other("all points must have equally many coordinates"));
    }

    let mut centres = first_centres(&points, k)?;
    let mut sizes = Vec::new();
    for _ in 0..iterations {
        let (totals, before) = (totals(&points, &centres)?, centres.clone());
        for (centre, total) in centres.iter_mut().zip(&totals).filter(|(_, total)| total.size > 0) {
            *centre = total.sum.iter().map(|sum| sum / total.size as f64).collect();
        }
        sizes = totals.iter().map(|total| total.size).collect();
        if centres == before {
            break;
        }
    }

    for (size, centre) in sizes.iter().zip(centres) {
        println!("{size}{}", String::from_iter(centre.iter().map(|x| format!(" {x:.3}"))));
    }
    Ok(())
}
