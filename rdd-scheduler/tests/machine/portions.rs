//! Divided partitions, and what others have got wrong about them.

use rdd_core::engine::{Cut, Maps};

use crate::story::*;

/// Four map tasks, whose records nearly all go to the first lane of the first of two partitions.
fn skewed(cut: Cut, reader: char) -> [NamedStage; 2] {
    [stage('a', 4, ""), divisible(cut, stage(reader, 2, "a"))]
}

fn write_skewed(story: &mut Story) {
    for map in ["a0", "a1", "a2", "a3"] {
        story.succeed_with(map, sized(&[9000, 10, 10, 10]));
    }
}

#[test]
fn even_partitions_stay_whole_if_each_core_has_one() {
    for (cores, tasks) in [(2, "R0 R1"), (4, "R0.0 R0.1 R1.0 R1.1")] {
        let mut story = Story::new(&[cores]);
        story.submit(0, &[stage('a', 1, ""), divisible(Cut::Never, stage('R', 2, "a"))]);
        story.succeed_with("a0", sized(&[9000, 9100, 8900, 9000]));
        assert_eq!(story.running(), tasks);
    }
}

#[test]
fn a_small_partition_stays_whole_however_many_cores_are_idle() {
    let mut story = Story::new(&[16]);
    story.submit(0, &[stage('a', 1, ""), divisible(Cut::Never, stage('R', 2, "a"))]);
    story.succeed_with("a0", sized(&[400, 400, 1, 1]));
    assert_eq!(story.running(), "R0 R1");
}

#[test]
fn only_one_portion_gives_the_unmatched_rows() {
    let mut story = Story::new(&[8]);
    story.submit(0, &skewed(Cut::WithUnmatched, 'R'));
    write_skewed(&mut story);
    let cuts = story.portions_of("R0.0").into_iter().map(|portion| portion.cut.map(|cut| cut.1));
    let only = |map| Some(Maps::Only(map..map + 1));
    assert_eq!(
        Vec::from_iter(cuts),
        [Some(Maps::Unmatched), only(0), only(1), only(2), only(3), None]
    );
}

#[test]
fn a_decision_holds_when_outputs_are_lost_and_cores_change() {
    let mut story = Story::new(&[4, 4]);
    story.submit(0, &skewed(Cut::Freely, 'R'));
    write_skewed(&mut story);
    let portions = story.portions_of("R0.0");
    story.succeed("R0.0 R0.1 R0.2");
    story.kill(story.executor_of("R0.3"));
    story.join(2, 40);
    for map in story.running().split(' ').filter(|name| name.starts_with('a')) {
        // Sizes are estimates, and may differ for the same records.
        story.succeed_with(map, sized(&[10, 9000, 10, 10]));
    }
    assert_eq!(story.portions_of("R0.3"), portions);
    story.run_to_end();
    story.assert_done(0);
    story.accepted.retain(|name| name.starts_with('R'));
    story.accepted.sort();
    assert_eq!(story.accepted, ["R0.0", "R0.1", "R0.2", "R0.3", "R0.4", "R1"]);
    story.end();
}

#[test]
fn only_the_lost_portions_of_a_map_stage_are_computed_again() {
    let mut story = Story::new(&[4, 4]);
    let [a, b] = skewed(Cut::Freely, 'b');
    story.submit(0, &[a, b, stage('R', 1, "b")]);
    write_skewed(&mut story);
    story.succeed("b0.0 b0.1 b0.2 b0.3 b0.4 b1");
    assert_eq!(story.sources_of("R0").len(), 6);
    story.lose_input("R0", "b2");
    assert_eq!(story.running(), "b0.2");
    story.run_to_end();
    story.assert_done(0);
    story.end();
}

#[test]
fn a_late_success_under_an_earlier_division_does_not_count() {
    let mut story = Story::new(&[8, 8]);
    let [a, b] = skewed(Cut::Freely, 'b');
    story.submit(0, &[a.clone(), b.clone(), stage('R', 1, "b")]);
    write_skewed(&mut story);
    let late = story.task("b0.4").task;
    story.lose_input("b0.0", "a0");
    story.succeed_with("a0", DIFFERENT);
    story.assert_starts_over(0);

    story.submit(0, &[a, stamped(1, b), stage('R', 1, "b")]);
    story.accepted.clear();
    story.send(rdd_scheduler::machine::Event::TaskEnded(late, Ok(SAME)));
    assert!(story.accepted.is_empty() && story.task("b0.4").task != late);
    story.run_to_end();
    story.assert_done(0);
    story.end();
}

#[test]
fn a_plan_that_cannot_compute_a_lost_portion_makes_the_shuffle_anew() {
    let mut story = Story::new(&[8]);
    let [a, b] = skewed(Cut::Freely, 'b');
    story.submit(0, &[a, b, stage('R', 1, "b")]);
    write_skewed(&mut story);
    story.run_to_end();
    story.assert_done(0);

    let from_checkpoint = [stage('b', 2, ""), stage('R', 1, "b")];
    story.submit(1, &from_checkpoint);
    story.lose_input("R0", "b2");
    story.assert_starts_over(1);
    assert_eq!(story.changed, "b");
    story.submit(1, &from_checkpoint);
    assert_eq!(story.running(), "b0 b1");
    story.run_to_end();
    story.assert_done(1);
    story.end();
}
