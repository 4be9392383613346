//! Inside `flatten`, `untagged` and `tag`, serde takes a value before it knows the type of its field.
//! A float there needs a float, and a decimal needs text: a `BigDecimal` would take 0.1 as the
//! float's binary value. Which one a column goes to shows in whether the record takes infinity.

use std::cell::Cell;

use serde::de::Visitor;

use super::ValueError;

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
    pub fn visit<'de, V: Visitor<'de>>(
        &self,
        float: f64,
        text: impl FnOnce() -> String,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        match self.0.get() {
            Form::Unsettled => Err(ValueError::new("the type of a fraction is not known yet")),
            Form::Unused | Form::Float => {
                self.0.set(Form::Float);
                visitor.visit_f64(float)
            }
            Form::Infinity => visitor.visit_f64(f64::INFINITY),
            Form::Text => visitor.visit_string(text()),
        }
    }

    /// Reads a record that has failed, and on the way finds the forms for its `columns`.
    #[cold]
    pub fn settle<T>(
        columns: &[&Self],
        read: &dyn Fn() -> Result<T, ValueError>,
    ) -> Result<T, ValueError> {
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
        let has_text = columns.iter().any(|column| column.0.get() == Form::Text);
        with_floats.and_then(|record| if has_text { read() } else { Ok(record) })
    }
}
