//! Common mistakes get an error that says what to do.

use std::process::Command;
use std::{env, fs};

/// What rustc says about a function body, checked against the library that this test links.
fn errors(body: &str) -> String {
    let executable = env::current_exe().unwrap();
    let built = executable.parent().unwrap();
    let is_library = |file: &fs::DirEntry| {
        let name = file.file_name().to_string_lossy().into_owned();
        name.starts_with("librdd-") && name.ends_with(".rlib")
    };
    let libraries = fs::read_dir(built).unwrap().flatten().filter(is_library);
    let newest = libraries.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("mistake.rs");
    let program = format!(
        "use rdd::prelude::*;
         #[derive(Clone)] pub struct Order;
         pub fn run(numbers: Rdd<i64>) {{ let _ = {body}; }}"
    );
    fs::write(&source, program).unwrap();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--out-dir"])
        .args([folder.path(), &source])
        .arg(format!("-Ldependency={}", built.display()))
        .arg(format!("--extern=rdd={}", newest.path().display()))
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_first_error(body: &str, headline: &str, advice: &str) {
    let errors = errors(body);
    let first = errors.split("\n\n").next().unwrap();
    assert!(first.lines().next().unwrap().contains(headline), "{body}:\n{errors}");
    assert!(first.contains(advice), "{body}:\n{errors}");
}

#[test]
fn a_record_without_serde() {
    for call in ["collect()", "repartition(2)", "key_by(|_| 1_u8).group_by_key()"] {
        assert_first_error(
            &format!("numbers.map(|_| Order).{call}"),
            "`Order` cannot be shuffled, stored or collected",
            "#[derive(Clone, serde::Serialize, serde::Deserialize)]",
        );
    }
}

#[test]
fn a_key_without_hash() {
    for call in ["reduce_by_key(|a, b| a + b)", "count_by_key()", "keys().distinct()"] {
        assert_first_error(
            &format!("numbers.map(|n| (std::collections::HashSet::from([n]), n)).{call}"),
            "`HashSet<i64>` cannot be a key",
            "PartialEq, Eq, Hash",
        );
    }
}

#[test]
fn a_float_key() {
    for call in ["reduce_by_key(|a, b| a + b)", "join(&numbers.key_by(|_| 0.5))", "sort_by_key()"] {
        assert_first_error(
            &format!("numbers.key_by(|&n| n as f64).{call}"),
            "`f64` cannot be",
            "rdd::OrderedFloat",
        );
    }
}

#[test]
fn the_advice_for_a_float_key_compiles() {
    let body = "numbers.key_by(|&n| rdd::OrderedFloat(n as f64)).reduce_by_key(|a, b| a + b)";
    assert_eq!(errors(body), "");
}

#[test]
fn a_captured_value_that_cannot_travel() {
    for (value, name) in [("Order", "Order"), ("std::sync::Mutex::new(0_u8)", "Mutex<u8>")] {
        assert_first_error(
            &format!(
                "{{ let x = {value}; numbers.map(rdd::capture!([x] |n| {{ let _ = x; n }})) }}"
            ),
            &format!("{name}` cannot be sent to an executor"),
            "ctx.per_executor(",
        );
    }
}

#[test]
fn a_variable_left_off_the_list() {
    let body = "{ let (a, b) = (1, 2); numbers.map(rdd::capture!([a] |n| n * a + b)) }";
    assert!(errors(body).contains("`b` captured here"), "{}", errors(body));
    assert_eq!(errors(&body.replace("[a]", "[a, b]")), "");
}
