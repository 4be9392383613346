//! Logs of this version read for good, whatever happened to the file.

use serde_json::json;

use crate::log::Log;
use crate::{FIXTURE, answers, html, items};

#[test]
fn the_fixture_reads_in_full() {
    let answers = answers(FIXTURE);
    assert_eq!(answers["app"]["notes"], json!([]));
    let statuses = items(&answers["jobs"]["jobs"]).iter().map(|job| &job["status"]);
    assert!(statuses.eq(["failed", "succeeded", "succeeded"].iter()));
    assert_eq!(answers["app"]["counts"]["stages_skipped"], 1);
    assert_eq!(answers["app"]["counts"]["executors_lost"], 4);
    assert_eq!(answers["app"]["totals"]["failed"], 4);
    let ended = ["succeeded", "failed", "cancelled"].map(|how| &answers["app"]["totals"][how]);
    let ended: u64 = ended.iter().map(|count| count.as_u64().unwrap()).sum();
    assert_eq!(ended, FIXTURE.matches("task_ended").count() as u64);
}

#[test]
fn a_log_cut_anywhere_shows_what_came_before() {
    let header = FIXTURE.find('\n').unwrap();
    for end in (header..FIXTURE.len()).step_by(397) {
        let kept = &FIXTURE[..end];
        let whole_lines = &kept[..kept.rfind('\n').unwrap_or(end)];
        let jobs = whole_lines.matches("job_started").count();
        assert_eq!(answers(kept)["app"]["counts"]["jobs_started"], jobs, "cut at {end}");
    }
}

#[test]
fn a_cut_is_noted_and_leaves_its_job_running() {
    let kept = &FIXTURE[..FIXTURE.find("task_ended").unwrap()];
    let answers = answers(format!("{kept}\0\0\0\0"));
    let note = format!("The log is cut off in line {}.", kept.lines().count());
    assert_eq!(answers["app"]["notes"], json!([note]));
    assert_eq!(answers["jobs"]["jobs"][0]["status"], "running");
    assert_eq!(answers["failures"][0]["what"], "Job unfinished");
}

#[test]
fn events_and_fields_of_a_later_release_are_skipped() {
    let later = FIXTURE
        .replace(r#""time_us""#, r#""thread":7,"time_us""#)
        .replace(r#""partition""#, r#""rack":{"row":[1]},"partition""#)
        .replacen('\n', "\n{\"time_us\":0,\"event\":{\"gpu_added\":{\"gpu\":0}}}\n", 1);
    let mut expected = answers(FIXTURE);
    expected["app"]["notes"] = json!(["Events that this release cannot read were skipped: 1."]);
    assert_eq!(answers(later), expected);
}

#[test]
fn a_log_that_an_editor_saved_reads_the_same() {
    let windows = format!("\u{feff}{}", FIXTURE.replace('\n', "\r\n\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(answers(windows), answers(FIXTURE));
    assert_eq!(answers(utf16), answers(FIXTURE));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let newer = FIXTURE.replacen(r#""version":1"#, r#""version":2"#, 1);
    let damaged = FIXTURE.replacen('\n', "\n{oops\n", 1);
    for (log, cause) in [
        (newer.as_str(), "format version 2, but this release reads version 1"),
        (&damaged, "line 2 is not an event"),
        ("a,b\n1,2\n", "not the header of an rdd event log"),
        ("", "the file is empty"),
    ] {
        let error = html(log).map(drop).unwrap_err();
        assert!(error.contains(cause) && error.contains("run.jsonl"), "{error}");
    }
}

#[test]
fn text_cannot_leave_the_embedded_json() {
    let text = "</script><!--<script>{scripts}<img src=x>";
    let mut log = Log::new();
    log.event("warning", json!(text));
    assert!(!html(&log).unwrap().contains("<img"));
    assert_eq!(answers(&log)["failures"][0]["message"], text);
}
