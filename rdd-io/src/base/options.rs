//! The options of sources and sinks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::key_value::KeyValue;
use crate::Compression;

const MAX_RECORD_BYTES: usize = 64 << 20;
/// Lower than for lines, because a task may read this far back to learn if it starts within quotes.
const MAX_CSV_RECORD_BYTES: usize = 16 << 20;

/// Defines a consuming setter for each field.
macro_rules! setters {
    ($options:ident { $($field:ident: $argument:ty => $value:expr,)* }) => {
        impl $options {$(
            #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
            #[must_use]
            pub fn $field(mut self, $field: $argument) -> Self {
                self.$field = $value;
                self
            }
        )*}
    };
}

/// How to read text: lines, JSON Lines or whole files.
///
/// ```
/// let options = rdd::TextOptions::default().encoding("windows-1252").min_partitions(8);
/// assert_eq!(options.min_partitions, Some(8));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextOptions {
    /// The least number of partitions, up to 2^20 and as far as the input can be cut. By default
    /// there is one for each core, but none under 1 MiB or over 64 MiB.
    pub min_partitions: Option<usize>,
    /// The name of the encoding, such as `windows-1252` or `utf-16le`; UTF-8 by default. A byte
    /// order mark overrides it.
    pub encoding: Option<String>,
    /// Whether bytes that do not decode become U+FFFD in place of an error.
    pub lossy: bool,
    /// The size past which a record is refused; 64 MiB by default.
    pub max_record_bytes: usize,
}

impl Default for TextOptions {
    fn default() -> Self {
        Self {
            min_partitions: None,
            encoding: None,
            lossy: false,
            max_record_bytes: MAX_RECORD_BYTES,
        }
    }
}

setters!(TextOptions {
    min_partitions: usize => Some(min_partitions),
    encoding: impl Into<String> => Some(encoding.into()),
    lossy: bool => lossy,
    max_record_bytes: usize => max_record_bytes,
});

/// How to read CSV.
///
/// ```
/// let options = rdd::CsvOptions::default().delimiter(';').decimal_comma(true).skip_lines(1);
/// assert_eq!(options.delimiter, Some(';'));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CsvOptions {
    /// The ASCII character between fields. By default it is the one that a `sep=` line names, or
    /// else a comma, unless `;`, a tab or `|` makes the header name more of a struct's fields.
    pub delimiter: Option<char>,
    /// The ASCII character around quoted fields; `"` by default. With `None`, no field is quoted.
    pub quote: Option<char>,
    /// If set, exactly these unquoted fields and the empty one are `None`. By default every blank
    /// field is `None`, unless it is text in quotes.
    pub null_values: Option<Vec<String>>,
    /// Whether a row such as `,,` is a gap, as spreadsheets leave them, or a record. By default it
    /// is a record if every field is an `Option`, and an error if it could be one of empty text.
    pub skip_empty_rows: Option<bool>,
    /// Whether a row may lack fields at its end, which are then empty.
    pub allow_short_rows: bool,
    /// Whether each file's first row names the columns, as by default. If not, fields take the
    /// columns in order.
    pub header: bool,
    /// A character that escapes the next one within quotes, as `\` does in Spark's files. A doubled
    /// quote stands for one quote with or without it.
    pub escape: Option<char>,
    /// How many lines, such as a title, to skip at the start of each file.
    pub skip_lines: usize,
    /// Whether one and a half is written `1,5`. A number with a point is then refused.
    pub decimal_comma: bool,
    /// Whether to drop the spaces around text too, and not only those around numbers.
    pub trim: bool,
    /// As [`TextOptions::encoding`].
    pub encoding: Option<String>,
    /// As [`TextOptions::lossy`].
    pub lossy: bool,
    /// As [`TextOptions::min_partitions`].
    pub min_partitions: Option<usize>,
    /// The size past which a record is refused; 16 MiB by default.
    pub max_record_bytes: usize,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self {
            delimiter: None,
            quote: Some('"'),
            null_values: None,
            skip_empty_rows: None,
            allow_short_rows: false,
            header: true,
            escape: None,
            skip_lines: 0,
            decimal_comma: false,
            trim: false,
            encoding: None,
            lossy: false,
            min_partitions: None,
            max_record_bytes: MAX_CSV_RECORD_BYTES,
        }
    }
}

setters!(CsvOptions {
    delimiter: impl Into<char> => Some(delimiter.into()),
    quote: Option<char> => quote,
    null_values: impl IntoIterator<Item = impl AsRef<str>>
        => Some(null_values.into_iter().map(|null| null.as_ref().to_owned()).collect()),
    skip_empty_rows: bool => Some(skip_empty_rows),
    allow_short_rows: bool => allow_short_rows,
    header: bool => header,
    escape: impl Into<char> => Some(escape.into()),
    skip_lines: usize => skip_lines,
    decimal_comma: bool => decimal_comma,
    trim: bool => trim,
    encoding: impl Into<String> => Some(encoding.into()),
    lossy: bool => lossy,
    min_partitions: usize => Some(min_partitions),
    max_record_bytes: usize => max_record_bytes,
});

impl CsvOptions {
    pub(crate) fn text(&self) -> TextOptions {
        let Self { min_partitions, lossy, max_record_bytes, .. } = *self;
        TextOptions { min_partitions, encoding: self.encoding.clone(), lossy, max_record_bytes }
    }
}

/// How to read binary files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BinaryOptions {
    /// As [`TextOptions::min_partitions`].
    pub min_partitions: Option<usize>,
    /// The size past which a record is refused; 64 MiB by default.
    pub max_record_bytes: usize,
}

impl Default for BinaryOptions {
    fn default() -> Self {
        Self { min_partitions: None, max_record_bytes: MAX_RECORD_BYTES }
    }
}

setters!(BinaryOptions {
    min_partitions: usize => Some(min_partitions),
    max_record_bytes: usize => max_record_bytes,
});

/// How to write a folder of files.
///
/// ```
/// let options = rdd::SaveOptions::default().overwrite(true).compression(rdd::Compression::Zstd);
/// assert!(options.overwrite);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SaveOptions {
    /// Whether to replace a folder that holds data. All that is in it goes once the job succeeds.
    pub overwrite: bool,
    /// Whether to replace only the partitions that get records. It needs `partition_by`.
    pub overwrite_partitions: bool,
    /// Whether to add files to those that the folder holds.
    pub append: bool,
    /// The key and the values of [`replace_partitions`](Self::replace_partitions).
    pub(crate) replaced: Option<(String, Result<Vec<KeyValue>, String>)>,
    /// Makes a save repeatable: if one with this key has been committed to the folder, this one
    /// runs no task, changes nothing and returns `Ok`. The folder keeps its keys for good.
    pub once: Option<String>,
    /// For Parquet, CSV and JSON: the fields that become `key=value` folders, from the outside in,
    /// and are left out of the files.
    ///
    /// As in Hive, control characters and `" # % ' * / : = ? [ \ ] ^ {` become `%XX`, and `None` is
    /// `__HIVE_DEFAULT_PARTITION__`. That word itself, the empty text and a name of over 255 bytes
    /// are errors.
    pub partition_by: Vec<String>,
    /// After this many records a task starts another file.
    pub max_records_per_file: Option<u64>,
    /// When a file reaches about this size, its task starts another. From 256 KiB on, a file ends
    /// within a quarter of it, unless a few records are as large as that.
    pub max_file_bytes: Option<u64>,
    /// By default only Parquet is compressed.
    pub compression: Option<Compression>,
    /// For CSV: the ASCII character between fields; a comma by default.
    pub delimiter: char,
    /// For CSV: whether each file starts with the names of the fields, as by default.
    pub header: bool,
    /// For CSV: whether to put `'` before text that a spreadsheet would run as a formula, which
    /// starts with `=`, `+`, `-`, `@`, a tab or a carriage return.
    pub escape_formulas: bool,
    /// For Parquet: the unit of timestamp columns; microseconds by default.
    pub timestamp_unit: Option<TimeUnit>,
    /// For Parquet: the precision and scale of decimal columns by name; (38, 18) for the others.
    pub decimals: BTreeMap<String, (u8, u8)>,
}

impl Default for SaveOptions {
    fn default() -> Self {
        Self {
            overwrite: false,
            overwrite_partitions: false,
            append: false,
            replaced: None,
            once: None,
            partition_by: Vec::new(),
            max_records_per_file: None,
            max_file_bytes: None,
            compression: None,
            delimiter: ',',
            header: true,
            escape_formulas: false,
            timestamp_unit: None,
            decimals: BTreeMap::new(),
        }
    }
}

setters!(SaveOptions {
    overwrite: bool => overwrite,
    overwrite_partitions: bool => overwrite_partitions,
    append: bool => append,
    once: impl Into<String> => Some(once.into()),
    partition_by: impl IntoIterator<Item: AsRef<str>> =>
        partition_by.into_iter().map(|field| field.as_ref().to_owned()).collect(),
    max_records_per_file: u64 => Some(max_records_per_file),
    max_file_bytes: u64 => Some(max_file_bytes),
    compression: Compression => Some(compression),
    delimiter: impl Into<char> => delimiter.into(),
    header: bool => header,
    escape_formulas: bool => escape_formulas,
    timestamp_unit: TimeUnit => Some(timestamp_unit),
});

impl SaveOptions {
    pub(crate) fn limits_files(&self) -> bool {
        self.max_records_per_file.is_some() || self.max_file_bytes.is_some()
    }

    /// Gives a decimal column `precision` digits (up to 38), of which `scale` follow the point. A
    /// field of a nested struct is named as `outer.inner`.
    #[must_use]
    pub fn decimal(mut self, column: impl Into<String>, precision: u8, scale: u8) -> Self {
        self.decimals.insert(column.into(), (precision, scale));
        self
    }
}

/// What a Parquet timestamp column counts. A timestamp that is finer, or out of range, is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TimeUnit {
    /// Milliseconds.
    Millis,
    /// Microseconds, which every tool reads.
    Micros,
    /// Nanoseconds, for the years 1678 to 2261. Spark does not read them.
    Nanos,
}
