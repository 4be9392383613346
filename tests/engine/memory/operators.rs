//! Every operator that spills gives its uncapped answer, and holds few records at a time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::common::threads;
use crate::operators::groups::Warnings;
use crate::support::bounded::{AMPLE, Bounded, TINY, record};

const RECORDS: i64 = 6000;

/// Far fewer than there are, and a few times what fits in the budget.
const MOST_HELD: usize = 2500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Input {
    Even,
    OnePartition,
    /// Half of the left side has one key.
    HotLeft,
    HotRight,
    /// Each hash is shared by a quarter of the keys.
    Colliding,
    /// Already partitioned, so that nothing but the operator can spill.
    Partitioned,
    SideBySide,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Id {
    number: i64,
    collides: bool,
}

impl Hash for Id {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_i64(if self.collides { self.number % 4 } else { self.number });
    }
}

/// For each kind of input, as the tests run side by side: how many values exist, and the most.
static HELD: [[AtomicUsize; 2]; 7] = [const { [const { AtomicUsize::new(0) }; 2] }; 7];

/// A value that counts how many of its kind are in memory.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "(Input, String)")]
struct Value(Input, String);

impl From<(Input, String)> for Value {
    fn from((input, text): (Input, String)) -> Self {
        let [now, most] = &HELD[input as usize];
        most.fetch_max(now.fetch_add(1, Relaxed) + 1, Relaxed);
        Self(input, text)
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self::from((self.0, self.1.clone()))
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        HELD[self.0 as usize][0].fetch_sub(1, Relaxed);
    }
}

type Pairs = Rdd<(Id, Value)>;

/// Each key and each record is there twice, and half of them are on the other side too.
fn side(ctx: &Context, input: Input, is_left: bool) -> Pairs {
    let first = if is_left { 0 } else { RECORDS / 4 };
    let is_hot = input == if is_left { Input::HotLeft } else { Input::HotRight };
    let slices = if input == Input::OnePartition { 1 } else { 3 };
    let pairs = ctx.range(0..RECORDS, slices).map(move |n| {
        let n = first + n * 1237 % (RECORDS / 2);
        let number = if is_hot && n % 2 == 1 { RECORDS / 4 } else { n };
        let id = Id { number, collides: input == Input::Colliding };
        (id, Value::from((input, format!("{:040}", hash(n)))))
    });
    if input == Input::Partitioned { pairs.partition_by(2) } else { pairs }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn digests<V: Hash + Send + 'static>(pairs: Rdd<(Id, V)>) -> Rdd<u64> {
    pairs.map(|(id, value)| hash((id.number, value)))
}

/// The same for any order of the values.
fn group_digest(values: Vec<Value>) -> u64 {
    values.iter().map(hash).fold(0, u64::wrapping_add)
}

fn add_up(mut left: Value, right: Value) -> Value {
    let sum = left.1.parse::<u128>().unwrap() + right.1.parse::<u128>().unwrap();
    left.1 = format!("{sum:040}");
    left
}

/// Digests the keys with their positions, and the values wherever they are.
fn sorted_digests(sorted: Pairs) -> Rdd<u64> {
    sorted.zip_with_index().flat_map(|((id, value), at)| [hash((id.number, at)), hash(value)])
}

type Operator = fn(&Pairs, &Pairs) -> Rdd<u64>;

const OPERATORS: [(&str, Operator); 15] = [
    ("sort_by_key", |left, _| sorted_digests(left.sort_by_key())),
    ("sort_within_partitions", |left, _| {
        sorted_digests(left.repartition_and_sort_within_partitions(2))
    }),
    ("reduce_by_key", |left, _| digests(left.reduce_by_key(add_up))),
    ("aggregate_by_key", |left, _| {
        let add = |sum: Option<Value>, value| sum.into_iter().chain([value]).reduce(add_up);
        digests(left.aggregate_by_key(None, add, |a, b| a.into_iter().chain(b).reduce(add_up)))
    }),
    ("combine_by_key", |left, _| digests(left.combine_by_key(|value| value, add_up, add_up))),
    ("group_by_key", |left, _| digests(left.group_by_key().map_values(group_digest))),
    ("cogroup", |left, right| {
        digests(left.cogroup(right).map_values(|(a, b)| (group_digest(a), group_digest(b))))
    }),
    ("distinct", |left, _| digests(left.distinct())),
    ("join", |left, right| digests(left.join(right))),
    ("left_outer_join", |left, right| digests(left.left_outer_join(right))),
    ("right_outer_join", |left, right| digests(left.right_outer_join(right))),
    ("full_outer_join", |left, right| digests(left.full_outer_join(right))),
    ("subtract_by_key", |left, right| digests(left.subtract_by_key(right))),
    ("subtract", |left, right| digests(left.subtract(right))),
    ("intersection", |left, right| digests(left.intersection(right))),
];

/// The sorted digests, and the bytes that were spilled for them.
fn run(ctx: &Context, input: Input, operator: Operator) -> (Vec<u64>, u64) {
    let (left, right) = (side(ctx, input, true), side(ctx, input, false));
    if input == Input::Partitioned {
        assert_eq!(left.count().unwrap(), right.count().unwrap());
    }
    let mut digests = operator(&left, &right).collect().unwrap();
    digests.sort_unstable();
    (digests, ctx.last_job().unwrap().spilled_bytes)
}

fn check_operators(input: Input) {
    for (name, operator) in OPERATORS {
        let (expected, spilled) = run(&Bounded::new(AMPLE), input, operator);
        assert!(!expected.is_empty() && spilled == 0, "{name}");

        let most_held = &HELD[input as usize][1];
        most_held.store(0, Relaxed);
        // On one thread, how many values are held does not depend on timing.
        let capped = Bounded::with(Context::builder().master("local[1]").memory(TINY));
        let (found, spilled) = run(&capped, input, operator);
        assert!(found == expected, "{name} has another answer");
        assert!(spilled > 0, "{name} did not spill");
        let has_hot_group =
            matches!(input, Input::HotLeft | Input::HotRight) && name.contains("group");
        assert!(has_hot_group || most_held.load(Relaxed) < MOST_HELD, "{name} held {most_held:?}");
    }
}

#[test]
fn even_keys() {
    check_operators(Input::Even);
}

#[test]
fn one_huge_partition() {
    check_operators(Input::OnePartition);
}

#[test]
fn a_hot_key_on_the_left() {
    check_operators(Input::HotLeft);
}

#[test]
fn a_hot_key_on_the_right() {
    check_operators(Input::HotRight);
}

#[test]
fn colliding_hashes() {
    check_operators(Input::Colliding);
}

#[test]
fn partitioned_input() {
    check_operators(Input::Partitioned);
}

#[test]
fn jobs_side_by_side_share_the_budget() {
    let (ample, tiny) = (Bounded::new(AMPLE), Bounded::new(TINY));
    thread::scope(|scope| {
        for (name, operator) in OPERATORS.into_iter().step_by(3) {
            let answer = move |ctx: &Context| run(ctx, Input::SideBySide, operator).0;
            let (ample, tiny) = (&ample, &tiny);
            scope.spawn(move || assert!(answer(tiny) == answer(ample), "{name}"));
        }
    });
}

#[test]
fn a_group_that_cannot_fit_points_to_the_streaming_form() {
    let warnings = Arc::<Warnings>::default();
    let ctx = Bounded::with(threads().memory(TINY).listener(warnings.clone()));
    let groups = ctx.range(0..RECORDS, 2).map(|n| (0_i64, record(n).1)).group_by_key();
    assert_eq!(groups.map(|(_, group)| group.len()).collect().unwrap(), [RECORDS as usize]);
    let warnings = warnings.0.lock().unwrap().concat();
    assert!(
        warnings.contains("group_by_key_streaming") && warnings.contains(file!()),
        "{warnings}"
    );
}

#[test]
fn groups_have_no_spare_capacity_for_a_cache_to_hold() {
    let ctx = Bounded::new(AMPLE);
    let pairs = ctx.range(0..RECORDS, 2).map(|n| (n.isqrt(), n));
    let spare = |group: Vec<i64>| (group.capacity() - group.len()) as u64;
    assert_eq!(pairs.group_by_key().values().map(spare).sum().unwrap(), 0);
    let both = pairs.cogroup(&pairs).values();
    assert_eq!(both.map(move |(left, right)| spare(left) + spare(right)).sum().unwrap(), 0);
}
