//! The id of a write: random, and then the driver's machine and process, as in `RANDOMwMACHINEpPID`.

use rdd_core::Result;

use crate::base::{process, unique_id};

pub(super) fn new() -> Result<String> {
    let driver = machine().map(|machine| format!("{machine}{}", std::process::id()));
    Ok(format!("{}w{}", unique_id::new()?, driver.unwrap_or_default()))
}

/// Whether the write was made under a manifest of version 1 or 2. Their ids have no `w`.
pub(super) fn is_legacy(id: &str) -> bool {
    !id.contains('w')
}

/// Whether the write's driver ran on this machine, and has ended.
pub(super) fn is_orphan(id: &str) -> bool {
    let driver = id.split_once('w').and_then(|(_, driver)| driver.strip_prefix(&machine()?));
    driver.is_some_and(process::is_dead)
}

fn machine() -> Option<String> {
    Some(format!("{:08x}p", crc32fast::hash(process::this_machine()?.as_bytes())))
}
