//! Stages whose tasks start together and are retried together.

use rdd_core::ErrorKind;
use rdd_scheduler::machine::Event;

use crate::story::{SAME, Story, barrier, stage};

#[test]
fn tasks_start_together_and_later_jobs_cannot_starve_them() {
    let mut story = Story::new(&[2, 1]);
    story.submit(1, &[stage('R', 2, "")]);
    story.submit(2, &[barrier(stage('B', 3, ""))]);
    story.submit(3, &[stage('S', 5, "")]);
    story.succeed("R0");
    assert_eq!(story.running(), "R1");
    story.succeed("R1");
    assert_eq!(story.running(), "B0 B1 B2");
    story.run_to_end();
    (1..=3).for_each(|job| story.assert_done(job));
    story.end();
}

#[test]
fn two_barrier_stages_take_turns() {
    let mut story = Story::new(&[3]);
    story.submit(1, &[barrier(stage('a', 2, "")), barrier(stage('b', 2, "")), stage('R', 1, "ab")]);
    assert_eq!(story.running(), "a0 a1");
    story.succeed("a0 a1 b0 b1 R0");
    story.assert_done(1);
    story.end();
}

#[test]
fn one_failure_retries_all_tasks_and_no_earlier_success_counts() {
    let mut story = Story::new(&[3]);
    story.submit(1, &[barrier(stage('B', 3, ""))]);
    story.succeed("B0");
    story.fail("B1");
    assert_eq!(story.running(), "");
    assert_eq!(story.stop_cancelled(), 1);
    for task in ["B0", "B1", "B2"] {
        assert_eq!((story.task(task).stage_attempt, story.task(task).attempt), (1, 1));
    }
    let first = story.task("B0").task;
    story.succeed("B0 B1");
    story.send(Event::TaskEnded(first, Ok(SAME)));
    assert!(story.accepted.is_empty());
    story.succeed("B2");
    story.assert_done(1);
    assert_eq!(story.accepted, ["B0", "B1", "B2"]);
    story.end();
}

#[test]
fn failures_of_different_tasks_add_up() {
    let mut story = Story::new(&[2]);
    story.submit(1, &[barrier(stage('B', 2, ""))]);
    for task in ["B0", "B1", "B0", "B1"] {
        story.fail(task);
        story.stop_cancelled();
    }
    story.assert_failed(1, &["partition 1", "4 attempts", "bad record"]);
    story.end();
}

#[test]
fn one_lost_output_reruns_all_tasks() {
    let mut story = Story::new(&[2]);
    story.submit(1, &[barrier(stage('a', 2, "")), stage('R', 1, "a")]);
    story.succeed("a0 a1");
    story.lose_input("R0", "a1");
    assert_eq!(story.running(), "a0 a1");
    story.run_to_end();
    story.assert_done(1);
    story.end();
}

#[test]
fn an_output_that_is_lost_while_others_still_run_reruns_all_tasks() {
    let mut story = Story::new(&[1, 1, 1]);
    story.submit(1, &[barrier(stage('a', 2, "")), stage('R', 1, "a")]);
    story.succeed("a0");
    story.kill(0);
    story.succeed("a1");
    assert_eq!(story.running(), "a0 a1");
    story.run_to_end();
    story.assert_done(1);
    story.end();
}

#[test]
fn more_tasks_than_cores_is_an_error_before_any_task_runs() {
    let mut story = Story::new(&[2]);
    story.submit(1, &[stage('a', 1, ""), barrier(stage('B', 3, "a"))]);
    let error = story.assert_failed(1, &["barrier", "3 tasks", "cores is 2", "repartition"]);
    assert_eq!((error.kind(), story.stop_cancelled()), (ErrorKind::InvalidInput, 0));
    story.end();
}

#[test]
fn a_missing_executor_is_awaited_for_a_while_and_other_jobs_go_on() {
    let mut story = Story::new(&[1, 1]);
    story.kill(1);
    story.submit(1, &[barrier(stage('B', 2, ""))]);
    story.submit(2, &[stage('R', 1, "")]);
    story.succeed("R0");
    story.assert_done(2);
    story.wait(30.0);
    story.join(2, 1);
    story.kill(story.executor_of("B1"));
    story.stop_cancelled();
    story.wait(61.0);
    story.assert_failed(1, &["2 tasks", "cores is 1"]);
    story.end();
}
