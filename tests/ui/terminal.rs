//! Progress bars, on a terminal and off it.

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use rdd::prelude::*;

use crate::{child, wait_until};

#[test]
fn nothing_draws_into_a_pipe() {
    let mut program = child::running(|| assert!(rdd_ui::ProgressBars::start().unwrap().is_none()));
    assert_eq!(child::stderr(program.env("TERM", "xterm")), "");
}

#[test]
fn a_bad_setting_is_an_error_that_names_it() {
    let mut program = child::running(|| eprint!("{}", Context::local(1).err().unwrap()));
    assert!(child::stderr(program.env("RDD_PROGRESS", "maybe")).contains("RDD_PROGRESS"));
}

/// A program in a tmux server of its own, which ends with the program.
struct Terminal(tempfile::TempDir);

impl Terminal {
    fn run(program: &Command) -> Self {
        let terminal = Self(tempfile::tempdir().unwrap());
        let mut tmux = terminal.tmux();
        tmux.envs(program.get_envs().map(|(name, value)| (name, value.unwrap())));
        tmux.args(["new-session", "-d", "-x100", "-y24"]);
        child::stderr(tmux.arg(program.get_program()).args(program.get_args()));
        terminal
    }

    fn tmux(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.current_dir(&self.0).args(["-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        tmux
    }

    /// Waits for a screen that `is_expected`, since any one may be caught half drawn.
    fn showing(&self, is_expected: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        wait_until(|| {
            let captured = self.tmux().args(["capture-pane", "-p"]).output().unwrap();
            assert!(captured.status.success(), "the program ended after showing:\n{screen}");
            screen = String::from_utf8(captured.stdout).unwrap();
            is_expected(&screen)
        });
        screen
    }

    fn allow(&self, step: &str) {
        fs::write(self.0.path().join(step), "").unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.tmux().arg("kill-server").output();
    }
}

fn wait_to_be_allowed(step: &str) {
    wait_until(|| Path::new(step).exists());
}

/// Stops in the second task of each stage, and again after it has printed its result.
fn pausing_program() {
    let ctx = Context::local(2).unwrap();
    let pausing = |partitions| {
        ctx.range(0..partitions, partitions as usize).key_by(move |&n| {
            if n == 1 {
                wait_to_be_allowed("join");
            }
            n
        })
    };
    let printing = pausing(2).join_with(1, &pausing(3)).filter(|_| {
        wait_to_be_allowed("print");
        println!("a task speaks");
        wait_to_be_allowed("finish");
        true
    });
    println!("counting");
    println!("counted {}", printing.count().unwrap());
    wait_to_be_allowed("exit");
}

#[test]
#[ignore = "needs tmux"]
fn each_running_stage_has_a_bar_until_the_action_returns() {
    let terminal = Terminal::run(&child::running(pausing_program));
    let screen = terminal.showing(|screen| screen.contains(" 1/2 ") && screen.contains(" 1/3 "));
    assert!(screen.contains("at tests/ui/terminal.rs:"), "{screen}");

    terminal.allow("join");
    terminal.showing(|screen| screen.contains("count at") && screen.matches("Stage").count() == 1);

    terminal.allow("print");
    terminal.showing(|screen| screen.split_once("speaks").is_some_and(|it| it.1.contains("Stage")));
    terminal.allow("finish");
    let screen = terminal.showing(|screen| screen.contains("counted 2"));
    assert_eq!(screen.matches("a task speaks").count(), 2, "{screen}");
    assert!(screen.contains("counting\n"), "{screen}");
    assert!(screen.trim_end().ends_with("a task speaks\ncounted 2"), "{screen}");
}

#[test]
#[ignore = "needs tmux"]
fn bars_can_be_switched_off() {
    // The bar of a later job, in a context that has them, shows that it is time for the other's.
    let mut program = child::running(|| {
        let with_bars = Context::builder().master("local[1]").progress(true).build().unwrap();
        let later = with_bars.range(0..3, 3);
        let start_later = move |_| {
            let later = later.clone();
            thread::spawn(move || later.for_each(|_| wait_to_be_allowed("exit")));
            wait_to_be_allowed("exit");
        };
        Context::local(1).unwrap().range(0..2, 2).for_each(start_later).unwrap();
    });
    let terminal = Terminal::run(program.env("RDD_PROGRESS", "off"));
    terminal.showing(|screen| screen.contains(" 0/3 "));
    for _ in 0..10 {
        assert!(!terminal.showing(|_| true).contains(" 0/2 "));
    }
}
