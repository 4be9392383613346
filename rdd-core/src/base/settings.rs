//! Reads `RDD_*` variables, so that every bad value gets the same kind of message.

use std::env::{self, VarError};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::{Error, Result};

/// The value of a variable, or `None` if it is unset or blank.
///
/// `expected` completes the sentence "it must be ...".
pub fn parsed<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let bad = |value: &dyn std::fmt::Debug| {
        Error::invalid_input(format!("{name} is {value:?}, but it must be {expected}"))
    };
    match env::var(name) {
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(value)) => Err(bad(&value)),
        Ok(value) if value.trim().is_empty() => Ok(None),
        Ok(value) => parse(value.trim()).map(Some).ok_or_else(|| bad(&value)),
    }
}

/// A variable is not read, and so cannot be wrong, where code has made the setting.
pub fn or_env<T>(
    set: Option<T>,
    variable: &str,
    read: impl FnOnce(&str) -> Result<Option<T>>,
) -> Result<Option<T>> {
    set.map_or_else(|| read(variable), |value| Ok(Some(value)))
}

/// Any text.
pub fn text(name: &str) -> Result<Option<String>> {
    parsed(name, "UTF-8 text", |text| Some(text.to_owned()))
}

/// A whole number above zero.
pub fn positive<T: FromStr + PartialOrd + Default>(name: &str) -> Result<Option<T>> {
    parsed(name, "a whole number above 0", |text| {
        text.parse().ok().filter(|number| *number > T::default())
    })
}

/// A switch.
pub fn flag(name: &str) -> Result<Option<bool>> {
    parsed(name, "true or false", truth)
}

/// The value of a switch.
pub fn truth(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A number of bytes above zero. As in Spark, `k`, `m` and `g` are powers of 1,024.
pub fn bytes(name: &str) -> Result<Option<u64>> {
    parsed(name, "a size above 0, such as 512MiB or 2g", |text| {
        let size = parse_size::Config::new().with_binary().parse_size(text);
        size.ok().filter(|&bytes| bytes > 0)
    })
}

/// A number of seconds, with or without a fraction.
pub fn seconds(name: &str) -> Result<Option<Duration>> {
    parsed(name, "a number of seconds, such as 30 or 0.5", |text| {
        Duration::try_from_secs_f64(text.parse().ok()?).ok()
    })
}

/// A path, which need not be UTF-8.
pub fn path(name: &str) -> Result<Option<PathBuf>> {
    Ok(env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from))
}

/// Whether this process runs the cells of evcxr, the Rust REPL and Jupyter kernel.
pub fn in_notebook() -> bool {
    env::var_os("EVCXR_IS_RUNTIME").is_some()
}
