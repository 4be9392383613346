//! Hands the children of lists, maps, structs and tuples to their builders.

use serde::ser::{self, Serialize};

use super::builder::{Builder, Ends, Gathered};
use crate::rows::values::{Result, ValueError};

#[cold]
pub(super) fn unexpected(what: &str) -> ValueError {
    ValueError::new(format_args!("the type serializes {what} here, but does not deserialize it"))
}

pub(super) struct List<'a> {
    pub ends: &'a mut Ends,
    pub items: &'a mut Builder,
}

impl ser::SerializeSeq for List<'_> {
    type Ok = ();
    type Error = ValueError;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.items.push(value)
    }

    #[inline]
    fn end(self) -> Result {
        self.ends.push(self.items.nulls.len())
    }
}

pub(super) struct Map<'a> {
    pub ends: &'a mut Ends,
    pub entry: &'a mut [Builder; 2],
}

impl ser::SerializeMap for Map<'_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        self.entry[0].push(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.entry[1].push(value)
    }

    fn end(self) -> Result {
        self.ends.push(self.entry[0].nulls.len())
    }
}

/// The children of a struct or tuple that have no value for this row yet.
pub(super) struct Group<'a>(pub std::slice::IterMut<'a, Builder>);

impl Group<'_> {
    #[inline]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.0.next().ok_or_else(|| unexpected("a longer tuple"))?.push(value)
    }

    #[inline]
    fn skip_rest(mut self) -> Result {
        self.0.try_for_each(skip)
    }
}

fn skip(child: &mut Builder) -> Result {
    if !child.skippable {
        return Err(
            ValueError::new("the field is not serialized and has no default").within(&child.name)
        );
    }
    child.push_null();
    Ok(())
}

impl ser::SerializeStruct for Group<'_> {
    type Ok = ();
    type Error = ValueError;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result {
        while let Some(child) = self.0.next() {
            if *child.name == *key {
                return child.push(value);
            }
            if self.0.as_slice().iter().all(|later| later.name != key) {
                break;
            }
            skip(child)?;
        }
        Err(unexpected("a field").within(key))
    }

    #[inline]
    fn end(self) -> Result {
        self.skip_rest()
    }
}

pub(super) enum Tuple<'a> {
    Group(Group<'a>),
    Array(List<'a>),
    /// The numbers of one date or time.
    Parts(&'a mut Builder),
}

impl ser::SerializeTuple for Tuple<'_> {
    type Ok = ();
    type Error = ValueError;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        match self {
            Self::Group(group) => group.push(value),
            Self::Array(list) => list.items.push(value),
            Self::Parts(builder) => builder.put(value),
        }
    }

    #[inline]
    fn end(self) -> Result {
        match self {
            Self::Group(group) => group.skip_rest(),
            Self::Array(list) => ser::SerializeSeq::end(list),
            Self::Parts(Builder { values: Gathered::Typed(typed), .. }) => typed.end_parts(),
            Self::Parts(_) => Err(unexpected("a tuple")),
        }
    }
}

impl ser::SerializeTupleStruct for Group<'_> {
    type Ok = ();
    type Error = ValueError;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.push(value)
    }

    #[inline]
    fn end(self) -> Result {
        self.skip_rest()
    }
}
