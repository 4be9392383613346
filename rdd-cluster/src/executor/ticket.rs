//! How a process learns that it is an executor, and whose.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, process};

use rdd_core::plumbing::settings;
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::environment::withdraw_ticket;
use crate::config::DEFAULT_WAIT;
use crate::net::Address;
use crate::{Secret, variables};

/// Set before the ticket leaves the variables, for the contexts that other threads build later.
static WAS_TOLD_TO_JOIN: OnceLock<()> = OnceLock::new();

/// Whether the variables say that this process is an executor, or did.
pub fn is_told_to_join() -> bool {
    matches!(settings::text(variables::JOIN), Ok(Some(_))) || WAS_TOLD_TO_JOIN.get().is_some()
}

/// Whether this process is an executor, or will be one when it reaches its cluster's context.
pub fn is_executor() -> bool {
    is_told_to_join() || is_child_of_driver()
}

fn is_child_of_driver() -> bool {
    let parent = std::os::unix::process::parent_id().to_string();
    env::var_os(variables::PARENT_DRIVER).is_some_and(|driver| driver == *parent)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The driver started it as its child.
    Child,
    /// It was started after the driver began to listen.
    AfterDriver,
    /// It may be ahead of its driver.
    Independent,
}

/// What a driver writes into the socket that is its child's standard output.
#[derive(Serialize, Deserialize)]
pub struct ChildTicket {
    pub driver: Address,
    pub secret: String,
}

pub struct Ticket {
    pub origin: Origin,
    pub driver: Address,
    pub secret: Secret,
    /// How long to try to reach the driver.
    pub wait: Duration,
    pub own: OwnSettings,
    /// Those that it came in, and that the process no longer has.
    pub variables: Vec<(&'static str, OsString)>,
}

/// What was set for this executor alone, which wins over what the driver says.
#[derive(Default)]
pub struct OwnSettings {
    pub name: Option<String>,
    pub cores: Option<usize>,
    pub memory: Option<u64>,
    pub scratch_dir: Option<PathBuf>,
    pub address: Option<Address>,
}

impl Ticket {
    /// `None` unless this process is an executor.
    pub fn take() -> Result<Option<Self>> {
        match Self::from_parent()? {
            Some(ticket) => Ok(Some(ticket)),
            None => Ok(Self::from_env()?.map(|ticket| {
                WAS_TOLD_TO_JOIN.get_or_init(|| ());
                Self { variables: withdraw_ticket(), ..ticket }
            })),
        }
    }

    /// The ticket can be read only once, so what a closure starts is no executor, though it
    /// inherits the variable.
    fn from_parent() -> Result<Option<Self>> {
        if env::var_os(variables::PARENT_DRIVER).is_none() {
            return Ok(None);
        }
        let Some(ChildTicket { driver, secret }) = read_child_ticket() else {
            if !is_child_of_driver() {
                return Ok(None);
            }
            return Err(Error::invalid_input("this executor's standard output was redirected")
                .advice("build the context first"));
        };
        let secret = Secret::new(&secret)?;
        let own = OwnSettings { name: Some(process::id().to_string()), ..OwnSettings::default() };
        Ok(Some(Self {
            origin: Origin::Child,
            driver,
            secret,
            wait: DEFAULT_WAIT,
            own,
            variables: Vec::new(),
        }))
    }

    fn from_env() -> Result<Option<Self>> {
        let with_port = |text: &str| Address::parse(text).ok().filter(|address| address.port != 0);
        let Some(driver) = settings::parsed(variables::JOIN, "the driver's HOST:PORT", with_port)?
        else {
            return Ok(None);
        };
        let started = settings::flag(variables::DRIVER_STARTED)?.unwrap_or(false);
        let address = |text: &str| Address::parse(text).ok();
        Ok(Some(Self {
            origin: if started { Origin::AfterDriver } else { Origin::Independent },
            driver,
            secret: Secret::from_env()?,
            wait: settings::seconds(variables::EXECUTOR_WAIT)?.unwrap_or(DEFAULT_WAIT),
            own: OwnSettings {
                name: settings::text(variables::EXECUTOR_NAME)?,
                cores: settings::positive(variables::EXECUTOR_CORES)?,
                memory: settings::bytes(variables::EXECUTOR_MEMORY)?,
                scratch_dir: settings::path(variables::SCRATCH_DIR)?,
                address: settings::parsed(
                    variables::EXECUTOR_ADDRESS,
                    "HOST or HOST:PORT",
                    address,
                )?,
            },
            variables: Vec::new(),
        }))
    }
}

/// The driver wrote it before it started this process, so there is no need to wait.
fn read_child_ticket() -> Option<ChildTicket> {
    let mut socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned().ok()?);
    // This fails on anything but a Unix socket, which is thus left as it is.
    socket.local_addr().ok()?;
    socket.set_nonblocking(true).ok()?;
    let mut bytes = Vec::new();
    let _would_block = socket.read_to_end(&mut bytes);
    socket.set_nonblocking(false).ok()?;
    rdd_codec::from_slice(&bytes).ok()
}
