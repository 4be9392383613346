//! Values for some of the numbers from 0, or for all.

use serde::{Deserialize, Serialize};

/// Values with their ids, in the order in which they were added.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sparse<T> {
    /// Empty while each value's id is its position, as it is when all vertices are active.
    ids: Vec<u32>,
    values: Vec<T>,
}

impl<T> Sparse<T> {
    pub fn new() -> Self {
        Self::dense(Vec::new())
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self::dense(Vec::with_capacity(capacity))
    }

    pub fn dense(values: Vec<T>) -> Self {
        Self { ids: Vec::new(), values }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The values by their ids, if it has just the ids `0..count`, in order.
    pub fn all(&self, count: usize) -> Option<&[T]> {
        (self.ids.is_empty() && self.len() == count).then_some(&self.values)
    }

    /// A place for each of the ids `0..count`, which must include all of its own.
    pub fn by_id(self, count: usize) -> Vec<Option<T>> {
        let mut places = Vec::from_iter((0..count).map(|_| None));
        for (at, value) in self.values.into_iter().enumerate() {
            places[id_at(&self.ids, at) as usize] = Some(value);
        }
        places
    }

    /// The id of the value at `position`, if there is one.
    #[inline]
    pub fn id(&self, position: usize) -> Option<u32> {
        (position < self.len()).then(|| id_at(&self.ids, position))
    }

    #[inline]
    pub fn push(&mut self, id: u32, value: T) {
        if !self.ids.is_empty() || id as usize != self.values.len() {
            push_id(&mut self.ids, self.values.len(), id);
        }
        self.values.push(value);
    }

    /// The value that was added last. There must be one.
    pub fn last_mut(&mut self) -> &mut T {
        let last = self.len() - 1;
        &mut self.values[last]
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.values.iter().enumerate().map(|(at, value)| (id_at(&self.ids, at), value))
    }

    /// Adds the values of `other`, with `offset` added to their ids.
    pub fn append(&mut self, offset: u32, other: &Self)
    where
        T: Clone,
    {
        if self.all(offset as usize).is_some() && other.ids.is_empty() {
            return self.values.extend_from_slice(&other.values);
        }
        other.iter().for_each(|(id, value)| self.push(offset + id, value.clone()));
    }

    /// Gives back spare capacity, which the memory budget would not count.
    pub fn shrunk(mut self) -> Self {
        self.values.shrink_to_fit();
        self.ids.shrink_to_fit();
        self
    }
}

#[inline]
fn id_at(ids: &[u32], position: usize) -> u32 {
    ids.get(position).map_or(position as u32, |&id| id)
}

#[inline]
fn push_id(ids: &mut Vec<u32>, position: usize, id: u32) {
    if ids.is_empty() {
        ids.extend(0..position as u32);
    }
    ids.push(id);
}
