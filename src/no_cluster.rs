//! Stands in for `cluster` where that feature is off.

use std::path::PathBuf;
use std::sync::Arc;

use rdd_core::engine::{Runner, Services};
use rdd_scheduler::Policy;

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Choices {}

impl Choices {
    pub fn implied_master(&self, _: Option<&str>) -> Option<&'static str> {
        None
    }

    pub fn into_cluster(self, master: &str) -> Result<Cluster> {
        Err(Error::invalid_input(format!(
            "the master (RDD_MASTER) is {master:?}, but any other than local[..] needs the \
             feature `cluster` of rdd-rs"
        )))
    }
}

pub(crate) enum Cluster {}

impl Cluster {
    pub fn executor_memory(&self) -> Result<Option<u64>> {
        match *self {}
    }

    pub fn start(
        &self,
        _: Arc<Services>,
        _: Policy,
        _: String,
        _: Option<u64>,
        _: Option<PathBuf>,
    ) -> Result<Box<dyn Runner>> {
        match *self {}
    }
}
