//! Describes the executors of a context to its launcher.

use std::ffi::OsString;

use rdd_core::Result;
use rdd_core::plumbing::settings;

use crate::config::Config;
use crate::net::Address;
use crate::{ExecutorSpec, executable, variables};

pub fn new(
    config: &Config,
    driver: &Address,
    build_id: String,
    arguments: Vec<OsString>,
) -> Result<ExecutorSpec> {
    // Contexts that the program builds first must be of the same kind in an executor.
    let master = settings::text(variables::MASTER)?.unwrap_or_else(|| "local[*]".into());
    let scratch_dir = config.scratch_dir.as_ref().and_then(|dir| dir.to_str());
    let variables = [
        (variables::JOIN, Some(driver.to_string())),
        (variables::DRIVER_STARTED, Some("true".into())),
        (variables::MASTER, Some(master)),
        (variables::EXECUTOR_WAIT, Some(config.wait.as_secs_f64().to_string())),
        // An engine may pass on the user's variables, over which the choices in code must win.
        (variables::EXECUTOR_CORES, config.cores.map(|cores| cores.to_string())),
        (variables::EXECUTOR_MEMORY, config.memory.map(|bytes| bytes.to_string())),
        (variables::SCRATCH_DIR, scratch_dir.map(str::to_owned)),
    ];
    let set = |(name, value): (&str, Option<String>)| Some((name.to_owned(), value?));
    Ok(ExecutorSpec {
        app_name: config.app_name.clone(),
        executable: executable::path()?,
        build_id,
        arguments,
        variables: variables.into_iter().filter_map(set).collect(),
        secret: config.secret.clone(),
        executors: config.first_executors(),
        max_executors: config.executors,
        grace: config.grace,
        #[cfg(feature = "kubernetes")]
        wait: config.wait,
        cores: config.cores,
        memory: config.memory,
    })
}
