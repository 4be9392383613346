//! Makes many requests to a store at once, so that their waits overlap.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use rdd_core::Result;
use rdd_core::storage::CheckpointStorage;

/// The answers in the order of the items, or else the error of the first item that failed. No
/// request is started after an error.
pub(crate) fn map<T: Sync, U: Send>(
    store: &dyn CheckpointStorage,
    items: &[T],
    request: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut answers = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(answer) = items.get(index).map(&request) else { return answers };
            if answer.is_err() {
                next.fetch_max(items.len(), Ordering::Relaxed);
            }
            answers.push((index, answer));
        }
    };
    let mut answers = thread::scope(|scope| {
        let others = 1..store.requests_at_once().min(items.len());
        // With fewer threads it only takes longer.
        let others = others.filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok());
        let (others, mut answers) = (Vec::from_iter(others), work());
        for other in others {
            answers.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        answers
    });
    answers.sort_unstable_by_key(|(index, _)| *index);
    answers.into_iter().map(|(_, answer)| answer).collect()
}
