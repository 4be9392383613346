//! The types of other crates that have a column type of their own.
//!
//! To serde they are strings or tuples like any other, so they are told by their Rust names. A type
//! whose name changes is no longer recognised, and is then read and written as serde presents it.

use std::any::type_name;

use serde::de::Visitor;
use serde::de::value::SeqDeserializer;

use super::digits::Digits;
use super::spelling::Doubt;
use super::{Moment, ValueError};
use crate::base::bad_record::excerpt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Known {
    pub kind: Kind,
    library: Library,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Date,
    TimeOfDay,
    /// A date and a time, in no zone.
    Local,
    /// A date and a time with an offset from UTC.
    Instant,
    /// An instant that serializes without its offset, which is zero.
    Utc,
    Decimal,
    Uuid,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Library {
    Chrono,
    Jiff,
    Time,
    RustDecimal,
    BigDecimal,
    Uuid,
}

impl Known {
    /// Optimised builds reduce this to a constant.
    #[inline]
    pub fn of<T: ?Sized>() -> Option<Self> {
        let name = type_name::<T>();
        Self::named(name.strip_prefix('&').unwrap_or(name))
    }

    /// The type that `V` makes, if `V` is its crate's usual visitor. Any other has its own format.
    #[inline]
    pub fn visited_by<'de, V: Visitor<'de>>() -> Option<Self> {
        let (known, visitor) = (Self::of::<V::Value>()?, type_name::<V>());
        let is_usual = match known.library {
            Library::Chrono => visitor.starts_with("chrono::"),
            Library::Jiff => visitor.starts_with("<jiff::"),
            Library::Time => {
                visitor.starts_with("time::") && !visitor.starts_with(TIME_VISITOR_WITH_FORMAT)
            }
            Library::RustDecimal => visitor.starts_with("rust_decimal::"),
            Library::BigDecimal => visitor.starts_with("bigdecimal::"),
            Library::Uuid => visitor.starts_with("uuid::"),
        };
        is_usual.then_some(known)
    }

    #[inline(always)]
    fn named(name: &str) -> Option<Self> {
        use Library::{BigDecimal, Chrono, Jiff, RustDecimal, Time};
        let (library, kind) = match name {
            "chrono::naive::date::NaiveDate" => (Chrono, Kind::Date),
            "chrono::naive::datetime::NaiveDateTime" => (Chrono, Kind::Local),
            // chrono deserializes every `DateTime` as this one first.
            "chrono::datetime::DateTime<chrono::offset::fixed::FixedOffset>" => {
                (Chrono, Kind::Instant)
            }
            "jiff::civil::date::Date" => (Jiff, Kind::Date),
            "jiff::civil::datetime::DateTime" => (Jiff, Kind::Local),
            "jiff::timestamp::Timestamp" => (Jiff, Kind::Instant),
            "time::date::Date" => (Time, Kind::Date),
            "time::time::Time" => (Time, Kind::TimeOfDay),
            "time::plain_date_time::PlainDateTime"
            | "time::primitive_date_time::PrimitiveDateTime" => (Time, Kind::Local),
            "time::offset_date_time::OffsetDateTime" => (Time, Kind::Instant),
            "time::utc_date_time::UtcDateTime" => (Time, Kind::Utc),
            "rust_decimal::decimal::Decimal" => (RustDecimal, Kind::Decimal),
            "bigdecimal::BigDecimal" => (BigDecimal, Kind::Decimal),
            "uuid::Uuid" => (Library::Uuid, Kind::Uuid),
            _ => return None,
        };
        Some(Self { kind, library })
    }

    /// Whether serde may see it as a tuple of numbers: see [`Moment::from_parts`].
    #[inline]
    pub fn has_parts(self) -> bool {
        self.library == Library::Time
    }

    /// A text that the type takes.
    pub fn example(self) -> &'static str {
        match self.kind {
            Kind::Date => "2024-03-01",
            Kind::TimeOfDay => "10:30:00",
            Kind::Local => "2024-03-01T10:30:00",
            Kind::Instant | Kind::Utc => "2024-03-01T10:30:00Z",
            Kind::Decimal => "1234.50",
            Kind::Uuid => "123e4567-e89b-12d3-a456-426614174000",
        }
    }

    /// Text that is not understood here is left to the type's own parser.
    #[inline]
    pub fn visit_text<'de, V: Visitor<'de>>(
        self,
        text: &str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        match self.kind {
            Kind::Decimal if self.library == Library::RustDecimal => refuse_rounding(text)?,
            Kind::Decimal | Kind::Uuid => {}
            kind => match Moment::parse(text, kind) {
                Ok(moment) if moment.fits(kind) => return self.visit_moment(moment, visitor),
                Ok(_) | Err(Doubt::Unknown) => {}
                Err(_) => return Err(self.explain(text)),
            },
        }
        visitor.visit_str(text.trim()).map_err(|_: ValueError| self.explain(text))
    }

    /// The moment must [fit](Moment::fits).
    #[inline]
    pub fn visit_moment<'de, V: Visitor<'de>>(
        self,
        moment: Moment,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        if let Some(value) = moment.into_chrono() {
            return Ok(value);
        }
        let value = match self.has_parts().then(|| moment.parts(self.kind)).flatten() {
            Some(parts) => visitor.visit_seq(SeqDeserializer::new(parts)),
            None => visitor.visit_str(&moment.text(self.kind)),
        };
        value.map_err(|cause: ValueError| self.unreadable(&moment.text(self.kind), cause))
    }

    #[cold]
    fn explain(self, text: &str) -> ValueError {
        const OWN_FORMAT: &str = "write it as year-month-day, or read it as a String and parse it";
        let (local, instant) = match self.library {
            Library::Jiff => ("civil::DateTime", "Timestamp"),
            Library::Time => ("PrimitiveDateTime", "OffsetDateTime"),
            _ => ("NaiveDateTime", "DateTime<Utc>"),
        };
        let is_number = text.trim().parse::<f64>().is_ok();
        let cause = match (self.kind, Moment::parse(text, self.kind)) {
            _ if text.trim().is_empty() => "the value is empty; make the field an `Option`".into(),
            (Kind::Decimal | Kind::Uuid | Kind::TimeOfDay, _) => {
                format!("it is not spelled like {}", self.example())
            }
            (_, Ok(Moment { offset: Some(_), .. })) => {
                format!("it is an instant, with a time zone; read it as `{instant}`")
            }
            (Kind::Date, Ok(_)) => format!("it has a time of day; read it as `{local}`"),
            (_, Ok(_)) => format!("it has no time zone; read it as `{local}`"),
            (_, Err(Doubt::DayOrMonth)) => {
                format!("it is ambiguous, since day or month may come first; {OWN_FORMAT}")
            }
            (_, Err(Doubt::Century)) => {
                format!("it is ambiguous without a year of four digits; {OWN_FORMAT}")
            }
            _ if is_number => "it is a number, such as a spreadsheet's count of days or a Unix \
                               time; read it as a number and convert it"
                .into(),
            _ => format!("it is not a valid one like {}; {OWN_FORMAT}", self.example()),
        };
        self.unreadable(text, cause)
    }

    #[cold]
    fn unreadable(self, text: &str, cause: impl std::fmt::Display) -> ValueError {
        ValueError::unreadable(text, format_args!("a {self}"), cause)
    }
}

const TIME_VISITOR_WITH_FORMAT: &str = "time::serde::visitor::Visitor<time::format_description";

impl std::fmt::Display for Known {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.kind {
            Kind::Date => "date",
            Kind::TimeOfDay => "time of day",
            Kind::Local => "local timestamp",
            Kind::Instant | Kind::Utc => "timestamp with a time zone",
            Kind::Decimal => "decimal",
            Kind::Uuid => "UUID",
        })
    }
}

/// `rust_decimal` drops the digits that it cannot hold, without a word.
fn refuse_rounding(text: &str) -> Result<(), ValueError> {
    let text = text.trim();
    let is_short = text.len() <= 28 && !text.contains(['e', 'E']);
    if is_short
        || Digits::parse(text).is_some_and(Digits::fits_96_bits)
        || text.parse::<f64>().is_err()
    {
        return Ok(());
    }
    Err(ValueError::new(format_args!(
        "{} has more digits than a `Decimal` holds; read it as a String, a `BigDecimal` or an f64",
        excerpt(text)
    )))
}
