//! The Ray launcher, on a stand-in for the Jobs API. `scripts/test ray` has the real one.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Cursor, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{env, fs, io, thread};

use serde_json::{Value, json};

use crate::engine_driver::*;
use crate::support::*;

const TOKEN: &str = "the-token-of-this-cluster";

#[derive(Default)]
struct State {
    packages: BTreeMap<String, Vec<u8>>,
    uploads: usize,
    /// Whether to act as if the executable had been uploaded, which takes a while.
    has_executable: bool,
    refuses_uploads: bool,
    jobs: Vec<Value>,
    status: &'static str,
}

impl State {
    fn answer(&mut self, method: &str, route: &str, body: Vec<u8>) -> (u16, Value) {
        let node = |cpus: f64, state| json!({ "node_ip": "127.0.0.1", "state": state, "resources_total": { "CPU": cpus } });
        match (method, route.strip_prefix("/api/packages/gcs/")) {
            ("PUT", _) if self.refuses_uploads => (413, json!({})),
            ("PUT", Some(name)) => {
                self.uploads += 1;
                self.packages.insert(format!("gcs://{name}"), body);
                (200, json!({}))
            }
            (_, Some(name)) => {
                let has =
                    self.has_executable || self.packages.contains_key(&format!("gcs://{name}"));
                (if has { 200 } else { 404 }, json!({}))
            }
            _ if route.starts_with("/api/v0/nodes") => {
                let nodes = [node(4.0, "ALIVE"), node(4.0, "ALIVE"), node(64.0, "DEAD")];
                (200, json!({ "data": { "result": { "result": nodes } } }))
            }
            _ if route == "/api/jobs/" => {
                self.jobs.push(serde_json::from_slice(&body).unwrap());
                self.status = "PENDING";
                (200, json!({}))
            }
            _ if route.ends_with("/stop") => {
                self.status = "STOPPED";
                (200, json!({ "stopped": true }))
            }
            _ if route.ends_with("/logs") => (200, json!({ "logs": "the job's last words\n" })),
            _ => (200, json!({ "status": self.status, "message": "Ray's own reason" })),
        }
    }
}

struct FakeRay {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    home: Folder,
}

impl FakeRay {
    fn new(state: State) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(state)));
        let shared = state.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|socket| drop(serve(&socket, &shared)));
        });
        Self { address, state, home: Folder::new() }
    }

    fn with_executable() -> Self {
        Self::new(State { has_executable: true, ..State::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn driver(&self) -> Command {
        let mut command = driver(&format!("ray://{}", self.address));
        command.env("RAY_AUTH_TOKEN", TOKEN).env("HOME", &*self.home);
        command
    }

    /// Starts a driver, and waits for its job.
    fn submitted(&self, driver: &mut Command) -> (Running, Value) {
        let earlier = self.state().jobs.len();
        let driver = start(driver);
        wait_until("a job was submitted", || self.state().jobs.len() > earlier);
        (driver, self.state().jobs[earlier].clone())
    }

    fn unzip(&self, package: &Value, name: &str) -> Vec<u8> {
        let zip = self.state().packages[package.as_str().unwrap()].clone();
        let (mut zip, mut file) = (zip::ZipArchive::new(Cursor::new(zip)).unwrap(), Vec::new());
        zip.by_name(name).unwrap().read_to_end(&mut file).unwrap();
        file
    }

    /// The settings and the secret in a job's own package.
    fn context_of(&self, job: &Value) -> (Value, String) {
        let package = &job["runtime_env"]["py_modules"][0];
        let settings = serde_json::from_slice(&self.unzip(package, "rdd_job/settings.json"));
        (settings.unwrap(), String::from_utf8(self.unzip(package, "rdd_job/secret")).unwrap())
    }

    /// Does for one executor what the job's Python does.
    fn start_executor(&self, job: &Value) -> Running {
        let (settings, secret) = self.context_of(job);
        let arguments: Vec<Vec<u8>> =
            serde_json::from_value(settings["arguments"].clone()).unwrap();
        let variables: Vec<(String, String)> =
            serde_json::from_value(settings["variables"].clone()).unwrap();
        let mut executor = Command::new(env::current_exe().unwrap());
        executor.args(arguments.into_iter().map(|bytes| String::from_utf8(bytes).unwrap()));
        executor.envs(variables).env("RDD_SECRET", secret).stdout(Stdio::null());
        start(&mut executor)
    }
}

fn serve(mut socket: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut request = BufReader::new(socket);
    let head: Vec<String> =
        (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    request.read_exact(&mut body)?;
    // A driver may be killed before it has sent anything.
    let words: Vec<&str> = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').collect();
    let (status, answer) = match header("authorization: Bearer ") {
        Some(TOKEN) => state.lock().unwrap().answer(words[0], words[1], body),
        Some(_) => (403, json!({})),
        None => (401, json!({})),
    };
    write!(socket, "HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{answer}")
}

#[test]
fn an_executor_gets_its_arguments_and_the_job_shows_no_secret() {
    be_program_if_asked(|ctx| assert_eq!(ctx.default_parallelism(), 8));
    let ray = FakeRay::with_executable();
    let (driver, job) = ray.submitted(&mut ray.driver());
    let mut executor = ray.start_executor(&job);
    assert_passes(driver);
    assert_eq!(executor.exit_code(), Some(0));
    assert_eq!(ray.state().status, "STOPPED");

    let (settings, secret) = ray.context_of(&job);
    assert_eq!([&settings["executors"], &settings["cores"]], [2, 4]);
    for private in [&secret, STORAGE_KEY, TOKEN] {
        assert!(!format!("{job} {settings}").contains(private));
    }
}

#[test]
fn a_build_is_uploaded_once() {
    be_program_if_asked(|_| {});
    let ray = FakeRay::new(State::default());
    let [first, second] = [(); 2].map(|()| ray.submitted(&mut ray.driver()).1);
    assert_eq!(ray.state().uploads, 3, "the executable, and a small package for each job");
    assert_ne!(first["submission_id"], second["submission_id"]);
    let uploaded = ray.unzip(&second["runtime_env"]["working_dir"], "executor");
    assert!(uploaded == fs::read(env::current_exe().unwrap()).unwrap());
}

#[test]
fn the_token_is_found_where_ray_finds_it() {
    be_program_if_asked(|_| {});
    let ray = FakeRay::with_executable();
    let without = || {
        let mut driver = ray.driver();
        driver.env_remove("RAY_AUTH_TOKEN");
        driver
    };
    assert_mentions(&failure_of(&mut without()), &["wants a token", "RAY_AUTH_TOKEN"]);
    let error = failure_of(without().env("RAY_AUTH_TOKEN", "another-token"));
    assert!(error.contains("refused the token") && !error.contains("another-token"), "{error}");

    fs::create_dir_all(ray.home.join(".ray")).unwrap();
    let (named, default) = (ray.home.join("token"), ray.home.join(".ray/auth_token"));
    fs::write(&named, format!("{TOKEN}\n")).unwrap();
    ray.submitted(without().env("RAY_AUTH_TOKEN_PATH", &named));
    fs::rename(named, default).unwrap();
    ray.submitted(&mut without());
}

#[test]
fn a_refused_upload_says_what_to_do() {
    be_program_if_asked(|_| {});
    let ray = FakeRay::with_executable();
    ray.state().refuses_uploads = true;
    assert_mentions(&failure_of(&mut ray.driver()), &["upload limit", "--release", "listen://"]);
    assert!(ray.state().jobs.is_empty());
}

#[test]
fn without_executors_the_error_has_rays_status_and_log() {
    be_program_if_asked(|_| {});
    let ray = FakeRay::with_executable();
    let error =
        failure_of(ray.driver().envs([("RDD_EXECUTOR_WAIT", "0"), ("RDD_EXECUTOR_CORES", "5")]));
    let status = "is PENDING: Ray's own reason";
    assert_mentions(&error, &[status, "of 5 CPUs", "at most 4 on one node", "last words"]);
    assert_eq!(ray.state().status, "STOPPED");

    let (mut driver, _) = ray.submitted(ray.driver().env("RDD_EXECUTOR_WAIT", "3600"));
    ray.state().status = "FAILED";
    assert_eq!(driver.exit_code(), Some(1));
    assert_mentions(&driver.errors(), &["the Ray job has ended", "is FAILED", "last words"]);
}

#[test]
fn another_port_than_the_dashboards_gets_advice() {
    be_program_if_asked(|_| {});
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let master = format!("ray://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    let error = failure_of(driver(&master).env("RAY_AUTH_TOKEN", TOKEN));
    assert_mentions(&error, &["asking Ray", "dashboard", "8265"]);
}
