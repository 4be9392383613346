//! Lists what is below a folder, and opens only the subfolders that are needed.

use std::collections::BTreeSet;

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, Listing, ObjectInfo};

use crate::base::{parallel, url};

/// Which subfolders a walk needs. Paths are relative to its start.
pub(crate) trait Route {
    /// Asked only of a folder whose parent was entered.
    fn enters(&self, folder: &str) -> bool;

    /// Whether so much may be left out below a folder that it pays to list it level by level. An
    /// object store gives a whole tree for about the price of one level.
    fn prunes_below(&self, _folder: &str) -> bool {
        false
    }

    /// Whether a folder that is entered may be a link to one elsewhere.
    fn follows(&self, _link: &str) -> bool {
        true
    }

    /// What every name that is needed in the first level starts with.
    fn name_prefix(&self) -> &str {
        ""
    }
}

impl<F: Fn(&str) -> bool> Route for F {
    fn enters(&self, folder: &str) -> bool {
        self(folder)
    }
}

/// What a walk found, under whole URLs.
#[derive(Default)]
pub(crate) struct Tree {
    pub exists: bool,
    /// The files of the folders that were entered.
    pub objects: Vec<ObjectInfo>,
    /// Their subfolders that were not.
    pub passed_over: BTreeSet<String>,
    /// The links that the route does not follow, broken ones too.
    pub links: Vec<String>,
    /// The subfolders that were entered and are no links, as far as the store lists folders.
    pub folders: Vec<String>,
}

pub(crate) fn walk(store: &dyn CheckpointStorage, base: &str, route: &dyn Route) -> Result<Tree> {
    let is_local = url::is_local(base);
    let request = |folder: String| {
        let relative = url::relative(base, &folder);
        let prefix = if relative.is_empty() { route.name_prefix() } else { "" };
        let level = (is_local || route.prunes_below(relative)).then(|| prefix.to_owned());
        Request { folder, level }
    };
    let mut tree = Tree::default();
    let mut pending = vec![request(base.to_owned())];
    while !pending.is_empty() {
        let requests = std::mem::take(&mut pending);
        let listings = parallel::map(store, &requests, |request| request.send(store))?;
        for (asked, listing) in requests.iter().zip(listings) {
            let Some(mut listing) = listing else { continue };
            tree.exists = true;
            let stops_at = |link: &str| {
                let link = url::relative(base, link);
                !route.follows(link) && route.enters(link)
            };
            for folder in std::mem::take(&mut listing.folders) {
                let is_link = listing.links.contains(&folder);
                if !route.enters(url::relative(base, &folder)) {
                    tree.passed_over.insert(folder);
                } else if is_link && stops_at(&folder) {
                    tree.links.push(folder);
                } else {
                    tree.folders.extend((!is_link).then(|| folder.clone()));
                    pending.push(request(folder));
                }
            }
            let broken = listing.unreadable.extract_if(.., |(url, _)| is_local && stops_at(url));
            tree.links.extend(broken.map(|(url, _)| url));
            let objects = listing.into_objects(&|url| route.enters(url::relative(base, url)))?;
            tree.add(base, &asked.folder, objects, route);
        }
    }
    Ok(tree)
}

impl Tree {
    /// Adds objects from any depth below `listed`, which was entered.
    fn add(&mut self, base: &str, listed: &str, mut objects: Vec<ObjectInfo>, route: &dyn Route) {
        let entered = url::relative(base, listed).len();
        objects.sort_by(|a, b| url::split(&a.url).cmp(&url::split(&b.url)));
        for files in objects.chunk_by(|a, b| url::split(&a.url).0 == url::split(&b.url).0) {
            let folder = url::split(url::relative(base, &files[0].url)).0;
            match url::steps(folder).find(|step| step.len() > entered && !route.enters(step)) {
                Some(refused) => _ = self.passed_over.insert(url::join(base, refused)),
                None => self.objects.extend_from_slice(files),
            }
        }
    }
}

struct Request {
    folder: String,
    /// The prefix of the names, for one level; `None` for the whole tree.
    level: Option<String>,
}

impl Request {
    fn send(&self, store: &dyn CheckpointStorage) -> Result<Option<Listing>> {
        if let Some(prefix) = &self.level {
            return store.list_level(&self.folder, prefix);
        }
        Ok(store.list(&self.folder, &|_| true)?.map(|objects| {
            let mut listing = Listing::default();
            listing.objects = objects;
            listing
        }))
    }
}
