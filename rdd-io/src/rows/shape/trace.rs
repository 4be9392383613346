//! Builds a [`Shape`] by sending one [`Probe`] to each part of a type.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::DeserializeOwned;

use super::finding::{Finding, ShapeKind};
use super::probe::{Probe, Question, Trip};
use super::tree::{Field, Shape, Struct};
use super::variant::Content;

/// Types that refer to each other, such as syntax trees, unfold to an exponential size.
const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// Hands a probe to the `Deserialize` of the type that is being traced.
type Launch = fn(Probe<'_>) -> Result<(), Finding>;

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Self {
        trace(launch::<T>, true)
    }

    /// Without any [`Shape::Known`] or [`Shape::Array`]: what serde alone shows. Checkpoints go by
    /// this, so that their format does not depend on which types are known.
    pub fn plain<T: DeserializeOwned>() -> Self {
        trace(launch::<T>, false)
    }
}

fn launch<T: DeserializeOwned>(probe: Probe<'_>) -> Result<(), Finding> {
    probe.enter(PhantomData::<T>).map(drop)
}

fn trace(launch: Launch, knows_types: bool) -> Shape {
    Tracer { launch, knows_types, path: Vec::new(), enclosing: Vec::new(), parts: 0 }.shape()
}

struct Tracer {
    launch: Launch,
    knows_types: bool,
    /// The way from the record to the current part, as the index of a child at each level.
    path: Vec<usize>,
    /// The Rust names of the named types along that way.
    enclosing: Vec<&'static str>,
    parts: usize,
}

impl Tracer {
    fn shape(&mut self) -> Shape {
        self.parts += 1;
        let (finding, declared) = self.ask(Question::Kind);
        let Finding::Kind(kind, rust_name) = finding else {
            return opaque(declared);
        };
        if self.parts > MAX_PARTS || self.path.len() > MAX_DEPTH {
            return opaque(declared);
        }
        if !kind.is_named() {
            return self.unfold(kind, rust_name);
        }
        if self.enclosing.contains(&rust_name) {
            return opaque(rust_name);
        }
        self.enclosing.push(rust_name);
        let shape = self.unfold(kind, rust_name);
        self.enclosing.pop();
        shape
    }

    fn unfold(&mut self, kind: ShapeKind, rust_name: &str) -> Shape {
        match kind {
            ShapeKind::Unit => Shape::Unit,
            ShapeKind::Scalar(scalar) => Shape::Scalar(scalar),
            ShapeKind::Known(known) => Shape::Known(known),
            ShapeKind::Option => Shape::Option(self.child(0).into()),
            // Serde does not tell sets from lists, but a set would drop a list's duplicates.
            ShapeKind::Sequence if is_set(rust_name) => Shape::Set(self.child(0).into()),
            ShapeKind::Sequence => Shape::List(self.child(0).into()),
            ShapeKind::Map if self.has_flattened_fields() => opaque(rust_name),
            ShapeKind::Map => Shape::Map([self.child(0), self.child(1)].into()),
            ShapeKind::Tuple(length) if self.knows_types && rust_name.starts_with('[') => {
                Shape::Array(Shape::Tuple(vec![self.child(0); length]).into())
            }
            ShapeKind::Tuple(length) => Shape::Tuple((0..length).map(|i| self.child(i)).collect()),
            ShapeKind::Newtype(name) => Shape::Newtype(name, self.child(0).into()),
            ShapeKind::Struct(name, keys) => Shape::Struct(self.unfold_struct(name, keys)),
            ShapeKind::Enum(name, variants) => {
                let variants = variants.iter().enumerate();
                Shape::Enum(name, variants.map(|(i, name)| (*name, self.child(i))).collect())
            }
        }
    }

    fn unfold_struct(&mut self, name: &'static str, keys: &'static [&'static str]) -> Struct {
        let owners: Vec<_> = keys.iter().map(|key| self.field_called(key)).collect();
        let mut names = owners.clone();
        names.dedup();
        let mut fields = Vec::new();
        for &name in &names {
            let shape = self.child(owners.iter().take_while(|owner| **owner != name).count());
            let aliases =
                keys.iter().zip(&owners).filter(|(key, owner)| **owner == name && key != owner);
            let others: Vec<_> = names.iter().copied().filter(|other| *other != name).collect();
            let has_default = !shape.is_option()
                && matches!(self.ask(Question::ByName(&others)).0, Finding::Built(_));
            let aliases = aliases.map(|(key, _)| *key).collect();
            fields.push(Field { name, aliases, has_default, shape });
        }
        let (finding, _) = self.ask(Question::ByPosition(keys.len()));
        let positional = matches!(finding, Finding::Built(taken) if taken == fields.len());
        let is_strict = matches!(self.ask(Question::ByName(&["\0"])).0, Finding::Unknown);
        Struct { name, keys, fields, positional, is_strict }
    }

    /// Given a key twice, a struct complains under the field's proper name.
    fn field_called(&self, key: &'static str) -> &'static str {
        match self.ask(Question::ByName(&[key, key])).0 {
            Finding::Duplicate(name) => name,
            _ => key,
        }
    }

    /// A struct with `flatten` poses as a map whose keys are identifiers.
    fn has_flattened_fields(&mut self) -> bool {
        self.within(0, |key| matches!(key.ask(Question::Kind).0, Finding::Identifier))
    }

    fn child(&mut self, index: usize) -> Shape {
        self.within(index, Self::shape)
    }

    fn within<R>(&mut self, index: usize, look: impl FnOnce(&mut Self) -> R) -> R {
        self.path.push(index);
        let result = look(self);
        self.path.pop();
        result
    }

    /// The answer of the current part, and the Rust name of the last type reached on the way.
    fn ask(&self, question: Question<'_>) -> (Finding, &'static str) {
        let trip = Trip::new(question, self.knows_types);
        loop {
            // A type may panic on a sample, since that is no value that it ever wrote.
            let finding =
                match catch_unwind(AssertUnwindSafe(|| (self.launch)(trip.start(&self.path)))) {
                    Ok(Err(finding)) => finding,
                    Ok(Ok(())) | Err(_) => Finding::Any,
                };
            if !matches!(finding, Finding::Refused) || !trip.try_other_samples() {
                return (finding, trip.last_type());
            }
        }
    }
}

fn is_set(rust_name: &str) -> bool {
    rust_name.split('<').next().is_some_and(|name| name.ends_with("Set"))
}

fn opaque(rust_name: &str) -> Shape {
    let words = rust_name.split_inclusive(['<', '>', '(', ')', '[', ']', ',', ';', ' ']);
    Shape::Opaque(words.filter_map(|word| word.rsplit("::").next()).collect())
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
        Shape::plain::<T>().to_string()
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
