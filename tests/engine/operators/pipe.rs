//! Partitions through other programs.

use rdd::Result;
use rustix::process::{Pid, test_kill_process};

use crate::common::{assert_fails, everywhere, local};
use crate::support::waiting::wait_until;

#[test]
fn much_input_and_output_never_deadlock() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..100_000, 2);
        assert_eq!(
            numbers.pipe(["cat"]).collect()?,
            Vec::from_iter((0..100_000).map(|n| n.to_string()))
        );
        assert_eq!(numbers.pipe(["sort", "-rn"]).first()?.unwrap(), "49999");
        let talks_first = numbers.pipe(["sh", "-c", "seq 50000; seq 50000 >&2; wc -l"]);
        assert_eq!(talks_first.count()?, 100_002);
        Ok(())
    });
}

#[test]
fn a_program_may_leave_its_input_unread() -> Result<()> {
    let ctx = local();
    assert_eq!(ctx.range(0..i64::MAX, 1).pipe(["head", "-n", "2"]).collect()?, ["0", "1"]);
    assert_eq!(
        ctx.range(0..0, 2).pipe(["printf", r"a\r\n\nb"]).glom().collect()?,
        [["a", "", "b"]; 2]
    );
    Ok(())
}

#[test]
fn arguments_stay_text_and_the_clusters_secret_stays_here() {
    everywhere(|ctx| {
        let one = ctx.range(0..1, 1);
        assert_eq!(one.pipe(["printf", "%s", "$HOME; * | `x`"]).collect()?, ["$HOME; * | `x`"]);
        let variables = one.pipe_with(["env"], [("COLOUR", "red")]).collect()?;
        assert!(variables.contains(&"COLOUR=red".to_owned()));
        assert!(
            !variables
                .iter()
                .any(|line| line.starts_with("RDD_SECRET") || line.starts_with("RDD_JOIN"))
        );
        Ok(())
    });
}

#[test]
fn failures_say_what_the_program_said() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..10, 1);
        let failing = numbers.pipe(["sh", "-c", "cat; seq 9999 >&2; echo out of tea >&2; exit 3"]);
        assert_fails(failing.count(), &["pipe at", "\"sh\"", "exit status: 3", "out of tea"]);
        assert_fails(numbers.pipe(["wc -l"]).count(), &["starting", "\"wc -l\"", "each argument"]);
        assert_fails(numbers.pipe([""; 0]).count(), &["empty"]);
        assert_fails(numbers.pipe(["printf", r"\377"]).count(), &["UTF-8"]);
        let broken = numbers.try_map(|n| if n < 9 { Ok(n) } else { Err("bad record") });
        assert_fails(broken.pipe(["wc", "-l"]).count(), &["bad record"]);
        Ok(())
    });
}

fn has_ended(pid: &str) -> bool {
    // In a container, nobody may be there to reap an orphan.
    let is_zombie = std::fs::read_to_string(format!("/proc/{pid}/stat"))
        .is_ok_and(|stat| stat.contains(") Z "));
    is_zombie || test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err()
}

#[test]
fn a_program_and_its_children_are_killed_when_no_longer_needed() -> Result<()> {
    let ctx = local();
    let one = ctx.range(0..1, 1);
    let child = one.pipe(["sh", "-c", "sleep 600 & echo $!; wait"]).first()?.unwrap();
    wait_until(|| has_ended(&child));

    let file = tempfile::NamedTempFile::new()?;
    let script = r#"echo $$ > "$0"; exec sleep 600"#;
    let job = one.pipe(["sh", "-c", script, file.path().to_str().unwrap()]).count_async();
    let written = || std::fs::read_to_string(&file).unwrap();
    wait_until(|| written().ends_with('\n'));
    assert!(!has_ended(written().trim()));
    drop(job);
    wait_until(|| has_ended(written().trim()));
    Ok(())
}
