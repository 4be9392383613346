//! Holds batches to a model, and counts their records, so that none is lost or dropped twice.

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Batch, Chunk};

thread_local! {
    static ALIVE: Cell<isize> = const { Cell::new(0) };
}

#[derive(Debug, PartialEq)]
struct Counted<T>(T);

impl<T> Counted<T> {
    fn new(value: T) -> Self {
        ALIVE.set(ALIVE.get() + 1);
        Self(value)
    }
}

impl<T: Clone> Clone for Counted<T> {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl<T> Drop for Counted<T> {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
    }
}

/// Forty of these are more than a spare may have.
#[derive(Clone, Debug, PartialEq)]
#[repr(align(8192))]
struct Wide(usize);

fn follows_a_vector<T: Clone + Debug + PartialEq + 'static>(make: fn(usize) -> T) {
    let (mut random, mut numbers) = (Pcg64Mcg::seed_from_u64(7), 0..);
    let mut fresh = |random: &mut Pcg64Mcg| {
        let model = Vec::from_iter(numbers.by_ref().take(random.random_range(0..60)).map(make));
        match model.len() {
            length if random.random() => {
                let start = random.random_range(0..=length);
                (Batch::lent(Arc::new(model.clone()), start..length), model[start..].to_vec())
            }
            _ => (Batch::of(model.clone()), model),
        }
    };
    let (mut batch, mut model) = fresh(&mut random);
    for _ in 0..200 {
        let most = random.random_range(0..80);
        match random.random_range(0..8) {
            0 | 1 => {
                let (mut more, mut added) = fresh(&mut random);
                batch.append(&mut more, most);
                model.extend(added.drain(..most.min(added.len())));
                assert_eq!(more.into_vec::<T>(), added);
            }
            2 => {
                let front = Vec::from_iter(model.drain(..most.min(model.len())));
                assert_eq!(batch.split_front(most).records::<T>(), front);
            }
            3 if (1..model.len()).contains(&most) => {
                batch.swap(0, most);
                model.swap(0, most);
            }
            4 => batch = Batch::of(Chunk::<T>::of(batch).map(&mut |record| record)),
            5 => {
                let (mut ours, mut theirs) = (0.., 0..);
                batch = Batch::of(Chunk::<T>::of(batch).filtered(|_| ours.next() != Some(most)));
                model.retain(|_| theirs.next() != Some(most));
            }
            6 => {
                assert!(batch.drain::<T>().take(most).eq(model.into_iter().take(most)));
                (batch, model) = fresh(&mut random);
            }
            _ => batch.reserve(most),
        }
        assert_eq!(batch.records::<T>(), model);
    }
}

#[test]
fn a_batch_holds_what_a_vector_would() {
    follows_a_vector(|n| n as u8);
    follows_a_vector(|n| Counted::new(n.to_string()));
    follows_a_vector(|_| Counted::new(()));
    follows_a_vector(|n| Counted::new(Wide(n)));
    assert_eq!(ALIVE.get(), 0);
}

#[test]
fn a_closure_that_panics_leaves_no_record_behind() {
    let chunk = Chunk::of(Batch::of(Vec::from_iter((0..100).map(Counted::new))));
    let text = &mut |number: Counted<i32>| {
        assert_ne!(number.0, 50, "the closure fails");
        Counted::new(number.0.to_string())
    };
    assert!(catch_unwind(AssertUnwindSafe(|| chunk.map(text))).is_err());
    assert_eq!(ALIVE.get(), 0);
}

#[test]
fn records_are_not_read_as_another_type_of_their_size() {
    let ways: [fn(Batch); 4] = [
        |batch| _ = batch.records::<i64>(),
        |batch| _ = batch.into_vec::<i64>(),
        |batch| _ = batch.drain::<i64>(),
        |mut batch| batch.append(&mut Batch::of(vec![1_i64]), 1),
    ];
    for way in ways {
        assert!(catch_unwind(|| way(Batch::of(vec![1_u64]))).is_err());
    }
}

#[test]
fn the_memory_of_a_batch_serves_the_next_of_about_its_length() {
    let records = vec![0_u64; 4000];
    let memory = records.as_ptr();
    drop(Batch::of(records));
    let [short, alike] = [200, 3000].map(super::new_batch::<u64>);
    assert_eq!([short.as_ptr(), alike.as_ptr()].map(|it| it == memory), [false, true]);
}
