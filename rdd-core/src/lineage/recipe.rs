//! Describes a lineage so that another run of the program can tell whether it has the same one.
//!
//! Two things decide whether partitions that different runs have computed belong together. The
//! [`Recipe`] is what the program says, and is known before any task runs. The *basis* is what the
//! last stage then reads from earlier work, which may come out differently each time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use blake3::Hasher;
use serde::{Deserialize, Serialize};

use super::{Dependency, Lineage, Link, Snapshot};
use crate::batches::with_stack;
use crate::ship::{ClosureDigester, Digests};
use crate::{Error, Result};

/// The files that a source reads.
pub struct SourceFiles {
    /// Gives the name of each, and a text that changes with its contents.
    pub list: Box<dyn Fn() -> BTreeMap<String, String> + Send + Sync>,
    /// What a later run needs in order to cut them into the same partitions. A checkpoint has
    /// none, and is compared by its files alone.
    pub cut: Option<String>,
}

/// What decides the records of an RDD, beside its parents.
#[derive(Clone)]
pub(crate) enum Contents {
    /// Its closures and what they hold.
    Closures,
    Files(Arc<SourceFiles>),
    /// Something that cannot be looked into, such as a lineage that has been cut.
    Unknown,
}

/// An RDD as it was when a recipe first took it in. Later ones use this, so that it makes no
/// difference whether a job has cut the lineage in between.
pub(crate) struct Described {
    ingredient: Ingredient,
    cut: Option<String>,
    /// Each with whether it is shuffled.
    parents: Vec<(Arc<Described>, bool)>,
}

impl Drop for Described {
    fn drop(&mut self) {
        with_stack(|| self.parents.clear());
    }
}

/// One RDD of a recipe. This is stored, and its digests are in hex.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ingredient {
    operator: String,
    /// The positions of its parents, each with whether it is shuffled.
    parents: Vec<(usize, bool)>,
    partitions: usize,
    code: String,
    values: String,
    files: BTreeMap<String, String>,
    #[serde(skip)]
    site: String,
}

/// All that a program has said about an RDD.
#[derive(Default)]
pub struct Recipe {
    /// Parents first.
    pub ingredients: Vec<Ingredient>,
    /// The [`SourceFiles::cut`] of each source.
    pub cuts: Vec<String>,
}

impl Lineage {
    /// Fails if a part of it cannot be compared.
    pub fn recipe(&self) -> Result<Recipe> {
        self.check()?;
        self.check_captures()?.into_result().map_err(|error| {
            error.context("only closures that could run on a cluster can be compared between runs")
        })?;

        let (mut digester, mut all) = (ClosureDigester::default(), Vec::<Arc<Described>>::new());
        for rdd in &self.rdds {
            let parent = |it: &Dependency| (all[self.position(it)].clone(), it.shuffle().is_some());
            let described = match &rdd.state.described {
                Some(described) => described.clone(),
                None => {
                    let parents = rdd.state.dependencies.iter().map(parent).collect();
                    describe(&mut digester, rdd, parents)?
                }
            };
            rdd.node.state.lock().described = Some(described.clone());
            all.push(described);
        }
        Ok(all.last().map(Recipe::ending_in).unwrap_or_default())
    }

    /// A digest of what the last stage reads, once all that it needs has run. `None` if its tasks
    /// talk to each other, and so cannot be mixed with those of another run.
    ///
    /// `caches` stands for the records of the [shared](Self::shared_in_last_stage) RDDs that are
    /// cached. Any other is computed anew for each reader in a single run too.
    pub fn basis(&self, caches: &[u64]) -> Result<Option<String>> {
        let (mut digester, mut basis) = (ClosureDigester::default(), Hasher::new());
        basis.update(&rdd_codec::to_vec(caches)?);
        for rdd in self.stage_members(self.rdds.len() - 1).into_iter().map(|at| &self.rdds[at]) {
            if rdd.is_barrier() {
                return Ok(None);
            }
            let Digests { given, derived, .. } = digests(&mut digester, rdd)?;
            let shuffles = rdd.state.dependencies.iter().filter_map(Dependency::shuffle);
            let outputs = Vec::from_iter(shuffles.map(|it| it.fingerprints.lock().clone()));
            basis.update(&rdd_codec::to_vec(&(hex(&given), hex(&derived), files(rdd), outputs))?);
        }
        Ok(Some(hex(&basis)))
    }

    /// The RDDs of the last stage that have a partition which several of its tasks read.
    pub fn shared_in_last_stage(&self) -> Vec<&Snapshot> {
        const SEVERAL: usize = usize::MAX;
        let (last, mut shared) = (self.rdds.len() - 1, Vec::new());
        // For each RDD, the task that reads each of its partitions.
        let own = HashMap::from_iter((0..self.rdds[last].node.partitions).zip(0..));
        let mut readers = BTreeMap::<usize, HashMap<usize, usize>>::from([(last, own)]);
        while let Some((position, tasks)) = readers.pop_last() {
            let rdd = &*self.rdds[position];
            for dependency in rdd.state.dependencies.iter().filter(|it| it.shuffle().is_none()) {
                let of_parent = readers.entry(self.position(dependency)).or_default();
                for (&partition, &task) in &tasks {
                    for read in dependency.parent_partitions(partition) {
                        let known = of_parent.entry(read).or_insert(task);
                        *known = if *known == task { task } else { SEVERAL };
                    }
                }
            }
            shared.extend(tasks.values().any(|&task| task == SEVERAL).then_some(rdd));
        }
        shared
    }
}

fn describe(
    digester: &mut ClosureDigester,
    rdd: &Snapshot,
    parents: Vec<(Arc<Described>, bool)>,
) -> Result<Arc<Described>> {
    let Digests { code, given, .. } = digests(digester, rdd)?;
    let (operator, cut) = match &rdd.state.contents {
        // One run stores it, and the next may load it.
        Contents::Files(files) if files.cut.is_none() => ("checkpoint", None),
        Contents::Files(files) => (rdd.node.site.operator(), files.cut.clone()),
        Contents::Closures | Contents::Unknown => (rdd.node.site.operator(), None),
    };
    let ingredient = Ingredient {
        operator: operator.to_owned(),
        parents: Vec::new(),
        partitions: rdd.node.partitions,
        code: hex(&code),
        values: hex(&given),
        files: files(rdd),
        site: rdd.node.site.to_string(),
    };
    Ok(Arc::new(Described { ingredient, cut, parents }))
}

fn digests(digester: &mut ClosureDigester, rdd: &Snapshot) -> Result<Digests> {
    let (mut digests, site, partitions) = (Digests::default(), &rdd.node.site, rdd.node.partitions);
    match &rdd.state.contents {
        Contents::Files(files) if files.cut.is_none() => return Ok(digests),
        Contents::Files(_) | Contents::Closures => {}
        Contents::Unknown => {
            let cause = format!("nothing tells whether {site} has the same records in another run");
            return Err(Error::invalid_input(cause).advice("store it with `checkpoint_as` first"));
        }
    }
    let mut add = |to: &mut _, f| digester.add(to, f, partitions).map_err(|it| it.context(site));
    add(&mut digests, &rdd.state.compute)?;
    for dependency in &*rdd.state.dependencies {
        let read: Vec<Vec<usize>> = match dependency.link {
            Link::OneToOne => Vec::new(),
            Link::Range { parent_start, start, length } => vec![vec![parent_start, start, length]],
            Link::Narrow(ref reads) => (0..partitions).map(&**reads).collect(),
            Link::Shuffle(ref shuffle) => add(&mut digests, &shuffle.write).map(|()| Vec::new())?,
        };
        digests.given.update(&rdd_codec::to_vec(&read)?);
    }
    Ok(digests)
}

fn files(rdd: &Snapshot) -> BTreeMap<String, String> {
    if let Contents::Files(files) = &rdd.state.contents { (files.list)() } else { BTreeMap::new() }
}

fn hex(hasher: &Hasher) -> String {
    hasher.finalize().to_hex()[..32].to_owned()
}

impl Recipe {
    fn ending_in(last: &Arc<Described>) -> Self {
        let (mut recipe, mut positions) = (Self::default(), HashMap::new());
        let mut path = vec![(last, Vec::new())];
        while let Some((rdd, parents)) = path.last_mut() {
            if let Some((parent, is_shuffled)) = rdd.parents.get(parents.len()) {
                match positions.get(&Arc::as_ptr(parent)) {
                    Some(&position) => parents.push((position, *is_shuffled)),
                    None => path.push((parent, Vec::new())),
                }
            } else if let Some((rdd, parents)) = path.pop() {
                positions.insert(Arc::as_ptr(rdd), recipe.ingredients.len());
                recipe.ingredients.push(Ingredient { parents, ..rdd.ingredient.clone() });
                recipe.cuts.extend(rdd.cut.clone());
            }
        }
        recipe
    }

    /// The first way in which this differs from an earlier run's ingredients, as a clause.
    pub fn difference(&self, earlier: &[Ingredient], is_same_executable: bool) -> Option<String> {
        let pairs = || self.ingredients.iter().zip(earlier);
        let is_alike = |(now, then): (&Ingredient, &Ingredient)| {
            (&now.operator, &now.parents) == (&then.operator, &then.parents)
        };
        // Before the operators, since a join may need a shuffle for some inputs and not for others.
        let is_source = |it: &&Ingredient| it.parents.is_empty();
        let sources =
            self.ingredients.iter().filter(is_source).zip(earlier.iter().filter(is_source));
        if let Some(file) = sources.filter(|pair| is_alike(*pair)).find_map(changed_file) {
            return Some(file);
        }
        if self.ingredients.len() != earlier.len() || !pairs().all(is_alike) {
            let at = pairs().take_while(|pair| is_alike(*pair)).count();
            let now = self.ingredients.get(at).map_or("none", |it| &it.site);
            let then = earlier.get(at).map_or("none", |it| &it.operator);
            return Some(format!(
                "the operators differ: number {} was {then}, and is {now}",
                at + 1
            ));
        }
        pairs().find_map(|(now, then)| {
            let site = &now.site;
            if now.partitions != then.partitions {
                let (then, now) = (then.partitions, now.partitions);
                Some(format!("the operators differ: {site} had {then} partitions, and has {now}"))
            } else if is_same_executable && now.code != then.code {
                Some(format!("the operators differ: {site} has another closure or type"))
            } else {
                (now.values != then.values)
                    .then(|| format!("a captured value or an argument of {site} differs"))
            }
        })
    }
}

fn changed_file((now, then): (&Ingredient, &Ingredient)) -> Option<String> {
    let (now, then) = (&now.files, &then.files);
    let file = now.keys().chain(then.keys()).find(|file| now.get(*file) != then.get(*file))?;
    let how = match (now.contains_key(file), then.contains_key(file)) {
        (true, true) => "has changed",
        (true, false) => "is new",
        _ => "is no longer read",
    };
    Some(format!("the input file {file} {how}"))
}
