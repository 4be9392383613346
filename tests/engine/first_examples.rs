//! The two programs that the README starts with, and the settings that they take from variables.

use std::collections::HashMap;
use std::fs;

use crate::common::example::{example, failure, stdout};
use crate::common::sorted;
use crate::examples::MASTERS;

#[test]
fn wordcount_prints_the_top_ten_and_saves_all() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.txt"), folder.path().join("out"));
    let lines = (1..=12).map(|count| format!("w{count} \t").repeat(count) + "\r\n");
    fs::write(&input, String::from_iter(lines)).unwrap();
    let counts = Vec::from_iter((1..=12).rev().map(|count| format!("{count} w{count}")));

    let printed = stdout(example("wordcount").arg(&input).arg(&output));
    assert_eq!(Vec::from_iter(printed.lines()), counts[..10]);
    let parts = fs::read_dir(&output).unwrap().map(|part| part.unwrap());
    let parts = parts.filter(|part| part.file_name().to_string_lossy().starts_with("part-"));
    let saved = String::from_iter(parts.map(|part| fs::read_to_string(part.path()).unwrap()));
    assert_eq!(sorted(saved.lines().map(String::from).collect()), sorted(counts));

    for master in MASTERS {
        assert_eq!(stdout(example("wordcount").arg(&input).env("RDD_MASTER", master)), printed);
    }
    assert!(failure(example("wordcount").arg("no/such/file")).contains("no/such/file"));
}

#[test]
fn pagerank_agrees_with_a_plain_model() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/links.txt");
    let text = fs::read_to_string(path).unwrap();
    let edges = Vec::from_iter(text.lines().filter_map(|line| line.split_once('\t')));
    let vertices = || edges.iter().flat_map(|&(source, target)| [source, target]);
    let mut ranks: HashMap<_, f64> = vertices().map(|vertex| (vertex, 1.0)).collect();
    for _ in 0..10 {
        let mut next: HashMap<_, f64> = vertices().map(|vertex| (vertex, 0.15)).collect();
        for (source, target) in &edges {
            let degree = edges.iter().filter(|(other, _)| other == source).count();
            *next.get_mut(target).unwrap() += 0.85 * ranks[source] / degree as f64;
        }
        ranks = next;
    }
    let expected =
        sorted(ranks.iter().map(|(vertex, rank)| format!("{rank:.6} {vertex}")).collect());

    for master in MASTERS {
        let printed = stdout(example("pagerank").arg(path).env("RDD_MASTER", master));
        assert!(printed.lines().rev().eq(&expected), "{printed}");
    }
}

#[test]
fn a_bad_variable_is_named_with_its_value() {
    for (variable, value) in [
        ("RDD_MASTER", "local[many]"),
        ("RDD_MASTER", "mesos://host"),
        ("RDD_MEMORY", "lots"),
        ("RDD_MEMORY", "0"),
        ("RDD_SHUFFLE", "random"),
        ("RDD_MAX_TASK_ATTEMPTS", "-1"),
        ("RDD_CHECK_CAPTURES", "maybe"),
        ("RDD_MAX_RESULT_SIZE", "1 parsec"),
    ] {
        let message = failure(example("wordcount").arg("Cargo.toml").env(variable, value));
        assert!(message.contains(variable) && message.contains(value), "{message}");
    }
}
