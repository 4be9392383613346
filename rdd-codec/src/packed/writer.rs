//! Writes the packed encoding, and notices records of a new shape.

use std::any::TypeId;
use std::fmt::Display;
use std::mem::take;

use serde::ser::{self, Serialize};

use super::cursor::{Cursor, Path, Stop};
use super::described::Label;
use super::natives;
use crate::native::{ListRef, NativeRef};
use crate::unordered::is_unordered;

type Result<T> = std::result::Result<T, Stop>;

/// Writes a record at the start of `cursor`, and moves the cursor past it.
#[inline]
pub(super) fn write<T: Serialize>(record: &T, cursor: &mut Cursor) -> Result<()> {
    Place { cursor, path: Path::ROOT }.write(record)
}

/// Only an attribute on a field can make one of these ask for a description. Without a check for
/// that, a tuple of them is small enough to be inlined.
#[inline]
fn is_plain<T: ?Sized>() -> bool {
    macro_rules! is_any {
        ($($type:ty),*) => { $(typeid::of::<T>() == const { TypeId::of::<$type>() })||* };
    }
    is_any!(i64, u64, f64, String, usize, i32, u32, f32, u8, bool, ())
}

/// The cursor, at one value of a record.
struct Place<'a, 'out> {
    cursor: &'a mut Cursor<'out>,
    path: Path,
}

impl<'a, 'out> Place<'a, 'out> {
    #[inline]
    fn write<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        if is_plain::<T>() { value.serialize(self) } else { self.write_field((0, ""), value) }
    }

    #[inline]
    fn write_field<T: Serialize + ?Sized>(self, label: Label, value: &T) -> Result<()> {
        let Cursor { room, branches, watched, .. } = self.cursor;
        if *watched & self.path.bit() != 0 {
            let written = branches.described.visit(self.path, label, &value, room.0)?;
            if written > 0 {
                return room.take(written).map(drop);
            }
        }
        match NativeRef::of(value) {
            Some(native) => self.write_native(native),
            None => value.serialize(self),
        }
    }

    #[inline]
    fn write_native(self, value: NativeRef) -> Result<()> {
        self.cursor.room = natives::pack(value, take(&mut self.cursor.room))?;
        Ok(())
    }

    #[inline]
    fn branch(self, choice: usize) -> Self {
        let path = self.path.then(choice);
        self.cursor.branches.take(path);
        Self { path, ..self }
    }

    /// Each number of fields is a branch, but the fields are the same ones in all.
    #[inline]
    fn with_fields(self, len: usize) -> Self {
        self.cursor.branches.take(self.path.then(!len));
        self
    }

    /// Writes a choice that a recursive type could make again further down.
    #[inline]
    fn choose(self, choice: u32) -> Result<Parts<'a, 'out>> {
        self.cursor.room.put_varint(choice.into())?;
        self.branch(choice as usize).descend()
    }

    #[inline]
    fn descend(self) -> Result<Parts<'a, 'out>> {
        self.cursor.depth.descend().map_err(|_| Stop::Unfit)?;
        Ok(Parts { place: self, written: 0, skipped: 0, descended: true })
    }

    #[inline]
    fn parts(self) -> Result<Parts<'a, 'out>> {
        Ok(Parts { place: self, written: 0, skipped: 0, descended: false })
    }

    #[inline]
    fn collection(self, len: Option<usize>) -> Result<Collection<'a, 'out>> {
        let len = len.ok_or(Stop::Unfit)?;
        self.cursor.room.put_varint(len as u64)?;
        let room_before = self.cursor.room.len();
        let place = if len > 0 { self.branch(0) } else { self };
        Ok(Collection { parts: place.descend()?, len, room_before })
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, number: $type) -> Result<()> {
            self.cursor.room.put(&number.to_le_bytes())
        }
    )*};
}

impl<'a, 'out> ser::Serializer for Place<'a, 'out> {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Collection<'a, 'out>;
    type SerializeTuple = Parts<'a, 'out>;
    type SerializeTupleStruct = Parts<'a, 'out>;
    type SerializeTupleVariant = Parts<'a, 'out>;
    type SerializeMap = Collection<'a, 'out>;
    type SerializeStruct = Parts<'a, 'out>;
    type SerializeStructVariant = Parts<'a, 'out>;

    numbers! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u128(u128) serialize_i128(i128) serialize_f32(f32) serialize_f64(f64)
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<()> {
        self.cursor.room.put(&[value.into()])
    }

    #[inline]
    fn serialize_char(self, value: char) -> Result<()> {
        self.cursor.room.put_varint(value.into())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.cursor.room.put_sized(bytes)
    }

    #[inline]
    fn collect_str<T: Display + ?Sized>(self, shown: &T) -> Result<()> {
        match NativeRef::displayed(shown) {
            Some(native) => self.write_native(native),
            None => self.serialize_str(&shown.to_string()),
        }
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.choose(0)?.close()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.serialize_newtype_variant("", 1, "", value)
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Result<()> {
        self.choose(index)?.close()
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        self.write(value)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        index: u32,
        _: &str,
        value: &T,
    ) -> Result<()> {
        let mut parts = self.choose(index)?;
        parts.next().write(value)?;
        parts.close()
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Collection<'a, 'out>> {
        self.collection(len)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Parts<'a, 'out>> {
        self.parts()
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Parts<'a, 'out>> {
        self.with_fields(len).parts()
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        len: usize,
    ) -> Result<Parts<'a, 'out>> {
        self.with_fields(len).choose(index)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Collection<'a, 'out>> {
        self.collection(len)
    }

    #[inline]
    fn collect_seq<C: IntoIterator<Item: Serialize>>(self, elements: C) -> Result<()> {
        if let Some(list) = ListRef::of(&elements) {
            let mut collection = self.collection(Some(list.len()))?;
            let room = &mut collection.parts.place.cursor.room;
            *room = natives::pack_list(list, take(room))?;
            collection.parts.written = list.len();
            return collection.close();
        }
        let mut elements = elements.into_iter();
        let mut collection = self.collection(exact_len(elements.size_hint()))?;
        collection.bound::<C>();
        elements.try_for_each(|element| {
            collection.element(&element).map(|()| collection.bound::<C>())
        })?;
        collection.close_as::<C>()
    }

    #[inline]
    fn collect_map<K: Serialize, V: Serialize, C: IntoIterator<Item = (K, V)>>(
        self,
        entries: C,
    ) -> Result<()> {
        let entries = entries.into_iter();
        let mut collection = self.collection(exact_len(entries.size_hint()))?;
        collection.bound::<C>();
        for (key, value) in entries {
            ser::SerializeMap::serialize_entry(&mut collection, &key, &value)?;
            collection.bound::<C>();
        }
        collection.close_as::<C>()
    }

    #[inline]
    fn serialize_struct(self, _: &str, len: usize) -> Result<Parts<'a, 'out>> {
        self.with_fields(len).parts()
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        len: usize,
    ) -> Result<Parts<'a, 'out>> {
        self.with_fields(len).choose(index)
    }
}

/// The parts of a tuple, struct or variant.
struct Parts<'a, 'out> {
    place: Place<'a, 'out>,
    written: usize,
    /// A bit for each field that was left out.
    skipped: u64,
    descended: bool,
}

impl<'out> Parts<'_, 'out> {
    #[inline]
    fn at(&mut self, position: usize) -> Place<'_, 'out> {
        Place { cursor: self.place.cursor, path: self.place.path.then(position) }
    }

    #[inline]
    fn next(&mut self) -> Place<'_, 'out> {
        self.written += 1;
        self.at(self.written)
    }

    /// Writes a zero for a field that was left out. That is what `None`, `false` and an empty
    /// collection are, and any other type fails to come back.
    #[inline]
    fn skip(&mut self, name: &'static str) -> Result<()> {
        self.skipped |= 1_u64.checked_shl(self.written as u32).ok_or(Stop::Unfit)?;
        let cursor = &mut *self.place.cursor;
        if cursor.watched != 0 {
            cursor.branches.described.note_field((self.written, name));
        }
        self.written += 1;
        cursor.room.put(&[0])
    }

    #[inline]
    fn close(self) -> Result<()> {
        if self.skipped != 0 {
            self.place.cursor.branches.take_sparse(self.place.path, self.skipped);
        }
        if self.descended {
            self.place.cursor.depth.ascend();
        }
        Ok(())
    }
}

macro_rules! parts {
    ($($trait:ident::$method:ident($($field:ident)?))*) => {$(
        impl ser::$trait for Parts<'_, '_> {
            type Ok = ();
            type Error = Stop;

            #[inline]
            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($field: &'static str,)?
                value: &T,
            ) -> Result<()> {
                let label = (self.written, ($($field,)? "",).0);
                self.next().write_field(label, value)
            }

            $(#[inline]
            fn skip_field(&mut self, $field: &'static str) -> Result<()> {
                self.skip($field)
            })?

            #[inline]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

parts! {
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(field)
    SerializeStructVariant::serialize_field(field)
}

impl ser::SerializeTuple for Parts<'_, '_> {
    type Ok = ();
    type Error = Stop;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.next().write(value)
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close()
    }
}

/// The elements of a sequence or a map, which all share one path.
struct Collection<'a, 'out> {
    parts: Parts<'a, 'out>,
    len: usize,
    room_before: usize,
}

#[inline]
fn exact_len((least, most): (usize, Option<usize>)) -> Option<usize> {
    most.filter(|&most| most == least)
}

impl Collection<'_, '_> {
    #[inline]
    fn room(&self) -> usize {
        self.parts.place.cursor.room.len()
    }

    /// Notes where an entry starts or ends, if the entries of a `C` must be sorted.
    #[inline]
    fn bound<C: IntoIterator>(&mut self) {
        if is_unordered::<C>() {
            let room = self.room();
            self.parts.place.cursor.branches.unsorted.bound(room);
        }
    }

    #[inline]
    fn close_as<C: IntoIterator>(self) -> Result<()> {
        if is_unordered::<C>() {
            self.parts.place.cursor.branches.unsorted.close(self.parts.written);
        }
        self.close()
    }

    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.parts.written += 1;
        self.parts.at(0).write(value)
    }

    #[inline]
    fn close(self) -> Result<()> {
        // The reader bounds its work by counting on a byte for each element.
        let bytes = self.room_before - self.room();
        if self.parts.written == self.len && bytes >= self.len {
            self.parts.close()
        } else {
            Err(Stop::Unfit)
        }
    }
}

impl ser::SerializeSeq for Collection<'_, '_> {
    type Ok = ();
    type Error = Stop;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.element(value)
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close()
    }
}

impl ser::SerializeMap for Collection<'_, '_> {
    type Ok = ();
    type Error = Stop;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.element(key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.parts.at(1).write(value)
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close()
    }
}
