//! What a task of a barrier stage can do.

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::TaskContext;
use crate::batches::Block;
use crate::protocol::{CacheKey, GangMember, Request};
use crate::{Data, Error, Result};

impl TaskContext {
    /// The number of tasks in a full run of the stage, which is that of its partitions.
    pub fn num_partitions(&self) -> usize {
        self.pipeline().last_step().partitions
    }

    /// Waits until all tasks of the stage have called this. It fails outside a
    /// [barrier stage](crate::Rdd::barrier), and if another task ends without calling it.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let passed = ctx.range(0..2, 2).barrier().map_partitions(|_| {
    ///     rdd::TaskContext::get().map(|task| task.barrier().is_ok())
    /// });
    /// assert_eq!(passed.collect()?, [true, true]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn barrier(&self) -> Result<()> {
        self.meet(Bytes::new()).map(drop)
    }

    /// As [`barrier`](Self::barrier), and returns the messages of all tasks in partition order.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let totals = ctx.range(1..5, 2).barrier().map_partitions(|numbers| {
    ///     let task = rdd::TaskContext::get().unwrap();
    ///     [task.all_gather(numbers.sum::<i64>()).unwrap()]
    /// });
    /// assert_eq!(totals.collect()?, [[3, 7], [3, 7]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn all_gather<T: Data>(&self, message: T) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for message in self.meet(Block::encode(&[message])?)? {
            let mut message = Block::decode(&message).map_err(|error| {
                error.advice("have all tasks call `all_gather` at the same point, with one type")
            })?;
            all.append(&mut message);
        }
        Ok(all)
    }

    fn meet(&self, message: Bytes) -> Result<Vec<Bytes>> {
        if self.pipeline().first_barrier.is_none() {
            return Err(Error::invalid_input("this task is not in a barrier stage")
                .advice("use `rdd.barrier().map_partitions(..)`"));
        }
        let meeting = self.journal().update(|log| {
            log.meetings += 1;
            log.meetings - 1
        });
        let mut message = Some(message);
        loop {
            self.check_cancelled()?;
            let request = Request::Meet { member: self.member(), meeting, message: message.take() };
            if let Some(messages) = self.ask_driver(&request)? {
                return Ok(messages);
            }
        }
    }

    /// Tells the other tasks of a barrier stage not to wait for this one.
    pub(crate) fn leave_gang(&self) -> Result<()> {
        match self.pipeline().first_barrier {
            Some(_) => self.ask_driver(&Request::Leave(self.member())),
            None => Ok(()),
        }
    }

    /// Whether a cached partition of a step must be computed all the same, because another task
    /// lacks its own and would wait at a barrier for this one.
    pub(super) fn must_recompute(&self, step: usize, key: CacheKey) -> Result<bool> {
        if self.pipeline().first_barrier.is_none_or(|barrier| step < barrier) {
            return Ok(false);
        }
        let partitions = self.pipeline().steps[step].partitions;
        self.ask_driver(&Request::OthersUncached { key, partitions })
    }

    fn member(&self) -> GangMember {
        let info = &self.setup().info;
        GangMember { gang: (info.stage, info.stage_attempt), partition: info.partition }
    }

    pub(crate) fn ask_driver<A: DeserializeOwned>(&self, request: &Request) -> Result<A> {
        let answer = request.ask_driver(self.worker().remote(), self.journal().cancel.clone())?;
        Ok(rdd_codec::from_slice(&answer)?)
    }
}
