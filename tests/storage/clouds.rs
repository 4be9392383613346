//! The stores for Azure and Google. `scripts/test azure` starts Azurite, and runs the tests on it.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rdd::prelude::*;
use rdd::storage::{Azure, Google, conformance};

use crate::common::{processes, threads};
use crate::files::{assert_every_format_round_trips, assert_fails};
use crate::proxy::{self, Fault};
use crate::s3::run_with;
use crate::tables::assert_tables_work;

fn azurite() -> [(&'static str, String); 1] {
    let connection = std::env::var("RDD_TEST_AZURE").expect("run this with `scripts/test azure`");
    [("AZURE_STORAGE_CONNECTION_STRING", connection)]
}

#[test]
#[ignore = "needs Azurite"]
fn the_azure_store_conforms() {
    conformance::check(&Azure::with(azurite()), "az://tests/suite").unwrap();
}

#[test]
#[ignore = "needs Azurite"]
fn azure_serves_every_format_and_every_kind_of_write_across_processes() {
    let ctx = processes().storage("abfss://", Azure::with(azurite())).build().unwrap();
    let container = "abfss://tests@rdd.dfs.core.windows.net";
    assert_every_format_round_trips(&ctx, &format!("{container}/all"));
    assert_tables_work(&ctx, &format!("{container}/tables"));
}

#[test]
fn a_misspelt_switch_is_an_error() {
    if let Ok(name) = std::env::var("CHILD_HAS_MISSPELT") {
        return assert_fails(threads().build(), &[&name, "true or false"]);
    }
    for name in ["RDD_GCS_INSTANCE_ROLE", "RDD_GCS_SINGLE_WRITER", "RDD_AZURE_INSTANCE_ROLE"] {
        run_with(&[(name, "ture"), ("CHILD_HAS_MISSPELT", name)]);
    }
}

#[test]
fn without_credentials_neither_cloud_is_asked_anything() {
    if std::env::var("CHILD_HAS_NO_KEYS").is_ok() {
        let ctx = threads().build().unwrap();
        assert_fails(
            ctx.text_file("gs://b/f"),
            &["GOOGLE_APPLICATION_CREDENTIALS", "RDD_GCS_INSTANCE_ROLE"],
        );
        return assert_fails(
            ctx.text_file("az://c/f"),
            &["AZURE_STORAGE_KEY", "RDD_AZURE_INSTANCE_ROLE"],
        );
    }
    // Stands in for the stores and for their metadata services.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = server.local_addr().unwrap().to_string();
    let url = format!("http://{host}");
    let urls = ["GOOGLE_BASE_URL", "AZURE_STORAGE_ENDPOINT", "IDENTITY_ENDPOINT"]
        .map(|name| (name, &*url));
    let hosts =
        ["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"].map(|name| (name, &*host));
    run_with(
        &[&urls[..], &hosts, &[("AZURE_STORAGE_ACCOUNT", "a"), ("CHILD_HAS_NO_KEYS", "1")]]
            .concat(),
    );
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

/// No emulator here speaks the XML interface that Google's client uses, so this asks a mock.
#[test]
fn executors_read_from_google_with_the_drivers_token() {
    let tokens = Arc::new(Mutex::new(Vec::new()));
    let seen = tokens.clone();
    let url = proxy::start_reading_headers("", move |_, head| {
        let token = head.iter().find_map(|line| line.strip_prefix("authorization: "));
        seen.lock().unwrap().push(token.map(str::to_owned));
        Fault::Answer(404, String::new())
    });
    let store = Google::with([("GOOGLE_BASE_URL", &*url), ("GOOGLE_BEARER_TOKEN", "lent")]);
    let ctx = processes().storage("gs://", store).build().unwrap();
    let looks = ctx.range(0..1, 1).try_map(|_| {
        let store = TaskContext::get().unwrap().stores().get("gs://b/f")?;
        store.head("gs://b/f").map(|found| found.is_some())
    });
    assert_eq!(looks.collect().unwrap(), [false]);
    assert_eq!(*tokens.lock().unwrap(), [Some("Bearer lent".to_owned())]);
}
