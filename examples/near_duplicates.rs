//! Removes near-duplicates from a folder of text files, without comparing every pair of them.
//!
//! ```sh
//! cargo run --release --example near_duplicates -- FOLDER [--output KEPT]
//! ```
//!
//! 1. A file is the set of its runs of words. Its MinHash *signature* agrees with another's in
//!    about the share of places in which their sets overlap.
//! 2. Signatures are cut into *bands*. Only files that agree in a whole band are compared.
//! 3. Similar files form *components*, and the first file of each is kept.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::path::PathBuf;

use clap::Parser;
use rdd::prelude::*;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// With these, two files that overlap by 0.7 are almost surely compared, and by 0.2 seldom.
const BANDS: usize = 32;
const ROWS: usize = 4;

/// Finds the text files that nearly repeat another.
#[derive(Parser)]
struct Arguments {
    /// A folder or a glob
    files: PathBuf,
    /// The least overlap of two near-duplicates, from 0 to 1
    #[arg(long, default_value_t = 0.8, value_parser = share)]
    threshold: f64,
    /// The number of words in a run
    #[arg(long, default_value = "3")]
    run: NonZero<usize>,
    /// The regular expression that matches a word
    #[arg(long, default_value = r"\w+")]
    word: String,
    /// A new folder for the files that are kept, as JSON Lines
    #[arg(long)]
    output: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be from 0 to 1")
}

#[derive(Clone, Serialize, Deserialize)]
struct Duplicate {
    file: String,
    repeats: String,
}

#[derive(Serialize)]
struct Document {
    file: String,
    text: String,
}

/// Unlike a `HashMap`'s hasher, this gives the same answer in every executor.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The least value that each of many hash functions takes on the runs. `None` without words.
fn signature(words: &[&str], run: usize) -> Option<Vec<u32>> {
    let runs = Vec::from_iter(words.windows(run.min(words.len()).max(1)).map(hash));
    let least = |function| {
        let factor = hash(function) | 1;
        runs.iter().map(|run| (run.wrapping_mul(factor) >> 32) as u32).min()
    };
    (0..BANDS * ROWS).map(least).collect()
}

/// Pairs each file with the first of each band that it shares. A thousand copies of one file thus
/// make a thousand pairs, and not half a million.
fn candidates(signatures: &Rdd<(String, Vec<u32>)>) -> Rdd<(String, String)> {
    let bands = signatures.flat_map_into(|(file, signature), out| {
        out.extend(signature.chunks(ROWS).enumerate().map(|band| (hash(band), file.clone())));
    });
    let firsts = bands.reduce_by_key(Ord::min);
    bands.join(&firsts).values().filter(|(file, first)| file != first).distinct()
}

fn overlap(a: &[u32], b: &[u32]) -> f64 {
    a.iter().zip(b).filter(|(a, b)| a == b).count() as f64 / a.len() as f64
}

/// Each file that has a link, with the first file of its component.
fn components(links: &Rdd<(String, String)>) -> rdd::Result<Rdd<(String, String)>> {
    let links = links.flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]).cache();
    let mut firsts = links.map(|(a, b)| (a.clone(), a.min(b))).reduce_by_key(Ord::min);
    loop {
        let offers = links.join(&firsts).values().reduce_by_key(Ord::min);
        let compared = firsts.join(&offers).local_checkpoint();
        if compared.filter(|(_, (first, offer))| offer < first).count()? == 0 {
            return Ok(firsts);
        }
        firsts = compared.map_values(|(first, offer)| first.min(offer));
    }
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { files, threshold, run, word, output } = Arguments::parse();

    // A regex cannot travel, so each executor compiles its own.
    let word = ctx.per_executor(word, |word| Regex::new(word));
    let documents = ctx.whole_text_files(files)?;
    let signatures = documents
        .filter_map(rdd::capture!([word, run] move |(file, text)| {
            let text = text.to_lowercase();
            let words = Vec::from_iter(word.find_iter(&text).map(|word| word.as_str()));
            Some((file, signature(&words, run.get())?))
        }))
        .persist(StorageLevel::MemoryAndDisk);

    let links = candidates(&signatures)
        .join(&signatures)
        .map(|(file, (other, signature))| (other, (file, signature)))
        .join(&signatures)
        .filter_map(rdd::capture!([threshold] move |(other, ((file, a), b))| {
            (overlap(&a, &b) >= threshold).then_some((file, other))
        }));
    let duplicates = components(&links)?.filter(|(file, first)| file != first);

    println!("{} files nearly repeat another", duplicates.count()?);
    duplicates.sort_by_key().map(|(file, repeats)| Duplicate { file, repeats }).show(20)?;
    if let Some(output) = output {
        let kept = documents.subtract_by_key(&duplicates);
        kept.map(|(file, text)| Document { file, text }).save_as_json(output)?;
    }
    Ok(())
}
