//! Each algorithm as its definition has it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rdd::graph::Graph;
use rdd::prelude::*;

pub struct Model {
    pub vertices: BTreeSet<String>,
    pub edges: Vec<(String, String, f64)>,
}

impl Model {
    /// It has repeated edges, loops, hubs and vertices without edges.
    pub fn random(seed: u64) -> Self {
        let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
        let (vertices, edges) = (random.random_range(1..120), random.random_range(0..200));
        let mut vertex = |skew| (random.random::<f64>().powi(skew) * vertices as f64) as usize;
        let edges = (0..edges).map(|_| (vertex(2).to_string(), vertex(1).to_string(), vertex(1)));
        Self {
            edges: edges.map(|(source, target, n)| (source, target, n as f64 / 4.0)).collect(),
            vertices: (0..vertices).map(|n| n.to_string()).collect(),
        }
    }

    pub fn graph(&self, ctx: &Context) -> Graph<String, (), f64> {
        let vertices = ctx.parallelize(self.each(|_| ()), 2);
        Graph::new(&vertices, &ctx.parallelize(self.edges.clone(), 3), ())
    }

    pub fn reversed(&self) -> Self {
        let edges = self.edges.iter().map(|(a, b, weight)| (b.clone(), a.clone(), *weight));
        Self { vertices: self.vertices.clone(), edges: edges.collect() }
    }

    pub fn each<T>(&self, f: impl Fn(&String) -> T) -> BTreeMap<String, T> {
        self.vertices.iter().map(|vertex| (vertex.clone(), f(vertex))).collect()
    }

    pub fn targets<'a>(&'a self, vertex: &'a String) -> impl Iterator<Item = &'a String> {
        self.edges.iter().filter(move |edge| edge.0 == *vertex).map(|edge| &edge.1)
    }

    pub fn sources<'a>(&'a self, vertex: &'a String) -> impl Iterator<Item = &'a String> {
        self.edges.iter().filter(move |edge| edge.1 == *vertex).map(|edge| &edge.0)
    }

    fn neighbours<'a>(&'a self, vertex: &'a String) -> impl Iterator<Item = &'a String> {
        self.targets(vertex).chain(self.sources(vertex))
    }

    pub fn distances(&self, from: &str, length: fn(f64) -> f64) -> BTreeMap<String, Option<f64>> {
        let mut best = self.each(|vertex| (vertex == from).then_some(0.0));
        while let Some((target, distance)) = self.edges.iter().find_map(|(a, b, weight)| {
            let distance = best[a]? + length(*weight);
            best[b].is_none_or(|known| distance < known).then_some((b, distance))
        }) {
            best.insert(target.clone(), Some(distance));
        }
        best
    }

    fn reached<'a>(&'a self, from: &'a String, both_ways: bool) -> BTreeSet<String> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(vertex) = pending.pop() {
            if reached.insert(vertex.clone()) {
                pending.extend(self.targets(vertex));
                pending.extend(self.sources(vertex).filter(|_| both_ways));
            }
        }
        reached
    }

    pub fn components(&self) -> BTreeMap<String, String> {
        self.each(|vertex| self.reached(vertex, true).pop_first().unwrap())
    }

    pub fn strong_components(&self) -> BTreeMap<String, String> {
        let reached = self.each(|vertex| self.reached(vertex, false));
        self.each(|a| reached[a].iter().find(|b| reached[*b].contains(a)).unwrap().clone())
    }

    pub fn page_rank(&self, damping: f64, rounds: usize) -> BTreeMap<String, f64> {
        let n = self.vertices.len() as f64;
        let degrees = self.each(|vertex| self.targets(vertex).count() as f64);
        (0..rounds).fold(self.each(|_| 1.0 / n), |ranks, _| {
            let dangling =
                ranks.iter().filter(|it| degrees[it.0] == 0.0).map(|it| it.1).sum::<f64>();
            self.each(|vertex| {
                let shares = self.sources(vertex).map(|it| ranks[it] / degrees[it]).sum::<f64>();
                (1.0 - damping) / n + damping * shares + damping / n * dangling
            })
        })
    }

    pub fn labels(&self, rounds: usize) -> BTreeMap<String, String> {
        (0..rounds).fold(self.each(String::clone), |labels, _| {
            self.each(|vertex| {
                let votes = Vec::from_iter(self.neighbours(vertex).map(|it| &labels[it]));
                let count = |label| votes.iter().filter(|&&vote| vote == label).count();
                let winner = votes.iter().min_by_key(|&&label| (Reverse(count(label)), label));
                String::clone(winner.unwrap_or(&&labels[vertex]))
            })
        })
    }

    /// The number of other vertices next to `vertex`, and the distinct edges among them.
    fn neighbourhood(&self, vertex: &String) -> (f64, BTreeSet<[&String; 2]>) {
        let near = BTreeSet::from_iter(self.neighbours(vertex).filter(|other| *other != vertex));
        let pairs = self.edges.iter().map(|(a, b, _)| [a, b]);
        let among = pairs.filter(|[a, b]| a != b && near.contains(a) && near.contains(b));
        (near.len() as f64, among.collect())
    }

    pub fn clustering(&self) -> BTreeMap<String, f64> {
        self.each(|vertex| match self.neighbourhood(vertex) {
            (n, edges) if n >= 2.0 => edges.len() as f64 / (n * (n - 1.0)),
            _ => 0.0,
        })
    }

    pub fn triangles(&self) -> BTreeMap<String, u64> {
        self.each(|vertex| {
            let pairs = self.neighbourhood(vertex).1.into_iter().map(BTreeSet::from);
            BTreeSet::from_iter(pairs).len() as u64
        })
    }
}
