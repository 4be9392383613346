//! A map whose calls overlap: the part that `map_concurrent` and `map_async` share.
//!
//! The task's thread reads the input, hands each record to a [`Caller`], and puts the results back
//! in order. Calls that are under way never depend on that thread, which may be busy in another
//! operator.

use std::collections::VecDeque;
use std::mem::needs_drop;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::narrow::Keys;
use crate::accumulator::Additions;
use crate::base::catch;
use crate::protocol::{CancelFlag, Grain};
use crate::ship::Role;
use crate::worker::Worker;
use crate::{Batches, Broadcast, CallSite, Rdd, Result, TaskContext};

/// For each call that may be under way, how many results may wait behind a slow one.
const LEAST_LEAD: usize = 8;
const MOST_LEAD: usize = 64;

/// Nothing tells the size of a result that owns memory, so it is taken to be this.
const RESULT_BYTES: u64 = 1 << 20;

const CANCELLATION_CHECK: Duration = Duration::from_millis(20);

/// How long a task that ends early waits for calls which cannot be interrupted.
const PATIENCE: Duration = Duration::from_secs(1);

/// Makes the calls of one task, no more than its limit at once, in the order that they come.
/// Dropping it stops those that can be stopped.
pub trait Caller<T, U> {
    /// Starts or queues a call. `unfinished` counts it and the earlier ones that are not done.
    fn call(&mut self, record: T, call: Call<U>, unfinished: usize) -> Result<()>;
}

/// An RDD of what a [`Caller`] makes of each record. `start` makes one for each task, from the
/// user's closure and the limit, and must capture nothing.
pub fn map_overlapped<T: Send + 'static, U: Send + 'static, F: Clone + Send + Sync + 'static>(
    rdd: &Rdd<T>,
    site: CallSite,
    limit: usize,
    f: F,
    start: impl Fn(&Worker, F, usize) -> Result<Box<dyn Caller<T, U>>> + Copy + Send + Sync + 'static,
) -> Rdd<U> {
    let state = (Broadcast::in_role(Broadcast::new(limit), Role::Incidental), f);
    rdd.narrow_spec(site, Keys::Changed, state, move |state, partition, input| {
        let (task, limit) = (partition.task(), *state.0);
        let caller = start(task.worker(), state.1.clone(), limit)?;
        let mut window = Window::new(task, input, caller, limit);
        Ok(Batches::from_fn(move |wanted| window.next(wanted)))
    })
    .require(limit > 0, || "the number of calls at once is 0, but it must be at least 1".into())
    .grain(Grain::Record)
    .keeping_counts()
    .build(&rdd.driver)
}

/// One call, as the thread that makes it sees it. Drop it last of all that belongs to the call.
pub struct Call<U> {
    task: TaskContext,
    position: usize,
    additions: Additions,
    answers: Sender<Answer<U>>,
}

type Answer<U> = Result<(usize, U, Additions)>;

impl<U> Call<U> {
    /// Runs the user's code on this thread as a part of the task, unless that no longer needs it.
    /// A panic becomes an error.
    pub fn run<R>(&mut self, f: impl FnOnce() -> R) -> Result<R> {
        self.task.check_cancelled()?;
        self.task.run(|| self.additions.during(|| catch(|| Ok(f()))))
    }

    /// Gives the task the outcome.
    pub fn answer(self, result: Result<U>) {
        // Nobody listens once the task has ended.
        let _ = self.answers.send(result.map(|result| (self.position, result, self.additions)));
    }
}

/// The records that have been handed out and whose results have not been passed on.
struct Window<T, U> {
    task: TaskContext,
    given_up: CancelFlag,
    input: Option<Batches<T>>,
    /// `None` only during the drop.
    outlet: Option<Outlet<T, U>>,
    answers: Receiver<Answer<U>>,
    results: VecDeque<Option<(U, Additions)>>,
    /// The position in the partition of the first of `results`.
    first: usize,
    unfinished: usize,
    /// The calls under way, and as many queued to keep them going while the task is elsewhere.
    most_unfinished: usize,
    longest: usize,
}

type Outlet<T, U> = (Box<dyn Caller<T, U>>, Sender<Answer<U>>);

impl<T: 'static, U> Window<T, U> {
    fn new(
        task: &TaskContext,
        input: Batches<T>,
        caller: Box<dyn Caller<T, U>>,
        limit: usize,
    ) -> Self {
        let (given_up, (sender, answers)) = (CancelFlag::default(), mpsc::channel());
        let result_bytes = if needs_drop::<U>() { RESULT_BYTES } else { size_of::<U>() as u64 };
        let fitting = (task.memory_share() / result_bytes.max(1)) as usize;
        Self {
            task: task.until(given_up.clone()),
            given_up,
            input: Some(input),
            outlet: Some((caller, sender)),
            answers,
            results: VecDeque::new(),
            first: 0,
            unfinished: 0,
            most_unfinished: limit.saturating_mul(2),
            longest: fitting
                .clamp(limit.saturating_mul(LEAST_LEAD), limit.saturating_mul(MOST_LEAD)),
        }
    }

    fn next(&mut self, wanted: usize) -> Result<Option<Vec<U>>> {
        loop {
            self.task.check_cancelled()?;
            while let Ok(answer) = self.answers.try_recv() {
                self.note(answer)?;
            }
            let ready = self.take_ready(wanted);
            let has_read = self.feed()?;
            if !ready.is_empty() {
                return Ok(Some(ready));
            }
            if self.results.is_empty() && self.input.is_none() {
                return Ok(None);
            }
            if !has_read && let Ok(answer) = self.answers.recv_timeout(CANCELLATION_CHECK) {
                self.note(answer)?;
            }
        }
    }

    /// A failure ends the task at once, and does not wait for its turn.
    fn note(&mut self, answer: Answer<U>) -> Result<()> {
        let (position, result, additions) = answer?;
        self.results[position - self.first] = Some((result, additions));
        self.unfinished -= 1;
        Ok(())
    }

    fn take_ready(&mut self, wanted: usize) -> Vec<U> {
        let mut ready = Vec::new();
        while ready.len() < wanted
            && let Some((result, additions)) = self.results.front_mut().and_then(Option::take)
        {
            self.results.pop_front();
            self.first += 1;
            additions.hand_in();
            ready.push(result);
        }
        ready
    }

    /// Hands out more records if there is room for them, and tells whether there was.
    fn feed(&mut self) -> Result<bool> {
        // Running far ahead makes up for a slow call, but not for a slow reader.
        let is_reader_behind = self.results.front().is_some_and(Option::is_some);
        let longest = if is_reader_behind { self.most_unfinished } else { self.longest };
        let room = longest.saturating_sub(self.results.len());
        let room = room.min(self.most_unfinished.saturating_sub(self.unfinished));
        let (1.., Some(input), Some((caller, sender))) = (room, &mut self.input, &mut self.outlet)
        else {
            return Ok(false);
        };
        let Some(records) = input.paced(room)? else {
            self.input = None;
            return Ok(true);
        };
        for record in records.into_vec() {
            let call = Call {
                task: self.task.clone(),
                position: self.first + self.results.len(),
                additions: Additions::default(),
                answers: sender.clone(),
            };
            self.results.push_back(None);
            self.unfinished += 1;
            caller.call(record, call, self.unfinished)?;
        }
        Ok(true)
    }
}

impl<T, U> Drop for Window<T, U> {
    fn drop(&mut self) {
        self.given_up.cancel();
        self.outlet = None;
        // Each call holds a sender, so the channel closes when the last of them is gone.
        let start = Instant::now();
        while self.answers.recv_timeout(PATIENCE.saturating_sub(start.elapsed())).is_ok() {}
    }
}
