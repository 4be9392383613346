//! The values of a column that a source keeps, and what they come to in each kind of column.

use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds, RangeInclusive};

use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::base::bad_record::excerpt;
use crate::rows::values::{Content, Known, KnownKind, Moment, Row};

/// What [`Files::column_range`](super::Files::column_range) was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnRange {
    /// With dots between the names that lead to a part of a struct.
    pub column: String,
    start: Bound<RangeEnd>,
    end: Bound<RangeEnd>,
}

/// Text stands for a number or a time in a column of those.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct RangeEnd {
    domain: Domain,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Domain {
    Numbers,
    Times,
    Texts,
}

impl RangeEnd {
    fn of<V: Serialize>(value: &V) -> Option<Self> {
        let mut row = Row::default();
        row.field = Some("bound".into());
        row.fill(&Some(value)).ok()?;
        let domain = match (row.cells.first()?.content, Known::of::<V>().map(|known| known.kind)) {
            (Content::Null, _) => return None,
            (Content::Number, _) | (_, Some(KnownKind::Decimal)) => Domain::Numbers,
            (_, Some(KnownKind::Date | KnownKind::Local | KnownKind::Instant | KnownKind::Utc)) => {
                Domain::Times
            }
            _ => Domain::Texts,
        };
        Some(Self { domain, text: row.text }).filter(|value| value.compare(&value.text).is_some())
    }

    /// How the value that `text` spells compares to this one, if it is of the same kind.
    fn compare(&self, text: &str) -> Option<Ordering> {
        match self.domain {
            Domain::Texts => Some(text.cmp(&self.text)),
            Domain::Times => Some(nanoseconds(text)?.cmp(&nanoseconds(&self.text)?)),
            Domain::Numbers => {
                let [theirs, own] = [text, &self.text].map(|text| text.parse::<f64>().ok());
                // Where floats do not tell, as many digits as an `i128` holds.
                let scale = (36.0 - own?.abs().log10()).clamp(0.0, 400.0) as i32;
                let by_digits = || units(text, scale).cmp(&units(&self.text, scale));
                Some(theirs?.partial_cmp(&own?)?.then_with(by_digits))
            }
        }
    }
}

impl ColumnRange {
    pub(super) fn new<V: Serialize>(column: String, range: impl RangeBounds<V>) -> Result<Self> {
        let bound = |bound: Bound<&V>| {
            transpose(bound.map(|value| {
                RangeEnd::of(value).ok_or_else(|| {
                    Error::invalid_input(format!(
                        "the range for `{column}` has an end with no order"
                    ))
                    .advice("give it numbers, texts, dates, timestamps or decimals, and no NaN")
                })
            }))
        };
        Ok(Self { start: bound(range.start_bound())?, end: bound(range.end_bound())?, column })
    }

    /// Whether it holds a value that is kept as text, such as that of a `key=value` folder.
    pub fn contains(&self, text: Option<&str>) -> Result<bool> {
        let Some(text) = text else { return Ok(false) };
        let place = place(&self.start, &self.end, |end| end.compare(text));
        place.map(Ordering::is_eq).ok_or_else(|| {
            let (column, text) = (&self.column, excerpt(text));
            Error::invalid_data(format!(
                "the value {text} of `{column}` is not of its range's type"
            ))
            .advice("give `column_range` texts to compare it as text")
        })
    }

    /// Its ends for a column of text, unless the text has to be parsed.
    pub fn texts(&self) -> Option<(Bound<String>, Bound<String>)> {
        self.ends(Domain::Texts, |text| Some(text.to_owned())).ok()
    }

    /// Its ends for a column of floats. In one of `f32`, 0.1 means the `f32` that is printed so.
    pub fn floats(&self, is_single: bool) -> Result<(Bound<f64>, Bound<f64>)> {
        self.ends(Domain::Numbers, |text| {
            let (double, single) = (text.parse::<f64>().ok()?, text.parse::<f32>().ok()?);
            let means_single = is_single && single.to_string().parse() == Ok(double);
            Some(if means_single { single.into() } else { double }).filter(|end| !end.is_nan())
        })
    }

    /// The numbers within it, in units of `10^-scale`.
    pub fn integers(&self, scale: i32) -> Result<RangeInclusive<i128>> {
        self.ends(Domain::Numbers, |text| units(text, scale)).map(inclusive)
    }

    /// The times within it, in units of so many nanoseconds since 1970.
    pub fn ticks(&self, unit: i128) -> Result<RangeInclusive<i128>> {
        let ticks = |text: &str| nanoseconds(text).map(|at| (at.div_euclid(unit), at % unit != 0));
        self.ends(Domain::Times, ticks).map(inclusive)
    }

    fn ends<T>(
        &self,
        domain: Domain,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<(Bound<T>, Bound<T>)> {
        let convert = |end: &RangeEnd| {
            let may_fit = end.domain == domain || end.domain == Domain::Texts;
            may_fit.then(|| parse(&end.text)).flatten().ok_or_else(|| {
                let kind = if domain == Domain::Times { "dates or timestamps" } else { "numbers" };
                let (column, end) = (&self.column, excerpt(&end.text));
                Error::invalid_input(format!(
                    "`{column}` holds {kind}, but its range ends at {end}"
                ))
                .advice(format_args!("give `column_range` {kind}"))
            })
        };
        let [start, end] = [&self.start, &self.end].map(|end| transpose(end.as_ref().map(convert)));
        Ok((start?, end?))
    }
}

/// Whether a value lies below a range, within it or above it, given how it compares to an end.
#[inline]
pub(crate) fn place<T>(
    start: &Bound<T>,
    end: &Bound<T>,
    compare: impl Fn(&T) -> Option<Ordering>,
) -> Option<Ordering> {
    let is_past = |bound: &Bound<T>, side| match bound {
        Bound::Included(end) => Some(compare(end)? == side),
        Bound::Excluded(end) => Some([side, Ordering::Equal].contains(&compare(end)?)),
        Bound::Unbounded => Some(false),
    };
    Some(match (is_past(start, Ordering::Less)?, is_past(end, Ordering::Greater)?) {
        (true, _) => Ordering::Less,
        (_, true) => Ordering::Greater,
        _ => Ordering::Equal,
    })
}

fn transpose<T>(bound: Bound<Result<T>>) -> Result<Bound<T>> {
    Ok(match bound {
        Bound::Included(end) => Bound::Included(end?),
        Bound::Excluded(end) => Bound::Excluded(end?),
        Bound::Unbounded => Bound::Unbounded,
    })
}

/// A number rounded down, and whether that lost anything.
type Floor = (i128, bool);

fn inclusive((start, end): (Bound<Floor>, Bound<Floor>)) -> RangeInclusive<i128> {
    let start = match start {
        Bound::Included((floor, false)) => floor,
        Bound::Included((floor, _)) | Bound::Excluded((floor, _)) => floor.saturating_add(1),
        Bound::Unbounded => i128::MIN,
    };
    start..=match end {
        Bound::Excluded((floor, false)) => floor.saturating_sub(1),
        Bound::Included((floor, _)) | Bound::Excluded((floor, _)) => floor,
        Bound::Unbounded => i128::MAX,
    }
}

/// A number of any length in units of `10^-scale`, as far as an `i128` reaches.
fn units(text: &str, scale: i32) -> Option<Floor> {
    let float = text.parse::<f64>().ok().filter(|float| !float.is_nan())?;
    if float.is_infinite() {
        return Some((float as i128, false));
    }
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.trim_start_matches(['-', '+']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(scale);
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));
    let size = (0..kept)
        .fold(0_i128, |size, _| size.saturating_mul(10).saturating_add(digits.next().unwrap_or(0)));
    let has_rest = digits.any(|digit| digit > 0);
    Some((if number.starts_with('-') { -size - i128::from(has_rest) } else { size }, has_rest))
}

/// Since 1970. A date is its midnight, and a time without a zone counts as UTC.
fn nanoseconds(text: &str) -> Option<i128> {
    let at = Moment::parse(text, KnownKind::Instant).ok()?.utc()?.and_utc();
    Some(i128::from(at.timestamp()) * 1_000_000_000 + i128::from(at.timestamp_subsec_nanos()))
}
