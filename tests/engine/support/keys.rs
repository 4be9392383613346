//! Kinds of key, each made from a small number.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};

use rdd::prelude::*;
use serde::{Deserialize, Serialize};

pub trait TestKey: Key + Ord + Debug {
    /// Different numbers give different keys.
    fn of(number: i64) -> Self;
}

impl TestKey for String {
    fn of(number: i64) -> Self {
        format!("{}{number}", "é".repeat(number as usize % 20))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Account {
    region: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    number: i64,
}

impl TestKey for Account {
    fn of(number: i64) -> Self {
        Self {
            region: number as u8 % 3,
            branch: (number % 2 == 0).then(|| "north".into()),
            number: number / 6,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Visitor {
    Anonymous,
    Member(u128),
    Robot { name: String, polite: Option<Option<bool>> },
}

impl TestKey for Visitor {
    fn of(number: i64) -> Self {
        match number % 3 {
            _ if number == 0 => Self::Anonymous,
            0 => Self::Member(u128::MAX - number as u128),
            rest => {
                Self::Robot { name: (number / 3).to_string(), polite: (rest == 1).then_some(None) }
            }
        }
    }
}

/// All keys have one of two hashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Colliding(pub i64);

impl Hash for Colliding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0 % 5 == 0).hash(state);
    }
}

impl TestKey for Colliding {
    fn of(number: i64) -> Self {
        Self(number)
    }
}
