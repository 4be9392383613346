//! The folders of `rdd-core` are layers: each uses only those that `lib.rs` lists before it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn core() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("rdd-core/src")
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

#[test]
fn imports_run_one_way() {
    let root = code_of(&core().join("lib.rs"));
    let layers = names_after("mod ", &root);
    let mut height = HashMap::new();
    for (position, layer) in layers.iter().enumerate() {
        let exported = names_after(&format!("use {layer}::"), &root);
        height.extend(exported.into_iter().chain([*layer]).map(|name| (name, position)));
    }
    assert!(height["Error"] < height["Batches"] && height["Batches"] < height["Rdd"]);

    let mut upward = Vec::new();
    for layer in layers.iter().filter(|layer| core().join(layer).is_dir()) {
        for file in files_below(&core().join(layer)) {
            let code = code_of(&file).replace("$crate::", "");
            let mut names = names_after("crate::", &code);
            if file == core().join(layer).join("mod.rs") {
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
fn the_crates_on_top_use_only_the_public_api() {
    for file in files_below(&core().join("../../rdd-io/src")) {
        assert!(!code_of(&file).contains("engine::"), "{} uses the seam", file.display());
    }
    for file in files_below(&core()) {
        let may_hide = file.ends_with("lib.rs") || file.ends_with("ship/capture.rs");
        assert!(may_hide || !code_of(&file).contains("doc(hidden)"), "{}", file.display());
    }
}
