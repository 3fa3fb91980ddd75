//! Why a trace could not be read. Damage that leaves something to show is a warning instead.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input as a whole is of no use. The text gives the cause and what to try.
    #[error("{0}")]
    Refused(String),
    #[error("{cause} at byte {offset}")]
    Malformed { cause: String, offset: u64 },
    #[error("{action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub fn malformed(cause: impl Into<String>, offset: usize) -> Self {
        Self::Malformed { cause: cause.into(), offset: offset as u64 }
    }

    /// For `map_err`. `action` reads like "cannot open it".
    pub fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }
}
