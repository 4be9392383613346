//! The example of a daily job, run as a user would run it.

use std::path::Path;

use crate::common::example::{example, failure, stdout};
use crate::files::Files;

#[test]
fn it_replaces_only_the_dates_that_it_is_given() {
    let files = Files::new();
    let corrected = files.write(
        "corrected",
        r#"{"at": "2024-03-02T08:00:00Z", "user": "ada", "amount": "25.00"}
           {"at": "2024-03-03T08:00:00Z", "user": "ada", "amount": "1.00"}"#,
    );
    let masters = [
        "local[2]",
        #[cfg(feature = "cluster")]
        "local-cluster[2,1]",
    ];
    for master in masters {
        let run = |events: &Path, dates: &[&str]| {
            let mut command = example("daily_etl");
            command.env("RDD_MASTER", master).arg(events).arg(files.path(master)).args(dates);
            command
        };
        let all = stdout(&mut run("examples/data/events.jsonl".as_ref(), &[]));
        assert_eq!(all, "2024-03-01 2 20.00\n2024-03-02 1 250.00\n2024-03-03 1 7.25\n");
        assert_eq!(stdout(&mut run(&corrected, &["2024-03-02"])), "2024-03-02 1 25.00\n");
        let after = stdout(&mut run(&files.write("no events", ""), &[]));
        assert_eq!(after, all.replace("250.00", "25.00"));
        assert!(failure(&mut run(&corrected, &["2.3.2024"])).contains("no date"));
    }
}
