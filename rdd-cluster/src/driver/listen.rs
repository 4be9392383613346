//! The launcher of `listen://`, where something else starts the executors.

use rdd_core::Result;

use crate::net::Address;
use crate::variables::{JOIN, SECRET, SECRET_FILE};
use crate::{Deployment, ExecutorSpec, Launcher};

#[derive(Clone)]
pub struct NoLauncher {
    port: u16,
}

impl NoLauncher {
    pub fn new(driver: &Address) -> Self {
        Self { port: driver.port }
    }
}

impl Launcher for NoLauncher {
    fn launch(&self, _: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
        Ok(Box::new(self.clone()))
    }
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
