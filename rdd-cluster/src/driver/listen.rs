//! The deployment of `listen://`, where something else starts the executors.

use rdd_core::Result;

use crate::Deployment;
use crate::variables::{JOIN, SECRET, SECRET_FILE};

pub struct NoLauncher {
    /// The one that the driver listens on.
    pub port: u16,
}

impl Deployment for NoLauncher {
    fn maintain(&mut self) -> Result<()> {
        Ok(())
    }

    fn report(&mut self) -> String {
        format!(
            "To start an executor, run this same executable with {JOIN}=HOST:{}, where HOST is \
             this machine, and with the driver's secret in {SECRET} or {SECRET_FILE}.",
            self.port
        )
    }

    fn stop(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
