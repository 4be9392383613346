//! Parquet as the format of a table: the columns of a file that is there, and of one to come.

use arrow_schema::{DataType, Fields};
use parquet::arrow::parquet_to_arrow_schema;
use rdd_core::Result;

use crate::SaveOptions;
use crate::formats::parquet::footer::{Footer, TAIL_BYTES};
use crate::formats::parquet::guard::guarded;
use crate::tables::columns::{Column, Columns, Holds};
use crate::tables::layout::{Format, Sample};

pub(super) const FORMAT: Format =
    Format { name: "Parquet", extensions: &["parquet"], columns: stored_columns };

fn stored_columns(file: &Sample, _: &SaveOptions) -> Result<Option<Columns>> {
    let Sample { store, object } = *file;
    let read = |range| store.read(object, range);
    let tail = read(object.size.saturating_sub(TAIL_BYTES)..object.size)?;
    // One that starts as it should is only damaged.
    if !tail.ends_with(b"PAR1") && !read(0..object.size.min(4))?.starts_with(b"PAR1") {
        return Ok(None);
    }
    let footer = Footer::new(object, tail, read)?;
    let types = footer.metadata.file_metadata().schema_descr();
    Ok(Some(columns(guarded(|| parquet_to_arrow_schema(types, None))?.fields())))
}

pub(super) fn columns(fields: &Fields) -> Columns {
    let columns = fields.iter().map(|field| Column {
        name: field.name().clone(),
        holds: holds(field.data_type()),
        is_required: !field.is_nullable(),
    });
    columns.collect()
}

/// Types that readers bring together without changing a value are one family.
fn holds(data_type: &DataType) -> Holds {
    use DataType::*;
    let sized = |family: &str, width: u8, name: String| Holds::Values {
        family: family.to_owned(),
        width: width.into(),
        name,
    };
    match data_type {
        Null => Holds::Anything,
        Dictionary(_, values) => holds(values),
        RunEndEncoded(_, values) => holds(values.data_type()),
        Struct(fields) => Holds::Fields(columns(fields)),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Holds::List(Box::new(holds(item.data_type()))),
        // Writers name the parts of an entry as they like.
        Map(entry, _) => match entry.data_type() {
            Struct(parts) if parts.len() == 2 => Holds::Fields(Vec::from_iter(
                ["key", "value"]
                    .into_iter()
                    .zip(columns(parts))
                    .map(|(name, part)| Column { name: name.to_owned(), ..part }),
            )),
            _ => Holds::Anything,
        },
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            Holds::values(Holds::TEXT)
        }
        Timestamp(..) => Holds::values(Holds::TIMESTAMPS),
        Date32 | Date64 => Holds::values("dates"),
        Time32(_) | Time64(_) => Holds::values("times of day"),
        Boolean => Holds::values("truth values"),
        Float16 | Float32 => sized("floats", 32, "f32".to_owned()),
        Float64 => sized("floats", 64, "f64".to_owned()),
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            let name = format!("decimal({precision}, {scale})");
            sized(&format!("decimals of scale {scale}"), *precision, name)
        }
        _ if data_type.is_integer() || matches!(data_type, Duration(_)) => {
            Holds::values("integers")
        }
        Interval(_) => Holds::values("intervals"),
        other => Holds::values(&other.to_string()),
    }
}
