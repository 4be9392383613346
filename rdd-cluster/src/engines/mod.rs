//! The launchers for existing cluster managers, and what they have in common.

#[cfg(feature = "kubernetes")]
pub mod kubernetes;
#[cfg(feature = "ray")]
pub mod ray;
#[cfg(feature = "slurm")]
pub mod slurm;

use rdd_core::Result;

use crate::{ExecutorSpec, secret};

/// How many executors there are when neither the user nor the engine gives a hint.
const DEFAULT_EXECUTORS: usize = 2;
/// How much of an engine's log goes into an error.
const LOG_LINES: usize = 30;
const MAX_NAME_CHARS: usize = 32;

/// How many executors to start, and the cores of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Size {
    executors: usize,
    cores: usize,
}

impl Size {
    /// Completes the user's choices so that the executors fill nodes with these numbers of CPUs.
    fn fit(executors: Option<usize>, cores: Option<usize>, nodes: &[usize]) -> Self {
        let room = |cores: usize| nodes.iter().map(|cpus| cpus / cores).sum::<usize>();
        let cores = cores.or_else(|| match executors {
            Some(executors) => (1..=*nodes.iter().max()?).rfind(|&cores| room(cores) >= executors),
            None => nodes.iter().copied().filter(|&cpus| cpus > 0).min(),
        });
        let cores = cores.unwrap_or(1);
        let executors = executors.unwrap_or(match room(cores) {
            0 => DEFAULT_EXECUTORS,
            room => room,
        });
        Self { executors, cores }
    }

    fn total_cores(self) -> usize {
        self.executors.saturating_mul(self.cores)
    }
}

/// A new name, such as `rdd-page_rank-5f3a9c01d2e4`, that is safe in a URL, a path and a command.
fn job_name(spec: &ExecutorSpec) -> Result<String> {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let app: String = spec.app_name().chars().take(MAX_NAME_CHARS).map(plain).collect();
    Ok(format!("rdd-{app}-{}", &secret::hex(&secret::random_bytes()?)[..12]))
}

/// Shells and container runtimes add 128 to the number of the signal that ended a process.
#[cfg(any(feature = "kubernetes", feature = "slurm"))]
fn describe_exit(code: i32) -> String {
    match code {
        129..=192 => format!("exit code {code}, which stands for signal {}", code - 128),
        _ => format!("exit code {code}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn executors_fill_the_nodes_unless_the_user_says_otherwise() {
        for (executors, cores, nodes, expected) in [
            (None, None, &[0, 8, 8][..], (2, 8)),
            (None, None, &[4, 8], (3, 4)),
            (None, Some(3), &[8, 8], (4, 3)),
            (Some(3), None, &[8, 8], (3, 4)),
            (Some(40), None, &[8, 8], (40, 1)),
            (Some(5), Some(7), &[8, 8], (5, 7)),
            (None, Some(16), &[8, 8], (2, 16)),
            (None, None, &[], (2, 1)),
            (Some(3), None, &[0], (3, 1)),
        ] {
            let size = Size::fit(executors, cores, nodes);
            assert_eq!((size.executors, size.cores), expected, "{executors:?} {cores:?} {nodes:?}");
        }
    }
}
