//! The listeners that show what a context is doing.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rdd_core::plumbing::settings::{self, or_env};
use rdd_ui::{EventLog, Logs, ProgressBars};

use crate::{Context, ContextBuilder, Driver, Listener, Result};

#[derive(Default)]
pub(crate) struct Settings {
    address: Option<String>,
    allowed_hosts: Option<Vec<String>>,
    linger: Option<Duration>,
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

    /// Further names under which a page on loopback may be asked for, such as
    /// `host.docker.internal` (`RDD_UI_ALLOW_HOSTS`, with commas between them).
    pub fn ui_allow_hosts(mut self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ui.allowed_hosts = Some(hosts.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps the web page up for this long after the context has ended (`RDD_UI_LINGER`, in
    /// seconds). Dropping or stopping the context waits meanwhile. By default it does not.
    pub fn ui_linger(mut self, time: Duration) -> Self {
        self.ui.linger = Some(time);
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
            && let Some(bars) = ProgressBars::start()?
        {
            listeners.push(Box::new(bars));
        }
        listeners.push(Box::new(Logs::default()));
        if let Some(address) = or_env(self.address, "RDD_UI", settings::text)? {
            let hosts = or_env(self.allowed_hosts, "RDD_UI_ALLOW_HOSTS", host_names)?;
            let linger = or_env(self.linger, "RDD_UI_LINGER", settings::seconds)?;
            let (hosts, linger) = (hosts.unwrap_or_default(), linger.unwrap_or_default());
            listeners.push(ui.serve(&address, &hosts, linger)?);
        }
        if let Some(path) = or_env(self.event_log, "RDD_EVENT_LOG", settings::path)? {
            let log = EventLog::create(&path)?;
            ui.event_log = Some(log.path().to_owned());
            listeners.push(Box::new(log));
        }
        Ok(ui)
    }
}

fn host_names(variable: &str) -> Result<Option<Vec<String>>> {
    settings::parsed(variable, "host names", |names| {
        Some(names.split([',', ' ']).filter(|name| !name.is_empty()).map(String::from).collect())
    })
}

impl Ui {
    /// Frees the page's port when the context is stopped, even if it is not dropped.
    pub(crate) fn stop_with(&self, driver: &Driver) {
        if let Some(stop_server) = &self.stop_server {
            rdd_core::plumbing::on_stop(driver, Arc::downgrade(stop_server));
        }
    }

    #[cfg(feature = "ui")]
    fn serve(
        &mut self,
        address: &str,
        hosts: &[String],
        linger: Duration,
    ) -> Result<Box<dyn Listener>> {
        let server = rdd_ui::WebUi::start(address, hosts, linger)?;
        let listener = server.listener();
        self.address = Some(server.address());
        self.stop_server = Some(Arc::new(move || server.finish()));
        Ok(Box::new(listener))
    }

    #[cfg(not(feature = "ui"))]
    fn serve(&mut self, _: &str, _: &[String], _: Duration) -> Result<Box<dyn Listener>> {
        let error = crate::Error::invalid_input("the web page (RDD_UI) was not compiled in");
        Err(error.advice("enable the `ui` feature of `rdd-rs`"))
    }
}
