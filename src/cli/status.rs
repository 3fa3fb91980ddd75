//! Standard error: messages, and on a terminal one line of progress that gives way to all else.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::text::printable;
use crate::source::take_notice;

/// A job that is done sooner shows nothing.
const TICK: Duration = Duration::from_millis(200);

static STATUS_LINE: Mutex<StatusLine> =
    Mutex::new(StatusLine { progress: String::new(), printed: None, is_mid_line: false });
/// Held by the one job whose progress is shown.
static PROGRESS_LOCK: Mutex<()> = Mutex::new(());
static STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);

struct StatusLine {
    progress: String,
    /// When standard output last reached the terminal.
    printed: Option<Instant>,
    is_mid_line: bool,
}

impl StatusLine {
    fn show(&mut self, progress: String) {
        if progress != self.progress {
            // With wrapping off, a long line stays on the one row that can be erased.
            let _ = io::stderr().write_all(format!("\r\x1b[K\x1b[?7l{progress}\x1b[?7h\r").as_bytes());
            self.progress = progress;
        }
    }
}

/// A message for the user, on a line of its own.
pub fn say(message: &str) {
    let mut status_line = STATUS_LINE.lock();
    status_line.show(String::new());
    let _ = io::stderr().write_all(format!("tracedive: {}\n", printable(message)).as_bytes());
}

fn say_notice() {
    take_notice().inspect(|notice| say(notice));
}

fn is_shown() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Runs `job`, and meanwhile shows what `progress` says.
pub fn while_showing<T>(mut progress: impl FnMut() -> String + Send, job: impl FnOnce() -> T) -> T {
    let job = || {
        let result = job();
        say_notice();
        result
    };
    if !is_shown() {
        return job();
    }
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut lock = None;
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                say_notice();
                let line = printable(&progress()).into_owned();
                lock = lock.or_else(|| PROGRESS_LOCK.try_lock());
                let mut status_line = STATUS_LINE.lock();
                if lock.is_some()
                    && !status_line.is_mid_line
                    && status_line.printed.is_none_or(|at| at.elapsed() > TICK)
                {
                    status_line.show(line);
                }
            }
            if lock.is_some() {
                STATUS_LINE.lock().show(String::new());
            }
        });
        job()
    })
}

/// Whether standard output is a pipe that was closed, as by `head`.
pub fn is_stdout_closed() -> bool {
    STDOUT_CLOSED.load(Relaxed)
}

/// Standard output, which first takes the progress off a terminal.
pub struct Stdout {
    is_terminal: bool,
}

impl Stdout {
    pub fn new() -> Self {
        Self { is_terminal: io::stdout().is_terminal() }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut status_line = self.is_terminal.then(|| STATUS_LINE.lock());
        if let Some(status_line) = &mut status_line {
            status_line.show(String::new());
            (status_line.printed, status_line.is_mid_line) = (Some(Instant::now()), !bytes.ends_with(b"\n"));
        }
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes).and_then(|()| stdout.flush()).map(|()| bytes.len()).map_err(|error| {
            STDOUT_CLOSED.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Relaxed);
            io::Error::new(error.kind(), format!("cannot write to standard output: {error}"))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
