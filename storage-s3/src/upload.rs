//! Writes an object: in one request if it is small, and else in parts.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use object_store::aws::AmazonS3;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, ObjectStoreExt, PutPayload};
use rdd_core::storage::{Durability, ObjectWriter};
use rdd_core::{ErrorKind, Result};

use crate::bucket::Bucket;
use crate::runtime::Pending;

const PARTS_IN_FLIGHT: usize = 2;

/// S3 takes 10,000 parts, so they grow once an object has had half of those.
fn part_bytes(index: usize) -> usize {
    if index < 5_000 { 8 << 20 } else { 128 << 20 }
}

pub(crate) struct Upload {
    bucket: Arc<Bucket>,
    url: String,
    key: Path,
    buffer: Vec<u8>,
    size: u64,
    /// Set while the server holds parts, which it keeps until they are completed or aborted.
    id: Option<MultipartId>,
    sent: Vec<PartId>,
    sending: VecDeque<Pending<PartId>>,
}

impl Upload {
    pub(crate) fn new(bucket: Arc<Bucket>, url: &str) -> Result<Self> {
        Ok(Self {
            key: bucket.key(url)?,
            bucket,
            url: url.to_owned(),
            buffer: Vec::new(),
            size: 0,
            id: None,
            sent: Vec::new(),
            sending: VecDeque::new(),
        })
    }

    /// Starts `request` with the client, the key and a copy of `input`.
    fn start<I, T, F>(
        &self,
        client: &AmazonS3,
        input: I,
        request: fn(AmazonS3, Path, I) -> F,
    ) -> Pending<T>
    where
        I: Clone + Send + 'static,
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (client, key) = (client.clone(), self.key.clone());
        self.bucket
            .start("write", &self.url, move || request(client.clone(), key.clone(), input.clone()))
    }

    fn next_index(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn send_part(&mut self) -> Result<()> {
        let id = match &self.id {
            Some(id) => id.clone(),
            None => {
                let create = |s3: AmazonS3, key, ()| async move { s3.create_multipart(&key).await };
                self.start(&self.bucket.client, (), create).wait()?
            }
        };
        self.id = Some(id.clone());
        self.wait_for_parts(PARTS_IN_FLIGHT - 1)?;
        let part = (id, self.next_index(), PutPayload::from(mem::take(&mut self.buffer)));
        let sending =
            self.start(&self.bucket.upload_client, part, |s3, key, (id, index, data)| async move {
                s3.put_part(&key, &id, index, data).await
            });
        self.sending.push_back(sending);
        Ok(())
    }

    fn wait_for_parts(&mut self, still_sending: usize) -> Result<()> {
        while self.sending.len() > still_sending
            && let Some(part) = self.sending.pop_front()
        {
            self.sent.push(part.wait()?);
        }
        Ok(())
    }

    fn complete(&mut self, id: MultipartId) -> Result<()> {
        self.send_part()?;
        self.wait_for_parts(0)?;
        let parts = (id, self.sent.clone());
        let completing =
            self.start(&self.bucket.upload_client, parts, |s3, key, (id, parts)| async move {
                s3.complete_multipart(&key, &id, parts).await
            });
        match completing.wait() {
            // If the answer to a first try was lost, the second finds the upload gone.
            Err(error) if error.kind() != ErrorKind::NotFound || !self.has_arrived()? => {
                return Err(error);
            }
            _ => self.id = None,
        }
        Ok(())
    }

    fn has_arrived(&self) -> Result<bool> {
        Ok(self.bucket.head(&self.url)?.is_some_and(|object| object.size == self.size))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == part_bytes(self.next_index()) && !bytes.is_empty() {
            self.send_part()?;
            self.buffer.reserve_exact(part_bytes(self.next_index()));
        }
        let count = bytes.len().min(part_bytes(self.next_index()) - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        self.size += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ObjectWriter for Upload {
    fn commit(mut self: Box<Self>, _: Durability) -> Result<()> {
        if let Some(id) = self.id.clone() {
            return self.complete(id);
        }
        // Markers and manifests are small, and should not wait long for a silent server.
        let is_small = self.size < 1 << 20;
        let data = PutPayload::from(mem::take(&mut self.buffer));
        let client = if is_small { &self.bucket.client } else { &self.bucket.upload_client };
        self.start(client, data, |s3, key, data| async move { s3.put(&key, data).await.map(drop) })
            .wait()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        // A part that arrived after the abort would be kept.
        self.sending.drain(..).for_each(|part| drop(part.wait()));
        let abort = |s3: AmazonS3, key, id| async move { s3.abort_multipart(&key, &id).await };
        let _ = self.start(&self.bucket.client, id, abort).wait();
    }
}
