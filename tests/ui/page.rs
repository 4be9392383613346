//! The server of the live page, as an HTTP client meets it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rdd::prelude::*;
use serde_json::{Value, json};

use crate::advice::hot_pairs;
use crate::{count_by_remainder, wait_until};

pub fn serving() -> (Context, SocketAddr) {
    let ctx = Context::builder().master("local[2]").app_name("shop").ui("127.0.0.1:0");
    let ctx = ctx.build().unwrap();
    let address = ctx.ui_address().unwrap();
    (ctx, address)
}

/// The whole response, status line and headers included.
fn request(address: SocketAddr, method: &str, path: &str, host: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn get(address: SocketAddr, path: &str) -> String {
    let response = request(address, "GET", path, &address.to_string());
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    response.split_once("\r\n\r\n").unwrap().1.to_owned()
}

pub fn api(address: SocketAddr, route: &str) -> Value {
    serde_json::from_str(&get(address, &format!("/api/{route}"))).unwrap()
}

fn latest_job(address: SocketAddr) -> Value {
    api(address, &format!("jobs/{}", api(address, "jobs")["jobs"][0]["job"]))
}

#[test]
fn a_job_shows_its_stages_linked_by_their_shuffle() {
    let (ctx, address) = serving();
    let counts = count_by_remainder(&ctx);
    let job = latest_job(address);
    assert_eq!([&job["status"], &job["site"]["file"]], ["succeeded", "tests/ui/main.rs"]);
    let [map, result] = [&job["stages"][0], &job["stages"][1]];
    assert_eq!([&map["tasks"], &map["totals"]["records_read"], &result["tasks"]], [4, 1000, 2]);
    assert_eq!(result["graph"][0]["shuffles"], json!([map["shuffle"]]));

    counts.count().unwrap();
    assert_eq!(latest_job(address)["stages"][0]["status"], "skipped");
}

#[test]
fn a_job_shows_while_it_runs() {
    let (ctx, address) = serving();
    let gate = Arc::new(Mutex::new(()));
    thread::scope(|scope| {
        let _closed = gate.lock();
        let gate = gate.clone();
        let numbers = ctx.range(0..3, 3).filter(move |&n| n != 1 || gate.lock().is_ok());
        scope.spawn(move || numbers.count().unwrap());
        wait_until(|| api(address, "app")["totals"]["succeeded"] == 2);
        let job = latest_job(address);
        assert_eq!(job["status"], "running");
        assert_eq!([&job["tasks"], &job["totals"]["running"]], [3, 1]);
    });
    assert_eq!(latest_job(address)["status"], "succeeded");
}

#[test]
fn the_cache_shows_an_rdd_for_as_long_as_it_lives() {
    let (ctx, address) = serving();
    let numbers = ctx.range(0..1000, 4).cache();
    numbers.count().unwrap();
    let cached = &api(address, "cache")[0];
    assert_eq!(cached["cached_partitions"], 4);
    assert!(cached["memory_bytes"].as_u64().unwrap() >= 8000);
    assert_eq!(api(address, "executors")[0]["cache"]["memory_bytes"], cached["memory_bytes"]);
    let used = || api(address, "executors")[0]["memory_used"].as_u64().unwrap();
    let before = used();
    drop(numbers);
    wait_until(|| api(address, "cache") == json!([]));
    assert_eq!(used(), before.saturating_sub(cached["memory_bytes"].as_u64().unwrap()));
}

#[test]
fn a_dropped_shuffle_gives_back_the_memory_that_it_still_had() {
    let ctx = Context::builder().master("local[1]").memory(8 << 20).ui("0").build().unwrap();
    let address = ctx.ui_address().unwrap();
    let used = || api(address, "executors")[0]["memory_used"].as_u64().unwrap();
    let shuffle = || {
        let pairs = ctx.range(0..300_000, 8).map(|n| (n, n)).partition_by(2);
        pairs.count().unwrap();
        (pairs, ctx.last_job().unwrap())
    };
    let (older, _) = shuffle();
    let one_shuffle = used();
    let (newer, job) = shuffle();
    assert!(job.spilled_bytes > 0 && used() > one_shuffle, "a part of the older is on disk");

    drop(older);
    wait_until(|| used() == one_shuffle);
    drop(newer);
    wait_until(|| used() == 0);
    assert!(get(address, "/metrics").contains("rdd_memory_used_bytes{executor=\"0\"} 0\n"));
}

#[test]
fn a_job_says_when_its_total_is_only_the_least() {
    let (ctx, address) = serving();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let total = move || {
        let job = latest_job(address);
        json!([job["passes"], job["tasks"], job["expects_more_tasks"]])
    };
    let watched = ctx.range(0..4, 4).filter({
        let seen = seen.clone();
        move |_| {
            seen.lock().unwrap().push(total());
            true
        }
    });
    let totals = || {
        let mut totals = std::mem::take(&mut *seen.lock().unwrap());
        totals.dedup();
        json!(totals)
    };

    watched.sort_by(|n| -n).count().unwrap();
    assert_eq!((totals(), total()), (json!([[1, 4, true]]), json!([2, 12, false])));
    watched.take(4).unwrap();
    assert_eq!(totals(), json!([[1, 1, true], [2, 4, false]]));
    watched.first().unwrap();
    assert_eq!((totals(), total()), (json!([[1, 1, true]]), json!([1, 1, false])));
}

#[test]
fn metrics_agree_with_the_summary_of_the_job() {
    let (ctx, address) = serving();
    let _counts = count_by_remainder(&ctx);
    let written = ctx.last_job().unwrap().shuffle_bytes_written;
    let metrics = get(address, "/metrics");
    for line in [
        "# TYPE rdd_tasks_total counter",
        r#"rdd_tasks_total{outcome="succeeded"} 6"#,
        r#"rdd_jobs_total{outcome="succeeded"} 1"#,
        &format!(r#"rdd_shuffle_bytes_total{{direction="written"}} {written}"#),
        "# TYPE rdd_cores gauge",
        "rdd_cores 2",
        "rdd_tasks_running 0",
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in {metrics}");
    }
}

#[test]
fn only_reading_by_a_local_name_is_answered() {
    let (_ctx, address) = serving();
    for (method, path, host, status) in [
        ("GET", "/", "localhost:9999", 200),
        ("GET", "/app.js", "[::1]:4040", 200),
        ("GET", "/api/jobs", "elsewhere.test", 403),
        ("GET", "/metrics", "localhost.elsewhere.test", 403),
        ("POST", "/api/jobs", "localhost", 405),
        ("DELETE", "/api/jobs/0", "localhost", 405),
        ("GET", "/api/jobs/7", "localhost", 404),
        ("GET", "/api/stages/seven", "localhost", 404),
        ("GET", "/../Cargo.toml", "localhost", 404),
    ] {
        let response = request(address, method, path, host);
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{path}: {response}");
    }
    let page = request(address, "GET", "/", "localhost");
    assert!(page.contains("content-security-policy: default-src 'none'; script-src 'self';"));
}

#[test]
fn an_address_that_cannot_be_used_is_an_error() {
    let (_ctx, busy) = serving();
    for (address, advice) in [(busy.to_string(), "another port"), ("yes".into(), "127.0.0.1:4040")]
    {
        let error = Context::builder().ui(&address).build().err().unwrap().to_string();
        assert!(error.contains(&address) && error.contains(advice), "{error}");
    }
}

#[test]
fn a_bare_port_is_on_loopback_and_no_port_is_no_server() {
    let ctx = Context::builder().ui("0").build().unwrap();
    assert!(ctx.ui_address().unwrap().ip().is_loopback());
    assert_eq!(Context::local(1).unwrap().ui_address(), None);
}

#[test]
fn a_stopped_context_frees_its_port() {
    let (ctx, address) = serving();
    ctx.stop();
    wait_until(|| TcpListener::bind(address).is_ok());
}

#[tokio::test]
async fn the_server_stops_with_the_context_even_inside_a_runtime() {
    let (ctx, address) = serving();
    let mut idle = TcpStream::connect(address).unwrap();
    assert_eq!(api(address, "app")["name"], "shop");
    drop(ctx);
    assert_eq!(idle.read(&mut [0]).unwrap_or(0), 0);
    // A process that another test is starting holds a copy of the socket for a moment.
    wait_until(|| TcpListener::bind(address).is_ok());
}

#[test]
fn a_job_knows_its_tasks_from_the_start_and_can_be_cancelled() {
    let (ctx, address) = serving();
    let stuck = ctx.range(0..4, 4).map(|n| {
        wait_until(|| TaskContext::get().unwrap().check_cancelled().is_err());
        (n, n)
    });
    let job = thread::spawn(move || stuck.group_by_key_with(3).count());
    wait_until(|| api(address, "app")["totals"]["running"] == 2);
    assert_eq!(latest_job(address)["tasks"], 4 + 3);
    assert_eq!(latest_job(address)["waiting"][0]["graph"][0]["site"]["operator"], "group_by_key");

    ctx.cancel_all_jobs();
    job.join().unwrap().unwrap_err();
    assert_eq!(latest_job(address)["status"], "cancelled");
    wait_until(|| latest_job(address)["stages"][0]["status"] != "running");
    assert_eq!(latest_job(address)["stages"][0]["status"], "cancelled");
    assert_eq!(api(address, "failures"), json!([]));
    assert!(get(address, "/metrics").contains(r#"rdd_jobs_total{outcome="cancelled"} 1"#));
}

#[test]
fn a_host_can_be_allowed() {
    let allowing = |host| Context::builder().ui("0").ui_allow_hosts([host]).build();
    let ctx = allowing("Host.Docker.Internal").unwrap();
    let metrics = |host| request(ctx.ui_address().unwrap(), "GET", "/metrics", host);
    assert!(metrics("host.docker.internal:4040").starts_with("HTTP/1.1 200"));
    assert!(metrics("elsewhere.test").contains("RDD_UI_ALLOW_HOSTS"));
    assert!(allowing("http://a/").unwrap_err().to_string().contains("no host name"));
}

#[test]
fn a_lingering_page_shows_the_end_its_error_and_what_was_cached() {
    let builder = Context::builder().master("local[2]").ui("0");
    let ctx = builder.ui_linger(Duration::from_secs(3600)).build().unwrap();
    let address = ctx.ui_address().unwrap();
    let numbers = ctx.range(0..1000, 4).cache();
    numbers.count().unwrap();
    ctx.range(0..1, 1).try_map(|_| "x".parse::<u8>()).count().unwrap_err();
    thread::spawn(move || drop((numbers, ctx)));

    wait_until(|| !api(address, "app")["end"].is_null());
    assert!(api(address, "app")["end"]["error"].as_str().unwrap().contains("invalid digit"));
    assert_eq!(api(address, "snapshot")["cache"][0]["cached_partitions"], 4);
}

#[test]
fn a_hot_task_is_named_while_it_runs() {
    let (ctx, address) = serving();
    let gate = Arc::new(Mutex::new(()));
    thread::scope(|scope| {
        let _closed = gate.lock();
        let gate = gate.clone();
        let groups = hot_pairs(&ctx).group_by_key_with(8);
        let stuck = groups.filter(move |(key, _)| *key != 7 || gate.lock().is_ok());
        scope.spawn(move || stuck.count());
        wait_until(|| api(address, "app")["totals"]["succeeded"] == 2 + 7);
        let stage =
            || api(address, &format!("stages/{}", latest_job(address)["stages"][1]["stage"]));
        wait_until(|| stage()["findings"][0]["problem"].to_string().contains("still running"));
        let found = &stage()["findings"][0];
        let problem = found["problem"].as_str().unwrap();
        assert!(found["kind"] == "skew" && problem.contains("The key 7 "), "{problem}");
        assert_eq!(stage()["running"].as_array().unwrap().len(), 1);
    });
}

#[test]
fn a_divided_partition_is_shown_as_such() {
    let (ctx, address) = serving();
    ctx.range(0..10_000, 1).distinct().count().unwrap();
    let stage = api(address, &format!("stages/{}", latest_job(address)["stages"][1]["stage"]));
    let portions = &stage["divided"][0][1];
    assert!(portions.as_u64() > Some(1) && stage["tasks"] == *portions, "{stage}");
    assert_eq!(
        [&stage["slowest"][0]["portion"]["count"], &stage["findings"]],
        [portions, &json!([])]
    );
}

#[cfg(feature = "storage-local")]
#[test]
fn the_figures_of_a_job_are_on_every_page_and_a_refused_save_is_a_failure() {
    let ((ctx, address), folder) = (serving(), tempfile::tempdir().unwrap());
    let name = "the \"even\"\n\\";
    let even = ctx.range(0..1000, 4).filter(|n| n % 2 == 0).set_name(name);
    let save = || even.sort_by(|n| -n).save_as_text_file(folder.path().join("out"));
    save().unwrap();
    let job = latest_job(address);
    assert_eq!([&job["totals"]["records_read"], &job["totals"]["records_written"]], [1000, 500]);
    assert_eq!(
        [&job["operators"][1]["name"], &job["operators"][1]["records"]],
        [&json!(name), &json!(500)]
    );
    let [map, result] = [&job["stages"][0], &job["stages"][2]];
    assert_eq!([&map["graph"][0]["records"], &map["graph"][1]["records"]], [1000, 500]);
    assert_eq!([&map["totals"]["records_read"], &map["totals"]["records_written"]], [1000, 0]);
    assert_eq!([&result["totals"]["records_read"], &result["totals"]["records_written"]], [0, 500]);
    let metrics = get(address, "/metrics");
    for line in [
        "rdd_records_read_total 1000",
        "rdd_records_written_total 500",
        r#"rdd_operator_records_total{operator="the \"even\"\n\\"} 500"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in {metrics}");
    }

    let error = save().unwrap_err().to_string();
    assert_eq!(latest_job(address)["status"], "failed");
    assert!(api(address, "failures")[0]["message"].as_str().unwrap().contains(&error));
}

#[cfg(feature = "cluster")]
fn serving_a_cluster() -> (Context, SocketAddr) {
    let ctx = Context::builder().master("local-cluster[2,1]").ui("127.0.0.1:0").build().unwrap();
    let address = ctx.ui_address().unwrap();
    (ctx, address)
}

#[cfg(feature = "cluster")]
#[test]
fn a_hot_key_that_kills_its_executors_is_named() {
    crate::child::stderr(&mut crate::child::running(|| {
        let (ctx, address) = serving_a_cluster();
        let groups = hot_pairs(&ctx).group_by_key_with(8);
        groups.filter(|(key, _)| *key != 7 || std::process::exit(1)).count().unwrap_err();
        let job = latest_job(address);
        assert!(job["findings"].to_string().contains("failed 4 times. The key 7 "), "{job}");
        assert_eq!(
            [&job["stages"][0]["totals"]["records_read"], &job["totals"]["records_read"]],
            [4000; 2]
        );
        wait_until(|| latest_job(address)["stages"][1]["status"] == "failed");
    }));
}

#[cfg(all(unix, feature = "cluster"))]
#[test]
fn an_executor_that_is_drained_counts_as_retired() {
    crate::child::stderr(&mut crate::child::running(|| {
        let (ctx, address) = serving_a_cluster();
        wait_until(|| ctx.executors().len() == 2);
        let process = ctx.range(0..1, 1).map(|_| std::process::id()).cache();
        let id = process.collect().unwrap()[0].to_string();
        crate::child::stderr(std::process::Command::new("kill").arg(id));
        wait_until(|| get(address, "/metrics").contains("rdd_executors_retired_total 1\n"));
        assert!(get(address, "/metrics").contains("rdd_executors_lost_total 0\n"));
        let cached = &api(address, "cache")[0];
        assert_eq!([&cached["cached_partitions"], &cached["evictions"]], [1, 0]);
        assert_eq!(api(address, "failures"), json!([]));
    }));
}
