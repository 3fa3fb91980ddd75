//! Why a trace could not be read. Damage that leaves something to show is a warning instead.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The variant is for callers to tell causes apart. Its text is for the user, and gives the cause
/// and what to try; the caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The path names nothing that can be read, or what it names changed or broke while it was read.
    #[error("{0}")]
    Unreadable(String),
    /// The file is something else than a trace.
    #[error("{0}")]
    NotATrace(String),
    /// It is a trace, but of a kind, or wanted for a job, that tracedive does not handle.
    #[error("{0}")]
    Unsupported(String),
    /// It is a trace with nothing in it.
    #[error("{0}")]
    NoEvents(String),
    /// It goes past one of the limits in the manual.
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

    /// For `map_err`. `action` reads like "cannot open it".
    pub fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }
}
