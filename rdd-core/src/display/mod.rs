//! Draws tables and pictures for people, in a terminal or a notebook.

pub(crate) mod notebook;
mod picture;
mod table;

pub(crate) use picture::{Shape, svg};
pub(crate) use table::Table;

/// The text without the characters that a terminal or XML takes for commands, or that reorder a line.
fn printable(text: &str) -> String {
    let is_command = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut shown = String::new();
    for c in text.chars() {
        if is_command(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// The text as the content of an element of HTML or SVG.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
