//! What a folder holds.

use std::collections::BTreeSet;

use super::ObjectInfo;
use crate::{Error, Result};

/// The entries of a folder, each under its whole URL, in any order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// The objects.
    pub objects: Vec<ObjectInfo>,
    /// The subfolders, empty ones included.
    pub folders: Vec<String>,
    /// Those of the subfolders that are links to folders elsewhere.
    pub links: Vec<String>,
    /// What the store sees but cannot serve, such as a broken link, each with the error for a
    /// caller that needs it.
    pub unreadable: Vec<(String, Error)>,
}

impl Listing {
    /// The objects, unless an unreadable entry is `wanted`.
    pub fn into_objects(self, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<ObjectInfo>> {
        match self.unreadable.into_iter().find(|(url, _)| wanted(url)) {
            Some((_, error)) => Err(error),
            None => Ok(self.objects),
        }
    }

    /// The top level of `objects`, whose URLs all start with `base`.
    pub(super) fn top_level(base: &str, objects: impl Iterator<Item = ObjectInfo>) -> Self {
        let (mut listing, mut folders) = (Self::default(), BTreeSet::new());
        for object in objects {
            match object.url[base.len()..].split_once('/') {
                Some((name, _)) => _ = folders.insert(format!("{base}{name}")),
                None => listing.objects.push(object),
            }
        }
        listing.folders.extend(folders);
        listing
    }
}
