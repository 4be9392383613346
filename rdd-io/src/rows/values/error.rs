//! Why one value could not be taken from a column or put into one.

use std::fmt;

use serde::de::Expected;

use crate::base::bad_record::excerpt;

/// No format has more than one kind of null.
pub(crate) const SOME_NULL: &str =
    "Some(None) and Some(()) would come back as None; flatten the option, or make it a bool";

pub(crate) type Result<T = ()> = std::result::Result<T, ValueError>;

/// Boxed, so that the `Result` of a number fits in registers.
#[derive(Debug)]
pub(crate) struct ValueError(Box<Details>);

#[derive(Debug)]
struct Details {
    message: String,
    /// The column and its parents, innermost first.
    path: Vec<String>,
    fault: Fault,
}

/// What is wrong with a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Value,
    /// The columns are not the ones that the record needs.
    Names,
    /// There are too many or too few values.
    Count,
}

impl ValueError {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self::of(Fault::Value, message)
    }

    #[cold]
    pub fn of(fault: Fault, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { message: message.to_string(), path: Vec::new(), fault }))
    }

    #[cold]
    pub fn unreadable(text: &str, target: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(format_args!("cannot read {} as {target}: {cause}", excerpt(text)))
    }

    /// What is wrong within a column is the fault of that value alone.
    #[cold]
    pub fn within(mut self, column: &str) -> Self {
        self.0.path.push(column.to_owned());
        self.0.fault = Fault::Value;
        self
    }

    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    pub fn column(&self) -> Option<String> {
        let path: Vec<_> = self.0.path.iter().rev().map(String::as_str).collect();
        (!path.is_empty()).then(|| path.join("."))
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(column) = self.column() {
            write!(f, "column `{column}`: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for ValueError {}

impl serde::de::Error for ValueError {
    fn custom<M: fmt::Display>(message: M) -> Self {
        Self::new(message)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::of(Fault::Names, format_args!("no column for the field `{field}`"))
    }

    fn invalid_length(length: usize, expected: &dyn Expected) -> Self {
        Self::of(Fault::Count, format_args!("invalid length {length}, expected {expected}"))
    }
}

impl serde::ser::Error for ValueError {
    fn custom<M: fmt::Display>(message: M) -> Self {
        Self::new(message)
    }
}

impl From<ValueError> for rdd_core::Error {
    fn from(error: ValueError) -> Self {
        Self::invalid_data(error)
    }
}
