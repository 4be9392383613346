//! Inside `flatten`, `untagged` and `tag`, serde takes a value before it knows the type of its field.
//! A float there needs a float, and a decimal needs text: a `BigDecimal` would take 0.1 as the
//! float's binary value. Which one a column goes to shows in whether the record takes infinity.

use std::cell::Cell;

use super::{Plain, Result, ValueError};

/// The form in which one column gives its fractions to a type that takes whatever comes.
#[derive(Default)]
pub(crate) struct Fractions(Cell<Form>);

#[derive(Clone, Copy, Default, PartialEq)]
enum Form {
    /// Fails the record, for [`Fractions::settle`] to read it again.
    #[default]
    Unsettled,
    /// Becomes `Float` when it is used.
    Unused,
    Float,
    Infinity,
    Text,
}

impl Fractions {
    pub fn plain(&self, float: f64, text: impl FnOnce() -> String) -> Result<Plain<'static>> {
        match self.0.get() {
            Form::Unsettled => Err(ValueError::new("the type of a fraction is not known yet")),
            Form::Unused | Form::Float => {
                self.0.set(Form::Float);
                Ok(Plain::Float(float))
            }
            Form::Infinity => Ok(Plain::Float(f64::INFINITY)),
            Form::Text => Ok(Plain::Text(text().into())),
        }
    }

    /// Reads a record that has failed, and on the way finds the forms for its `columns`.
    #[cold]
    pub fn settle<T>(columns: &[&Self], read: &dyn Fn() -> Result<T>) -> Result<T> {
        Self::find_forms(columns, &|| read().map(drop))?;
        read()
    }

    fn find_forms(columns: &[&Self], read: &dyn Fn() -> Result) -> Result {
        let before: Vec<_> = columns.iter().map(|column| column.0.replace(Form::Unused)).collect();
        let with_floats = read();
        for (Self(form), before) in columns.iter().copied().zip(before) {
            let takes = |trial| {
                form.set(trial);
                read().is_ok()
            };
            form.set(match form.get() {
                Form::Float if with_floats.is_ok() => {
                    if !takes(Form::Infinity) && takes(Form::Text) {
                        Form::Text
                    } else {
                        Form::Float
                    }
                }
                _ => before,
            });
        }
        with_floats
    }
}
