//! Composes event logs, so that tests choose times and sizes freely.

use std::mem::take;

use serde_json::{Value, json};

pub struct Log {
    /// What jobs end with.
    pub job_error: Option<&'static str>,
    text: String,
    now_us: u64,
    job: u64,
    stage: u64,
    next_task: u64,
    costs: Vec<Value>,
    hot_keys: Vec<Value>,
}

#[derive(Clone, Copy, Default)]
pub struct Task {
    pub millis: u64,
    pub records: u64,
    pub shuffled: u64,
    pub records_shuffled: u64,
    pub spilled: u64,
    pub error: Option<&'static str>,
}

pub fn task(millis: u64, records: u64) -> Task {
    Task { millis, records, ..Task::default() }
}

/// A task whose executor died, so that it reported nothing.
pub fn lost() -> Task {
    Task { error: Some("its executor was lost"), ..Task::default() }
}

fn site(operator: &str, line: u64) -> Value {
    json!({ "operator": operator, "file": "src/main.rs", "line": line })
}

/// A `range`, RDD 0, and maps on top of it, each on the line of its id.
pub fn chain(length: u64, partitions: usize) -> Vec<Value> {
    let rdd = |id: u64| {
        json!({
            "rdd": id, "name": null, "site": site(if id == 0 { "range" } else { "map" }, id),
            "partitions": partitions, "storage_level": null,
            "parents": Vec::from_iter(id.checked_sub(1)), "shuffles": [],
        })
    };
    (0..length).map(rdd).collect()
}

fn duration(millis: u64) -> Value {
    json!({ "secs": millis / 1000, "nanos": millis % 1000 * 1_000_000 })
}

impl Log {
    /// A context with one executor of four cores. Jobs and stages count from 1.
    pub fn new() -> Self {
        let text = "{\"format\":\"rdd-event-log\",\"version\":1}\n".into();
        let mut log = Self {
            job_error: None,
            text,
            now_us: 0,
            job: 0,
            stage: 0,
            next_task: 0,
            costs: Vec::new(),
            hot_keys: Vec::new(),
        };
        log.event("context_started", json!({ "app_name": "test", "master": "local[4]" }));
        log.event(
            "executor_added",
            json!({ "executor": 0, "host": "a", "cores": 4, "memory": 99 }),
        );
        log
    }

    pub fn event(&mut self, name: &str, body: Value) {
        self.text += &format!("{{\"time_us\":{},\"event\":{{\"{name}\":{body}}}}}\n", self.now_us);
    }

    pub fn job(&mut self, body: impl FnOnce(&mut Self)) -> &mut Self {
        self.job += 1;
        self.event("job_started", json!({ "job": self.job, "site": site("count", 99) }));
        body(self);
        let summary = json!({
            "job": self.job, "stages_run": 0, "stages_skipped": 0, "tasks_run": 0, "tasks_failed": 0,
            "shuffle_bytes_written": 0, "spilled_bytes": 0, "duration": duration(0),
            "error": self.job_error,
        });
        self.event("job_ended", summary);
        self
    }

    /// Runs a stage's tasks, one after another.
    pub fn stage(&mut self, rdds: &[Value], tasks: &[Task]) {
        self.stage += 1;
        self.attempt(0, tasks.len(), 0, rdds, tasks);
    }

    /// Has the next stage spend time on an RDD.
    pub fn cost(&mut self, rdd: u64, partitions: u64, records: u64, millis: u64) {
        let cost =
            json!({ "partitions": partitions, "records": records, "duration": duration(millis) });
        self.costs.push(json!([rdd, cost]));
    }

    /// An attempt at the latest stage, which waits for cores before its first task.
    pub fn attempt(
        &mut self,
        attempt: u32,
        planned: usize,
        wait_millis: u64,
        rdds: &[Value],
        tasks: &[Task],
    ) {
        self.start_attempt(attempt, planned, rdds);
        self.wait(wait_millis);
        for (partition, task) in tasks.iter().enumerate() {
            let info = self.start_task(attempt, partition);
            self.wait(task.millis);
            self.end_task(info, task);
        }
        self.end_attempt(attempt, None);
    }

    pub fn wait(&mut self, millis: u64) {
        self.now_us += millis * 1000;
    }

    /// The log, if the program were killed now.
    pub fn so_far(&mut self) -> &Self {
        self.event("heartbeat", json!({}));
        self
    }

    /// Runs a stage that writes 1,000 records to the shuffle of its id. The key 7 has `hot` of
    /// them, and goes to partition 1. Gives the RDDs of a stage that reads it, which is the next.
    pub fn shuffle_with_key(&mut self, hot: u64) -> Vec<Value> {
        self.hot_keys = vec![json!({ "key": "7", "partition": 1, "records": hot })];
        self.stage(&chain(1, 1), &[Task { records_shuffled: 1000, ..task(1, 1000) }]);
        let mut readers = chain(1, 4);
        readers[0]["shuffles"] = json!([self.stage]);
        self.stage += 1;
        readers
    }

    pub fn start_attempt(&mut self, attempt: u32, planned: usize, rdds: &[Value]) {
        let info = json!({
            "job": self.job, "stage": self.stage, "attempt": attempt, "site": site("count", 99),
            "shuffle": self.stage, "tasks": planned, "rdds": rdds,
        });
        self.event("stage_started", info);
    }

    pub fn end_attempt(&mut self, attempt: u32, error: Option<&str>) {
        let (costs, hot_keys) = (take(&mut self.costs), take(&mut self.hot_keys));
        let end = json!({
            "job": self.job, "stage": self.stage, "attempt": attempt, "error": error,
            "costs": costs, "hot_keys": hot_keys,
        });
        self.event("stage_ended", end);
    }

    /// Skips a stage that writes the shuffle of the same id.
    pub fn skip(&mut self, id: u64) {
        let info = json!({
            "job": self.job, "stage": id, "attempt": 0, "site": site("join", 9), "shuffle": id,
            "tasks": 1, "rdds": chain(1, 1),
        });
        self.event("stage_skipped", info);
    }

    pub fn cache(&mut self, rdd: u64, partition: usize, executor: u64, [memory, disk]: [u64; 2]) {
        let change = json!({
            "rdd": rdd, "partition": partition, "executor": executor,
            "memory_bytes": memory, "disk_bytes": disk,
        });
        self.event("cache_changed", change);
    }

    pub fn start_task(&mut self, attempt: u32, partition: usize) -> Value {
        self.next_task += 1;
        let info = json!({
            "task": self.next_task, "job": self.job, "stage": self.stage, "stage_attempt": attempt,
            "partition": partition, "attempt": 0, "executor": 0, "speculative": false,
        });
        self.event("task_started", info.clone());
        info
    }

    pub fn end_task(&mut self, info: Value, task: &Task) {
        let metrics = json!({
            "duration": duration(task.millis), "records_read": task.records,
            "shuffle_bytes_read": task.shuffled, "shuffle_records_written": task.records_shuffled,
            "shuffle_bytes_written": 0, "spilled_bytes": task.spilled,
            "peak_memory": 0, "executor_memory": 0,
        });
        let end =
            json!({ "info": info, "error": task.error, "cancelled": false, "metrics": metrics });
        self.event("task_ended", end);
    }
}

impl AsRef<[u8]> for Log {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}
