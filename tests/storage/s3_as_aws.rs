//! What AWS does and MinIO does not, played by a proxy in front of MinIO.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rdd::prelude::*;
use rdd::storage::{CheckpointStorage, Durability, S3Storage, conformance};

use crate::files::{assert_every_format_round_trips, assert_fails, overwrite};
use crate::minio::Bucket;
use crate::proxy::{self, Fault};
use crate::s3::context;

fn error(status: u16, code: &str) -> Fault {
    Fault::Answer(status, format!("<Error><Code>{code}</Code><Message>No.</Message></Error>"))
}

/// Grants `bucket/data/*`, but no reading of `data/secret`.
fn under_a_prefix_policy(bucket: &Bucket) -> S3Storage {
    let inside = format!(" /{}/data/", bucket.name);
    let endpoint = proxy::start(&bucket.endpoint, move |_, line| match line {
        _ if line.contains("/data/secret ") => Fault::Answer(403, String::new()),
        _ if line.contains(&inside) || line.contains("prefix=data%2F") => Fault::HideMissing,
        _ => error(403, "AccessDenied"),
    });
    bucket.storage().endpoint(&endpoint)
}

#[test]
fn a_policy_for_a_prefix_is_enough_to_read_and_save_there() {
    let Some(bucket) = Bucket::new() else { return };
    let (ctx, data) = (context(under_a_prefix_policy(&bucket)), bucket.url("data"));
    ctx.range(0..1, 1).save_as_text_file(&data).unwrap();
    ctx.range(1..3, 2).save_as_text_file_with(&data, overwrite()).unwrap();
    for path in ["data", "data/part-*"] {
        assert_eq!(ctx.text_file(bucket.url(path)).unwrap().collect().unwrap(), ["1", "2"]);
    }
    assert_every_format_round_trips(&ctx, &bucket.url("data/all"));
    assert_fails(ctx.text_file(bucket.url("data/missing")), &["does not exist"]);

    bucket.storage().put(&bucket.url("data/secret"), b"1", Durability::Process).unwrap();
    for refused in ["data/secret", "other"] {
        let error = ctx.text_file(bucket.url(refused)).unwrap_err();
        assert!(error.is_access_denied() && error.to_string().contains(refused), "{error}");
    }
}

#[test]
fn the_store_conforms_under_a_policy_for_a_prefix() {
    let Some(bucket) = Bucket::new() else { return };
    conformance::check(&under_a_prefix_policy(&bucket), &bucket.url("data")).unwrap();
}

#[test]
fn throttling_is_waited_out_for_longer_than_other_failures() {
    let Some(bucket) = Bucket::new() else { return };
    let first_request = OnceLock::new();
    let throttling = proxy::start(&bucket.endpoint, move |_, _| {
        let is_early = first_request.get_or_init(Instant::now).elapsed() < Duration::from_secs(16);
        if is_early { error(503, "SlowDown") } else { Fault::None }
    });
    // With the default times, by which another failure gets 7 seconds.
    let store = S3Storage::new().credentials(&bucket.key_id, &bucket.secret_key);
    store.endpoint(&throttling).put(&bucket.url("f"), b"1", Durability::Process).unwrap();
    assert_eq!(bucket.storage().get(&bucket.url("f")).unwrap().unwrap(), "1");
}

#[test]
fn an_endpoint_that_never_worked_gets_few_tries() {
    let Some(bucket) = Bucket::new() else { return };
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let gateway = proxy::start(&bucket.endpoint, move |_, _| {
        count.fetch_add(1, Ordering::SeqCst);
        Fault::Answer(502, String::new())
    });
    let store = bucket.storage().endpoint(&gateway).timeout(Duration::from_secs(2));
    let store = store.throttle_time(Duration::MAX);
    assert_fails(store.head(&bucket.url("f")), &["502", &gateway]);
    assert!((1..=12).contains(&requests.load(Ordering::SeqCst)));
}

#[test]
fn a_download_that_stalls_is_tried_again() {
    let Some(bucket) = Bucket::new() else { return };
    let (url, bytes) = (bucket.url("f"), (0..=250).collect::<Vec<u8>>().repeat(1_000));
    bucket.storage().put(&url, &bytes, Durability::Process).unwrap();
    let object = bucket.storage().head(&url).unwrap().unwrap();
    let stalling = proxy::start(&bucket.endpoint, |number, _| match number {
        0..3 => Fault::Stall,
        _ => Fault::None,
    });
    let store = bucket.storage().endpoint(&stalling).timeout(Duration::from_secs(2));
    assert!(store.read(&object, 0..object.size).unwrap() == bytes);
}

#[test]
fn an_upload_that_is_throttled_after_its_200_is_completed_again() {
    let Some(bucket) = Bucket::new() else { return };
    let completions = AtomicUsize::new(0);
    let endpoint = proxy::start(&bucket.endpoint, move |_, line| {
        let completes = line.starts_with("POST") && line.contains("uploadId");
        match completes && completions.fetch_add(1, Ordering::SeqCst) == 0 {
            true => error(200, "SlowDown"),
            false => Fault::None,
        }
    });
    let (store, url) = (bucket.storage().endpoint(&endpoint), bucket.url("f"));
    store.put(&url, &vec![0; 9 << 20], Durability::Process).unwrap();
    assert_eq!(store.head(&url).unwrap().unwrap().size, 9 << 20);
}

#[test]
fn a_token_that_has_expired_gets_advice() {
    let Some(bucket) = Bucket::new() else { return };
    let endpoint = proxy::start(&bucket.endpoint, |_, _| error(400, "ExpiredToken"));
    let store = bucket.storage().endpoint(&endpoint).session_token("stale");
    assert_fails(store.head(&bucket.url("f")), &["AWS_SESSION_TOKEN", "profile"]);
    assert_fails(store.list_level(&bucket.url("f"), ""), &["ExpiredToken", "profile"]);
}
