//! What the Linux kernel's events mean, whichever file they came in.
//!
//! A reader decodes its bytes into an [`event::Event`] and hands it to [`interpret::Interpreter`],
//! which calls the sink. [`marker`] parses what programs write to `trace_marker`, [`tracks`] numbers
//! and names the tracks, and [`kallsyms`] names kernel addresses.

pub mod event;
pub mod interpret;
pub mod kallsyms;
pub mod marker;
pub mod tracks;
