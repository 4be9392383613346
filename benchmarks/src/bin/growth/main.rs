//! Checks that memory, time and the driver's traffic grow no faster than the job, and fails if not.
//!
//! `cargo run --release -p rdd-benchmarks --bin growth [PART]`,
//! where `PART` is `memory`, `time` or `broadcast`.

mod broadcast;
mod memory;
mod time;

use rdd::{Error, Result};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let all_met = match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => memory::check()? & time::check()? & broadcast::check()?,
        ["memory"] => memory::check()?,
        ["time"] => time::check()?,
        ["broadcast"] => broadcast::check()?,
        ["memory", case, folder] => return memory::measure(case, folder.as_ref()),
        ["time", case, size] => return time::measure(case, size.parse().map_err(Error::other)?),
        ["broadcast", executors] => return broadcast::measure(executors),
        _ => return Err(Error::other("the argument is `memory`, `time` or `broadcast`")),
    };
    if all_met { Ok(()) } else { Err(Error::other("a target was missed")) }
}

/// The job that has this name.
fn find<J: Copy>(cases: &[(&str, J)], name: &str) -> Result<J> {
    let case = cases.iter().find(|(known, _)| *known == name);
    case.map(|&(_, job)| job).ok_or_else(|| Error::other(format!("there is no case {name}")))
}

fn scrambled(n: i64) -> i64 {
    n.wrapping_mul(0x2545_f491_4f6c_dd1d)
}

fn expect(found: u64, expected: i64) -> Result<()> {
    match found == expected as u64 {
        true => Ok(()),
        false => Err(Error::other(format!("the answer is {found}, not {expected}"))),
    }
}
