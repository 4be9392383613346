//! The gRPC service, written by hand so that nobody needs `protoc`.
//!
//! Both methods stream chunks in both directions. HTTP/2 gives each call a window of its own, so
//! a reader that pauses holds up only its own sender.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{Stream, TryFutureExt};
use http::uri::{PathAndQuery, Uri};
use hyper::client::conn::http2::SendRequest;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rdd_core::engine::Message;
use rdd_core::{Error, Result};
use tokio::net::TcpListener;
use tonic::body::Body;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder, Streaming};
use tonic::{Request, Response, Status};

use super::chunks::{Assembler, CHUNK_BYTES, Chunk};
use super::handshake::{Failure, Gate, Trusted};
use super::{broken, broken_by};

/// The window of a stream whose reader has no reason to choose a smaller one.
pub const MAX_WINDOW: u32 = 4 << 20;
/// The most that HTTP/2 allows, so that only the windows of streams count.
const CONNECTION_WINDOW: u32 = i32::MAX as u32;
const FRAME_BYTES: u32 = 4 * CHUNK_BYTES as u32;
/// Cancelling a job resets many streams at once, which HTTP/2 would take for an attack.
const MAX_RESET_STREAMS: usize = 1 << 16;
/// Accepting fails when file descriptors run out; trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub enum Method {
    Control,
    Fetch,
}

impl Method {
    fn path(self) -> &'static str {
        match self {
            Self::Control => "/rdd.Cluster/Control",
            Self::Fetch => "/rdd.Cluster/Fetch",
        }
    }
}

/// What a server sends back on one call.
pub type Replies = BoxStream<'static, Result<Chunk, Status>>;

/// What a process does with the calls that it gets.
pub trait Service: Send + Sync + 'static {
    fn call(self: Arc<Self>, method: Method, from: SocketAddr, inbox: Inbox) -> Replies;

    /// Hears of a connection that did not prove the secret.
    fn refused(&self, _from: SocketAddr) {}
}

/// Serves the connections that pass the gate, until the runtime ends. Call it inside the runtime.
///
/// A client that answers no ping within `timeout` is dropped, with all that it was being sent.
pub fn serve(
    listener: std::net::TcpListener,
    gate: Arc<Gate>,
    timeout: Duration,
    service: Arc<dyn Service>,
) -> Result<()> {
    let listener = TcpListener::from_std(listener)?;
    tokio::spawn(async move {
        loop {
            let Ok((socket, from)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let (gate, service) = (gate.clone(), service.clone());
            tokio::spawn(async move {
                match gate.accept(socket).await {
                    Ok(connection) => serve_connection(connection, timeout, service).await,
                    Err(Failure::WrongSecret) => service.refused(from),
                    Err(_) => {}
                }
            });
        }
    });
    Ok(())
}

async fn serve_connection(connection: Trusted, timeout: Duration, service: Arc<dyn Service>) {
    let from = connection.peer;
    let route = hyper::service::service_fn(move |request| route(service.clone(), from, request));
    // Whoever has a call on a connection that fails hears of it there.
    let _ = hyper::server::conn::http2::Builder::new(TokioExecutor::new())
        .initial_connection_window_size(CONNECTION_WINDOW)
        .initial_stream_window_size(MAX_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .max_concurrent_streams(None)
        .max_pending_accept_reset_streams(MAX_RESET_STREAMS)
        .max_local_error_reset_streams(None)
        .timer(TokioTimer::new())
        .keep_alive_interval(timeout)
        .keep_alive_timeout(timeout)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(connection.transport), route)
        .await;
}

fn route(
    service: Arc<dyn Service>,
    from: SocketAddr,
    request: http::Request<hyper::body::Incoming>,
) -> BoxFuture<'static, Result<http::Response<Body>, Infallible>> {
    Box::pin(async move {
        let known = [Method::Control, Method::Fetch];
        let Some(method) = known.into_iter().find(|method| method.path() == request.uri().path())
        else {
            return Ok(Status::unimplemented("no such method").into_http());
        };
        let handler = tower::service_fn(move |request: Request<Streaming<Bytes>>| {
            let replies = service.clone().call(method, from, Inbox::new(request.into_inner()));
            std::future::ready(Ok::<_, Status>(Response::new(replies)))
        });
        Ok(tonic::server::Grpc::new(ChunkCodec).streaming(handler, request).await)
    })
}

/// The calling end of a connection. Clones share it.
#[derive(Clone)]
pub struct Client(SendRequest<Body>);

impl Client {
    /// Each call may have `window` unread bytes on their way. With a `timeout`, calls fail once
    /// the server has been silent for about that long, though it was pinged.
    pub async fn new(connection: Trusted, window: u32, timeout: Option<Duration>) -> Result<Self> {
        let mut builder = hyper::client::conn::http2::Builder::new(TokioExecutor::new());
        builder
            .initial_connection_window_size(CONNECTION_WINDOW)
            .initial_stream_window_size(window)
            .max_frame_size(FRAME_BYTES)
            .max_concurrent_reset_streams(MAX_RESET_STREAMS)
            .max_local_error_reset_streams(None);
        if let Some(timeout) = timeout {
            builder
                .timer(TokioTimer::new())
                .keep_alive_interval(timeout / 4)
                .keep_alive_timeout(timeout);
        }
        let (sender, connection) =
            builder.handshake(TokioIo::new(connection.transport)).await.map_err(broken_by)?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub fn call(
        &self,
        method: Method,
        chunks: impl Stream<Item = Chunk> + Send + 'static,
    ) -> BoxFuture<'static, Result<Inbox>> {
        let mut sender = self.0.clone();
        let send = tower::service_fn(move |request| -> BoxFuture<'static, _> {
            Box::pin(sender.send_request(request).map_err(broken_by))
        });
        let path = PathAndQuery::from_static(method.path());
        Box::pin(async move {
            let mut grpc = tonic::client::Grpc::with_origin(send, Uri::from_static("http://rdd"));
            let response = grpc.streaming(Request::new(chunks), path, ChunkCodec).await;
            Ok(Inbox::new(response.map_err(error_of)?.into_inner()))
        })
    }
}

/// The messages that arrive on one call.
pub struct Inbox {
    chunks: Streaming<Bytes>,
    assembler: Assembler,
    heard: bool,
}

impl Inbox {
    fn new(chunks: Streaming<Bytes>) -> Self {
        Self { chunks, assembler: Assembler::default(), heard: false }
    }

    /// The next message, or `None` once the sender has finished. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        loop {
            if let Some(message) = self.assembler.message()? {
                return Ok(Some(message));
            }
            let Some(chunk) = self.chunks.message().await.map_err(error_of)? else {
                return self.assembler.finish().map(|()| None);
            };
            self.heard = true;
            self.assembler.feed(chunk);
        }
    }

    /// Whether anything, if only a part of a message, has arrived since this was last asked.
    pub fn take_heard(&mut self) -> bool {
        std::mem::take(&mut self.heard)
    }
}

fn error_of(status: Status) -> Error {
    let root_cause =
        std::iter::successors(std::error::Error::source(&status), |e| e.source()).last();
    broken(root_cause.map_or_else(|| status.message().to_owned(), ToString::to_string))
}

/// Writes chunks and reads their bytes.
struct ChunkCodec;

impl Codec for ChunkCodec {
    type Encode = Chunk;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for ChunkCodec {
    type Item = Chunk;
    type Error = Status;

    fn encode(&mut self, chunk: Chunk, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.reserve(chunk.size());
        chunk.write(out);
        Ok(())
    }
}

impl Decoder for ChunkCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(bytes.copy_to_bytes(bytes.remaining())))
    }
}
