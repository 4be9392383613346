//! A loopback HTTP proxy that makes a server look unreliable.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    /// Answers 503 and passes nothing on.
    Unavailable,
    /// Passes the request on, and hangs up half way through the answer's body.
    Cut,
}

/// Serves until the test process ends, and gives its URL. `choose` is told the number of each
/// request and its first line.
pub fn start(
    server: &str,
    choose: impl Fn(usize, &str) -> Fault + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = server.trim_start_matches("http://").to_owned();
    let requests = AtomicUsize::new(0);
    let choose = Arc::new(move |line: &str| choose(requests.fetch_add(1, Ordering::Relaxed), line));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, choose) = (server.clone(), choose.clone());
            thread::spawn(move || relay(client, &server, &*choose));
        }
    });
    url
}

/// Handles one request, and closes the connection.
fn relay(mut client: TcpStream, server: &str, choose: &dyn Fn(&str) -> Fault) -> io::Result<()> {
    let mut reader = BufReader::new(&client);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let fault = choose(head.first().ok_or(io::ErrorKind::UnexpectedEof)?);
    if let Fault::Unavailable = fault {
        return client.write_all(
            b"HTTP/1.1 503 Slow Down\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
        );
    }
    let mut server = TcpStream::connect(server)?;
    server.write_all(format!("{}\r\nconnection: close\r\n\r\n", head.join("\r\n")).as_bytes())?;
    server.write_all(&body)?;
    let mut answer = Vec::new();
    server.read_to_end(&mut answer)?;
    if let Fault::Cut = fault {
        let head_end = answer.windows(4).position(|end| end == b"\r\n\r\n").unwrap_or(0);
        answer.truncate(head_end.midpoint(answer.len()));
    }
    client.write_all(&answer)
}
