//! An iterative job that survives its driver: kill it at any moment, start it again, and it carries
//! on from its last checkpoint.
//!
//! ```sh
//! RDD_CHECKPOINT_DIR=/tmp/resume cargo run --example resume
//! ```
//!
//! Each step of the job moves every one of 1,000 numbers along its Collatz sequence.

use rdd::prelude::*;
use serde::{Deserialize, Serialize};

const NAME: &str = "collatz";
const STEPS: u32 = 180;
const STEPS_PER_CHECKPOINT: u32 = 10;

#[derive(Clone, Serialize, Deserialize)]
struct Walk {
    /// The job's progress is part of the records, so that one commit stores both.
    step: u32,
    start: i64,
    value: i64,
    length: u32,
}

fn advance(walk: Walk) -> Walk {
    let step = walk.step + 1;
    match walk.value {
        1 => Walk { step, ..walk },
        value if value % 2 == 0 => Walk { step, value: value / 2, length: walk.length + 1, ..walk },
        value => Walk { step, value: 3 * value + 1, length: walk.length + 1, ..walk },
    }
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let mut walks = match ctx.load_checkpoint::<Walk>(NAME)? {
        Some(stored) => stored,
        None => {
            ctx.range(1..1_001, 4).map(|start| Walk { step: 0, start, value: start, length: 0 })
        }
    };
    let done = walks.first()?.map_or(0, |walk| walk.step);
    println!("starting after step {done}");

    for step in done + 1..=STEPS {
        walks = walks.map(advance);
        if step % STEPS_PER_CHECKPOINT == 0 {
            walks = walks.checkpoint_as(NAME)?;
            println!("stored step {step}");
        }
    }

    for walk in walks.top_by_key(1, |walk| walk.length)? {
        println!("{} takes the longest to reach 1: {} steps", walk.start, walk.length);
    }
    Ok(())
}
