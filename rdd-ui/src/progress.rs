//! A progress bar for each stage, on a terminal or in a notebook.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use rdd_core::events::{Event, Listener, StageInfo, TaskEnd};
use rdd_core::plumbing::settings::in_notebook;
use rdd_core::{CallSite, JobId, Result, StageId};
use rdd_sync::Mutex;

use crate::terminal::{printable, tell};
use crate::ticker::Ticker;

/// A job that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const REDRAW_EVERY: Duration = Duration::from_millis(100);
const REPRINT_EVERY: Duration = Duration::from_secs(1);
const MAX_BARS: usize = 6;
const TEMPLATE: &str = "{prefix:>10.bold} {bar:24.cyan/dim} {wide_msg}";

/// Draws the stages of slow jobs on stderr, and erases them before the action returns.
pub struct ProgressBars {
    board: Arc<Scoreboard>,
    _ticker: Ticker,
}

/// The counts have a lock of their own, so that tasks never wait for the terminal.
#[derive(Default)]
struct Scoreboard {
    counts: Mutex<Counts>,
    screen: Mutex<Screen>,
}

impl ProgressBars {
    /// Returns `None` unless stderr is a terminal that can redraw lines, or a notebook.
    pub fn start() -> Result<Option<Self>> {
        let board = Arc::new(Scoreboard::default());
        if in_notebook() {
            let (counted, printed) = (board.clone(), Mutex::new(Printed::default()));
            let ticker = Ticker::start("rdd-progress", REPRINT_EVERY, move || {
                let stages = counted.counts.lock().visible();
                printed.lock().update(&stages);
            })?;
            return Ok(Some(Self { board, _ticker: ticker }));
        }
        if board.screen.lock().lines.is_hidden() {
            return Ok(None);
        }
        let drawn = board.clone();
        let ticker = Ticker::start("rdd-progress", REDRAW_EVERY, move || {
            // Taken first, or a job could end and erase its bars just before they are drawn.
            let mut screen = drawn.screen.lock();
            let stages = drawn.counts.lock().visible();
            screen.draw(&stages);
        })?;
        Ok(Some(Self { board, _ticker: ticker }))
    }
}

impl Listener for ProgressBars {
    fn on_event(&self, event: &Event) {
        self.board.counts.lock().apply(event);
        // The program, or the warning, is about to print. Bars of other jobs return with the next tick.
        if matches!(event, Event::JobEnded(_) | Event::Warning(_)) {
            self.board.screen.lock().draw(&[]);
        }
    }
}

#[derive(Default)]
struct Counts {
    jobs: HashMap<JobId, Instant>,
    stages: BTreeMap<StageId, Stage>,
}

#[derive(Clone)]
struct Stage {
    id: StageId,
    job: JobId,
    attempt: u32,
    site: CallSite,
    tasks: u64,
    done: u64,
    failed: u64,
    started: Instant,
}

impl Counts {
    fn apply(&mut self, event: &Event) {
        match event {
            Event::JobStarted(job) => {
                self.jobs.insert(job.job, Instant::now());
            }
            Event::JobEnded(job) => {
                self.jobs.remove(&job.job);
                self.stages.retain(|_, stage| stage.job != job.job);
            }
            Event::StageStarted(info) => self.start_stage(info),
            Event::StageEnded(end) => {
                self.stages.remove(&end.stage);
            }
            Event::TaskEnded(end) if !end.cancelled => self.end_task(end),
            _ => {}
        }
    }

    fn start_stage(&mut self, info: &StageInfo) {
        let stage = Stage {
            id: info.stage,
            job: info.job,
            attempt: info.attempt,
            site: info.site.clone(),
            tasks: info.tasks as u64,
            done: 0,
            failed: 0,
            started: Instant::now(),
        };
        self.stages.insert(info.stage, stage);
    }

    fn end_task(&mut self, end: &TaskEnd) {
        match self.stages.get_mut(&end.info.stage) {
            Some(stage) if stage.attempt != end.info.stage_attempt => {}
            Some(stage) if end.error.is_some() => stage.failed += 1,
            // Output that was lost is made again, within the same attempt.
            Some(stage) => {
                (stage.done, stage.tasks) = (stage.done + 1, stage.tasks.max(stage.done + 1))
            }
            None => {}
        }
    }

    /// The running stages of slow jobs. Finished ones do not stay: redrawing several lines moves
    /// the cursor up, over whatever tasks have printed since.
    fn visible(&self) -> Vec<Stage> {
        let is_slow = |job| self.jobs.get(job).is_some_and(|start| start.elapsed() >= PATIENCE);
        let stages = self.stages.values().filter(|stage| is_slow(&stage.job));
        stages.take(MAX_BARS).cloned().collect()
    }
}

impl Stage {
    fn caption(&self) -> String {
        let Self { done, tasks, failed, site, .. } = self;
        let count = format!("{done}/{tasks}");
        let seconds = self.started.elapsed().as_secs_f64();
        let failures = if *failed > 0 { format!("({failed} failed) ") } else { String::new() };
        printable(&format!("{count:>9} {seconds:>6.1}s  {failures}{site}"))
    }
}

/// A notebook cannot redraw, so a stage gets a new line for each tenth of its tasks.
#[derive(Default)]
struct Printed(HashMap<StageId, usize>);

impl Printed {
    fn update(&mut self, stages: &[Stage]) {
        self.0.retain(|id, _| stages.iter().any(|stage| stage.id == *id));
        for stage in stages {
            let tenths = (10 * stage.done / stage.tasks.max(1)) as usize;
            if self.0.insert(stage.id, tenths) != Some(tenths) {
                tell(format_args!(
                    "Stage {} {:─<10} {}",
                    stage.id,
                    "━".repeat(tenths),
                    stage.caption()
                ));
            }
        }
    }
}

#[derive(Default)]
struct Screen {
    lines: MultiProgress,
    bars: Vec<ProgressBar>,
}

impl Screen {
    fn draw(&mut self, stages: &[Stage]) {
        for bar in self.bars.drain(stages.len().min(self.bars.len())..) {
            bar.finish_and_clear();
            self.lines.remove(&bar);
        }
        while self.bars.len() < stages.len() {
            let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            let bar = ProgressBar::hidden().with_style(style.progress_chars("━╸─"));
            self.bars.push(self.lines.add(bar));
        }
        for (bar, stage) in self.bars.iter().zip(stages) {
            bar.update(|state| {
                state.set_len(stage.tasks);
                state.set_pos(stage.done);
            });
            bar.set_prefix(format!("Stage {}", stage.id));
            bar.set_message(stage.caption());
        }
        // The calls above are rate-limited, which could leave the last bars stale for good.
        if let Some(bar) = self.bars.last() {
            bar.force_draw();
        }
    }
}
