//! The iterative and interactive examples, run as a user would run them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use rdd::FileSources;
use tempfile::NamedTempFile;

use crate::common::example::{example, failure, stdout};
use crate::common::sorted;

pub const MASTERS: &[&str] = &[
    "local[2]",
    #[cfg(feature = "cluster")]
    "local-cluster[2,1]",
];

fn on(master: &str, name: &str) -> Command {
    let mut command = example(name);
    command.env("RDD_MASTER", master);
    command
}

fn file(text: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn numbers(line: &str) -> Vec<f64> {
    line.split(' ').filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn kmeans_finds_the_centres() {
    for master in MASTERS {
        let printed = stdout(&mut on(master, "kmeans"));
        let tenths = |line| Vec::from_iter(numbers(line).iter().map(|x| (x * 10.0).round() as i64));
        assert_eq!(
            sorted(printed.lines().map(tenths).collect()),
            [[100_000, 0, 0], [100_000, 50, 80], [100_000, 100, 0]]
        );
    }
    let points = file("1,1\r\n\r\n3, 1\r\n50\t60\r\n");
    let printed = stdout(example("kmeans").arg(points.path()).arg("2"));
    assert_eq!(sorted(printed.lines().collect()), ["1 50.000 60.000", "2 2.000 1.000"]);
    assert!(failure(example("kmeans").arg(points.path()).arg("4")).contains("number of points"));
    assert!(
        failure(example("kmeans").arg(file("1 2\n3\n").path()).arg("1")).contains("equally many")
    );
}

#[test]
fn logistic_regression_learns_the_boundary() {
    for master in MASTERS {
        let printed = stdout(&mut on(master, "logistic_regression"));
        let [intercept, x, y, accuracy] = numbers(&printed.replace('\n', " "))[..] else {
            panic!("{printed}")
        };
        assert!(
            (x / y + 2.0).abs() < 0.3 && (intercept / y - 0.5).abs() < 0.1 && accuracy > 0.97,
            "{printed}"
        );
    }
    let examples = file("1, 0.5\n0, -0.5\n\n".repeat(50));
    assert!(
        stdout(example("logistic_regression").arg(examples.path())).ends_with("accuracy 1.000\n")
    );
    assert!(
        failure(example("logistic_regression").arg(file("2 0.5\n").path()))
            .contains("expected 0 or 1")
    );
}

#[test]
#[cfg(feature = "graph")]
fn connected_components_follows_a_long_path() {
    let path = String::from_iter((10..30).map(|vertex| format!("{}\t{vertex}\n", vertex + 1)));
    let edges =
        file(format!("# a path, a triangle and a loop\n{path}\nb c\nc a # again\na b\nz z\n"));
    for master in MASTERS {
        assert_eq!(
            stdout(on(master, "connected_components").arg(edges.path())),
            "21 10\n3 a\n1 z\n"
        );
    }
}

#[test]
fn log_mining_answers_from_memory() {
    for master in MASTERS {
        let log = file(b"INFO disk fine\nERROR disk full\nERROR bad \xff byte\nERROR disk gone\n");
        let mut command = on(master, "log_mining");
        let mut child =
            command.arg(log.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(answers.next().unwrap().starts_with("3 errors"));

        drop(log);
        child.stdin.take().unwrap().write_all(b"disk\n\nfine\n").unwrap();
        assert_eq!(
            Vec::from_iter(answers),
            ["2 with \"disk\"", "  ERROR disk full", "  ERROR disk gone", "0 with \"fine\""]
        );
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn custom_rdd_counts_the_twin_primes() {
    for master in MASTERS {
        let printed = stdout(&mut on(master, "custom_rdd"));
        let counts = Vec::from_iter(printed.lines().map(|line| numbers(line)[0] as u32));
        // There are 2, 8, 35, 205, 1,224 and 8,169 pairs below the powers of ten; then the stages.
        assert_eq!(counts, [2, 6, 27, 170, 1019, 6945, 2]);
    }
}

#[test]
fn near_duplicates_keeps_the_first_file_of_each_component() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    fs::create_dir(&input).unwrap();
    let words = |from: u32| String::from_iter((from..from + 200).map(|n| format!("wörd{n} ")));
    // Each of the first four overlaps the next by 0.74, and the one after that by 0.54.
    let chain = [("b", words(0)), ("d", words(30)), ("a", words(60)), ("c", words(90))];
    let others = [("e", words(900)), ("f", words(900).to_uppercase()), ("g", words(500))];
    let short = [("h", String::new()), ("i", "hi".to_owned()), ("j", "Hi!".to_owned())];
    for (name, text) in chain.into_iter().chain(others).chain(short) {
        fs::write(input.join(name), text).unwrap();
    }
    let last_letter = |path: &str| path.trim().chars().next_back().unwrap();
    for master in MASTERS {
        let mut command = on(master, "near_duplicates");
        let printed =
            stdout(command.arg(&input).arg("--threshold=0.62").arg("--output").arg(&output));
        assert!(printed.starts_with("5 files"), "{printed}");
        let rows = printed.lines().filter_map(|line| line.strip_prefix('|'));
        let rows = rows.map(|row| String::from_iter(row.split_terminator('|').map(last_letter)));
        assert_eq!(Vec::from_iter(rows.skip(1)), ["ba", "ca", "da", "fe", "ji"]);

        let kept = rdd::Context::local(1).unwrap().json_file::<serde_json::Value>(&output).unwrap();
        let kept = kept.map(move |document| last_letter(document["file"].as_str().unwrap()));
        assert_eq!(sorted(kept.collect().unwrap()), ['a', 'e', 'g', 'h', 'i']);
        fs::remove_dir_all(&output).unwrap();

        let message = failure(on(master, "near_duplicates").arg(&input).arg("--word=("));
        assert!(message.starts_with("Error: regex parse error"), "{message}");
    }
    // Jupyter gets the table as HTML.
    let printed = stdout(example("near_duplicates").arg(&input).env("EVCXR_IS_RUNTIME", "1"));
    assert!(printed.contains("\nEVCXR_BEGIN_CONTENT text/html\n<table>"), "{printed}");
    assert!(printed.ends_with("</table>\nEVCXR_END_CONTENT\n"), "{printed}");
}
