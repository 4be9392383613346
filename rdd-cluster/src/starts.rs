//! When to start executors again, and when to give up: one policy for local processes,
//! Kubernetes and Slurm. On Ray, the job that holds the executors starts them again itself.
//!
//! Executors are started in rounds, and the pause after a round doubles while they fail. A launcher
//! gives up only if none has ever joined, which points to a mistake in the set-up. Later failures
//! may pass, like the outage of a node or a registry, so `RDD_EXECUTOR_WAIT` alone limits those.

use std::time::{Duration, Instant};

use rdd_core::{Error, Result};

const MAX_FAILED_ROUNDS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(125);
const MAX_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Starts {
    last_round: Option<Instant>,
    last_round_has_failed: bool,
    /// In a row.
    failed_rounds: u32,
    last_failure: Option<String>,
    any_has_joined: bool,
}

impl Starts {
    /// Whether to start the missing executors now. `alive` counts those that run or wait to run.
    pub fn begin_round(&mut self, alive: usize, wanted: usize) -> Result<bool> {
        if !self.any_has_joined && self.failed_rounds >= MAX_FAILED_ROUNDS {
            return match alive {
                0 => Err(Error::other(format!("they failed to start {MAX_FAILED_ROUNDS} times"))),
                _ => Ok(false),
            };
        }
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.failed_rounds));
        let is_due = self.last_round.is_none_or(|last| last.elapsed() >= pause.min(MAX_PAUSE));
        let begins = is_due && alive < wanted;
        if begins {
            (self.last_round, self.last_round_has_failed) = (Some(Instant::now()), false);
        }
        Ok(begins)
    }

    /// An executor has ended, or could not be started. Those of one round count once.
    pub fn failed(&mut self, cause: impl ToString) {
        self.failed_rounds += u32::from(!self.last_round_has_failed);
        self.last_round_has_failed = true;
        self.last_failure = Some(cause.to_string());
    }

    /// An executor has joined, or one that had needs a replacement, which should not wait.
    pub fn succeeded(&mut self) {
        (self.any_has_joined, self.failed_rounds) = (true, 0);
    }

    /// A sentence for the launcher's report.
    pub fn last_failure(&self) -> Option<String> {
        self.last_failure.as_ref().map(|cause| format!("The last failure: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails both executors of each round, with no wait between the rounds.
    fn fail(starts: &mut Starts, rounds: u32) {
        for _ in 0..rounds {
            starts.last_round = None;
            assert!(starts.begin_round(0, 2).unwrap());
            starts.failed("the first");
            starts.failed("the second");
        }
    }

    #[test]
    fn three_failed_rounds_end_it_once_no_executor_may_still_join() {
        let mut starts = Starts::default();
        fail(&mut starts, 3);
        assert!(!starts.begin_round(1, 2).unwrap());
        assert!(starts.begin_round(0, 2).is_err());
    }

    #[test]
    fn after_one_has_joined_failures_only_slow_the_starts() {
        let mut starts = Starts::default();
        starts.succeeded();
        fail(&mut starts, 40);
        starts.last_round = Instant::now().checked_sub(FIRST_PAUSE);
        assert!(!starts.begin_round(0, 2).unwrap());
        starts.succeeded();
        assert!(starts.begin_round(0, 2).unwrap());
    }
}
