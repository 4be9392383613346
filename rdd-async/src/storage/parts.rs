//! An upload in parts to a store of the `object_store` crate.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt};
use rdd_core::storage::Durability;
use rdd_core::{Error, ErrorKind, Result};
use rdd_sync::Mutex;

use super::AsyncUpload;

/// Words a client's error for the user.
pub(super) type Explain = Box<dyn Fn(object_store::Error) -> Error + Send + Sync>;

enum Multipart {
    /// Only this value can complete the upload.
    Private(Box<dyn MultipartUpload>),
    /// Any process can, given its id and those of the parts that have arrived.
    Open { uploads: Arc<dyn MultipartStore>, id: String, arrived: Arc<Mutex<Arrived>> },
}

type Arrived = BTreeMap<usize, String>;

/// What completes an open upload. Its text, which manifests store, has one id on each line.
pub(super) struct Ticket {
    pub upload: String,
    parts: Vec<String>,
}

impl Ticket {
    fn new(upload: &str, arrived: &Mutex<Arrived>) -> Self {
        Self { upload: upload.to_owned(), parts: arrived.lock().values().cloned().collect() }
    }

    pub(super) fn parse(text: &str) -> Self {
        let mut ids = text.split('\n').map(str::to_owned);
        Self { upload: ids.next().unwrap_or_default(), parts: ids.collect() }
    }

    fn text(self) -> String {
        [vec![self.upload], self.parts].concat().join("\n")
    }

    pub(super) async fn complete(
        self,
        uploads: &dyn MultipartStore,
        key: &Path,
    ) -> object_store::Result<()> {
        let parts = self.parts.into_iter().map(|content_id| PartId { content_id }).collect();
        uploads.complete_multipart(key, &self.upload, parts).await.map(drop)
    }
}

pub(super) struct Upload {
    parts: Multipart,
    client: Arc<dyn ObjectStore>,
    key: Path,
    count: usize,
    size: u64,
    failed: Arc<Explain>,
}

impl Upload {
    /// With `uploads`, which is the same client, another process can complete it.
    pub(super) async fn start(
        client: Arc<dyn ObjectStore>,
        uploads: Option<Arc<dyn MultipartStore>>,
        key: Path,
        failed: Explain,
    ) -> Result<Self> {
        let parts = match uploads {
            Some(uploads) => {
                let id = uploads.create_multipart(&key).await.map_err(&failed)?;
                Multipart::Open { uploads, id, arrived: Arc::default() }
            }
            None => Multipart::Private(client.put_multipart(&key).await.map_err(&failed)?),
        };
        Ok(Self { parts, client, key, count: 0, size: 0, failed: failed.into() })
    }
}

#[async_trait]
impl AsyncUpload for Upload {
    fn put_part(&mut self, bytes: Bytes) -> BoxFuture<'static, Result<()>> {
        let (index, key, failed) = (self.count, self.key.clone(), self.failed.clone());
        self.count += 1;
        self.size += bytes.len() as u64;
        let sent = match &mut self.parts {
            Multipart::Private(upload) => upload.put_part(bytes.into()),
            Multipart::Open { uploads, id, arrived } => {
                let (uploads, id, arrived) = (uploads.clone(), id.clone(), arrived.clone());
                Box::pin(async move {
                    let part = uploads.put_part(&key, &id, index, bytes.into()).await?;
                    arrived.lock().insert(index, part.content_id);
                    Ok(())
                })
            }
        };
        sent.map_err(move |error| failed(error)).boxed()
    }

    async fn complete(&mut self, _: Durability) -> Result<()> {
        let completed = match &mut self.parts {
            Multipart::Private(upload) => upload.complete().await.map(drop),
            Multipart::Open { uploads, id, arrived } => {
                Ticket::new(id, arrived).complete(&**uploads, &self.key).await
            }
        };
        let Err(error) = completed.map_err(&*self.failed) else { return Ok(()) };
        // If the answer to a first try was lost, the second finds the upload gone.
        let has_arrived = error.kind() == ErrorKind::NotFound
            && self.client.head(&self.key).await.is_ok_and(|meta| meta.size == self.size);
        if has_arrived { Ok(()) } else { Err(error) }
    }

    async fn hold(&mut self) -> Result<String> {
        match &self.parts {
            Multipart::Private(_) => {
                Err(Error::invalid_input("this store cannot hold an object back"))
            }
            Multipart::Open { id, arrived, .. } => Ok(Ticket::new(id, arrived).text()),
        }
    }

    async fn abort(&mut self) -> Result<()> {
        match &mut self.parts {
            Multipart::Private(upload) => upload.abort().await,
            Multipart::Open { uploads, id, .. } => uploads.abort_multipart(&self.key, id).await,
        }
        .map_err(&*self.failed)
    }
}
