//! Hands a record the entries of a JSON object, and then those that it still lacks.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::keys::Role;
use super::wrapper::{Lenient, reread};
use crate::rows::values::TextCell;

pub(super) struct Object<'a, 'de, A> {
    json: Lenient<'a, A>,
    /// The key whose value comes next; `None` if it is in `copied_key`.
    key: Option<&'de str>,
    copied_key: String,
    source: NextValue<'a, 'de>,
    /// The fields, and after them the folders, that have had their value.
    served: Vec<usize>,
    /// The entries whose key is only like a field's name. They wait, since the exact key wins.
    alike: Vec<(usize, &'de RawValue)>,
}

/// Where the next value is.
#[derive(Clone, Copy)]
enum NextValue<'a, 'de> {
    Object,
    Alike(&'de RawValue),
    Folder(Option<&'a str>),
}

impl<'a, 'de, A: MapAccess<'de>> Object<'a, 'de, A> {
    #[inline]
    pub fn new(json: Lenient<'a, A>) -> Self {
        let (copied_key, served, alike) = Default::default();
        Self { json, key: None, copied_key, source: NextValue::Object, served, alike }
    }

    #[inline]
    fn key(&self) -> &str {
        self.key.unwrap_or(&self.copied_key)
    }

    /// Moves to the next entry, if there is one.
    #[inline(always)]
    fn advance(&mut self) -> Result<bool, A::Error> {
        if !matches!(self.source, NextValue::Object) {
            return Ok(self.advance_past_object());
        }
        while let Some(key) = self.json.inner.next_key_seed(Key(&mut self.copied_key))? {
            self.key = key;
            let Lenient { notes, fields, folders, .. } = self.json;
            let role = if fields.is_empty() {
                Role::Other
            } else {
                notes.keys.borrow_mut().role(fields, self.key())
            };
            match role {
                Role::Exact(field) => self.served.push(field),
                Role::Other => {}
                Role::Alike(field) => {
                    self.set_aside(field)?;
                    continue;
                }
            }
            if !folders.is_empty() {
                self.note_folder();
            }
            return Ok(true);
        }
        Ok(self.advance_past_object())
    }

    #[inline(never)]
    fn set_aside(&mut self, field: usize) -> Result<(), A::Error> {
        self.json.inner.next_value().map(|value| self.alike.push((field, value)))
    }

    #[inline(never)]
    fn note_folder(&mut self) {
        if let Some(folder) = self.json.folders.iter().position(|(name, _)| name == self.key()) {
            self.served.push(self.json.fields.len() + folder);
        }
    }

    #[inline(never)]
    fn advance_past_object(&mut self) -> bool {
        let Lenient { fields, folders, .. } = self.json;
        // Two keys that are like one field both stay, for the record to refuse.
        self.alike.retain(|(field, _)| !self.served.contains(field));
        if let Some((field, value)) = self.alike.pop() {
            (self.key, self.source) = (Some(fields[field]), NextValue::Alike(value));
            self.note_folder();
            return true;
        }
        let Some(index) =
            (0..folders.len()).find(|index| !self.served.contains(&(fields.len() + index)))
        else {
            return false;
        };
        let (name, value) = &folders[index];
        self.served.push(fields.len() + index);
        self.key = fields.iter().copied().find(|field| field == name);
        if self.key.is_none() {
            self.copied_key.clone_from(name);
        }
        self.source = NextValue::Folder(value.as_deref());
        true
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Object<'_, 'de, A> {
    type Error = A::Error;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        if !self.advance()? {
            return Ok(None);
        }
        seed.deserialize(TextCell::new(Some(self.key()))).map(Some).map_err(de::Error::custom)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let notes = self.json.notes;
        let value = match self.source {
            NextValue::Object => self.json.inner.next_value_seed(Lenient::new(seed, notes)),
            NextValue::Alike(value) => reread(value, |value| {
                let mut json = serde_json::Deserializer::from_str(value.get());
                seed.deserialize(Lenient::new(&mut json, notes))
            }),
            NextValue::Folder(value) => (seed.deserialize(TextCell::new(value)))
                .map_err(|error| de::Error::custom(format_args!("in the folder's name: {error}"))),
        };
        value.inspect_err(|_| notes.failed_in(format_args!(".{}", self.key())))
    }
}

/// Reads a key in place, or into this string if it has escapes.
struct Key<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Option<&'de str>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for Key<'_> {
    type Value = Option<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    #[inline]
    fn visit_borrowed_str<E: de::Error>(self, key: &'de str) -> Result<Self::Value, E> {
        Ok(Some(key))
    }

    #[cold]
    fn visit_str<E: de::Error>(self, key: &str) -> Result<Self::Value, E> {
        key.clone_into(self.0);
        Ok(None)
    }
}
