//! The report of `why`, for the command and the viewer.
//!
//! | File | Job |
//! |---|---|
//! | `lines` | [`Row`], and the kinds of line that sections are made of |
//! | `waits` | The sections on states: the split, wakers, processors and the disk |
//! | `work` | The sections on spans: children, links, launched work and gaps |
//! | `text` | The heading, and the sections in order |
//! | `json` | The object of `--json` |

mod json;
mod lines;
mod text;
mod waits;
mod work;

pub use json::WhyJson;
pub use lines::Row;
pub use text::rows;
