//! Writes the packed encoding, and notices records of a new shape.

use serde::ser::{self, Serialize};

use super::cursor::{Cursor, Path, Stop};
use crate::Chrono;
use crate::unordered::Bounds;

type Result<T> = std::result::Result<T, Stop>;

/// Writes a record at the start of `cursor`, and moves the cursor past it.
#[inline]
pub(super) fn write<T: Serialize>(record: &T, cursor: &mut Cursor) -> Result<()> {
    Place { cursor, path: Path::ROOT }.write(record)
}

/// The cursor, at one value of a record.
struct Place<'a, 'out> {
    cursor: &'a mut Cursor<'out>,
    path: Path,
}

impl<'a, 'out> Place<'a, 'out> {
    /// Writes a value. A `Vec<u8>` is copied in one piece, where serde would hand over each byte.
    #[inline]
    fn write<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        if const { std::mem::needs_drop::<T>() }
            && let Ok(bytes) = castaway::cast!(value, &Vec<u8>)
        {
            return ser::Serializer::serialize_bytes(self, bytes);
        }
        if const { !std::mem::needs_drop::<T>() }
            && let Some(date) = Chrono::of(value)
        {
            return self.cursor.put_date(date);
        }
        value.serialize(self)
    }

    #[inline]
    fn branch(self, choice: usize) -> Self {
        let path = self.path.then(choice);
        self.cursor.branches.take(path);
        Self { path, ..self }
    }

    /// Writes a choice that a recursive type could make again further down.
    #[inline]
    fn choose(self, choice: u32) -> Result<Parts<'a, 'out>> {
        self.cursor.put_varint(choice.into())?;
        self.branch(choice as usize).descend()
    }

    #[inline]
    fn descend(self) -> Result<Parts<'a, 'out>> {
        self.cursor.depth.descend().map_err(|_| Stop::Unfit)?;
        Ok(Parts { place: self, written: 0, descended: true })
    }

    #[inline]
    fn parts(self) -> Result<Parts<'a, 'out>> {
        Ok(Parts { place: self, written: 0, descended: false })
    }

    #[inline]
    fn collection(self, len: Option<usize>) -> Result<Collection<'a, 'out>> {
        let len = len.ok_or(Stop::Unfit)?;
        self.cursor.put_varint(len as u64)?;
        let room_before = self.cursor.room.len();
        let place = if len > 0 { self.branch(0) } else { self };
        Ok(Collection { parts: place.descend()?, len, room_before })
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, number: $type) -> Result<()> {
            self.cursor.put(&number.to_le_bytes())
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
        self.cursor.put(&[value.into()])
    }

    #[inline]
    fn serialize_char(self, value: char) -> Result<()> {
        self.cursor.put_varint(value.into())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.cursor.put_varint(bytes.len() as u64)?;
        self.cursor.put(bytes)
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
        self.branch(len).parts()
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        len: usize,
    ) -> Result<Parts<'a, 'out>> {
        self.branch(len).choose(index)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Collection<'a, 'out>> {
        self.collection(len)
    }

    #[inline]
    fn collect_seq<C: IntoIterator<Item: Serialize>>(self, elements: C) -> Result<()> {
        let mut elements = elements.into_iter();
        let mut collection = self.collection(exact_len(elements.size_hint()))?;
        let mut bounds = Bounds::of::<C>(collection.room());
        elements.try_for_each(|element| {
            collection.element(&element).map(|()| bounds.entry_ends(collection.room()))
        })?;
        collection.close_with(bounds)
    }

    #[inline]
    fn collect_map<K: Serialize, V: Serialize, C: IntoIterator<Item = (K, V)>>(
        self,
        entries: C,
    ) -> Result<()> {
        let entries = entries.into_iter();
        let mut collection = self.collection(exact_len(entries.size_hint()))?;
        let mut bounds = Bounds::of::<C>(collection.room());
        for (key, value) in entries {
            ser::SerializeMap::serialize_entry(&mut collection, &key, &value)?;
            bounds.entry_ends(collection.room());
        }
        collection.close_with(bounds)
    }

    #[inline]
    fn serialize_struct(self, _: &str, len: usize) -> Result<Parts<'a, 'out>> {
        self.branch(len).parts()
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        len: usize,
    ) -> Result<Parts<'a, 'out>> {
        self.branch(len).choose(index)
    }
}

/// The parts of a tuple, struct or variant.
struct Parts<'a, 'out> {
    place: Place<'a, 'out>,
    written: usize,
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

    #[inline]
    fn close(self) -> Result<()> {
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
                $(let _ = $field;)?
                self.next().write(value)
            }

            $(#[inline]
            fn skip_field(&mut self, $field: &'static str) -> Result<()> {
                Err(ser::Error::custom($field))
            })?

            #[inline]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

parts! {
    SerializeTuple::serialize_element()
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(field)
    SerializeStructVariant::serialize_field(field)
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

    #[inline]
    fn close_with(self, bounds: Bounds) -> Result<()> {
        if let Some(bounds) = bounds.finish() {
            self.parts.place.cursor.branches.unsorted.push(bounds);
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
