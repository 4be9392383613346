//! The allocation that the driver runs in, under `sbatch`, `salloc` or `srun`.

use std::cmp::Reverse;
use std::iter;
use std::process::Command;

use rdd_core::Result;
use rdd_core::plumbing::settings;

/// What the allocation says about its own tasks, and `srun` would apply to an executor.
const TASK_VARIABLES: [&str; 7] = [
    "SLURM_GPUS",
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_DISTRIBUTION",
    "SLURM_CPU_BIND",
];

pub struct Allocation {
    pub job: String,
    /// The job's CPUs on each of its nodes; never empty.
    pub cpus: Vec<usize>,
}

impl Allocation {
    pub fn from_env() -> Result<Option<Self>> {
        let Some(job) = settings::text("SLURM_JOB_ID")? else {
            return Ok(None);
        };
        let cpus =
            settings::parsed("SLURM_JOB_CPUS_PER_NODE", "a list such as 8(x2),4", parse_cpus)?;
        Ok(Some(Self { job, cpus: cpus.unwrap_or(vec![1]) }))
    }

    /// The node of each executor: always the one that leaves it the most CPUs.
    pub fn spread(&self, executors: usize) -> Vec<usize> {
        let mut placed = vec![0; self.cpus.len()];
        let mut next = || {
            let share = |node: usize| self.cpus[node] / (placed[node] + 1);
            let node =
                (0..placed.len()).min_by_key(|&node| (Reverse(share(node)), placed[node]))?;
            placed[node] += 1;
            Some(node)
        };
        (0..executors).filter_map(|_| next()).collect()
    }

    /// Makes `srun` start a step on the node with that index, counting round.
    ///
    /// The step shares the node's CPUs, since the driver may hold them, and since the replacement
    /// for an executor whose node has failed must fit somewhere.
    pub fn place(&self, srun: &mut Command, node: usize) {
        let relative = format!("--relative={}", node % self.cpus.len());
        srun.args(["--overlap", "--cpu-bind=none", &relative]);
        for name in TASK_VARIABLES {
            srun.env_remove(name);
        }
    }
}

/// Reads Slurm's `8(x2),4` as `[8, 8, 4]`.
fn parse_cpus(text: &str) -> Option<Vec<usize>> {
    let mut nodes = Vec::new();
    for run in text.split(',') {
        let (cpus, count) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        let count = count.parse::<u16>().ok().filter(|&count| count > 0)?;
        nodes.extend(iter::repeat_n(usize::from(cpus.parse::<u16>().ok()?), count.into()));
    }
    Some(nodes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_cpus_of_each_node() {
        assert_eq!(parse_cpus("8(x2),4"), Some(vec![8, 8, 4]));
        for text in ["many", "8(x0)", "8,", "8(x99999999999)"] {
            assert_eq!(parse_cpus(text), None, "{text}");
        }
    }

    #[test]
    fn larger_nodes_get_more_executors() {
        let spread = |cpus: &[usize], executors| {
            Allocation { job: "1".into(), cpus: cpus.to_vec() }.spread(executors)
        };
        assert_eq!(spread(&[4, 8], 3), [1, 0, 1]);
        assert_eq!(spread(&[1, 1], 5), [0, 1, 0, 1, 0]);
    }
}
