//! The S3 store, against MinIO.

use std::collections::HashSet;
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Mutex, Once};
use std::time::Duration;

use rdd::prelude::*;
use rdd::storage::{CheckpointStorage, Durability, S3Storage, conformance};

use crate::common::threads;
use crate::files::{assert_every_format_round_trips, assert_fails, overwrite};
use crate::minio::Bucket;
use crate::proxy::{self, Fault};

pub fn context(store: S3Storage) -> Context {
    threads().storage("s3://", store).build().unwrap()
}

/// 20 MB in one partition: three parts of an upload.
pub fn large(ctx: &Context) -> Rdd<String> {
    ctx.range(0..2_000, 1).map(|number| format!("{number:05}").repeat(2_000))
}

/// MinIO lists the uploads of all buckets, so no other test may use a folder of this name.
pub fn unfinished_uploads(bucket: &Bucket, folder: &str) -> usize {
    bucket.request("GET", "?uploads=").matches(&format!("<Key>{folder}/")).count()
}

#[test]
#[ignore = "needs MinIO"]
fn the_s3_store_conforms() {
    let bucket = Bucket::new();
    conformance::check(&bucket.storage(), &bucket.url("suite")).unwrap();
    assert_eq!(unfinished_uploads(&bucket, "suite"), 0);
}

#[test]
#[ignore = "needs MinIO"]
fn every_format_round_trips_even_within_an_async_runtime() {
    let bucket = Bucket::new();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        assert_every_format_round_trips(&context(bucket.storage()), &bucket.url("a b/100%25 é+"));
    });
}

#[test]
#[ignore = "needs MinIO"]
fn refusals_and_cut_answers_change_no_result() {
    let bucket = Bucket::new();
    // No request is hit twice, so that no order of requests can use up the retries of one.
    let already_hit = Mutex::new(HashSet::new());
    let unreliable = proxy::start(&bucket.endpoint, move |number, line| {
        let is_first_hit = || already_hit.lock().unwrap().insert(line.to_owned());
        match number % 7 {
            2 if is_first_hit() => Fault::Unavailable,
            5 if is_first_hit() => Fault::Cut,
            _ => Fault::None,
        }
    });
    let ctx = context(bucket.storage().endpoint(&unreliable));
    assert_every_format_round_trips(&ctx, &bucket.url("all"));
    large(&ctx).save_as_text_file(bucket.url("large")).unwrap();
    let read = ctx.text_file(bucket.url("large")).unwrap();
    assert_eq!(read.num_partitions(), 2);
    assert!(read.collect().unwrap() == large(&ctx).collect().unwrap());
}

#[test]
#[ignore = "needs MinIO"]
fn an_upload_whose_last_answer_is_lost_still_succeeds() {
    let bucket = Bucket::new();
    let cut_once = Once::new();
    let unreliable = proxy::start(&bucket.endpoint, move |_, line| {
        let mut fault = Fault::None;
        if line.starts_with("POST") && line.contains("uploadId") {
            cut_once.call_once(|| fault = Fault::Cut);
        }
        fault
    });
    let ctx = context(bucket.storage().endpoint(&unreliable));
    large(&ctx).save_as_text_file(bucket.url("out")).unwrap();
    assert_eq!(ctx.text_file(bucket.url("out")).unwrap().count().unwrap(), 2_000);
}

#[test]
#[ignore = "needs MinIO"]
fn a_failed_overwrite_aborts_its_upload_and_leaves_the_old_data() {
    let bucket = Bucket::new();
    let second_part_fails = proxy::start(&bucket.endpoint, |_, line| {
        if line.contains("partNumber=2") { Fault::Unavailable } else { Fault::None }
    });
    let impatient = bucket.storage().throttle_time(Duration::from_millis(300));
    let ctx = context(impatient.endpoint(&second_part_fails));
    let out = bucket.url("aborted");
    ctx.range(0..2, 2).save_as_text_file(&out).unwrap();
    assert_fails(
        large(&ctx).save_as_text_file_with(&out, overwrite()),
        &["cannot write", &out, "503", "RDD_S3_THROTTLE_TIME"],
    );
    assert_eq!(unfinished_uploads(&bucket, "aborted"), 0);
    assert_eq!(ctx.text_file(&out).unwrap().collect().unwrap(), ["0", "1"]);

    // One that was left would have shown.
    bucket.request("POST", "/aborted/left?uploads=");
    assert_eq!(unfinished_uploads(&bucket, "aborted"), 1);
}

#[test]
#[ignore = "needs MinIO"]
fn a_bucket_and_folders_made_by_consoles_read_as_folders() {
    let bucket = Bucket::new();
    let builder = threads().storage("s3://", S3Storage::new());
    let ctx = builder.storage(bucket.url(""), bucket.storage()).build().unwrap();
    assert_eq!(ctx.text_file(bucket.url("")).unwrap().count().unwrap(), 0);
    bucket.request("PUT", "/d/");
    bucket.request("PUT", "/d/sub/");
    bucket.storage().put(&bucket.url("d/sub/f"), b"1", Durability::Process).unwrap();
    for path in ["", "d/", "*/sub"] {
        let files = ctx.whole_text_files(bucket.url(path)).unwrap().collect().unwrap();
        assert_eq!(files, [(bucket.url("d/sub/f"), "1".to_owned())]);
    }
    assert_fails(ctx.text_file(bucket.url("d/su")), &["d/su does not exist"]);
}

#[test]
#[ignore = "needs MinIO"]
fn markers_of_folders_are_no_files_and_go_with_their_folders() {
    let bucket = Bucket::new();
    let (store, table) = (bucket.storage(), bucket.url("t"));
    for marker in ["/t/", "/t/y%3D1/", "/t/y%3D2/", "/t/y%3D2/m%3D1/"] {
        bucket.request("PUT", marker);
    }
    store.put(&bucket.url("t/y=2/f"), b"old", Durability::Process).unwrap();
    let ctx = context(store.clone());
    let files = ctx.whole_text_files(&table).unwrap().keys().collect().unwrap();
    assert_eq!(files, [bucket.url("t/y=2/f")]);
    let level = store.list_level(&table, "").unwrap().unwrap();
    assert_eq!(
        (level.objects, level.folders),
        (vec![], ["t/y=1", "t/y=2"].map(|key| bucket.url(key)).into())
    );
    assert_eq!(ctx.text_file(bucket.url("t/y=1")).unwrap().count().unwrap(), 0);

    ctx.range(0..2, 1).save_as_text_file_with(&table, overwrite()).unwrap();
    assert_eq!(ctx.whole_text_files(&table).unwrap().values().collect().unwrap(), ["0\n1\n"]);
    assert!(!bucket.request("GET", "?list-type=2").contains("y="));
    store.delete_folder(&table).unwrap();
    assert!(!bucket.request("GET", "?list-type=2").contains("<Key>"));
}

#[test]
#[ignore = "needs MinIO"]
fn an_odd_key_fails_only_those_who_need_it() {
    let bucket = Bucket::new();
    let store = bucket.storage();
    bucket.request("PUT", "/d/odd%09name");
    store.put(&bucket.url("d/good"), b"1", Durability::Process).unwrap();
    let level = store.list_level(&bucket.url("d"), "").unwrap().unwrap();
    assert_eq!((level.objects.len(), level.unreadable.len()), (1, 1));
    let ctx = context(store);
    assert_eq!(ctx.text_file(bucket.url("d/g*")).unwrap().collect().unwrap(), ["1"]);
    assert_fails(ctx.text_file(bucket.url("d")), &[r"odd\tname", "rename it"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_missing_bucket_or_a_wrong_key_is_named_without_secrets() {
    let bucket = Bucket::new();
    let ctx = context(bucket.storage());
    assert_fails(
        ctx.text_file("s3://no-such-bucket/f"),
        &["s3://no-such-bucket", "create the bucket"],
    );
    assert_fails(ctx.range(0..1, 1).save_as_text_file("s3://no-such-bucket/f"), &["NoSuchBucket"]);

    let stale = bucket.storage().session_token("of other keys");
    let renewed = stale.credentials(&bucket.key_id, &bucket.secret_key);
    assert!(renewed.head(&bucket.url("absent")).unwrap().is_none());
    let wrong = bucket.storage().credentials(&bucket.key_id, "wrong-secret");
    for store in [wrong.clone(), wrong.session_token("secret-token")] {
        for url in [bucket.url("f"), bucket.url("")] {
            let error = context(store.clone()).text_file(&url).err().unwrap();
            let shown = format!("{error:?} {store:?}");
            assert!(!shown.contains("wrong-secret") && !shown.contains("secret-token"), "{shown}");
            assert_fails(Err::<(), _>(error), &[&bucket.name, "AWS_SECRET_ACCESS_KEY"]);
        }
    }
}

#[test]
fn a_silent_or_closing_endpoint_is_an_error() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let closing = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoints =
        [&silent, &closing].map(|server| format!("http://{}", server.local_addr().unwrap()));
    std::thread::spawn(move || closing.incoming().for_each(drop));
    for endpoint in endpoints {
        let store = S3Storage::new().endpoint(&endpoint).credentials("id", "secret");
        let ctx = context(store.timeout(Duration::from_millis(300)));
        assert_fails(ctx.text_file("s3://bucket/f"), &["s3://bucket/f", &endpoint]);
    }
}

#[test]
fn stray_characters_in_the_settings_are_named_as_the_cause() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", server.local_addr().unwrap());
    let store = S3Storage::new().endpoint(&endpoint).credentials("id", "secret");
    for store in [store.clone().endpoint(&format!("{endpoint} #")), store.session_token("a\nb")] {
        assert_fails(store.head("s3://bucket/f"), &["s3://bucket/f", "stray characters"]);
    }
}

/// Runs the calling test again, in a process that has only these variables.
pub fn run_with(variables: &[(&str, &str)]) {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--include-ignored", "--exact", std::thread::current().name().unwrap()]);
    child.env_clear().envs(variables.iter().copied());
    let output = child.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[test]
#[ignore = "needs MinIO"]
fn the_usual_variables_configure_the_store() {
    if let Ok(url) = std::env::var("CHILD_WRITES_TO") {
        return Context::local(1).unwrap().range(5..6, 1).save_as_text_file(url).unwrap();
    }
    let bucket = Bucket::new();
    let url = bucket.url("out");
    let variables = [&bucket.variables()[..], &[("CHILD_WRITES_TO", &url)]].concat();
    run_with(&variables);
    assert_eq!(context(bucket.storage()).text_file(url).unwrap().collect().unwrap(), ["5"]);
}

#[test]
fn without_credentials_nothing_is_asked() {
    if std::env::var("CHILD_HAS_NO_KEYS").is_ok() {
        let result = Context::local(1).unwrap().text_file("s3://bucket/f");
        return assert_fails(result, &["AWS_ACCESS_KEY_ID", "RDD_S3_INSTANCE_ROLE"]);
    }
    // Stands in for both the store and the metadata service.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config");
    let role = "role_arn = arn:aws:iam::1:role/r\ncredential_source";
    std::fs::write(&config, format!("[default]\n{role} = Ec2InstanceMetadata\n")).unwrap();
    let mut variables = vec![("CHILD_HAS_NO_KEYS", "1")];
    let addresses = [
        "AWS_ENDPOINT_URL",
        "AWS_METADATA_ENDPOINT",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ];
    variables.extend(addresses.map(|name| (name, &*url)));
    for config in [&folder.path().join("missing"), &config] {
        let files = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];
        run_with(&[&variables[..], &files.map(|name| (name, config.to_str().unwrap()))].concat());
    }
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
#[ignore = "needs MinIO"]
fn tables_work_and_leave_only_empty_markers() {
    let bucket = Bucket::new();
    crate::tables::assert_tables_work(&context(bucket.storage()), &bucket.url("all"));
    let mut left = bucket.storage().list(&bucket.url("all/csv"), &|_| true).unwrap().unwrap();
    left.retain(|object| !object.url.ends_with(".csv.gz"));
    left.sort_by(|a, b| a.url.cmp(&b.url));
    let [success, version] = &left[..] else { panic!("{left:?}") };
    assert!(success.url.ends_with("/_SUCCESS") && version.url.contains("/_rdd-version-"));
    assert_eq!((success.size, version.size), (0, 0));
}

#[test]
#[ignore = "needs MinIO"]
fn one_day_of_a_thousand_is_listed_and_opened_alone() {
    let bucket = Bucket::new();
    let store = bucket.storage();
    let put = |key: &str| store.put(&bucket.url(key), b"{\"id\":1}", Durability::Process).unwrap();
    (0..1_000).for_each(|day| put(&format!("t/day={day}/f.json")));
    ["2024-11-30/f", "2024-12-01/f", "2024-12-02/f"].into_iter().for_each(put);
    bucket.request("PUT", "/t/day%3D3/odd%01key");

    let log = std::sync::Arc::new(Mutex::new(Vec::new()));
    let requests = log.clone();
    let counting = proxy::start(&bucket.endpoint, move |_, line| {
        log.lock().unwrap().push(line.replace("%3D", "=").replace("%2F", "/"));
        Fault::None
    });
    let ctx = context(bucket.storage().endpoint(&counting));
    let assert_requests = |most: usize, only: &str| {
        let made = std::mem::take(&mut *requests.lock().unwrap());
        assert!(made.len() <= most, "{} requests: {made:#?}", made.len());
        // A listing without a delimiter goes to every depth.
        let goes_deep = |line: &&String| match line.contains("list-type") {
            true => !line.contains("delimiter"),
            false => ["/f ", "/f.json", "/part-"].iter().any(|file| line.contains(file)),
        };
        assert!(made.iter().filter(goes_deep).all(|line| line.contains(only)), "{made:#?}");
    };

    let day = rdd::Files::new(bucket.url("t")).partition_filter("day", |day| day == Some("500"));
    assert_eq!(ctx.text_file(day).unwrap().count().unwrap(), 1);
    assert_requests(7, "t/day=500/");
    assert_eq!(ctx.text_file(bucket.url("2024-12-*")).unwrap().count().unwrap(), 2);
    assert_requests(9, "2024-12-");

    let new = ctx.parallelize([crate::tables::sale(500, 2, "a")], 1);
    let options = crate::tables::by(&["day"]).overwrite_partitions(true);
    // The first saves look at the first day and the last, to see that the records fit the table.
    for _ in 0..2 {
        new.save_as_json_with(bucket.url("t"), options.clone()).unwrap();
        assert_requests(60, "t/day=");
    }
    new.save_as_json_with(bucket.url("t"), options).unwrap();
    assert_requests(30, "t/day=500/");
    let day = ctx.text_file(bucket.url("t/day=500")).unwrap();
    assert_eq!(day.collect().unwrap(), [r#"{"id":2,"shop":"a"}"#]);
}
