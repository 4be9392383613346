//! The folders of `rdd-core` and of `rdd-io` are layers: each uses only those that `lib.rs` lists
//! before it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn source_of(package: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src")
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first names of the paths that start with `prefix`, also within braces.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let paths = code.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list[..list.find('}').unwrap()].split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| words(path).next()).collect()
}

/// The names that the `use` lines of a crate's root take from a layer.
fn exports<'a>(layer: &str, root: &'a str) -> Vec<&'a str> {
    let start = format!("use {layer}::");
    let lists = root.split(&start).skip(1).map(|rest| &rest[..rest.find(';').unwrap()]);
    lists.flat_map(|list| list.split(',')).filter_map(|path| words(path).last()).collect()
}

/// `rising` are names that the crate exports, each from a higher layer than the one before.
fn assert_imports_run_one_way(source: &Path, rising: [&str; 3]) {
    let root = code_of(&source.join("lib.rs"));
    let layers = names_after("mod ", &root);
    let mut height = HashMap::new();
    for (position, layer) in layers.iter().enumerate() {
        let exported = exports(layer, &root).into_iter().filter(|name| !layers.contains(name));
        height.extend(exported.chain([*layer]).map(|name| (name, position)));
    }
    assert!(rising.map(|name| height[name]).is_sorted_by(|low, high| low < high));

    let mut upward = Vec::new();
    for layer in layers.iter().filter(|layer| source.join(layer).is_dir()) {
        for file in files_below(&source.join(layer)) {
            let code = code_of(&file).replace("$crate::", "");
            let mut names = names_after("crate::", &code);
            if file == source.join(layer).join("mod.rs") {
                assert!(
                    fs::read_to_string(&file).unwrap().starts_with("//! "),
                    "{layer} states no job"
                );
                assert!(!code.contains("super::"), "{layer} reaches out with `super`");
            }
            names.retain(|name| height.get(name) > height.get(layer));
            upward.extend(names.iter().map(|name| format!("{} uses {name}", file.display())));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn the_imports_of_the_core_run_one_way() {
    assert_imports_run_one_way(&source_of("rdd-core"), ["Error", "Batches", "Rdd"]);
}

#[test]
fn the_imports_of_io_run_one_way() {
    assert_imports_run_one_way(&source_of("rdd-io"), ["SaveOptions", "Files", "FileSinks"]);
}

#[test]
fn the_crates_on_top_use_only_the_public_api() {
    for file in files_below(&source_of("rdd-io")) {
        assert!(!code_of(&file).contains("engine::"), "{} uses the seam", file.display());
    }
    for file in files_below(&source_of("rdd-graph")) {
        let code = code_of(&file);
        assert!(!code.contains("engine::") && !code.contains("plumbing::"), "{}", file.display());
    }
    for file in files_below(&source_of("rdd-core")) {
        let may_hide = file.ends_with("lib.rs") || file.ends_with("ship/capture.rs");
        assert!(may_hide || !code_of(&file).contains("doc(hidden)"), "{}", file.display());
    }
}
