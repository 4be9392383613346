//! The tests that every [`ShuffleManager`] must pass.
//!
//! ```
//! rdd::shuffle::conformance::check(&rdd::shuffle::SortShuffle::new())?;
//! # Ok::<(), rdd::Error>(())
//! ```

use std::path::{Path, PathBuf};
use std::{fs, thread};

use bytes::Bytes;
use rdd_codec::{Compression, encode_block, verify_block};

use super::{MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore};
use crate::storage::Stores;
use crate::{Error, Result, Scratch, ShuffleId, TaskId};

/// Tests a manager against the promises of [`ShuffleStore`], and names the first that it breaks.
pub fn check(manager: &dyn ShuffleManager) -> Result<()> {
    check_with(manager, Stores::default())
}

/// As [`check`], for a manager that keeps its blocks in one of `stores`.
pub fn check_with(manager: &dyn ShuffleManager, stores: Stores) -> Result<()> {
    type Check = fn(&Subject) -> Result<()>;
    let checks: [(&str, Check); 10] = [
        ("blocks come back in order", blocks_come_back_in_order),
        ("empty outputs are empty", empty_outputs_are_empty),
        ("large blocks fit", large_blocks_fit),
        ("outputs stay apart", outputs_stay_apart),
        ("unknown outputs are errors", unknown_outputs_are_errors),
        ("dropped writers leave nothing", dropped_writers_leave_nothing),
        ("removal takes one shuffle", removal_takes_one_shuffle),
        ("threads share a store", threads_share_a_store),
        ("shared outputs outlive writers", shared_outputs_outlive_writers),
        ("damage is noticed", damage_is_noticed),
    ];
    for (name, check) in checks {
        let subject = Subject::open(manager, stores.clone())?;
        let result = check(&subject);
        drop(subject.store);
        let cleaned = manager.clean_up(&stores, &subject.env.context_id);
        let failed = |error: Error| error.context(format_args!("checking that {name}"));
        result.and(cleaned).map_err(failed)?;
    }
    Ok(())
}

/// The name of one is the start of the other's, which catches removal by prefix.
const SHUFFLES: [ShuffleId; 2] = [ShuffleId(1), ShuffleId(10)];

/// A fresh store of the manager under test.
struct Subject<'a> {
    manager: &'a dyn ShuffleManager,
    env: ShuffleEnv,
    store: Box<dyn ShuffleStore>,
}

impl<'a> Subject<'a> {
    fn open(manager: &'a dyn ShuffleManager, stores: Stores) -> Result<Self> {
        let scratch = Scratch::new(None);
        let unique = blake3::hash(scratch.path()?.as_os_str().as_encoded_bytes());
        let context_id = unique.to_hex()[..16].to_owned();
        let env = ShuffleEnv { scratch, stores, context_id };
        let store = manager.open(&env)?;
        Ok(Self { manager, env, store })
    }

    /// The store of another process of the same context.
    fn peer(&self) -> Result<Box<dyn ShuffleStore>> {
        self.manager.open(&ShuffleEnv { scratch: Scratch::new(None), ..self.env.clone() })
    }

    fn scratch_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        let mut folders = vec![self.env.scratch.path()?];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if path.is_dir() { &mut folders } else { &mut files }.push(path);
            }
        }
        Ok(files)
    }
}

/// A map output, and what should be in it.
struct Output {
    id: MapOutputId,
    partitions: usize,
    blocks: Vec<(usize, Bytes)>,
}

impl Output {
    /// Has one block, unlike any other, for each of `targets`.
    fn new(id: MapOutputId, partitions: usize, targets: &[usize]) -> Result<Self> {
        let block = |(number, &partition)| {
            let record = (id, number, "x".repeat(number % 7));
            Ok((partition, encode_block(&[record], Compression::Never)?))
        };
        let blocks = targets.iter().enumerate().map(block);
        Ok(Self { id, partitions, blocks: blocks.collect::<Result<_>>()? })
    }

    /// Three runs, which leave the first, a middle and the last partition empty.
    fn typical(shuffle: usize, map: usize, task: u64) -> Result<Self> {
        let id = MapOutputId::new(SHUFFLES[shuffle], map, TaskId(task));
        Self::new(id, 6, &[1, 1, 2, 4, 2, 4, 1])
    }

    fn start(&self, store: &dyn ShuffleStore) -> Result<Box<dyn MapOutputWriter>> {
        let mut writer = store.writer(self.id, self.partitions)?;
        for (partition, block) in &self.blocks {
            writer.append(*partition, block.clone())?;
        }
        Ok(writer)
    }

    fn write(self, store: &dyn ShuffleStore) -> Result<Self> {
        self.start(store)?.commit()?;
        Ok(self)
    }

    fn read(&self, store: &dyn ShuffleStore, partition: usize) -> Result<Vec<Bytes>> {
        store.read(self.id, partition)?.collect()
    }

    fn expect_blocks(&self, partition: usize, found: &[Bytes]) -> Result<()> {
        let appended = self.blocks.iter().filter(|(to, _)| *to == partition);
        ensure(
            appended.map(|(_, block)| block).eq(found),
            format_args!("partition {partition} of {} has wrong blocks", self.id),
        )
    }

    fn expect_in(&self, store: &dyn ShuffleStore) -> Result<()> {
        let expect = |partition| self.expect_blocks(partition, &self.read(store, partition)?);
        (0..self.partitions).rev().try_for_each(expect)
    }

    fn expect_absent_from(&self, store: &dyn ShuffleStore) -> Result<()> {
        ensure(
            self.read(store, 1).is_err(),
            format_args!("{} can be read, but should not exist", self.id),
        )
    }
}

fn ensure(holds: bool, otherwise: impl std::fmt::Display) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::other(otherwise.to_string()))
}

fn first_id() -> MapOutputId {
    MapOutputId::new(SHUFFLES[0], 0, TaskId(0))
}

fn blocks_come_back_in_order(Subject { store, .. }: &Subject) -> Result<()> {
    let runs = (1..=5).flat_map(|stride| (0..100).step_by(stride));
    let output = Output::new(first_id(), 100, &runs.collect::<Vec<_>>())?.write(&**store)?;
    // A retried task reads its input again.
    output.expect_in(&**store)?;
    output.expect_in(&**store)?;
    for bytes in [0, 1000, u64::MAX] {
        let lists = store.read_ahead(output.id, 7..90, bytes)?;
        ensure(lists.len() <= 90 - 7, "more partitions were read ahead than were asked for")?;
        lists.iter().zip(7..).try_for_each(|(list, at)| output.expect_blocks(at, list))?;
    }
    Ok(())
}

fn empty_outputs_are_empty(Subject { store, .. }: &Subject) -> Result<()> {
    Output::new(first_id(), 3, &[])?.write(&**store)?.expect_in(&**store)
}

fn large_blocks_fit(Subject { store, .. }: &Subject) -> Result<()> {
    let mut output = Output::typical(0, 0, 0)?;
    output.blocks[2].1 = encode_block(&["large".repeat(4 << 20)], Compression::Never)?;
    output.write(&**store)?.expect_in(&**store)
}

fn outputs_stay_apart(Subject { store, .. }: &Subject) -> Result<()> {
    let mut unfinished = Vec::new();
    for (shuffle, map, task) in [(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 0, 3)] {
        let output = Output::typical(shuffle, map, task)?;
        unfinished.push((output.start(&**store)?, output));
    }
    let mut outputs = Vec::new();
    for (writer, output) in unfinished {
        writer.commit()?;
        outputs.push(output);
    }
    outputs.iter().try_for_each(|output| output.expect_in(&**store))
}

fn unknown_outputs_are_errors(Subject { store, .. }: &Subject) -> Result<()> {
    Output::typical(0, 0, 0)?.write(&**store)?;
    Output::typical(0, 0, 1)?.expect_absent_from(&**store)?;
    Output::typical(1, 0, 2)?.expect_absent_from(&**store)
}

fn dropped_writers_leave_nothing(subject: &Subject) -> Result<()> {
    let store = &*subject.store;
    let output = Output::typical(0, 0, 0)?;
    let writer = output.start(store)?;
    output.expect_absent_from(store)?;
    drop(writer);
    output.expect_absent_from(store)?;
    expect_no_files(subject)?;
    // A task that starts over writes the same output again.
    Output::new(output.id, 3, &[2])?.write(store)?.expect_in(store)
}

fn removal_takes_one_shuffle(subject: &Subject) -> Result<()> {
    let store = &*subject.store;
    store.remove(ShuffleId(99));
    let removed = Output::typical(0, 0, 0)?.write(store)?;
    let kept = Output::typical(1, 0, 1)?.write(store)?;
    store.remove(removed.id.shuffle);
    removed.expect_absent_from(store)?;
    kept.expect_in(store)?;
    // A shuffle is removed again if a cancelled task commits after the first time.
    Output::typical(0, 1, 2)?.write(store)?.expect_in(store)?;
    SHUFFLES.into_iter().for_each(|id| store.remove(id));
    expect_no_files(subject)
}

fn expect_no_files(subject: &Subject) -> Result<()> {
    let files = subject.scratch_files()?;
    ensure(files.is_empty(), format_args!("files remain: {files:?}"))
}

fn threads_share_a_store(Subject { store, .. }: &Subject) -> Result<()> {
    let common = Output::typical(0, 0, 0)?.write(&**store)?;
    let task = |map: usize| {
        Output::typical(0, map, map as u64)?.write(&**store)?.expect_in(&**store)?;
        common.expect_in(&**store)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (1..=8).map(|map| scope.spawn(move || task(map))).collect();
        let mut results = threads.into_iter().map(thread::ScopedJoinHandle::join);
        results
            .try_for_each(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn shared_outputs_outlive_writers(subject: &Subject) -> Result<()> {
    if subject.manager.residence() != Residence::Shared {
        return Ok(());
    }
    let output = Output::typical(0, 0, 0)?.write(&*subject.peer()?)?;
    output.expect_in(&*subject.store)?;
    subject.store.remove(output.id.shuffle);
    output.expect_absent_from(&*subject.peer()?)?;

    let output = Output::typical(1, 0, 1)?.write(&*subject.peer()?)?;
    subject.manager.clean_up(&subject.env.stores, &subject.env.context_id)?;
    output.expect_absent_from(&*subject.peer()?)
}

/// Deletes each scratch file, cuts it at each length, and flips each of its bytes.
fn damage_is_noticed(subject: &Subject) -> Result<()> {
    let store = &*subject.store;
    let output = Output::typical(0, 0, 0)?.write(store)?;
    let expect_whole_or_refused = |path: &Path, damage: String| {
        for partition in 0..output.partitions {
            // The engine verifies each block, so a store may pass on one that is damaged.
            if let Ok(blocks) = output.read(store, partition)
                && blocks.iter().all(|block| verify_block(block).is_ok())
            {
                let cause = |error: Error| error.context(format!("{} {damage}", path.display()));
                output.expect_blocks(partition, &blocks).map_err(cause)?;
            }
        }
        Ok::<(), Error>(())
    };
    for path in subject.scratch_files()? {
        let whole = fs::read(&path)?;
        for at in (0..whole.len()).step_by(whole.len() / 4096 + 1) {
            fs::write(&path, &whole[..at])?;
            expect_whole_or_refused(&path, format!("was cut to {at} bytes"))?;
            let mut flipped = whole.clone();
            flipped[at] ^= 1 << (at % 8);
            fs::write(&path, flipped)?;
            expect_whole_or_refused(&path, format!("had byte {at} flipped"))?;
        }
        fs::remove_file(&path)?;
        expect_whole_or_refused(&path, "was deleted".into())?;
        fs::write(&path, whole)?;
    }
    Ok(())
}
