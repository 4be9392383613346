//! The files of the page, embedded in the program.

pub const STYLE: &str =
    concat!(include_str!("../assets/page.css"), include_str!("../assets/charts.css"));

/// One script, since modules cannot import each other inside a single HTML file.
pub const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("../assets/dom.js"),
    include_str!("../assets/format.js"),
    include_str!("../assets/widgets.js"),
    include_str!("../assets/dag.js"),
    include_str!("../assets/timeline.js"),
    include_str!("../assets/jobs.js"),
    include_str!("../assets/stages.js"),
    include_str!("../assets/resources.js"),
    include_str!("../assets/app.js"),
);

/// A content security policy that allows only the script and style of `source`, and forbids
/// turning any string into markup.
pub fn policy(source: &str) -> String {
    format!(
        "default-src 'none'; script-src {source}; style-src {source}; img-src data:; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
}

/// The page, with the markup that brings its style and script.
pub fn page(head: &str, scripts: &str) -> String {
    format!(include_str!("../assets/page.html"), head = head, scripts = scripts)
}
