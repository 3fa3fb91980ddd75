//! What the Linux kernel's events mean, whichever file they came in.
//!
//! A reader decodes its bytes into an [`event::Event`] and hands it to [`interpret::Interpreter`],
//! which calls the sink. The same events make the same spans, whether they came as binary or as text.
//!
//! | Files | Hold |
//! |---|---|
//! | [`event`], [`interpret`] | What events say, and the spans that they make |
//! | [`pid_filter`] | Which threads a filtered recording follows |
//! | [`block`] | What tells one request to a disk from another |
//! | [`marker`] | What programs write to `trace_marker` |
//! | [`tracks`], [`kallsyms`] | The ids and names of tracks, and names for kernel addresses |
//! | [`bytes`], [`mod@format`], [`payload`] | Binary events, decoded by the formats that the file carries |
//! | [`fields`], [`printk`] | Their fields by name, for lists and details |
//! | [`scanner`], [`text`] | Events that were printed as text |

pub mod block;
pub mod bytes;
pub mod event;
pub mod fields;
pub mod format;
pub mod interpret;
pub mod kallsyms;
pub mod marker;
pub mod payload;
pub mod pid_filter;
pub mod printk;
pub mod scanner;
pub mod text;
pub mod tracks;
