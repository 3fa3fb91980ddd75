//! The answers that the viewer and the commands share. They read a trace, and know no format.
//!
//! | Files | Answer |
//! |---|---|
//! | `findings` | What went wrong, and which code did it |
//! | `why`, `select` | Why one span was slow, and which span `--select` means |
//! | `requests`, `snapshot` | Which waits are work and which are idling; who is where at one moment |
//! | `tables`, `topic`, `diff`, `mmu` | The ranked tables of a range, and how two ranges differ |
//! | `profile`, `flame` | Weighted stacks, and their layout as a flame graph |
//! | `lanes` | What the timeline draws |
//! | `listing`, `instances` | Spans one by one: a page for the viewer, or all for a script |
//! | `sums`, `nesting`, `call_tree`, `range_set`, `words` | Parts that several of these use |

pub mod call_tree;
pub mod diff;
pub mod findings;
pub mod flame;
pub mod instances;
pub mod lanes;
pub mod listing;
pub mod mmu;
pub mod nesting;
pub mod profile;
pub mod range_set;
pub mod requests;
pub mod select;
pub mod snapshot;
pub mod sums;
pub mod tables;
pub mod topic;
pub mod why;
pub mod words;
