//! The executor's side of a cluster: from `build()` to the end of the process.

mod environment;
mod joining;
mod signals;
mod tasks;
mod ticket;
mod unpack;

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::{env, process, thread};

use rdd_core::engine::close_scratch;
use rdd_core::{Error, Result, TaskContext};
use rdd_sync::Mutex;

use self::joining::JoinedExecutor;
use self::signals::StopSignal;
pub use self::ticket::{ChildTicket, is_executor, is_told_to_join};
use self::ticket::{Origin, Ticket};
use crate::net::handshake::{Failure, Gate};
use crate::protocol::Report;
use crate::{executable, net, variables};

/// What a child of the driver prints once its output is no longer a repeat of the driver's.
pub const JOINED: &[u8] = b"\0rdd: the executor has joined\0\n";

/// In an executor process this serves tasks and never returns. Elsewhere it does nothing.
pub fn serve_if_executor() -> Result<()> {
    if TaskContext::get().is_some_and(|task| task.is_remote()) {
        return Err(Error::invalid_input("a cluster cannot be started inside a task"));
    }
    // An executor never lets go of this, so that no other thread goes on to be a driver.
    static ROLE: Mutex<()> = Mutex::new(());
    let _role = ROLE.lock();
    let Some(ticket) = Ticket::take()? else {
        return Ok(());
    };
    if ticket.origin == Origin::Child {
        // From this thread, which may hold the lock of the standard output.
        io::stdout().flush()?;
    }
    let driver = ticket.driver.clone();
    // A thread of our own, because the caller's may be inside an async runtime.
    let thread = thread::Builder::new().name("rdd-executor".into()).stack_size(16 << 20);
    let served = thread
        .spawn(move || serve(&ticket))
        .map_err(Error::from)
        .and_then(|thread| thread.join().unwrap_or_else(|_| Err(Error::other("it panicked"))));
    process::exit(served.map_or_else(
        |error| {
            let _ =
                writeln!(io::stderr(), "rdd: an executor of the driver at {driver} ends: {error}");
            1
        },
        |()| 0,
    ))
}

/// Returns `Ok` once the driver is gone, whatever tasks still run.
fn serve(ticket: &Ticket) -> Result<()> {
    let runtime = net::runtime()?;
    let gate = Arc::new(Gate::new(&ticket.secret)?);
    let served = runtime.block_on(async {
        let stop = StopSignal::install(ticket.origin)?;
        let Some(member) = stop.unless_raised(joining::join(ticket, &gate)).await?? else {
            let driver = &ticket.driver;
            let _ =
                writeln!(io::stderr(), "rdd: nothing listens at {driver}, so the driver has ended");
            return Ok(());
        };
        match work(member, ticket.origin, stop.clone()).await? {
            End::Dismissed => Ok(()),
            // The driver replaces its own children.
            End::Disconnected(_) if ticket.origin == Origin::Child => Ok(()),
            End::Disconnected(cause) => stop.unless_raised(rejoin(ticket, &gate, &cause)).await?,
        }
    });
    runtime.shutdown_background();
    served
}

enum End {
    Dismissed,
    Disconnected(Error),
}

/// Obeys the driver for as long as there is one, and then removes the executor's files.
async fn work(member: JoinedExecutor, origin: Origin, stop: StopSignal) -> Result<End> {
    let JoinedExecutor { mut link, mut tasks, scratch, timeout, grace } = member;
    // On a network thread, where the bytes arrive.
    let obeying = tokio::spawn(async move {
        // A child's connection cannot be cut, so a silent driver is one that sits in a debugger.
        let patient = origin == Origin::Child;
        let outbox = link.outbox.clone();
        let give_notice = move || tasks::send(&outbox, &Report::Leaving);
        let commands = link.receive_all(timeout, patient, |command| tasks.obey(&command));
        let end = stop.with_grace(grace, give_notice, commands).await;
        if end.is_err() {
            // Or the driver would blame the tasks for failing once their files are gone.
            link.outbox.say_goodbye();
        }
        (end, link)
    });
    let ended = obeying.await;
    close_scratch(&scratch);
    // A driver that is closing waits for the link to end, and so for the files to be gone.
    let (end, _link) = ended.map_err(Error::other)?;
    Ok(end?.map_or_else(End::Disconnected, |()| End::Dismissed))
}

/// Waits until the driver is back in reach, and then starts the process afresh: nothing else
/// gets rid of a task that is stuck in a closure.
async fn rejoin(ticket: &Ticket, gate: &Gate, cause: &Error) -> Result<()> {
    match joining::dial(ticket, gate, true).await {
        // With another secret, it is the next driver on that port.
        Err(Failure::NobodyListens | Failure::WrongSecret) => Ok(()),
        Err(Failure::Other(error)) => {
            Err(error.context(format_args!("{cause}, and it stayed away")))
        }
        Ok(_) => {
            let error = executable::command()?
                .args(env::args_os().skip(1))
                .envs(ticket.variables.iter().cloned())
                .env(variables::DRIVER_STARTED, "true")
                .exec();
            Err(Error::from(error).context("starting afresh"))
        }
    }
}
