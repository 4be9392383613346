//! Strings and vectors of numbers in one copy, for formats that hold them in one piece. Without that,
//! a job on embeddings in Parquet takes 6% more CPU time for reading them, and 6% for writing.

use castaway::{LifetimeFree, cast};
use serde::de::Visitor;

use super::ListType;

/// What `make` gives, if `T` is that type.
#[inline(always)]
pub fn made_as<T, U: LifetimeFree>(make: impl FnOnce() -> U) -> Option<T> {
    let mut value = None::<T>;
    let slot = cast!(&mut value, &mut Option<U>).ok()?;
    *slot = Some(make());
    value
}

/// A copy of `numbers` in place of a visit to each, if `V` is the visitor of a `Vec` of them.
#[inline]
pub fn visit_numbers<'de, V: Visitor<'de>, N: LifetimeFree + Copy>(
    numbers: &[N],
) -> Option<V::Value> {
    ListType::visited_by::<V>().and_then(|_| made_as(|| numbers.to_vec()))
}

/// The numbers of `value`, if that is a `Vec` of them.
#[inline]
pub fn as_numbers<T: ?Sized, N: LifetimeFree>(value: &T) -> Option<&[N]> {
    cast!(value, &Vec<N>).ok().map(Vec::as_slice)
}
