//! Faults of the local disk.

mod damage;
mod scratch;
