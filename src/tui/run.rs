//! The two ways to run the viewer: on a terminal, and through a list of keys.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crossterm::event::{Event as Input, KeyEventKind};

use super::app::{App, Effect};
use super::canvas::Size;
use super::jobs::Jobs;
use super::keys::Key;
use super::loading::{Failure, Launch};
use super::screen::Screen;
use super::terminal::{Event, Terminal};
use crate::report::Look;

/// How often progress is redrawn.
const PROGRESS_TICK: Duration = Duration::from_millis(100);
/// How often an idle viewer asks whether its file has changed. Unlike notifications, asking works on NFS.
const FILE_TICK: Duration = Duration::from_secs(1);
/// How long a key that was typed ahead waits for the move that the key before it began.
const TYPE_AHEAD: Duration = Duration::from_millis(300);

/// Presses the keys without a terminal. Every job runs to its end before the next key.
pub fn replay_keys(launch: Launch, size: Size, keys: &[Key]) -> Result<App, Failure> {
    let mut app = App::new(launch, size, Jobs::new(|| ()));
    app.run_until_idle()?;
    for &key in keys {
        app.handle_key(key);
        app.run_until_idle()?;
    }
    Ok(app)
}

/// Runs the viewer on the terminal, and returns the exit status.
pub fn interact(launch: Launch, look: Look, mouse: bool) -> Result<u8, Failure> {
    let (sender, events) = mpsc::channel();
    let terminal = Terminal::open(mouse, &sender).map_err(Failure::Terminal)?;
    let mut app = App::new(launch, terminal.size(), Jobs::new(move || drop(sender.send(Event::Wake))));
    let outcome = main_loop(&mut app, &terminal, &events, Screen::new(look));
    // Dropping the terminal removes unfinished files, so a capture has to be saved first.
    let closed = app.close();
    drop(terminal);
    closed?;
    outcome.map_err(Failure::Terminal)
}

fn main_loop(
    app: &mut App,
    terminal: &Terminal,
    events: &Receiver<Event>,
    mut screen: Screen,
) -> io::Result<u8> {
    let (mut typed, mut last_press) = (VecDeque::<Key>::new(), Instant::now());
    loop {
        app.update();
        while let Some(key) = typed.pop_front_if(|_| !app.is_moving() || last_press.elapsed() > TYPE_AHEAD) {
            app.handle_key(key);
            app.update();
            last_press = Instant::now();
        }
        for effect in app.take_effects() {
            match effect {
                Effect::Quit => return Ok(0),
                Effect::Copy(text) => terminal.copy(&text)?,
                Effect::Redraw => screen.invalidate(),
                Effect::Suspend => {
                    terminal.suspend(true)?;
                    screen.invalidate();
                }
            }
        }
        terminal.send(&screen.diff(app.render()))?;

        let is_waiting = app.is_busy() || !typed.is_empty();
        let first = if is_waiting { events.recv_timeout(PROGRESS_TICK).ok() } else { idle(app, events) };
        // All waiting events are handled before the next frame is sent.
        for event in first.into_iter().chain(events.try_iter()) {
            match event {
                Event::Input(Input::Key(key)) if key.kind != KeyEventKind::Release => {
                    typed.extend(Key::from_event(key))
                }
                Event::Input(Input::Mouse(mouse)) => app.handle_mouse(mouse),
                Event::Resize => {
                    app.resize(terminal.size());
                    screen.invalidate();
                }
                Event::Suspend => terminal.suspend(false).map(|()| screen.invalidate())?,
                Event::Resume => {
                    terminal.enter()?;
                    app.resize(terminal.size());
                    screen.invalidate();
                }
                Event::End(signal) => return Ok(128 + signal as u8),
                Event::Input(_) | Event::Wake => {}
            }
        }
    }
}

/// Waits for an event, or for the file to change.
fn idle(app: &mut App, events: &Receiver<Event>) -> Option<Event> {
    loop {
        match events.recv_timeout(FILE_TICK) {
            Err(RecvTimeoutError::Timeout) if !app.check_file() => {}
            received => return received.ok(),
        }
    }
}
