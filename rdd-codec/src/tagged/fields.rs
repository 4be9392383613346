//! An encoded value as text for people to read, without its type.

use std::fmt::{self, Write};

use serde::Deserializer;
use serde::de::Visitor;

use super::reader::Reader;
use super::tag;
use crate::Result;
use crate::nesting::{Depth, with_enough_stack};
use crate::primitives::Input;

/// A part of a value that is not itself a struct or a tuple.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// The names and positions that lead to it, joined by dots. Empty for the value itself.
    pub path: String,
    /// `None` for a `None`. Text is as it is, and anything else is much as `Debug` has it.
    pub text: Option<String>,
    /// Whether it is an integer or a float.
    pub is_number: bool,
}

/// Takes apart what [`to_vec`](crate::to_vec) wrote.
///
/// ```
/// let fields = rdd_codec::fields(&rdd_codec::to_vec(&("a", (1, vec![Some('b')])))?)?;
/// let fields = Vec::from_iter(fields.iter().map(|f| (&*f.path, f.text.as_deref().unwrap())));
/// assert_eq!(fields, [("0", "a"), ("1.0", "1"), ("1.1", "[\"b\"]")]);
/// # Ok::<(), rdd_codec::Error>(())
/// ```
pub fn fields(bytes: &[u8]) -> Result<Vec<Field>> {
    with_enough_stack(|depth| {
        let mut fields = Vec::new();
        Walk { input: Input(bytes), depth }.split(String::new(), &mut fields)?;
        Ok(fields)
    })
}

struct Walk<'a> {
    input: Input<'a>,
    depth: Depth,
}

impl Walk<'_> {
    /// The next tag that is not a `Some`.
    fn peek(&mut self) -> u8 {
        while self.input.eat(tag::SOME) {}
        self.input.0.first().copied().unwrap_or(tag::END)
    }

    fn each(&mut self, mut element: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        self.input.byte()?;
        self.depth.descend()?;
        let mut index = 0;
        while !self.input.eat(tag::END) {
            element(self, index)?;
            index += 1;
        }
        self.depth.ascend();
        Ok(())
    }

    fn split(&mut self, path: String, fields: &mut Vec<Field>) -> Result<()> {
        let kind = self.peek();
        // A struct with a flattened field is written as a map.
        if matches!(kind, tag::TUPLE | tag::STRUCT) || kind == tag::MAP && path.is_empty() {
            return self.each(|walk, index| {
                let mut inner = if path.is_empty() { String::new() } else { format!("{path}.") };
                match kind {
                    tag::TUPLE => inner += &index.to_string(),
                    _ => walk.write(&mut inner, false)?,
                }
                walk.split(inner, fields)
            });
        }
        let mut text = String::new();
        self.write(&mut text, false)?;
        let is_number = (tag::U8..=tag::F64).contains(&kind);
        fields.push(Field { path, text: (kind != tag::NONE).then_some(text), is_number });
        Ok(())
    }

    fn write(&mut self, out: &mut String, quoted: bool) -> Result<()> {
        let kind = self.peek();
        let (open, close) = match kind {
            tag::SEQ => ('[', ']'),
            tag::TUPLE => ('(', ')'),
            tag::MAP | tag::STRUCT => ('{', '}'),
            tag::VARIANT => return self.write_variant(out),
            tag::ODD_INSTANT => {
                self.input.byte()?;
                return self.input.text().map(|text| out.push_str(text));
            }
            _ => {
                let mut reader = Reader::new(self.input.0, self.depth);
                let text = reader.deserialize_any(Scalar)?;
                self.input = reader.input;
                let is_quoted = quoted && matches!(kind, tag::STR | tag::CHAR);
                let _ = if is_quoted { write!(out, "{text:?}") } else { out.write_str(&text) };
                return Ok(());
            }
        };
        out.push(open);
        self.each(|walk, index| {
            out.push_str(if index > 0 { ", " } else { "" });
            if open == '{' {
                walk.write(out, kind == tag::MAP)?;
                out.push_str(": ");
            }
            walk.write(out, true)
        })?;
        out.push(close);
        Ok(())
    }

    fn write_variant(&mut self, out: &mut String) -> Result<()> {
        self.input.byte()?;
        out.push_str(self.input.text()?);
        let has_brackets = matches!(self.peek(), tag::TUPLE | tag::STRUCT);
        out.extend((!has_brackets).then_some('('));
        self.depth.descend()?;
        self.write(out, true)?;
        self.depth.ascend();
        out.extend((!has_brackets).then_some(')'));
        Ok(())
    }
}

struct Scalar;

macro_rules! visit_as {
    ($($method:ident($($value:ident: $type:ty)?) => $text:expr;)*) => {$(
        fn $method<E>(self $(, $value: $type)?) -> Result<String, E> {
            Ok($text.to_string())
        }
    )*};
}

impl Visitor<'_> for Scalar {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without parts")
    }

    visit_as! {
        visit_unit() => "()";
        visit_none() => "None";
        visit_bool(value: bool) => value;
        visit_u64(value: u64) => value;
        visit_i64(value: i64) => value;
        visit_u128(value: u128) => value;
        visit_i128(value: i128) => value;
        visit_f32(value: f32) => format!("{value:?}");
        visit_f64(value: f64) => format!("{value:?}");
        visit_str(value: &str) => value;
        visit_bytes(value: &[u8]) => format!("<{} bytes>", value.len());
    }
}
