//! A program that a task feeds and reads.
//!
//! Each of its three pipes has a thread, and the task waits only for their news. So it makes no
//! difference in which order the program reads and writes, and the task can always be cancelled.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use crate::batches::MAX_BATCH;
use crate::{Error, Result, TaskContext};

/// With these, a program that is built on this engine would join the cluster as an executor.
const CLUSTER_VARIABLES: [&str; 3] = ["RDD_JOIN", "RDD_SECRET", "RDD_SECRET_FILE"];

/// How many batches may wait for the program, and how many of its batches for the task.
const QUEUED_BATCHES: usize = 4;
const OUTPUT_BUFFER: usize = 64 << 10;
const STDERR_KEPT: usize = 4 << 10;

const CANCELLATION_CHECK: Duration = Duration::from_millis(50);
/// How long a program that has failed may take to close its standard error.
const STDERR_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Subprocess {
    task: TaskContext,
    name: String,
    child: Child,
    /// `None` once the input has ended, or the program wants no more of it.
    stdin: Option<Sender<Vec<u8>>>,
    unwritten: usize,
    output_ended: bool,
    is_reaped: bool,
    news: Receiver<News>,
    stderr: Receiver<String>,
}

enum News {
    Written,
    InputClosed,
    Lines(io::Result<Vec<String>>),
    OutputEnded,
}

impl Subprocess {
    /// `command` must not be empty.
    pub fn start(
        task: &TaskContext,
        command: &[OsString],
        env: &[(OsString, OsString)],
    ) -> Result<Self> {
        let name = format!("the program {:?}", command[0]);
        let child = spawn(command, env).map_err(|error| {
            Error::from(error).context(format!("starting {name}")).advice(
                "give the program and each argument as an item of its own, and install it wherever tasks run",
            )
        })?;
        let (stdin, input) = mpsc::channel();
        let (tell, news) = mpsc::sync_channel(QUEUED_BATCHES);
        let (tell_stderr, stderr) = mpsc::channel();
        let mut program = Self {
            task: task.clone(),
            name,
            child,
            stdin: Some(stdin),
            unwritten: 0,
            output_ended: false,
            is_reaped: false,
            news,
            stderr,
        };
        let tell_written = tell.clone();
        serve(program.child.stdin.take(), move |pipe| write_input(pipe, &input, &tell_written))?;
        serve(program.child.stdout.take(), move |pipe| read_lines(pipe, &tell))?;
        serve(program.child.stderr.take(), move |pipe| drop(tell_stderr.send(read_tail(pipe))))?;
        Ok(program)
    }

    /// More lines of output, or `None` once the program has succeeded. Meanwhile it is fed from
    /// `next_input`.
    pub fn next_lines(
        &mut self,
        next_input: &mut dyn FnMut() -> Result<Option<Vec<u8>>>,
    ) -> Result<Option<Vec<String>>> {
        while self.stdin.is_some() || !self.output_ended {
            self.task.check_cancelled()?;
            let has_room = self.stdin.is_some() && self.unwritten < QUEUED_BATCHES;
            match self.news.recv_timeout(if has_room { Duration::ZERO } else { CANCELLATION_CHECK })
            {
                Ok(News::Written) => self.unwritten -= 1,
                Ok(News::InputClosed) => self.stdin = None,
                Ok(News::OutputEnded) => self.output_ended = true,
                Ok(News::Lines(lines)) => {
                    let failed = |error| {
                        Error::from(error).context(format!("reading the output of {}", self.name))
                    };
                    return lines.map(Some).map_err(failed);
                }
                Err(_) if has_room => self.feed(next_input()?),
                Err(_) => {}
            }
        }
        let status = self.wait()?;
        if status.success() {
            return Ok(None);
        }
        let stderr = self.stderr.recv_timeout(STDERR_PATIENCE).unwrap_or_default();
        let said = if stderr.is_empty() {
            "and wrote no error".into()
        } else {
            format!("and wrote: {stderr}")
        };
        Err(Error::other(format!("{} failed ({status}) {said}", self.name)))
    }

    fn feed(&mut self, text: Option<Vec<u8>>) {
        match self.stdin.as_ref().zip(text).map(|(stdin, text)| stdin.send(text)) {
            Some(Ok(())) => self.unwritten += 1,
            _ => self.stdin = None,
        }
    }

    fn wait(&mut self) -> Result<ExitStatus> {
        let mut pause = Duration::from_micros(100);
        loop {
            if let Some(status) = self.child.try_wait()? {
                self.is_reaped = true;
                return Ok(status);
            }
            self.task.check_cancelled()?;
            // The writer must not be left waiting to tell its news.
            self.news.try_iter().for_each(drop);
            thread::sleep(pause);
            pause = (pause * 2).min(CANCELLATION_CHECK);
        }
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        // Once the program is reaped, its id may be another's. Errors mean that it has ended.
        if !self.is_reaped {
            #[cfg(unix)]
            {
                use rustix::process::{Pid, Signal, kill_process_group};
                let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            }
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn spawn(words: &[OsString], env: &[(OsString, OsString)]) -> io::Result<Child> {
    let mut command = Command::new(&words[0]);
    for name in CLUSTER_VARIABLES {
        command.env_remove(name);
    }
    // In a group of its own, it can be killed with all that it starts.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.args(&words[1..]).envs(env.iter().cloned());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

/// The thread ends when its pipe closes or nobody listens to it, so it is never joined.
fn serve<P: Send + 'static>(pipe: Option<P>, work: impl FnOnce(P) + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().name("rdd-pipe".into());
    Ok(thread.spawn(|| pipe.map(work)).map(drop)?)
}

/// A program may stop reading early. Its exit status tells whether that is a failure.
fn write_input(mut pipe: impl Write, input: &Receiver<Vec<u8>>, tell: &SyncSender<News>) {
    for text in input {
        if pipe.write_all(&text).is_err() || tell.send(News::Written).is_err() {
            break;
        }
    }
    drop(pipe);
    drop(tell.send(News::InputClosed));
}

fn read_lines(pipe: impl Read, tell: &SyncSender<News>) {
    let mut reader = BufReader::with_capacity(OUTPUT_BUFFER, pipe);
    while let Some(lines) = available_lines(&mut reader).transpose() {
        if tell.send(News::Lines(lines)).is_err() {
            return;
        }
    }
    drop(tell.send(News::OutputEnded));
}

/// Waits for one line, and adds those that can be had without waiting.
fn available_lines(reader: &mut BufReader<impl Read>) -> io::Result<Option<Vec<String>>> {
    let mut lines = Vec::new();
    while let Some(line) = reader.lines().next() {
        lines.push(line?);
        if lines.len() == MAX_BATCH || !reader.buffer().contains(&b'\n') {
            break;
        }
    }
    Ok((!lines.is_empty()).then_some(lines))
}

fn read_tail(pipe: impl Read) -> String {
    let mut tail = VecDeque::new();
    for byte in BufReader::new(pipe).bytes().map_while(Result::ok) {
        if tail.len() == STDERR_KEPT {
            tail.pop_front();
        }
        tail.push_back(byte);
    }
    String::from_utf8_lossy(tail.make_contiguous()).trim().to_owned()
}
