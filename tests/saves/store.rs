//! A store in memory whose requests take turns as a seed decides, and may fail.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, SystemTime};

use rand::RngExt;
use rand_pcg::Pcg64;
use rdd::storage::{CheckpointStorage, Durability, Listing, ObjectInfo, ObjectWriter};
use rdd::{Bytes, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// As a disk: it has real folders and renames, and lists in no order.
    Renames,
    /// As S3: it can hold uploads back.
    Holds,
    Plain,
}

/// One process that uses the store.
#[derive(Clone, Default)]
pub struct Actor {
    pub is_running: bool,
    waiting: usize,
    /// After so many more requests it is dead.
    pub life: Option<u32>,
    pub failure_rate: f64,
    pub has_met_fault: bool,
    /// How likely it is to be chosen. One with little stalls for long.
    pub weight: u32,
}

pub struct World {
    pub kind: Kind,
    pub root: String,
    pub objects: BTreeMap<String, (Bytes, SystemTime)>,
    folders: BTreeSet<String>,
    pub uploads: BTreeMap<String, Bytes>,
    pub actors: Vec<Actor>,
    pub random: Pcg64,
    /// Counts the requests.
    pub clock: u64,
    start: SystemTime,
    turn: Option<usize>,
    last: usize,
    /// The contents of every data file that another tool could ever have seen.
    pub shown: BTreeSet<Bytes>,
    /// Whether the marks of a running write may look a day old.
    pub ages_writes: bool,
    pub story: Option<Vec<String>>,
}

impl World {
    pub fn new(kind: Kind, root: String, actors: usize, random: Pcg64) -> Self {
        Self {
            kind,
            root,
            objects: BTreeMap::new(),
            folders: BTreeSet::new(),
            uploads: BTreeMap::new(),
            actors: vec![Actor::default(); actors],
            random,
            clock: 0,
            start: SystemTime::now(),
            turn: None,
            last: 0,
            shown: BTreeSet::new(),
            ages_writes: false,
            story: std::env::var_os("SAVE_SEED").map(|_| Vec::new()),
        }
    }

    pub fn pass_a_day(&mut self) {
        self.objects.values_mut().for_each(|(_, time)| *time -= DAY);
    }

    /// Gives the turn to an actor once all that run are waiting for one.
    fn choose(&mut self) -> bool {
        if self.turn.is_some() || self.actors.iter().any(|it| it.is_running && it.waiting == 0) {
            return false;
        }
        let weight = |actor: &Actor| if actor.waiting > 0 { actor.weight.max(1) } else { 0 };
        let total: u32 = self.actors.iter().map(weight).sum();
        if total == 0 {
            return false;
        }
        if self.actors[self.last].waiting == 0 || self.random.random_bool(0.3) {
            let mut left = self.random.random_range(0..total);
            let is_drawn =
                |it: &Actor| left.checked_sub(weight(it)).map(|rest| left = rest).is_none();
            self.last = self.actors.iter().position(is_drawn).unwrap();
        }
        if self.random.random_bool(0.03) {
            self.actors[self.last].weight = [1, 30, 1000][self.random.random_range(0..3)];
        }
        self.turn = Some(self.last);
        true
    }

    fn describe(&self, url: &str) -> Option<ObjectInfo> {
        let (bytes, time) = self.objects.get(url)?;
        Some(ObjectInfo::new(url.to_owned(), bytes.len() as u64, *time))
    }

    fn put(&mut self, url: &str, bytes: Bytes) {
        let is_trace = url.contains("/_rdd-started-") || url.contains("/_rdd-staging-");
        let is_old =
            self.ages_writes && is_trace && self.kind != Kind::Plain && !url.contains("part-");
        let time = self.start + Duration::from_micros(self.clock);
        self.make_folders(url);
        self.place(url, (bytes, if is_old { time - DAY } else { time }));
    }

    fn place(&mut self, url: &str, object: (Bytes, SystemTime)) {
        if !url.contains("/_") && !url.contains("/.") {
            self.shown.insert(object.0.clone());
        }
        self.objects.insert(url.to_owned(), object);
    }

    fn make_folders(&mut self, url: &str) {
        if self.kind == Kind::Renames {
            self.folders.extend(url.match_indices('/').map(|(end, _)| url[..end].to_owned()));
        }
    }

    fn below(&self, folder: &str) -> Vec<String> {
        let start = format!("{folder}/");
        let all = self.objects.keys().chain(&self.folders);
        all.filter(|url| url.starts_with(&start)).cloned().collect()
    }
}

const DAY: Duration = Duration::from_secs(25 * 60 * 60);

pub struct Stage {
    pub world: Mutex<World>,
    pub turned: Vec<Condvar>,
}

impl Stage {
    pub fn set_running(&self, actor: usize, is_running: bool) -> u64 {
        let mut world = self.world.lock().unwrap();
        world.actors[actor].is_running = is_running;
        if world.choose() {
            self.turned[world.last].notify_all();
        }
        world.clock
    }
}

/// It serves only threads of this process, which never serialise it in earnest.
#[derive(Clone, Serialize, Deserialize)]
pub struct Store {
    #[serde(skip)]
    pub stage: Option<Arc<Stage>>,
    pub actor: usize,
}

impl Store {
    fn kind(&self) -> Kind {
        self.stage.as_ref().unwrap().world.lock().unwrap().kind
    }

    /// Waits for the actor's turn. A request that fails may have had its effect.
    fn request<T>(
        &self,
        name: &str,
        url: &str,
        act: impl FnOnce(&mut World) -> Result<T>,
    ) -> Result<T> {
        let (stage, me) = (self.stage.as_ref().unwrap(), self.actor);
        let mut world = stage.world.lock().unwrap();
        let is_cut_off =
            |world: &World| !url.starts_with(&world.root) || !world.actors[me].is_running;
        if is_cut_off(&world) || world.actors[me].life == Some(0) {
            return Err(Error::new(ErrorKind::Io, "killed"));
        }
        world.actors[me].waiting += 1;
        while world.turn != Some(me) {
            if world.choose() && world.last != me {
                stage.turned[world.last].notify_all();
            }
            if world.turn != Some(me) {
                world = stage.turned[me].wait(world).unwrap();
                // A read that was fetched ahead and abandoned may wake in the next schedule.
                if !url.starts_with(&world.root) {
                    return Err(Error::new(ErrorKind::Io, "killed"));
                }
            }
        }
        let world = &mut *world;
        (world.turn, world.clock) = (None, world.clock + 1);
        let actor = &mut world.actors[me];
        actor.waiting -= 1;
        actor.life = actor.life.map(|life| life.saturating_sub(1));
        let fails = actor.life == Some(0) || world.random.random_bool(actor.failure_rate);
        actor.has_met_fault |= fails;
        let answer = (!fails || world.random.random()).then(|| act(world));
        if let Some(story) = &mut world.story {
            let note = [(fails, " FAILS"), (answer.is_none(), " UNSENT")]
                .map(|it| it.1.repeat(it.0.into()));
            story.push(format!("{} {me}: {name} {url}{}", world.clock, note.concat()));
        }
        // A task that has outlived its job may be waiting too.
        if world.choose() {
            stage.turned[world.last].notify_all();
        }
        answer.filter(|_| !fails).unwrap_or_else(|| Err(Error::new(ErrorKind::Io, "injected")))
    }

    /// A listing is no snapshot: it may take two steps, each for some of the names.
    fn entries(&self, folder: &str, prefix: Option<&str>) -> Result<Option<Listing>> {
        let (mut found, mut exists, mut cut) = (Listing::default(), false, None);
        let start = format!("{folder}/{}", prefix.unwrap_or(""));
        for step in [false, true] {
            self.request("list", &start, |world| {
                let cut = *cut.get_or_insert_with(|| {
                    world.random.random_bool(0.3).then(|| world.random.random::<u8>())
                });
                let urls = world.below(folder);
                exists |= !urls.is_empty() || world.folders.contains(folder);
                for url in urls.iter().filter(|url| url.starts_with(&start)) {
                    let rest = &url[folder.len() + 1..];
                    let name =
                        if prefix.is_some() { rest.split('/').next().unwrap() } else { rest };
                    // Ids are random, and must not decide the schedule.
                    let kept = name
                        .bytes()
                        .take_while(|&byte| byte != b'-' || name.starts_with('_'))
                        .take(14);
                    let place = kept
                        .take(if name.starts_with("_rdd-v") { 14 } else { 9 })
                        .fold(0, u8::wrapping_add);
                    if cut.is_some_and(|cut| (place.wrapping_mul(cut | 1) > 127) != step) {
                        continue;
                    }
                    let entry = format!("{folder}/{name}");
                    match world.describe(&entry) {
                        Some(object) => found.objects.push(object),
                        None if prefix.is_some() && !found.folders.contains(&entry) => {
                            found.folders.push(entry)
                        }
                        None => {}
                    }
                }
                Ok(())
            })?;
            if cut == Some(None) {
                break;
            }
        }
        Ok(exists.then_some(found))
    }
}

fn missing(url: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("{url} is missing"))
}

impl CheckpointStorage for Store {
    fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        self.request("head", url, |world| Ok(world.describe(url)))
    }

    fn list(&self, folder: &str, _: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>> {
        Ok(self.entries(folder, None)?.map(|found| found.objects))
    }

    fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>> {
        self.entries(folder, Some(prefix))
    }

    fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let bytes =
            self.request("read", &object.url, |world| match world.describe(&object.url) {
                None => Err(missing(&object.url)),
                Some(now) if now != *object => Err(object.changed()),
                Some(_) => {
                    Ok(world.objects[&object.url].0.slice(range.start as usize..range.end as usize))
                }
            })?;
        Ok(Box::new(Cursor::new(bytes)))
    }

    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>> {
        if self.can_rename() {
            self.request("create", url, |world| {
                world.make_folders(url);
                Ok(())
            })?;
        }
        Ok(Box::new(Writer { store: self.clone(), url: url.to_owned(), bytes: Vec::new() }))
    }

    fn put(&self, url: &str, bytes: &[u8], durability: Durability) -> Result<()> {
        Box::new(Writer { store: self.clone(), url: url.to_owned(), bytes: bytes.to_vec() })
            .commit(durability)
    }

    fn put_if_absent(&self, url: &str, bytes: &[u8]) -> Result<bool> {
        self.request("put if absent", url, |world| {
            if !world.objects.contains_key(url) {
                world.put(url, Bytes::copy_from_slice(bytes));
            }
            Ok(world.objects[url].0 == bytes)
        })
    }

    fn delete(&self, url: &str) -> Result<()> {
        self.request("delete", url, |world| Ok(_ = world.objects.remove(url)))
    }

    fn delete_folder(&self, folder: &str) -> Result<()> {
        let objects = self.list(folder, &|_| true)?.unwrap_or_default();
        objects.iter().try_for_each(|object| self.delete(&object.url))?;
        self.request("delete folder", folder, |world| {
            let below = world.below(folder);
            if below.iter().any(|url| world.objects.contains_key(url))
                && world.kind == Kind::Renames
            {
                return Err(Error::new(ErrorKind::Io, format!("{folder} is not empty")));
            }
            world.folders.retain(|url| url != folder && !below.contains(url));
            Ok(())
        })
    }

    fn delete_empty_folder(&self, folder: &str) -> Result<()> {
        self.request("delete if empty", folder, |world| {
            Ok(_ = world.below(folder).is_empty() && world.folders.remove(folder))
        })
    }

    fn requests_at_once(&self) -> usize {
        1
    }

    fn can_hold(&self) -> bool {
        self.kind() == Kind::Holds
    }

    fn release(&self, url: &str, ticket: &str) -> Result<()> {
        self.request("release", url, |world| {
            let bytes = world.uploads.remove(ticket).ok_or_else(|| missing(ticket))?;
            world.put(url, bytes);
            Ok(())
        })
    }

    fn discard(&self, url: &str, ticket: &str) -> Result<()> {
        self.request("discard", url, |world| Ok(_ = world.uploads.remove(ticket)))
    }

    fn can_rename(&self) -> bool {
        self.kind() == Kind::Renames
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.request("rename to", to, |world| {
            let has_folder = world.folders.contains(to.rsplit_once('/').unwrap().0);
            let object = has_folder.then(|| world.objects.remove(from)).flatten();
            world.place(to, object.ok_or_else(|| missing(from))?);
            Ok(())
        })
    }
}

struct Writer {
    store: Store,
    url: String,
    bytes: Vec<u8>,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ObjectWriter for Writer {
    fn commit(self: Box<Self>, _: Durability) -> Result<()> {
        let Self { store, url, bytes } = *self;
        store.request("put", &url, |world| {
            world.put(&url, bytes.into());
            Ok(())
        })
    }

    fn hold(self: Box<Self>) -> Result<String> {
        let Self { store, url, bytes } = *self;
        store.request("hold", &url, |world| {
            let ticket = format!("upload {}", world.clock);
            world.uploads.insert(ticket.clone(), bytes.into());
            Ok(ticket)
        })
    }
}
