//! Which stages run, in which order, and for whom.

use rdd_core::{CallSite, Error, ErrorKind, JobId, ShuffleId};
use rdd_scheduler::Policy;
use rdd_scheduler::machine::{Event, StageOutline};

use crate::story::{NamedStage, SAME, Story, shuffle, stage};

#[test]
fn a_stage_waits_for_all_its_parents_which_run_side_by_side() {
    let mut story = Story::new(&[4]);
    story.submit(1, &[stage('a', 2, ""), stage('b', 1, ""), stage('R', 2, "ab")]);
    assert_eq!(story.running(), "a0 a1 b0");
    story.succeed("a0 b0");
    assert_eq!(story.running(), "a1");
    story.succeed("a1");
    assert_eq!(story.running(), "R0 R1");
    story.succeed("R1 R0");
    story.assert_done(1);
    story.end();
}

#[test]
fn a_done_stage_is_skipped_with_its_ancestors_even_if_those_are_lost() {
    let mut story = Story::new(&[1, 1]);
    let stages = [stage('a', 1, ""), stage('b', 1, "a"), stage('R', 1, "b")];
    story.submit(1, &stages);
    let holder_of_a = story.executor_of("a0");
    story.run_to_end();
    story.assert_done(1);
    story.kill(holder_of_a);

    story.submit(2, &stages);
    assert_eq!((story.running().as_str(), story.skipped.as_str()), ("R0", "ab"));
    story.succeed("R0");
    story.assert_done(2);
    story.end();
}

#[test]
fn a_released_shuffle_is_forgotten_but_not_under_a_running_round() {
    let mut story = Story::new(&[1]);
    let stages = [stage('a', 1, ""), stage('R', 1, "a")];
    for job in [1, 2] {
        story.submit(job, &stages);
        story.send(Event::ShuffleReleased(shuffle('a')));
        story.succeed("a0 R0");
        story.assert_done(job);
    }
    story.end();
}

#[test]
fn a_stage_without_partitions_needs_neither_tasks_nor_parents() {
    let mut story = Story::new(&[1]);
    story.submit(1, &[stage('a', 3, ""), stage('b', 0, "a"), stage('R', 1, "b")]);
    story.succeed("R0");
    story.assert_done(1);
    assert_eq!(story.attempts, [('R', 1)]);
    story.end();
}

#[test]
fn earlier_jobs_get_cores_first_and_later_ones_get_the_rest() {
    let mut story = Story::new(&[2]);
    story.submit(1, &[stage('a', 1, ""), stage('R', 2, "a")]);
    story.submit(2, &[stage('S', 3, "")]);
    assert_eq!(story.running(), "S0 a0");
    story.succeed("a0 S0");
    assert_eq!(story.running(), "R0 R1");
    story.run_to_end();
    story.assert_done(1);
    story.assert_done(2);
    story.end();
}

#[test]
fn a_shared_stage_runs_once_at_the_rank_of_its_earliest_job() {
    let mut story = Story::new(&[1]);
    story.submit(3, &[stage('a', 2, ""), stage('T', 1, "a")]);
    story.submit(2, &[stage('S', 1, "")]);
    story.submit(1, &[stage('a', 2, ""), stage('R', 1, "a")]);
    story.succeed("a0 a1 R0 S0 T0");
    (1..=3).for_each(|job| story.assert_done(job));
    assert_eq!(story.skipped, "a");
    story.end();
}

#[test]
fn a_shared_stage_goes_on_when_the_job_that_started_it_is_cancelled() {
    let mut story = Story::new(&[1]);
    story.submit(1, &[stage('a', 3, ""), stage('R', 1, "a")]);
    story.submit(2, &[stage('a', 3, ""), stage('S', 1, "a")]);
    story.succeed("a0");
    story.cancel(1);
    assert_eq!(story.assert_failed(1, &["cancelled"]).kind(), ErrorKind::Cancelled);
    assert_eq!(story.stop_cancelled(), 0);
    story.succeed("a1");
    assert_eq!(story.task("a2").job, JobId(2));
    story.succeed("a2 S0");
    story.assert_done(2);
    story.end();
}

#[test]
fn a_failure_ends_only_the_jobs_that_need_its_stage() {
    let mut story = Story::with(Policy::threads(), &[2]);
    story.submit(1, &[stage('a', 1, ""), stage('b', 1, ""), stage('R', 1, "ab")]);
    story.submit(2, &[stage('b', 1, ""), stage('S', 1, "b")]);
    story.submit(3, &[stage('a', 1, ""), stage('T', 1, "a")]);
    story.fail("a0");
    story.assert_failed(1, &["bad record"]);
    story.assert_failed(3, &["bad record"]);
    story.succeed("b0 S0");
    story.assert_done(2);
    story.end();
}

#[test]
fn a_cancelled_task_keeps_its_core_and_its_late_success_does_not_count() {
    let mut story = Story::new(&[1]);
    let stages = [stage('a', 2, ""), stage('R', 1, "a")];
    story.submit(1, &stages);
    story.succeed("a0");
    let late = story.task("a1").task;
    story.cancel(1);
    story.assert_failed(1, &[]);
    story.submit(2, &stages);
    assert_eq!(story.running(), "");
    story.send(Event::TaskEnded(late, Ok(SAME)));
    story.succeed("a1 R0");
    story.assert_done(2);
    assert_eq!(story.accepted, ["a0", "a1", "R0"]);
    story.end();
}

#[test]
fn rounds_may_reach_one_shuffle_by_different_ways() {
    let mut story = Story::new(&[1]);
    story.submit(1, &[stage('a', 1, ""), stage('b', 1, "a"), stage('R', 1, "b")]);
    story.submit(2, &[stage('b', 1, ""), stage('S', 1, "b")]);
    story.cancel(1);
    story.assert_failed(1, &[]);
    story.stop_cancelled();
    story.succeed("b0 S0");
    story.assert_done(2);
    story.end();
}

#[test]
fn an_outage_fails_rounds_until_an_executor_joins() {
    let mut story = Story::new(&[]);
    story.submit(1, &[stage('R', 1, "")]);
    story.send(Event::Outage(Error::other("nobody came")));
    story.assert_failed(1, &["nobody came"]);
    story.submit(2, &[stage('R', 1, "")]);
    story.assert_failed(2, &["nobody came"]);
    story.join(0, 1);
    story.submit(3, &[stage('R', 1, "")]);
    story.succeed("R0");
    story.assert_done(3);
    story.end();
}

/// Levels of two stages, each reading both stages of the level before.
fn ladder(levels: u64) -> Vec<NamedStage> {
    let outline = |shuffle: Option<u64>, level: u64| StageOutline {
        shuffle: shuffle.map(ShuffleId),
        partitions: 1,
        parents: (level.saturating_sub(1) * 2..level * 2).map(ShuffleId).collect(),
        stamp: 0,
        barrier: false,
        site: CallSite::here("join"),
        divisibility: Default::default(),
    };
    let maps = (0..levels * 2).map(|id| ('m', outline(Some(id), id / 2)));
    maps.chain([('R', outline(None, levels))]).collect()
}

#[test]
fn thousands_of_stacked_diamonds_run_and_recover_on_a_small_stack() {
    let test = || {
        let mut story = Story::new(&[2]);
        story.submit(1, &ladder(5_000));
        while story.running() != "R0" {
            story.succeed("m0");
        }
        story.kill(0);
        story.join(1, 2);
        story.run_to_end();
        story.assert_done(1);
        assert_eq!(story.attempts.len(), 2 * 10_001);
        story.end();
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(test).unwrap().join().unwrap();
}
