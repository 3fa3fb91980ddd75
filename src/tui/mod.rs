//! The interactive viewer. Keys become actions, actions change state, drawing only reads state.

pub mod action;
pub mod canvas;
pub mod context;
pub mod jobs;
pub mod keys;
pub mod page;
pub mod scroll;
pub mod theme;
pub mod viewport;
pub mod views;
