//! ftrace as text: the kernel's own files, `trace-cmd report` and atrace.
//!
//! Lines are in order of time, so a slice is any run of whole lines. The scan parses every line once, to
//! learn what each slice inherits: the task on each CPU, and the open calls of a function graph.
//!
//! | Files | Hold |
//! |---|---|
//! | [`prefix`], [`columns`], [`graph`], [`line`] | The syntax of one line |
//! | [`normalize`], [`last_line`] | Text that was pasted, compressed or cut |
//! | [`call_clock`], [`decode`] | The thread and the time of a line that leaves them out |
//! | [`event_types`], [`cpu_state`], [`index`] | What the scan learns |
//! | [`file`], [`stacks`], [`replay`], [`raw`] | A scanned text, and its spans and raw events |
//! | [`mod@scan`], [`reader`] | The entry points |

mod call_clock;
mod columns;
mod cpu_state;
mod decode;
mod event_types;
mod file;
mod graph;
mod index;
mod last_line;
mod line;
mod normalize;
mod prefix;
mod raw;
mod reader;
mod replay;
mod scan;
mod stacks;

pub use columns::known_name;
pub use normalize::Encoding;
pub use raw::stream;
pub use scan::scan;
