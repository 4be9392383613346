//! What a save asks of its folder, and the checks that it passes before its job and at its commit.

use std::sync::Arc;

use rdd_core::storage::Listing;
use rdd_core::{Error, ErrorKind, Result};

use super::{Committed, Write, refuse_foreign};
use crate::base::url;
use crate::tables::layout::FileLayout;
use crate::tables::log::{Log, Version, outer_folders};
use crate::tables::manifest::Part;
use crate::tables::names::{self, Marker};
use crate::tables::survey::ScopeSurvey;
use crate::tables::{Readings, Scope, holds_data, lakes};

/// A save, apart from its files.
pub(crate) struct Change<'a> {
    /// Whether the folder must hold no data.
    pub is_first: bool,
    /// Whether its files will be the only data, so that they need not fit the others.
    pub is_whole: bool,
    pub layout: FileLayout<'a>,
    /// The key under which it is to take effect only once.
    pub once: Option<&'a str>,
    /// What its job has listed.
    pub readings: Vec<Arc<Readings>>,
}

impl Write<'_> {
    /// Makes the checks that need none of the files. `false` if the change has been made before.
    pub(crate) fn admit(&self, change: &Change) -> Result<bool> {
        let Self { store, folder, .. } = *self;
        if self.is_done(change)? {
            return Ok(false);
        } else if change.is_whole {
            let top = self.top_level()?;
            if change.is_first {
                self.check_empty(&self.base, &top)?;
            }
            let files = top.objects.iter().map(|object| &*object.url);
            lakes::refuse_to_change(
                store,
                folder,
                files.chain(top.folders.iter().map(|it| &**it)),
            )?;
        } else if change.layout.hashes().0 != self.base.format {
            let log = Log::list(store, folder)?;
            refuse_foreign(store, &log)?;
            change.layout.check(store, &log)?;
        }
        Ok(true)
    }

    /// Makes `parts` data in the place of `scope`, or else aborts. `None` if the change has been
    /// made before.
    pub(crate) fn commit(
        &self,
        change: &Change,
        parts: &[Part],
        scope: Scope,
    ) -> Result<Option<Committed>> {
        let Self { store, folder, .. } = *self;
        let (mut scope, mut survey) = (Some(scope), None);
        let (layout, mut fitting) = (&change.layout, vec![change.layout.hashes()]);
        self.commit_proposal(&mut |log, rivals| {
            if self.is_done(change)? {
                return Ok(None);
            } else if change.is_first {
                self.check_empty(&log.version, &self.top_level()?)?;
            }
            // A table with the same hashes has been found to fit before, so most appends list nothing.
            let table = (log.version.format.clone(), log.version.columns.clone());
            if !change.is_whole && !parts.is_empty() && !fitting.contains(&table) {
                layout.check(store, log)?;
                // Without hashes, a later look may be at a table that has changed.
                fitting.extend(Some(table).filter(|(format, _)| !format.is_empty()));
            }
            if let Some(scope) = scope.take() {
                survey = Some(ScopeSurvey::make(store, folder, scope)?);
            }
            let Some(survey) = &mut survey else { return Ok(None) };
            rivals.iter().for_each(|rival| survey.follow(rival));
            survey.check(folder, &change.readings)?;
            let mut manifest = survey.manifest(&self.id, parts);
            let removes = change.is_whole || manifest.removed().next().is_some();
            let layout = Some(layout).filter(|_| change.is_whole || !parts.is_empty());
            manifest.result = self.next_version(&log.version, removes, layout);
            manifest.once = change.once.map(names::once);
            Ok(Some(manifest))
        })
    }

    /// `layout` is what the commit's files are like, if it has any to go by.
    pub(super) fn next_version(
        &self,
        old: &Version,
        removes: bool,
        layout: Option<&FileLayout>,
    ) -> Version {
        if old.number == 0 {
            return Version::first();
        }
        let mut next = Version { number: old.number + 1, ..old.clone() };
        if removes {
            next.last_removal = next.number;
        }
        if next.epoch.is_empty() {
            next.epoch = self.id[..8].to_owned();
        }
        if let Some(layout) = layout {
            (next.format, next.columns) = layout.hashes();
        }
        next
    }

    fn is_done(&self, change: &Change) -> Result<bool> {
        let Some(key) = change.once else { return Ok(false) };
        Ok(self.store.head(&url::join(self.folder, &names::once(key)))?.is_some())
    }

    fn top_level(&self) -> Result<Listing> {
        Ok(self.store.list_level(self.folder, "")?.unwrap_or_default())
    }

    /// `top` was listed after the log had shown `version`.
    fn check_empty(&self, version: &Version, top: &Listing) -> Result<()> {
        // This spares a new folder a reader's five listings. A commit that `top` has missed takes
        // the number that this write tries, which then checks again.
        let is_of_a_write = |url: &String| {
            matches!(Marker::of(url), Some((Marker::Started | Marker::Watch | Marker::Staging, _)))
        };
        let is_new = version.number == 0
            && outer_folders(self.folder).next().is_none()
            && top.unreadable.is_empty()
            && top.objects.iter().map(|object| &object.url).chain(&top.folders).all(is_of_a_write);
        if is_new || !holds_data(self.store, self.folder)? {
            return Ok(());
        }
        let message = format!("{} already exists and holds data", self.folder);
        Err(Error::new(ErrorKind::AlreadyExists, message).advice(
            "choose another folder, or replace it with `SaveOptions::default().overwrite(true)`",
        ))
    }
}
