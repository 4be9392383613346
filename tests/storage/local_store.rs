//! What the local store does beyond the conformance suite.

use std::fs::{self, File};
use std::io::Read;
use std::time::SystemTime;

use rdd::prelude::*;
use rdd::storage::{CheckpointStorage, Durability, LocalStorage};

use crate::files::{Files, assert_fails};

fn url(files: &Files, name: &str) -> String {
    files.path(name).display().to_string()
}

#[test]
fn a_file_that_is_rewritten_in_place_fails_its_reader() {
    let (files, store) = (Files::new(), LocalStorage::new());
    let path = files.write("f", "old old");
    // The file system's clock may not tick between the two writes.
    File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let object = store.head(&url(&files, "f")).unwrap().unwrap();
    let mut reader = store.open(&object, 0..7).unwrap();
    reader.read_exact(&mut [0; 3]).unwrap();
    fs::write(&path, "new new").unwrap();
    let rest = reader.read_exact(&mut [0; 4]).map_err(rdd::Error::from);
    assert_fails(rest, &[&object.url, "has changed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_level_sets_odd_entries_aside_and_leaves_out_links_in_circles() {
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    let (files, store) = (Files::new(), LocalStorage::new());
    files.write("d/a", "1");
    files.write("elsewhere/b", "2");
    fs::create_dir(files.path("d/empty")).unwrap();
    fs::write(files.path("d").join(std::ffi::OsStr::from_bytes(b"latin\xe9")), "3").unwrap();
    for (link, target) in
        [("d/broken", "gone"), ("d/loop", "d"), ("d/out", "elsewhere"), ("elsewhere/back", "d")]
    {
        symlink(files.path(target), files.path(link)).unwrap();
    }
    let level = |folder| store.list_level(&url(&files, folder), "").unwrap().unwrap();

    let mut listing = level("d");
    listing.folders.sort();
    assert_eq!(listing.folders, [url(&files, "d/empty"), url(&files, "d/out")]);
    assert_eq!(listing.clone().into_objects(&|_| false).unwrap().len(), 1);
    assert_fails(listing.clone().into_objects(&|url| url.ends_with("broken")), &["d/broken"]);
    assert_fails(listing.into_objects(&|url| url.contains("latin")), &["not UTF-8"]);
    assert_eq!(level("d/out").folders, [""; 0]);
    assert_eq!(level("d/../elsewhere").folders, [url(&files, "d/../elsewhere/back")]);
}

/// Runs the calling test again, in a process in which `call` fails with `code` for the files that
/// the store writes.
#[cfg(target_os = "linux")]
fn with_failing(call: &str, code: rustix::io::Errno, test: impl FnOnce()) {
    use std::process::Command;

    let fault = format!("{call} {}", code.raw_os_error());
    if let Ok(injected) = std::env::var("INJECTED_FAULT") {
        return if injected == fault {
            test()
        };
    }
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("faults.so");
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "tests/storage/faults.c", "-o"]).arg(&library);
    assert!(compile.status().unwrap().success());
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]);
    let output = child.env("LD_PRELOAD", library).env("INJECTED_FAULT", fault).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("1 passed"), "{text}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_fails_only_at_its_end_fails_the_save() {
    for call in ["fsync", "close"] {
        with_failing(call, rustix::io::Errno::DQUOT, || {
            let files = Files::new();
            // The second is large enough to leave the page cache.
            for (name, width) in [("small", 1), ("large", 1 << 20)] {
                let lines = files.ctx.range(0..10, 1);
                let width = files.ctx.broadcast(width);
                let saved =
                    lines.map(move |_| "x".repeat(*width)).save_as_text_file(files.path(name));
                assert_fails(saved, &["cannot write", &url(&files, name), "quota"]);
                assert!(!files.path(name).join("_SUCCESS").exists());
            }
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_fails_only_at_an_early_sync_fails_the_save() {
    with_failing("once", rustix::io::Errno::DQUOT, || {
        let files = Files::new();
        let ctx = Context::builder().master("local[1]").max_task_attempts(1).build().unwrap();
        let saved =
            ctx.range(0..20, 1).map(|_| "x".repeat(1 << 20)).save_as_text_file(files.path("out"));
        assert_fails(saved, &["cannot write", "quota"]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_system_that_cannot_sync_is_no_error() {
    for code in [rustix::io::Errno::INVAL, rustix::io::Errno::NOTSUP] {
        with_failing("fsync", code, || {
            let files = Files::new();
            for end in [1, 2] {
                let numbers = files.ctx.range(0..end, 1);
                numbers
                    .save_as_text_file_with(files.path("out"), crate::files::overwrite())
                    .unwrap();
            }
            assert_eq!(files.lines("out").unwrap(), ["0", "1"]);
        });
    }
}

#[test]
fn a_small_write_outlives_the_loss_of_its_temporary_file() {
    let (files, store) = (Files::new(), LocalStorage::new());
    fs::create_dir(files.path("t")).unwrap();
    let entries = || fs::read_dir(files.path("t")).unwrap().flatten();
    let sweep = || {
        let mut hidden = entries().filter(|it| it.file_name().as_encoded_bytes()[0] == b'.');
        hidden.any(|it| fs::remove_file(it.path()).is_ok())
    };
    for is_conditional in [false, true] {
        std::thread::scope(|scope| {
            let sweeper = scope.spawn(|| while !sweep() {});
            let (url, mut outcome) = (url(&files, "t/marker"), Ok(()));
            while !sweeper.is_finished() {
                store.delete(&url).unwrap();
                outcome = outcome.and(match is_conditional {
                    true => store.put_if_absent(&url, b"1").map(drop),
                    false => store.put(&url, b"1", Durability::Machine),
                });
            }
            outcome.unwrap();
            assert_eq!(store.get(&url).unwrap().unwrap(), "1");
        });
    }
}
