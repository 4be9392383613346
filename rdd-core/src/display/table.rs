//! Records as rows and columns.

use std::collections::HashMap;
use std::io::{self, Write};

use rdd_codec::Field;
use unicode_width::UnicodeWidthStr;

use super::{escaped, notebook, printable};
use crate::Result;
use crate::base::settings;

/// The most characters in a cell.
const MAX_CELL: usize = 100;

/// The most columns. Records that are maps may have any number of keys.
const MAX_COLUMNS: usize = 100;

pub(crate) struct Table {
    columns: Vec<Column>,
    rows: usize,
}

struct Column {
    /// The heading, and then one for each record.
    cells: Vec<String>,
    is_numeric: bool,
}

impl Table {
    /// Each record is in the codec's tagged format.
    pub fn of(records: &[Vec<u8>]) -> Result<Self> {
        let (mut paths, mut by_path) = (Vec::new(), HashMap::<String, Vec<_>>::new());
        for (row, record) in records.iter().enumerate() {
            for field in rdd_codec::fields(record)? {
                let fields = by_path.entry(field.path.clone()).or_default();
                paths.extend(fields.is_empty().then(|| field.path.clone()));
                fields.push((row, field));
            }
        }
        let is_cut = paths.len() > MAX_COLUMNS;
        paths.truncate(MAX_COLUMNS);
        // A struct that is sometimes `None` needs no column beside those of its fields.
        let is_needed = |path: &&String| {
            let start = if path.is_empty() { String::new() } else { format!("{path}.") };
            by_path[*path].iter().any(|(_, field)| field.text.is_some())
                || !paths.iter().any(|other| other != *path && other.starts_with(&start))
        };
        let column = |path: &String| Column::new(path, &by_path[path], records.len());
        let mut columns = Vec::from_iter(paths.iter().filter(is_needed).map(column));
        if is_cut || columns.is_empty() {
            columns.push(Column::new(if is_cut { "…" } else { "" }, &[], records.len()));
        }
        Ok(Self { columns, rows: records.len() })
    }

    pub fn print(&self) -> io::Result<()> {
        if settings::in_notebook() {
            return notebook::add_output(&self.text(), &self.html());
        }
        io::stdout().lock().write_all(self.text().as_bytes())
    }

    fn text(&self) -> String {
        let widest = |column: &Column| column.cells.iter().map(|cell| cell.width()).max();
        let widths = Vec::from_iter(self.columns.iter().filter_map(widest));
        let dashes = widths.iter().map(|width| format!("+{}", "-".repeat(width + 2)));
        let rule = String::from_iter(dashes) + "+\n";
        let line = |row: usize| {
            let cells = self.columns.iter().zip(&widths).map(|(column, width)| {
                let (cell, gap) =
                    (&column.cells[row], " ".repeat(width - column.cells[row].width()));
                if column.is_numeric {
                    format!("| {gap}{cell} ")
                } else {
                    format!("| {cell}{gap} ")
                }
            });
            String::from_iter(cells) + "|\n"
        };
        format!("{rule}{}{rule}{}{rule}", line(0), String::from_iter((1..=self.rows).map(line)))
    }

    fn html(&self) -> String {
        let line = |row: usize| {
            let tag = if row == 0 { "th" } else { "td" };
            let cells = self.columns.iter().map(|column| {
                let side = if column.is_numeric { "right" } else { "left" };
                // Jupyter would typeset what stands between two `$`, but not inside `code`.
                let cell = format!("<code>{}</code>", escaped(&column.cells[row]));
                format!("<{tag} style=\"text-align: {side}\">{cell}</{tag}>")
            });
            format!("<tr>{}</tr>", String::from_iter(cells))
        };
        let body = String::from_iter((1..=self.rows).map(line));
        format!("<table><thead>{}</thead><tbody>{body}</tbody></table>\n", line(0))
    }
}

impl Column {
    fn new(path: &str, fields: &[(usize, Field)], rows: usize) -> Self {
        let mut cells = vec![String::new(); rows + 1];
        cells[0] = cell(if path.is_empty() { "value" } else { path });
        for (row, field) in fields {
            cells[row + 1] = cell(field.text.as_deref().unwrap_or("None"));
        }
        let mut present = fields.iter().filter(|(_, field)| field.text.is_some());
        Self { cells, is_numeric: present.all(|(_, field)| field.is_number) }
    }
}

fn cell(text: &str) -> String {
    match text.char_indices().nth(MAX_CELL) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Serialize;

    use super::*;

    fn table<T: Serialize>(records: &[T]) -> Table {
        Table::of(&Vec::from_iter(records.iter().map(|r| rdd_codec::to_vec(r).unwrap()))).unwrap()
    }

    #[derive(Serialize)]
    struct Place {
        city: &'static str,
        floor: Option<i8>,
    }

    #[derive(Serialize)]
    enum Status {
        New,
        Paid(f32),
        Sent { by: char },
    }

    #[test]
    fn structs_and_tuples_become_columns_and_all_else_stays_in_its_cell() {
        let records = [
            (Status::New, None, vec![]),
            (Status::Paid(0.1), Some(Place { city: "東京", floor: Some(-12) }), vec![(1, "a")]),
            (Status::Sent { by: 'x' }, Some(Place { city: "Oslo", floor: None }), vec![]),
        ];
        let expected = r#"
+---------------+------------+--------+---------+
| 0             | 2          | 1.city | 1.floor |
+---------------+------------+--------+---------+
| New           | []         |        |         |
| Paid(0.1)     | [(1, "a")] | 東京   |     -12 |
| Sent{by: "x"} | []         | Oslo   |    None |
+---------------+------------+--------+---------+
"#;
        assert_eq!(table(&records).text(), expected.trim_start());
    }

    #[test]
    fn no_records_and_very_wide_ones_still_make_a_table() {
        assert_eq!(table::<u8>(&[]).text(), "+-------+\n| value |\n+-------+\n+-------+\n");
        assert_eq!(table(&["é".repeat(500)]).columns[0].cells[1], "é".repeat(MAX_CELL) + "…");
        let wide = table(&[BTreeMap::from_iter((0..5000).map(|key| (key, u128::MAX)))]);
        assert_eq!(wide.columns.len(), MAX_COLUMNS + 1);
        assert_eq!(wide.columns[7].cells, ["7".to_owned(), u128::MAX.to_string()]);
    }

    #[test]
    fn a_users_text_stays_text() {
        let table = table(&[BTreeMap::from([("<b>", "\x1b[2J&\n<script>")])]);
        assert!(table.text().contains("| \\u{1b}[2J&\\n<script> |"), "{}", table.text());
        let html = table.html();
        assert!(html.contains(">&lt;b&gt;<") && html.contains("&amp;\\n&lt;script&gt;"), "{html}");
    }
}
