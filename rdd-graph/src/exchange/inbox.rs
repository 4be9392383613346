//! Merges the messages for each of some vertices, at a cost in proportion to the messages.

/// Sorting messages is cheaper than a place for each vertex while fewer than one in this many get
/// one.
const SPARSENESS: usize = 32;

/// A vertex's messages are merged in the order in which they were added, however it keeps them.
pub(crate) struct Inbox<M, F> {
    vertices: usize,
    merge: F,
    few: Vec<(u32, M)>,
    /// Empty until there are too many messages for `few`.
    by_vertex: Vec<Option<M>>,
}

impl<M, F: Fn(M, M) -> M> Inbox<M, F> {
    pub fn new(vertices: usize, merge: F) -> Self {
        Self { vertices, merge, few: Vec::new(), by_vertex: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, vertex: u32, message: M) {
        match self.by_vertex.get_mut(vertex as usize) {
            Some(place) => merge_into(place, message, &self.merge),
            None => self.add_to_few(vertex, message),
        }
    }

    #[inline(never)]
    fn add_to_few(&mut self, vertex: u32, message: M) {
        self.few.push((vertex, message));
        if self.few.len() > self.vertices / SPARSENESS {
            self.by_vertex.resize_with(self.vertices, || None);
            for (vertex, message) in std::mem::take(&mut self.few) {
                merge_into(&mut self.by_vertex[vertex as usize], message, &self.merge);
            }
        }
    }

    /// Calls `f` with each vertex that has messages, in ascending order.
    pub fn drain(self, mut f: impl FnMut(u32, M)) {
        for (vertex, message) in (0..).zip(self.by_vertex) {
            if let Some(message) = message {
                f(vertex, message);
            }
        }
        // Numbers are sorted in place of the messages, so that the sort is compiled only once.
        let (vertices, mut messages): (Vec<_>, Vec<_>) =
            self.few.into_iter().map(|(vertex, message)| (vertex, Some(message))).unzip();
        for run in positions_by_vertex(&vertices).chunk_by(|a, b| a.0 == b.0) {
            let run_messages = run.iter().filter_map(|&(_, at)| messages[at as usize].take());
            if let Some(message) = run_messages.reduce(&self.merge) {
                f(run[0].0, message);
            }
        }
    }
}

#[inline]
fn merge_into<M>(place: &mut Option<M>, message: M, merge: impl Fn(M, M) -> M) {
    *place = Some(match place.take() {
        Some(earlier) => merge(earlier, message),
        None => message,
    });
}

fn positions_by_vertex(vertices: &[u32]) -> Vec<(u32, u32)> {
    let mut positions = Vec::from_iter(vertices.iter().copied().zip(0..));
    positions.sort_unstable();
    positions
}
