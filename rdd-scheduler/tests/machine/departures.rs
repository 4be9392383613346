//! Executors that are given notice, and clusters that follow the work.

use std::time::Duration;

use rdd_scheduler::{Elasticity, Policy};

use crate::story::*;

#[test]
fn outputs_move_without_a_new_attempt_and_their_readers_finish_first() {
    let mut story = Story::new(&[1, 1]);
    story.submit(1, &[stage('a', 2, ""), stage('R', 3, "a")]);
    story.succeed("a0 a1");
    story.give_notice(1);
    story.copy_all();
    story.succeed("R1");
    story.copy_all();
    assert_eq!((story.running().as_str(), story.sources_of("R0")), ("R0", vec![0, 1]));
    assert!(story.dismissed.is_empty());

    story.succeed("R0");
    assert_eq!((story.sources_of("R2"), story.executor_of("R2")), (vec![0, 0], 0));
    assert_eq!(story.dismissed, [1]);
    story.succeed("R2");
    assert_eq!(story.attempts, [('a', 2), ('R', 3)]);
    story.assert_done(1);
    story.end();
}

#[test]
fn a_task_is_not_blamed_for_executors_whose_time_runs_out() {
    let mut story = Story::new(&[1]);
    story.submit(1, &[stage('R', 1, "")]);
    for executor in 0..10 {
        story.give_notice(executor);
        story.kill(executor);
        story.join(executor + 1, 1);
    }
    story.succeed("R0");
    story.assert_done(1);
    story.end();
}

#[test]
fn the_cluster_doubles_while_tasks_wait_and_shrinks_to_none() {
    let mut policy = Policy::cluster();
    policy.elasticity = Some(Elasticity { min: 0, max: 6, idle_time: Duration::from_secs(60) });
    let mut story = Story::with(policy, &[1]);
    story.submit(1, &[stage('R', 9, "")]);
    for wanted in [1, 2, 4, 6, 6] {
        assert_eq!(story.wanted, wanted);
        story.wait(1.0);
    }
    story.join(1, 1);
    story.run_to_end();
    story.assert_done(1);
    story.wait(59.0);
    assert_eq!((story.wanted, story.dismissed.len()), (2, 0));
    story.wait(2.0);
    story.copy_all();
    story.wait(0.0);
    assert_eq!((story.wanted, story.dismissed.len()), (0, 2));

    story.submit(2, &[stage('S', 1, "")]);
    assert_eq!(story.wanted, 1);
    story.join(2, 1);
    story.succeed("S0");
    story.assert_done(2);
    story.end();
}
