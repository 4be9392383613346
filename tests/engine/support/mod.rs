//! What the tests share. There is no test in here.

pub mod bounded;
pub mod keys;
pub mod trace;
pub mod waiting;
