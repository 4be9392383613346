//! Executors as real processes: what travels to them, and what happens when they or their driver
//! are killed, frozen or cut off.

#![cfg(feature = "cluster")]

mod chaos;
mod harness;
mod joining;
mod lifetime;
mod own_shuffle;
mod placement;
mod recovery;
mod shipping;
mod support;
