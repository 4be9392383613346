//! The values of one column, gathered row by row.

use std::mem::{replace, take};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, GenericByteArray, ListArray, MapArray, PrimitiveArray,
    StructArray,
};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::extension::Uuid;
use arrow_schema::{ArrowError, Field, FieldRef};

use super::typed::Typed;
use crate::rows::shape::Scalar;
use crate::rows::values::{KnownKind, ValueError};

pub(super) struct Builder {
    pub name: String,
    pub values: Gathered,
    pub nulls: NullBufferBuilder,
    pub is_option: bool,
    /// Whether a null may stand for a field that was skipped.
    pub skippable: bool,
}

pub(super) enum Gathered {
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
    Typed(Typed),
    Text(Ends, Vec<u8>),
    Bytes(Ends, Vec<u8>),
    List(Ends, Box<Builder>),
    /// A list of `u8`, which becomes a binary column.
    ByteList(Ends, Box<Builder>),
    Map(Ends, Box<[Builder; 2]>),
    Group(Vec<Builder>),
}

impl Builder {
    pub fn push_null(&mut self) {
        self.nulls.append_null();
        self.values.push_filler();
    }

    /// Takes the values gathered so far.
    pub fn finish(&mut self) -> Result<(FieldRef, ArrayRef), ValueError> {
        let array = self.values.finish(self.nulls.finish())?;
        let mut field =
            Field::new(&self.name, array.data_type().clone(), self.is_option || self.skippable);
        if matches!(&self.values, Gathered::Typed(typed) if typed.kind == KnownKind::Uuid) {
            field = field.with_extension_type(Uuid);
        }
        Ok((Arc::new(field), array))
    }
}

impl Gathered {
    /// `None` for 128-bit integers, for which Parquet has no exact type.
    pub fn scalar(scalar: Scalar) -> Option<Self> {
        Some(match scalar {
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
            Scalar::I128 | Scalar::U128 => return None,
            Scalar::Char | Scalar::String => Self::text(),
            Scalar::Bytes => Self::Bytes(Ends::new(), Vec::new()),
        })
    }

    pub fn text() -> Self {
        Self::Text(Ends::new(), Vec::new())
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
            Self::Typed(typed) => typed.push_filler(),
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
            Self::Typed(typed) => typed.finish(nulls).map_err(ValueError::new),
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
    pub fn new() -> Self {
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
