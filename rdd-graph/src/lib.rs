//! Property graphs, Pregel and graph algorithms. Start at [`Graph`].
//!
//! ```
//! use rdd::graph::Graph;
//!
//! # let ctx = rdd::Context::local(2)?;
//! let graph = Graph::from_edges(&ctx.parallelize([('a', 'b', ()), ('b', 'c', ())], 2));
//! assert_eq!(graph.bfs('a')?.lookup(&'c')?, [Some(2)]);
//! # Ok::<(), rdd::Error>(())
//! ```

// Each module uses only those before it, and the engine only through its public API.

mod parts;

mod cuts;

mod exchange;

mod index;

mod graph;

mod triplets;

mod pregel;

mod algorithms;

pub use graph::Graph;
pub use pregel::{Direction, Pregel, Vertex};
pub use triplets::Triplet;
