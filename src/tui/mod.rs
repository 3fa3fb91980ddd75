//! The interactive viewer. Keys become actions, actions change state, drawing only reads state.

pub mod action;
pub mod app;
mod arrival;
pub mod canvas;
mod chrome;
mod command_line;
mod context;
mod export;
mod help;
mod jobs;
pub mod keys;
pub mod loading;
mod page;
mod prompt;
pub mod run;
mod save;
pub mod screen;
mod scroll;
mod session;
mod status;
pub mod terminal;
mod viewport;
pub mod views;
