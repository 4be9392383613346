//! Addresses as users write them, and the sockets that listen on them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::{fmt, io};

use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// A host's name or IP address, and a port. Port 0 stands for any free one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `HOST` or `HOST:PORT`, with an IPv6 address in brackets if a port follows.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().trim_end_matches('/');
        if let Ok(socket) = text.parse::<SocketAddr>() {
            return Ok(socket.into());
        }
        if let Ok(ip) = text.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
            return Ok(Self::any_port(ip));
        }
        let (host, port) = text.split_once(':').unwrap_or((text, "0"));
        let is_name = |c: char| c.is_alphanumeric() || "-._".contains(c);
        match port.parse() {
            Ok(port) if !host.is_empty() && host.chars().all(is_name) => {
                Ok(Self { host: host.to_owned(), port })
            }
            _ => Err(Error::invalid_input(format!("{text:?} is not an address"))
                .advice("write HOST or HOST:PORT, such as 10.0.0.5:7077")),
        }
    }

    pub fn any_port(ip: IpAddr) -> Self {
        SocketAddr::new(ip, 0).into()
    }

    /// The address from which this machine reaches that one. Nothing is sent.
    pub fn local_end(&self) -> Result<Self> {
        let route = |remote: SocketAddr| {
            let socket = UdpSocket::bind((every_interface(remote.is_ipv6()), 0))?;
            socket.connect(remote)?;
            socket.local_addr()
        };
        // A route does not depend on the port, but port 0 cannot be connected to.
        let remotes = (self.host.as_str(), self.port.max(1)).to_socket_addrs();
        let local = remotes.and_then(|remotes| {
            let no_address = Err(io::ErrorKind::AddrNotAvailable.into());
            remotes.fold(no_address, |found, remote| found.or_else(|_| route(remote)))
        });
        let local = local.map_err(|error| {
            Error::from(error).context(format!("finding a route to {}", self.host))
        })?;
        Ok(Self::any_port(local.ip()))
    }

    /// Listens on this address, and returns it with the port filled in.
    pub fn listen(&self) -> Result<(TcpListener, Self)> {
        self.listening(TcpListener::bind((self.host.as_str(), self.port)))
    }

    /// As [`listen`](Self::listen), for an address that others are told to dial. If it is not one
    /// of this machine's, as behind a NAT or a Kubernetes service, every interface listens.
    pub fn listen_as_advertised(&self) -> Result<(TcpListener, Self)> {
        self.listening(match TcpListener::bind((self.host.as_str(), self.port)) {
            Err(error) if error.kind() == io::ErrorKind::AddrNotAvailable => {
                TcpListener::bind((every_interface(self.host.contains(':')), self.port))
            }
            bound => bound,
        })
    }

    fn listening(&self, bound: io::Result<TcpListener>) -> Result<(TcpListener, Self)> {
        let ready = bound.and_then(|listener| {
            listener.set_nonblocking(true)?;
            let port = listener.local_addr()?.port();
            Ok((listener, Self { host: self.host.clone(), port }))
        });
        ready.map_err(|error| Error::from(error).context(format!("listening on {self}")))
    }
}

fn every_interface(ipv6: bool) -> IpAddr {
    if ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() }
}

impl From<SocketAddr> for Address {
    fn from(socket: SocketAddr) -> Self {
        Self { host: socket.ip().to_canonical().to_string(), port: socket.port() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_addresses_as_users_write_them() {
        for (text, read) in [
            ("10.0.0.5:7077", "10.0.0.5:7077"),
            (" head-1.example:80/ ", "head-1.example:80"),
            ("head", "head:0"),
            ("[::1]:7077", "[::1]:7077"),
            ("[::1]", "[::1]:0"),
            ("::1", "[::1]:0"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), read);
        }
        for text in ["", ":7077", "head:port", "head:70000", "http://head:80", "a b"] {
            assert!(Address::parse(text).unwrap_err().to_string().contains("HOST:PORT"), "{text}");
        }
    }
}
