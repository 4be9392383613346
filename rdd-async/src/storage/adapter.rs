//! The blocking calls of the engine, as requests to an async store.

use std::collections::HashSet;
use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use futures_util::future::try_join_all;
use rdd_core::plumbing::put_as_single_writer;
use rdd_core::storage::{CheckpointStorage, Lender, Listing, ObjectInfo, ObjectWriter};
use rdd_core::{Error, ErrorKind, Result};

use super::download::Download;
use super::upload::Upload;
use super::{AsyncStorage, REQUESTS_AT_ONCE};
use crate::Blocking;

const RIVALS: usize = 20;

impl<S: AsyncStorage> CheckpointStorage for Blocking<S> {
    fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        let url = url.to_owned();
        self.wait(|store| async move { store.head(&url).await })
    }

    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>> {
        let folder = folder.to_owned();
        let listing = self.wait(|store| async move { store.list(&folder).await })?;
        listing.map(|listing| without_markers(listing).into_objects(wanted)).transpose()
    }

    fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>> {
        let (folder, prefix) = (folder.to_owned(), prefix.to_owned());
        let listing = self.wait(|store| async move { store.list_level(&folder, &prefix).await })?;
        Ok(listing.map(without_markers))
    }

    fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        object.check_range(&range)?;
        Ok(Box::new(Download::new(self.clone(), object.clone(), range)))
    }

    fn read(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Bytes> {
        object.check_range(&range)?;
        Download::new(self.clone(), object.clone(), range).into_bytes()
    }

    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>> {
        Ok(Box::new(Upload::new(self.clone(), url)))
    }

    fn put_if_absent(&self, url: &str, bytes: &[u8]) -> Result<bool> {
        if self.has_single_writer() {
            return put_as_single_writer(self, url, bytes);
        }
        // A rival's request that is still under way makes this one fail, and may then fail itself.
        for _ in 0..RIVALS {
            let (key, copy) = (url.to_owned(), Bytes::copy_from_slice(bytes));
            if self.wait(|store| async move { store.put_if_absent(&key, copy).await })? {
                return Ok(true);
            } else if let Some(found) = self.get(url)? {
                return Ok(found == bytes);
            }
        }
        Err(Error::new(ErrorKind::Io, format!("{url} can be neither created nor read")))
    }

    fn has_single_writer(&self) -> bool {
        self.backend.has_single_writer()
    }

    fn requests_at_once(&self) -> usize {
        REQUESTS_AT_ONCE
    }

    fn can_hold(&self) -> bool {
        self.backend.can_hold()
    }

    fn release(&self, url: &str, ticket: &str) -> Result<()> {
        let (url, ticket) = (url.to_owned(), ticket.to_owned());
        self.wait(|store| async move { store.release(&url, &ticket).await })
    }

    fn discard(&self, url: &str, ticket: &str) -> Result<()> {
        let (url, ticket) = (url.to_owned(), ticket.to_owned());
        self.wait(|store| async move { store.discard(&url, &ticket).await })
    }

    fn delete_empty_folder(&self, folder: &str) -> Result<()> {
        let folder = folder.to_owned();
        self.wait(|store| async move { store.delete_empty_folder(&folder).await })
    }

    fn delete(&self, url: &str) -> Result<()> {
        self.delete_all(&[url.to_owned()])
    }

    fn delete_all(&self, urls: &[String]) -> Result<()> {
        urls.chunks(REQUESTS_AT_ONCE).map(<[String]>::to_vec).try_for_each(|urls| {
            self.wait(|store| async move {
                try_join_all(urls.iter().map(|url| store.delete(url))).await.map(drop)
            })
        })
    }

    fn borrow_credentials(&self, from: Lender) {
        self.backend.borrow_credentials(from);
    }

    fn lend_credentials(&self) -> Result<Bytes> {
        self.wait(|store| async move { store.lend_credentials().await })
    }

    fn delete_folder(&self, folder: &str) -> Result<()> {
        let folder = folder.to_owned();
        self.wait(|store| async move { store.delete_folder(&folder).await })
    }
}

/// Some tools stand for a folder with an empty object of its very name.
fn without_markers(mut listing: Listing) -> Listing {
    let ancestors = (listing.objects.iter())
        .flat_map(|object| object.url.match_indices('/').map(|(end, _)| &object.url[..end]));
    let folders: HashSet<&str> =
        ancestors.chain(listing.folders.iter().map(|url| &**url)).collect();
    let folders: HashSet<String> = folders.into_iter().map(str::to_owned).collect();
    listing.objects.retain(|object| object.size > 0 || !folders.contains(&object.url));
    listing
}
