//! Random pipelines, against the same steps on plain vectors.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rdd::Result;
use rdd::prelude::*;

use crate::common::{TINY_BUDGET, local, sorted, threads};
use crate::support::keys::{Account, Colliding, TestKey, Visitor};

const STEPS: usize = 7;
const KEYS: i64 = 40;
const MISSING: i64 = -1;

/// A join can square the size of its input, so larger results are not used again.
const MOST_RECORDS: usize = 600;

#[test]
fn string_keys() -> Result<()> {
    check_on_threads::<String>(0)
}

#[test]
fn struct_keys() -> Result<()> {
    check_on_threads::<Account>(100)
}

#[test]
fn enum_keys() -> Result<()> {
    check_on_threads::<Visitor>(200)
}

#[test]
fn keys_whose_hashes_collide() -> Result<()> {
    check_on_threads::<Colliding>(300)
}

#[cfg(feature = "cluster")]
#[test]
fn across_processes() -> Result<()> {
    let ctx = crate::common::processes().memory(16 << 10).build()?;
    (400..405).try_for_each(|seed| {
        check::<String>(&ctx, seed)?;
        check::<Account>(&ctx, seed + 10)?;
        check::<Visitor>(&ctx, seed + 20)?;
        check::<Colliding>(&ctx, seed + 30).map(drop)
    })
}

fn check_on_threads<K: TestKey>(first_seed: u64) -> Result<()> {
    let (roomy, tiny) = (local(), threads().memory(TINY_BUDGET).build()?);
    let mut spilled = 0;
    for seed in first_seed..first_seed + 25 {
        check::<K>(&roomy, seed)?;
        spilled += check::<K>(&tiny, seed)?;
    }
    assert!(spilled > 0);
    Ok(())
}

/// An RDD, and the records that it should have, in any order.
type Both<K> = (Rdd<(K, i64)>, Vec<(K, i64)>);

/// Returns how many bytes were spilled.
fn check<K: TestKey>(ctx: &Context, seed: u64) -> Result<u64> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let mut made = vec![source::<K>(ctx, &mut random), source(ctx, &mut random)];
    for _ in 0..STEPS {
        let other = &made[random.random_range(0..made.len())];
        let (kind, partitions) = (random.random_range(0..KINDS), random.random_range(1..5));
        let next = step(kind, partitions, &made[made.len() - 1], other);
        if next.1.len() <= MOST_RECORDS {
            made.push(next);
        }
    }
    // The last first, so that one job runs the whole pipeline and the others reuse its shuffles.
    let mut spilled = 0;
    for (rdd, model) in made.into_iter().rev() {
        let records = rdd.collect()?;
        spilled += ctx.last_job().unwrap().spilled_bytes;
        assert_eq!(sorted(records), sorted(model), "seed {seed}:\n{}", rdd.to_debug_string());
    }
    Ok(spilled)
}

fn source<K: TestKey>(ctx: &Context, random: &mut Pcg64Mcg) -> Both<K> {
    let length = random.random_range(0..120);
    // Small keys are the more frequent.
    let mut pair = || {
        (
            K::of(random.random_range(0..KEYS).min(random.random_range(0..KEYS))),
            random.random_range(0..9),
        )
    };
    let records = Vec::from_iter((0..length).map(|_| pair()));
    (ctx.parallelize(records.clone(), random.random_range(1..5)), records)
}

fn mix(a: i64, b: i64) -> i64 {
    (7 * a + b).rem_euclid(1009)
}

fn digest(values: impl IntoIterator<Item = i64>) -> i64 {
    sorted(Vec::from_iter(values)).into_iter().fold(1, mix)
}

fn groups<K: TestKey>(pairs: &[(K, i64)]) -> BTreeMap<K, Vec<i64>> {
    let mut groups = BTreeMap::<K, Vec<i64>>::new();
    for (key, value) in pairs {
        groups.entry(key.clone()).or_default().push(*value);
    }
    groups
}

/// For each key of either side, the values that `f` makes of both sides' values.
fn by_key<K: TestKey>(
    a: &[(K, i64)],
    b: &[(K, i64)],
    f: &dyn Fn(Vec<i64>, Vec<i64>) -> Vec<i64>,
) -> Vec<(K, i64)> {
    let (mut a, mut b) = (groups(a), groups(b));
    let keys = BTreeSet::from_iter(a.keys().chain(b.keys()).cloned());
    let of_key = |key: K| {
        let values = f(a.remove(&key).unwrap_or_default(), b.remove(&key).unwrap_or_default());
        values.into_iter().map(move |value| (key.clone(), value))
    };
    keys.into_iter().flat_map(of_key).collect()
}

fn product(a: &[i64], b: &[i64]) -> Vec<i64> {
    a.iter().flat_map(|&a| b.iter().map(move |&b| mix(a, b))).collect()
}

fn or_missing(values: Vec<i64>) -> Vec<i64> {
    if values.is_empty() { vec![MISSING] } else { values }
}

const KINDS: u32 = 23;

fn step<K: TestKey>(kind: u32, n: usize, (a, of_a): &Both<K>, (b, of_b): &Both<K>) -> Both<K> {
    let one = |f: &dyn Fn(Vec<i64>) -> Vec<i64>| by_key(of_a, &[], &|a, _| f(a));
    let two = |f: &dyn Fn(Vec<i64>, Vec<i64>) -> Vec<i64>| by_key(of_a, of_b, f);
    let rekey = |(_, value): (K, i64)| (K::of(value % KEYS), value + 1);
    let mixed =
        |(a, b): (Option<i64>, Option<i64>)| mix(a.unwrap_or(MISSING), b.unwrap_or(MISSING));
    let distinct = |values| Vec::from_iter(BTreeSet::from_iter(values));
    match kind {
        0 => (a.map(rekey), of_a.iter().cloned().map(rekey).collect()),
        1 => (
            a.flat_map_values(|value| value..value + value % 3),
            one(&|a| a.iter().flat_map(|&v| v..v + v % 3).collect()),
        ),
        2 => (a.repartition(n), of_a.clone()),
        3 => (a.coalesce(n), of_a.clone()),
        4 => (a.partition_by(n), of_a.clone()),
        5 => (
            a.persist([StorageLevel::MemoryOnlySer, StorageLevel::MemoryAndDisk][n % 2]),
            of_a.clone(),
        ),
        6 => (a.local_checkpoint(), of_a.clone()),
        7 => {
            let (lower, upper) = (K::of(n as i64).min(K::of(11)), K::of(n as i64).max(K::of(11)));
            let within =
                of_a.iter().filter(|(key, _)| (&lower..=&upper).contains(&key)).cloned().collect();
            let sorted =
                if n.is_multiple_of(2) { a.sort_by_key_with(n + 2) } else { a.sort_by_key_desc() };
            (sorted.filter_by_range(lower, upper), within)
        }
        8 => (a.context().union(a.random_split([1.0, 2.0], n as u64)), of_a.clone()),
        9 => (a.distinct(), one(&distinct)),
        10 => (a.reduce_by_key(|a, b| a + b), one(&|a| vec![a.iter().sum()])),
        11 => (
            a.aggregate_by_key_with(n, 0, |count, _| count + 1, |a, b| a + b),
            one(&|a| vec![a.len() as i64]),
        ),
        12 => (a.group_by_key().map_values(digest), one(&|a| vec![digest(a)])),
        13 => (a.group_by_key_streaming(|_, values| digest(values)), one(&|a| vec![digest(a)])),
        14 => (a.union(b), [&of_a[..], of_b].concat()),
        15 => (a.join(b).map_values(|(a, b)| mix(a, b)), two(&|a, b| product(&a, &b))),
        16 => (a.broadcast_join(b).map_values(|(a, b)| mix(a, b)), two(&|a, b| product(&a, &b))),
        17 => (
            a.left_outer_join_with(n, b).map_values(move |(a, b)| mixed((Some(a), b))),
            two(&|a, b| product(&a, &or_missing(b))),
        ),
        18 => (
            a.full_outer_join(b).map_values(mixed),
            two(&|a, b| product(&or_missing(a), &or_missing(b))),
        ),
        19 => (
            a.cogroup(b).map_values(|(a, b)| mix(digest(a), digest(b))),
            two(&|a, b| vec![mix(digest(a), digest(b))]),
        ),
        20 => (a.subtract_by_key(b), two(&|a, b| if b.is_empty() { a } else { vec![] })),
        21 => {
            (a.subtract(b), two(&|a, b| a.into_iter().filter(|value| !b.contains(value)).collect()))
        }
        _ => (
            a.intersection(b),
            two(&|a, b| distinct(a.into_iter().filter(|value| b.contains(value)).collect())),
        ),
    }
}
