//! No executor or scratch file outlives its driver, and the standard streams behave.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::{env, thread};

use rdd::prelude::*;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::*;

/// Makes a test the driver program that the same test, in another process, watches.
const DRIVER_FOLDER: &str = "TEST_DRIVER_FOLDER";

/// Leaves files in each executor's scratch folder for as long as the RDD lives.
fn fill_scratch(ctx: &Context) -> Rdd<i64> {
    let on_disk = ctx.range(0..1000, 4).persist(StorageLevel::DiskOnly);
    assert_eq!(on_disk.count().unwrap(), 1000);
    on_disk
}

/// Runs a job whose two tasks note their processes and never end.
fn get_stuck(ctx: &Context, notes: &Broadcast<Notes>) -> rdd::Result<()> {
    let notes = notes.clone();
    ctx.range(0..2, 2).for_each(move |_| {
        notes.add("stuck", process::id());
        sleep_for_ever()
    })
}

/// Starts a driver with two stuck executors that have files, and has `end` end it.
fn assert_nothing_outlives_the_driver(end: impl FnOnce(u32, &Notes)) {
    if let Some(folder) = env::var_os(DRIVER_FOLDER).map(PathBuf::from) {
        let builder = Context::builder().master("local-cluster[2,1]");
        let ctx = builder.scratch_dir(folder.join("scratch")).build().unwrap();
        let (_on_disk, notes) = (fill_scratch(&ctx), ctx.broadcast(Notes(folder)));
        thread::scope(|scope| {
            scope.spawn(|| get_stuck(&ctx, &notes));
            wait_until("the test says to exit", || !notes.read("exit").is_empty());
            process::exit(0)
        })
    }
    let folder = Folder::new();
    let (notes, scratch) = (Notes(folder.to_path_buf()), folder.join("scratch"));
    // What a shell script starts in the background ignores Ctrl-C, and so would the driver.
    let mut command = Command::new("env");
    command.arg("--default-signal=INT").arg(env::current_exe().unwrap());
    let mut command = this_test_in(command);
    let mut driver = start(command.env(DRIVER_FOLDER, &*folder).process_group(0));
    wait_until("both executors are stuck", || notes.read("stuck").len() == 2);
    assert!(entries(&scratch) > 0);

    end(driver.0.id(), &notes);
    driver.exit_code();
    wait_until("the executors have ended", || !notes.read("stuck").into_iter().any(is_running));
    assert_eq!(entries(&scratch), 0);
}

#[test]
fn nothing_outlives_a_killed_driver() {
    assert_nothing_outlives_the_driver(|driver, _| signal(driver, Signal::KILL));
}

#[test]
fn nothing_outlives_ctrl_c() {
    assert_nothing_outlives_the_driver(|driver, _| {
        kill_process_group(Pid::from_raw(driver as i32).unwrap(), Signal::INT).unwrap();
    });
}

#[test]
fn nothing_outlives_a_terminated_process_group() {
    assert_nothing_outlives_the_driver(|driver, _| {
        kill_process_group(Pid::from_raw(driver as i32).unwrap(), Signal::TERM).unwrap();
    });
}

#[test]
fn nothing_outlives_a_driver_that_exits() {
    assert_nothing_outlives_the_driver(|_, notes| notes.add("exit", 0));
}

#[test]
fn dropping_the_context_ends_executors_even_frozen_ones() {
    let cluster = Cluster::new(2);
    let _on_disk = fill_scratch(&cluster);
    let executors = distinct(processes(&cluster, 2));
    assert!(!cluster.scratch.is_empty());
    Fault::Freeze.strike(executors[0]);

    drop(cluster.ctx);
    assert!(!executors.into_iter().any(is_running));
    assert!(cluster.scratch.is_empty());
}

#[test]
fn a_driver_that_was_suspended_keeps_its_executors() {
    if let Some(folder) = env::var_os(DRIVER_FOLDER) {
        let cluster = Cluster::with(1, |builder| builder.executor_timeout(SHORT_TIMEOUT));
        let (before, notes) = (processes(&cluster, 1), Notes(folder.into()));
        notes.add("ready", 0);
        wait_until("it was resumed", || !notes.read("resumed").is_empty());
        return assert_eq!(processes(&cluster, 1), before);
    }
    let folder = Folder::new();
    let (notes, mut command) = (Notes(folder.to_path_buf()), this_test());
    let mut driver = start(command.env(DRIVER_FOLDER, &*folder));
    wait_until("the driver is ready", || !notes.read("ready").is_empty());
    signal(driver.0.id(), Signal::STOP);
    thread::sleep(SHORT_TIMEOUT.mul_f64(1.5));
    signal(driver.0.id(), Signal::CONT);
    notes.add("resumed", 0);
    assert_eq!(driver.exit_code(), Some(0));
}

#[test]
fn a_killed_executor_is_replaced_and_its_files_are_removed() {
    let cluster = Cluster::new(1);
    let _on_disk = fill_scratch(&cluster);
    let killed = processes(&cluster, 1)[0];
    Fault::Kill.strike(killed);
    wait_until("a replacement has joined", || cluster.log.joined().len() == 2);
    wait_until("the files are gone", || cluster.scratch.is_empty());
    assert_ne!(processes(&cluster, 1), [killed]);
}

#[test]
fn the_standard_streams_are_those_of_one_program() {
    if env::var_os(DRIVER_FOLDER).is_some() {
        let input = io::read_to_string(io::stdin()).unwrap();
        println!("before the context: {input}");
        let _locked = io::stdout().lock();
        let ctx = Context::builder().master("local-cluster[2,1]").build().unwrap();
        return ctx.range(0..2, 2).for_each(|n| eprintln!("error stream of task {n}")).unwrap();
    }
    let (output, errors) = run_driver("all of the input");
    assert_eq!(output.matches("before the context").count(), 1, "{output}");
    assert_mentions(&output, &["before the context: all of the input"]);
    assert_eq!(errors.matches("error stream of task").count(), 2, "{errors}");
}

#[test]
fn what_a_closure_prints_reaches_the_drivers_output() {
    if env::var_os(DRIVER_FOLDER).is_some() {
        let ctx = Context::builder().master("local-cluster[2,1]").build().unwrap();
        return ctx.range(0..500, 4).for_each(|n| println!("record {n}")).unwrap();
    }
    let (output, _) = run_driver("");
    let records = output.lines().filter_map(|line| line.rsplit_once("record ")?.1.parse().ok());
    assert_eq!(sorted(records.collect::<Vec<i64>>()), Vec::from_iter(0..500));
}

/// The standard output and error of this test, run as a driver with that input.
fn run_driver(input: &str) -> (String, String) {
    let mut command = this_test();
    command.env(DRIVER_FOLDER, "unused").stdin(Stdio::piped());
    let mut driver = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    driver.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let process::Output { status, stdout, stderr } = driver.wait_with_output().unwrap();
    let (output, errors) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert!(status.success(), "{output}{errors}");
    (output, errors)
}

#[test]
fn a_program_that_a_closure_starts_is_no_executor_and_sees_no_secret() {
    const NAME: &str =
        "lifetime::a_program_that_a_closure_starts_is_no_executor_and_sees_no_secret";
    let cluster = Cluster::new(1);
    if env::var_os(DRIVER_FOLDER).is_some() {
        assert!(env::vars_os().all(|(name, _)| !name.to_string_lossy().starts_with("RDD_SECRET")));
        return assert_eq!(cluster.range(0..4, 2).sum().unwrap(), 6);
    }
    let outputs = cluster.range(0..1, 1).map(|_| {
        let mut program = Command::new(env::current_exe().unwrap());
        let output = program.args([NAME, "--exact"]).env(DRIVER_FOLDER, "unused").output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    });
    assert_mentions(&outputs.collect().unwrap()[0], &["1 passed"]);
    assert_eq!(cluster.log.joined().len(), 1);
}
