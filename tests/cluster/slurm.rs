//! The Slurm launcher, on the stand-ins in `fake-slurm`. `scripts/test slurm` has the real ones.

use std::process::Command;
use std::{env, fs};

use rustix::process::Signal;

use crate::engine_driver::*;
use crate::support::*;

/// What the stand-in for `srun` has noted, and the folder that it broadcasts to.
struct FakeSlurm(Folder);

impl FakeSlurm {
    fn new() -> Self {
        let folder = Folder::new();
        fs::create_dir_all(folder.join("node")).unwrap();
        Self(folder)
    }

    fn driver(&self) -> Command {
        let commands = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/fake-slurm");
        let mut command = driver("slurm");
        command.env("PATH", format!("{commands}:{}", env::var("PATH").unwrap()));
        command.env("FAKE_SLURM", &*self.0).env("RDD_SLURM_DIR", self.0.join("node"));
        command.env("RDD_EXECUTORS", "1");
        command
    }

    fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap_or_default()
    }

    fn sruns(&self) -> Vec<u32> {
        Notes(self.0.to_path_buf()).read("sruns")
    }
}

#[test]
fn an_executor_gets_its_arguments_and_resources_and_leaves_nothing() {
    be_program_if_asked(|ctx| {
        assert_programs_inherit_no_secret(ctx);
        let secret = ctx.range(0..1, 1).map(|_| {
            let at_start = fs::read_to_string("/proc/self/environ").unwrap();
            at_start.split('\0').find_map(|it| it.strip_prefix("RDD_SECRET=")).unwrap().to_owned()
        });
        fs::write(env::var("FAKE_SLURM").unwrap() + "/secret", &secret.collect().unwrap()[0])
            .unwrap();
        assert_eq!(ctx.default_parallelism(), 3);
    });
    let slurm = FakeSlurm::new();
    let mut driver = slurm.driver();
    driver.env("RDD_EXECUTOR_CORES", "3").env("RDD_EXECUTOR_MEMORY", "100MiB");
    assert_passes(start(&mut driver));

    let expected = ["--cpus-per-task=3", "--mem=200M", "--job-name=rdd-an_odd_name____id_-"];
    assert_mentions(&slurm.noted("arguments"), &expected);
    let shown = slurm.noted("arguments") + &slurm.noted("variables");
    assert!(!shown.contains(STORAGE_KEY) && !shown.contains(&slurm.noted("secret")));
    assert_eq!(entries(&slurm.0.join("node")), 0);
    assert!(!slurm.sruns().into_iter().any(is_running));
}

#[test]
fn a_lost_executor_is_replaced() {
    be_program_if_asked(|ctx| {
        let first = processes(ctx, 1);
        signal(first[0], Signal::KILL);
        assert_ne!(processes(ctx, 1), first);
    });
    let slurm = FakeSlurm::new();
    assert_passes(start(&mut slurm.driver()));
    assert_eq!(slurm.sruns().len(), 2);
}

#[test]
fn inside_an_allocation_each_node_gets_a_step() {
    be_program_if_asked(|ctx| {
        assert_eq!(ctx.default_parallelism(), 4);
        let budgets = ctx.range(0..1, 1).map(|_| env::var("RDD_EXECUTOR_MEMORY").unwrap());
        assert_eq!(budgets.collect().unwrap(), ["300MiB"]);
    });
    let slurm = FakeSlurm::new();
    let mut driver = slurm.driver();
    driver.env_remove("RDD_EXECUTORS").envs([
        ("SLURM_JOB_ID", "7"),
        ("SLURM_JOB_CPUS_PER_NODE", "2(x2)"),
        ("SLURM_CPUS_ON_NODE", "2"),
        ("SLURM_MEM_PER_CPU", "300"),
        ("SLURM_GPUS", "8"),
    ]);
    assert_passes(start(&mut driver));
    assert_mentions(&slurm.noted("arguments"), &["--overlap", "--relative=0", "--relative=1"]);
    assert!(!slurm.noted("variables").contains("SLURM_GPUS"));
}

#[test]
fn where_memory_is_not_counted_the_budget_is_a_share_of_the_node() {
    be_program_if_asked(|ctx| {
        let memory = fs::read_to_string("/proc/meminfo").unwrap();
        let kilobytes: u64 = memory.split_whitespace().nth(1).unwrap().parse().unwrap();
        let budgets = ctx.range(0..1, 1).map(|_| env::var("RDD_EXECUTOR_MEMORY").unwrap());
        assert_eq!(budgets.collect().unwrap(), [format!("{}MiB", kilobytes / 1024 * 2 / 16 / 2)]);
    });
    let slurm = FakeSlurm::new();
    assert_passes(start(slurm.driver().env("RDD_EXECUTOR_CORES", "2")));
}

#[test]
fn a_cluster_that_hides_its_nodes_is_used_all_the_same() {
    be_program_if_asked(assert_shuffles);
    let slurm = FakeSlurm::new();
    let hidden =
        [("FAKE_SINFO", "deny"), ("RDD_DRIVER_ADDRESS", "127.0.0.1"), ("RDD_MEMORY", "1GiB")];
    assert_passes(start(slurm.driver().envs(hidden)));
    assert_mentions(&slurm.noted("arguments"), &["--mem=2048M"]);
}

#[test]
fn an_idle_executor_gives_its_job_back_until_there_is_work() {
    be_program_if_asked(|ctx| {
        let first = processes(ctx, 1);
        wait_until("it has left", || !is_running(first[0]));
        assert_ne!(processes(ctx, 1), first);
    });
    let slurm = FakeSlurm::new();
    let elastic = [("RDD_EXECUTORS", "0..3"), ("RDD_EXECUTOR_IDLE_TIME", "0.3")];
    assert_passes(start(slurm.driver().envs(elastic)));
}

#[test]
fn a_refusal_ends_the_wait_and_is_quoted() {
    be_program_if_asked(|_| {});
    let slurm = FakeSlurm::new();
    let mut driver = slurm.driver();
    driver.envs([("FAKE_SRUN", "refuse"), ("FAKE_MEMORY", "1"), ("RDD_MEMORY", "1g")]);
    let log = "exit status: 1. Its log ends with:\nsrun: error: Invalid account";
    assert_mentions(
        &failure_of(&mut driver),
        &["no executor arrived", "failed to start 3 times", log],
    );
    assert!(!slurm.noted("arguments").contains("--mem"), "this cluster does not count memory");

    let mut driver = slurm.driver();
    let error = failure_of(driver.env("PATH", &*slurm.0).env("RDD_DRIVER_ADDRESS", "127.0.0.1"));
    assert_mentions(&error, &["running srun", "PATH"]);
}

#[test]
fn a_job_that_stays_queued_is_explained_and_cancelled() {
    be_program_if_asked(|_| {});
    let slurm = FakeSlurm::new();
    let error =
        failure_of(slurm.driver().envs([("FAKE_SRUN", "queue"), ("RDD_EXECUTOR_WAIT", "1")]));
    assert_mentions(&error, &["no executor arrived", "RDD_EXECUTOR_WAIT", "7 PENDING", "Priority"]);
    assert!(!slurm.sruns().into_iter().any(is_running));
}

#[test]
fn a_killed_driver_leaves_no_job_in_the_queue() {
    be_program_if_asked(|_| {});
    let slurm = FakeSlurm::new();
    let driver = start(slurm.driver().env("FAKE_SRUN", "queue"));
    wait_until("srun runs", || !slurm.sruns().is_empty());
    drop(driver);
    wait_until("srun has ended", || !slurm.sruns().into_iter().any(is_running));
}
