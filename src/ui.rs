//! The listeners that show what a context is doing.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rdd_core::settings::{self, or_env};
use rdd_ui::{EventLog, Logs, Progress};

use crate::{Context, ContextBuilder, Driver, Listener, Result};

#[derive(Default)]
pub(crate) struct Settings {
    address: Option<String>,
    event_log: Option<PathBuf>,
    progress: Option<bool>,
}

/// What a context keeps of them. Dropping it stops the web page.
#[derive(Default)]
pub(crate) struct Ui {
    /// Owns the server.
    stop_server: Option<Arc<dyn Fn() + Send + Sync>>,
    address: Option<SocketAddr>,
    event_log: Option<PathBuf>,
}

impl ContextBuilder {
    /// Serves a live web page of jobs, stages and executors at `HOST:PORT` (`RDD_UI`). A bare port
    /// is on 127.0.0.1, and port 0 is any free one. Needs the `ui` feature.
    pub fn ui(mut self, address: &str) -> Self {
        self.ui.address = Some(address.to_owned());
        self
    }

    /// Records every event in a local file, or in a new file in a folder (`RDD_EVENT_LOG`). The
    /// `rdd-report` command turns the log into web pages. No earlier log is overwritten.
    pub fn event_log(mut self, path: impl AsRef<Path>) -> Self {
        self.ui.event_log = Some(path.as_ref().to_owned());
        self
    }

    /// Whether slow jobs show progress bars in a terminal or a notebook (`RDD_PROGRESS`). On by
    /// default.
    pub fn progress(mut self, enabled: bool) -> Self {
        self.ui.progress = Some(enabled);
        self
    }
}

impl Context {
    /// Where the web page is served, if it is. See [`ContextBuilder::ui`].
    pub fn ui_address(&self) -> Option<SocketAddr> {
        self.ui().address
    }

    /// The file that events are recorded in, if they are. See [`ContextBuilder::event_log`].
    ///
    /// ```
    /// let folder = tempfile::tempdir()?;
    /// let ctx = rdd::Context::builder().event_log(&folder).build()?;
    /// ctx.range(0..10, 2).count()?;
    /// assert!(std::fs::read_to_string(ctx.event_log_path().unwrap())?.contains("job_ended"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn event_log_path(&self) -> Option<&Path> {
        self.ui().event_log.as_deref()
    }
}

impl Settings {
    /// Starts what was asked for, and adds it to the context's listeners.
    pub(crate) fn start(self, listeners: &mut Vec<Box<dyn Listener>>) -> Result<Ui> {
        let mut ui = Ui::default();
        // An executor runs the program up to its first cluster context, local ones included.
        #[cfg(feature = "cluster")]
        if rdd_cluster::is_executor() {
            return Ok(ui);
        }
        // The bars come before the logs, so that they are erased before a warning is printed.
        if or_env(self.progress, "RDD_PROGRESS", settings::flag)?.unwrap_or(true)
            && let Some(bars) = Progress::start()?
        {
            listeners.push(Box::new(bars));
        }
        listeners.push(Box::new(Logs::default()));
        if let Some(address) = or_env(self.address, "RDD_UI", settings::text)? {
            listeners.push(ui.serve(&address)?);
        }
        if let Some(path) = or_env(self.event_log, "RDD_EVENT_LOG", settings::path)? {
            let log = EventLog::create(&path)?;
            ui.event_log = Some(log.path().to_owned());
            listeners.push(Box::new(log));
        }
        Ok(ui)
    }
}

impl Ui {
    /// Frees the page's port when the context is stopped, even if it is not dropped.
    pub(crate) fn stop_with(&self, driver: &Driver) {
        if let Some(stop_server) = &self.stop_server {
            driver.on_stop(Arc::downgrade(stop_server));
        }
    }

    #[cfg(feature = "ui")]
    fn serve(&mut self, address: &str) -> Result<Box<dyn Listener>> {
        let server = rdd_ui::WebUi::start(address)?;
        let listener = server.listener();
        self.address = Some(server.address());
        self.stop_server = Some(Arc::new(move || server.stop()));
        Ok(Box::new(listener))
    }

    #[cfg(not(feature = "ui"))]
    fn serve(&mut self, _address: &str) -> Result<Box<dyn Listener>> {
        let error = crate::Error::invalid_input("the web page (RDD_UI) was not compiled in");
        Err(error.advice("enable the `ui` feature of `rdd-rs`"))
    }
}
