//! A store as a user would write one, from public items only.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Barrier};

use rdd::prelude::*;
use rdd::storage::{
    CheckpointStorage, Durability, LocalStorage, ObjectInfo, ObjectWriter, conformance,
};
use rdd::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::common::threads;
use crate::files::{Files, assert_every_format_round_trips, assert_fails};

const SCHEME: &str = "vault://";

type Watcher = Arc<dyn Fn(&str) + Send + Sync>;

/// Keeps `vault://NAME` in a local folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Vault {
    root: String,
    pub renames: bool,
    /// If set, how many more changes succeed. After that it is as if the process had been killed.
    #[serde(skip)]
    pub changes_left: Option<Arc<AtomicI64>>,
    /// If set, a part file waits here twice before it is published.
    #[serde(skip)]
    pub gate: Option<Arc<Barrier>>,
    /// If set, it is called with the URL of each request.
    #[serde(skip)]
    pub watcher: Option<Watcher>,
}

impl Vault {
    pub fn new(files: &Files) -> Self {
        Self::at(files.path("").display().to_string())
    }

    /// `root` ends with a slash.
    pub fn at(root: String) -> Self {
        Self { root, renames: false, changes_left: None, gate: None, watcher: None }
    }

    pub fn context(&self, master: &str) -> Context {
        Context::builder().master(master).storage(SCHEME, self.clone()).build().unwrap()
    }

    fn path(&self, url: &str) -> String {
        if let Some(watcher) = &self.watcher {
            watcher(url);
        }
        url.replacen(SCHEME, &self.root, 1)
    }

    fn outside(&self, mut object: ObjectInfo) -> ObjectInfo {
        object.url = object.url.replacen(&self.root, SCHEME, 1);
        object
    }

    fn change(&self) -> Result<LocalStorage> {
        match &self.changes_left {
            Some(left) if left.fetch_sub(1, Ordering::SeqCst) <= 0 => Err(Error::other("killed")),
            _ => Ok(LocalStorage::new()),
        }
    }
}

impl CheckpointStorage for Vault {
    fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        Ok(LocalStorage::new().head(&self.path(url))?.map(|object| self.outside(object)))
    }

    fn list(&self, folder: &str, _: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>> {
        let objects = LocalStorage::new().list(&self.path(folder), &|_| true)?.unwrap_or_default();
        let objects: Vec<_> = objects.into_iter().map(|object| self.outside(object)).collect();
        Ok(Some(objects).filter(|objects| !objects.is_empty()))
    }

    fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let mut inside = object.clone();
        inside.url = self.path(&object.url);
        LocalStorage::new().open(&inside, range).map_err(|error| error.context(&object.url))
    }

    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>> {
        let mut vault = self.clone();
        vault.gate = vault.gate.filter(|_| url.contains("/part-"));
        Ok(Box::new(VaultWriter { vault, path: self.path(url), bytes: Vec::new() }))
    }

    fn put_if_absent(&self, url: &str, bytes: &[u8]) -> Result<bool> {
        self.change()?.put_if_absent(&self.path(url), bytes)
    }

    fn delete(&self, url: &str) -> Result<()> {
        self.change()?.delete(&self.path(url))
    }

    fn delete_empty_folder(&self, folder: &str) -> Result<()> {
        LocalStorage::new().delete_empty_folder(&folder.replacen(SCHEME, &self.root, 1))
    }

    fn can_rename(&self) -> bool {
        self.renames
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let to = self.path(to);
        let from = from.replacen(SCHEME, &self.root, 1);
        // Its folders exist only through their objects.
        if std::fs::exists(&from)? {
            std::fs::create_dir_all(std::path::Path::new(&to).parent().unwrap())?;
        }
        self.change()?.rename(&from, &to)
    }
}

/// Like a request to an object store, it leaves no trace before it is committed.
struct VaultWriter {
    vault: Vault,
    path: String,
    bytes: Vec<u8>,
}

impl Write for VaultWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl ObjectWriter for VaultWriter {
    fn commit(self: Box<Self>, _: Durability) -> Result<()> {
        if let Some(gate) = &self.vault.gate {
            gate.wait();
            gate.wait();
        }
        self.vault.change()?.put(&self.path, &self.bytes, Durability::Process)
    }
}

#[test]
fn the_local_store_conforms() {
    let files = Files::new();
    conformance::check(&LocalStorage::new(), files.path("suite").to_str().unwrap()).unwrap();
}

#[test]
fn a_users_store_conforms_and_serves_every_format() {
    let files = Files::new();
    let vault = Vault::new(&files);
    conformance::check(&vault, "vault://suite").unwrap();
    assert_every_format_round_trips(&vault.context("local[2]"), "vault://all");
}

#[test]
fn a_store_under_a_file_url_serves_the_paths_below_it() {
    let files = Files::new();
    let mut frozen = Vault::new(&files);
    frozen.changes_left = Some(Arc::new(0.into()));
    let prefix = format!("file://{}/", files.path("frozen").display());
    let ctx = threads().storage(&prefix, frozen).build().unwrap();
    assert_fails(ctx.range(0..1, 1).save_as_text_file(format!("{prefix}out")), &["killed"]);
    assert_fails(ctx.range(0..1, 1).save_as_text_file(files.path("frozen/out")), &["killed"]);
    ctx.range(0..1, 1).save_as_text_file(files.path("other")).unwrap();
}

#[test]
fn the_suite_catches_a_store_that_breaks_a_promise() {
    /// Writes in place, so that readers see an object before it is committed.
    #[derive(Serialize, Deserialize)]
    struct Hasty(LocalStorage);

    impl CheckpointStorage for Hasty {
        fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
            self.0.head(url)
        }
        fn list(
            &self,
            url: &str,
            wanted: &dyn Fn(&str) -> bool,
        ) -> Result<Option<Vec<ObjectInfo>>> {
            self.0.list(url, wanted)
        }
        fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
            self.0.open(object, range)
        }
        fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>> {
            self.0.put(url, b"", Durability::Process)?;
            self.0.create(url)
        }
        fn delete(&self, url: &str) -> Result<()> {
            self.0.delete(url)
        }
    }
    let files = Files::new();
    let result =
        conformance::check(&Hasty(LocalStorage::new()), files.path("suite").to_str().unwrap());
    assert_fails(result, &["a dropped writer must leave nothing"]);
}
