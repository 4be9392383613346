//! The algorithms that come with [`Graph`](crate::Graph). All but connected components and those
//! on triangles are [`Pregel`](crate::Pregel) programs, to read and to copy.

mod components;
mod label_propagation;
mod page_rank;
mod paths;
mod strong_components;
mod triangles;
