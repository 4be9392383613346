//! `resumable`: a named checkpoint whose generation may be filled by several runs of a program.
//!
//! The first run stores a [`Plan`], which keeps the generation from being swept. A later run that
//! has the same recipe takes the plan over and adds what is missing (`progress`). The manifest is
//! written last, as for any checkpoint, and the plan stays beside it for later runs to compare with.

mod presence;
mod progress;

use rdd_core::plumbing::{
    Recipe, executable_id, partitioned_as_stored, partitioner_token, recipe_of, with_provenance_of,
};
use rdd_core::{CallSite, Data, Dependency, Error, Rdd, Result};

use super::generation::Generation;
use super::home::Home;
use super::manifest::Manifest;
use super::plan::Plan;
use crate::base::unique_id;
use crate::rows::shape::Shape;
use presence::Presence;
use progress::{RunProgress, lost_name};

/// How [`resumable_with`](crate::Checkpointing::resumable_with) treats the work of earlier runs.
///
/// ```
/// assert!(rdd::ResumeOptions::default().accept_new_code(true).accept_new_code);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResumeOptions {
    /// Keep what another executable has stored, as after a fix to a closure. You vouch that those
    /// records are still right. All else must be the same as before. Off by default.
    pub accept_new_code: bool,
}

impl ResumeOptions {
    /// Sets [`accept_new_code`](#structfield.accept_new_code).
    #[must_use]
    pub fn accept_new_code(mut self, accept_new_code: bool) -> Self {
        self.accept_new_code = accept_new_code;
        self
    }
}

pub(super) fn resume<T: Data>(
    rdd: &Rdd<T>,
    site: CallSite,
    name: &str,
    options: ResumeOptions,
) -> Result<Rdd<T>> {
    let driver = rdd.context();
    let (home, recipe) = (Home::named(driver, name)?, recipe_of(rdd)?);
    let mut run = Resumption::new(home, recipe, Shape::plain::<T>().to_string(), options)?;
    // An RDD of one's own gets its input in a fixed order. Without that, the shuffles upstream
    // would depend on the memory of the run.
    let ordered =
        driver.define_fn(site.clone(), rdd.num_partitions(), |it| it.parent::<T>(0, it.index()));
    let ordered = ordered.reading([Dependency::one_to_one(rdd)]).build();
    let (generation, manifest) = loop {
        let mut generation = match run.start()? {
            Start::Complete(generation, manifest) => break (generation, manifest),
            Start::Claimed(generation) => generation,
        };
        driver.job(site.clone(), |job| {
            let progress = RunProgress { home: &run.home, plan: &run.plan };
            generation.take_files::<T>(job, &site, progress.complete(job, &ordered)?).map(drop)
        })?;
        if let Some(manifest) = run.commit(&generation, partitioner_token(rdd))? {
            break (generation, manifest);
        }
    };
    // The checkpoint stands even if the receipts cannot be deleted.
    let _ = run.home.sweep();
    // A sort's bounds are not at hand when nothing is computed, and all runs are to give one RDD.
    let token = manifest.hashed_by.unwrap_or_default();
    Ok(with_provenance_of(
        partitioned_as_stored(generation.into_rdd(driver, site), &token).build(),
        rdd,
    ))
}

/// One call of `resumable`.
struct Resumption {
    home: Home,
    recipe: Recipe,
    plan: Plan,
    options: ResumeOptions,
    _presence: Option<Presence>,
}

enum Start {
    Complete(Generation, Manifest),
    /// It is this run's turn to fill the generation.
    Claimed(Generation),
}

impl Resumption {
    fn new(
        home: Home,
        recipe: Recipe,
        record_type: String,
        options: ResumeOptions,
    ) -> Result<Self> {
        let plan = Plan {
            number: 0,
            run: unique_id::new()?,
            generation: String::new(),
            executable: executable_id()?.iter().map(|byte| format!("{byte:02x}")).collect(),
            record_type,
            ingredients: recipe.ingredients.clone(),
        };
        Ok(Self { _presence: Presence::show(&plan.run), home, recipe, plan, options })
    }

    /// Goes round again only if another program has changed the checkpoint meanwhile.
    fn start(&mut self) -> Result<Start> {
        loop {
            // In this order, since a plan is stored before its manifest.
            let (stored, earlier) = (Generation::load(&self.home)?, Plan::latest(&self.home)?);
            (self.plan.number, self.plan.generation) = match &earlier {
                Some(earlier) => (earlier.number.saturating_add(1), earlier.generation.clone()),
                None => (0, unique_id::new()?),
            };
            if stored.as_ref().is_some_and(|(stored, _)| stored.id != self.plan.generation) {
                return Err(self.refusal(
                    "nothing tells what it was made from, as `checkpoint_as` has stored it",
                ));
            }
            earlier.iter().try_for_each(|earlier| self.compare(earlier))?;
            if let Some((generation, manifest)) = stored {
                if earlier.is_some_and(|earlier| earlier.executable != self.plan.executable) {
                    self.plan.claim(&self.home)?;
                }
                return Ok(Start::Complete(generation, manifest));
            }
            match earlier {
                Some(Plan { run, .. }) if run != self.plan.run && Presence::is_shown(&run) => {
                    let name = self.home.name();
                    let problem = format!("another job is still computing the checkpoint {name:?}");
                    return Err(Error::other(problem).advice("let it finish, or stop it"));
                }
                Some(_) => {}
                None => self.home.keep_cuts(&self.recipe.cuts)?,
            }
            let generation = Generation::begin(&self.home, self.plan.generation.clone())?;
            if self.plan.claim(&self.home)? && self.home.manifest_object()?.is_none() {
                return Ok(Start::Claimed(generation));
            }
        }
    }

    fn compare(&self, earlier: &Plan) -> Result<()> {
        let is_same_executable = earlier.executable == self.plan.executable;
        let (then, now) = (&earlier.record_type, &self.plan.record_type);
        let difference = match then == now {
            true => self.recipe.difference(&earlier.ingredients, is_same_executable),
            false => Some(format!("the record type was {then}, and is {now}")),
        };
        match difference {
            Some(difference) => Err(self.refusal(&difference)),
            None if is_same_executable || self.options.accept_new_code => Ok(()),
            None => Err(self.refusal("another executable has stored it").advice(
                "or, if its records are still right, set `accept_new_code` with `resumable_with`",
            )),
        }
    }

    fn refusal(&self, cause: &str) -> Error {
        let name = self.home.name();
        Error::invalid_input(format!("cannot resume the checkpoint {name:?}: {cause}"))
            .advice("start afresh with `delete_checkpoint` or under another name")
    }

    /// `None` if the run that this one took over from has committed after all.
    fn commit(
        &self,
        generation: &Generation,
        hashed_by: Option<String>,
    ) -> Result<Option<Manifest>> {
        if !self.plan.is_latest(&self.home)? {
            return Err(lost_name().context(format_args!("storing {:?}", self.home.name())));
        }
        let manifest = Manifest {
            generation: generation.id.clone(),
            record_type: self.plan.record_type.clone(),
            hashed_by,
            files: generation.files.clone(),
        };
        Ok(self.home.commit_first(&manifest)?.then_some(manifest))
    }
}
