//! Has a service turn each document into a vector. Kill it at any moment and start it again: it
//! asks only for the partitions that were not finished.
//!
//! ```sh
//! cargo run --release --example embedding_service -- --port 8900 &
//! export EMBEDDING_URL=http://127.0.0.1:8900/embed RDD_CHECKPOINT_DIR=/tmp/checkpoints
//! cargo run --release --example embed_documents -- examples/data/documents.jsonl OUTPUT
//! ```
//!
//! Each line of the input is `{"id": 1, "text": "..."}`. The vectors go to `OUTPUT/vectors`, and
//! the documents that the service rejects go to `OUTPUT/rejected`.

use std::env;
use std::num::NonZero;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use clap::Parser;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use rdd::prelude::*;
use rdd::{SaveOptions, TextOptions};
use serde::{Deserialize, Serialize};
use ureq::Error::StatusCode;

/// Embeds documents through the service at `EMBEDDING_URL`, with no more than `EMBEDDING_RATE`
/// requests a second from each executor.
#[derive(Parser)]
struct Arguments {
    /// JSON Lines: a file, a folder or a glob
    documents: PathBuf,
    /// A folder for the results
    output: PathBuf,
    /// The requests that each task keeps under way
    #[arg(long, default_value_t = 32)]
    calls: usize,
    /// The more there are, the less work a kill loses
    #[arg(long, default_value_t = 20)]
    partitions: usize,
}

#[derive(Deserialize)]
struct Document {
    id: u64,
    text: String,
}

/// A document has either a vector, or the status with which the service has rejected it.
#[derive(Clone, Serialize, Deserialize)]
struct Outcome {
    id: u64,
    vector: Vec<f32>,
    rejection: Option<u16>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Embedded {
    id: u64,
    vector: Vec<f32>,
}

#[derive(Serialize)]
struct Rejected {
    id: u64,
    status: u16,
}

#[derive(Deserialize)]
struct Answer {
    embedding: Vec<f32>,
}

/// All calls of an executor share its connections and its rate limit.
struct Service {
    url: String,
    agent: ureq::Agent,
    limit: Option<DefaultDirectRateLimiter>,
}

impl Service {
    /// These settings are not captured, so they may change between a run and its resumption.
    fn from_env() -> Result<Self, String> {
        let url =
            env::var("EMBEDDING_URL").map_err(|_| "set EMBEDDING_URL to the service's URL")?;
        let rate = env::var("EMBEDDING_RATE").ok().map(|rate| rate.parse::<NonZero<u32>>());
        let rate = rate.transpose().map_err(|error| format!("EMBEDDING_RATE: {error}"))?;
        let config = ureq::Agent::config_builder()
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_recv_body(Some(Duration::from_secs(60)))
            .max_idle_connections(usize::MAX)
            .max_idle_connections_per_host(usize::MAX);
        let limit = rate.map(|rate| RateLimiter::direct(Quota::per_second(rate)));
        Ok(Self { url, agent: config.build().into(), limit })
    }

    fn request(&self, text: &str) -> Result<Vec<f32>, ureq::Error> {
        while let Some(limit) = &self.limit
            && let Err(too_soon) = limit.check()
        {
            sleep(too_soon.wait_time_from(limit.clock().now()));
        }
        let mut answer =
            self.agent.post(&self.url).send_json(serde_json::json!({"input": text}))?;
        let answer: Answer = serde_json::from_slice(&answer.body_mut().read_to_vec()?)?;
        Ok(answer.embedding)
    }

    /// An `Err` is no fault of the document, and so must not be stored as its outcome.
    fn embed(&self, Document { id, text }: Document) -> Result<Outcome, String> {
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(20));
        let is_passing = |error: &ureq::Error| match error {
            StatusCode(status) => *status == 429 || *status >= 500,
            _ => true,
        };
        let is_wanted = || TaskContext::get().is_some_and(|task| task.check_cancelled().is_ok());
        let answer = (|| self.request(&text))
            .retry(pauses.with_max_times(10).with_jitter())
            .when(|error| is_passing(error) && is_wanted())
            .call();
        match answer {
            Ok(vector) => Ok(Outcome { id, vector, rejection: None }),
            Err(StatusCode(status @ (400 | 413 | 422))) => {
                Ok(Outcome { id, vector: Vec::new(), rejection: Some(status) })
            }
            Err(error) => Err(format!("embedding document {id} at {}: {error}", self.url)),
        }
    }
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { documents, output, calls, partitions } = Arguments::parse();

    let service = ctx.per_executor((), |()| Service::from_env());
    let outcomes = ctx
        .json_file_with::<Document>(documents, TextOptions::default().min_partitions(partitions))?
        .map_concurrent(calls, move |document| service.embed(document))
        .try_map(|outcome| outcome)
        .resumable("embeddings")?;

    // Both saves read the checkpoint, and call nothing.
    let overwrite = || SaveOptions::default().overwrite(true);
    outcomes
        .filter(|outcome| outcome.rejection.is_none())
        .map(|Outcome { id, vector, .. }| Embedded { id, vector })
        .save_as_parquet_with(output.join("vectors"), overwrite())?;
    outcomes
        .filter_map(|outcome| Some(Rejected { id: outcome.id, status: outcome.rejection? }))
        .save_as_json_with(output.join("rejected"), overwrite())
}
