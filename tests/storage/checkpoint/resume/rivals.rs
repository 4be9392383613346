//! Two drivers with one name.

use std::sync::Barrier;
use std::{fs, thread};

use rdd::Result;
use rdd::prelude::*;

use super::{Site, numbers, receipts, wait_until};
use crate::common::assert_fails;

/// Runs `rival` while a first run waits in partition 2, and gives what that one then returns.
fn meanwhile(site: &Site, rival: impl FnOnce()) -> Result<Vec<i64>> {
    fs::create_dir(site.path("stored"))?;
    fs::write(site.path("hold-2"), "")?;
    thread::scope(|scope| {
        let first = scope.spawn(|| site.finish(1, numbers));
        wait_until(|| fs::read_to_string(site.path("log")).is_ok_and(|log| log.contains('2')));
        assert_eq!(receipts(site), 2);
        rival();
        let _ = fs::remove_file(site.path("hold-2"));
        first.join().unwrap()
    })
}

#[test]
fn a_second_driver_on_this_machine_is_turned_away() -> Result<()> {
    let site = Site::new();
    let first = meanwhile(&site, || assert_fails(site.finish(1, numbers), &["still computing"]));
    assert_eq!((first?, site.computed()), (Vec::from_iter(0..100), vec![0, 1, 2, 3, 4]));
    Ok(())
}

#[test]
fn a_driver_on_another_machine_takes_over_and_the_first_stops() -> Result<()> {
    let site = Site::new();
    let plan = |number| site.path(&format!("stored/job/_plan-000000000{number}.jsonl"));
    thread::scope(|scope| {
        let mut second = None;
        let first = meanwhile(&site, || {
            // Another machine does not see the first one's lock.
            let text = fs::read_to_string(plan(0)).unwrap();
            let run = &text.split(r#""run":""#).nth(1).unwrap()[..16];
            fs::remove_file(std::env::temp_dir().join(format!("rdd-resumable-{run}.lock")))
                .unwrap();
            second = Some(scope.spawn(|| site.finish(1, numbers)));
            wait_until(|| plan(1).exists() && !plan(0).exists());
        });
        assert!(first.is_err());
        assert_eq!(second.unwrap().join().unwrap().unwrap(), Vec::from_iter(0..100));
    });
    assert_eq!(site.computed(), [0, 1, 2, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_driver_whose_checkpoint_is_deleted_stops_and_stores_nothing() {
    let site = Site::new();
    let ctx = site.context(1);
    let first = meanwhile(&site, || assert!(ctx.delete_checkpoint("job").unwrap()));
    assert_fails(first, &["taken over the checkpoint or deleted it"]);
    assert!(ctx.load_checkpoint::<i64>("job").unwrap().is_none());
}

#[test]
fn of_different_jobs_that_start_at_once_exactly_one_gets_the_name() {
    for _ in 0..10 {
        let (site, start) = (Site::new(), Barrier::new(3));
        let run = |tag: i64| {
            let tagged = numbers(&site.context(1)).map(rdd::capture!([tag] move |_| tag));
            start.wait();
            let records = tagged.resumable("job").and_then(|stored| stored.collect());
            records.inspect(|records| assert_eq!(records, &[tag; 100])).map_err(|it| it.to_string())
        };
        let ends = thread::scope(|scope| {
            [1, 2, 3].map(|tag| scope.spawn(move || run(tag))).map(|run| run.join().unwrap())
        });
        let refused =
            |end: &&Result<_, String>| end.as_ref().is_err_and(|it| it.contains("captured"));
        assert_eq!((ends.iter().flatten().count(), ends.iter().filter(refused).count()), (1, 2));
    }
}
