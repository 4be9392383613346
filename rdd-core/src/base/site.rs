//! Where in the user's program an operator was called.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// An operator or action and the place that called it; shown as `map at src/main.rs:12`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSite {
    operator: Cow<'static, str>,
    file: Cow<'static, str>,
    line: u32,
    /// Its address tells one call from the next on the same line.
    #[serde(skip)]
    call: Arc<()>,
}

impl CallSite {
    /// The place that called the outermost `#[track_caller]` function. An operator of your own
    /// passes its name, so that errors and plans point to its caller's line.
    ///
    /// ```
    /// let site = rdd::CallSite::here("top_words");
    /// assert_eq!((site.operator(), site.line()), ("top_words", line!() - 1));
    /// ```
    #[track_caller]
    pub fn here(operator: &'static str) -> Self {
        let place = Location::caller();
        let (operator, file) = (operator.into(), place.file().into());
        Self { operator, file, line: place.line(), call: Arc::default() }
    }

    /// Whether both are clones of one, as those of the RDDs that make up one operator are.
    pub(crate) fn is_same_call(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.call, &other.call)
    }

    /// The name of the method, such as `reduce_by_key`.
    pub fn operator(&self) -> &str {
        &self.operator
    }

    /// The source file of the call.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line of the call.
    pub fn line(&self) -> u32 {
        self.line
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}:{}", self.operator, self.file, self.line)
    }
}
