//! The arguments with which the executable reaches `build()` again.
//!
//! For a program these are its own. A test binary must instead run the test that is building the
//! context, or else any test that builds one, as an executor takes nothing from its own builder.

use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs, thread};

use crate::executable;
use crate::variables::PARENT_DRIVER;

/// Linux keeps this much of a thread's name.
const KERNEL_NAME_BYTES: usize = 15;

/// Call it on the thread that builds the context.
pub fn for_executors() -> Vec<OsString> {
    let current = thread::current();
    // The test harness runs no test on the main thread.
    let tests = if current.name() == Some("main") { &[] } else { all_tests() };
    let chosen = match tests.iter().find(|test| current.name() == Some(test)) {
        Some(test) => vec![test],
        None => running(tests),
    };
    if chosen.is_empty() {
        return env::args_os().skip(1).collect();
    }
    let threads = format!("--test-threads={}", chosen.len());
    let flags = ["--exact", "--include-ignored", "--nocapture", &threads];
    chosen.into_iter().map(String::as_str).chain(flags).map(OsString::from).collect()
}

/// The tests that may have started this thread. An unnamed thread has, in the kernel, the name of
/// the one that started it; failing that, any test whose thread is alive may be the one.
fn running(tests: &[String]) -> Vec<&String> {
    if tests.is_empty() {
        return Vec::new();
    }
    let named = |names: &[Vec<u8>]| -> Vec<&String> {
        let is_named = |test: &&String| {
            let start = &test.as_bytes()[..test.len().min(KERNEL_NAME_BYTES)];
            names.iter().any(|name| name.trim_ascii_end() == start.trim_ascii_end())
        };
        tests.iter().filter(is_named).collect()
    };
    let parents = named(fs::read("/proc/thread-self/comm").ok().as_slice());
    if !parents.is_empty() {
        return parents;
    }
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    named(
        &threads.filter_map(|thread| fs::read(thread.path().join("comm")).ok()).collect::<Vec<_>>(),
    )
}

/// The names of the tests in this executable; none unless it has the standard test harness.
fn all_tests() -> &'static [String] {
    static TESTS: OnceLock<Vec<String>> = OnceLock::new();
    TESTS.get_or_init(|| list_tests().unwrap_or_default())
}

fn list_tests() -> Option<Vec<String>> {
    // A documentation test is chosen by this variable, which executors inherit.
    if env::var_os("RUSTDOC_DOCTEST_RUN_NB_TEST").is_some() {
        return None;
    }
    // Only the harness may be run with `--list`. Its help text names this variable, which is put
    // into capitals late so that this function does not plant it in every executable.
    let mark = std::hint::black_box("rust_test_nocapture").to_uppercase();
    let executable = executable::path().ok()?;
    if !contains(fs::File::open(&executable).ok()?, mark.as_bytes()).ok()? {
        return None;
    }
    let listing = Command::new(executable)
        .args(["--list", "--format", "terse"])
        // Should it be no harness after all, its `build()` fails rather than start a cluster.
        .env(PARENT_DRIVER, std::process::id().to_string())
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let lines = String::from_utf8_lossy(&listing.stdout);
    Some(lines.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
}

fn contains(mut file: fs::File, text: &[u8]) -> io::Result<bool> {
    let mut window = Vec::new();
    while file.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
        if memchr::memmem::find(&window, text).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}
