//! Checks that a store keeps the promises of [`CheckpointStorage`].

use std::io::{Read, Write};
use std::sync::Barrier;
use std::thread;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{CheckpointStorage, Durability, ObjectInfo};
use crate::{Error, ErrorKind, Result};

type Check = fn(&dyn CheckpointStorage, &str) -> Result<()>;

const CHECKS: [(&str, Check); 14] = [
    ("missing objects", missing_objects),
    ("ranges", ranges),
    ("large objects", large_objects),
    ("commits", commits),
    ("replaced objects", replaced_objects),
    ("objects replaced while they are read", replaced_while_read),
    ("racing writers", racing_writers),
    ("creating if absent", creating_if_absent),
    ("objects that are held back", held_objects),
    ("awkward names", awkward_names),
    ("listings", listings),
    ("levels", levels),
    ("long listings", long_listings),
    ("renames", renames),
];

/// Runs every check on `store`, below `folder`, a URL at which there is nothing yet.
///
/// The error names the first promise that the store breaks. A store that passes is left as it was.
///
/// ```
/// use rdd::storage::{LocalStorage, conformance};
///
/// let folder = tempfile::tempdir()?;
/// conformance::check(&LocalStorage::new(), &format!("{}/suite", folder.path().display()))?;
/// # Ok::<(), rdd::Error>(())
/// ```
pub fn check<S>(store: &S, folder: &str) -> Result<()>
where
    S: CheckpointStorage + Serialize + DeserializeOwned,
{
    let shipped: S = rdd_codec::from_slice(&rdd_codec::to_vec(store)?)?;
    check_with_copy(store, &shipped, folder.trim_end_matches('/'))
}

fn check_with_copy(
    store: &dyn CheckpointStorage,
    shipped: &dyn CheckpointStorage,
    folder: &str,
) -> Result<()> {
    ensure(names(store, folder)?.is_empty(), "the suite needs a folder that holds nothing")?;
    for (index, (name, check)) in CHECKS.iter().enumerate() {
        check(store, &format!("{folder}/{index}"))
            .map_err(|error| error.context(format_args!("the store fails the check of {name}")))?;
    }
    let url = format!("{folder}/shipped");
    put(shipped, &url, b"from an executor")?;
    ensure(holds(store, &url, b"from an executor")?, "a serialised copy must be the same store")?;
    store.delete_folder(folder)?;
    ensure(store.list(folder, &|_| true)?.is_none(), "a deleted folder must be gone")
}

fn missing_objects(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let url = format!("{folder}/gone");
    ensure(store.head(&url)?.is_none(), "head of a missing object must be None")?;
    ensure(store.get(&url)?.is_none(), "get of a missing object must be None")?;
    ensure(store.list(folder, &|_| true)?.is_none(), "list of a missing folder must be None")?;
    store.delete(&url)?;
    store.delete_folder(folder)?;

    let object = put(store, &url, b"abc")?;
    ensure(store.head(folder)?.is_none(), "head of a folder must be None")?;
    ensure(store.list(&url, &|_| true)?.is_none(), "list of an object must be None")?;
    store.delete(&url)?;
    let not_found =
        |error: Error| error.kind() == ErrorKind::NotFound && error.to_string().contains(&url);
    ensure(
        store.read(&object, 0..3).is_err_and(not_found),
        "reading a deleted object must fail with NotFound and name it",
    )
}

fn ranges(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let bytes = b"0123456789";
    let object = put(store, &format!("{folder}/digits"), bytes)?;
    ensure(object.size == 10, "head must give the size")?;
    for range in [0..10, 0..1, 3..7, 9..10, 4..4, 10..10] {
        let mut streamed = Vec::new();
        store.open(&object, range.clone())?.read_to_end(&mut streamed)?;
        let expected = &bytes[range.start as usize..range.end as usize];
        ensure(streamed == expected, "open must give exactly the range")?;
        ensure(store.read(&object, range)? == expected, "read must give exactly the range")?;
    }
    ensure(store.read(&object, 5..11).is_err(), "a range past the end must be an error")?;
    let empty = put(store, &format!("{folder}/empty"), b"")?;
    ensure(holds(store, &empty.url, b"")?, "an empty object must exist")
}

/// Large enough for several parts of an upload.
fn large_objects(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let bytes = (0..=250).collect::<Vec<u8>>().repeat(70_000);
    let url = format!("{folder}/large");
    for commit in [false, true] {
        let mut writer = store.create(&url)?;
        bytes.chunks(1_000_003).try_for_each(|piece| writer.write_all(piece))?;
        if commit {
            writer.commit(Durability::Process)?;
        } else {
            drop(writer);
            ensure(names(store, folder)?.is_empty(), "a dropped writer must leave nothing")?;
        }
    }
    ensure(holds(store, &url, &bytes)?, "a large object must come back whole")
}

fn commits(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let url = format!("{folder}/object");
    let mut writer = store.create(&url)?;
    writer.write_all(b"old")?;
    writer.flush()?;
    ensure(store.head(&url)?.is_none(), "an object must not exist before its commit")?;
    let hidden = names(store, folder)?.iter().all(|name| name.starts_with('.'));
    ensure(hidden, "an unfinished object may show only under a name that starts with a dot")?;
    writer.commit(Durability::Machine)?;

    let mut writer = store.create(&url)?;
    writer.write_all(b"discarded")?;
    writer.flush()?;
    drop(writer);
    ensure(holds(store, &url, b"old")?, "a dropped writer must leave the old object")
}

fn replaced_objects(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let url = format!("{folder}/object");
    let old = put(store, &url, b"old")?;
    put(store, &url, b"newer")?;
    ensure(holds(store, &url, b"newer")?, "a commit must replace the old object")?;
    let read = store.read(&old, 0..3);
    ensure(read.ok().is_none_or(|bytes| bytes == "old"), "new bytes must not pass for old ones")
}

/// Large enough that a store does not fetch all of it ahead.
fn replaced_while_read(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    const SIZE: usize = 17 << 20;
    let url = format!("{folder}/object");
    let old = put(store, &url, &vec![1; SIZE])?;
    let mut reader = store.open(&old, 0..old.size)?;
    let mut bytes = vec![0];
    reader.read_exact(&mut bytes)?;
    put(store, &url, &vec![2; SIZE])?;
    let failed = reader.read_to_end(&mut bytes).is_err();
    ensure(!bytes.contains(&2), "new bytes must not follow old ones")?;
    ensure(failed || bytes.len() == SIZE, "a read that ends early must fail")
}

fn racing_writers(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let url = &format!("{folder}/contested");
    let contents: Vec<_> = (1..=4).map(|byte| vec![byte; 100_000 * usize::from(byte)]).collect();
    race(4, |writer| store.put(url, &contents[usize::from(writer)], Durability::Process))?;
    let winner = store.get(url)?.unwrap_or_default();
    ensure(contents.iter().any(|bytes| *bytes == winner), "one writer's whole object must stand")
}

fn creating_if_absent(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let url = format!("{folder}/object");
    ensure(store.put_if_absent(&url, b"first")?, "the first writer must win")?;
    ensure(!store.put_if_absent(&url, b"second")?, "a later writer must lose")?;
    ensure(store.put_if_absent(&url, b"first")?, "a writer that meets its own object must win")?;
    ensure(holds(store, &url, b"first")?, "the first writer's object must stand")?;
    store.delete(&url)?;
    ensure(store.put_if_absent(&url, b"third")?, "a deleted object must count as absent")?;

    for round in 0..if store.has_single_writer() { 0 } else { 20 } {
        let (url, start) = (format!("{folder}/{round}"), Barrier::new(4));
        let won = race(4, |writer| (start.wait(), store.put_if_absent(&url, &[writer])).1)?;
        let winners =
            Vec::from_iter((0..).zip(won).filter_map(|(writer, won)| won.then_some(writer)));
        ensure(holds(store, &url, &winners)?, "exactly one of writers that race must win")?;
    }
    Ok(())
}

fn held_objects(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    if !store.can_hold() {
        return Ok(());
    }
    let hold = |url: &str, bytes: &[u8]| {
        let mut writer = store.create(url)?;
        writer.write_all(bytes)?;
        writer.hold()
    };
    for size in [0, 1, 9 << 20] {
        let (url, bytes) = (format!("{folder}/{size}"), vec![7; size]);
        let ticket = hold(&url, &bytes)?;
        ensure(names(store, folder)?.is_empty(), "a held object must not be listed")?;
        store.release(&url, &ticket)?;
        store.discard(&url, &ticket)?;
        ensure(holds(store, &url, &bytes)?, "a released object must come back whole")?;
        store.delete(&url)?;
        let _ = store.release(&url, &ticket);
        let is_back = store.head(&url)?.is_some_and(|object| object.size > 0);
        ensure(!is_back, "releasing a deleted object again must not bring it back")?;
        store.delete(&url)?;
    }
    let url = format!("{folder}/discarded");
    store.discard(&url, &hold(&url, b"x")?)?;
    ensure(names(store, folder)?.is_empty(), "a discarded object must leave nothing")
}

fn awkward_names(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let mut expected =
        ["a b", "100%", "a%20b", "a+b", "数据/é", "k=v/x,y", "q?#1", "[*]{}", "_x", ".x", "a&<b>"];
    for name in expected {
        put(store, &format!("{folder}/{name}"), name.as_bytes())?;
    }
    expected.sort_unstable();
    ensure(names(store, folder)? == expected, "names must be listed as they were given")?;
    for object in store.list(folder, &|_| true)?.unwrap_or_default() {
        let bytes = store.read(&object, 0..object.size)?;
        ensure(object.url.as_bytes().ends_with(&bytes), "a listed object must be readable")?;
        store.delete(&object.url)?;
    }
    ensure(names(store, folder)?.is_empty(), "deleted objects must not be listed")
}

fn listings(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    for name in ["a/1", "a/b/c/2", "ab/3", "a.txt"] {
        put(store, &format!("{folder}/{name}"), b"x")?;
    }
    let inner = format!("{folder}/a");
    ensure(names(store, &inner)? == ["1", "b/c/2"], "list must give all below and none beside")?;
    let shallow = store.list(&inner, &|_| false)?.unwrap_or_default();
    ensure(
        shallow.iter().any(|object| object.url.ends_with("/a/1")),
        "`wanted` must not hide the folder's own objects",
    )?;
    store.delete_folder(&inner)?;
    ensure(names(store, folder)? == ["a.txt", "ab/3"], "delete_folder must delete only that folder")
}

fn levels(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    ensure(store.list_level(folder, "")?.is_none(), "a missing folder must be None")?;
    for name in ["a/1", "a/b/2", "a b/c/3", "a.txt", "b", "c/a"] {
        put(store, &format!("{folder}/{name}"), b"x")?;
    }
    let all = level(store, folder, "")?;
    ensure(all == ["a b/", "a.txt", "a/", "b", "c/"], "each object and subfolder must show once")?;
    for prefix in ["a", "a ", "a.txt", "z"] {
        let expected = all.iter().filter(|name| name.starts_with(prefix));
        ensure(level(store, folder, prefix)?.iter().eq(expected), "a prefix must select by name")?;
    }
    let url = format!("{folder}/b");
    ensure(store.list_level(&url, "")?.is_none(), "the level of an object must be None")?;
    let listed = store.list_level(folder, "b")?.unwrap_or_default().objects;
    let mut expected = store.list(folder, &|_| true)?.unwrap_or_default();
    expected.retain(|object| object.url == url);
    ensure(listed == expected, "an object must have the size, time and version that `list` gives")
}

/// Object stores list 1,000 names at a time.
fn long_listings(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    let expected: Vec<_> = (0..1_010).map(|index| format!("{index:04}")).collect();
    for name in &expected {
        store.put(&format!("{folder}/{name}"), b"", Durability::Process)?;
    }
    ensure(names(store, folder)? == expected, "list must give every object once")?;
    ensure(level(store, folder, "")? == expected, "list_level must give every object once")
}

fn renames(store: &dyn CheckpointStorage, folder: &str) -> Result<()> {
    if !store.can_rename() {
        return Ok(());
    }
    let (from, to) = (format!("{folder}/inner/from"), format!("{folder}/to"));
    put(store, &from, b"new")?;
    put(store, &to, b"old")?;
    store.rename(&from, &to)?;
    ensure(holds(store, &to, b"new")?, "a rename must replace its target")?;
    let fails = |from, to| store.rename(from, to).is_err_and(|e| e.kind() == ErrorKind::NotFound);
    ensure(fails(&from, &to), "renaming a missing object must fail with NotFound")?;
    let nowhere = format!("{folder}/missing/to");
    ensure(fails(&to, &nowhere), "renaming into a missing folder must fail with NotFound")
}

/// Calls `write` on several threads at once.
fn race<T: Send>(writers: u8, write: impl Fn(u8) -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let write = &write;
        let threads = Vec::from_iter((0..writers).map(|writer| scope.spawn(move || write(writer))));
        let ends = threads.into_iter().map(|thread| thread.join());
        ends.map(|end| end.map_err(|_| Error::other("a writer panicked"))?).collect()
    })
}

fn put(store: &dyn CheckpointStorage, url: &str, bytes: &[u8]) -> Result<ObjectInfo> {
    store.put(url, bytes, Durability::Process)?;
    let object = store.head(url)?.filter(|object| object.url == url);
    object.ok_or_else(|| Error::other(format!("head must find {url} once it is committed")))
}

fn holds(store: &dyn CheckpointStorage, url: &str, expected: &[u8]) -> Result<bool> {
    Ok(store.get(url)?.is_some_and(|bytes| bytes == expected))
}

/// The sorted names below a folder, relative to it.
fn names(store: &dyn CheckpointStorage, folder: &str) -> Result<Vec<String>> {
    let objects = store.list(folder, &|_| true)?.unwrap_or_default();
    Ok(sorted_names(folder, objects.into_iter().map(|object| object.url)))
}

/// The sorted names in a folder, with a slash after those of subfolders.
fn level(store: &dyn CheckpointStorage, folder: &str, prefix: &str) -> Result<Vec<String>> {
    let listing = store.list_level(folder, prefix)?.unwrap_or_default();
    let folders = listing.folders.into_iter().map(|url| url + "/");
    Ok(sorted_names(folder, listing.objects.into_iter().map(|object| object.url).chain(folders)))
}

fn sorted_names(folder: &str, urls: impl Iterator<Item = String>) -> Vec<String> {
    let prefix = format!("{folder}/");
    let mut names: Vec<_> =
        urls.map(|url| url.strip_prefix(&prefix).unwrap_or(&url).to_owned()).collect();
    names.sort_unstable();
    names
}

fn ensure(kept: bool, promise: &str) -> Result<()> {
    if kept { Ok(()) } else { Err(Error::other(promise)) }
}
