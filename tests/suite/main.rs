//! The integration tests, as one program so that they link once.

mod binary;
mod commands;
mod input;
mod support;
mod tables;
mod top;
