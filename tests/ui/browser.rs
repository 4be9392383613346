//! Runs real jobs, and has the scripts in `browser/` look at their pages in Chromium.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use rdd::prelude::*;
use tempfile::TempDir;

use crate::advice::hot_pairs;
use crate::{shop, wait_until};

const MARKUP: &str = r#"</script><img src=x onerror="document.title='run'"><b>&amp;"#;

fn look(script: &str, url: &str, folder: &Path) {
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ui/browser").join(script));
    node.current_dir(folder).env("PAGE", url).env("MARKUP", MARKUP);
    assert!(node.status().unwrap().success(), "{script} failed on {url}");
}

struct Run {
    ctx: Context,
    folder: TempDir,
}

impl Run {
    fn new(name: &str, memory: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let builder = Context::builder().master("local[4]").app_name(name).memory(memory);
        Self { ctx: builder.ui("127.0.0.1:0").event_log(&folder).build().unwrap(), folder }
    }

    fn live_url(&self) -> String {
        format!("http://{}/", self.ctx.ui_address().unwrap())
    }

    /// A report on the log as it is now.
    fn report_url(&self) -> String {
        let report = self.folder.path().join("report.html");
        fs::write(&report, rdd_ui::report(self.ctx.event_log_path().unwrap()).unwrap()).unwrap();
        format!("file://{}", report.display())
    }

    fn look(&self, script: &str, url: &str) {
        look(script, url, self.folder.path());
    }

    fn look_live_and_in_a_report(&self, script: &str) {
        self.look(script, &self.live_url());
        self.look(script, &self.report_url());
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_pages_show_jobs_and_their_problems() {
    let run = Run::new("shop", 32 << 20);
    let _cached = shop::run(&run.ctx).unwrap();
    run.look_live_and_in_a_report("shop.js");
}

#[test]
#[ignore = "needs Chromium"]
fn names_and_messages_stay_text() {
    let run = Run::new(MARKUP, 64 << 20);
    run.ctx.set_job_description(MARKUP);
    let named = run.ctx.range(0..10, 1).set_name(MARKUP).cache();
    named.count().unwrap();
    named.for_each(|_| panic!("{MARKUP}")).unwrap_err();
    run.look_live_and_in_a_report("markup.js");
}

#[test]
#[ignore = "needs Chromium"]
fn the_pages_cope_with_many_tasks_stages_and_rdds() {
    let run = Run::new("large", 256 << 20);
    run.ctx.range(0..100_000, 100_000).count().unwrap();
    let start = run.ctx.range(0..10, 2);
    (1..500).fold(start.clone(), |rdd, _| rdd.repartition(2)).count().unwrap();
    (1..20_000).fold(start, |rdd, _| rdd.map(|n| n + 1)).count().unwrap();
    run.look_live_and_in_a_report("large.js");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_follows_a_running_job_and_a_report_shows_it_unfinished() {
    let run = Run::new("live", 64 << 20);
    let gate = run.folder.path().join("finish");
    let numbers = run.ctx.range(0..4, 4);
    let job =
        thread::spawn(move || numbers.for_each(move |n| wait_until(|| n != 2 || gate.exists())));
    let log = run.ctx.event_log_path().unwrap();
    wait_until(|| fs::read_to_string(log).unwrap().matches("task_ended").count() == 3);
    run.look("unfinished.js", &run.report_url());
    run.look("live.js", &run.live_url());
    job.join().unwrap().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_says_when_a_job_will_make_another_pass() {
    let run = Run::new("passes", 64 << 20);
    let gate = run.folder.path().join("finish");
    let numbers = run.ctx.range(0..4, 4).map(move |n| {
        wait_until(|| gate.exists());
        n
    });
    let job = thread::spawn(move || numbers.sort_by(|n| -n).count());
    run.look("passes.js", &run.live_url());
    job.join().unwrap().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_keeps_a_selection_through_redraws_and_shows_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let builder = Context::builder().master("local[2]").ui("127.0.0.1:0");
    // An open page gets three seconds to fetch the end, which a busy machine may not keep to.
    let run = Run { ctx: builder.ui_linger(Duration::from_secs(3600)).build().unwrap(), folder };
    let (ctx, gate) = (run.ctx.clone(), run.folder.path().join("finish"));
    thread::spawn(move || {
        let cached = ctx.range(0..10, 2).cache();
        cached.count().unwrap();
        let fail = |n| ctx.range(0..1, 1).try_map(move |_| Err::<(), _>(n)).count().unwrap_err();
        fail("the first error");
        wait_until(|| gate.exists());
        fail("the last error");
        ctx.stop();
    });
    run.look("ending.js", &run.live_url());
}

#[test]
#[ignore = "needs Chromium"]
fn a_stuck_job_shows_its_hot_key_and_the_stages_to_come() {
    let run = Run::new("stuck", 64 << 20);
    let gate = run.folder.path().join("finish");
    let groups = hot_pairs(&run.ctx).group_by_key_with(4).map(move |(key, _)| {
        wait_until(|| gate.exists());
        key
    });
    let job = thread::spawn(move || groups.distinct().count());
    run.look("stuck.js", &run.live_url());
    job.join().unwrap().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn nothing_links_to_a_forgotten_job() {
    let run = Run::new("forgetful", 64 << 20);
    for _ in 0..301 {
        run.ctx.range(0..1, 1).count().unwrap();
    }
    run.look_live_and_in_a_report("forgotten.js");
}

#[test]
#[ignore = "needs Chromium"]
fn an_open_page_outlives_its_program_and_picks_up_the_next() {
    let mut program = crate::child::running(|| {
        let ctx = Context::local(1).unwrap();
        ctx.range(0..10, 1).count().unwrap();
        fs::write("started", "").unwrap();
        wait_until(|| Path::new("die").exists());
        std::process::exit(9);
    });
    let folder = tempfile::tempdir().unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut first = program.current_dir(&folder).env("RDD_UI", &address).spawn().unwrap();
    wait_until(|| folder.path().join("started").exists());
    let (gate, url) = (folder.path().join("rerun"), format!("http://{address}/"));
    let reruns = thread::spawn(move || {
        first.wait().unwrap();
        wait_until(|| gate.exists());
        let serve = |name| Context::builder().app_name(name).ui(&address);
        let second = serve("second").build().unwrap();
        wait_until(|| gate.with_file_name("end").exists());
        drop(second);
        wait_until(|| gate.with_file_name("again").exists());
        serve("third").build().unwrap()
    });
    look("rerun.js", &url, folder.path());
    reruns.join().unwrap();
}
