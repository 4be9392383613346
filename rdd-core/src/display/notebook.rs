//! Output for evcxr, the Rust REPL and Jupyter kernel.

use std::io::{self, Write};

use rdd_sync::Mutex;

/// Sets the cell's output, in several forms. The REPL shows `text/plain`, and Jupyter the richest.
pub(crate) fn set_output(forms: [(&str, &str); 2]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for (media_type, content) in forms {
        // A line that starts so could be one of evcxr's own markers.
        let content = content.trim_end().replace("\nEVCXR_", "\n EVCXR_");
        writeln!(out, "EVCXR_BEGIN_CONTENT {media_type}\n{content}\nEVCXR_END_CONTENT")?;
    }
    Ok(())
}

/// Adds to the cell's output.
pub(crate) fn add_output(text: &str, html: &str) -> io::Result<()> {
    // evcxr keeps only the last output of a cell. Each cell has its own copy of this static.
    static SO_FAR: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));
    let (all_text, all_html) = &mut *SO_FAR.lock();
    all_text.push_str(text);
    all_html.push_str(html);
    set_output([("text/plain", all_text), ("text/html", all_html)])
}
