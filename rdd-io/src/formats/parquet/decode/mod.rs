//! Turns Arrow arrays into records through serde.
//!
//! Once per file, a [`Binding`] settles which columns go to which fields. Once per batch, it wraps
//! the arrays as a [`Column`]. Once per row, a [`Cell`] hands that column's values to serde, which
//! for a number is one comparison and one load.

mod binding;
mod cell;
mod column;
mod decimal;
mod nested;
mod time;
mod want;

pub(super) use binding::{Binding, Bound, TimeColumn, bind};
pub(super) use cell::Cell;
pub(super) use column::Column;
pub(super) use time::{Clock, Times};
