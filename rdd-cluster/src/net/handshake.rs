//! Proves the secret in both directions, without sending it, before anything is decoded.
//!
//! ```text
//! server: GREETING, nonce
//! client: nonce, route, proof     the route is a hash of both socket addresses
//! server: verdict, proof          plain, TLS or refused
//! ```
//!
//! A proof is a keyed hash of all that came before it. Someone in the middle could relay the
//! proofs and then take over, so a connection stays plain only if it is on loopback and both ends
//! see the same route. Any other goes on in TLS, which checks the secret again.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rdd_core::{Error, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::tls::Tls;
use super::{Address, broken};
use crate::Secret;
use crate::secret::random_bytes;

const GREETING: &[u8; 8] = b"rdd 1\r\n\0";
/// How long an idle stranger keeps a socket, and a silent server a client.
const TIME_LIMIT: Duration = Duration::from_secs(10);

const REFUSED: u8 = 0;
const PLAIN: u8 = 1;
const TLS: u8 = 2;

pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// A connection to a process that knows the secret.
pub struct Trusted {
    pub transport: Box<dyn Transport>,
    pub local: SocketAddr,
    pub peer: SocketAddr,
}

/// Why there is no connection.
#[derive(Debug)]
pub enum Failure {
    /// The machine answered that nothing listens there.
    NobodyListens,
    /// The other end does not have our secret.
    WrongSecret,
    Other(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::ConnectionRefused => Self::NobodyListens,
            _ => Self::Other(error.into()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NobodyListens => broken("nothing listens there"),
            Failure::WrongSecret => broken("the other end has a different secret"),
            Failure::Other(error) => error,
        }
    }
}

/// Lets in, and calls, only those who have the secret.
pub struct Gate {
    key: [u8; 32],
    tls: Tls,
}

impl Gate {
    pub fn new(secret: &Secret) -> Result<Self> {
        Ok(Self { key: secret.derive("rdd cluster 1 handshake"), tls: Tls::new(secret)? })
    }

    pub async fn connect(&self, address: &Address) -> Result<Trusted, Failure> {
        in_time(async {
            let socket = TcpStream::connect((address.host.as_str(), address.port)).await?;
            self.introduce(socket).await
        })
        .await
    }

    pub async fn accept(&self, socket: TcpStream) -> Result<Trusted, Failure> {
        in_time(self.challenge(socket)).await
    }

    async fn introduce(&self, mut socket: TcpStream) -> Result<Trusted, Failure> {
        socket.set_nodelay(true)?;
        let (local, peer) = (socket.local_addr()?, socket.peer_addr()?);
        if read::<8>(&mut socket).await? != *GREETING {
            return Err(Failure::Other(broken("the other end is not this version of rdd")));
        }
        let challenge = read::<32>(&mut socket).await?;
        let hello = [random_bytes().map_err(Failure::Other)?, route(local, peer)].concat();
        let proof = self.proof(&[b"client", &challenge, &hello]);
        socket.write_all(&[&hello[..], proof.as_bytes()].concat()).await?;

        let verdict = socket.read_u8().await?;
        let expected = self.proof(&[b"server", &challenge, &hello, &[verdict]]);
        if verdict == REFUSED || expected != read::<32>(&mut socket).await? {
            return Err(Failure::WrongSecret);
        }
        let transport: Box<dyn Transport> = match verdict {
            PLAIN => Box::new(socket),
            _ => Box::new(self.tls.connect(socket).await?),
        };
        Ok(Trusted { transport, local, peer })
    }

    async fn challenge(&self, mut socket: TcpStream) -> Result<Trusted, Failure> {
        socket.set_nodelay(true)?;
        let (local, peer) = (socket.local_addr()?, socket.peer_addr()?);
        let challenge = random_bytes().map_err(Failure::Other)?;
        socket.write_all(&[&GREETING[..], &challenge].concat()).await?;

        let hello = read::<64>(&mut socket).await?;
        if self.proof(&[b"client", &challenge, &hello]) != read::<32>(&mut socket).await? {
            socket.write_u8(REFUSED).await?;
            return Err(Failure::WrongSecret);
        }
        let direct = hello[32..] == route(peer, local);
        let verdict = if direct && peer.ip().to_canonical().is_loopback() { PLAIN } else { TLS };
        let proof = self.proof(&[b"server", &challenge, &hello, &[verdict]]);
        socket.write_all(&[&[verdict][..], proof.as_bytes()].concat()).await?;
        let transport: Box<dyn Transport> = match verdict {
            PLAIN => Box::new(socket),
            _ => Box::new(self.tls.accept(socket).await?),
        };
        Ok(Trusted { transport, local, peer })
    }

    /// A `blake3::Hash` compares in constant time.
    fn proof(&self, parts: &[&[u8]]) -> blake3::Hash {
        blake3::keyed_hash(&self.key, &parts.concat())
    }
}

fn route(client: SocketAddr, server: SocketAddr) -> [u8; 32] {
    let route = format!("{} {}", Address::from(client), Address::from(server));
    blake3::hash(route.as_bytes()).into()
}

async fn read<const N: usize>(socket: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    socket.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn in_time(
    handshake: impl Future<Output = Result<Trusted, Failure>>,
) -> Result<Trusted, Failure> {
    let late = |_| Failure::Other(broken(format_args!("no answer within {TIME_LIMIT:?}")));
    tokio::time::timeout(TIME_LIMIT, handshake).await.map_err(late)?
}
