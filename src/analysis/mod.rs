//! Answers drawn from the model alone. The screen and the text commands share them.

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
pub mod when;
pub mod why;
pub mod words;
