//! Gives a divided partition the one file that a whole one has.
//!
//! The task for each portion writes a *fragment* to the staging folder: a file of the format, but
//! not compressed as a whole. A second round puts the fragments of each partition together.

use std::io;
use std::ops::Range;

use rdd_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, Written};
use super::compress;
use crate::base::parallel;
use crate::input::{RangedReader, explain_missing};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Fragment {
    pub partition: usize,
    pub url: String,
    pub size: u64,
    /// Its bytes without those that start and end any file.
    pub body: Range<u64>,
}

/// The fragments of each task of the second round, given what each of the first has reported.
pub(super) fn plan(reports: &[Written]) -> Vec<Vec<Fragment>> {
    let all = Vec::from_iter(reports.iter().flat_map(|report| &report.fragments).cloned());
    all.chunk_by(|a, b| a.partition == b.partition).map(<[_]>::to_vec).collect()
}

impl Attempt<'_> {
    /// Says how many bytes start and end the file that was just written.
    pub(super) fn note_ends(&mut self, (head, tail): (u64, u64)) {
        if let Some(fragment) = self.written.fragments.last_mut() {
            fragment.body = head..fragment.size - tail;
        }
    }

    /// The fragments that it is to put together. It gets no records if there are any.
    pub(crate) fn open_fragments(
        &self,
    ) -> Result<impl Iterator<Item = Result<RangedReader>> + use<>> {
        let (task, store) = (self.task.clone(), &*self.store);
        // The size is not enough, since a store reads only what it has described itself.
        let objects =
            parallel::map(store, &self.later.fragments, |Fragment { url, size, .. }| {
                let missing =
                    || Error::new(ErrorKind::NotFound, format!("{url} is missing or cut"));
                let object = store.head(url)?.filter(|object| object.size == *size);
                object.ok_or_else(|| explain_missing(missing(), url, &task))
            })?;
        Ok(objects.into_iter().map(move |object| RangedReader::new(&task, object.into())))
    }

    pub(crate) fn joins_fragments(&self) -> bool {
        !self.later.fragments.is_empty()
    }

    /// For a format whose files are a start, records and an end.
    pub(super) fn join_bytes(&mut self) -> Result<()> {
        let (options, all) = (self.options(), &self.later.fragments);
        let mut readers = self.open_fragments()?;
        self.add_file("", &mut |file| {
            compress(options, file, |file| {
                for (at, (fragment, reader)) in all.iter().zip(&mut readers).enumerate() {
                    let start = if at == 0 { 0 } else { fragment.body.start };
                    let end = if at + 1 == all.len() { fragment.size } else { fragment.body.end };
                    if start < end {
                        io::copy(&mut reader?.open(start..end)?, file)?;
                    }
                }
                Ok(())
            })
        })
    }
}
