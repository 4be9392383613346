//! The example that calls a service, run as a user would run it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rdd::prelude::*;
use serde_json::json;

use crate::common::example::{Running, example, failure, stdout, wait_until};
use crate::common::{local, sorted};

struct Service {
    url: String,
    _process: Running,
}

impl Service {
    fn start() -> Self {
        let mut command = example("embedding_service");
        command.args(["--milliseconds", "20", "--capacity", "5", "--fail-every", "17"]);
        let mut process = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let url = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url, _process: process }
    }

    /// How many requests have had this status.
    fn count(&self, status: u16) -> usize {
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        let mut answer = agent.get(self.url.replace("embed", "counts")).call().unwrap();
        let counts: BTreeMap<u16, usize> = answer.body_mut().read_json().unwrap();
        counts.get(&status).copied().unwrap_or(0)
    }
}

#[test]
fn embedding_survives_throttling_failures_and_a_kill() -> rdd::Result<()> {
    const DOCUMENTS: u64 = 400;
    let folder = tempfile::tempdir()?;
    let length = |id: u64| (id % 100) as usize;
    let line = |id| format!("{}\n", json!({"id": id, "text": "x".repeat(length(id))}));
    fs::write(folder.path().join("in.jsonl"), String::from_iter((0..DOCUMENTS).map(line)))?;
    let job = |master: &str, url: &str| -> Command {
        let mut job = example("embed_documents");
        job.current_dir(&folder).args(["in.jsonl", "out", "--calls", "8", "--partitions", "10"]);
        job.env("RDD_MASTER", master).env("RDD_CHECKPOINT_DIR", "checkpoints");
        job.env("EMBEDDING_URL", url).env("EMBEDDING_RATE", "2000").env("NO_PROXY", "127.0.0.1");
        job
    };

    let first = Service::start();
    let refused = failure(&mut job("local[1]", &first.url.replace("embed", "nothing")));
    assert!(refused.contains("embedding document") && refused.contains("404"), "{refused}");
    let killed = Running(job("local[1]", &first.url).spawn()?);
    wait_until(|| first.count(200) >= 200);
    drop(killed);
    assert!(first.count(429) > 0 && first.count(503) > 0);

    // Only the partition that was under way is asked for again, and then nothing.
    let second = Service::start();
    let master = if cfg!(feature = "cluster") { "local-cluster[2,1]" } else { "local[3]" };
    stdout(&mut job(master, &second.url));
    let asked = second.count(200);
    assert!(first.count(200) + asked < DOCUMENTS as usize + 100, "{asked} requests");
    stdout(&mut job("local[2]", &second.url));
    assert_eq!(second.count(200), asked);

    let ctx = local();
    let vectors = ctx.parquet_file::<(u64, Vec<f32>)>(folder.path().join("out/vectors"))?;
    let found = vectors.map(|(id, vector)| (id, vector[0] as usize, vector.len())).collect()?;
    let expected = (0..DOCUMENTS).filter(|id| length(*id) > 0).map(|id| (id, length(id), 384));
    assert_eq!(sorted(found), Vec::from_iter(expected));
    let rejected = ctx.text_file(folder.path().join("out/rejected"))?.collect()?;
    assert_eq!(rejected, [0, 100, 200, 300].map(|id| format!(r#"{{"id":{id},"status":422}}"#)));
    Ok(())
}
