//! The example of a daily job, run as a user would run it.

use crate::common::example::{example, failure, stdout};

#[test]
fn it_loads_reloads_corrects_and_forgets() {
    let masters = [
        "local[2]",
        #[cfg(feature = "cluster")]
        "local-cluster[2,1]",
    ];
    for master in masters {
        let table = tempfile::tempdir().unwrap();
        let run = |arguments: &str| {
            let mut command = example("daily_etl");
            command.env("RDD_MASTER", master).arg(table.path()).args(arguments.split(' '));
            command
        };
        let loaded = "2024-03-01 2 20.00\n2024-03-02 1 250.00\n2024-03-03 1 7.25\n";
        let corrected = "2024-03-01 3 23.00\n2024-03-03 2 32.25\n";
        let reloaded = "2024-03-01 2 20.00\n2024-03-03 2 32.25\n";
        let forgotten = "2024-03-01 1 19.90\n2024-03-03 2 32.25\n";
        for (arguments, output) in [
            ("load examples/data/events.jsonl", loaded),
            ("load examples/data/events.jsonl", loaded),
            ("correct examples/data/corrections.jsonl", corrected),
            ("load examples/data/events.jsonl 2024-03-01", reloaded),
            ("forget grace", &format!("deleted 1\n{forgotten}")),
            ("tidy", forgotten),
        ] {
            assert_eq!(stdout(&mut run(arguments)), output, "{arguments}");
        }
        assert!(failure(&mut run("load examples/data/events.jsonl 2.3.2024")).contains("no date"));
    }
}
