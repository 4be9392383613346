//! Hands serde the children of groups, lists and maps.

use std::ops::Range;
use std::slice;

use rdd_codec::visit_numbers;
use serde::de::value::StrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::column::ChildColumn;
use super::{Cell, Column};
use crate::rows::values::{Result, ValueError};

#[inline(always)]
fn read<'de, S: DeserializeSeed<'de>>(
    member: &ChildColumn,
    row: usize,
    seed: S,
) -> Result<S::Value> {
    let cell = Cell { column: &member.column, row };
    seed.deserialize(cell).map_err(|error| error.within(&member.label.column))
}

/// The members of a group, in order.
pub(super) struct Children<'a> {
    members: slice::Iter<'a, ChildColumn>,
    row: usize,
}

impl<'a> Children<'a> {
    #[inline]
    pub fn new(members: &'a [ChildColumn], row: usize) -> Self {
        Self { members: members.iter(), row }
    }
}

impl<'de> SeqAccess<'de> for Children<'_> {
    type Error = ValueError;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(member) = self.members.next() else { return Ok(None) };
        read(member, self.row, seed).map(Some)
    }

    /// serde's own would be a call for each field.
    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        let Some(ChildColumn { column, label }) = self.members.next() else { return Ok(None) };
        match (Cell { column, row: self.row }).field() {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(error.within(&label.column)),
        }
    }
}

/// The items of one list.
pub(super) struct Items<'a> {
    column: &'a Column,
    rows: Range<usize>,
}

impl<'a> Items<'a> {
    #[inline]
    pub fn new(column: &'a Column, rows: Range<usize>) -> Self {
        Self { column, rows }
    }

    /// Fails if items are left over, as when the field is too short an array.
    #[inline]
    pub fn visit<'de, V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        // An embedding has hundreds of items, which need not each look at the column's type.
        let rows = self.rows.clone();
        let numbers = match self.column {
            Column::F32(values) => visit_numbers::<V, _>(&values[rows]),
            Column::F64(values) => visit_numbers::<V, _>(&values[rows]),
            Column::Int(values) => visit_numbers::<V, _>(&values[rows]),
            _ => None,
        };
        if let Some(numbers) = numbers {
            return Ok(numbers);
        }
        let length = self.rows.len();
        let value = visitor.visit_seq(&mut self)?;
        match length - self.rows.len() {
            taken if taken == length => Ok(value),
            taken => Err(ValueError::new(format_args!(
                "the list has {length} items but the field takes {taken}"
            ))),
        }
    }
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.rows.next().map(|row| seed.deserialize(Cell { column: self.column, row })).transpose()
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        let Some(row) = self.rows.next() else { return Ok(None) };
        Cell { column: self.column, row }.field().map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.rows.len())
    }
}

/// Values with their keys.
pub(super) enum Entries<'a> {
    /// The members of a group, in one row, by their names.
    Members(&'a [ChildColumn], usize),
    /// Some rows of a map's keys and values.
    Pairs(&'a [ChildColumn; 2], Range<usize>),
}

enum Key<'a> {
    Name(&'a str),
    Cell(&'a ChildColumn, usize),
}

impl<'a> Entries<'a> {
    /// Polars writes maps as lists of pairs, so any such list will do.
    pub fn of_pairs(pairs: &'a Column, rows: Range<usize>) -> Result<Self> {
        match pairs {
            Column::Group { members, .. } if let Some(pair) = members.as_array() => {
                Ok(Self::Pairs(pair, rows))
            }
            Column::Nullable(nulls, pairs) if rows.clone().all(|row| nulls.is_valid(row)) => {
                Self::of_pairs(pairs, rows)
            }
            _ => Err(ValueError::new("the column is a list, not a map or a struct")),
        }
    }

    fn key(&mut self) -> Option<Key<'a>> {
        match self {
            Self::Members(members, row) => {
                *members = &members[members.iter().position(|member| !member.is_absent(*row))?..];
                Some(Key::Name(&members[0].label.key))
            }
            Self::Pairs([key, _], rows) => Some(Key::Cell(key, rows.clone().next()?)),
        }
    }

    fn value(&mut self) -> Result<(&'a ChildColumn, usize)> {
        let next = match self {
            Self::Members(members, row) => members.split_off_first().zip(Some(*row)),
            Self::Pairs([_, value], rows) => Some(value).zip(rows.next()),
        };
        next.ok_or_else(|| ValueError::new("the type asked for more values than keys"))
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.key() {
            Some(Key::Name(name)) => seed.deserialize(StrDeserializer::new(name)),
            Some(Key::Cell(key, row)) => read(key, row, seed),
            None => return Ok(None),
        }
        .map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (column, row) = self.value()?;
        read(column, row, seed)
    }

    fn size_hint(&self) -> Option<usize> {
        if let Self::Pairs(_, rows) = self { Some(rows.len()) } else { None }
    }
}
