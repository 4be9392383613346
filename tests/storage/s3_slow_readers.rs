//! A task that stops reading for longer than the store's timeout neither fails nor piles up bytes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rdd::prelude::*;
use rdd::shuffle::StorageShuffle;
use rdd::storage::{CheckpointStorage, Durability};
use rdd::{Bytes, ContextBuilder};

use crate::common::threads;
use crate::minio::Bucket;
use crate::proxy::{self, Fault};

const TIMEOUT: Duration = Duration::from_secs(3);
const BUDGET: u64 = 32 << 20;

/// The size of each range that has been asked for.
#[derive(Default)]
struct Fetched {
    ranges: Mutex<BTreeMap<String, u64>>,
    /// Their sum when a task last went on after a pause.
    after_pause: AtomicU64,
    /// Whether the next download is to fall silent half way.
    stalls: AtomicBool,
}

impl Fetched {
    fn watching(bucket: &Bucket) -> (Arc<Self>, ContextBuilder) {
        let fetched = Arc::new(Self::default());
        let own = fetched.clone();
        let endpoint = proxy::start_reading_headers(&bucket.endpoint, move |_, head| {
            let range = head.iter().find_map(|line| line.strip_prefix("range: bytes="));
            let Some((first, last)) = range.and_then(|range| range.split_once('-')) else {
                return Fault::None;
            };
            let size = last.parse::<u64>().unwrap() + 1 - first.parse::<u64>().unwrap();
            own.ranges.lock().unwrap().insert(format!("{} {first}", head[0]), size);
            if own.stalls.swap(false, Ordering::SeqCst) { Fault::Stall } else { Fault::None }
        });
        let store = bucket.storage().endpoint(&endpoint).timeout(TIMEOUT);
        (fetched, threads().check_captures(false).memory(BUDGET).storage("s3://", store))
    }

    fn bytes(&self) -> u64 {
        self.ranges.lock().unwrap().values().sum()
    }

    /// Keeps a core busy for longer than the timeout.
    fn pause(&self) {
        let start = Instant::now();
        while start.elapsed() < TIMEOUT + Duration::from_secs(1) {
            std::hint::spin_loop();
        }
        self.after_pause.store(self.bytes(), Ordering::SeqCst);
    }

    fn assert_bounded(&self, ctx: &Context) {
        let (after_pause, all) = (self.after_pause.load(Ordering::SeqCst), self.bytes());
        assert!((1..=BUDGET / 2).contains(&after_pause) && all > BUDGET, "{after_pause} of {all}");
        assert_eq!(ctx.last_job().unwrap().tasks_failed, 0);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_download_stalls_while_every_core_is_busy() {
    let bucket = Bucket::new();
    let (url, lines) = (bucket.url("f"), 5_000);
    let text = String::from_iter((0..lines).map(|n| format!("{n:010}").repeat(1_000) + "\n"));
    bucket.storage().put(&url, text.as_bytes(), Durability::Process).unwrap();
    let (fetched, builder) = Fetched::watching(&bucket);
    let (ctx, own, both) = (builder.build().unwrap(), fetched.clone(), Arc::new(Barrier::new(2)));
    fetched.stalls.store(true, Ordering::SeqCst);
    let file = ctx.text_file(&url).unwrap();
    assert_eq!(file.num_partitions(), 2);
    let numbers = file.map(move |line| {
        let number: usize = line[..10].parse().unwrap();
        if number % (lines / 2) == 100 {
            both.wait();
            own.pause();
            both.wait();
        }
        number
    });
    assert!(numbers.collect().unwrap().into_iter().eq(0..lines));
    fetched.assert_bounded(&ctx);
}

#[test]
#[ignore = "needs MinIO"]
fn a_reducer_is_held_up_among_200_quick_mappers() {
    let bucket = Bucket::new();
    let (fetched, builder) = Fetched::watching(&bucket);
    let ctx = builder.shuffle(StorageShuffle::new(bucket.url("shuffles"))).build().unwrap();
    // Blocks of it cannot be compressed.
    let mut noise = vec![0_u8; 200_000];
    rand_pcg::Pcg64::seed_from_u64(1).fill(&mut noise[..]);
    let (noise, own) = (Bytes::from(noise), fetched.clone());
    let shuffled = ctx.range(0..200, 200).map(move |n| (n, noise.clone())).partition_by(1);
    let keys = shuffled.map_partitions(move |pairs| {
        let own = own.clone();
        pairs.enumerate().map(move |(at, (key, _))| {
            if at == 0 {
                own.pause();
            }
            key
        })
    });
    assert!(crate::common::sorted(keys.collect().unwrap()).into_iter().eq(0..200));
    fetched.assert_bounded(&ctx);
}
