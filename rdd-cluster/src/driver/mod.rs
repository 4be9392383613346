//! The driver's side of a cluster.
//!
//! Three kinds of thread share the work. The network threads run a [`session`] for each executor
//! and never wait for anything else. The thread of [`events`] calls the scheduler, and with it
//! users' listeners. The [`supervisor`] calls the launcher, and owns the other two.

mod arguments;
mod children;
mod events;
mod listen;
mod notice;
mod roster;
mod session;
mod spec;
mod supervisor;

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use rdd_core::engine::{Runner, Services};
use rdd_core::{Error, Result};
use rdd_scheduler::{Policy, Scheduler};

use self::listen::NoLauncher;
use self::notice::Notice;
use self::roster::{Roster, RosterWorkers};
use self::session::Sessions;
use self::supervisor::{Expectation, LiveCluster, Supervisor};
use crate::config::{Config, ExecutorSource, Options};
use crate::net::handshake::Gate;
use crate::net::{self, Address, grpc};
use crate::secret;
use crate::variables::{DRIVER_ADDRESS, EXECUTORS};

/// Starts a cluster, and returns when it can run tasks.
pub fn start(
    services: Arc<Services>,
    policy: Policy,
    source: ExecutorSource,
    options: Options,
) -> Result<Box<dyn Runner>> {
    let config = Config::new(options, &source)?;
    // Only this thread knows which test it belongs to.
    let arguments = match source {
        ExecutorSource::Listen(_) => Vec::new(),
        _ => arguments::for_executors(),
    };
    let (notices, inbox) = mpsc::channel();
    let (started, outcome) = mpsc::channel();
    let to_supervisor = notices.clone();
    let thread = thread::Builder::new().name("rdd-supervisor".into()).spawn(move || {
        let ready = set_up(services, policy, source, config, arguments, to_supervisor, inbox);
        let ready = ready.and_then(|(mut supervisor, scheduler)| {
            supervisor.await_executors()?;
            Ok((supervisor, scheduler))
        });
        match ready {
            Ok((supervisor, scheduler)) => {
                let _ = started.send(Ok(scheduler));
                supervisor.run();
            }
            Err(error) => drop(started.send(Err(error))),
        }
    })?;
    let supervisor = SupervisorThread { notices, thread: Some(thread) };
    let scheduler = outcome.recv().map_err(|_| Error::other("the launcher panicked"))??;
    Ok(Box::new(scheduler.owning(supervisor)))
}

/// Starts the network, the executors and the scheduler. It runs on the supervisor's thread.
fn set_up(
    services: Arc<Services>,
    mut policy: Policy,
    source: ExecutorSource,
    config: Config,
    arguments: Vec<OsString>,
    notices: mpsc::Sender<Notice>,
    inbox: mpsc::Receiver<Notice>,
) -> Result<(Supervisor, Scheduler)> {
    policy.elasticity = config.elasticity;
    let (listener, address) = listen(&source, &config)?;
    let build = rdd_core::engine::executable_id()?;
    let (events, reported) = mpsc::channel();
    let sessions =
        Arc::new(Sessions::new(services.clone(), &config, build, events.clone(), notices.clone())?);
    let runtime = net::runtime()?;
    let gate = Arc::new(Gate::new(&config.secret)?);
    runtime.block_on(async { grpc::serve(listener, gate, config.timeout, sessions.clone()) })?;

    let (awaited, can_resize) = match &source {
        ExecutorSource::Children { .. } => (config.first_executors(), true),
        ExecutorSource::Listen(_) => (None, false),
        ExecutorSource::Launcher(launcher) => (None, launcher.can_resize()),
    };
    if config.elasticity.is_some() && !can_resize {
        let problem = "this master cannot change the number of executors while it runs";
        let advice = format!("set {EXECUTORS} to one number, not to a range");
        return Err(Error::invalid_input(problem).advice(advice));
    }
    let spec = spec::new(&config, &address, secret::hex(&build), arguments)?;
    let deployment = match &source {
        ExecutorSource::Children { .. } => children::launch(&spec, &address, &config),
        ExecutorSource::Listen(_) => Ok(Box::new(NoLauncher { port: address.port }) as _),
        ExecutorSource::Launcher(launcher) => launcher.launch(&spec),
    };
    let deployment = deployment.map_err(|error| error.context("starting executors"))?;
    let asked_for = config.executors.unwrap_or(0).saturating_mul(config.cores.unwrap_or(1));
    let expected_cores = deployment.total_cores().unwrap_or(asked_for);
    let expected = Expectation { address, wait: config.wait, executors: awaited.unwrap_or(1) };
    let cluster = LiveCluster { deployment, sessions, runtime };
    let supervisor = Supervisor::new(cluster, expected, inbox, services.clone(), events);

    // Last, as it needs the launcher's number of cores. The events of early executors wait.
    let scheduler = Scheduler::new(services.clone(), policy, expected_cores, |dispatcher| {
        let roster = Arc::new(Roster::default());
        events::start(reported, roster.clone(), dispatcher.clone(), notices.clone())?;
        Ok(RosterWorkers::new(roster, services, dispatcher, notices))
    })?;
    Ok((supervisor, scheduler))
}

/// The driver's socket, and the address that executors are told to dial.
fn listen(source: &ExecutorSource, config: &Config) -> Result<(TcpListener, Address)> {
    let engine = match (source, &config.driver_address) {
        (ExecutorSource::Children { .. }, _) => None,
        (ExecutorSource::Listen(address), _) => {
            let address = Address::parse(address)?;
            if address.port == 0 {
                return Err(Error::invalid_input("executors need to know the driver's port")
                    .advice("write listen://HOST:PORT, such as listen://0.0.0.0:7077"));
            }
            return address.listen();
        }
        (ExecutorSource::Launcher(_), Some(chosen)) => {
            let chosen = Address::parse(chosen).map_err(|error| error.context(DRIVER_ADDRESS))?;
            return chosen.listen_as_advertised();
        }
        (ExecutorSource::Launcher(launcher), None) => launcher.engine_host()?,
    };
    let address = match engine {
        Some(host) => Address::parse(&host)?.local_end().map_err(|error| {
            error
                .advice(format_args!("set {DRIVER_ADDRESS} to an address that executors can reach"))
        })?,
        None => Address::any_port(Ipv4Addr::LOCALHOST.into()),
    };
    address.listen()
}

/// Dropping it stops the executors.
struct SupervisorThread {
    notices: mpsc::Sender<Notice>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for SupervisorThread {
    fn drop(&mut self) {
        let _ = self.notices.send(Notice::Stop);
        // A listener that hears the supervisor's warning may drop the last handle to the context.
        let elsewhere = |thread: &JoinHandle<()>| thread.thread().id() != thread::current().id();
        if let Some(thread) = self.thread.take().filter(elsewhere) {
            let _ = thread.join();
        }
    }
}
