//! An executor that is killed changes no answer.

use std::fmt::Debug;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process;

use rdd::graph::{Graph, Pregel, Vertex};
use rdd::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::{by_key, processes};

const ROUNDS: usize = 4;

fn kill(process: u32) {
    kill_process(Pid::from_raw(process as i32).unwrap(), Signal::KILL).unwrap();
}

/// It is not made in advance, since each executor runs a test up to its context and drops nothing.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", process::id())))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Sums of floats, whose last bits depend on the order of everything. It kills its executor once in
/// `fatal_round`, and notes each time that vertex 0 starts.
#[derive(Clone, Serialize, Deserialize)]
struct Sums {
    notes: PathBuf,
    fatal_round: Option<usize>,
}

impl Sums {
    fn new(notes: PathBuf, fatal_round: Option<usize>) -> Self {
        fs::create_dir_all(notes.join("starts")).unwrap();
        Self { notes, fatal_round }
    }

    fn send(&self, vertex: &mut Vertex<u64>, state: f64) -> Option<f64> {
        if Some(vertex.round()) == self.fatal_round
            && File::create_new(self.notes.join("killed")).is_ok()
        {
            kill(process::id());
        }
        vertex.add_to_total(state / 7.0);
        Some(state.sqrt())
    }

    fn starts(&self) -> usize {
        fs::read_dir(self.notes.join("starts")).unwrap().count()
    }
}

impl Pregel<u64, (), f64> for Sums {
    type State = f64;
    type Message = f64;

    fn start(&self, vertex: &mut Vertex<u64>, (): ()) -> (f64, Option<f64>) {
        if *vertex.key() == 0 {
            let task = TaskContext::get().unwrap().task_id();
            File::create(self.notes.join(format!("starts/{task}"))).unwrap();
        }
        (0.1, self.send(vertex, *vertex.key() as f64))
    }
    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }
    fn update(&self, vertex: &mut Vertex<u64>, state: &mut f64, sum: Option<f64>) -> Option<f64> {
        *state += sum.unwrap_or(0.0) + vertex.total().sqrt();
        self.send(vertex, *state)
    }
    fn max_rounds(&self) -> usize {
        ROUNDS
    }
}

/// Most of its edges start at one vertex, so that some are moved to another partition.
fn graph(ctx: &Context) -> Graph<u64, (), f64> {
    Graph::from_edges(
        &ctx.range(0..6000, 2)
            .map(|n| n as u64)
            .map(|n| ((n % 1010).saturating_sub(800).max(1), n * n % 97, 1.0)),
    )
}

/// Returns how often the run that was disturbed in the last round has started.
fn kill_in_each_round(ctx: &Context, folder: &Folder) -> usize {
    let graph = graph(ctx);
    let expected = by_key(graph.pregel(Sums::new(folder.0.join("calm"), None)));
    let starts = (0..=ROUNDS).map(|round| {
        let program = Sums::new(folder.0.join(round.to_string()), Some(round));
        assert_eq!(by_key(graph.pregel(program.clone())), expected, "round {round}");
        assert!(program.notes.join("killed").exists());
        program.starts()
    });
    Vec::from_iter(starts)[ROUNDS]
}

#[test]
fn without_a_folder_a_run_starts_again() {
    let folder = Folder::new("restart");
    assert_eq!(kill_in_each_round(&processes().build().unwrap(), &folder), 2);
}

#[test]
fn with_a_folder_a_run_goes_on_from_its_checkpoint() {
    let folder = Folder::new("resume");
    let ctx = processes().checkpoint_dir(folder.0.join("checkpoints")).build().unwrap();
    assert_eq!(kill_in_each_round(&ctx, &folder), 1);
}

fn assert_outlives_its_holders<V: Data + PartialEq + Debug>(result: &Rdd<(u64, V)>) {
    let expected = by_key(Ok(result.clone()));
    let holders = result.map(|_| process::id()).distinct().collect().unwrap();
    holders.into_iter().for_each(kill);
    assert_eq!(by_key(Ok(result.clone())), expected);
}

fn assert_outlives_its_executor(ctx: &Context) {
    // The second graph's edges are a result of the first.
    let first = graph(ctx).bfs(1).unwrap();
    let edges = first.map(|(key, hops)| (key, hops.unwrap_or(key), 1.0));
    let second = Graph::from_edges(&edges).connected_components().unwrap();
    assert_outlives_its_holders(&second);
    assert_eq!(first.lookup(&1).unwrap(), [Some(0)]);
}

#[test]
fn a_result_is_made_again_if_it_is_lost() {
    assert_outlives_its_executor(&processes().build().unwrap());
}

#[test]
fn strong_components_of_many_phases_are_made_again() {
    let ctx = processes().build().unwrap();
    // Each phase finds only some of the vertices of a graph without circles.
    let edges = ctx.range(0..40, 2).flat_map(|a| (0..a as u64).map(move |b| (a as u64, b, ())));
    assert_outlives_its_holders(
        &Graph::from_edges(&edges).strongly_connected_components().unwrap(),
    );
}

#[test]
fn a_long_chain_of_results_is_made_again() {
    let ctx = processes().build().unwrap();
    let mut graph = Graph::from_edges(&ctx.parallelize([(0, 1, ())], 1));
    for _ in 0..12 {
        let labels = graph.connected_components().unwrap();
        graph = Graph::from_edges(&labels.map(|(vertex, least)| (vertex, least, ())));
    }
    assert_outlives_its_holders(&graph.connected_components().unwrap());
}

#[test]
fn triangles_are_counted_again() {
    let ctx = processes().build().unwrap();
    assert_outlives_its_holders(&graph(&ctx).triangle_counts().unwrap());
}

#[test]
fn a_result_is_in_the_checkpoint_folder() {
    let folder = Folder::new("result");
    assert_outlives_its_executor(&processes().checkpoint_dir(&folder.0).build().unwrap());
}
