//! Messages for the person who runs the program.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints one line on stderr.
pub fn tell(message: impl Display) {
    let line = format!("rdd: {}\n", printable(&message.to_string()));
    // With stderr closed there is nobody to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Logs a warning, or prints it if no `tracing` subscriber would show it.
pub fn warn(message: &str) {
    if tracing::enabled!(target: "rdd", tracing::Level::WARN) {
        tracing::warn!(target: "rdd", "{message}");
    } else {
        tell(format_args!("warning: {message}"));
    }
}

/// The text without the characters that a terminal takes for commands.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
