//! The files of the log.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use delta_kernel::{
    FileMeta, FileSlice, KernelError, KernelResult, KernelResultIteratorStatic, StorageHandler,
};
use rdd_core::storage::{CheckpointStorage, Durability, ObjectInfo, Stores};
use rdd_core::{ErrorKind, Result};
use rdd_sync::Mutex;
use url::Url;

use crate::base::error::{for_kernel, ours};
use crate::base::location::unescaped;

/// How often to ask a store that fails whether a commit has been made.
const COMMIT_ATTEMPTS: usize = 3;
const COMMIT_NAME_BYTES: usize = "/00000000000000000000.json".len();

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Outcome {
    #[default]
    NotCommitted,
    Committed,
    /// The store failed, but may have taken the commit.
    Unknown,
}

/// Its clones share what they have listed and committed.
#[derive(Clone)]
pub(crate) struct Engine {
    pub stores: Stores,
    /// Saves a request for each file that is read after it was listed.
    listed: Arc<Mutex<HashMap<String, ObjectInfo>>>,
    outcome: Arc<Mutex<Outcome>>,
}

impl Engine {
    pub fn new(stores: &Stores) -> Self {
        Self { stores: stores.clone(), listed: Arc::default(), outcome: Arc::default() }
    }

    /// What came of the last commit that was tried.
    pub fn outcome(&self) -> Outcome {
        *self.outcome.lock()
    }

    fn store(&self, url: &Url) -> KernelResult<(Arc<dyn CheckpointStorage>, String)> {
        let url = unescaped(url);
        Ok((self.stores.get(&url).map_err(for_kernel)?, url))
    }

    pub(super) fn find(&self, url: &Url) -> KernelResult<(Arc<dyn CheckpointStorage>, ObjectInfo)> {
        let (store, url) = self.store(url)?;
        let listed = self.listed.lock().get(&url).cloned();
        let object = listed.map_or_else(|| store.head(&url), |object| Ok(Some(object)));
        Ok((store, object.map_err(for_kernel)?.ok_or(KernelError::FileNotFound(url))?))
    }

    /// Writes an object that may be large, and gives what `fill` does.
    pub(super) fn write<T>(
        &self,
        url: &Url,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> KernelResult<T>,
    ) -> KernelResult<T> {
        let (store, url) = self.store(url)?;
        self.listed.lock().remove(&url);
        let mut writer = store.create(&url).map_err(for_kernel)?;
        let result = fill(&mut writer)?;
        writer.commit(Durability::Machine).map(|()| result).map_err(for_kernel)
    }

    /// A request that failed may have had its effect, which the next one finds out.
    fn commit(&self, store: &dyn CheckpointStorage, url: &str, bytes: &[u8]) -> Result<bool> {
        let mut result = store.put_if_absent(url, bytes);
        if result
            .as_ref()
            .is_err_and(|e| e.kind() == ErrorKind::InvalidInput || e.is_access_denied())
        {
            return result;
        }
        for _ in 1..COMMIT_ATTEMPTS {
            result = result.or_else(|_| store.put_if_absent(url, bytes));
        }
        let result = result.or_else(|error| match store.get(url) {
            Ok(Some(found)) => Ok(found == bytes),
            _ => Err(error),
        });
        *self.outcome.lock() = match result {
            Ok(true) => Outcome::Committed,
            Ok(false) => Outcome::NotCommitted,
            Err(_) => Outcome::Unknown,
        };
        result
    }
}

impl StorageHandler for Engine {
    /// Leaves out the subfolders, since the kernel finds what is in them by name.
    fn list_from(&self, after: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let (store, start) = self.store(after)?;
        let folder = start.rsplit_once('/').map_or("", |(folder, _)| folder);
        let version =
            |url: &str| url.get(folder.len() + 1..)?.split('.').next()?.parse::<u64>().ok();
        let list = |last: u64| {
            let wanted = |url: &str| *url > *start && version(url).is_some_and(|it| it <= last);
            let mut objects = store.list(folder, &wanted).map_err(for_kernel)?.unwrap_or_default();
            objects.retain(|object| wanted(&object.url));
            objects.sort_unstable_by(|a, b| a.url.cmp(&b.url));
            KernelResult::<_>::Ok(objects)
        };
        let mut objects = list(u64::MAX)?;
        // A listing may have a commit that was made meanwhile, and lack the one before it.
        if let Some(last) = objects.last().and_then(|object| version(&object.url)) {
            let first = version(&start).or_else(|| version(&objects[0].url)).unwrap_or(0);
            let is_commit =
                |url: &str| url.len() == folder.len() + COMMIT_NAME_BYTES && url.ends_with(".json");
            if objects.iter().filter(|object| is_commit(&object.url)).count() as u64
                <= last.saturating_sub(first)
            {
                objects = list(last)?;
            }
        }
        let describe = |object: &ObjectInfo| {
            Ok(file_meta(after.join(&format!("./{}", &object.url[folder.len() + 1..]))?, object))
        };
        let files = Vec::from_iter(objects.iter().map(describe));
        self.listed.lock().extend(objects.into_iter().map(|object| (object.url.clone(), object)));
        Ok(Box::new(files.into_iter()))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        let engine = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| match range {
            Some(range) => {
                let (store, object) = engine.find(&url)?;
                store.read(&object, range).map_err(for_kernel)
            }
            None => {
                let (store, url) = engine.store(&url)?;
                store.get(&url).map_err(for_kernel)?.ok_or(KernelError::FileNotFound(url))
            }
        })))
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        Err(KernelError::unsupported("tables that a catalog manages are not supported"))
    }

    fn put(&self, url: &Url, bytes: Bytes, overwrite: bool) -> KernelResult<()> {
        if overwrite {
            return self.write(url, |file| Ok(file.write_all(&bytes)?));
        }
        let (store, url) = self.store(url)?;
        let is_created = self.commit(&*store, &url, &bytes).map_err(for_kernel)?;
        is_created.then_some(()).ok_or(KernelError::FileAlreadyExists(url))
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        Ok(file_meta(url.clone(), &self.find(url)?.1))
    }

    fn delete(&self, url: &Url) -> KernelResult<()> {
        let (store, url) = self.store(url)?;
        store.delete(&url).map_err(for_kernel)
    }
}

fn file_meta(url: Url, object: &ObjectInfo) -> FileMeta {
    let modified = object.modified.duration_since(UNIX_EPOCH).unwrap_or_default();
    FileMeta::new(url, modified.as_millis() as i64, object.size)
}

/// Names the file that is damaged. A store's errors do so already.
pub(super) fn in_file(error: KernelError, url: &Url) -> KernelError {
    let (error, url) = (ours(error), unescaped(url));
    for_kernel(if error.to_string().contains(&url) { error } else { error.context(url) })
}
