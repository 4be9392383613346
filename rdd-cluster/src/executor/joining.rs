//! Reaches the driver, and sets the executor up as it says.

use std::fs::File;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rdd_core::engine::{Worker, WorkerConfig, close_scratch, default_memory, executable_id};
use rdd_core::plumbing::settings;
use rdd_core::{Error, Result, Scratch};
use rdd_scheduler::TaskPool;
use tokio::runtime::Handle;
use tonic::Status;

use super::JOINED;
use super::tasks::Tasks;
use super::ticket::{Origin, Ticket};
use super::unpack::SameBuild;
use crate::net::Address;
use crate::net::answer::answer;
use crate::net::fetcher::Fetcher;
use crate::net::grpc::{self, Client, Inbox, MAX_WINDOW, Method, Replies, Service};
use crate::net::handshake::{Failure, Gate, Trusted};
use crate::net::link::{Link, Outbox};
use crate::protocol::{Profile, Setup, encode};
use crate::variables;

const REDIAL_PAUSE: Duration = Duration::from_millis(250);
/// Bytes on their way to an executor's tasks take at most this part of its budget.
const IN_FLIGHT_SHARE: u64 = 8;
const MAX_IN_FLIGHT_PER_TASK: u64 = 48 << 20;

/// An executor that the driver has taken on.
pub struct JoinedExecutor {
    pub link: Link,
    pub tasks: Tasks,
    pub scratch: Scratch,
    pub timeout: Duration,
    pub grace: Duration,
}

/// `None` if the driver is gone.
pub async fn join(ticket: &Ticket, gate: &Arc<Gate>) -> Result<Option<JoinedExecutor>> {
    let build = executable_id()?;
    let has_started = ticket.origin != Origin::Independent;
    let connection = match dial(ticket, gate, has_started).await {
        Err(Failure::NobodyListens) if has_started => return Ok(None),
        connection => connection.map_err(|failure| Error::from(failure).context("connecting"))?,
    };
    let local = connection.local.ip();
    let (outbox, chunks) = Outbox::new();
    outbox.send(Bytes::copy_from_slice(&build));
    let inbox =
        Client::new(connection, MAX_WINDOW, None).await?.call(Method::Control, chunks).await?;
    let mut link = Link { inbox, outbox };
    let driver = match SameBuild::check(&link.receive().await?, &build) {
        Ok(driver) => driver,
        Err(error) => return fail_once_heard(link, error).await,
    };
    let setup: Setup = rdd_codec::from_slice(&link.receive().await?)?;

    let root = ticket.own.scratch_dir.as_deref().or(setup.scratch_dir.as_deref());
    let scratch = Scratch::new(root);
    match set_up(ticket, gate, driver, &setup, local, &scratch, link.outbox.clone()) {
        Ok((tasks, profile)) => {
            if ticket.origin == Origin::Child {
                // Not through `Stdout`, whose lock the thread that called `build()` may hold.
                File::from(io::stdout().as_fd().try_clone_to_owned()?).write_all(JOINED)?;
            }
            link.outbox.send(encode(&Ok::<_, Error>(profile))?);
            Ok(Some(JoinedExecutor {
                link,
                tasks,
                scratch,
                timeout: setup.timeout,
                grace: setup.grace,
            }))
        }
        Err(error) => {
            close_scratch(&scratch);
            link.outbox.send(encode(&Err::<Profile, _>(&error))?);
            fail_once_heard(link, error).await
        }
    }
}

/// Waits until the driver hangs up, which it does when it has read why this executor cannot join.
async fn fail_once_heard<T>(mut link: Link, error: Error) -> Result<T> {
    let _ = link.receive().await;
    Err(error)
}

/// Tries until the ticket's time is up. If the driver `has_started`, a closed port is final.
pub async fn dial(ticket: &Ticket, gate: &Gate, has_started: bool) -> Result<Trusted, Failure> {
    let start = Instant::now();
    loop {
        let connection = gate.connect(&ticket.driver).await;
        let may_pass = match connection {
            Ok(_) | Err(Failure::WrongSecret) => false,
            Err(Failure::NobodyListens) => !has_started,
            Err(Failure::Other(_)) => true,
        };
        if !may_pass || start.elapsed() > ticket.wait {
            return connection;
        }
        tokio::time::sleep(REDIAL_PAUSE).await;
    }
}

fn set_up(
    ticket: &Ticket,
    gate: &Arc<Gate>,
    driver: SameBuild,
    setup: &Setup,
    local: IpAddr,
    scratch: &Scratch,
    outbox: Outbox,
) -> Result<(Tasks, Profile)> {
    let all_cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let cores = ticket.own.cores.or(setup.cores).unwrap_or_else(all_cores);
    let memory = match ticket.own.memory.or(setup.memory) {
        Some(memory) => memory,
        None => settings::bytes(variables::MEMORY)?.unwrap_or_else(default_memory),
    };
    let in_flight = (memory / IN_FLIGHT_SHARE / cores as u64).min(MAX_IN_FLIGHT_PER_TASK);
    let fetcher = Fetcher::new(
        Handle::current(),
        gate.clone(),
        ticket.driver.clone(),
        setup.timeout,
        in_flight,
    );
    let fetcher = Arc::new(fetcher);
    let worker = Worker::new(WorkerConfig {
        executor: setup.executor,
        threads: cores,
        memory,
        scratch: scratch.clone(),
        backends: driver.backends(&setup.backends)?,
        remote: fetcher.clone(),
        is_remote: true,
    })?;

    // The interface that reaches the driver is the best guess for reaching the other executors.
    let (listener, address) = match &ticket.own.address {
        Some(chosen) => chosen.listen_as_advertised()?,
        None => Address::any_port(local).listen()?,
    };
    grpc::serve(listener, gate.clone(), setup.timeout, Arc::new(Blocks(worker.clone())))?;
    let host = sysinfo::System::host_name().unwrap_or_else(|_| address.host.clone());
    let profile = Profile { name: ticket.own.name.clone(), host, cores, memory, address };
    Ok((Tasks::new(driver, TaskPool::new(worker, cores)?, fetcher, outbox), profile))
}

/// Serves map outputs and cached partitions to other executors.
struct Blocks(Worker);

impl Service for Blocks {
    fn call(self: Arc<Self>, method: Method, _: SocketAddr, inbox: Inbox) -> Replies {
        match method {
            Method::Fetch => answer(inbox, move |request| self.0.serve(&request)),
            Method::Control => {
                stream::iter([Err(Status::unimplemented("that is an executor, not a driver"))])
                    .boxed()
            }
        }
    }
}
