//! `docs/from-spark.md` has every method of Spark's, and names only methods that exist.

use std::fs;
use std::path::Path;

/// The rows of the tables of methods, as their three cells.
fn rows() -> Vec<[&'static str; 3]> {
    let lines =
        include_str!("../../docs/from-spark.md").lines().filter(|line| line.starts_with("| `"));
    lines
        .filter_map(|line| Vec::from_iter(line[1..].split_terminator('|')).try_into().ok())
        .collect()
}

fn names(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

fn sources(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn every_method_is_mapped_or_explained() {
    let (rows, api) = (rows(), include_str!("../spark/spark-api.txt"));
    for method in api.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let row = rows.iter().find(|[spark, ..]| names(spark).any(|name| name == method));
        let [_, ours, note] = row.unwrap_or_else(|| panic!("{method} is missing"));
        assert!(!ours.trim().is_empty() || !note.trim().is_empty(), "{method} is not explained");
    }
}

#[test]
fn every_method_that_it_names_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let code =
        ["src", "rdd-core/src", "rdd-io/src"].map(|folder| sources(&root.join(folder))).concat();
    for name in rows().iter().flat_map(|[_, ours, _]| names(ours)) {
        // The second form is that of a trait's method.
        let mut starts = ["pub fn", "    fn"]
            .iter()
            .flat_map(|fn_| ['(', '<'].map(|next| format!("{fn_} {name}{next}")));
        assert!(starts.any(|start| code.contains(&start)), "there is no method {name}");
    }
}
