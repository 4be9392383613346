//! Fits a logistic regression by gradient descent, and prints its weights, the intercept first,
//! and its accuracy on examples that were held back.
//!
//! ```sh
//! cargo run --release --example logistic_regression -- [EXAMPLES] [--iterations 60] [--step 4]
//! ```
//!
//! Each line of `EXAMPLES` has a label, 0 or 1, and then the features, separated by spaces or
//! commas. The features should be of about the size 1. Without a path, it makes up examples whose
//! label says whether `2x - y` is over 0.5.

use std::path::PathBuf;

use clap::Parser;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

/// Prints the weights and the accuracy of a logistic regression.
#[derive(Parser)]
struct Arguments {
    /// A file, a folder or a glob
    examples: Option<PathBuf>,
    /// The number of steps
    #[arg(long, default_value_t = 60)]
    iterations: usize,
    /// The length of a step
    #[arg(long, default_value_t = 4.0)]
    step: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Example {
    label: bool,
    /// The first is always 1, for the intercept.
    features: Vec<f64>,
}

fn parse_example(line: String) -> Result<Example, String> {
    let fields = line.split([' ', '\t', ',']).filter(|field| !field.is_empty());
    let numbers: Result<Vec<f64>, _> = fields.map(str::parse).collect();
    match numbers.as_deref() {
        Ok([label @ (0.0 | 1.0), features @ ..]) if features.iter().all(|x| x.is_finite()) => {
            Ok(Example { label: *label == 1.0, features: [&[1.0], features].concat() })
        }
        _ => Err(format!("expected 0 or 1, and then numbers: {line:?}")),
    }
}

fn made_up_example(index: i64) -> Example {
    let (x, y) = ((index as f64).sin(), (index as f64 * 0.37).cos());
    Example { label: 2.0 * x - y > 0.5, features: vec![1.0, x, y] }
}

fn chance(weights: &[f64], example: &Example) -> f64 {
    let score: f64 = weights.iter().zip(&example.features).map(|(w, x)| w * x).sum();
    1.0 / (1.0 + (-score).exp())
}

fn plus_scaled(mut total: Vec<f64>, factor: f64, vector: &[f64]) -> Vec<f64> {
    total.iter_mut().zip(vector).for_each(|(total, x)| *total += factor * x);
    total
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { examples, iterations, step } = Arguments::parse();
    let examples = match examples {
        Some(path) => {
            ctx.text_file(path)?.filter(|line| !line.trim().is_empty()).try_map(parse_example)
        }
        None => ctx.range(0..10_000, 4).map(made_up_example),
    };
    let widths = examples.map_ref(|example| example.features.len()).distinct().collect()?;
    let [width] = widths[..] else {
        return Err(rdd::Error::other("there must be examples, all with equally many features"));
    };
    let splits = examples.random_split([0.8, 0.2], 42);
    let (training, held_back) = (splits[0].cache(), &splits[1]);
    let size = training.count()?.max(1) as f64;

    let mut weights = vec![0.0; width];
    for _ in 0..iterations {
        let gradient = training.aggregate_ref(
            vec![0.0; width],
            rdd::capture!([weights] move |total, example| {
                let error = chance(weights, example) - f64::from(example.label);
                plus_scaled(total, error, &example.features)
            }),
            |total, other| plus_scaled(total, 1.0, &other),
        )?;
        weights = plus_scaled(weights, -step / size, &gradient);
    }

    println!("weights{}", String::from_iter(weights.iter().map(|weight| format!(" {weight:.3}"))));
    let hits = held_back.map(rdd::capture!([weights] move |example| {
        u8::from((chance(weights, &example) > 0.5) == example.label)
    }));
    println!("accuracy {:.3}", hits.mean()?);
    Ok(())
}
