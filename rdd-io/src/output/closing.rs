//! Finishes a task's files behind it, since that means waiting for a disk or a distant store.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use rdd_core::storage::{CheckpointStorage, Durability, ObjectWriter};
use rdd_core::{Result, TaskContext};

/// What a writer may still hold of its file.
const HELD_BYTES: u64 = 24 << 20;

/// What releases a file, if it is held back.
type Ticket = Option<String>;

/// The files that are being finished.
pub struct Closing {
    /// The oldest first, with the memory that each may take.
    under_way: VecDeque<(JoinHandle<Result<Ticket>>, u64)>,
    most_files: usize,
    most_bytes: u64,
    /// One for each file that is finished or has failed, in order.
    tickets: Vec<Ticket>,
}

impl Closing {
    /// For files in this store.
    pub fn new(store: &dyn CheckpointStorage, task: &TaskContext) -> Self {
        let most_files = store.requests_at_once().saturating_sub(1);
        let most_bytes = task.memory_share() / 8;
        Self { under_way: VecDeque::new(), most_files, most_bytes, tickets: Vec::new() }
    }

    /// Fails if this file, or one before it, has.
    pub(crate) fn close(
        &mut self,
        writer: Box<dyn ObjectWriter>,
        size: u64,
        holds: bool,
    ) -> Result<()> {
        let close = move || match holds {
            true => writer.hold().map(Some),
            false => writer.commit(Durability::Machine).map(|()| None),
        };
        self.under_way.push_back((thread::Builder::new().spawn(close)?, size.min(HELD_BYTES)));
        while self.under_way.len() > self.most_files
            || self.under_way.iter().map(|(_, bytes)| bytes).sum::<u64>() > self.most_bytes
            || self.under_way.front().is_some_and(|(thread, _)| thread.is_finished())
        {
            self.wait_for_oldest()?;
        }
        Ok(())
    }

    /// Waits for all files, whatever has become of the others.
    pub fn finish(&mut self) -> (Vec<Ticket>, Result<()>) {
        let mut result = Ok(());
        while !self.under_way.is_empty() {
            result = result.and(self.wait_for_oldest());
        }
        (std::mem::take(&mut self.tickets), result)
    }

    fn wait_for_oldest(&mut self) -> Result<()> {
        let Some((thread, _)) = self.under_way.pop_front() else { return Ok(()) };
        let ticket = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        self.tickets.push(ticket.clone().unwrap_or_default());
        ticket.map(drop)
    }
}

impl Drop for Closing {
    /// No file may appear after its task has ended, even in a panic.
    fn drop(&mut self) {
        self.under_way.drain(..).for_each(|(thread, _)| drop(thread.join()));
    }
}
