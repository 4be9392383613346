//! Hands a record the entries of a JSON object, and then those that it still lacks.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess};
use serde_json::value::RawValue;

use super::wrapper::{Lenient, reread};
use crate::matching::are_alike;
use crate::values::TextCell;

pub(super) struct Object<'a, 'de, A> {
    json: Lenient<'a, A>,
    /// The key whose value comes next, and where that is.
    key: Cow<'de, str>,
    source: Source<'a, 'de>,
    /// Where to look first for the next key, as most objects have the fields in their order.
    next_field: usize,
    /// The fields, and after them the folders, that have had their value.
    served: Served,
    /// The entries whose key is only like a field's name. They wait, since the exact key wins.
    alike: Vec<(usize, &'de RawValue)>,
}

#[derive(Clone, Copy)]
enum Source<'a, 'de> {
    Object,
    Alike(&'de RawValue),
    Folder(Option<&'a str>),
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a, 'de, A: MapAccess<'de>> Object<'a, 'de, A> {
    #[inline]
    pub fn new(json: Lenient<'a, A>) -> Self {
        let (key, source, served) = (Cow::Borrowed(""), Source::Object, Served::default());
        Self { json, key, source, next_field: 0, served, alike: Vec::new() }
    }

    /// Moves to the next entry, if there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool, A::Error> {
        if let Source::Object = self.source {
            while let Some(Key(key)) = self.json.inner.next_key()? {
                self.key = key;
                match self.match_key() {
                    Some(field) => self.alike.push((field, self.json.inner.next_value()?)),
                    None => return Ok(true),
                }
            }
            if self.alike.is_empty() && self.json.folders.is_empty() {
                return Ok(false);
            }
            // Two keys that are like one field both stay, for the record to refuse.
            self.alike.retain(|(field, _)| !self.served.has(*field));
        }
        Ok(self.advance_past_object())
    }

    /// Notes what the key serves. Returns the field that it is only like, if that is so.
    #[inline]
    fn match_key(&mut self) -> Option<usize> {
        let (fields, key) = (self.json.fields, &*self.key);
        let expected = (fields.get(self.next_field) == Some(&key)).then_some(self.next_field);
        if let Some(field) = expected.or_else(|| fields.iter().position(|field| *field == key)) {
            self.served.add(field);
            self.next_field = field + 1;
        } else if let Some(field) = fields.iter().position(|field| are_alike(field, key)) {
            return Some(field);
        }
        self.note_folder();
        None
    }

    #[inline]
    fn note_folder(&mut self) {
        if let Some(folder) = self.json.folders.iter().position(|(name, _)| *name == self.key) {
            self.served.add(self.json.fields.len() + folder);
        }
    }

    fn advance_past_object(&mut self) -> bool {
        let Lenient { fields, folders, .. } = self.json;
        if let Some((field, value)) = self.alike.pop() {
            (self.key, self.source) = (fields[field].into(), Source::Alike(value));
            self.note_folder();
            return true;
        }
        let Some(index) = (0..folders.len()).find(|index| !self.served.has(fields.len() + index))
        else {
            return false;
        };
        let (name, value) = &folders[index];
        self.served.add(fields.len() + index);
        let field = fields.iter().find(|field| *field == name);
        self.key = field.map_or_else(|| name.clone().into(), |field| Cow::Borrowed(*field));
        self.source = Source::Folder(value.as_deref());
        true
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Object<'_, 'de, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        if !self.advance()? {
            return Ok(None);
        }
        seed.deserialize(TextCell::new(Some(&self.key))).map(Some).map_err(de::Error::custom)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let trail = self.json.trail;
        let value = match self.source {
            Source::Object => self.json.inner.next_value_seed(Lenient::new(seed, trail)),
            Source::Alike(value) => reread(value, |value| {
                let mut json = serde_json::Deserializer::from_str(value.get());
                seed.deserialize(Lenient::new(&mut json, trail))
            }),
            Source::Folder(value) => (seed.deserialize(TextCell::new(value)))
                .map_err(|error| de::Error::custom(format_args!("in the folder's name: {error}"))),
        };
        value.inspect_err(|_| trail.borrow_mut().push(format!(".{}", self.key)))
    }
}

/// A set of numbers that allocates nothing for small ones.
#[derive(Default)]
struct Served {
    small: u128,
    large: Vec<usize>,
}

impl Served {
    #[inline]
    fn add(&mut self, number: usize) {
        if number < 128 { self.small |= 1 << number } else { self.large.push(number) }
    }

    fn has(&self, number: usize) -> bool {
        if number < 128 { self.small >> number & 1 == 1 } else { self.large.contains(&number) }
    }
}
