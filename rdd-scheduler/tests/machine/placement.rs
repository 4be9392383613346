//! Where tasks run: spreading, locality, speculation and executors that are set aside.

use rdd_core::ExecutorId;
use rdd_core::engine::Location;
use rdd_scheduler::Policy;
use rdd_scheduler::machine::Event;

use crate::story::{SAME, Story, stage};

fn on(executor: u64) -> Location {
    Location::Executor(ExecutorId(executor))
}

#[test]
fn tasks_are_spread_over_executors_within_a_job_and_across_jobs() {
    let mut story = Story::new(&[4, 4, 4]);
    story.submit(1, &[stage('R', 4, "")]);
    assert_eq!(["R0", "R1", "R2", "R3"].map(|task| story.executor_of(task)), [0, 1, 2, 0]);
    story.run_to_end();
    story.assert_done(1);
    for (job, executor) in [(2, 1), (3, 2), (4, 0)] {
        story.submit(job, &[stage('R', 1, "")]);
        assert_eq!(story.executor_of("R0"), executor);
        story.succeed("R0");
        story.assert_done(job);
    }
    story.end();
}

#[test]
fn tasks_go_to_the_executor_or_host_that_they_prefer() {
    let mut story = Story::new(&[1, 1, 1]);
    story.preferences =
        [("R1", on(0)), ("R2", Location::Host("host1".into())), ("R3", on(0))].into();
    story.submit(1, &[stage('R', 4, "")]);
    assert_eq!(["R0", "R1", "R2"].map(|task| story.executor_of(task)), [2, 0, 1]);
    story.succeed("R0 R2");
    assert_eq!(story.running(), "R1");
    story.succeed("R1");
    assert_eq!(story.executor_of("R3"), 0);
    story.succeed("R3");
    story.assert_done(1);
    story.end();
}

#[test]
fn the_wait_for_a_preferred_executor_is_bounded_and_leaves_cores_to_later_jobs() {
    let mut story = Story::new(&[1, 1]);
    story.preferences = ["R0", "R1", "R2"].map(|task| (task, on(0))).into();
    story.submit(1, &[stage('R', 3, "")]);
    story.submit(2, &[stage('S', 1, "")]);
    story.succeed("S0");
    story.assert_done(2);
    story.wait(0.6);
    story.succeed("R0");
    assert_eq!(story.running(), "R1");
    story.wait(0.6);
    assert_eq!(story.executor_of("R2"), 1);
    story.succeed("R1 R2");
    story.assert_done(1);
    story.end();
}

#[test]
fn no_task_waits_for_a_place_that_is_not_there() {
    let mut story = Story::new(&[1, 4]);
    let elsewhere = Location::Host("elsewhere".into());
    story.preferences = [("R0", on(0)), ("R1", on(0)), ("R2", on(9)), ("R3", elsewhere)].into();
    story.submit(1, &[stage('R', 4, "")]);
    assert_eq!(story.running(), "R0 R2 R3");
    story.kill(0);
    assert_eq!(story.running(), "R0 R1 R2 R3");
    story.run_to_end();
    story.assert_done(1);
    story.end();
}

#[test]
fn a_retry_waits_for_an_executor_where_it_has_not_just_failed() {
    let mut story = Story::new(&[1, 1]);
    story.submit(1, &[stage('R', 2, "")]);
    story.fail("R0");
    assert_eq!(story.running(), "R1");
    story.succeed("R1");
    for executor in [1, 0] {
        assert_eq!(story.executor_of("R0"), executor);
        story.fail("R0");
    }
    story.succeed("R0");
    story.assert_done(1);
    story.end();
}

#[test]
fn a_task_that_always_fails_ends_its_job_though_the_other_executor_stays_busy() {
    let mut story = Story::new(&[1, 1]);
    story.submit(1, &[stage('R', 2, "")]);
    for _ in 0..4 {
        story.fail("R0");
        story.wait(1.0);
    }
    story.assert_failed(1, &["4 attempts"]);
    story.end();
}

#[test]
fn several_failed_tasks_share_one_short_wait_for_another_executor() {
    let mut story = Story::new(&[1, 1]);
    story.submit(1, &[stage('R', 5, "")]);
    ["R0", "R2", "R3", "R4"].into_iter().for_each(|task| story.fail(task));
    story.wait(1.0);
    story.succeed("R0 R2 R3 R4 R1");
    story.assert_done(1);
    story.end();
}

/// Executor 1 is busy with `R1`. The other tasks have each failed three times on executor 0.
fn with_last_attempts_left() -> Story {
    let mut story = Story::new(&[1, 1]);
    story.submit(1, &[stage('R', 5, "")]);
    for _ in 0..3 {
        ["R0", "R2", "R3", "R4"].into_iter().for_each(|task| story.fail(task));
        story.wait(1.0);
    }
    story
}

#[test]
fn a_broken_executor_does_not_use_up_attempts_while_the_other_runs_long_tasks() {
    let mut story = with_last_attempts_left();
    for task in ["R1", "R0", "R2", "R3", "R4"] {
        story.wait(30.0);
        assert_eq!((story.running().as_str(), story.executor_of(task)), (task, 1));
        story.succeed(task);
    }
    story.assert_done(1);
    story.end();
}

#[test]
fn tasks_that_always_fail_end_their_job_after_one_long_wait() {
    let mut story = with_last_attempts_left();
    story.wait(60.0);
    story.fail("R0");
    story.assert_failed(1, &["4 attempts"]);
    story.end();
}

/// Executor 0 fails every task that it gets, until it is set aside.
fn with_executor_0_set_aside() -> Story {
    let mut story = Story::new(&[1, 1]);
    for job in 1..=3 {
        story.submit(job, &[stage('R', 1, "")]);
        assert_eq!((story.executor_of("R0"), story.warnings.len()), (0, 0));
        story.fail("R0");
        story.succeed("R0");
        story.assert_done(job);
    }
    assert!(story.warnings[0].starts_with("executor 0 gets no tasks for 60s"));
    story.submit(4, &[stage('R', 2, "")]);
    assert_eq!((story.running().as_str(), story.executor_of("R0")), ("R0", 1));
    story
}

#[test]
fn an_executor_that_keeps_failing_is_set_aside_for_a_while() {
    let mut story = with_executor_0_set_aside();
    story.wait(59.0);
    assert_eq!(story.running(), "R0");
    story.wait(2.0);
    assert_eq!(story.executor_of("R1"), 0);
    story.run_to_end();
    story.assert_done(4);
    story.end();
}

#[test]
fn an_executor_that_is_set_aside_returns_when_it_is_the_last() {
    let mut story = with_executor_0_set_aside();
    story.kill(1);
    story.succeed("R0 R1");
    story.assert_done(4);
    story.end();
}

#[test]
fn a_task_that_fails_everywhere_sets_no_executor_aside() {
    let mut story = Story::new(&[1, 1]);
    for job in 1..=5 {
        story.submit(job, &[stage('R', 1, "")]);
        (0..4).for_each(|_| story.fail("R0"));
        story.assert_failed(job, &["bad record"]);
    }
    assert!(story.warnings.is_empty());
    story.end();
}

/// `R0` has run for ten times as long as the other two tasks took.
fn with_straggler(speculation: bool) -> Story {
    let mut policy = Policy::threads();
    policy.speculation = speculation;
    let mut story = Story::with(policy, &[2, 2]);
    story.submit(1, &[stage('R', 3, "")]);
    story.wait(1.0);
    story.succeed("R1 R2");
    story.wait(1.0);
    assert_eq!(story.running(), "R0");
    story.wait(8.0);
    story
}

#[test]
fn a_straggler_gets_one_copy_elsewhere_and_the_first_success_counts() {
    let mut story = with_straggler(true);
    assert_eq!(story.running(), "R0 R0");
    let copy = story.task("R0");
    assert!(copy.speculative && copy.executor == ExecutorId(1));
    story.succeed("R0");
    story.assert_done(1);
    assert_eq!(story.stop_cancelled(), 1);
    story.send(Event::TaskEnded(copy.task, Ok(SAME)));
    assert_eq!(story.accepted, ["R1", "R2", "R0"]);
    story.end();
}

#[test]
fn a_failed_copy_does_not_fail_the_job() {
    let mut story = with_straggler(true);
    story.fail("R0");
    story.succeed("R0");
    story.assert_done(1);
    story.end();
}

#[test]
fn a_straggler_gets_no_copy_by_default() {
    let mut story = with_straggler(Policy::cluster().speculation);
    assert_eq!(story.running(), "R0");
    story.succeed("R0");
    story.assert_done(1);
    story.end();
}
