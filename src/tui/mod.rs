//! The interactive viewer. Keys become actions, actions change state, drawing only reads state.

pub mod action;
pub mod ansi;
pub mod app;
pub mod canvas;
mod chrome;
mod command_line;
pub mod context;
mod export;
mod help;
pub mod jobs;
pub mod keys;
pub mod loading;
pub mod page;
mod prompt;
pub mod run;
pub mod screen;
pub mod scroll;
mod session;
mod terminal;
pub mod theme;
pub mod viewport;
pub mod views;
