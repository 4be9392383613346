//! Stores of the `object_store` crate, registered as a user would.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rdd::Blocking;
use rdd::prelude::*;
use rdd::storage::object_store::aws::{AmazonS3, AmazonS3Builder};
use rdd::storage::object_store::memory::InMemory;
use rdd::storage::{
    CheckpointStorage, Connect, Durability, ObjectStorage, conformance, object_store,
};
use serde::{Deserialize, Serialize};

use crate::files::{assert_every_format_round_trips, assert_fails};
use crate::minio::Bucket;
use crate::proxy::{self, Fault};

#[derive(Serialize, Deserialize)]
struct Memory;

impl Connect for Memory {
    type Store = InMemory;

    fn connect(&self, _: &str) -> object_store::Result<InMemory> {
        static SHARED: LazyLock<InMemory> = LazyLock::new(InMemory::new);
        Ok(SHARED.clone())
    }
}

/// The crate's own S3 client, with nothing of `S3Storage`.
#[derive(Serialize, Deserialize)]
struct Lake {
    endpoint: String,
    keys: (String, String),
    max_parts: usize,
}

impl Connect for Lake {
    type Store = AmazonS3;

    fn connect(&self, root: &str) -> object_store::Result<AmazonS3> {
        AmazonS3Builder::new()
            .with_bucket_name(root.trim_start_matches("lake://"))
            .with_endpoint(&self.endpoint)
            .with_allow_http(true)
            .with_access_key_id(&self.keys.0)
            .with_secret_access_key(&self.keys.1)
            .build()
    }

    fn max_parts(&self) -> usize {
        self.max_parts
    }
}

fn lake(bucket: &Bucket, endpoint: &str, max_parts: usize) -> Blocking<ObjectStorage<Lake>> {
    let keys = (bucket.key_id.clone(), bucket.secret_key.clone());
    Blocking::new(ObjectStorage::new(Lake { endpoint: endpoint.to_owned(), keys, max_parts }))
}

#[test]
fn a_store_in_memory_conforms() {
    conformance::check(&Blocking::new(ObjectStorage::new(Memory)), "memory://all/suite").unwrap();
}

#[test]
fn a_marker_without_a_slash_is_no_file_and_goes_with_its_folder() {
    let store = Blocking::new(ObjectStorage::new(Memory));
    for (name, bytes) in [("y=1", ""), ("y=1/f", "1"), ("empty", "")] {
        store
            .put(&format!("memory://all/t/{name}"), bytes.as_bytes(), Durability::Process)
            .unwrap();
    }
    let names = || {
        let objects = store.list("memory://all/t", &|_| true).unwrap().unwrap();
        crate::common::sorted(objects.into_iter().map(|object| object.url).collect())
    };
    assert_eq!(names(), ["memory://all/t/empty", "memory://all/t/y=1/f"]);
    store.delete_folder("memory://all/t/y=1").unwrap();
    assert_eq!(names(), ["memory://all/t/empty"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_store_on_the_network_conforms() {
    let bucket = Bucket::new();
    let folder = format!("lake://{}/suite", bucket.name);
    conformance::check(&lake(&bucket, &bucket.endpoint, 10_000), &folder).unwrap();
}

#[test]
#[cfg(feature = "cluster")]
#[ignore = "needs MinIO"]
fn a_store_serves_every_format_across_processes() {
    let bucket = Bucket::new();
    let store = lake(&bucket, &bucket.endpoint, 10_000);
    let ctx = crate::common::processes().storage("lake://", store).build().unwrap();
    assert_every_format_round_trips(&ctx, &format!("lake://{}/all", bucket.name));

    bucket.request("PUT", "/marked/empty/");
    assert_eq!(
        ctx.text_file(format!("lake://{}/marked", bucket.name)).unwrap().num_partitions(),
        0
    );
}

/// With 5 parts for S3's 10,000.
#[test]
#[ignore = "needs MinIO"]
fn an_upload_holds_24_mib_and_its_parts_are_of_one_size() {
    let bucket = Bucket::new();
    let (written, held) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (progress, log) = (written.clone(), held.clone());
    let slow = proxy::start_reading_headers(&bucket.endpoint, move |_, head| {
        if let Some(part) = (0..5).find(|it| head[0].contains(&format!("partNumber={}", it + 1))) {
            // The writer runs ahead as far as it may.
            std::thread::sleep(Duration::from_millis(300));
            let is_full = head.contains(&format!("content-length: {}", 8 << 20));
            log.lock().unwrap().push((progress.load(Ordering::SeqCst) - 8 * part, is_full));
        }
        Fault::None
    });
    let (store, url) = (lake(&bucket, &slow, 5), format!("lake://{}/f", bucket.name));
    let write = |mib: usize| {
        let mut writer = store.create(&url)?;
        for done in 1..=mib {
            writer.write_all(&vec![0; 1 << 20])?;
            written.store(done, Ordering::SeqCst);
        }
        writer.commit(Durability::Process)
    };
    write(40).unwrap();
    let held = std::mem::take(&mut *held.lock().unwrap());
    assert!(held.len() == 5 && held.iter().all(|&(mib, is_full)| mib <= 24 && is_full), "{held:?}");
    assert_fails(write(41), &["too large", "more partitions"]);
    assert_eq!(store.head(&url).unwrap().unwrap().size, 40 << 20);
}
