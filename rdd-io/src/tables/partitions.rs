//! Tells which folders stand for the partitions that a write replaces. A partition is its value,
//! however a tool has spelled it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rdd_core::storage::CheckpointStorage;
use rdd_core::{Error, Result};

use super::hive;
use super::names::{self, Origin};
use super::walk::Tree;
use crate::base::key_value::KeyKind;
use crate::base::url;
use crate::rows::values::{Digits, Doubt, KnownKind, Moment};

/// How older versions of DuckDB spell a null.
const NULL_WORD: &str = "NULL";

/// The values of some neighbouring keys, as names of folders have them.
type FolderValues = Vec<Option<String>>;

pub(crate) struct Partitions {
    keys: Vec<String>,
    /// The position of the first key that decides. Any value of a key before it will do.
    first: usize,
    /// Of the keys that decide.
    kinds: Vec<KeyKind>,
    /// As this write spells them, with every start of each.
    spelled: HashSet<FolderValues>,
    meant: HashSet<FolderValues>,
}

impl Partitions {
    pub(crate) fn new(
        keys: &[String],
        first: usize,
        kinds: Vec<KeyKind>,
        values: impl IntoIterator<Item = FolderValues>,
    ) -> Self {
        let mut spelled = HashSet::new();
        for values in values {
            spelled.extend((1..=values.len()).map(|count| values[..count].to_vec()));
        }
        let mut partitions =
            Self { keys: keys.to_vec(), first, kinds, spelled, meant: HashSet::new() };
        partitions.find_meanings();
        partitions
    }

    fn find_meanings(&mut self) {
        self.meant = self.spelled.iter().filter_map(|values| self.meanings(values)).collect();
    }

    fn meanings(&self, values: &[Option<String>]) -> Option<FolderValues> {
        let meaning = |(value, &kind): (&Option<String>, _)| match value.as_deref() {
            None => Some(None),
            Some(NULL_WORD) if !matches!(kind, KeyKind::Text | KeyKind::Unknown) => Some(None),
            Some(text) => meaning(kind, text).map(Some),
        };
        values.iter().zip(&self.kinds).map(meaning).collect()
    }

    /// The values that a folder has for the keys that decide; `None` if it is not of the table.
    fn values(&self, folder: &str) -> Option<FolderValues> {
        let names = folder.split('/').filter(|name| !name.is_empty());
        let value = |(name, key): (_, &String)| {
            hive::column(name).filter(|(found, _)| found == key).map(|(_, value)| value)
        };
        let values = names.zip(&self.keys).take(self.first + self.kinds.len()).map(value);
        Some(values.collect::<Option<FolderValues>>()?.into_iter().skip(self.first).collect())
    }

    /// Whether a folder is one of the partitions, lies in one, or may hold one.
    pub(super) fn lead_through(&self, folder: &str) -> bool {
        let meant = self.values(folder).and_then(|values| self.meanings(&values));
        !self.meant.is_empty() && meant.is_some_and(|it| it.is_empty() || self.meant.contains(&it))
    }

    /// Whether a folder is one of the partitions, or lies in one.
    pub(super) fn contain(&self, folder: &str) -> bool {
        url::steps(folder).count() >= self.first + self.kinds.len() && self.lead_through(folder)
    }

    /// Fails where the folders that a walk has met leave it unclear which are the partitions. If
    /// they tell the type of a key that had only nulls, it gives `true`, and the walk has to be redone.
    pub(super) fn learn_from(
        &mut self,
        store: &dyn CheckpointStorage,
        table: &str,
        tree: &Tree,
    ) -> Result<bool> {
        let parents = tree.objects.iter().map(|object| url::split(&object.url).0);
        let mut folders = BTreeSet::<&str>::new();
        folders.extend(parents.flat_map(|parent| url::steps(url::relative(table, parent))));
        folders.extend(tree.passed_over.iter().map(|url| url::relative(table, url)));
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for folder in folders {
            let depth = url::steps(folder).count().checked_sub(self.first);
            let values = self.values(folder).filter(|it| !it.is_empty() && Some(it.len()) == depth);
            if let Some(values) = values {
                families.entry(url::split(folder).0).or_default().push((folder, values));
            }
        }
        for siblings in families.values() {
            let level = siblings[0].1.len() - 1;
            let texts = || siblings.iter().filter_map(|(_, values)| values[level].as_deref());
            let texts = || texts().filter(|&text| text != NULL_WORD);
            let fits = |&kind: &KeyKind| texts().all(|text| meaning(kind, text).is_some());
            if self.kinds[level] == KeyKind::Unknown && texts().next().is_some() {
                let kinds = [KeyKind::Truth, KeyKind::Number, KeyKind::Moment, KeyKind::Uuid];
                self.kinds[level] = kinds.into_iter().find(fits).unwrap_or(KeyKind::Text);
                self.find_meanings();
                return Ok(true);
            }
            self.check(store, table, siblings, fits(&self.kinds[level]))?;
        }
        Ok(false)
    }

    /// `all_fit` says whether each of the folders, which share a parent, has a value of the key's kind.
    fn check(
        &self,
        store: &dyn CheckpointStorage,
        table: &str,
        siblings: &[(&str, FolderValues)],
        all_fit: bool,
    ) -> Result<()> {
        let level = siblings[0].1.len() - 1;
        let (key, kind) = (&self.keys[self.first + level], self.kinds[level]);
        let unclear = |folder: &str, doubt: &str| {
            let folder = url::join(table, folder);
            Err(Error::invalid_input(format!(
                "it is unclear whether this job replaces {folder}, since {doubt}"
            ))
            .advice(format_args!(
                "make `{key}` text to go by the spelling, or rename the folder; nothing was saved"
            )))
        };
        let mut spellings = BTreeMap::new();
        for (folder, values) in siblings {
            let Some(text) = values[level].as_deref() else { continue };
            let is_ours = self.spelled.iter().any(|ours| ours.get(level) == Some(&values[level]));
            if !self.lead_through(folder) {
                let null = [&values[..level], &[None]].concat();
                let is_null_meant = self.meanings(&null).is_some_and(|it| self.meant.contains(&it));
                if text == NULL_WORD
                    && is_null_meant
                    && !is_by_rdd(store, &url::join(table, folder))?
                {
                    let message = format!(
                        "{} may stand for a null, as older versions of DuckDB write it, or for the word",
                        url::join(table, folder)
                    );
                    return Err(Error::invalid_input(message).advice(format_args!(
                        "if it is a null, rename it to `{}`; nothing was saved",
                        hive::name(key, None)?
                    )));
                }
                let doubt =
                    Moment::parse(text, KnownKind::Local).err().filter(|_| kind == KeyKind::Moment);
                if doubt.is_some_and(|doubt| doubt != Doubt::Unknown) {
                    return unclear(folder, "its date can be read in more than one way");
                }
            } else if matches!(kind, KeyKind::Number | KeyKind::Truth) && text != NULL_WORD {
                let other = spellings.insert(meaning(kind, text), text).filter(|&it| it != text);
                if let Some(other) = other {
                    return unclear(
                        folder,
                        &format!("`{other}` and `{text}` differ if `{key}` is text"),
                    );
                } else if !is_ours && !all_fit {
                    return unclear(folder, &format!("other folders show that `{key}` is text"));
                }
            }
        }
        Ok(())
    }
}

/// Whether all the data in a folder was saved by rdd, which spells a null otherwise.
fn is_by_rdd(store: &dyn CheckpointStorage, folder: &str) -> Result<bool> {
    let files = store.list(folder, &|_| true)?.unwrap_or_default();
    Ok(files
        .iter()
        .all(|file| !names::is_data(&file.url, false) || Origin::of(&file.url).is_some()))
}

/// One text for all spellings of a value; `None` if it is not of this kind.
pub(crate) fn meaning(kind: KeyKind, text: &str) -> Option<String> {
    match kind {
        KeyKind::Text | KeyKind::Unknown => Some(text.to_owned()),
        KeyKind::Truth => Some(text.to_lowercase()).filter(|it| it == "true" || it == "false"),
        KeyKind::Number | KeyKind::Decimal => match Digits::parse(text) {
            Some(digits) => Some(format!("{digits:?}")),
            None => text.parse::<f64>().ok().map(|float| match float.is_finite() {
                true => plain_decimal(text).to_owned(),
                false => float.to_string(),
            }),
        },
        KeyKind::Moment => Some(Moment::parse(text, KnownKind::Local).ok()?.utc()?.to_string()),
        KeyKind::Uuid => Some(text.replace('-', "").to_lowercase()).filter(|it| it.len() == 32),
    }
}

/// How a value names its folder: one way for each value, and one from which Spark learns the type.
/// An instant is given in UTC, since Spark takes a name with an offset for text.
pub(crate) fn spelling(kind: KnownKind, text: &str) -> Option<String> {
    match kind {
        KnownKind::Decimal => Some(plain_decimal(text).to_owned()),
        KnownKind::Local | KnownKind::Instant | KnownKind::Utc => {
            Some(plain_decimal(&Moment::parse(text, kind).ok()?.utc()?.to_string()).to_owned())
        }
        _ => None,
    }
}

/// Without the zeros at the end of its fraction.
fn plain_decimal(text: &str) -> &str {
    match text.contains('.') && !text.contains(['e', 'E']) {
        true => text.trim_end_matches('0').trim_end_matches('.'),
        false => text,
    }
}
