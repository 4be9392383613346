//! The types of other crates that have a column type of their own.
//!
//! To serde they are strings or tuples like any other. Those of the releases that the engine links
//! are told by their `TypeId`, which no update changes. Those of a crate's other major versions,
//! such as jiff 0.2, are told by the crate's name and their own, wherever in the crate they lie.

use std::any::type_name;

use rdd_codec::{Native, NativeType};
use serde::de::Visitor;

use super::digits::{Digits, short_decimal};
use super::spelling::{Doubt, iso};
use super::{Moment, ValueError};
use crate::base::bad_record::excerpt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Known {
    pub kind: KnownKind,
    library: Library,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KnownKind {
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

impl Library {
    /// The crate of a type, or of the `impl` in which it lies.
    #[inline(always)]
    fn of(name: &str) -> Option<Self> {
        let name = name.strip_prefix('&').or(name.strip_prefix('<')).unwrap_or(name);
        Some(match name {
            _ if name.starts_with("chrono::") => Self::Chrono,
            _ if name.starts_with("jiff::") || name.starts_with("jiff_core::") => Self::Jiff,
            _ if name.starts_with("rust_decimal::") => Self::RustDecimal,
            _ if name.starts_with("bigdecimal::") => Self::BigDecimal,
            _ if name.starts_with("uuid::") => Self::Uuid,
            _ => return None,
        })
    }
}

impl Known {
    /// Optimised builds reduce this to a constant.
    #[inline]
    pub fn of<T: ?Sized>() -> Option<Self> {
        NativeType::of::<T>().map_or_else(|| Self::named(type_name::<T>()), Self::native)
    }

    /// The type that `V` makes, if `V` is its crate's usual visitor. Any other has its own format.
    #[inline]
    pub fn visited_by<'de, V: Visitor<'de>>() -> Option<Self> {
        if NativeType::of::<V::Value>().is_some() {
            return Self::native(NativeType::visited_by::<V>()?);
        }
        let known = Self::named(type_name::<V::Value>())?;
        (Library::of(type_name::<V>()) == Some(known.library)).then_some(known)
    }

    #[inline(always)]
    pub fn native(native: NativeType) -> Option<Self> {
        use Library::{Chrono, Jiff, Time};
        use NativeType::*;
        let (library, kind) = match native {
            ChronoDate => (Chrono, KnownKind::Date),
            ChronoTime => (Chrono, KnownKind::TimeOfDay),
            ChronoLocal => (Chrono, KnownKind::Local),
            ChronoUtc | ChronoFixed | ChronoSystem => (Chrono, KnownKind::Instant),
            JiffDate => (Jiff, KnownKind::Date),
            JiffTime => (Jiff, KnownKind::TimeOfDay),
            JiffLocal => (Jiff, KnownKind::Local),
            JiffTimestamp => (Jiff, KnownKind::Instant),
            TimeDate => (Time, KnownKind::Date),
            TimeTime => (Time, KnownKind::TimeOfDay),
            TimeLocal => (Time, KnownKind::Local),
            TimeOffset => (Time, KnownKind::Instant),
            TimeUtc => (Time, KnownKind::Utc),
            Decimal => (Library::RustDecimal, KnownKind::Decimal),
            BigDecimal => (Library::BigDecimal, KnownKind::Decimal),
            Uuid => (Library::Uuid, KnownKind::Uuid),
            JiffZoned | Json => return None,
        };
        Some(Self { kind, library })
    }

    #[inline(always)]
    fn named(name: &str) -> Option<Self> {
        let library = Library::of(name)?;
        let kind = match library {
            Library::Chrono if name.ends_with("::NaiveDate") => KnownKind::Date,
            Library::Chrono if name.ends_with("::NaiveDateTime") => KnownKind::Local,
            // chrono deserializes every `DateTime` as this one first.
            Library::Chrono if name.ends_with("::FixedOffset>") => KnownKind::Instant,
            Library::Jiff if name.ends_with("::Date") => KnownKind::Date,
            Library::Jiff if name.ends_with("::DateTime") => KnownKind::Local,
            Library::Jiff if name.ends_with("::Timestamp") => KnownKind::Instant,
            Library::RustDecimal if name.ends_with("::Decimal") => KnownKind::Decimal,
            Library::BigDecimal if name.ends_with("::BigDecimal") => KnownKind::Decimal,
            Library::Uuid if name.ends_with("::Uuid") => KnownKind::Uuid,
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
            KnownKind::Date => "2024-03-01",
            KnownKind::TimeOfDay => "10:30:00",
            KnownKind::Local => "2024-03-01T10:30:00",
            KnownKind::Instant | KnownKind::Utc => "2024-03-01T10:30:00Z",
            KnownKind::Decimal => "1234.50",
            KnownKind::Uuid => "123e4567-e89b-12d3-a456-426614174000",
        }
    }

    /// The value, if it is spelled as most programs do. If not, there is
    /// [`visit_text`](Self::visit_text), with which CSV of dates and money takes 32% more CPU time.
    #[inline(always)]
    pub fn of_usual_text<T>(self, text: &str) -> Option<T> {
        match self.kind {
            KnownKind::Decimal => short_decimal(text)?.cast(),
            KnownKind::Uuid | KnownKind::TimeOfDay => None,
            kind => iso(text.as_bytes()).filter(|moment| moment.fits(kind))?.native(kind)?.cast(),
        }
    }

    /// Text that is not understood here is left to the type's own parser.
    pub fn visit_text<'de, V: Visitor<'de>>(
        self,
        text: &str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        match self.kind {
            KnownKind::Decimal if self.library == Library::RustDecimal => refuse_rounding(text)?,
            KnownKind::Decimal | KnownKind::Uuid => {}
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
        if let Some(value) = moment.native(self.kind).and_then(Native::cast) {
            return Ok(value);
        }
        let text = moment.text(self.kind);
        (visitor.visit_str(&text))
            .map_err(|_: ValueError| self.unreadable(&text, "it is out of the range of its type"))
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
            _ if text.trim().is_empty() => "it is empty text, not a null; write a null for a \
                                            missing value, or read it as a String and parse it"
                .into(),
            (KnownKind::Decimal | KnownKind::Uuid | KnownKind::TimeOfDay, _) => {
                format!("it is not spelled like {}", self.example())
            }
            (_, Ok(Moment { offset: Some(_), .. })) => {
                format!("it is an instant, with a time zone; read it as `{instant}`")
            }
            (KnownKind::Date, Ok(_)) => format!("it has a time of day; read it as `{local}`"),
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

impl std::fmt::Display for Known {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.kind {
            KnownKind::Date => "date",
            KnownKind::TimeOfDay => "time of day",
            KnownKind::Local => "local timestamp",
            KnownKind::Instant | KnownKind::Utc => "timestamp with a time zone",
            KnownKind::Decimal => "decimal",
            KnownKind::Uuid => "UUID",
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_of_another_major_version_is_known_wherever_it_lies() {
        let kind = |name| Known::named(name).map(|known| known.kind);
        assert_eq!(kind("jiff::civil::date::Date"), Some(KnownKind::Date));
        assert_eq!(kind("&jiff_core::moved::Timestamp"), Some(KnownKind::Instant));
        assert_eq!(kind("alloc::vec::Vec<uuid::Uuid>"), None);
        assert_eq!(kind("shop::Date"), None);
        assert_eq!(Library::of("<jiff::Date as serde::Deserialize>::Visitor"), Some(Library::Jiff));
    }
}
