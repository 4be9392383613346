//! The values of one column, gathered row by row.

use std::mem::{replace, take};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, GenericByteArray, ListArray, MapArray,
    PrimitiveArray, StructArray,
};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::{ArrowError, DECIMAL128_MAX_PRECISION, Field, FieldRef};

use super::Fidelity;
use crate::parquet::shape::{Scalar, Shape};
use crate::parquet::value_error::ValueError;

pub(super) struct Builder {
    pub name: String,
    pub values: Values,
    pub nulls: NullBufferBuilder,
    pub is_option: bool,
    /// Whether a null may stand for a field that was skipped.
    pub skippable: bool,
}

pub(super) enum Values {
    Bool(Vec<bool>),
    I8(Vec<i8>),
    I16(Vec<i16>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Decimal(Vec<i128>),
    Text(Ends, Vec<u8>),
    Bytes(Ends, Vec<u8>),
    List(Ends, Box<Builder>),
    /// A list of `u8`, which becomes a binary column.
    ByteList(Ends, Box<Builder>),
    Map(Ends, Box<[Builder; 2]>),
    Group(Vec<Builder>),
}

impl Builder {
    pub fn new(name: &str, shape: &Shape, fidelity: Fidelity) -> Result<Self, ValueError> {
        Ok(Self {
            name: name.to_owned(),
            values: Values::new(shape.present(), fidelity)?,
            nulls: NullBufferBuilder::new(0),
            is_option: shape.is_option(),
            skippable: false,
        })
    }

    pub fn push_null(&mut self) {
        self.nulls.append_null();
        self.values.push_filler();
    }

    /// Takes the values gathered so far.
    pub fn finish(&mut self) -> Result<(FieldRef, ArrayRef), ValueError> {
        let array = self.values.finish(self.nulls.finish())?;
        let field =
            Field::new(&self.name, array.data_type().clone(), self.is_option || self.skippable);
        Ok((Arc::new(field), array))
    }
}

impl Values {
    fn new(shape: &Shape, fidelity: Fidelity) -> Result<Self, ValueError> {
        let exporting = fidelity == Fidelity::Export;
        let child = |name: &str, shape| {
            Builder::new(name, shape, fidelity).map_err(|error| error.within(name))
        };
        Ok(match shape {
            Shape::Scalar(scalar)
                if exporting || !matches!(scalar, Scalar::I128 | Scalar::U128) =>
            {
                Self::scalar(*scalar)
            }
            Shape::Enum(_, variants)
                if variants.iter().all(|(_, data)| matches!(data, Shape::Unit)) =>
            {
                Self::scalar(Scalar::String)
            }
            Shape::List(item) if matches!(**item, Shape::Scalar(Scalar::U8)) => {
                Self::ByteList(Ends::new(), child("element", item)?.into())
            }
            Shape::List(item) | Shape::Set(item) => {
                Self::List(Ends::new(), child("element", item)?.into())
            }
            Shape::Map(entry) if !entry[0].is_option() => Self::Map(
                Ends::new(),
                [child("key", &entry[0])?, child("value", &entry[1])?].into(),
            ),
            Shape::Tuple(items) if !items.is_empty() => {
                let items =
                    items.iter().zip(1..).map(|(item, place)| child(&format!("_{place}"), item));
                Self::Group(items.collect::<Result<_, _>>()?)
            }
            Shape::Struct(record) if !record.fields.is_empty() => {
                let fields = record.fields.iter().map(|field| {
                    let skippable = exporting && (field.has_default || field.shape.is_option());
                    child(field.name, &field.shape).map(|builder| Builder { skippable, ..builder })
                });
                Self::Group(fields.collect::<Result<_, _>>()?)
            }
            _ => {
                return Err(ValueError::new(format_args!("the type {shape} has no Parquet type")));
            }
        })
    }

    fn scalar(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool => Self::Bool(Vec::new()),
            Scalar::I8 => Self::I8(Vec::new()),
            Scalar::I16 => Self::I16(Vec::new()),
            Scalar::I32 => Self::I32(Vec::new()),
            Scalar::I64 => Self::I64(Vec::new()),
            Scalar::U8 => Self::U8(Vec::new()),
            Scalar::U16 => Self::U16(Vec::new()),
            Scalar::U32 => Self::U32(Vec::new()),
            Scalar::U64 => Self::U64(Vec::new()),
            Scalar::F32 => Self::F32(Vec::new()),
            Scalar::F64 => Self::F64(Vec::new()),
            Scalar::I128 | Scalar::U128 => Self::Decimal(Vec::new()),
            Scalar::Char | Scalar::String => Self::Text(Ends::new(), Vec::new()),
            Scalar::Bytes => Self::Bytes(Ends::new(), Vec::new()),
        }
    }

    /// Fills the place of a null.
    fn push_filler(&mut self) {
        match self {
            Self::Bool(values) => values.push(false),
            Self::I8(values) => values.push(0),
            Self::I16(values) => values.push(0),
            Self::I32(values) => values.push(0),
            Self::I64(values) => values.push(0),
            Self::U8(values) => values.push(0),
            Self::U16(values) => values.push(0),
            Self::U32(values) => values.push(0),
            Self::U64(values) => values.push(0),
            Self::F32(values) => values.push(0.0),
            Self::F64(values) => values.push(0.0),
            Self::Decimal(values) => values.push(0),
            Self::Text(ends, _)
            | Self::Bytes(ends, _)
            | Self::List(ends, _)
            | Self::ByteList(ends, _)
            | Self::Map(ends, _) => ends.push_empty(),
            Self::Group(children) => children.iter_mut().for_each(Builder::push_null),
        }
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef, ValueError> {
        match self {
            Self::Bool(values) => Ok(Arc::new(BooleanArray::new(take(values).into(), nulls))),
            Self::I8(values) => Ok(numbers::<Int8Type>(values, nulls)),
            Self::I16(values) => Ok(numbers::<Int16Type>(values, nulls)),
            Self::I32(values) => Ok(numbers::<Int32Type>(values, nulls)),
            Self::I64(values) => Ok(numbers::<Int64Type>(values, nulls)),
            Self::U8(values) => Ok(numbers::<UInt8Type>(values, nulls)),
            Self::U16(values) => Ok(numbers::<UInt16Type>(values, nulls)),
            Self::U32(values) => Ok(numbers::<UInt32Type>(values, nulls)),
            Self::U64(values) => Ok(numbers::<UInt64Type>(values, nulls)),
            Self::F32(values) => Ok(numbers::<Float32Type>(values, nulls)),
            Self::F64(values) => Ok(numbers::<Float64Type>(values, nulls)),
            Self::Decimal(values) => shared(
                Decimal128Array::new(take(values).into(), nulls)
                    .with_precision_and_scale(DECIMAL128_MAX_PRECISION, 0),
            ),
            Self::Text(ends, bytes) => strings::<Utf8Type>(ends, bytes, nulls),
            Self::Bytes(ends, bytes) => strings::<BinaryType>(ends, bytes, nulls),
            Self::ByteList(ends, items) => {
                let bytes = items.finish()?.1.as_primitive::<UInt8Type>().values().inner().clone();
                shared(BinaryArray::try_new(ends.finish(), bytes, nulls))
            }
            Self::List(ends, items) => {
                let (field, items) = items.finish()?;
                shared(ListArray::try_new(field, ends.finish(), items, nulls))
            }
            Self::Map(ends, entry) => {
                let entries = group(&mut entry[..], None)?;
                let field = Field::new_struct("key_value", entries.fields().clone(), false);
                shared(MapArray::try_new(field.into(), ends.finish(), entries, nulls, false))
            }
            Self::Group(children) => Ok(Arc::new(group(children, nulls)?)),
        }
    }
}

fn shared(
    array: Result<impl arrow_array::Array + 'static, ArrowError>,
) -> Result<ArrayRef, ValueError> {
    Ok(Arc::new(array.map_err(ValueError::new)?))
}

/// Leaves room for as many values again, since batches are alike.
fn drained<T>(values: &mut Vec<T>) -> Vec<T> {
    let length = values.len();
    replace(values, Vec::with_capacity(length))
}

fn numbers<T: ArrowPrimitiveType>(
    values: &mut Vec<T::Native>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(drained(values).into(), nulls))
}

fn strings<T: ByteArrayType<Offset = i32>>(
    ends: &mut Ends,
    bytes: &mut Vec<u8>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ValueError> {
    shared(GenericByteArray::<T>::try_new(ends.finish(), drained(bytes).into(), nulls))
}

fn group(children: &mut [Builder], nulls: Option<NullBuffer>) -> Result<StructArray, ValueError> {
    let (fields, arrays): (Vec<_>, Vec<_>) =
        children.iter_mut().map(Builder::finish).collect::<Result<_, _>>()?;
    StructArray::try_new(fields.into(), arrays, nulls).map_err(ValueError::new)
}

/// Where each string or list ends, after a leading zero.
pub(super) struct Ends(Vec<i32>);

impl Ends {
    fn new() -> Self {
        Self(vec![0])
    }

    #[inline]
    pub fn push(&mut self, end: usize) -> Result<(), ValueError> {
        let too_large = |_| ValueError::new("a few records hold over 2 GiB in this column");
        self.0.push(i32::try_from(end).map_err(too_large)?);
        Ok(())
    }

    fn push_empty(&mut self) {
        self.0.push(self.0[self.0.len() - 1]);
    }

    fn finish(&mut self) -> OffsetBuffer<i32> {
        let ends = drained(&mut self.0);
        self.0.push(0);
        OffsetBuffer::new(ends.into())
    }
}
