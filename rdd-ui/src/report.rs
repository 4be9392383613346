//! The pages of a finished or crashed run, as one HTML file.

use std::fs::File;
use std::path::Path;

use rdd_core::{Error, Result};

use crate::assets::{self, SCRIPT, STYLE};
use crate::{event_log, routes, terminal};

/// Turns an event log into HTML that needs no server and no other file.
pub fn report(log: &Path) -> Result<String> {
    let history = File::open(log)
        .map_err(Error::from)
        .and_then(event_log::replay)
        .map_err(|error| error.context(format_args!("cannot read {}", log.display())))?;
    history.notes.iter().for_each(terminal::tell);

    let nonce = format!("{:016x}", getrandom::u64().map_err(Error::other)?);
    let policy = assets::policy(&format!("'nonce-{nonce}'"));
    let head = format!(
        r#"<meta http-equiv="Content-Security-Policy" content="{policy}">
<style nonce="{nonce}">{STYLE}</style>"#
    );
    // In a script element only `<` can start markup, and JSON has it only inside strings.
    let answers = routes::snapshot(&history).replace('<', r"\u003c");
    let scripts = format!(
        r#"<script type="application/json" id="answers">{answers}</script>
<script nonce="{nonce}">{SCRIPT}</script>"#
    );
    Ok(assets::page(&head, &scripts))
}
