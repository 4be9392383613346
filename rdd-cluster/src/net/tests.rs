//! Fetches over real sockets, from a server whose answers the request dictates.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use rdd_core::engine::{CancelFlag, Message, Messages, Peer, Remote};
use rdd_core::{Error, ErrorKind, ExecutorId, Result};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Runtime;

use super::Address;
use super::answer::answer;
use super::fetcher::Fetcher;
use super::grpc::{self, Inbox, Method, Replies, Service};
use super::handshake::{Failure, Gate};
use crate::Secret;

const PEER: ExecutorId = ExecutorId(1);
const BYTES_PER_TASK: u64 = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
enum Order {
    Zeros { messages: usize, size: usize },
    Echo(Bytes),
    FailAfterOne,
}

#[derive(Default)]
struct Server {
    bytes_made: AtomicUsize,
}

impl Service for Server {
    fn call(self: Arc<Self>, _: Method, _: SocketAddr, inbox: Inbox) -> Replies {
        let message = |tag, bytes| Ok(Message { tag: tag as u64, bytes });
        answer(inbox, move |request| match rdd_codec::from_slice(&request).unwrap() {
            Order::Zeros { messages, size } => Box::new((0..messages).map(move |tag| {
                self.bytes_made.fetch_add(size, Ordering::Relaxed);
                message(tag, vec![0; size].into())
            })),
            Order::Echo(bytes) => Box::new([message(0, bytes)].into_iter()),
            Order::FailAfterOne => {
                Box::new([message(0, Bytes::new()), Err(Error::other("100% düster"))].into_iter())
            }
        })
    }
}

struct Network {
    runtime: Runtime,
    gate: Arc<Gate>,
    server: Arc<Server>,
    fetcher: Fetcher,
}

impl Network {
    fn new() -> Self {
        let (runtime, server) = (super::runtime().unwrap(), Arc::<Server>::default());
        let gate = Arc::new(Gate::new(&Secret::random().unwrap()).unwrap());
        let (listener, address) = listen();
        let serving = async { grpc::serve(listener, gate.clone(), TIMEOUT, server.clone()) };
        runtime.block_on(serving).unwrap();
        let handle = runtime.handle().clone();
        let fetcher = Fetcher::new(handle, gate.clone(), address, TIMEOUT, BYTES_PER_TASK);
        Self { runtime, gate, server, fetcher }
    }

    fn order(&self, order: &Order, streams: usize) -> Messages {
        let request = rdd_codec::to_vec(order).unwrap().into();
        self.fetcher.fetch(Peer::Driver, request, streams, CancelFlag::default())
    }
}

fn listen() -> (std::net::TcpListener, Address) {
    Address::any_port(Ipv4Addr::LOCALHOST.into()).listen().unwrap()
}

#[test]
fn answers_arrive_whole_and_in_order() {
    let network = Network::new();
    for (messages, size) in [(0, 0), (3, 0), (5000, 100), (300, 30_000), (2, 9 << 20)] {
        let answer = network.order(&Order::Zeros { messages, size }, 1).map(Result::unwrap);
        let received: Vec<_> = answer.map(|message| (message.tag, message.bytes.len())).collect();
        assert_eq!(received, Vec::from_iter((0..messages as u64).map(|tag| (tag, size))));
    }
    let bytes: Bytes = (0..5_000_000).map(|n| (n % 251) as u8).collect();
    assert!(
        network.order(&Order::Echo(bytes.clone()), 100).next().unwrap().unwrap().bytes == bytes
    );
}

#[test]
#[ignore = "needs 5 GiB of memory"]
fn a_message_may_exceed_4_gib() {
    let (network, size) = (Network::new(), (4 << 30) + 1);
    let message = network.order(&Order::Zeros { messages: 1, size }, 1).next().unwrap();
    assert_eq!(message.unwrap().bytes.len(), size);
}

#[test]
fn an_answer_that_fails_does_not_pass_for_a_short_one() {
    let network = Network::new();
    let answer: Result<Vec<_>> = network.order(&Order::FailAfterOne, 1).collect();
    assert!(answer.unwrap_err().to_string().contains("100% düster"));
}

#[test]
fn unread_streams_are_held_back_and_hold_up_no_other() {
    const STREAMS: usize = 8;
    const READ: usize = 20_000_000;
    let network = Network::new();
    let endless = Order::Zeros { messages: usize::MAX, size: 10_000 };
    let mut streams: Vec<_> = (0..STREAMS).map(|_| network.order(&endless, STREAMS)).collect();
    assert_eq!(streams[STREAMS - 1].by_ref().take(READ / 10_000).flatten().count(), READ / 10_000);

    // Beyond its window, a sender holds only the few chunks that it has made ready.
    let unread = network.server.bytes_made.load(Ordering::Relaxed) - READ;
    assert!(unread < 2 * BYTES_PER_TASK as usize, "{unread}");
}

#[test]
fn a_fetch_from_a_silent_peer_ends_when_it_is_cancelled_or_the_peer_is_lost() {
    let network = Network::new();
    let (_silent, address) = listen();
    network.fetcher.add_peer(PEER, address);
    let fetch = |cancel| network.fetcher.fetch(Peer::Executor(PEER), Bytes::new(), 1, cancel);
    let failure = |mut answer: Messages| answer.next().unwrap().unwrap_err();

    let cancel = CancelFlag::default();
    let (cancelled, orphaned) = (fetch(cancel.clone()), fetch(CancelFlag::default()));
    cancel.cancel();
    assert_eq!(failure(cancelled).kind(), ErrorKind::Cancelled);
    network.fetcher.remove_peer(PEER);
    for answer in [orphaned, fetch(CancelFlag::default())] {
        assert!(failure(answer).to_string().contains("was lost"));
    }
}

#[test]
fn a_server_that_does_not_have_the_secret_is_not_trusted() {
    let network = Network::new();
    let (listener, address) = listen();
    let connection = network.runtime.block_on(async {
        tokio::spawn(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let (mut socket, _) = listener.accept().await?;
            socket.write_all(&[&b"rdd 1\r\n\0"[..], &[0; 32]].concat()).await?;
            let mut hello = [0; 96];
            socket.read_exact(&mut hello).await?;
            // Agrees to a plain connection, with the client's own proof.
            socket.write_all(&[&[1], &hello[64..]].concat()).await
        });
        network.gate.connect(&address).await
    });
    assert!(matches!(connection, Err(Failure::WrongSecret)));
}
