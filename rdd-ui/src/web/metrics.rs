//! The history in Prometheus's text format.

use std::fmt::Display;

use crate::history::History;

pub fn render(history: &History) -> String {
    let History { counts, executors, operators, .. } = history;
    let (totals, cache) = (history.totals.at(history.now), history.cache.size());
    let jobs_running = history.jobs.values().filter(|job| job.run.is_running()).count();
    let mut page = Page::default();

    page.single("jobs_running", "Jobs that are running.", jobs_running);
    let jobs = [
        ("succeeded", counts.jobs_succeeded),
        ("failed", counts.jobs_failed),
        ("cancelled", counts.jobs_cancelled),
    ];
    page.labelled("jobs_total", "Jobs that ended.", "outcome", jobs);
    let stages = [("run", counts.stages_run), ("skipped", counts.stages_skipped)];
    page.labelled("stages_total", "Stage attempts, and stages not needed.", "outcome", stages);

    page.single("tasks_running", "Tasks that are running.", totals.running);
    let tasks = [
        ("succeeded", totals.succeeded),
        ("failed", totals.failed),
        ("cancelled", totals.cancelled),
    ];
    page.labelled("tasks_total", "Task attempts that ended.", "outcome", tasks);
    page.single("task_seconds_total", "Time spent in tasks.", totals.task_time_us as f64 / 1e6);
    page.single("bytes_read_total", "Bytes that sources read.", totals.bytes_read);
    page.single("records_read_total", "Records that sources gave.", totals.records_read);
    page.single("records_written_total", "Records that sinks stored.", totals.records_written);
    let given = operators.0.iter().map(|(name, work)| (name, work.records));
    page.labelled("operator_records_total", "Records that operators gave out.", "operator", given);
    let spent = operators.0.iter().map(|(name, work)| (name, work.time as f64 / 1e6));
    page.labelled("operator_seconds_total", "The operators' own time.", "operator", spent);
    let shuffled = [("read", totals.shuffle_bytes_read), ("written", totals.shuffle_bytes_written)];
    page.labelled("shuffle_bytes_total", "Bytes through shuffles.", "direction", shuffled);
    page.single("spilled_bytes_total", "Bytes spilled for lack of memory.", totals.spilled_bytes);
    let cached = [("memory", cache.memory_bytes), ("disk", cache.disk_bytes)];
    page.labelled("cached_bytes", "The size of cached partitions.", "place", cached);

    page.single("executors", "Executors that are alive.", executors.alive().count());
    page.single("executors_lost_total", "Executors that were lost.", counts.executors_lost);
    page.single(
        "executors_retired_total",
        "Executors that were drained.",
        counts.executors_retired,
    );
    page.single("cores", "Tasks that can run at once.", executors.cores());
    let budgets = executors.alive().map(|executor| (executor.info.executor, executor.info.memory));
    page.labelled("memory_budget_bytes", "The memory budget.", "executor", budgets);
    let used = executors.alive().map(|executor| (executor.info.executor, executor.memory_used));
    page.labelled("memory_used_bytes", "The part of the budget in use.", "executor", used);
    page.0
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.declare(name, help);
        self.0 += &format!("rdd_{name} {value}\n");
    }

    fn labelled(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        samples: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) {
        self.declare(name, help);
        for (key, value) in samples {
            let key =
                key.to_string().replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            self.0 += &format!("rdd_{name}{{{label}=\"{key}\"}} {value}\n");
        }
    }

    fn declare(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.0 += &format!("# HELP rdd_{name} {help}\n# TYPE rdd_{name} {kind}\n");
    }
}
