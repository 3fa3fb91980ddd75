//! The integration tests, as one program so that they link once.

mod art;
mod art_scenario;
mod binary;
mod calls;
mod commands;
mod cut;
mod events;
mod export;
mod findings;
mod ftrace;
mod fuzzed;
mod go;
mod input;
mod json_keys;
mod lanes;
mod limits;
mod memory;
mod support;
mod sysprof;
mod table_views;
mod tables;
mod terminal;
mod top;
mod trace_event;
mod viewer;
mod why;
