//! Lets one thread at a time use the relay, without making the others wait.
//!
//! The lock guards only the queue. Listeners, backends and destructors run outside it, so any of
//! them may call the scheduler again: the call is queued behind the one that is being served.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ThreadId};

use rdd_sync::{Condvar, Mutex, MutexGuard};

use super::relay::{News, Relay};

#[derive(Default)]
pub struct Mailbox {
    state: Mutex<MailboxState>,
    relay_returned: Condvar,
    parallelism: AtomicUsize,
}

#[derive(Default)]
struct MailboxState {
    unread: VecDeque<News>,
    /// Absent while a thread has it, before the mailbox opens and after it closes.
    relay: Option<Box<Relay>>,
    holder: Option<ThreadId>,
    closed: bool,
}

impl Mailbox {
    pub fn parallelism(&self) -> usize {
        self.parallelism.load(Ordering::Relaxed)
    }

    pub fn open(&self, relay: Relay) {
        self.parallelism.store(relay.parallelism(), Ordering::Relaxed);
        let mut state = self.state.lock();
        state.relay = Some(Box::new(relay));
        self.serve(state);
    }

    pub fn send(&self, news: News) {
        let mut state = self.state.lock();
        if !state.closed {
            state.unread.push_back(news);
            self.serve(state);
        }
    }

    /// Stops the relay and drops it. If this thread is the one using it, both happen as soon as
    /// it has returned from there.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        state.unread.push_back(News::Stop);
        self.serve(state);

        let this_thread = thread::current().id();
        let is_elsewhere =
            |state: &mut MailboxState| state.holder.is_some_and(|id| id != this_thread);
        let mut state = self.relay_returned.wait_while(self.state.lock(), None, is_elsewhere);
        let relay = state.relay.take();
        drop(state);
        drop(relay);
    }

    /// Works off the queue, unless another thread has the relay and so will do it.
    fn serve<'a>(&'a self, mut state: MutexGuard<'a, MailboxState>) {
        let Some(mut relay) = state.relay.take() else {
            return;
        };
        state.holder = Some(thread::current().id());
        while let Some(news) = state.unread.pop_front() {
            drop(state);
            relay.take_in(news);
            self.parallelism.store(relay.parallelism(), Ordering::Relaxed);
            state = self.state.lock();
        }
        // These may be the last handles to RDDs, and freeing those must not hold up other threads.
        let finished = relay.take_finished();
        state.relay = Some(relay);
        state.holder = None;
        if state.closed {
            self.relay_returned.notify_all();
        }
        drop(state);
        drop(finished);
    }
}
