//! The id of a write: random, and then the driver's machine and process, as in `RANDOMmMACHINEpPID`.

use rdd_core::Result;

use crate::base::{process, unique_id};

pub(super) fn new() -> Result<String> {
    let driver = machine().map(|machine| format!("{machine}{}", std::process::id()));
    Ok(unique_id::new()? + &driver.unwrap_or_default())
}

/// Whether the write's driver ran on this machine, and has ended.
pub(super) fn is_orphan(id: &str) -> bool {
    let driver = machine().and_then(|machine| Some(id.split_once(&machine)?.1));
    driver.is_some_and(process::is_dead)
}

fn machine() -> Option<String> {
    Some(format!("m{:08x}p", crc32fast::hash(process::this_machine()?.as_bytes())))
}
