//! Temporary keys, from each of AWS's sources, on executors that have no source of their own.
//!
//! One loopback proxy stands in for the store and for every service that hands out keys.

use std::collections::HashSet;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use rdd::Result;
use rdd::cluster::{Deployment, ExecutorSpec, Launcher};
use rdd::prelude::*;

use crate::minio::Bucket;
use crate::proxy::{self, Fault};
use crate::s3::run_with;

/// What the keys are said to last. MinIO itself takes them for longer.
const LIFETIME: Duration = Duration::from_secs(2);
/// Set in the driver and its executor.
const OUTPUT: &str = "CHILD_WRITES_TO";

/// Starts one executor with none of the driver's variables.
struct Bare;
struct Process(Child);

impl Launcher for Bare {
    fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
        let mut command = Command::new(spec.executable());
        command.args(spec.arguments()).env_clear().envs(spec.variables().to_vec());
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command.env(OUTPUT, "").env("RDD_SECRET", spec.secret().expose());
        Ok(Box::new(Process(command.stdout(std::process::Stdio::null()).spawn()?)))
    }
}

impl Deployment for Process {
    fn maintain(&mut self) -> Result<()> {
        self.0.try_wait()?.map_or(Ok(()), |status| Err(rdd::Error::other(status.to_string())))
    }

    fn report(&mut self) -> String {
        String::new()
    }

    fn stop(mut self: Box<Self>) -> Result<()> {
        Ok(self.0.kill().and_then(|()| self.0.wait()).map(drop)?)
    }
}

/// One task that outlives its keys.
fn run_long_job(output: &str) {
    let ctx = Context::builder().launcher(Bare).max_task_attempts(1).build().unwrap();
    let input = format!("{output}-input");
    ctx.stores().get(&input).unwrap().put(&input, b"0", rdd::storage::Durability::Process).unwrap();
    let slow = ctx.text_file(input).unwrap().map(|line| {
        thread::sleep(LIFETIME);
        line
    });
    slow.save_as_text_file(output).unwrap();
}

fn output_of(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap().trim().to_owned()
}

/// New keys from MinIO, under AWS's names for their parts.
fn issue(bucket: &Bucket) -> [(&'static str, String); 4] {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:sts"]);
    curl.args(["--user", &format!("{}:{}", bucket.key_id, bucket.secret_key)]);
    curl.args(["--data", "Action=AssumeRole&Version=2011-06-15", &format!("{}/", bucket.endpoint)]);
    let xml = output_of(&mut curl);
    let [id, secret, token] = ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|name| {
        let rest = xml.split_once(&format!("<{name}>")).unwrap_or_else(|| panic!("{xml}")).1;
        (name, rest.split_once('<').unwrap().0.to_owned())
    });
    let end = format!("{} seconds", LIFETIME.as_secs());
    let end = output_of(Command::new("date").args(["-u", "+%FT%TZ", "-d", &end]));
    [id, secret, token, ("Expiration", end)]
}

/// What the services that hand out keys answer, if the request is for one of them.
fn service(bucket: &Bucket, line: &str) -> Option<String> {
    let json = |token_name| {
        let mut keys = serde_json::json!({ "Version": 1, "Code": "Success" });
        for (name, value) in issue(bucket) {
            keys[if name == "SessionToken" { token_name } else { name }] = value.into();
        }
        keys.to_string()
    };
    Some(match line.split(' ').nth(1)? {
        "/process" => json("SessionToken"),
        "/container" | "/latest/meta-data/iam/security-credentials/role" => json("Token"),
        "/latest/api/token" | "/latest/meta-data/iam/security-credentials/" => "role".to_owned(),
        "/latest/meta-data/placement/region" => "us-east-1".to_owned(),
        "/" => {
            let keys = issue(bucket).map(|(name, value)| format!("<{name}>{value}</{name}>"));
            let call = "AssumeRoleWithWebIdentity";
            let result = format!("<Credentials>{}</Credentials>", keys.concat());
            format!("<{call}Response><{call}Result>{result}</{call}Result></{call}Response>")
        }
        _ => return None,
    })
}

/// `configure` is told the proxy's URL and a folder, and gives the driver's variables.
fn assert_renewed(configure: impl FnOnce(&str, &str) -> Vec<(&'static str, String)>) {
    if let Ok(output) = env::var(OUTPUT) {
        return run_long_job(&output);
    }
    let bucket = Arc::new(Bucket::new());
    let signers = Arc::new(Mutex::new(Vec::new()));
    let (served, seen) = (bucket.clone(), signers.clone());
    let url = proxy::start_reading_headers(&bucket.endpoint, move |_, head| {
        if let Some(answer) = service(&served, &head[0]) {
            return Fault::Answer(200, answer);
        }
        let signer = head.iter().find_map(|line| line.split_once("Credential=")?.1.split_once('/'));
        seen.lock().unwrap().push((head[0].clone(), signer.unwrap().0.to_owned()));
        Fault::None
    });
    let folder = tempfile::tempdir().unwrap();
    let mut variables = configure(&url, folder.path().to_str().unwrap());
    variables.extend([
        (OUTPUT, bucket.url("out")),
        ("HOME", folder.path().display().to_string()),
        ("PATH", env::var("PATH").unwrap()),
        ("RDD_S3_TIMEOUT", "60".into()),
        ("AWS_METADATA_ENDPOINT", url.clone()),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", url),
    ]);
    run_with(&Vec::from_iter(variables.iter().map(|(name, value)| (*name, &**value))));

    // The task reads its input before it sleeps, and puts its part afterwards.
    let signers = signers.lock().unwrap();
    let is_input = |line: &str| line.starts_with("GET") && line.contains("/out-input ");
    let start = signers.iter().position(|(line, _)| is_input(line)).unwrap();
    let early: HashSet<_> = signers[..=start].iter().map(|(_, key)| key).collect();
    let part = signers.iter().find(|(line, _)| line.starts_with("PUT") && line.contains("/part-"));
    assert!(!early.contains(&part.unwrap().1), "{signers:?}");
    let saved = crate::s3::context(bucket.storage()).text_file(bucket.url("out")).unwrap();
    assert_eq!(saved.collect().unwrap(), ["0"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_profile_gives_keys_and_an_endpoint() {
    assert_renewed(|url, home| {
        let process = format!("credential_process = curl --silent {url}/process");
        fs::create_dir(format!("{home}/.aws")).unwrap();
        let profile = format!("[profile lab]\n{process}\nendpoint_url = {url}\n");
        fs::write(format!("{home}/.aws/config"), profile).unwrap();
        // Should the profile's endpoint be ignored, the request goes nowhere but here.
        let fence = [("HTTPS_PROXY", url.to_owned())];
        [("AWS_PROFILE", "lab".to_owned())].into_iter().chain(fence).collect()
    });
}

#[test]
#[ignore = "needs MinIO"]
fn a_web_identity_is_exchanged_on_the_driver() {
    assert_renewed(|url, home| {
        fs::write(format!("{home}/token"), "a token").unwrap();
        vec![
            ("AWS_ENDPOINT_URL", url.to_owned()),
            ("AWS_ENDPOINT_URL_STS", url.to_owned()),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", format!("{home}/token")),
            ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/job".to_owned()),
        ]
    });
}

#[test]
#[ignore = "needs MinIO"]
fn a_containers_service_is_asked_by_the_driver() {
    assert_renewed(|url, _| {
        vec![
            ("AWS_ENDPOINT_URL", url.to_owned()),
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{url}/container")),
            ("RDD_S3_INSTANCE_ROLE", "true".to_owned()),
        ]
    });
}

#[test]
#[ignore = "needs MinIO"]
fn a_machines_service_is_asked_by_the_driver() {
    assert_renewed(|url, _| {
        vec![("AWS_ENDPOINT_URL", url.to_owned()), ("RDD_S3_INSTANCE_ROLE", "true".to_owned())]
    });
}
