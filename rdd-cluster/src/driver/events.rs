//! Tells the scheduler what the executors do, in order and off the network threads: a slow
//! listener or a large result must not hold up heartbeats.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use rdd_core::{Error, ExecutorId, Result};
use rdd_scheduler::Dispatcher;

use super::notice::Notice;
use super::roster::Roster;
use crate::net::link::{Outbox, SILENCE};
use crate::protocol::{Profile, Report};

/// How long recovery waits for the launcher to say why an executor was lost.
const INQUEST_TIME: Duration = Duration::from_secs(3);

pub enum Event {
    Joined(ExecutorId, Profile, Outbox),
    /// An encoded [`Report`].
    Reported(ExecutorId, Bytes),
    /// With the reason.
    Lost(ExecutorId, String),
    /// No executor is left or expected.
    Hopeless(Error),
}

/// Starts a thread, which ends with the last sender.
pub fn start(
    events: mpsc::Receiver<Event>,
    roster: Arc<Roster>,
    dispatcher: Dispatcher,
    notices: mpsc::Sender<Notice>,
) -> Result<()> {
    let handle = move |event| match event {
        Event::Joined(executor, Profile { name, host, cores, memory, address }, outbox) => {
            roster.add(executor, name, address, outbox);
            dispatcher.executor_joined(executor, &host, cores, memory);
            let _ = notices.send(Notice::Joined);
        }
        Event::Reported(executor, bytes) => match rdd_codec::from_slice(&bytes) {
            Ok(Report::Task(task, report)) => {
                drop(bytes);
                dispatcher.task_ended(task, *report);
            }
            Ok(Report::Inherited(receipt)) => dispatcher.inherited(executor, receipt),
            Ok(Report::Leaving) => {
                dispatcher.executor_leaving(executor);
                let _ =
                    roster.mark_leaving(executor).map(|name| notices.send(Notice::Leaving(name)));
            }
            // Nobody knows which task has ended, so all of that executor's must run again.
            Err(error) => {
                dispatcher.executor_lost(executor, &format!("its report is damaged: {error}"));
                roster.dismiss(executor);
            }
        },
        Event::Lost(executor, mut reason) => {
            let (name, was_expected) = roster.remove(executor);
            let has_died = !was_expected && !reason.starts_with(SILENCE);
            if let Some(name) = name.clone().filter(|_| has_died) {
                let (answer, cause) = mpsc::channel();
                let _ = notices.send(Notice::Inquest(name, answer));
                if let Ok(Some(cause)) = cause.recv_timeout(INQUEST_TIME) {
                    reason = format!("{cause} ({reason})");
                }
            }
            dispatcher.executor_lost(executor, &reason);
            let _ = notices.send(Notice::Lost { executor, name, reason });
        }
        Event::Hopeless(error) if roster.is_empty() => dispatcher.fail_all(error),
        // One has joined while the supervisor was looking for an explanation.
        Event::Hopeless(_) => {}
    };
    // Results and accumulators are decoded here, and can be deeply nested.
    let thread = thread::Builder::new().name("rdd-events".into()).stack_size(16 << 20);
    thread.spawn(move || events.into_iter().for_each(handle))?;
    Ok(())
}
