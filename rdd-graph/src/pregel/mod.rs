//! Runs a vertex program in rounds.
//!
//! A round has three stages. The rosters send their vertices' messages to the blocks. The blocks pass
//! them along their edges, merge them and send them back. The rosters update their vertices.

mod messages;
mod program;
mod run;
mod steps;

use rdd_core::{Broadcast, CallSite, Data, Job, Key, Rdd, Result};

use crate::Graph;
use crate::cuts::detach;
use crate::index::Index;
pub use program::{Direction, Pregel, Vertex};
use run::PregelRun;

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
        self.run(CallSite::here("pregel"), program, |_, _| Ok(()))
    }

    /// [`pregel`](Self::pregel) as a job that begins with `check`.
    pub(crate) fn run<P: Pregel<K, V, E>>(
        &self,
        site: CallSite,
        program: P,
        check: impl Fn(&Job, &Index<K, E>) -> Result<()>,
    ) -> Result<Rdd<(K, P::State)>> {
        let program = Broadcast::new(program);
        self.job(&site, |job| {
            check(job, self.index(job, &site)?)?;
            let (graph, site, program) = (self.clone(), site.clone(), program.clone());
            detach(job, move |job| graph.run_phase(job, &site, &program))
        })
    }

    /// Runs a program as a part of an algorithm, which must [`detach`] its own result.
    pub(crate) fn run_phase<P: Pregel<K, V, E>>(
        &self,
        job: &Job,
        site: &CallSite,
        program: &Broadcast<P>,
    ) -> Result<Rdd<(K, P::State)>> {
        let index = self.index(job, site)?;
        let layout = index.layout(site);
        let values = self.values(index, &layout);
        PregelRun { job, index, layout, source: self.source, values, program }.complete()
    }
}
