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
#[ignore = "needs MinIO"]
fn a_policy_for_a_prefix_is_enough_to_read_and_save_there() {
    let bucket = Bucket::new();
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
#[ignore = "needs MinIO"]
fn the_store_conforms_under_a_policy_for_a_prefix() {
    let bucket = Bucket::new();
    conformance::check(&under_a_prefix_policy(&bucket), &bucket.url("data")).unwrap();
}

#[test]
#[ignore = "needs MinIO"]
fn throttling_is_waited_out_for_longer_than_other_failures() {
    let bucket = Bucket::new();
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
#[ignore = "needs MinIO"]
fn an_endpoint_that_never_worked_gets_few_tries() {
    let bucket = Bucket::new();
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
#[ignore = "needs MinIO"]
fn a_download_that_stalls_is_tried_again() {
    let bucket = Bucket::new();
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
#[ignore = "needs MinIO"]
fn an_upload_that_is_throttled_after_its_200_is_completed_again() {
    let bucket = Bucket::new();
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
#[ignore = "needs MinIO"]
fn a_token_that_has_expired_gets_advice() {
    let bucket = Bucket::new();
    let endpoint = proxy::start(&bucket.endpoint, |_, _| error(400, "ExpiredToken"));
    let store = bucket.storage().endpoint(&endpoint).session_token("stale");
    assert_fails(store.head(&bucket.url("f")), &["AWS_SESSION_TOKEN", "profile"]);
    assert_fails(store.list_level(&bucket.url("f"), ""), &["ExpiredToken", "profile"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_listing_ends_at_an_empty_token() {
    let bucket = Bucket::new();
    let endpoint = proxy::start(&bucket.endpoint, |number, _| {
        let page = "<ListBucketResult><NextContinuationToken/></ListBucketResult>";
        if number == 0 { Fault::Answer(200, page.to_owned()) } else { error(400, "AskedAgain") }
    });
    assert!(
        bucket.storage().endpoint(&endpoint).list_level(&bucket.url("d"), "").unwrap().is_none()
    );
}

#[test]
#[ignore = "needs MinIO"]
fn a_directory_bucket_is_asked_only_for_prefixes_that_end_in_a_slash() {
    let bucket = Bucket::ending("--use1-az4--x-s3");
    let endpoint = proxy::start(&bucket.endpoint, |_, line| {
        let prefix = line.split(['?', '&', ' ']).find_map(|part| part.strip_prefix("prefix="));
        match prefix.is_some_and(|prefix| !prefix.is_empty() && !prefix.ends_with("%2F")) {
            true => error(400, "InvalidRequest"),
            false => Fault::None,
        }
    });
    let (ctx, out) = (context(bucket.storage().endpoint(&endpoint)), bucket.url("out"));
    ctx.range(0..1, 1).save_as_text_file(&out).unwrap();
    ctx.range(1..3, 2).save_as_text_file_with(&out, overwrite()).unwrap();
    assert_eq!(ctx.text_file(format!("{out}/part-00001*")).unwrap().collect().unwrap(), ["2"]);
}

#[test]
fn a_profile_or_the_machine_gives_the_region_wherever_the_keys_come_from() {
    if std::env::var("CHILD_ASKS").is_ok() {
        return assert!(S3Storage::from_env().unwrap().head("s3://bucket/f").unwrap().is_none());
    }
    // Stands in for both the store and the metadata service, and passes nothing on.
    let url =
        proxy::start_reading_headers("", |_, head| match head[0].split(' ').nth(1).unwrap() {
            "/bucket/f" if head.iter().any(|line| line.contains("/eu-north-1/s3/")) => {
                error(404, "NoSuchKey")
            }
            "/bucket/f" => error(400, "WrongRegion"),
            "/latest/meta-data/placement/region" => Fault::Answer(200, "eu-north-1".to_owned()),
            path if path.ends_with("/role") => {
                let keys = r#""AccessKeyId":"id","SecretAccessKey":"key","Token":"token""#;
                Fault::Answer(
                    200,
                    format!(r#"{{"Code":"Success",{keys},"Expiration":"2999-01-01T00:00:00Z"}}"#),
                )
            }
            _ => Fault::Answer(200, "role".to_owned()),
        });
    let files = crate::files::Files::new();
    let none = files.path("none").display().to_string();
    let always = [
        ("CHILD_ASKS", "1"),
        ("AWS_SHARED_CREDENTIALS_FILE", &none),
        ("AWS_METADATA_ENDPOINT", &url),
    ];
    // If the profile's endpoint were dropped, the request would go to this proxy, and not to AWS.
    let keys =
        [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "key"), ("HTTPS_PROXY", &url)];
    let service = format!("endpoint_url = {url}/other\nservices = lab\n[services lab]\ns3 =\n  ");
    for before in ["", &service] {
        let profile = format!("[default]\nregion = eu-north-1\n{before}endpoint_url = {url}\n");
        let profile = files.write("config", profile).display().to_string();
        crate::s3::run_with(&[&always[..], &keys, &[("AWS_CONFIG_FILE", &profile)]].concat());
    }
    let role =
        [("RDD_S3_INSTANCE_ROLE", "true"), ("AWS_ENDPOINT_URL", &url), ("AWS_CONFIG_FILE", &none)];
    crate::s3::run_with(&[&always[..], &role].concat());
}
