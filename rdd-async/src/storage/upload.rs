//! Writes an object: in one request if it is small, and else in parts.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::{future, mem};

use bytes::Bytes;
use futures_util::FutureExt;
use rdd_core::storage::{Durability, ObjectWriter};
use rdd_core::{Error, Result};

use super::{AsyncStorage, AsyncUpload};
use crate::Blocking;
use crate::runtime::{Hosted, Pending};

/// What the part in the making and those on their way hold together, unless one alone is larger.
const HELD_BYTES: usize = 24 << 20;

/// A store takes only so many parts, so they grow: first at the cost of overlap, and only for the
/// last fifth at that of memory. With 10,000 parts, the steps are at 39 and at 109 GiB.
fn part_bytes(index: usize, max_parts: usize) -> usize {
    if index < max_parts / 2 {
        return HELD_BYTES / 3;
    }
    HELD_BYTES + index.saturating_sub(max_parts - max_parts / 5) * (300 << 10)
}

pub(super) struct Upload<S> {
    store: Blocking<S>,
    url: String,
    buffer: Vec<u8>,
    /// Set while the store holds parts, which it keeps until they are completed or aborted.
    upload: Option<Hosted<Box<dyn AsyncUpload>>>,
    parts: usize,
    /// The parts that are on their way, with their sizes.
    sending: VecDeque<(usize, Pending<()>)>,
    /// Once a part is missing, the object must not be published.
    health: Result<()>,
}

impl<S: AsyncStorage> Upload<S> {
    pub(super) fn new(store: Blocking<S>, url: &str) -> Self {
        let (url, buffer, sending) = (url.to_owned(), Vec::new(), VecDeque::new());
        Self { store, url, buffer, upload: None, parts: 0, sending, health: Ok(()) }
    }

    fn part_bytes(&self) -> usize {
        part_bytes(self.parts, self.store.backend.max_parts())
    }

    /// Sends the buffer, and waits until `spare` bytes may be held besides what is on its way.
    fn send_part(&mut self, spare: impl Fn(&Self) -> usize) -> Result<()> {
        if self.parts == self.store.backend.max_parts() {
            let error = Error::invalid_input(format!("{} is too large for its store", self.url));
            return Err(error.advice("save the data in more partitions"));
        }
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => {
                let url = self.url.clone();
                let upload = self.store.wait(|store| async move { store.start_upload(&url).await });
                none.insert(self.store.runtime()?.host(upload?))
            }
        };
        let part = Bytes::from(mem::take(&mut self.buffer));
        let size = part.len();
        let request = upload.with(|upload| future::ready(upload.put_part(part)).boxed())?;
        self.sending.push_back((size, upload.runtime().start(request)));
        self.parts += 1;
        while self.sending.iter().map(|(size, _)| size).sum::<usize>() + spare(self) > HELD_BYTES
            && let Some((_, part)) = self.sending.pop_front()
        {
            part.wait()?;
        }
        Ok(())
    }
}

impl<S: AsyncStorage> Write for Upload<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.health.is_ok() && self.buffer.len() == self.part_bytes() && !bytes.is_empty() {
            self.health = self.send_part(Self::part_bytes);
            self.buffer.reserve_exact(self.part_bytes());
        }
        self.health.clone()?;
        let count = bytes.len().min(self.part_bytes() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<S: AsyncStorage> ObjectWriter for Upload<S> {
    fn commit(mut self: Box<Self>, durability: Durability) -> Result<()> {
        self.health.clone()?;
        if self.parts > 0 {
            self.send_part(|_| HELD_BYTES)?;
        }
        let Some(upload) = &mut self.upload else {
            let (url, bytes) = (mem::take(&mut self.url), mem::take(&mut self.buffer).into());
            return self
                .store
                .wait(|store| async move { store.put(&url, bytes, durability).await });
        };
        upload.with(move |upload| upload.complete(durability))??;
        self.upload = None;
        Ok(())
    }
}

impl<S> Drop for Upload<S> {
    fn drop(&mut self) {
        // A part that arrived after the abort would be kept.
        self.sending.drain(..).for_each(|(_, part)| drop(part.wait()));
        if let Some(upload) = &mut self.upload {
            let _ = upload.with(|upload| upload.abort());
        }
    }
}

#[test]
fn ten_thousand_parts_hold_what_the_manual_says() {
    let sizes = || (0..10_000).map(|index| part_bytes(index, 10_000) as u64);
    assert_eq!(sizes().take_while(|&size| size <= 24 << 20).sum::<u64>() >> 30, 109);
    assert_eq!(sizes().sum::<u64>() >> 30, 728);
    assert_eq!(sizes().max().map(|size| size >> 20), Some(609));
}
