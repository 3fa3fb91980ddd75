//! Why a trace could not be read. Damage that leaves something to show is a warning instead.

use std::io;

/// The result of reading or writing a trace.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or write a trace. Callers tell causes apart by the variant. The text is for the user,
/// and gives the cause and what to try; the caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be opened, or it changed or failed while it was being read.
    #[error("{0}")]
    Unreadable(String),
    /// The file is not a trace.
    #[error("{0}")]
    NotATrace(String),
    /// The file is a trace, but tracedive does not support its kind, or this operation on it.
    #[error("{0}")]
    Unsupported(String),
    /// The trace has no events.
    #[error("{0}")]
    NoEvents(String),
    /// The trace exceeds one of the limits in the manual.
    #[error("{0}")]
    LimitExceeded(String),
    #[error("{cause} at byte {offset}")]
    Malformed { cause: String, offset: u64 },
    /// Writing to the output that was named would destroy or garble something.
    #[error("{0}")]
    UnsafeOutput(String),
    /// An option does not suit the files.
    #[error("{0}")]
    WrongOption(String),
    /// One file among several failed. It names the file, so the caller need not.
    #[error("{name}: {cause}")]
    InFile { name: String, cause: Box<Error> },
    #[error("{action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub fn malformed(cause: impl Into<String>, offset: usize) -> Self {
        Self::Malformed { cause: cause.into(), offset: offset as u64 }
    }

    pub fn in_file(self, name: impl Into<String>) -> Self {
        match self {
            Self::Cancelled => self,
            cause => Self::InFile { name: name.into(), cause: Box::new(cause) },
        }
    }

    /// Makes a closure for `map_err`. `action` reads like "cannot open it".
    pub fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }
}
