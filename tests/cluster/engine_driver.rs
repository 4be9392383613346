//! A driver in a process of its own, for launchers that read the environment.

use std::process::{self, Command, Stdio};
use std::{env, thread};

use rdd::prelude::*;

use crate::support::*;

pub const STORAGE_KEY: &str = "a-storage-key-to-keep-private";
const ODD_ARGUMENTS: [&str; 7] = [
    "",
    " two  words ",
    ":",
    "--nodes=9",
    "it's \"$HOME\" `id` \\ ${HOME} *;",
    "line\nbreak",
    "日本",
];
const IS_PROGRAM: &str = "RDD_TEST_IS_PROGRAM";

/// Runs the calling test again, as a driver with odd arguments and a storage key.
pub fn driver(master: &str) -> Command {
    let mut command = this_test();
    for (name, _) in env::vars_os() {
        if ["SLURM_", "RAY_"].iter().any(|engine| name.to_string_lossy().starts_with(engine)) {
            command.env_remove(name);
        }
    }
    command.arg("--").args(ODD_ARGUMENTS).stderr(Stdio::piped());
    command.envs([
        (IS_PROGRAM, "true"),
        ("RDD_MASTER", master),
        ("AWS_ACCESS_KEY_ID", "tests"),
        ("AWS_SECRET_ACCESS_KEY", STORAGE_KEY),
        ("AWS_SSE_CUSTOMER_KEY_BASE64", STORAGE_KEY),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
    ]);
    command
}

/// In a [`driver`] this checks the executors' arguments, runs `work` and exits. In one of its
/// executors it serves tasks. In the test itself it does nothing.
pub fn be_program_if_asked(work: fn(&Context)) {
    if env::var_os(IS_PROGRAM).is_none() && env::var_os("RDD_JOIN").is_none() {
        return;
    }
    let program = move || {
        let ctx = Context::builder().app_name("an odd/name; $(id)").build().unwrap();
        let arguments = ctx.range(0..1, 1).flat_map(|_| Vec::from_iter(env::args()));
        assert!(arguments.collect().unwrap().ends_with(&ODD_ARGUMENTS.map(String::from)));
        work(&ctx);
    };
    // On a thread of that name, executors get the arguments of the process, not those of a test.
    let main = thread::Builder::new().name("main".into()).spawn(program);
    process::exit(main.unwrap().join().map_or(1, |()| 0));
}

#[track_caller]
pub fn assert_passes(mut driver: Running) {
    let code = driver.exit_code();
    assert_eq!(code, Some(0), "{}", driver.errors());
}

/// Runs the driver, and returns what it printed when it failed.
#[track_caller]
pub fn failure_of(driver: &mut Command) -> String {
    let mut driver = start(driver);
    assert_eq!(driver.exit_code(), Some(1));
    driver.errors()
}
