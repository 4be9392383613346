//! Commits a write that adds to a folder, or replaces some of its partitions.
//!
//! Its manifest names each file that it adds or removes. No name is used twice, so writes can be
//! completed in any order. One that replaces a partition removes all that others have put there,
//! whether they have committed it or not.
//!
//! A writer first shows its manifest as a *claim*, which readers ignore. It commits if, after that,
//! no other manifest removes its files, all of them exist, and its partitions hold nothing that it
//! has overlooked. Of two writers that remove each other's files, at least one sees the other. So
//! those that succeed take effect as if one came after the other, and a dead one holds nobody up.

use std::collections::BTreeSet;

use rdd_core::Result;
use rdd_core::storage::Listing;

use super::OpenWrite;
use super::abort::{abort, clear_debris};
use super::completion::{complete, complete_pending};
use super::partitions::Partitions;
use crate::output::attempt::Written;
use crate::output::plan::{Mode, durability};
use crate::tables::manifest::Manifest;
use crate::tables::names::{Marker, Origin};
use crate::tables::underscored;

/// How often a claim is made anew because others keep adding files to its partitions.
const MAX_CLAIMS: usize = 10;

pub(super) fn commit(write: &OpenWrite, written: Written) -> Result<()> {
    let OpenWrite { store, plan, .. } = *write;
    let claim = Claim::make(write, written).inspect_err(|_| write.abort())?;
    // Others may act on the marker at once, so it is never taken back.
    let marker = plan.marker(Marker::Committed);
    store.put(&marker, &claim.manifest.encode()?, durability(plan.had_data)).map_err(|error| {
        error.advice(format_args!("read {} to learn whether the commit arrived", plan.folder))
    })?;
    claim.finish(write).map_err(|error| write.untidy(error))
}

/// A claim that has passed its checks.
struct Claim {
    manifest: Manifest,
    /// The markers and the other claims that it was checked against.
    markers: Listing,
    rivals: Vec<Manifest>,
}

impl Claim {
    fn make(write: &OpenWrite, written: Written) -> Result<Self> {
        let OpenWrite { store, plan, .. } = *write;
        let markers = underscored(store, &plan.folder)?.objects;
        complete_pending(store, &plan.folder, &markers, |other| !other.is_whole())?;

        let partitions = Partitions::new(plan, &written);
        let replaces = plan.mode == Mode::OverwritePartitions;
        let mut removes = if replaces { partitions.survey(store)?.others } else { BTreeSet::new() };
        for _ in 0..MAX_CLAIMS {
            let parts = written.parts.clone();
            let manifest =
                Manifest::new(plan.id.clone(), plan.had_data, parts, Some(removes.clone()));
            store.put(&plan.marker(Marker::Claimed), &manifest.encode()?, durability(false))?;
            let claim = Self::check_rivals(write, manifest)?;
            let mut survey = partitions.survey(store)?;
            if !written.parts.iter().all(|part| survey.own.contains(&part.name)) {
                break;
            } else if !replaces || survey.others.is_subset(&removes) {
                plan.check_open(store)?;
                claim.abort_losers(write)?;
                return Ok(claim);
            }
            removes.append(&mut survey.others);
        }
        Err(write.disturbed())
    }

    fn check_rivals(write: &OpenWrite, manifest: Manifest) -> Result<Self> {
        let OpenWrite { store, plan, .. } = *write;
        let markers = underscored(store, &plan.folder)?;
        let mut rivals = Vec::new();
        for kind in [Marker::Claimed, Marker::Committed] {
            for id in kind.keys(&markers.objects).filter(|id| *id != plan.id) {
                let Some(rival) = Manifest::load(store, &kind.url(&plan.folder, id))? else {
                    continue;
                };
                if rival.is_whole()
                    || losers(&rival).contains(&*plan.id)
                    || manifest.parts.iter().any(|part| rival.removes_file(&part.name))
                {
                    return Err(write.disturbed());
                }
                rivals.extend((kind == Marker::Claimed).then_some(rival));
            }
        }
        Ok(Self { manifest, markers, rivals })
    }

    /// Ends the writes that lose files to this one and have made no claim, as they can no longer
    /// pass the checks. That is also how running a killed job again removes what it left.
    fn abort_losers(&self, write: &OpenWrite) -> Result<()> {
        let OpenWrite { store, plan, .. } = *write;
        let losers = losers(&self.manifest);
        let mut doomed = Vec::new();
        for id in Marker::Started.keys(&self.markers.objects).filter(|id| losers.contains(id)) {
            // In this order, since a write that succeeds gives up its claim last.
            if store.head(&Marker::Claimed.url(&plan.folder, id))?.is_none()
                && store.head(&Marker::Started.url(&plan.folder, id))?.is_some()
                && store.head(&Marker::Committed.url(&plan.folder, id))?.is_none()
            {
                doomed.push(id);
            }
        }
        abort(store, &plan.folder, &doomed)
    }

    fn finish(&self, write: &OpenWrite) -> Result<()> {
        let OpenWrite { store, plan, .. } = *write;
        complete(store, &plan.folder, &self.manifest)?;
        // It no longer matters whether these commit.
        let superseded = self.rivals.iter().filter(|rival| {
            !rival.parts.is_empty()
                && rival.parts.iter().all(|part| self.manifest.removes_file(&part.name))
        });
        abort(store, &plan.folder, &Vec::from_iter(superseded.map(|rival| &*rival.id)))?;
        clear_debris(store, &plan.folder, &self.markers)
    }
}

/// The ids of the writes whose files a manifest removes.
fn losers(manifest: &Manifest) -> BTreeSet<&str> {
    manifest.removed().filter_map(Origin::of).map(|origin| origin.id).collect()
}
