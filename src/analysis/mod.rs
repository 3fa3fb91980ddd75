//! Answers drawn from the model alone. The screen and the text commands share them.

pub mod findings;
pub mod select;
pub mod when;
