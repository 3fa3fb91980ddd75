//! The interactive viewer. Keys become actions, actions change state, and drawing only reads state.
//!
//! From the bottom up:
//!
//! | Files | Job |
//! |---|---|
//! | `keys`, `action` | The names of keys, and the table of what each does |
//! | `canvas`, `scroll`, `page`, `completion`, `prompt`, `viewport` | Drawing with clipping, and the small states that views are made of |
//! | `jobs` | Background work, where the newest request wins |
//! | `scope`, `context`, `view` | What the views share, and the trait that each implements |
//! | `views` | The five tabs, and the overlay that says why a span was slow |
//! | `title`, `status`, `overlay`, `help` | What is drawn around and over the views |
//! | `filtering` | Checking a typed filter, and making a scope of it |
//! | `export`, `save`, `command_line` | What `x`, Ctrl-S and `y` do |
//! | `session`; `pipe_screen`, `provisional`, `loading` | The viewer with a trace; and until it has one |
//! | `app` | The whole viewer, as a state machine that needs no terminal |
//! | `screen`, `terminal`, `run` | Frames as bytes, raw mode and signals, and the main loop |
//!
//! The thread that draws never replays the trace. Whatever takes reading is a job, and the last
//! result stays on the screen until the next one is ready.

pub mod action;
pub mod app;
pub mod canvas;
mod command_line;
mod completion;
mod context;
mod export;
mod filtering;
mod help;
mod jobs;
pub mod keys;
pub mod loading;
mod overlay;
mod page;
mod pipe_screen;
mod prompt;
mod provisional;
pub mod run;
mod save;
mod scope;
pub mod screen;
mod scroll;
mod session;
mod status;
pub mod terminal;
mod title;
mod view;
mod viewport;
mod views;
