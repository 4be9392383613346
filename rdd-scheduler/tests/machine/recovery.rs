//! Failed tasks, lost executors, and map outputs that are lost or come out differently.

use rdd_core::ErrorKind;
use rdd_scheduler::Policy;
use rdd_scheduler::machine::{Event, Output};

use crate::story::{DIFFERENT, SAME, Story, stage, stamped};

/// Job 1 with a finished map stage `a`, whose task `i` ran on executor `i` modulo their number.
fn after_maps(policy: Policy, cores: &[usize], maps: usize, reducers: usize) -> Story {
    let mut story = Story::with(policy, cores);
    story.submit(1, &[stage('a', maps, ""), stage('R', reducers, "a")]);
    (0..maps).for_each(|map| story.succeed(&format!("a{map}")));
    story
}

#[test]
fn a_failing_task_is_retried_and_its_last_error_ends_the_job() {
    let mut story = Story::new(&[2]);
    story.submit(1, &[stage('R', 2, "")]);
    for attempt in 0..4 {
        assert_eq!(story.task("R1").attempt, attempt);
        story.fail("R1");
    }
    let parts = ["partition 1", "operator at", "4 attempts", "executor 0", "bad record"];
    assert_eq!(story.assert_failed(1, &parts).kind(), ErrorKind::InvalidData);
    assert_eq!(story.stop_cancelled(), 1);
    story.end();
}

#[test]
fn repeated_and_late_reports_change_nothing() {
    let mut story = Story::new(&[1, 1]);
    story.submit(1, &[stage('R', 2, "")]);
    let (first, second) = (story.task("R0").task, story.task("R1").task);
    story.succeed("R0");
    story.send(Event::TaskEnded(first, Ok(SAME)));
    story.kill(1);
    story.kill(1);
    story.send(Event::TaskEnded(second, Ok(SAME)));
    assert_eq!(story.accepted, ["R0"]);
    story.succeed("R1");
    story.assert_done(1);
    story.end();
}

#[test]
fn an_executor_lost_during_a_map_stage_costs_only_its_tasks() {
    let mut story = Story::with(Policy::threads(), &[1, 1]);
    story.submit(1, &[stage('a', 4, ""), stage('R', 1, "a")]);
    story.succeed("a0 a1");
    story.kill(1);
    story.succeed_with("a2", SAME);
    // Nothing has read the first output, so it does not matter that this one differs.
    story.succeed_with("a1", DIFFERENT);
    story.succeed("a3 R0");
    story.assert_done(1);
    assert_eq!(story.attempts, [('a', 4), ('R', 1)]);
    story.end();
}

#[test]
fn an_executor_lost_during_a_reduce_stage_reruns_only_the_missing_maps() {
    let mut story = after_maps(Policy::cluster(), &[1, 1], 4, 3);
    story.kill(1);
    story.succeed("R0 a1 a3 R1 R2");
    story.assert_done(1);
    assert_eq!(story.attempts, [('a', 4), ('R', 3), ('a', 2), ('R', 2)]);
    story.end();
}

#[test]
fn lost_input_is_not_made_again_for_tasks_that_have_read_it() {
    let mut story = after_maps(Policy::cluster(), &[1, 1], 2, 1);
    story.kill(1 - story.executor_of("R0"));
    story.join(2, 1);
    assert_eq!(story.running(), "R0");
    story.succeed("R0");
    story.assert_done(1);
    story.end();
}

#[test]
fn recovery_goes_back_through_stages_that_were_skipped() {
    let mut story = Story::new(&[1]);
    let stages = [stage('a', 1, ""), stage('b', 1, "a"), stage('R', 1, "b")];
    story.submit(1, &stages);
    story.run_to_end();
    story.assert_done(1);
    story.submit(2, &stages);
    story.kill(0);
    story.join(1, 1);
    story.succeed("a0 b0 R0");
    story.assert_done(2);
    story.end();
}

#[test]
fn shared_outputs_outlive_their_executor() {
    let mut story = Story::new(&[1]);
    story.submit(1, &[stage('a', 1, ""), stage('R', 1, "a")]);
    story.succeed_with("a0", Output { shared: true, ..SAME });
    story.kill(0);
    story.join(1, 1);
    story.succeed("R0");
    story.assert_done(1);
    assert_eq!(story.attempts, [('a', 1), ('R', 1)]);
    story.end();
}

#[test]
fn a_task_that_kills_every_executor_ends_its_job() {
    let mut story = Story::new(&[1; 6]);
    story.submit(1, &[stage('R', 1, "")]);
    for _ in 0..4 {
        story.kill(story.executor_of("R0"));
    }
    story.assert_failed(1, &["partition 0", "4 attempts", "executor 3 was lost: it was killed"]);
    story.end();
}

#[test]
fn an_output_that_is_lost_whenever_it_is_made_ends_its_job() {
    let mut story = Story::new(&[1, 1]);
    story.submit(1, &[stage('a', 2, ""), stage('R', 1, "a")]);
    for replacement in 2..42 {
        let executor = story.executor_of("a1");
        story.succeed("a1");
        story.kill(executor);
        story.join(replacement, 1);
    }
    story.assert_failed(1, &["map task 1", "shuffle 97", "lost 40 times", "executor 40"]);
    story.end();
}

#[test]
fn a_damaged_output_is_made_again_even_where_tasks_get_one_attempt() {
    let mut story = after_maps(Policy::threads(), &[2], 3, 2);
    story.lose_input("R0", "a1");
    assert_eq!(story.running(), "R1 a1");
    story.succeed("a1");
    // This one was launched before the repair, and its report must not undo it.
    story.lose_input("R1", "a1");
    assert_eq!(story.running(), "R0 R1");
    story.succeed("R0 R1");
    story.assert_done(1);
    story.end();
}

#[test]
fn many_damaged_outputs_heal_one_at_a_time() {
    let mut story = after_maps(Policy::threads(), &[1], 100, 1);
    for map in 0..100 {
        let map = format!("a{map}");
        story.lose_input("R0", &map);
        story.succeed(&map);
    }
    story.succeed("R0");
    story.assert_done(1);
    story.end();
}

#[test]
fn an_output_that_never_heals_ends_the_job_and_a_later_job_tries_anew() {
    let mut story = after_maps(Policy::cluster(), &[1], 2, 1);
    for _ in 0..3 {
        story.lose_input("R0", "a1");
        story.succeed("a1");
    }
    story.lose_input("R0", "a1");
    let parts = ["4 attempts", "map task 1 of shuffle 97 from executor 0", "bad checksum"];
    story.assert_failed(1, &parts);

    story.submit(2, &[stage('a', 2, ""), stage('R', 1, "a")]);
    story.succeed("a1 R0");
    story.assert_done(2);
    story.end();
}

#[test]
fn all_that_an_unreachable_executor_holds_is_made_again_elsewhere() {
    let mut story = after_maps(Policy::cluster(), &[1, 1, 1], 6, 2);
    story.cannot_reach("R0", "a2");
    story.cannot_reach("R1", "a2");
    assert!(story.warnings[1].starts_with("executor 2 gets no tasks"), "{:?}", story.warnings);
    // The first to say so is back at work.
    assert_eq!(story.running(), "R0 a2 a5");
    assert_eq!(story.executor_of("a2") + story.executor_of("a5"), 1);
    story.run_to_end();
    story.assert_done(1);
    story.end();
}

#[test]
fn an_executor_that_reaches_none_of_its_peers_is_the_only_one_set_aside() {
    for cores in [&[1, 1][..], &[1, 1, 1]] {
        let mut story = after_maps(Policy::cluster(), cores, 3, 1);
        let reader = story.executor_of("R0");
        story.cannot_reach("R0", &format!("a{}", (reader + 1) % 2));
        assert_eq!(story.running(), "R0");
        assert_ne!(story.executor_of("R0"), reader);
        story.succeed("R0");
        story.assert_done(1);
        let [warning] = &story.warnings[..] else { panic!("{:?}", story.warnings) };
        assert!(warning.starts_with(&format!("executor {reader} gets no tasks")), "{warning}");
        story.end();
    }
}

#[test]
fn a_third_executor_decides_between_two_that_cannot_reach_each_other() {
    let mut story = after_maps(Policy::cluster(), &[1, 1, 1], 3, 3);
    story.cannot_reach("R0", "a1");
    story.cannot_reach("R1", "a0");
    assert_eq!(story.running(), "R2");
    story.cannot_reach("R2", "a1");
    assert_eq!(story.running(), "a1");
    story.succeed("a1");
    assert_eq!(story.running().split(' ').count(), 2);
    story.run_to_end();
    story.assert_done(1);
    assert_eq!(story.attempts[2..], [('a', 1), ('R', 3)]);
    story.end();
}

#[test]
fn a_reader_is_taken_back_when_the_holder_turns_out_to_be_lost() {
    let mut story = after_maps(Policy::cluster(), &[1, 1, 1], 6, 2);
    story.cannot_reach("R0", "a2");
    story.kill(2);
    assert_eq!((story.running().as_str(), story.executor_of("a2")), ("R1 a2", 0));
    story.run_to_end();
    story.assert_done(1);
    story.end();
}

#[test]
fn two_executors_that_are_cut_off_cannot_have_each_holder_set_aside_in_turn() {
    let mut story = after_maps(Policy::cluster(), &[1; 4], 4, 4);
    story.cannot_reach("R0", "a2");
    story.cannot_reach("R1", "a2");
    story.succeed("a2");
    let (first, second) = (story.executor_of("R0"), story.executor_of("R1"));
    assert_eq!(first + second, 1);
    story.cannot_reach("R0", "a3");
    story.cannot_reach("R1", "a3");
    story.succeed("R2 R3");
    assert_eq!(story.running(), "R0 R1");
    assert_eq!(story.executor_of("R0") + story.executor_of("R1"), 2 + 3);
    story.succeed("R0 R1");
    story.assert_done(1);
    story.end();
}

#[test]
fn a_late_claim_that_an_executor_is_unreachable_is_ignored() {
    let mut story = after_maps(Policy::cluster(), &[2, 2], 4, 2);
    story.lose_input("R0", "a1");
    story.succeed("a1");
    story.cannot_reach("R1", "a1");
    assert_eq!(story.running(), "R0 R1");
    story.succeed("R0 R1");
    story.assert_done(1);
    story.end();
}

#[test]
fn an_output_that_comes_out_differently_restarts_its_readers_and_voids_their_output() {
    let mut story = Story::new(&[3]);
    let stages =
        |stamp| [stage('a', 2, ""), stamped(stamp, stage('b', 2, "a")), stage('R', 1, "b")];
    story.submit(1, &stages(0));
    story.submit(2, &[stage('S', 1, "")]);
    story.succeed("a0 a1 b0");
    story.lose_input("b1", "a0");
    story.succeed_with("a0", DIFFERENT);
    story.assert_starts_over(1);
    assert_eq!((story.changed.as_str(), story.running().as_str()), ("a", "S0"));

    story.submit(1, &stages(1));
    assert_eq!(story.running(), "S0 b0 b1");
    story.run_to_end();
    story.assert_done(1);
    story.assert_done(2);
    story.end();
}

#[test]
fn several_changed_outputs_cause_one_restart() {
    let mut story = after_maps(Policy::cluster(), &[1], 3, 1);
    story.kill(0);
    story.join(1, 1);
    story.succeed_with("a0", DIFFERENT);
    story.assert_starts_over(1);
    story.submit(1, &[stage('a', 3, ""), stage('R', 1, "a")]);
    story.succeed_with("a1", DIFFERENT);
    story.succeed_with("a2", DIFFERENT);
    story.succeed("R0");
    story.assert_done(1);
    story.end();
}
