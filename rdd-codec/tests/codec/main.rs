//! The codec, through its public API.

mod blocks;
mod exactness;
mod fixture;
mod garbage;
mod heap;
mod natives;
mod one_field;
mod scatter;
