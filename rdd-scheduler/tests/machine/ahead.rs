//! Tiny tasks are sent before there is a core for them.

use std::time::Duration;

use rdd_scheduler::Policy;
use rdd_scheduler::machine::Output;

use crate::story::*;

fn tiny() -> Output {
    Output { duration: Duration::from_micros(500), ..SAME }
}

#[test]
fn only_tiny_tasks_are_sent_ahead_and_only_to_other_processes() {
    let cases = [
        (Policy::cluster(), tiny(), 5),
        (Policy::cluster(), SAME, 1),
        (Policy::threads(), tiny(), 1),
    ];
    for (policy, output, sent) in cases {
        let mut story = Story::with(policy, &[1]);
        story.submit(0, &[stage('R', 100, "")]);
        story.succeed_with("R0", output);
        assert_eq!(story.running().split(' ').count(), sent);
    }
}

#[test]
fn those_behind_a_slow_task_go_to_another_executor() {
    let mut story = Story::new(&[1, 1]);
    story.submit(0, &[stage('R', 7, "")]);
    story.succeed_with("R0", tiny());
    assert_eq!(story.running(), "R1 R2 R3 R4 R5");
    story.succeed("R1 R6");
    story.wait(0.1);
    story.return_recalled();
    assert_eq!((story.running().as_str(), story.task("R5").attempt), ("R2 R5", 0));
    assert_ne!(story.executor_of("R2"), story.executor_of("R5"));
    story.run_to_end();
    story.assert_done(0);
    story.end();
}

#[test]
fn an_earlier_job_gets_the_next_core_that_none_waits_for() {
    let mut story = Story::new(&[1]);
    story.submit(1, &[stage('R', 100, "")]);
    story.succeed_with("R0", tiny());
    story.submit(0, &[stage('S', 1, "")]);
    for name in ["R1", "R2", "R3", "R4", "R5"] {
        story.succeed_with(name, tiny());
    }
    assert!(story.running().contains("S0"));
}
