//! Which files of a table its partition filters and column ranges leave.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::iter;

use delta_kernel::expressions::Scalar;
use delta_kernel::schema::{DataType, PrimitiveType, StructField};
use rdd_core::{Error, Result};
use rdd_io::table_format::{Choice, ColumnRange, Value};
use serde_json::value::RawValue;

use crate::log::{DataFile, TableLayout, Version, parse_value, spell_value};

/// Some writers pass the statistics of decimals through an `f64`.
const DIGITS_OF_F64: u8 = 15;
/// Writers cut the statistics of timestamps to milliseconds.
const CUT_MICROS: i64 = 999;

#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// What each filter says of each value that the log has for its key. The filters themselves
    /// may borrow, so a table cannot keep them.
    verdicts: Vec<(String, HashMap<Option<String>, bool>)>,
    /// By the table's own names for their columns.
    pub ranges: Vec<ColumnRange>,
}

impl Selection {
    pub fn new(choice: &Choice, version: &Version) -> Result<Self> {
        let (layout, filters) = (&version.layout, &choice.partition_filters);
        let keys = filters.iter().map(|(key, _)| layout.key(key)).collect::<Result<Vec<_>>>()?;
        let mut verdicts = Vec::from_iter(filters.iter().map(|it| (it.0.clone(), HashMap::new())));
        if !filters.is_empty() {
            version.for_each_action(|action| {
                let Some(partition) = action.file.partition else { return Ok(()) };
                for (((_, keep), &key), (_, said)) in filters.iter().zip(&keys).zip(&mut verdicts) {
                    let value = said.entry(partition[key].clone());
                    value.or_insert_with_key(|value| keep(value.as_deref()));
                }
                Ok(())
            })?;
        }
        let named = |range: &ColumnRange| {
            let names = layout.path(&range.column)?.into_iter().map(|field| field.name().as_str());
            Ok(range.of_column(Vec::from_iter(names).join(".")))
        };
        Ok(Self { verdicts, ranges: choice.ranges.iter().map(named).collect::<Result<_>>()? })
    }

    /// The files of a version that may hold selected rows.
    pub fn files(&self, version: &Version) -> Result<Vec<DataFile>> {
        let layout = &version.layout;
        version.files(|file, statistics| {
            let is_chosen = self.verdict(layout, file)?.ok_or_else(|| {
                Error::invalid_input(format!(
                    "version {} of {} has partitions that its log no longer, or not yet, had when \
                     it was opened with a `partition_filter`",
                    version.number(),
                    layout.location
                ))
                .advice("open it with a `column_range` instead, or filter the records")
            })?;
            Ok(is_chosen && self.may_lie_in_ranges(layout, statistics)?)
        })
    }

    /// Whether a file of another version may hold selected rows, as far as its partition tells.
    pub fn may_admit(&self, layout: &TableLayout, file: &DataFile) -> Result<bool> {
        Ok(self.verdict(layout, file)? != Some(false))
    }

    /// Whether the file's partition is selected; `None` if a filter has not seen its value.
    fn verdict(&self, layout: &TableLayout, file: &DataFile) -> Result<Option<bool>> {
        let Some(partition) = &file.partition else { return Ok(None) };
        for range in &self.ranges {
            if let Ok(key) = layout.key(&range.column) {
                let value = parse_value(layout.key_field(key), partition[key].as_deref())?;
                if place(range, &value, None)? != Some(Ordering::Equal) {
                    return Ok(Some(false));
                }
            }
        }
        let mut verdict = Some(true);
        for (key, said) in &self.verdicts {
            match said.get(&partition[layout.key(key)?]) {
                Some(false) => return Ok(Some(false)),
                Some(true) => {}
                None => verdict = None,
            }
        }
        Ok(verdict)
    }

    fn may_lie_in_ranges(&self, layout: &TableLayout, statistics: Option<&str>) -> Result<bool> {
        let Some(statistics) = statistics else { return Ok(true) };
        for range in &self.ranges {
            let path = layout.path(&range.column)?;
            let lies = |statistic, slack, side| match bound(layout, &path, statistics, statistic) {
                Some(value) => Ok::<_, Error>(place(range, &value, Some(slack))? == Some(side)),
                None => Ok(false),
            };
            if lies("minValues", -CUT_MICROS, Ordering::Greater)?
                || lies("maxValues", CUT_MICROS, Ordering::Less)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The least or the greatest value of a column, if the statistics have one that can be trusted.
fn bound(
    layout: &TableLayout,
    path: &[&StructField],
    statistics: &str,
    statistic: &str,
) -> Option<Scalar> {
    let mut json = statistics;
    for name in iter::once(statistic).chain(path.iter().map(|it| it.physical_name(layout.mapping)))
    {
        json = serde_json::from_str::<HashMap<String, &RawValue>>(json).ok()?.get(name)?.get();
    }
    let field = path.last()?;
    // A file from before a column was widened has the statistics of the old type.
    let is_vague = field.metadata().contains_key("delta.typeChanges")
        || matches!(field.data_type(), DataType::Primitive(PrimitiveType::Decimal(decimal)) if decimal.precision() > DIGITS_OF_F64);
    let text: Option<String> = serde_json::from_str(json).unwrap_or(Some(json.to_owned()));
    parse_value(field, text.as_deref()).ok().filter(|_| !is_vague)
}

/// Where a value lies for a range. One that is only a bound has the `slack` that a timestamp needs.
fn place(range: &ColumnRange, value: &Scalar, slack: Option<i64>) -> Result<Option<Ordering>> {
    const NANOS_A_DAY: i128 = 86_400_000_000_000;
    let text;
    range.place(match *value {
        Scalar::Byte(number) => Value::Number(number.into(), 0),
        Scalar::Short(number) => Value::Number(number.into(), 0),
        Scalar::Integer(number) => Value::Number(number.into(), 0),
        Scalar::Long(number) => Value::Number(number.into(), 0),
        Scalar::Decimal(ref number) => Value::Number(number.bits(), number.scale().into()),
        Scalar::Float(number) => Value::Float(number.into(), true),
        Scalar::Double(number) => Value::Float(number, false),
        Scalar::Date(days) => Value::Time(i128::from(days) * NANOS_A_DAY),
        Scalar::Timestamp(micros) | Scalar::TimestampNtz(micros) => {
            Value::Time((i128::from(micros) + i128::from(slack.unwrap_or(0))) * 1000)
        }
        Scalar::String(ref bound) if slack.is_some() => Value::TextBound(bound),
        _ => {
            text = spell_value(value)?.filter(|_| slack.is_none());
            let Some(text) = &text else { return Ok(None) };
            Value::Text(text)
        }
    })
}
