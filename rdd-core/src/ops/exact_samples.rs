//! Samples of an exact size. They count the records first, and then know which ones to take.

use std::collections::HashMap;

use rand::seq::index;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Distribution, Hypergeometric};
use rand_pcg::Pcg64Mcg;

use super::count_changed;
use super::narrow::{Keys, flatten, one_to_one};
use super::sample::{no_fraction, random_for, sampling};
use crate::driver::{Effects, Preparation};
use crate::partitioner::hash_key;
use crate::ship::Role;
use crate::task::{Routine, routine};
use crate::{Batches, Broadcast, CallSite, Data, Error, Key, Rdd, Result, TaskContext};

/// The most records of a `take_sample`, which all go to the driver.
const MAX_TAKEN: usize = i32::MAX as usize;

/// A record to take: its position in its partition, and its place in the sample.
type Pick = (u64, usize);

impl<T> Rdd<T> {
    /// `n` random records in random order, on the driver; without replacement, at most all of them.
    /// It counts the partitions first, so the input is computed twice unless it is cached.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbers = ctx.range(0..100, 4);
    /// assert_eq!(numbers.take_sample(false, 5, 42)?.len(), 5);
    /// assert_eq!(numbers.take_sample(false, 500, 42)?.len(), 100);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn take_sample(&self, with_replacement: bool, n: usize, seed: u64) -> Result<Vec<T>>
    where
        T: Data,
    {
        let site = CallSite::here("take_sample");
        let input = self.narrow_spec(site.clone(), Keys::Changed, (), |_, _, input| Ok(input));
        let input: Self = input.by_position().build(&self.driver);
        self.driver.job(site, |job| {
            let counts = job.run(&input, |_, records| records.count_records())?;
            let picks = Broadcast::new(draw_picks(&counts, with_replacement, n, seed)?);
            let needed =
                (0..picks.len()).filter(|&partition| !picks[partition].is_empty()).collect();
            let task =
                move |task: &TaskContext, records| take_picks(records, &picks[task.partition_id()]);
            let mut sample = Vec::from_iter(
                job.run_on(&input, needed, Effects::None, task)?.into_iter().flatten(),
            );
            sample.sort_unstable_by_key(|(place, _)| *place);
            Ok(sample.into_iter().map(|(_, record)| record).collect())
        })
    }
}

/// The picks of each partition, ascending.
fn draw_picks(
    counts: &[u64],
    with_replacement: bool,
    n: usize,
    seed: u64,
) -> Result<Vec<Vec<Pick>>> {
    let total = counts.iter().sum::<u64>() as usize;
    let n = if with_replacement && total > 0 { n } else { n.min(total) };
    if n > MAX_TAKEN {
        return Err(Error::invalid_input(format!(
            "a sample of {n} records is over the limit of {MAX_TAKEN}"
        ))
        .advice("use `sample`, which stays in the tasks"));
    }
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let drawn = match with_replacement {
        true => Vec::from_iter((0..n).map(|_| random.random_range(0..total))),
        false => index::sample(&mut random, total, n).into_vec(),
    };
    let mut picks = Vec::from_iter(drawn.into_iter().map(|position| position as u64).zip(0..));
    picks.sort_unstable();
    let (mut picks, mut start) = (picks.into_iter().peekable(), 0);
    let of_partition = |count: &u64| {
        let within =
            std::iter::from_fn(|| picks.next_if(|(position, _)| *position < start + count));
        let within = within.map(|(position, place)| (position - start, place)).collect();
        start += count;
        within
    };
    Ok(counts.iter().map(of_partition).collect())
}

fn take_picks<T: Data>(mut records: Batches<T>, picks: &[Pick]) -> Result<Vec<(usize, T)>> {
    let (mut taken, mut start) = (Vec::with_capacity(picks.len()), 0);
    while taken.len() < picks.len() {
        let batch = records.paced(usize::MAX)?.ok_or_else(count_changed)?;
        let end = start + batch.len() as u64;
        let within = picks[taken.len()..].iter().take_while(|(position, _)| *position < end);
        taken.extend(
            within.map(|&(position, place)| (place, batch[(position - start) as usize].clone())),
        );
        start = end;
    }
    Ok(taken)
}

/// How many pairs of one key a partition has left, and how many of them are still to be drawn.
type Quota = (u64, u64);

impl<K, V> Rdd<(K, V)> {
    /// As [`sample_by_key`](Self::sample_by_key), but a key with `n` pairs gets exactly
    /// `ceil(fraction * n)`. The first action counts the pairs beforehand, so the input is computed
    /// twice unless it is cached.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.range(0..200, 4).key_by(|n| n % 2 == 0);
    /// let sample = pairs.sample_by_key_exact(false, [(true, 0.25), (false, 0.5)], 42);
    /// assert_eq!(sample.count_by_key()?, [(true, 25), (false, 50)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_by_key_exact(
        &self,
        with_replacement: bool,
        fractions: impl IntoIterator<Item = (K, f64)>,
        seed: u64,
    ) -> Self
    where
        K: Key,
        V: Clone + Send + 'static,
    {
        let fractions = HashMap::<K, f64>::from_iter(fractions);
        let site = CallSite::here("sample_by_key_exact");
        let settings = Broadcast::new((fractions.clone(), with_replacement, seed));
        let unprepared =
            one_to_one(&self.node, site, Keys::Kept, drawing::<K, V>(Vec::new(), &settings));
        let spec = sampling(unprepared, with_replacement, fractions.values().copied());
        let parent = self.node.clone();
        let allot = Preparation::per_input(&self.driver, move |job, node| {
            let (parent, known) = (job.rdd::<(K, V)>(&parent), settings.clone());
            let mut quotas = job.run(&parent, move |_, pairs| count_keys(pairs, &known.0))?;
            for (key, &fraction) in &settings.0 {
                let of_key = quotas.iter_mut().filter_map(|quotas| quotas.get_mut(key)).collect();
                allot(of_key, with_replacement, fraction, hash_key(&(seed, key)))?;
            }
            let compute = drawing::<K, V>(quotas, &settings);
            node.update(|state| state.compute = compute);
            Ok(())
        });
        spec.prepared_by(allot).build(&self.driver)
    }
}

fn count_keys<K: Key, V: 'static>(
    pairs: Batches<(K, V)>,
    known: &HashMap<K, f64>,
) -> Result<HashMap<K, Quota>> {
    let mut counts = HashMap::<K, Quota>::new();
    pairs.try_for_each_slice(|pairs| {
        for (key, _) in pairs {
            match counts.get_mut(key) {
                Some((count, _)) => *count += 1,
                None if known.contains_key(key) => drop(counts.insert(key.clone(), (1, 0))),
                None => return Err(no_fraction()),
            }
        }
        Ok(())
    })?;
    Ok(counts)
}

/// Shares one key's sample out among the partitions, as a draw from all of them at once would.
fn allot(quotas: Vec<&mut Quota>, with_replacement: bool, fraction: f64, seed: u64) -> Result<()> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let mut left: u64 = quotas.iter().map(|(count, _)| count).sum();
    let mut wanted = (left as f64 * fraction).ceil() as u64;
    for (count, drawn) in quotas {
        *drawn = match with_replacement {
            true => binomial(wanted, *count, left, &mut random)?,
            false => {
                Hypergeometric::new(left, *count, wanted).map_err(Error::other)?.sample(&mut random)
            }
        };
        (left, wanted) = (left - *count, wanted - *drawn);
    }
    Ok(())
}

/// How many of `draws` from `all` records hit the first `some`.
fn binomial(draws: u64, some: u64, all: u64, random: &mut Pcg64Mcg) -> Result<u64> {
    Ok(Binomial::new(draws, some as f64 / all as f64).map_err(Error::other)?.sample(random))
}

fn drawing<K: Key, V: Clone + 'static>(
    quotas: Vec<HashMap<K, Quota>>,
    settings: &Broadcast<(HashMap<K, f64>, bool, u64)>,
) -> Routine {
    let quotas = Broadcast::in_role(Broadcast::new(quotas), Role::Derived);
    routine((quotas, settings.clone()), |state, partition| {
        let (quotas, &(_, with_replacement, seed)) = (&state.0, &*state.1);
        let (mut quotas, mut random) =
            (quotas[partition.index()].clone(), random_for(partition, seed));
        let mut input = partition.input::<(K, V)>()?;
        let counted = Batches::from_fn(move |wanted| {
            let Some(pairs) = input.pull(wanted)? else {
                let is_used_up = quotas.values().all(|(left, _)| *left == 0);
                return if is_used_up { Ok(None) } else { Err(count_changed()) };
            };
            let mut counted = Vec::new();
            for pair in pairs.into_vec() {
                let quota = quotas.get_mut(&pair.0).filter(|(left, _)| *left > 0);
                let (left, wanted) = quota.ok_or_else(count_changed)?;
                let copies = match with_replacement {
                    true => binomial(*wanted, 1, *left, &mut random)?,
                    false => u64::from(random.random_range(0..*left) < *wanted),
                };
                (*left, *wanted) = (*left - 1, *wanted - copies);
                counted.push((pair, copies as usize));
            }
            Ok(Some(counted))
        });
        Ok(flatten(counted, |(pair, copies)| Ok(std::iter::repeat_n(pair, copies))))
    })
}
