//! A stand-in for an embedding service, for `embed_documents` to call. Like a real one it takes its
//! time, throttles its callers, fails now and then, and rejects an empty text.
//!
//! ```sh
//! cargo run --release --example embedding_service -- --port 8900
//! ```
//!
//! `POST /embed` takes `{"input": TEXT}` and gives `{"embedding": [...]}`, whose first number is
//! the length of the text. `GET /counts` tells how many requests got each status.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use clap::Parser;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// Serves made-up vectors on the loopback address, and prints its URL.
#[derive(Parser)]
struct Arguments {
    /// 0 takes any free port
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// How long an answer takes
    #[arg(long, default_value_t = 50)]
    milliseconds: u64,
    /// Requests beyond so many at once get the status 429
    #[arg(long, default_value_t = 48)]
    capacity: u16,
    /// One in so many requests gets the status 503, or none if it is 0
    #[arg(long, default_value_t = 50)]
    fail_every: u64,
}

const DIMENSIONS: u16 = 384;

struct Service {
    arguments: Arguments,
    free: Semaphore,
    requests: AtomicU64,
    counts: Mutex<BTreeMap<u16, u64>>,
    /// All numbers of a vector but the first, as JSON.
    numbers: String,
}

#[derive(Deserialize)]
struct Request {
    input: String,
}

impl Service {
    async fn embed(&self, text: &str) -> Result<String, StatusCode> {
        let _place = self.free.try_acquire().map_err(|_| StatusCode::TOO_MANY_REQUESTS)?;
        let number = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
        if number.is_multiple_of(self.arguments.fail_every) {
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        if text.is_empty() {
            return Err(StatusCode::UNPROCESSABLE_ENTITY);
        }
        if self.arguments.milliseconds > 0 {
            tokio::time::sleep(Duration::from_millis(self.arguments.milliseconds)).await;
        }
        Ok(format!(r#"{{"embedding":[{}.0{}]}}"#, text.len(), self.numbers))
    }
}

async fn embed(
    State(service): State<Arc<Service>>,
    Json(request): Json<Request>,
) -> Result<String, StatusCode> {
    let answer = service.embed(&request.input).await;
    let status = answer.as_ref().err().unwrap_or(&StatusCode::OK).as_u16();
    *service.counts.lock().expect("nothing panics under the lock").entry(status).or_default() += 1;
    answer
}

async fn counts(State(service): State<Arc<Service>>) -> Json<BTreeMap<u16, u64>> {
    Json(service.counts.lock().expect("nothing panics under the lock").clone())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let arguments = Arguments::parse();
    let listener = TcpListener::bind(("127.0.0.1", arguments.port)).await?;
    println!("http://{}/embed", listener.local_addr()?);
    let service = Service {
        free: Semaphore::new(arguments.capacity.into()),
        requests: AtomicU64::new(0),
        counts: Mutex::default(),
        numbers: (1..DIMENSIONS).map(|at| format!(",{}", f32::from(at).sin())).collect(),
        arguments,
    };
    let routes = Router::new().route("/embed", post(embed)).route("/counts", get(counts));
    axum::serve(listener, routes.with_state(Arc::new(service))).await
}
