//! The standard library's locks, without poisoning: a panic in a user's closure fails one task,
//! and the context lives on.
//!
//! All of a lock's state must be in the lock. In a notebook each cell links its own copy of the
//! engine, with its own statics, so a lock that keeps its waiters in a global table, as
//! parking_lot's do, is never woken from another cell.

use std::sync::{self, PoisonError, TryLockError};
pub use std::sync::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

/// See [`std::sync::Mutex`].
#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value, which needs no lock as nobody else has the mutex.
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

/// See [`std::sync::Condvar`].
#[derive(Debug, Default)]
pub struct Condvar(sync::Condvar);

impl Condvar {
    /// Wakes all who wait.
    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    /// Waits while `must_wait` holds, but no longer than `limit`.
    pub fn wait_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Option<Duration>,
        mut must_wait: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        // The standard library's own loop gives up on a poisoned lock.
        let (mut guard, start) = (guard, std::time::Instant::now());
        while must_wait(&mut guard) {
            guard = match limit.map(|limit| limit.saturating_sub(start.elapsed())) {
                None => self.0.wait(guard).unwrap_or_else(PoisonError::into_inner),
                Some(Duration::ZERO) => break,
                Some(left) => {
                    self.0.wait_timeout(guard, left).unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        guard
    }
}

/// A lock for what is read often, perhaps by a thread that is reading it already, and seldom written.
#[derive(Debug, Default)]
pub struct RwLock<T>(sync::RwLock<T>);

impl<T> RwLock<T> {
    /// Waits only for a writer that has the lock, so reads may nest.
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a moment without readers. It polls, since a writer that queued would block a
    /// nested read.
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        loop {
            match self.0.try_write() {
                Ok(guard) => return guard,
                Err(TryLockError::Poisoned(poisoned)) => return poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(50)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_wait_outlasts_a_panic_under_its_lock() {
        let (number, changed) = (Mutex::new(0), Condvar::default());
        thread::scope(|scope| {
            let guard = number.lock();
            scope.spawn(|| {
                let _ = std::panic::catch_unwind(|| {
                    let _held = number.lock();
                    changed.notify_all();
                    panic!("under the lock");
                });
                thread::sleep(Duration::from_millis(20));
                *number.lock() = 1;
                changed.notify_all();
            });
            assert_eq!(*changed.wait_while(guard, None, |number| *number == 0), 1);
        });
        let limit = Some(Duration::from_millis(1));
        assert_eq!(*changed.wait_while(number.lock(), limit, |_| true), 1);
    }

    #[test]
    fn reads_nest_while_a_writer_waits() {
        let number = RwLock::<u8>::default();
        thread::scope(|scope| {
            let _outer = number.read();
            scope.spawn(|| *number.write() = 1);
            thread::sleep(Duration::from_millis(20));
            assert_eq!(*number.read(), 0);
        });
        assert_eq!(*number.read(), 1);
    }
}
