//! A loopback HTTP proxy that makes a server look unreliable.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

pub enum Fault {
    None,
    /// Answers 503 and passes nothing on.
    Unavailable,
    /// Passes the request on, and hangs up half way through the answer's body.
    Cut,
    /// As `Cut`, but falls silent until the client hangs up.
    Stall,
    /// Passes the request on, and turns a 404 into a 403, as S3 does for who may not list all keys.
    HideMissing,
    /// Answers with this status and body, and passes nothing on.
    Answer(u16, String),
}

/// Serves until the test process ends, and gives its URL. `choose` is told the number of each
/// request and its first line.
pub fn start(
    server: &str,
    choose: impl Fn(usize, &str) -> Fault + Send + Sync + 'static,
) -> String {
    start_reading_headers(server, move |number, head| choose(number, &head[0]))
}

/// As [`start`], but `choose` is told the first line and then the headers.
pub fn start_reading_headers(
    server: &str,
    choose: impl Fn(usize, &[String]) -> Fault + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = server.trim_start_matches("http://").to_owned();
    let requests = AtomicUsize::new(0);
    let choose =
        Arc::new(move |head: &[String]| choose(requests.fetch_add(1, Ordering::Relaxed), head));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, choose) = (server.clone(), choose.clone());
            thread::spawn(move || relay(client, &server, &*choose));
        }
    });
    url
}

/// Handles one request, and closes the connection.
fn relay(
    mut client: TcpStream,
    server: &str,
    choose: &dyn Fn(&[String]) -> Fault,
) -> io::Result<()> {
    let mut reader = BufReader::new(&client);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    head.first().ok_or(io::ErrorKind::UnexpectedEof)?;
    let fault = choose(&head);
    match &fault {
        Fault::Unavailable => return reply(client, 503, ""),
        Fault::Answer(status, body) => return reply(client, *status, body),
        _ => {}
    }
    let mut server = TcpStream::connect(server)?;
    let head = format!("{}\r\nconnection: close\r\n\r\n", head.join("\r\n"));
    let mut answer = Vec::new();
    // A server that refuses a request without reading its body resets the connection after its
    // answer. That answer has to be passed on all the same, or the client would try again.
    let _ = server.write_all(&[head.as_bytes(), &body].concat());
    let _ = server.read_to_end(&mut answer);
    if matches!(fault, Fault::HideMissing) && answer.starts_with(b"HTTP/1.1 404") {
        return reply(client, 403, "");
    }
    if let Fault::Cut | Fault::Stall = fault {
        let head_end = answer.windows(4).position(|end| end == b"\r\n\r\n").unwrap_or(0);
        answer.truncate(head_end.midpoint(answer.len()));
    }
    client.write_all(&answer)?;
    if let Fault::Stall = fault {
        client.read_to_end(&mut Vec::new())?;
    }
    Ok(())
}

fn reply(mut client: TcpStream, status: u16, body: &str) -> io::Result<()> {
    // The last header is for those who take this for a metadata service.
    let headers = "connection: close\r\netag: \"0\"\r\nx-aws-ec2-metadata-token-ttl-seconds: 600";
    let length = body.len();
    write!(client, "HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n{headers}\r\n\r\n{body}")
}
