//! Taking over the terminal, and giving it back however the viewer ends.
#![allow(unsafe_code)]

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::Duration;
use std::{panic, thread};

use crossterm::terminal;
use parking_lot::Mutex;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;

use super::canvas::Size;

/// The alternate screen, with no cursor and no wrapping at the margin.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
/// Asks for presses and drags only. crossterm's own command would also report every move of the pointer.
const MOUSE_ON: &str = "\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l";
/// How long the viewer gets to end by itself. It may be stuck writing to a stalled link.
const GRACE: Duration = Duration::from_secs(1);

static IS_RAW: AtomicBool = AtomicBool::new(false);
/// The messages of workers that panicked, held back because the alternate screen would lose them.
static WORKER_PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// What wakes the viewer's main loop.
pub enum Event {
    Input(crossterm::event::Event),
    /// A job has ended.
    Wake,
    Resize,
    Suspend,
    Resume,
    /// This signal is to end the viewer.
    End(i32),
}

/// The terminal in raw mode. Dropping this restores it.
pub struct Terminal {
    mouse: bool,
}

impl Terminal {
    pub fn open(mouse: bool, events: &Sender<Event>) -> io::Result<Self> {
        // crossterm too reports a resize, but misses one that comes before its first read.
        let signals = Signals::new([SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGTSTP, SIGCONT, SIGWINCH])?;
        let (owner, report) = (thread::current().id(), panic::take_hook());
        panic::set_hook(Box::new(move |panic| {
            if thread::current().id() == owner || !IS_RAW.load(Relaxed) {
                restore();
                report(panic);
            } else {
                WORKER_PANICS.lock().push(panic.to_string());
            }
        }));
        let terminal = Self { mouse };
        terminal.enter()?;
        let [for_keys, for_signals, for_hang_up] = std::array::from_fn(|_| events.clone());
        thread::spawn(move || forward_input(&for_keys));
        thread::spawn(move || forward_signals(signals, &for_signals));
        thread::spawn(move || watch_for_hang_up(&for_hang_up));
        Ok(terminal)
    }

    /// Switches to raw mode and the alternate screen, at the start and after a suspension.
    pub fn enter(&self) -> io::Result<()> {
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        IS_RAW.store(true, Relaxed);
        self.send(&[ENTER, if self.mouse { MOUSE_ON } else { "" }].concat())
    }

    /// The terminal's size, or 80x24 if it reports none, as a serial line may.
    pub fn size(&self) -> Size {
        let (columns, rows) =
            terminal::size().ok().filter(|size| size.0 > 0 && size.1 > 0).unwrap_or((80, 24));
        Size { width: columns.min(1000).into(), height: rows.min(1000).into() }
    }

    pub fn send(&self, text: &str) -> io::Result<()> {
        send(text)
    }

    /// Copies to the clipboard by OSC 52, which a terminal may silently ignore.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        crossterm::execute!(io::stdout(), crossterm::clipboard::CopyToClipboard::to_clipboard_from(text))
    }

    /// Returns once the process is continued. Ctrl-Z stops the whole pipeline, as it does outside
    /// raw mode. Unlike SIGSTOP, SIGTSTP does nothing where no shell could continue the process.
    pub fn suspend(&self, whole_pipeline: bool) -> io::Result<()> {
        restore();
        // SAFETY: a zeroed `sigaction` is a valid one that asks for the default action, and the
        // handler that it replaces is put back as it was.
        unsafe {
            let (default, mut handler) = (std::mem::zeroed::<libc::sigaction>(), std::mem::zeroed());
            libc::sigaction(SIGTSTP, &default, &mut handler);
            libc::kill(if whole_pipeline { 0 } else { libc::getpid() }, SIGTSTP);
            libc::sigaction(SIGTSTP, &handler, std::ptr::null_mut());
        }
        self.enter()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
        crate::export::remove_unfinished();
        for message in WORKER_PANICS.lock().drain(..) {
            let _ = writeln!(io::stderr(), "tracedive: a worker {message}");
        }
    }
}

fn send(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

/// Leaves raw mode and the alternate screen. Failures are ignored, since the terminal may be gone.
fn restore() {
    if IS_RAW.swap(false, Relaxed) {
        let _ = send(&[MOUSE_OFF, LEAVE].concat());
        let _ = terminal::disable_raw_mode();
    }
}

/// Keys come from /dev/tty when standard input is the trace.
fn forward_input(events: &Sender<Event>) {
    while let Ok(input) = crossterm::event::read() {
        let _ = events.send(Event::Input(input));
    }
    exit_on_signal(SIGHUP, events);
}

fn forward_signals(mut signals: Signals, events: &Sender<Event>) {
    for signal in signals.forever() {
        let _ = match signal {
            SIGTSTP => events.send(Event::Suspend),
            SIGWINCH => events.send(Event::Resize),
            SIGCONT => events.send(Event::Resume),
            _ => return exit_on_signal(signal, events),
        };
    }
}

/// SIGHUP does not always come, and crossterm spins for ever on a terminal that has gone.
fn watch_for_hang_up(events: &Sender<Event>) {
    let mut watched = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one live `pollfd`. With no events asked for, only trouble ends the wait.
    while unsafe { libc::poll(&mut watched, 1, -1) } < 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return;
        }
    }
    if watched.revents & (libc::POLLHUP | libc::POLLERR) != 0 {
        exit_on_signal(SIGHUP, events);
    }
}

fn exit_on_signal(signal: i32, events: &Sender<Event>) {
    let _ = events.send(Event::End(signal));
    thread::sleep(GRACE);
    crate::export::remove_unfinished();
    let _ = terminal::disable_raw_mode();
    signal_hook::low_level::exit(128 + signal);
}
