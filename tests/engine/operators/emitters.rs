//! A closure that pushes records runs to its end, as any other does.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex};

use rdd::prelude::*;
use rdd::{Emitter, Result};

use crate::common::{assert_fails, everywhere, sorted};

#[test]
fn a_reader_that_stops_early_poisons_no_lock() -> Result<()> {
    let (ctx, lock) = (Context::local(1)?, Arc::new(Mutex::new(20_000_i64)));
    let held = lock.clone();
    let many = ctx.range(0..2, 1).flat_map_into(move |_, out| out.extend(0..*held.lock().unwrap()));
    assert_eq!(many.first()?, Some(0));
    // The next operator may take the same lock.
    assert_eq!(many.filter(move |n| *n < *lock.lock().unwrap()).count()?, 40_000);
    Ok(())
}

#[test]
fn a_closure_may_push_when_its_writer_is_dropped() -> Result<()> {
    struct Bytes<'a>(&'a mut Emitter<u8>);

    impl Write for Bytes<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.extend(bytes.iter().copied());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let ctx = Context::local(1)?;
    let bytes = ctx.range(0..1, 1).flat_map_into(|_, out| {
        let mut writer = BufWriter::new(Bytes(out));
        writer.write_all(&[7; 8000]).unwrap();
        panic!("too late");
    });
    assert_fails(bytes.first(), &["too late", "flat_map_into"]);
    Ok(())
}

#[test]
fn closures_that_push_many_records_can_follow_each_other() {
    everywhere(|ctx| {
        let many = ctx.range(0..2, 2).flat_map_into(|_, out| out.extend(0..10_000_i64));
        let twice = many.flat_map_into(|&n, out| out.extend([n, n]));
        assert_eq!(twice.sum()?, 2 * 9999 * 10_000);
        assert_eq!(sorted(twice.zip(&twice).map(|(a, b)| a - b).distinct().collect()?), [0]);
        Ok(())
    });
}
