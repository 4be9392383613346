//! Helpers for making files and reading them back.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rdd::events::Event;
use rdd::prelude::*;
use rdd::{Compression, Listener, SaveOptions};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

pub use crate::common::assert_fails;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: u32,
    pub name: String,
    pub unit_price: Option<f64>,
}

pub fn item(id: u32, name: &str, unit_price: Option<f64>) -> Item {
    Item { id, name: name.to_owned(), unit_price }
}

/// A record of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct One<T> {
    pub v: T,
}

/// A context and a temporary folder.
pub struct Files {
    pub ctx: Context,
    folder: TempDir,
}

impl Files {
    pub fn new() -> Self {
        Self { ctx: crate::common::local(), folder: tempfile::tempdir().unwrap() }
    }

    /// In memory if the system has such a folder, for tests that sync thousands of files.
    pub fn quick() -> Self {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        Self { ctx: crate::common::local(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Gives a function that takes the warnings since its last call.
    pub fn watch_warnings(&self) -> impl Fn() -> Vec<String> + use<> {
        struct Warnings(Mutex<Vec<String>>);
        impl Listener for Warnings {
            fn on_event(&self, event: &Event) {
                if let Event::Warning(warning) = event {
                    self.0.lock().unwrap().push(warning.clone());
                }
            }
        }
        let warnings = Arc::new(Warnings(Mutex::default()));
        self.ctx.add_listener(warnings.clone());
        move || std::mem::take(&mut warnings.0.lock().unwrap())
    }

    pub fn lines(&self, name: &str) -> rdd::Result<Vec<String>> {
        self.ctx.text_file(self.path(name))?.collect()
    }
}

/// A new name for a folder. An executor never returns from `build`, so it could not remove a
/// temporary folder that it made before.
#[cfg(feature = "cluster")]
pub fn unmade_folder() -> String {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().path().display().to_string()
}

/// The sorted names in a folder, hidden ones too, but for the empty marker of its version.
pub fn names(folder: &Path) -> Vec<String> {
    without_version(every_name(folder))
}

/// Likewise, the paths of all files below a folder.
pub fn tree(folder: &Path) -> Vec<String> {
    without_version(every_file(folder))
}

fn without_version(mut paths: Vec<String>) -> Vec<String> {
    paths.retain(|path| !path.contains("_rdd-version-"));
    paths
}

fn every_name(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    crate::common::sorted(entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect())
}

pub fn every_file(folder: &Path) -> Vec<String> {
    let below = |name: String| match folder.join(&name) {
        inner if inner.is_dir() => {
            every_file(&inner).iter().map(|path| format!("{name}/{path}")).collect()
        }
        _ => vec![name],
    };
    every_name(folder).into_iter().flat_map(below).collect()
}

/// Makes every file below a folder a day older than it is.
pub fn let_a_day_pass(folder: &Path) {
    for path in if folder.exists() { tree(folder) } else { Vec::new() } {
        let file = fs::File::options().write(true).open(folder.join(path)).unwrap();
        let time = file.metadata().unwrap().modified().unwrap();
        file.set_modified(time - std::time::Duration::from_secs(25 * 60 * 60)).unwrap();
    }
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn overwrite() -> SaveOptions {
    SaveOptions::default().overwrite(true)
}

/// Writes and reads every format below a folder of any store.
pub fn assert_every_format_round_trips(ctx: &Context, folder: &str) {
    let items: Vec<_> =
        (0..3_000).map(|id| item(id, "a \"b\",\nç", Some(f64::from(id) / 8.0))).collect();
    let rdd = ctx.parallelize(items.clone(), 3);
    let at = |name| format!("{folder}/{name}");
    for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
        let options = || overwrite().compression(compression);
        rdd.save_as_csv_with(at("csv"), options()).unwrap();
        let csv =
            ctx.csv_file_with::<Item>(at("csv"), rdd::CsvOptions::default().min_partitions(5));
        assert_eq!(csv.unwrap().collect().unwrap(), items);

        rdd.save_as_json_with(at("json"), options()).unwrap();
        assert_eq!(ctx.json_file::<Item>(at("json")).unwrap().collect().unwrap(), items);

        rdd.save_as_object_file_with(at("objects"), options()).unwrap();
        assert_eq!(ctx.object_file::<Item>(at("objects")).unwrap().collect().unwrap(), items);
    }
    ctx.range(10..100, 2).save_as_text_file(at("text")).unwrap();
    let expected: Vec<_> = (10..100).map(|number| number.to_string()).collect();
    assert_eq!(ctx.text_file(at("text/part-*")).unwrap().collect().unwrap(), expected);
    let suffix = ctx.broadcast("!".to_owned());
    let shouted = ctx.text_file_map(at("text"), move |line| format!("{line}{}", *suffix)).unwrap();
    assert_eq!(shouted.first().unwrap().unwrap(), "10!");
    let digits = ctx.text_file_flat_map(at("text"), |line, out| out.extend(line.chars())).unwrap();
    assert_eq!(digits.count().unwrap(), 180);
    assert_eq!(ctx.binary_records(at("text"), 3).unwrap().count().unwrap(), 90);
    let texts = ctx.whole_text_files(at("text")).unwrap().values().collect().unwrap();
    let bytes = ctx.binary_files(at("text")).unwrap().values().collect().unwrap();
    assert_eq!(texts.concat(), expected.join("\n") + "\n");
    assert_eq!(bytes.concat(), texts.concat().as_bytes());
}
