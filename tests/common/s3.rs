//! Buckets on the MinIO server that `scripts/test` starts.
//!
//! Mark a test that uses one with `#[ignore = "needs MinIO"]`. The script finds it by those words.

use std::env;
use std::process::Command;
use std::time::Duration;

use rdd::storage::S3Storage;

/// A new, empty bucket. It goes with the server.
pub struct Bucket {
    pub name: String,
    pub endpoint: String,
    pub key_id: String,
    pub secret_key: String,
}

impl Bucket {
    pub fn new() -> Self {
        Self::ending("")
    }

    /// As [`new`](Self::new), with this at the end of its name.
    pub fn ending(suffix: &str) -> Self {
        let endpoint = env::var("RDD_TEST_S3_ENDPOINT")
            .expect("this test needs the MinIO server that `scripts/test` starts");
        let unique = tempfile::Builder::new().prefix("test-").rand_bytes(12).tempfile().unwrap();
        let bucket = Self {
            name: unique.path().file_name().unwrap().to_str().unwrap().to_lowercase() + suffix,
            endpoint,
            key_id: env::var("RDD_TEST_S3_KEY_ID").unwrap(),
            secret_key: env::var("RDD_TEST_S3_SECRET_KEY").unwrap(),
        };
        bucket.request("PUT", "");
        bucket
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    /// Patient, since the server shares a few cores with all the tests.
    pub fn storage(&self) -> S3Storage {
        S3Storage::new()
            .timeout(Duration::from_secs(60))
            .endpoint(&self.endpoint)
            .credentials(&self.key_id, &self.secret_key)
    }

    /// What a child process needs to reach the bucket.
    pub fn variables(&self) -> [(&str, &str); 3] {
        [
            ("AWS_ENDPOINT_URL", &self.endpoint),
            ("AWS_ACCESS_KEY_ID", &self.key_id),
            ("AWS_SECRET_ACCESS_KEY", &self.secret_key),
        ]
    }

    /// Sends a request without a body, past our own client. `rest` follows the bucket's name.
    pub fn request(&self, method: &str, rest: &str) -> String {
        let output = Command::new("curl")
            .args(["--silent", "--show-error", "--fail-with-body", "--noproxy", "*"])
            .args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--header", "Content-Length: 0"])
            .args(["--user", &format!("{}:{}", self.key_id, self.secret_key)])
            .args(["--request", method, &format!("{}/{}{rest}", self.endpoint, self.name)])
            .output()
            .expect("the S3 tests need curl");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}
