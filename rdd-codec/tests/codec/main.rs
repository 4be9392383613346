//! The codec, through its public API.

mod blocks;
mod dates;
mod exactness;
mod fixture;
mod garbage;
mod heap;
mod scatter;
