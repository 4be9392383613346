//! Inside `flatten`, `untagged` and `tag`, serde takes a number as an `f64` before it knows the type
//! of its field. A decimal there gets all its digits only if the number comes in quotes.
//!
//! Which numbers go to decimals shows in what else the record takes in their place.

use std::collections::HashMap;

use super::words::{Word, quoted, respelled, words};
use crate::rows::values::exact_float;

/// Keys that are data, such as ids, must not fill the memory.
const MAX_KEYS: usize = 256;

#[derive(Default)]
pub(super) struct HiddenDecimals {
    /// Whether each key so far goes to a `BigDecimal`. That takes 0.1 as the float's binary value,
    /// whereas a `Decimal` takes the digits that the float prints.
    is_big: HashMap<String, bool>,
}

impl HiddenDecimals {
    /// The line with the numbers in quotes that a float would change, if it has any. `takes` tells
    /// whether a line makes a record.
    pub fn quote(&mut self, line: &str, takes: &mut dyn FnMut(&str) -> bool) -> Option<String> {
        let mut takes = |words: &[Word<'_>], spell| takes(&respelled(line, words, spell));
        let mut decimals = Vec::new();
        let mut inexact = Vec::new();
        let is_float = |word: &Word<'_>| word.text.parse::<i64>().is_err();
        for word in words(line).filter(is_float) {
            let Ok(float) = word.text.parse() else { continue };
            if self.is_big.len() < MAX_KEYS && !self.is_big.contains_key(word.key) {
                let is_big = is_decimal(word, &mut takes) && takes(&[word], beyond_decimal);
                self.is_big.insert(word.key.to_owned(), is_big);
            }
            let is_big = self.is_big.get(word.key).copied();
            if is_big.unwrap_or_else(|| self.is_big.values().any(|&is_big| is_big)) {
                decimals.push(word);
            } else if !exact_float(word.text, float) {
                inexact.push(word);
            }
        }
        // One trial clears all the floats that were printed with more digits than they need.
        if !inexact.is_empty() && !takes(&inexact, beyond_decimal) {
            decimals.append(&mut inexact);
            decimals.sort_by_key(|word| word.text.as_ptr());
        }
        decimals.retain(|&word| is_decimal(word, &mut takes));
        (!decimals.is_empty()).then(|| respelled(line, &decimals, quoted))
    }
}

type Spell = fn(&str) -> String;

/// A float takes no text, and a `serde_json::Value` takes any.
fn is_decimal(word: Word<'_>, takes: &mut impl FnMut(&[Word<'_>], Spell) -> bool) -> bool {
    takes(&[word], quoted) && !takes(&[word], |_| quoted("x"))
}

/// A number that every float holds, and no `Decimal`.
fn beyond_decimal(_: &str) -> String {
    "1e30".to_owned()
}
