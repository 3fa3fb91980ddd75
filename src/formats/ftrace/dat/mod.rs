//! trace-cmd's `trace.dat`: the kernel's own pages, one buffer for each CPU of each instance.
//!
//! The scan dates each batch of pages by its first event, and reads few of the others. A slice is a range
//! of time across all buffers, since a thread moves between CPUs. To know who is running at its start, a
//! replay reads back to each buffer's last switch.
//!
//! | Files | Hold |
//! |---|---|
//! | [`block`], [`header`] | Where the tables and buffers are, and their compression |
//! | [`ring`], [`buffer`] | The records in a page, and the batches of pages in a buffer |
//! | [`file`], [`replay`], [`recent`] | A scanned file, its spans, and the batches that their arguments are read from |
//! | [`probe`], [`mod@scan`], [`reader`] | What the scan reads of the events, and the entry points |

mod block;
mod buffer;
mod file;
mod header;
mod probe;
mod reader;
mod recent;
mod replay;
mod ring;
mod scan;

pub use header::MAGIC;
pub use scan::scan;
