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

/// The same for all parts, since some stores take no others.
const PART_BYTES: usize = 8 << 20;
/// Beside the one in the making.
const PARTS_ON_THEIR_WAY: usize = 2;

pub(super) struct Upload<S> {
    store: Blocking<S>,
    url: String,
    buffer: Vec<u8>,
    /// Set while the store holds parts, which it keeps until they are completed or aborted.
    upload: Option<Hosted<Box<dyn AsyncUpload>>>,
    parts: usize,
    sending: VecDeque<Pending<()>>,
    /// Once a part is missing, the object must not be published.
    health: Result<()>,
}

impl<S: AsyncStorage> Upload<S> {
    pub(super) fn new(store: Blocking<S>, url: &str) -> Self {
        let (url, buffer, sending) = (url.to_owned(), Vec::new(), VecDeque::new());
        Self { store, url, buffer, upload: None, parts: 0, sending, health: Ok(()) }
    }

    fn upload(&mut self) -> Result<&mut Hosted<Box<dyn AsyncUpload>>> {
        Ok(match &mut self.upload {
            Some(upload) => upload,
            none => {
                let url = self.url.clone();
                let upload = self.store.wait(|store| async move { store.start_upload(&url).await });
                none.insert(self.store.runtime()?.host(upload?))
            }
        })
    }

    /// Sends the buffer, and waits until only `left` parts are on their way.
    fn send_part(&mut self, left: usize) -> Result<()> {
        if self.parts == self.store.backend.max_parts() {
            let error = Error::invalid_input(format!("{} is too large for its store", self.url));
            return Err(error.advice("save the data in more partitions"));
        }
        let part = Bytes::from(mem::take(&mut self.buffer));
        let upload = self.upload()?;
        let request = upload.with(|upload| future::ready(upload.put_part(part)).boxed())?;
        let request = upload.runtime().start(request);
        self.sending.push_back(request);
        self.parts += 1;
        while self.sending.len() > left
            && let Some(part) = self.sending.pop_front()
        {
            part.wait()?;
        }
        Ok(())
    }
}

impl<S: AsyncStorage> Write for Upload<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.health.is_ok() && self.buffer.len() == PART_BYTES && !bytes.is_empty() {
            self.health = self.send_part(PARTS_ON_THEIR_WAY);
            self.buffer.reserve_exact(PART_BYTES);
        }
        self.health.clone()?;
        let count = bytes.len().min(PART_BYTES - self.buffer.len());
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
            self.send_part(0)?;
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

    fn hold(mut self: Box<Self>) -> Result<String> {
        self.health.clone()?;
        if !self.buffer.is_empty() {
            self.send_part(0)?;
        }
        let ticket = self.upload()?.with(|upload| upload.hold())??;
        self.upload = None;
        Ok(ticket)
    }
}

impl<S> Drop for Upload<S> {
    fn drop(&mut self) {
        // A part that arrived after the abort would be kept.
        self.sending.drain(..).for_each(|part| drop(part.wait()));
        if let Some(upload) = &mut self.upload {
            let _ = upload.with(|upload| upload.abort());
        }
    }
}
