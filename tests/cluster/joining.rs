//! Who may join a driver: `listen://`, secrets, builds and broken networks.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use rand::{RngExt, SeedableRng};
use rdd::ContextBuilder;
use rdd::prelude::*;

use crate::support::*;

const SECRET: &str = "a secret that only this test knows";

/// A free port on a loopback address that no other test uses. In a test's executor, which must
/// not start executors of its own, this serves tasks instead.
pub fn own_address() -> SocketAddr {
    if env::var_os("RDD_JOIN").is_some() {
        Context::from_env().unwrap();
    }
    let [.., high, low] = process::id().to_be_bytes();
    let ip = Ipv4Addr::new(127, high | 1, low, 1 + (unique_number() % 250) as u8);
    // It does not listen, or a process that another test is just starting would block the port.
    let probe = tokio::net::TcpSocket::new_v4().unwrap();
    probe.set_reuseaddr(true).unwrap();
    probe.bind((ip, 0).into()).unwrap();
    probe.local_addr().unwrap()
}

pub fn listening_on(address: SocketAddr) -> ContextBuilder {
    Context::builder().master(&format!("listen://{address}")).secret(SECRET)
}

fn executor_from(executable: &Path, driver: SocketAddr) -> Command {
    let mut command = this_test_in(Command::new(executable));
    command.env("RDD_JOIN", driver.to_string()).env("RDD_SECRET", SECRET).env_remove("RDD_MASTER");
    command.env("RDD_EXECUTOR_CORES", "1").stderr(Stdio::piped());
    command
}

pub fn executor(driver: SocketAddr) -> Command {
    executor_from(&env::current_exe().unwrap(), driver)
}

#[test]
fn work_begins_with_the_first_executor_and_spreads_to_later_ones() {
    let (address, log, folder) = (own_address(), Arc::<Log>::default(), Folder::new());
    let mut early = start(&mut executor(address));
    let ctx = listening_on(address).listener(log.clone()).build().unwrap();
    assert_eq!(processes(&ctx, 2), [early.0.id(); 2]);

    fs::create_dir(&*folder).unwrap();
    fs::write(folder.join("secret"), format!("{SECRET}\n")).unwrap();
    let mut late = executor(address);
    late.env_remove("RDD_SECRET").env("RDD_SECRET_FILE", folder.join("secret"));
    let mut late = start(late.env("RDD_EXECUTOR_MEMORY", "80MiB"));
    wait_until("both have joined", || log.joined().len() == 2);
    assert_eq!(log.joined()[1].memory, 80 << 20);
    assert_eq!(distinct(processes(&ctx, 4)), sorted(vec![early.0.id(), late.0.id()]));
    assert_programs_inherit_no_secret(&ctx);
    assert_shuffles(&ctx);

    drop(ctx);
    assert_eq!((early.exit_code(), late.exit_code()), (Some(0), Some(0)));
}

#[test]
fn an_executor_that_comes_after_its_drivers_end_says_so() {
    let mut late = start(executor(own_address()).env("RDD_DRIVER_STARTED", "true"));
    assert_eq!(late.exit_code(), Some(0));
    assert_mentions(&late.errors(), &["nothing listens", "the driver has ended"]);
}

#[test]
fn a_driver_without_executors_says_how_to_start_them() {
    let address = own_address();
    let error = listening_on(address).executor_wait(Duration::ZERO).build().err().unwrap();
    assert_mentions(&error, &["no executor arrived", "RDD_EXECUTOR_WAIT", "RDD_JOIN"]);
    let error = listening_on(address).secret("guessable").build().err().unwrap();
    assert_mentions(&error, &["shorter than 16"]);
}

#[test]
fn jobs_fail_while_no_executor_is_left_and_work_again_when_one_joins() {
    let (address, log) = (own_address(), Arc::<Log>::default());
    let first = start(&mut executor(address));
    let builder = listening_on(address).executor_wait(2 * SHORT_TIMEOUT).listener(log.clone());
    let ctx = builder.build().unwrap();
    drop(first);
    assert_mentions(&ctx.range(0..4, 2).count().unwrap_err(), &["all executors were lost"]);

    let _second = start(&mut executor(address));
    wait_until("the second has joined", || log.joined().len() == 2);
    assert_shuffles(&ctx);
}

#[test]
fn an_executor_with_a_wrong_secret_is_refused() {
    let (address, log) = (own_address(), Arc::<Log>::default());
    let _member = start(&mut executor(address));
    let ctx = listening_on(address).listener(log.clone()).build().unwrap();
    let mut stranger = start(executor(address).env("RDD_SECRET", "another secret, long enough"));

    assert_eq!(stranger.exit_code(), Some(1));
    let errors = stranger.errors();
    assert_mentions(&errors, &["different secret"]);
    assert!(!errors.contains("long enough"));
    assert_eq!(log.joined().len(), 1);
    assert_shuffles(&ctx);
}

#[test]
fn an_executor_of_another_build_is_refused_with_a_message_on_both_sides() {
    let (address, log, folder) = (own_address(), Arc::<Log>::default(), Folder::new());
    let _member = start(&mut executor(address));
    let _ctx = listening_on(address).listener(log.clone()).build().unwrap();
    // By another process: a file that any thread of this one has open for writing cannot be run.
    let script = r#"mkdir "$1" && cp "$0" "$1/other" && echo >> "$1/other""#;
    let mut copy = Command::new("sh");
    copy.args(["-c", script]).arg(env::current_exe().unwrap()).arg(&*folder);
    assert!(copy.status().unwrap().success());
    let mut other = start(&mut executor_from(&folder.join("other"), address));

    assert_eq!(other.exit_code(), Some(1));
    assert_mentions(&other.errors(), &["another build"]);
    let warnings = || {
        log.select(|event| match event {
            rdd::events::Event::Warning(warning) => Some(warning.clone()),
            _ => None,
        })
    };
    wait_until("the driver has warned", || !warnings().is_empty());
    assert_mentions(&warnings()[0], &["another build"]);
    assert_eq!(log.joined().len(), 1);
}

#[test]
fn garbage_and_idle_connections_on_each_port_get_nothing_and_harm_nothing() {
    let (driver, blocks, log) = (own_address(), own_address(), Arc::<Log>::default());
    let _first = start(executor(driver).env("RDD_EXECUTOR_ADDRESS", blocks.to_string()));
    let _second = start(&mut executor(driver));
    let ctx = listening_on(driver).listener(log.clone()).build().unwrap();
    wait_until("both have joined", || log.joined().len() == 2);

    let mut random = rand_pcg::Pcg64::seed_from_u64(3);
    let mut garbage =
        vec![b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".repeat(8), b"GET / HTTP/1.1\r\n\r\n".into()];
    garbage.extend(
        [0, 1, 95, 96, 97, 100_000].map(|size| (0..size).map(|_| random.random()).collect()),
    );
    let _idle = [driver, blocks].map(|port| TcpStream::connect(port).unwrap());
    for port in [driver, blocks] {
        for bytes in &garbage {
            let (mut socket, mut reply) = (TcpStream::connect(port).unwrap(), Vec::new());
            // The server may hang up at any point.
            let _ = socket.write_all(bytes).and_then(|()| socket.shutdown(Shutdown::Write));
            let _ = socket.read_to_end(&mut reply);
            assert!(reply.len() <= 41, "more than a challenge and a refusal: {reply:?}");
        }
    }
    assert_shuffles(&ctx);
    assert_eq!((log.joined().len(), log.losses().len()), (2, 0));
}

/// Stands between an executor and its driver, like a network.
#[derive(Default)]
struct Relay {
    is_cut: AtomicBool,
    seen: Mutex<Vec<u8>>,
}

impl Relay {
    fn start(from: SocketAddr, to: SocketAddr) -> Arc<Self> {
        let (relay, listener) = (Arc::<Self>::default(), TcpListener::bind(from).unwrap());
        let shared = relay.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(to) else {
                    continue;
                };
                shared.clone().copy(near.try_clone().unwrap(), far.try_clone().unwrap());
                shared.clone().copy(far, near);
            }
        });
        relay
    }

    fn copy(self: Arc<Self>, mut from: TcpStream, mut to: TcpStream) {
        thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(size @ 1..) = from.read(&mut buffer) {
                wait_until("the network is back", || !self.is_cut.load(Ordering::Relaxed));
                self.seen.lock().unwrap().extend(&buffer[..size]);
                let _ = to.write_all(&buffer[..size]);
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}

#[test]
fn a_connection_that_is_not_direct_is_encrypted() {
    const TEXT: &str = "for nobody in between";
    let (driver, near) = (own_address(), own_address());
    let relay = Relay::start(near, driver);
    let _executor = start(&mut executor(near));
    let ctx = listening_on(driver).build().unwrap();
    assert_eq!(ctx.parallelize([TEXT.to_owned()], 1).collect().unwrap(), [TEXT]);

    let seen = String::from_utf8_lossy(&relay.seen.lock().unwrap()).into_owned();
    assert!(seen.len() > 1000);
    assert!([TEXT, SECRET, "HTTP/2"].iter().all(|plain| !seen.contains(plain)));
}

#[test]
fn an_executor_that_was_cut_off_rejoins_with_a_new_id_and_empty_state() {
    let (driver, near, log) = (own_address(), own_address(), Arc::<Log>::default());
    let (relay, scratch) = (Relay::start(near, driver), Folder::new());
    let executor = start(executor(near).env("RDD_SCRATCH_DIR", &*scratch));
    let builder = listening_on(driver).executor_timeout(SHORT_TIMEOUT).listener(log.clone());
    let ctx = builder.build().unwrap();
    let on_disk = ctx.range(0..100, 2).persist(StorageLevel::DiskOnly);
    assert_eq!(on_disk.sum().unwrap(), 4950);
    assert!(!scratch.is_empty());

    relay.is_cut.store(true, Ordering::Relaxed);
    wait_until("both ends have given up", || log.losses().len() == 1 && scratch.is_empty());
    relay.is_cut.store(false, Ordering::Relaxed);

    assert_eq!(on_disk.sum().unwrap(), 4950);
    assert_eq!(processes(&ctx, 1), [executor.0.id()]);
    assert_programs_inherit_no_secret(&ctx);
    assert_mentions(&log.losses()[0], &["no heartbeat"]);
    assert_ne!(log.joined()[0].executor, log.joined()[1].executor);
}
