//! Runs a vertex program in rounds.
//!
//! A round has three stages. The rosters send their vertices' messages to the blocks. The blocks pass
//! them along their edges, merge them and send them back. The rosters update their vertices.

mod cuts;
mod messages;
mod program;
mod run;
mod steps;

use rdd_core::{Broadcast, CallSite, Data, Job, Key, Rdd, Result};

use crate::Graph;
use crate::parts::narrow;
pub use program::{Direction, Pregel, Vertex};
use run::Run;

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// Runs a [`Pregel`] program now, as one job, and gives the last state of every vertex.
    ///
    /// It keeps only the latest states. If an executor is lost, it goes back to its last checkpoint,
    /// or to its start if the context has no checkpoint folder.
    ///
    /// ```
    /// use rdd::graph::{Graph, Pregel, Vertex};
    ///
    /// /// The greatest value of the vertices that a vertex can be reached from, itself included.
    /// #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// struct Greatest;
    ///
    /// impl Pregel<char, u32, ()> for Greatest {
    ///     type State = u32;
    ///     type Message = u32;
    ///
    ///     fn start(&self, _: &mut Vertex<char>, value: u32) -> (u32, Option<u32>) {
    ///         (value, Some(value))
    ///     }
    ///     fn merge(&self, a: u32, b: u32) -> u32 {
    ///         a.max(b)
    ///     }
    ///     fn update(&self, _: &mut Vertex<char>, own: &mut u32, got: Option<u32>) -> Option<u32> {
    ///         *own = got.filter(|got| got > own)?;
    ///         Some(*own)
    ///     }
    /// }
    ///
    /// # let ctx = rdd::Context::local(2)?;
    /// let edges = ctx.parallelize([('a', 'b', ()), ('b', 'c', ())], 2);
    /// let graph = Graph::new(&ctx.parallelize([('a', 1), ('b', 7)], 1), &edges, 0);
    /// assert_eq!(graph.pregel(Greatest)?.sort_by_key().collect()?, [('a', 1), ('b', 7), ('c', 7)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn pregel<P: Pregel<K, V, E>>(&self, program: P) -> Result<Rdd<(K, P::State)>> {
        let site = CallSite::here("pregel");
        self.job(&site, |job| self.run(job, &site, program.clone()))
    }

    /// [`pregel`](Self::pregel) as a part of `job`.
    pub(crate) fn run<P: Pregel<K, V, E>>(
        &self,
        job: &Job,
        site: &CallSite,
        program: P,
    ) -> Result<Rdd<(K, P::State)>> {
        let (graph, site, program) = (self.clone(), site.clone(), Broadcast::new(program));
        let run = move |job: &Job| {
            let index = graph.index(job, &site)?;
            let layout = index.layout(&site);
            let values = graph.values(index, &layout);
            Run { job, index, layout, source: graph.source, values, program: &program }.complete()
        };
        let (results, ctx) = (run(job)?, job.context());
        // Either way it is a new RDD, so that `unpersist` cannot reach the only copy.
        if ctx.is_local() || cuts::can_store(ctx) {
            return Ok(narrow(&results, |pairs| pairs).partitioned_as(&results).build());
        }
        Ok(results.restored_by(run))
    }
}
