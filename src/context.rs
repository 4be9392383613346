//! The handle that a program starts from.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::ui::Ui;
use crate::{ContextBuilder, Driver, Result};

/// A running engine: its threads or executors, its memory and its scratch folder.
///
/// It makes RDDs, broadcasts and accumulators through the methods of [`Driver`], to which it
/// dereferences. Clones share one engine. Dropping the last one stops the engine and deletes all
/// that it stored; an action on an RDD that is still around starts it afresh.
#[derive(Clone)]
pub struct Context(Arc<Owner>);

struct Owner {
    driver: Driver,
    ui: Ui,
}

impl Drop for Owner {
    fn drop(&mut self) {
        rdd_core::engine::shut_down(&self.driver);
    }
}

impl Context {
    /// A context as the `RDD_*` variables describe it: with none set, one thread for each core.
    pub fn from_env() -> Result<Self> {
        Self::builder().build()
    }

    /// A context that runs tasks on `threads` threads of this process, whatever `RDD_MASTER` says.
    ///
    /// ```
    /// assert_eq!(rdd::Context::local(3)?.default_parallelism(), 3);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn local(threads: usize) -> Result<Self> {
        Self::builder().master(&format!("local[{threads}]")).build()
    }

    /// Starts the description of a context.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    pub(crate) fn new(driver: Driver, ui: Ui) -> Self {
        ui.stop_with(&driver);
        Self(Arc::new(Owner { driver, ui }))
    }

    pub(crate) fn ui(&self) -> &Ui {
        &self.0.ui
    }
}

impl Deref for Context {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        &self.0.driver
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.driver.fmt(f)
    }
}
