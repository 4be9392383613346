//! Estimates the heap that a value owns, by walking it with serde.
//!
//! serde hands over each field by reference. A field that lies within its owner's bytes is inline,
//! and any other is on the heap. That tells a `Box` from a plain field, and a short inline string
//! from a `String`. The elements of a collection come without their address or size, so their
//! size is added up from what they hold.

use std::ops::Range;

use serde::ser::{self, Serialize};

use crate::nesting::{Depth, with_enough_stack};
use crate::unordered::is_unordered;
use crate::{Error, NativeType, Result};

/// About how many elements of a long collection are walked. They stand for the rest.
const SAMPLE: usize = 32;

/// Hash tables and B-trees are both a little more than half full.
const TABLE_SLACK: f64 = 1.75;

/// The entries that the smallest hash table has room for, and one node of a B-tree.
const LEAST_TABLE: usize = 4;
const TREE_NODE: usize = 11;

/// Estimates the bytes of heap that a value owns: allocator overhead included, `size_of` not.
///
/// Long collections are sampled. Spare capacity and fields that are not serialised are missed,
/// and what an `Arc` shares is counted for each owner.
///
/// ```
/// assert_eq!(rdd_codec::heap_bytes(&(rust_decimal::Decimal::ONE, [2.0_f64; 4])), 0);
/// assert!((8000..8100).contains(&rdd_codec::heap_bytes(&vec![0_u64; 1000])));
/// ```
pub fn heap_bytes<T: Serialize + ?Sized>(value: &T) -> usize {
    // A value that cannot be serialised is reported when it has to be.
    with_enough_stack(|depth| heap_of(value, depth)).unwrap_or(0)
}

fn heap_of<T: Serialize + ?Sized>(value: &T, depth: Depth) -> Result<usize> {
    use NativeType::{BigDecimal, JiffZoned, Json};
    // The text of a date or a decimal is no part of it.
    if NativeType::of::<T>().is_some_and(|it| !matches!(it, BigDecimal | JiffZoned | Json)) {
        return Ok(0);
    }
    let size = value.serialize(Walk { known: addresses(value), depth })?;
    Ok(allocation(size.body) + size.heap)
}

fn addresses<T: ?Sized>(value: &T) -> Range<usize> {
    let start = std::ptr::from_ref(value).addr();
    start..start + size_of_val(value)
}

/// What glibc takes for an allocation; other allocators take a little less.
fn allocation(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { (bytes + 8).next_multiple_of(16).max(32) }
}

#[derive(Default)]
struct Size {
    /// The value's own bytes, as far as they lie outside what is known.
    body: usize,
    /// The allocations that it points to.
    heap: usize,
}

/// The walk, at one value.
struct Walk {
    /// Where the value lies, which is counted already. Empty for an element of a collection.
    known: Range<usize>,
    depth: Depth,
}

impl Walk {
    fn leaf(&self, body: usize, heap: usize) -> Result<Size> {
        Ok(Size { body: if self.known.is_empty() { body } else { 0 }, heap })
    }

    fn unknown_bytes(&self, part: Range<usize>) -> usize {
        if self.known.contains(&part.start) { 0 } else { part.len() }
    }

    fn fields(mut self) -> Result<Fields> {
        self.depth.descend()?;
        Ok(Fields { walk: self, size: Size::default() })
    }

    fn only_field<T: Serialize + ?Sized>(self, field: &T) -> Result<Size> {
        let mut fields = self.fields()?;
        fields.add(field)?;
        Ok(fields.size)
    }

    fn elements(mut self, len: Option<usize>) -> Result<Elements> {
        self.depth.descend()?;
        Ok(Elements { walk: self, len: len.unwrap_or(0), walked: 0, size: Size::default() })
    }
}

macro_rules! leaves {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, _: $type) -> Result<Size> {
            self.leaf(size_of::<$type>(), 0)
        }
    )*};
}

macro_rules! compounds {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Fields> {
            self.fields()
        }
    )*};
}

impl ser::Serializer for Walk {
    type Ok = Size;
    type Error = Error;
    type SerializeSeq = Elements;
    type SerializeTuple = Fields;
    type SerializeTupleStruct = Fields;
    type SerializeTupleVariant = Fields;
    type SerializeMap = Elements;
    type SerializeStruct = Fields;
    type SerializeStructVariant = Fields;

    leaves! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u128(u128) serialize_i128(i128) serialize_f32(f32) serialize_f64(f64)
        serialize_bool(bool) serialize_char(char)
    }

    compounds! {
        serialize_tuple(usize) serialize_tuple_struct(&str, usize) serialize_struct(&str, usize)
        serialize_tuple_variant(&str, u32, &str, usize)
        serialize_struct_variant(&str, u32, &str, usize)
    }

    /// An address or a UUID is nearer to its compact form than to its text.
    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_str(self, text: &str) -> Result<Size> {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Size> {
        self.leaf(size_of::<Vec<u8>>(), allocation(self.unknown_bytes(addresses(bytes))))
    }

    /// The size of what is absent is unknown, and taken to be that of a `String`.
    fn serialize_none(self) -> Result<Size> {
        self.leaf(size_of::<String>(), 0)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Size> {
        self.only_field(value)
    }

    fn serialize_unit(self) -> Result<Size> {
        self.leaf(0, 0)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Size> {
        self.leaf(0, 0)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, _: &str) -> Result<Size> {
        self.leaf(size_of::<usize>(), 0)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<Size> {
        self.only_field(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        value: &T,
    ) -> Result<Size> {
        self.only_field(value)
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Elements> {
        self.elements(len)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Elements> {
        self.elements(len)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, elements: I) -> Result<Size> {
        let elements = elements.into_iter();
        let len = elements.size_hint().0;
        let mut sample = self.elements(Some(len))?;
        // An odd stride does not fall in step with data that alternates.
        for element in elements.step_by((len / SAMPLE) | 1) {
            ser::SerializeSeq::serialize_element(&mut sample, &element)?;
        }
        // Only a slice's iterator is as small as this. Any other is likely to be a set's.
        let is_slice = size_of::<I::IntoIter>() <= size_of::<&[u8]>();
        sample
            .walk
            .leaf(size_of::<Vec<u8>>(), sample.heap(if is_slice { 1.0 } else { TABLE_SLACK }))
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Result<Size> {
        let entries = entries.into_iter();
        let len = entries.size_hint().0;
        let mut sample = self.elements(Some(len))?;
        // A map cannot skip ahead, so its first entries have to do.
        for (key, value) in entries.take(if len > SAMPLE { SAMPLE } else { usize::MAX }) {
            ser::SerializeMap::serialize_entry(&mut sample, &key, &value)?;
        }
        sample.end_map(if is_unordered::<I>() { LEAST_TABLE } else { TREE_NODE })
    }
}

/// The fields of a tuple, struct or variant.
struct Fields {
    walk: Walk,
    size: Size,
}

impl Fields {
    fn add<T: Serialize + ?Sized>(&mut self, field: &T) -> Result<()> {
        self.size.body += self.walk.unknown_bytes(addresses(field));
        self.size.heap += heap_of(field, self.walk.depth)?;
        Ok(())
    }
}

macro_rules! fields {
    ($($trait:ident::$method:ident($($name:ty)?))*) => {$(
        impl ser::$trait for Fields {
            type Ok = Size;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? field: &T) -> Result<()> {
                self.add(field)
            }

            fn end(self) -> Result<Size> {
                Ok(self.size)
            }
        }
    )*};
}

fields! {
    SerializeTuple::serialize_element()
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(&str)
    SerializeStructVariant::serialize_field(&str)
}

/// Some or all of the elements of a sequence or a map.
struct Elements {
    walk: Walk,
    len: usize,
    walked: usize,
    size: Size,
}

impl Elements {
    fn add<T: Serialize + ?Sized>(&mut self, element: &T) -> Result<()> {
        let size = element.serialize(Walk { known: 0..0, depth: self.walk.depth })?;
        self.size.body += size.body;
        self.size.heap += size.heap;
        Ok(())
    }

    /// The heap of all elements, if their container takes `slack` times their bodies.
    fn heap(&self, slack: f64) -> usize {
        let scale = self.len.max(self.walked) as f64 / self.walked.max(1) as f64;
        let scaled = |bytes: usize, scale: f64| (bytes as f64 * scale) as usize;
        allocation(scaled(self.size.body, scale * slack)) + scaled(self.size.heap, scale)
    }

    /// For a map that has room for at least `least` entries, unless it is of unknown length.
    fn end_map(self, least: usize) -> Result<Size> {
        let slack = if self.len > 0 { least as f64 / self.len as f64 } else { 0.0 };
        let heap = self.heap(TABLE_SLACK.max(slack));
        self.walk.leaf(size_of::<std::collections::HashMap<u8, u8>>(), heap)
    }
}

impl ser::SerializeSeq for Elements {
    type Ok = Size;
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, element: &T) -> Result<()> {
        self.walked += 1;
        self.add(element)
    }

    fn end(self) -> Result<Size> {
        self.walk.leaf(size_of::<Vec<u8>>(), self.heap(1.0))
    }
}

impl ser::SerializeMap for Elements {
    type Ok = Size;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.walked += 1;
        self.add(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.add(value)
    }

    fn end(self) -> Result<Size> {
        self.end_map(TREE_NODE)
    }
}
