//! Runs part of a test in a process of its own, for its variables, its stderr or its crash.

use std::process::{self, Command, Output};
use std::{env, thread};

const MARK: &str = "UI_TEST_CHILD";

/// A command that starts the calling test again. There, this call runs `program` and exits.
pub fn running(program: impl FnOnce()) -> Command {
    if env::var_os(MARK).is_some() {
        program();
        process::exit(0);
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let test = thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--nocapture", "--include-ignored"]).env(MARK, "1");
    command
}

/// What a command that must succeed prints on stderr.
#[track_caller]
pub fn stderr(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{stderr}");
    stderr
}
