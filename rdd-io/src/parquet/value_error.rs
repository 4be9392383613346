//! Why one value could not be taken from a column or put into one.

use std::fmt;

/// Boxed, so that the `Result` of a number fits in registers.
#[derive(Debug)]
pub(crate) struct ValueError(Box<Details>);

#[derive(Debug)]
struct Details {
    message: String,
    /// The column and its parents, innermost first.
    path: Vec<String>,
    is_missing_field: bool,
}

impl ValueError {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { message, path: Vec::new(), is_missing_field: false }))
    }

    #[cold]
    pub fn within(mut self, column: &str) -> Self {
        self.0.path.push(column.to_owned());
        self
    }

    /// If a field of the record found no column, says which `columns` there are.
    pub fn listing(mut self, columns: &str) -> Self {
        if self.0.is_missing_field && self.0.path.is_empty() {
            self.0.message += &format!(" (the columns are {columns})");
        }
        self
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.path.is_empty() {
            let path: Vec<_> = self.0.path.iter().rev().map(String::as_str).collect();
            write!(f, "column `{}`: ", path.join("."))?;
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
        let mut error = Self::new(format_args!("no column for the field `{field}`"));
        error.0.is_missing_field = true;
        error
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
