//! From an error to a message and an exit status.

use std::path::Path;

use super::status;
use crate::report::file::file_name;

/// Wrong arguments that only the trace could show to be wrong. Exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

impl UsageError {
    /// For `map_err`: names the file that does not suit the arguments.
    pub fn about(path: &Path) -> impl Fn(String) -> Self {
        move |cause| Self(format!("{}: {cause}", file_name(path)))
    }
}

/// Tells the user, and returns the exit status that the error calls for.
pub fn report(error: &anyhow::Error) -> u8 {
    status::say(&format!("{error:#}"));
    if error.is::<UsageError>() { 2 } else { 1 }
}
