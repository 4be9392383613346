//! Tells the user, before any task runs, about every closure of a job that cannot travel.

use std::fmt::Write;

use super::executable::Offset;
use super::{Closure, Handle, piece};
use crate::{CallSite, Error, Result};

const CURE: &str = "\
Name what each closure captures, and it travels:
    .filter(rdd::capture!([limit, prefix] |line| line.len() > limit && line.starts_with(prefix)))
Build what serde cannot carry, such as a regex or a connection, on each executor:
    let regex = ctx.per_executor(pattern, |pattern| Regex::new(pattern));
Share a large value among several closures with `ctx.broadcast(value)`.";

/// The operators that cannot travel, each with the number of bytes that are in the way.
#[derive(Default)]
pub(crate) struct Refusal(Vec<(CallSite, usize)>);

impl Refusal {
    /// Looks at the closure of the operator at `site`, and at the closures that it holds.
    pub fn check<A, R>(&mut self, site: &CallSite, closure: &Closure<A, R>) -> Result<()> {
        let bytes = self.foreign_bytes(&closure.0).map_err(|error| error.context(site))?;
        self.add(site, bytes);
        Ok(())
    }

    fn foreign_bytes(&mut self, handle: &Handle) -> Result<usize> {
        let Some(code) = handle.code() else {
            // Encoding may take long, so it is done now and not when the scheduler packs the stage.
            handle.small_encoding();
            return Ok(0);
        };
        Offset::of(std::ptr::from_ref(code.shape).cast())?;
        let (pieces, mut bytes) = piece::find(code);
        for piece in pieces {
            bytes += self.foreign_bytes(&piece.handle)?;
        }
        let Some(site) = handle.site() else {
            return Ok(bytes);
        };
        self.add(site, bytes);
        Ok(0)
    }

    /// One call may have several closures, or run in a loop, and is listed once.
    fn add(&mut self, site: &CallSite, bytes: usize) {
        if bytes > 0 {
            match self.0.iter_mut().find(|(known, _)| known == site) {
                Some((_, most)) => *most = bytes.max(*most),
                None => self.0.push((site.clone(), bytes)),
            }
        }
    }

    pub fn into_result(self) -> Result<()> {
        let mut message = match self.0.len() {
            0 => return Ok(()),
            1 => "a closure captures a value that cannot be sent to an executor:\n".to_owned(),
            count => {
                format!("{count} closures capture values that cannot be sent to an executor:\n")
            }
        };
        for (site, bytes) in self.0 {
            let unit = if bytes == 1 { "byte" } else { "bytes" };
            let _ = writeln!(message, "    {site} captures {bytes} {unit}");
        }
        Err(Error::invalid_input(message + CURE))
    }
}
