//! A type as serde sees it.

use std::fmt;

use crate::rows::values::Known;

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Unit,
    Scalar(Scalar),
    Known(Known),
    Option(Box<Shape>),
    List(Box<Shape>),
    Set(Box<Shape>),
    Map(Box<[Shape; 2]>),
    Tuple(Vec<Shape>),
    /// Holds the tuple as which serde presents it.
    Array(Box<Shape>),
    Newtype(&'static str, Box<Shape>),
    Struct(Struct),
    Enum(&'static str, Vec<(&'static str, Shape)>),
    /// A type that takes whatever it is given (`untagged`, `flatten`, `serde_json::Value`) or that
    /// contains itself. Holds its Rust name without module paths.
    Opaque(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
    Char,
    String,
    Bytes,
}

#[derive(Clone, Debug)]
pub(crate) struct Struct {
    pub name: &'static str,
    /// The names of the fields mixed with their aliases.
    pub keys: &'static [&'static str],
    pub fields: Vec<Field>,
    /// Whether it has been seen to take `fields` as a sequence, which spares matching their names.
    pub positional: bool,
    /// Whether it denies keys that it does not know.
    pub is_strict: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: &'static str,
    pub aliases: Vec<&'static str>,
    /// Whether it may be absent although it is no `Option`.
    pub has_default: bool,
    pub shape: Shape,
}

impl Field {
    pub fn answers_to(&self, key: &str) -> bool {
        self.name == key || self.aliases.contains(&key)
    }
}

impl Shape {
    /// The shape inside any newtype structs. An array gives its tuple.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Newtype(_, inner) | Self::Array(inner) => inner.bare(),
            other => other,
        }
    }

    /// The shape inside any newtype structs and `Option`s.
    pub fn present(&self) -> &Self {
        match self.bare() {
            Self::Option(inner) => inner.present(),
            other => other,
        }
    }

    /// The shape of each item, if what is [present](Self::present) is an array.
    pub fn array_item(&self) -> Option<&Self> {
        match self {
            Self::Newtype(_, inner) | Self::Option(inner) => inner.array_item(),
            Self::Array(tuple) if let Self::Tuple(items) = &**tuple => items.first(),
            _ => None,
        }
    }

    /// Whether serde reads some part of it before it knows that part's type, as for `flatten`.
    pub fn hides_types(&self) -> bool {
        match self.present() {
            Self::Opaque(_) => !self.is_any_value(),
            Self::List(item) | Self::Set(item) => item.hides_types(),
            Self::Map(entry) => entry.iter().any(Self::hides_types),
            Self::Tuple(items) => items.iter().any(Self::hides_types),
            Self::Struct(record) => record.fields.iter().any(|field| field.shape.hides_types()),
            Self::Enum(_, variants) => variants.iter().any(|(_, data)| data.hides_types()),
            _ => false,
        }
    }

    pub fn is_option(&self) -> bool {
        matches!(self.bare(), Self::Option(_))
    }

    /// Whether it is `serde_json::Value`, which has a null and takes anything.
    pub fn is_any_value(&self) -> bool {
        matches!(self.present(), Self::Opaque(name) if name == "Value")
    }
}

/// Checkpoints store this text and compare it, so it is part of their format.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => write!(f, "()"),
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Known(known) => write!(f, "{known}"),
            Self::Option(inner) => write!(f, "option<{inner}>"),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Set(item) => write!(f, "set<{item}>"),
            Self::Map(entry) => write!(f, "map<{}, {}>", entry[0], entry[1]),
            Self::Tuple(items) => write!(f, "({})", joined(items, ", ", Self::to_string)),
            Self::Array(tuple) => write!(f, "{tuple}"),
            Self::Newtype(name, inner) => write!(f, "{name}({inner})"),
            Self::Struct(Struct { name, fields, .. }) => {
                let field = |field: &Field| format!("{}: {}", field.name, field.shape);
                write!(f, "{name}{{{}}}", joined(fields, ", ", field))
            }
            Self::Enum(name, variants) => {
                let variant = |(name, shape): &(&str, Self)| match shape {
                    Self::Unit => name.to_string(),
                    _ => format!("{name}: {shape}"),
                };
                write!(f, "{name}[{}]", joined(variants, " | ", variant))
            }
            Self::Opaque(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

fn joined<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}
