//! The program of `docs/tutorial.md`, on the page's own input, with the output that the page shows.

use std::fs;

use crate::child;

const PAGE: &str = include_str!("../../../docs/tutorial.md");

mod program {
    include!("program.rs");

    pub fn run() {
        main().unwrap();
    }
}

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    let fenced = PAGE.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_page_shows_every_line_of_the_program_and_no_other() {
    let lines = |text: &'static str| text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut shown = Vec::from_iter(blocks("rust").flat_map(lines));
    // Each later step goes in before the end of `main`.
    let end = shown.iter().position(|&line| line == "Ok(())").unwrap();
    shown[end..].rotate_left(2);
    assert_eq!(shown, Vec::from_iter(lines(include_str!("program.rs"))));
}

#[test]
fn the_program_writes_its_table_on_threads_and_again_on_a_cluster() {
    let mut command = child::running(program::run);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("orders.csv"), blocks("csv").next().unwrap()).unwrap();
    for master in ["local[2]", "local-cluster[2,1]"] {
        let output = command.current_dir(&folder).env("RDD_MASTER", master).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(printed.contains(blocks("text").next().unwrap()), "{printed}{errors}");
        assert!(folder.path().join("sales/date=2024-03-02").is_dir());
    }
}
