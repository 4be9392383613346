//! Passes partitions through another program.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::Write;

use super::narrow::Keys;
use super::subprocess::Subprocess;
use crate::{Batches, Broadcast, CallSite, Rdd};

impl<T: Send + 'static> Rdd<T> {
    /// Runs a program for each partition, writes each record to it as a line, and gives the lines
    /// that it prints. `command` is the program and its arguments; no shell reads it.
    ///
    /// If the program fails, so does the task, with the end of what it wrote to its standard error.
    /// If the task is cancelled or needs no more lines, the program is killed.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let words = ctx.parallelize(["one", "two"].map(String::from), 2);
    /// assert_eq!(words.pipe(["tr", "a-z", "A-Z"]).collect()?, ["ONE", "TWO"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn pipe(&self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> Rdd<String>
    where
        T: Display,
    {
        self.pipe_with(command, [("", ""); 0])
    }

    /// [`pipe`](Self::pipe) with more environment variables for the program.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let printed = ctx.range(0..1, 1).pipe_with(["printenv", "MODEL"], [("MODEL", "small")]);
    /// assert_eq!(printed.collect()?, ["small"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn pipe_with(
        &self,
        command: impl IntoIterator<Item: AsRef<OsStr>>,
        env: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Rdd<String>
    where
        T: Display,
    {
        let command = Vec::from_iter(command.into_iter().map(owned));
        let env = Vec::from_iter(env.into_iter().map(|(name, value)| (owned(name), owned(value))));
        let has_program = !command.is_empty();
        let settings = Broadcast::new((command, env));
        let spec = self.narrow_spec(
            CallSite::here("pipe"),
            Keys::Changed,
            settings,
            |settings, partition, mut input| {
                let mut program = Subprocess::start(partition.task(), &settings.0, &settings.1)?;
                let mut next_input = move || {
                    let Some(records) = input.paced(usize::MAX)? else {
                        return Ok(None);
                    };
                    let mut text = Vec::new();
                    records.iter().try_for_each(|record| writeln!(text, "{record}"))?;
                    Ok(Some(text))
                };
                Ok(Batches::from_fn(move |_| program.next_lines(&mut next_input)))
            },
        );
        spec.require(has_program, || "the command is empty, but it must name a program".into())
            .build(&self.driver)
    }
}

fn owned(text: impl AsRef<OsStr>) -> OsString {
    text.as_ref().to_owned()
}
