//! Reads the packed encoding.

use std::cell::Cell;
use std::mem::needs_drop;

use serde::de::value::U32Deserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};

use super::described::NAMES_BYTES;
use super::{mark, natives};
use crate::field_order::{ReadFields, WrittenFields};
use crate::native::{ListSlot, ListType, NativeSlot, NativeType};
use crate::nesting::Depth;
use crate::primitives::Input;
use crate::{Error, Result, tagged};

/// What a reader has met, for those who examine records.
#[derive(Default)]
pub(super) struct Notes {
    pub fields: ReadFields,
    /// The bytes that were left where a type first wanted a description, and found none.
    pub wanted_description: Cell<Option<usize>>,
    /// A digest of the described values, in any order.
    pub described: Cell<u64>,
}

impl Notes {
    pub fn new(written: WrittenFields) -> Self {
        Self { fields: ReadFields::new(written), ..Self::default() }
    }
}

pub(crate) struct Reader<'de> {
    pub input: Input<'de>,
    notes: Option<&'de Notes>,
    depth: Depth,
    /// How many more elements all collections together may claim. Each element has a byte of its
    /// own, so a false length cannot make a visitor reserve memory out of proportion.
    elements_left: usize,
}

impl<'de> Reader<'de> {
    #[inline]
    pub fn new(bytes: &'de [u8]) -> Self {
        Self { input: Input(bytes), notes: None, depth: Depth::SHALLOW, elements_left: bytes.len() }
    }

    pub(super) fn noting(bytes: &'de [u8], notes: &'de Notes) -> Self {
        Self { notes: Some(notes), ..Self::new(bytes) }
    }

    /// Reads a value. A wide native one is made inline, so that it need not pass through the stack.
    /// Without that, a job that shuffles UUIDs takes 22% more CPU time.
    #[inline(always)]
    pub fn read<T: Deserialize<'de>>(&mut self) -> Result<T> {
        if const { matches!(size_of::<T>(), 9..=16) }
            && let Some(value) = self.usual()
        {
            return Ok(value);
        }
        T::deserialize(self)
    }

    /// Reads a native value, if it has its usual form.
    #[inline(always)]
    fn usual<T>(&mut self) -> Option<T> {
        let value;
        (value, self.input.0) = natives::unpack_usual(self.input.0)?;
        Some(value)
    }

    /// Reads the value of a native type, if `V` is its visitor and it was written as one.
    #[inline(always)]
    fn native<V: Visitor<'de>>(&mut self) -> Result<Option<V::Value>> {
        let mut value = None;
        if NativeType::visited_by::<V>().is_none() {
            return Ok(None);
        } else if const { !needs_drop::<V::Value>() && size_of::<V::Value>() <= 16 }
            && let Some(usual) = self.usual()
        {
            return Ok(Some(usual));
        } else if let Some(slot) = NativeSlot::of(&mut value) {
            let before = self.input.0.len();
            self.input.0 = natives::unpack(self.input.0, slot)?;
            if value.is_none() && self.input.0.len() < before {
                return Err(Error::OUT_OF_RANGE);
            }
        }
        Ok(value)
    }

    /// Has `read` take a value that must be described.
    #[inline]
    fn described<R>(
        &mut self,
        read: impl FnOnce(&mut tagged::Reader<'de>) -> Result<R>,
    ) -> Result<R> {
        let mut reader = open_described(self.input.0, self.notes)?;
        let value = read(&mut reader)?;
        self.input.0 = close_described(self.input.0, reader.input, self.notes)?;
        Ok(value)
    }

    #[inline]
    fn fields<V: Visitor<'de>>(&mut self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Elements { reader: self, left: len })
    }

    #[inline]
    fn flag(&mut self) -> Result<bool> {
        match self.input.byte()? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Error::OUT_OF_RANGE),
        }
    }

    #[inline]
    fn nested<R>(&mut self, read: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        self.depth.descend()?;
        let value = read(self);
        self.depth.ascend();
        value
    }

    #[inline]
    fn open_collection(&mut self) -> Result<usize> {
        let left = self.input.narrow()?;
        self.elements_left = self.elements_left.checked_sub(left).ok_or(Error::CUT_SHORT)?;
        self.depth.descend().map(|()| left)
    }
}

fn open_described<'de>(bytes: &'de [u8], notes: Option<&Notes>) -> Result<tagged::Reader<'de>> {
    if let Some((mark::DESCRIBED, value)) = mark::split(bytes) {
        return Ok(tagged::Reader::new(value, Depth::SHALLOW));
    }
    if let Some(Notes { wanted_description, .. }) = notes {
        wanted_description.update(|earlier| earlier.or(Some(bytes.len())));
    }
    Err(Error::malformed("they do not say what they hold"))
}

/// Gives what follows the described value at the start of `bytes`, which was read up to `rest`.
fn close_described<'de>(
    bytes: &[u8],
    mut rest: Input<'de>,
    notes: Option<&Notes>,
) -> Result<&'de [u8]> {
    let names = u32::from_le_bytes(rest.array::<NAMES_BYTES>()?);
    if let Some((notes, (_, value))) = notes.zip(mark::split(bytes)) {
        let digest = tagged::digest_in_any_order(value)?.wrapping_add(names.into());
        notes.described.update(|sum| sum.wrapping_add(digest));
    }
    Ok(rest.0)
}

macro_rules! numbers {
    ($($method:ident => $visit:ident($type:ty),)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(<$type>::from_le_bytes(self.input.array()?))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    numbers! {
        deserialize_u8 => visit_u8(u8),
        deserialize_u16 => visit_u16(u16),
        deserialize_u32 => visit_u32(u32),
        deserialize_u64 => visit_u64(u64),
        deserialize_u128 => visit_u128(u128),
        deserialize_i8 => visit_i8(i8),
        deserialize_i16 => visit_i16(i16),
        deserialize_i32 => visit_i32(i32),
        deserialize_i64 => visit_i64(i64),
        deserialize_i128 => visit_i128(i128),
        deserialize_f32 => visit_f32(f32),
        deserialize_f64 => visit_f64(f64),
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.flag()?)
    }

    #[inline]
    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_char(self.input.char()?)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if mark::split(self.input.0).is_none() {
            return visitor.visit_borrowed_str(self.input.text()?);
        }
        match self.native::<V>()? {
            Some(value) => Ok(value),
            None => self.described(|reader| reader.deserialize_str(visitor)),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    #[inline]
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_bytes(self.input.bytes()?)
    }

    #[inline]
    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.flag()? {
            self.nested(|reader| visitor.visit_some(reader))
        } else {
            visitor.visit_none()
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let left = self.open_collection()?;
        let mut list = None;
        if const { size_of::<V::Value>() == size_of::<Vec<u8>>() }
            && ListType::visited_by::<V>().is_some()
            && let Some(slot) = ListSlot::of(&mut list)
        {
            self.input.0 = natives::unpack_list(self.input.0, left, slot)?;
        }
        let value = match list {
            Some(list) => Ok(list),
            None => self.fields(left, visitor),
        };
        self.depth.ascend();
        value
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let left = self.open_collection()?;
        let value = visitor.visit_map(Elements { reader: &mut *self, left });
        self.depth.ascend();
        value
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        // The crate `time` reads tuples. No mark can be told from their first number, so they need one.
        if const { !needs_drop::<V::Value>() } && NativeType::visited_by::<V>().is_some() {
            return match self.native::<V>()? {
                Some(value) => Ok(value),
                None => self.described(|reader| reader.deserialize_tuple(len, visitor)),
            };
        }
        self.fields(len, visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.fields(len, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(notes) = self.notes {
            notes.fields.note_all(fields);
        }
        self.fields(fields.len(), visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.nested(|reader| visitor.visit_enum(reader))
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.native::<V>()? {
            Some(value) => Ok(value),
            None => self.described(|reader| reader.deserialize_any(visitor)),
        }
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);
}

struct Elements<'a, 'de> {
    reader: &'a mut Reader<'de>,
    left: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        self.reader.read().map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Reader<'de> {
    type Error = Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let index = U32Deserializer::<Error>::new(self.input.narrow()?);
        Ok((seed.deserialize(index)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Reader<'de> {
    type Error = Error;

    #[inline]
    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.fields(len, visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("", fields, visitor)
    }
}
