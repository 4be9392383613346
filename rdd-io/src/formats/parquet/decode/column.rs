//! The arrays of one batch, downcast once so that no row pays for it.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, BinaryViewArray, FixedSizeBinaryArray, StringViewArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::binding::{Binding, Label};
use super::decimal::{Decimals, Digits};
use super::time::{Times, integers};
use crate::formats::parquet::schema::{Leaf, LeafKind};
use crate::rows::values::Fractions;

pub(crate) enum Column {
    /// Every integer type but `u64`.
    Int(ScalarBuffer<i64>),
    UInt(ScalarBuffer<u64>),
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
    Bool(BooleanBuffer),
    Text(StringViewArray),
    Bytes(BinaryViewArray),
    FixedBytes(FixedSizeBinaryArray),
    Uuid(FixedSizeBinaryArray),
    Decimal(Decimals),
    Time(Times),
    /// The numbers or truth values that are the keys of a map, which also go as text.
    Key(Box<Column>),
    List {
        offsets: OffsetBuffer<i32>,
        items: Box<Column>,
        is_map: bool,
    },
    Group {
        members: Vec<ChildColumn>,
        positional: bool,
    },
    /// Wraps a column only if this batch has a null in it.
    Nullable(NullBuffer, Box<Column>),
    Null,
    Folder(Arc<str>),
    Unsupported(String),
}

pub(crate) struct ChildColumn {
    pub label: Arc<Label>,
    pub column: Column,
}

impl Column {
    /// `array` holds the leaves that `binding` asked for, in the types of a plain `FileSchema`.
    pub fn new(binding: &Binding, array: &dyn Array) -> Self {
        let column = match binding {
            Binding::Leaf(leaf) => Self::leaf(*leaf, array),
            Binding::Float(leaf) => match Self::leaf(*leaf, array) {
                Self::Decimal(decimals) if let Some(floats) = decimals.floats() => {
                    Self::F64(floats)
                }
                other => other,
            },
            Binding::Time(leaf, clock, is_counted) => {
                Self::Time(Times::new(*clock, array, leaf.julian_calendar, Arc::clone(is_counted)))
            }
            Binding::Key(leaf) => match Self::leaf(*leaf, array) {
                keys @ (Self::Int(_)
                | Self::UInt(_)
                | Self::F32(_)
                | Self::F64(_)
                | Self::Bool(_)) => Self::Key(Box::new(keys)),
                keys => keys,
            },
            Binding::List(item) => Self::list(item, array),
            Binding::Group { members, positional } => {
                let members: Vec<_> = members
                    .iter()
                    .map(|member| {
                        let column = match &member.binding {
                            Binding::Folder(_) => Self::new(&member.binding, array),
                            binding => Self::new(binding, array.as_struct().column(member.slot)),
                        };
                        ChildColumn { label: Arc::clone(&member.label), column }
                    })
                    .collect();
                let positional = *positional && !members.iter().any(ChildColumn::may_be_absent);
                Self::Group { members, positional }
            }
            Binding::Single(only) => Self::new(&only.binding, array.as_struct().column(0)),
            Binding::Folder(value) => value.clone().map_or(Self::Null, Self::Folder),
        };
        match array.nulls() {
            Some(nulls) if nulls.null_count() > 0 => {
                Self::Nullable(nulls.clone(), Box::new(column))
            }
            _ => column,
        }
    }

    fn list(item: &Binding, array: &dyn Array) -> Self {
        let (offsets, items, is_map): (_, &dyn Array, _) = match array.as_map_opt() {
            Some(map) => (map.offsets(), map.entries(), true),
            None => (array.as_list().offsets(), array.as_list::<i32>().values(), false),
        };
        Self::List { offsets: offsets.clone(), items: Box::new(Self::new(item, items)), is_map }
    }

    fn leaf(leaf: Leaf, array: &dyn Array) -> Self {
        let decimals = |digits, scale| Self::Decimal(Decimals::new(digits, scale));
        match (array.data_type(), leaf.kind) {
            (DataType::Null, _) => Self::Null,
            (DataType::Boolean, _) => Self::Bool(array.as_boolean().values().clone()),
            (DataType::Int8, _) => Self::Int(converted::<Int8Type, _>(array)),
            (DataType::Int16, _) => Self::Int(converted::<Int16Type, _>(array)),
            (DataType::UInt8, _) => Self::Int(converted::<UInt8Type, _>(array)),
            (DataType::UInt16, _) => Self::Int(converted::<UInt16Type, _>(array)),
            (DataType::UInt32, _) => Self::Int(converted::<UInt32Type, _>(array)),
            (DataType::Int32 | DataType::Int64, _) => Self::Int(integers(array)),
            (DataType::UInt64, _) => Self::UInt(values::<UInt64Type>(array)),
            (DataType::Float16, _) => Self::F32(converted::<Float16Type, _>(array)),
            (DataType::Float32, _) => Self::F32(values::<Float32Type>(array)),
            (DataType::Float64, _) => Self::F64(values::<Float64Type>(array)),
            (DataType::Utf8View, _) => Self::Text(array.as_string_view().clone()),
            (DataType::BinaryView, _) => Self::Bytes(array.as_binary_view().clone()),
            (_, LeafKind::Interval { .. }) => Self::Unsupported("Interval".into()),
            (DataType::FixedSizeBinary(16), LeafKind::Uuid) => {
                Self::Uuid(array.as_fixed_size_binary().clone())
            }
            (DataType::FixedSizeBinary(_), _) => {
                Self::FixedBytes(array.as_fixed_size_binary().clone())
            }
            (&(DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale)), _) => {
                decimals(Digits::Narrow(integers(array)), scale)
            }
            (&DataType::Decimal128(_, scale), _) => {
                decimals(Digits::Wide(values::<Decimal128Type>(array)), scale)
            }
            (&DataType::Decimal256(_, scale), _) => {
                decimals(Digits::Widest(values::<Decimal256Type>(array)), scale)
            }
            (other, _) => Self::Unsupported(other.to_string()),
        }
    }

    pub(super) fn fractions(&self) -> Vec<&Fractions> {
        match self {
            Self::Decimal(decimals) => vec![&decimals.fractions],
            Self::List { items: inner, .. } | Self::Nullable(_, inner) => inner.fractions(),
            Self::Group { members, .. } => {
                members.iter().flat_map(|member| member.column.fractions()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A key as text.
    pub fn key_text(&self, row: usize) -> Option<String> {
        let Self::Key(keys) = self else { return None };
        Some(match &**keys {
            Self::Int(keys) => keys[row].to_string(),
            Self::UInt(keys) => keys[row].to_string(),
            Self::F32(keys) => keys[row].to_string(),
            Self::F64(keys) => keys[row].to_string(),
            Self::Bool(keys) => keys.value(row).to_string(),
            _ => return None,
        })
    }

    /// The column without its nulls, unless `row` is one.
    #[inline]
    pub fn present(&self, row: usize) -> Option<&Self> {
        match self {
            Self::Nullable(nulls, column) => nulls.is_valid(row).then_some(column),
            Self::Null => None,
            column => Some(column),
        }
    }

    /// About how much heap the records made from `rows` will own. A dictionary can make that far
    /// more than the file suggests.
    pub fn heap_bytes(&self, rows: Range<usize>) -> usize {
        let lengths = |views: &[u128]| views.iter().map(|view| *view as u32 as usize).sum();
        match self {
            Self::Text(array) => lengths(&array.views()[rows]),
            Self::Bytes(array) => lengths(&array.views()[rows]),
            Self::List { offsets, items, .. } => {
                let range = offsets[rows.start] as usize..offsets[rows.end] as usize;
                range.len() * size_of::<u64>() + items.heap_bytes(range)
            }
            Self::Group { members, .. } => {
                members.iter().map(|member| member.column.heap_bytes(rows.clone())).sum()
            }
            Self::Nullable(_, column) => column.heap_bytes(rows),
            _ => 0,
        }
    }
}

impl ChildColumn {
    /// A null leaves out a field that has a default.
    fn may_be_absent(&self) -> bool {
        self.label.has_default && matches!(self.column, Column::Nullable(..) | Column::Null)
    }

    pub fn is_absent(&self, row: usize) -> bool {
        self.label.has_default && self.column.present(row).is_none()
    }
}

fn values<T: ArrowPrimitiveType>(array: &dyn Array) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}

fn converted<T, U>(array: &dyn Array) -> ScalarBuffer<U>
where
    T: ArrowPrimitiveType<Native: Into<U>>,
    U: arrow_buffer::ArrowNativeType,
{
    array.as_primitive::<T>().values().iter().map(|&value| value.into()).collect()
}
