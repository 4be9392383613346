//! The structure of a record type, learnt from its `Deserialize` without any record at hand.
//!
//! It gives the columns to read, the schema to write (also for no rows), and the identity of a
//! checkpoint's type.

mod probe;
mod sample;
mod trace;

use std::fmt;

use serde::de::DeserializeOwned;

/// A type as serde sees it.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Unit,
    Scalar(Scalar),
    Option(Box<Shape>),
    List(Box<Shape>),
    Set(Box<Shape>),
    Map(Box<[Shape; 2]>),
    Tuple(Vec<Shape>),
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
    pub fields: Vec<Field>,
    /// Whether it has been seen to take `fields` as a sequence, which spares matching their names.
    pub positional: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: &'static str,
    pub aliases: Vec<&'static str>,
    /// Whether it may be absent although it is no `Option`.
    pub has_default: bool,
    pub shape: Shape,
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Self {
        trace::trace(|probe| probe.enter(std::marker::PhantomData::<T>).map(drop))
    }

    /// The shape inside any newtype structs.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Newtype(_, inner) => inner.bare(),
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

    pub fn is_option(&self) -> bool {
        matches!(self.bare(), Self::Option(_))
    }
}

/// Checkpoints store this text and compare it, so it is part of their format.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => write!(f, "()"),
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Option(inner) => write!(f, "option<{inner}>"),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Set(item) => write!(f, "set<{item}>"),
            Self::Map(entry) => write!(f, "map<{}, {}>", entry[0], entry[1]),
            Self::Tuple(items) => write!(f, "({})", joined(items, ", ", Self::to_string)),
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

#[cfg(test)]
#[expect(dead_code, reason = "only the types' shapes are looked at")]
mod tests {
    use std::collections::{BTreeMap, HashSet};
    use std::net::Ipv4Addr;
    use std::num::NonZeroU8;

    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    struct Host {
        address: Ipv4Addr,
        #[serde(alias = "a", alias = "z")]
        name: String,
        #[serde(default)]
        port: u16,
        #[serde(skip)]
        seen: bool,
        tags: Option<HashSet<char>>,
    }

    #[derive(Deserialize)]
    enum Tree {
        Fork(Box<Tree>, Box<Tree>),
        Leaf { weight: f32 },
        Empty,
    }

    #[derive(Deserialize)]
    struct Flat {
        #[serde(flatten)]
        host: Host,
    }

    #[derive(Deserialize)]
    struct Metres(f64);

    fn text<T: DeserializeOwned>() -> String {
        Shape::of::<T>().to_string()
    }

    #[test]
    fn shapes_are_described_without_module_paths() {
        assert_eq!(
            text::<Host>(),
            "Host{address: string, name: string, port: u16, tags: option<set<char>>}"
        );
        assert_eq!(
            text::<(NonZeroU8, Ipv4Addr, BTreeMap<u128, Vec<Metres>>)>(),
            "(u8, string, map<u128, list<Metres(f64)>>)"
        );
        assert_eq!(text::<Tree>(), "Tree[Fork: (Tree, Tree) | Leaf: {weight: f32} | Empty]");
        assert_eq!(text::<(serde_json::Value, Vec<Flat>)>(), "(Value, list<Flat>)");
    }

    #[test]
    fn aliases_and_defaults_are_told_from_fields() {
        let Shape::Struct(host) = Shape::of::<Host>() else { panic!("not a struct") };
        assert!(host.positional);
        assert_eq!(host.fields[1].aliases, ["a", "z"]);
        let defaults: Vec<_> = host.fields.iter().map(|field| field.has_default).collect();
        assert_eq!(defaults, [false, false, true, false]);
    }
}
