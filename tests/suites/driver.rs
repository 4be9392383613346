//! The program that the suites `hosts`, `kubernetes`, `ray` and `slurm` run on their clusters.
//!
//! Its first argument lists the steps to take, such as `words,ranks`. Each checks its own answer,
//! and says on standard output that it has passed, as executors do that they come and go.
//! Input lies under `SUITE_DATA`. The script and the tasks meet in the folder `SUITE_GATE`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::events::Event;
use rdd::prelude::*;
use rdd::{Listener, Result};
use tokio::signal::unix::{SignalKind, signal};

const PARTITIONS: usize = 8;
const PAGES: u32 = 2000;
const ITERATIONS: usize = 6;
const DAMPING: f64 = 0.85;
/// A word that the `hosts` suite looks for on the wire.
const TELLTALE: &str = "Qz7-telltale-Xk4";
const PAUSE: Duration = Duration::from_millis(50);

fn main() -> Result<()> {
    let ctx = Context::builder().listener(Announcer).build()?;
    let steps = env::args_os().nth(1).expect("a list of steps");
    for step in steps.to_string_lossy().split(',') {
        match step {
            "arguments" => arguments(&ctx)?,
            "spread" => spread(&ctx)?,
            "words" => words(&ctx)?,
            "shuffle" => shuffle(&ctx)?,
            "ranks" => ranks(&ctx)?,
            "local-paths" => local_paths(&ctx)?,
            "checkpoint" => drop(ctx.range(0..100, PARTITIONS).checkpoint_as("numbers")?),
            "hold" => hold(&ctx)?,
            "own-handler" => own_handler(&ctx)?,
            _ => panic!("there is no step {step:?}"),
        }
        println!("passed {step}");
    }
    Ok(())
}

struct Announcer;

impl Listener for Announcer {
    fn on_event(&self, event: &Event) {
        match event {
            Event::ExecutorAdded(executor) => println!("joined {}", executor.host),
            Event::ExecutorRemoved(removal) if removal.retired => println!("retired"),
            Event::ExecutorRemoved(removal) => println!("lost {}", removal.reason),
            Event::Warning(warning) => println!("warned {warning}"),
            _ => {}
        }
    }
}

/// Holds tasks until the script makes the file `open`. Each leaves a file named after its host.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Gate(PathBuf);

impl Gate {
    fn new(ctx: &Context) -> Broadcast<Self> {
        ctx.broadcast(Self(variable("SUITE_GATE").into()))
    }

    fn pass(&self) {
        while !self.0.join("open").exists() {
            fs::write(self.0.join(host()), "").unwrap();
            thread::sleep(PAUSE);
        }
    }
}

fn variable(name: &str) -> String {
    env::var(name).expect(name)
}

fn host() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim().to_owned()
}

/// Executors have the driver's arguments, and a program that they start inherits no secret.
fn arguments(ctx: &Context) -> Result<()> {
    let own = || env::args_os().skip(1).collect::<Vec<OsString>>();
    assert_eq!(ctx.range(0..1, 1).map(move |_| own()).collect()?, [own()]);
    let inherited =
        ctx.range(0..1, 1).try_map(|_| Command::new("env").output().map(|it| it.stdout));
    let inherited = String::from_utf8_lossy(&inherited.collect()?[0]).into_owned();
    for name in ["RDD_JOIN", "RDD_SECRET", "RAY_AUTH_TOKEN", "AWS_SECRET_ACCESS_KEY"] {
        assert!(!inherited.contains(name), "a program inherits {name}");
    }
    Ok(())
}

/// Returns once one job has run on all the executors that were asked for.
fn spread(ctx: &Context) -> Result<()> {
    let wanted: usize = variable("RDD_EXECUTORS").parse().unwrap();
    let tasks = wanted.max(PARTITIONS);
    let processes = ctx.range(0..tasks as i64, tasks).map(|_| {
        thread::sleep(PAUSE);
        (host(), std::process::id())
    });
    while HashSet::<_>::from_iter(processes.collect()?).len() < wanted {}
    Ok(())
}

/// Sends `SUITE_MEGABYTES` of random bytes from all of `SUITE_PARTITIONS` to all, and says how
/// long that took.
fn shuffle(ctx: &Context) -> Result<()> {
    let number = |name| variable(name).parse::<usize>().unwrap();
    let (records, partitions) =
        (number("SUITE_MEGABYTES") as i64 * 100, number("SUITE_PARTITIONS"));
    let rows = ctx.range(0..records, partitions).map(|key| {
        let mut bytes = vec![0_u8; 10_000];
        Pcg64::seed_from_u64(key as u64).fill(&mut bytes[..]);
        (key, bytes)
    });
    let keys = rows.repartition(partitions).map(|(key, _)| key);
    // The first job makes the map outputs and the connections, so the second only reads.
    for job in ["wrote and read", "read"] {
        let start = Instant::now();
        assert_eq!(keys.sum()?, records * (records - 1) / 2);
        println!("{job} the shuffle in {:.2?}", start.elapsed());
    }
    Ok(())
}

/// Stores `lines` under a new name, and reads them from there.
fn stored(ctx: &Context, lines: Vec<String>) -> Result<Rdd<String>> {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let url = format!("{}/{now}", variable("SUITE_DATA"));
    ctx.parallelize(lines, PARTITIONS).save_as_text_file(&url)?;
    ctx.text_file(&url)
}

fn words(ctx: &Context) -> Result<()> {
    let mut random = Pcg64::seed_from_u64(1);
    let mut word = || format!("w{}", random.random_range(1..60) * random.random_range(1..60));
    let lines: Vec<_> = (0..10_000).map(|_| format!("{} {TELLTALE} {}", word(), word())).collect();
    let mut expected = HashMap::new();
    for word in lines.iter().flat_map(|line| line.split(' ')) {
        *expected.entry(word.to_owned()).or_default() += 1;
    }

    let counts = stored(ctx, lines)?
        .flat_map(|line| line.split(' ').map(|word| (word.to_owned(), 1_u64)).collect::<Vec<_>>())
        .reduce_by_key_with(PARTITIONS, |a, b| a + b);
    assert_eq!(counts.count()?, expected.len() as u64);
    assert_eq!(counts.collect_as_map()?, expected);
    Ok(())
}

/// PageRank, with a checkpoint every third iteration. The fifth waits at the gate, so that a host
/// which fails there takes running tasks, cached links and map outputs with it.
fn ranks(ctx: &Context) -> Result<()> {
    let mut random = Pcg64::seed_from_u64(2);
    // A ring gives every page a link in and a link out.
    let mut edges: Vec<_> = (0..PAGES).map(|page| (page, (page + 1) % PAGES)).collect();
    edges.extend(
        (0..5 * PAGES).map(|_| (random.random_range(0..PAGES), random.random_range(0..PAGES))),
    );

    let lines = edges.iter().map(|(from, to)| format!("{from} {to}")).collect();
    let links = stored(ctx, lines)?
        .map(|line| {
            let (from, to) = line.split_once(' ').unwrap();
            (from.parse::<u32>().unwrap(), to.parse::<u32>().unwrap())
        })
        .group_by_key_with(PARTITIONS)
        .cache();
    let mut ranks = links.map_values(|_| 1.0);
    for iteration in 1..=ITERATIONS {
        let mut shares = links.join(&ranks).flat_map(|(_, (targets, rank))| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        if iteration == 5 {
            let gate = Gate::new(ctx);
            shares = shares.map_partitions(move |shares| {
                gate.pass();
                shares
            });
        }
        ranks = shares
            .reduce_by_key_with(PARTITIONS, |a, b| a + b)
            .map_values(|sum| 1.0 - DAMPING + DAMPING * sum);
        if iteration % 3 == 0 {
            ranks = ranks.checkpoint_as("ranks")?;
        }
    }

    let expected = plain_ranks(&edges);
    let mut found = ctx.load_checkpoint::<(u32, f64)>("ranks")?.unwrap().collect()?;
    found.sort_by_key(|&(page, _)| page);
    assert!(found.iter().map(|&(page, _)| page).eq(0..PAGES));
    for ((page, rank), expected) in found.into_iter().zip(expected) {
        assert!((rank - expected).abs() < 1e-9, "page {page} has {rank}, not {expected}");
    }
    Ok(())
}

fn plain_ranks(edges: &[(u32, u32)]) -> Vec<f64> {
    let mut degrees = vec![0.0; PAGES as usize];
    for &(from, _) in edges {
        degrees[from as usize] += 1.0;
    }
    (0..ITERATIONS).fold(vec![1.0; PAGES as usize], |ranks, _| {
        let mut next = vec![1.0 - DAMPING; PAGES as usize];
        for &(from, to) in edges {
            next[to as usize] += DAMPING * ranks[from as usize] / degrees[from as usize];
        }
        next
    })
}

/// Reading from the driver's own disk fails with advice, and so does writing to it.
fn local_paths(ctx: &Context) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let input = folder.path().join("input.txt");
    fs::write(&input, "a line\n")?;
    let read = ctx.text_file(input)?.count().map(drop);
    let numbers = ctx.range(0..100, PARTITIONS);
    let written = numbers.save_as_text_file(folder.path().join("output"));
    for outcome in [read, written] {
        let error = outcome.expect_err("executors cannot see the path").to_string();
        assert!(error.contains("shared") && error.contains("S3"), "{error}");
    }
    Ok(())
}

/// Handles SIGTERM itself, and goes on after it.
#[tokio::main(flavor = "current_thread")]
async fn own_handler(ctx: &Context) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    println!("waiting for SIGTERM");
    terminate.recv().await;
    assert_eq!(ctx.range(0..4, 2).sum()?, 6);
    Ok(())
}

/// Puts files into the executors' scratch folders, and keeps tasks at the gate.
fn hold(ctx: &Context) -> Result<()> {
    let numbers = ctx.range(0..1000, PARTITIONS).persist(StorageLevel::DiskOnly);
    numbers.count()?;
    let gate = Gate::new(ctx);
    numbers.for_each(move |_| gate.pass())
}
