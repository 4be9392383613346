//! Finds the header at the top of a file, and with it the delimiter.

use rdd_core::{Error, Result};

use super::dialect::{Dialect, ascii};
use super::fields::Fields;
use crate::CsvOptions;
use crate::base::bad_record::excerpt;
use crate::formats::text::Lines;
use crate::rows::matching::Matching;
use crate::rows::shape::Shape;

const USUAL_DELIMITERS: [u8; 4] = *b",;\t|";
/// How far below a title the header may lie.
const MAX_TITLE_LINES: usize = 20;

/// What precedes the records of a file.
pub(super) struct Top {
    pub dialect: Dialect,
    pub header: Option<Vec<String>>,
}

impl Top {
    /// Leaves `lines` before the first record.
    pub(super) fn read(lines: &mut Lines, shape: &Shape, options: &CsvOptions) -> Result<Self> {
        let mut top = Self { dialect: Dialect::new(options)?, header: None };
        for _ in 0..options.skip_lines {
            if !lines.advance()? {
                break;
            }
        }
        if !options.header || !top.next_line(lines)? {
            return Ok(top);
        }
        let mut is_settled = options.delimiter.is_some();
        if let &[b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named] = lines.bytes() {
            if !std::mem::replace(&mut is_settled, true) {
                top.dialect.delimiter = ascii("sep=", named.into(), options.quote)?;
            }
            if !top.next_line(lines)? {
                return Ok(top);
            }
        }
        if let Matching::Fields(keys @ [_, ..]) = Matching::of(shape) {
            let delimiters =
                if is_settled { &[top.dialect.delimiter][..] } else { &USUAL_DELIMITERS };
            top.find_names(lines, keys, delimiters)?;
        }
        let mut fields = Fields::default();
        fields.read(lines, top.dialect)??;
        top.header = Some(fields.iter().map(|name| column_name(name).to_owned()).collect());
        Ok(top)
    }

    fn next_line(&self, lines: &mut Lines) -> Result<bool> {
        while lines.advance()? {
            let is_filler = |byte: &u8| USUAL_DELIMITERS.contains(byte);
            if !self.dialect.is_blank(lines.bytes()) && !lines.bytes().iter().all(is_filler) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to the line that names a struct's fields, and takes the delimiter under which it names
    /// the most. Below the first line one name could be chance, so it takes two.
    fn find_names(
        &mut self,
        lines: &mut Lines,
        keys: &'static [&'static str],
        delimiters: &[u8],
    ) -> Result<()> {
        let Some(first) = lines.text().map(str::to_owned) else {
            return Err(lines.undecodable().into());
        };
        let place = lines.place().to_string();
        let mut fields = Fields::default();
        for below in 0..=MAX_TITLE_LINES {
            let line = lines.text().unwrap_or_default();
            let named = |delimiter: &u8| {
                fields.split(line, Dialect { delimiter: *delimiter, ..self.dialect });
                let is_field =
                    |name: &&str| Matching::Fields(keys).field_for(column_name(name)).is_some();
                (fields.iter().filter(is_field).count(), *delimiter)
            };
            let best = delimiters.iter().rev().map(named).max_by_key(|(count, _)| *count);
            if let Some((_, delimiter)) = best.filter(|(count, _)| *count > below.min(1)) {
                self.dialect.delimiter = delimiter;
                return Ok(());
            }
            if !self.next_line(lines)? {
                break;
            }
        }
        let problem = format!("names none of the fields {}", keys.join(", "));
        Err(bad_header(&first, &problem, self.dialect).context(place))
    }

    /// An error about the header, with the likeliest cure.
    pub(super) fn fault(&self, problem: &str) -> Error {
        bad_header(&self.text(), problem, self.dialect)
    }

    /// An error about a header that was found, but `has` other columns than the record needs.
    pub(super) fn misfit(&self, has: &str) -> Error {
        Error::invalid_data(format!("the header {} has {has}", excerpt(&self.text()))).advice(
            "name a field's column with #[serde(rename)], or make the field an `Option` if a file \
             may lack it",
        )
    }

    fn text(&self) -> String {
        let delimiter = char::from(self.dialect.delimiter).to_string();
        self.header.as_deref().unwrap_or_default().join(&delimiter)
    }
}

/// A space before a quote makes the quote part of the field, but hardly of the name.
fn column_name(field: &str) -> &str {
    let name = field.trim();
    name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name)
}

fn bad_header(text: &str, problem: &str, dialect: Dialect) -> Error {
    let others = USUAL_DELIMITERS.into_iter().filter(|&other| other != dialect.delimiter);
    let other = (others.map(char::from).filter(|&other| text.contains(other)))
        .max_by_key(|&other| text.matches(other).count());
    let error = Error::invalid_data(format!("the header {} {problem}", excerpt(text)));
    match other {
        _ if text.contains('\0') => error.advice("if the file is UTF-16, set the option `encoding`"),
        Some(other) => error.advice(format_args!(
            "set the option `delimiter` to {other:?}, or `skip_lines` if this line is a title"
        )),
        None => error.advice(
            "set the option `skip_lines` if a title precedes the header, `header` to false if there \
             is none, or `delimiter` if that is another",
        ),
    }
}
