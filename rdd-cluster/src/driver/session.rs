//! The driver's gRPC service: a session for each executor, and answers to their fetches.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use futures_util::StreamExt;
use rdd_core::engine::Services;
use rdd_core::{ExecutorId, Result};
use tokio::sync::watch;

use super::events::Event;
use super::notice::Notice;
use crate::config::Config;
use crate::net::answer::answer;
use crate::net::grpc::{Inbox, Method, Replies, Service};
use crate::net::link::{Link, Outbox};
use crate::protocol::{Profile, Setup, check_builds, encode};

pub struct Sessions {
    services: Arc<Services>,
    config: Config,
    build: [u8; 32],
    backends: Bytes,
    last_executor: AtomicU64,
    events: mpsc::Sender<Event>,
    notices: mpsc::Sender<Notice>,
    /// Each session holds a receiver until it ends.
    closing: watch::Sender<bool>,
}

impl Sessions {
    pub fn new(
        services: Arc<Services>,
        config: &Config,
        build: [u8; 32],
        events: mpsc::Sender<Event>,
        notices: mpsc::Sender<Notice>,
    ) -> Result<Self> {
        Ok(Self {
            backends: services.backends().pack()?,
            services,
            config: config.clone(),
            build,
            last_executor: AtomicU64::new(0),
            events,
            notices,
            closing: watch::Sender::new(false),
        })
    }

    /// Tells the executors to exit, and waits until their connections have closed.
    pub async fn close(&self) {
        self.closing.send_replace(true);
        self.closing.closed().await;
    }

    async fn run(self: Arc<Self>, from: SocketAddr, mut link: Link) {
        let (executor, profile) = match self.register(&mut link).await {
            Ok(registered) => registered,
            Err(error) => {
                let problem = format!("an executor at {} could not join: {error}", from.ip());
                let _ = self.notices.send(Notice::Rejected(problem));
                return;
            }
        };
        let mut closing = self.closing.subscribe();
        let outbox = link.outbox.clone();
        let _ = self.events.send(Event::Joined(executor, profile, outbox.clone()));
        let reports = link.receive_all(self.config.timeout, false, |report| {
            let _ = self.events.send(Event::Reported(executor, report));
            Ok(())
        });
        let mut reports = std::pin::pin!(reports);
        let closed = async { drop(closing.wait_for(|closing| *closing).await) };
        tokio::select! {
            end = &mut reports => {
                let reason = end.map_or_else(|error| error.to_string(), |()| "it was stopped".into());
                let _ = self.events.send(Event::Lost(executor, reason));
            }
            () = closed => {
                outbox.say_goodbye();
                let _ = reports.await;
            }
        }
    }

    async fn register(&self, link: &mut Link) -> Result<(ExecutorId, Profile)> {
        link.outbox.send(Bytes::copy_from_slice(&self.build));
        check_builds(&self.build, &link.receive().await?)?;
        let executor = ExecutorId(self.last_executor.fetch_add(1, Ordering::Relaxed) + 1);
        link.outbox.send(encode(&Setup {
            executor,
            backends: self.backends.clone(),
            cores: self.config.cores,
            memory: self.config.memory,
            scratch_dir: self.config.scratch_dir.clone(),
            timeout: self.config.timeout,
            grace: self.config.grace,
        })?);
        let profile: Result<Profile> = rdd_codec::from_slice(&link.receive().await?)?;
        Ok((executor, profile?))
    }
}

impl Service for Sessions {
    fn call(self: Arc<Self>, method: Method, from: SocketAddr, inbox: Inbox) -> Replies {
        match method {
            Method::Fetch => answer(inbox, move |request| self.services.serve(&request)),
            Method::Control => {
                let (outbox, chunks) = Outbox::new();
                tokio::spawn(self.run(from, Link { inbox, outbox }));
                chunks.map(Ok).boxed()
            }
        }
    }

    fn refused(&self, from: SocketAddr) {
        let _ = self.notices.send(Notice::WrongSecret(from.ip()));
    }
}
