//! What an event means, in terms that v1 and v2 share. Stacks and strings are still the file's ids.

use super::reasons::Reason;
use crate::model::{Track, TrackClass};

/// The runtime's id for "no thread" and "no processor".
pub const NO_OWNER: u64 = u64::MAX;

/// How an event gives the reason for a wait or a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasonRef {
    /// By its type or by a number, as in v1.
    Implied(Reason),
    /// By the id of a string, as in v2.
    String(u64),
}

/// The state of a goroutine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Runnable,
    Running,
    Syscall,
    Waiting,
}

/// A quantity that the runtime reports whenever it changes.
#[derive(Clone, Copy, Debug, strum::Display, strum::EnumIter)]
pub enum Counter {
    #[strum(to_string = "heap")]
    Heap,
    #[strum(to_string = "heap goal")]
    HeapGoal,
    #[strum(to_string = "GOMAXPROCS")]
    Gomaxprocs,
}

impl Counter {
    pub fn track(self) -> Track {
        Track::new(TrackClass::Counter, self as u64)
    }
}

/// What an event does. Unless it names a goroutine, it is about the one that its batch's owner is running.
///
/// A `sequence` is the goroutine's count of wake-ups and starts, or zero if the event has none.
#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub enum Action {
    Start { goroutine: u64, sequence: u64, label: u64 },
    Block { reason: ReasonRef, stack: u64 },
    Unblock { goroutine: u64, sequence: u64, stack: u64 },
    /// The goroutine is preempted or yields, and stays runnable.
    Stop { reason: ReasonRef, stack: u64 },
    Create { goroutine: u64, entry: u64, stack: u64, is_blocked: bool },
    /// A C thread calls into Go.
    CreateInSyscall { goroutine: u64 },
    Destroy,
    /// The goroutine hands its thread to a coroutine.
    Switch { goroutine: u64, sequence: u64, destroy: bool },
    /// The state that a goroutine has been in since the generation began.
    Status { goroutine: u64, thread: u64, status: Status, stack: u64 },
    /// In v1, the goroutine that the previous event created is not runnable, but in this state.
    InitialStatus { goroutine: u64, status: Status },
    Label { label: u64 },

    SyscallBegin { stack: u64 },
    SyscallEnd { kept_processor: bool },
    /// In v1, a system call. It is an instant, unless `SyscallBlocked` follows.
    SyscallInstant { stack: u64 },
    SyscallBlocked,
    /// In v1, a blocked system call returned at `ticks`, or just now if those are zero.
    SyscallReturned { goroutine: u64, sequence: u64, ticks: u64 },

    AcquireProcessor { processor: u64 },
    ReleaseProcessor,
    AcquireThread { thread: u64 },

    GcBegin { stack: u64 },
    GcActive,
    GcEnd,
    PauseBegin { reason: ReasonRef, stack: u64 },
    PauseEnd,
    AssistBegin { stack: u64 },
    AssistActive { goroutine: u64 },
    AssistEnd,
    SweepBegin { stack: u64 },
    SweepEnd { swept: u64, reclaimed: u64 },
    SetCounter { counter: Counter, value: u64 },

    TaskBegin { task: u64, parent: u64, name: u64, stack: u64 },
    TaskEnd { task: u64, stack: u64 },
    RegionBegin { task: u64, name: u64, stack: u64 },
    RegionEnd { task: u64, name: u64, stack: u64 },
    Log { task: u64, category: u64, message: Message, stack: u64 },

    /// An event that is only counted.
    Other,
}

/// Where the text of a log is.
#[derive(Clone, Copy, Debug)]
pub enum Message {
    String(u64),
    /// Its length and bytes follow the event, at this offset of the file.
    Inline(u64),
}

/// What an owner's earlier events have established, and its later ones rely on. A field is `None` until an
/// event has set it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OwnerContext {
    /// The goroutine that the owner is running, or zero for none.
    pub goroutine: Option<u64>,
    /// The owner's processor if it is a thread, or its thread if it is a processor. It may be [`NO_OWNER`].
    pub paired_with: Option<u64>,
    /// The ticks and the stack of the latest `Create` or `SyscallInstant`, which v1's `InitialStatus` and
    /// `SyscallBlocked` refer back to.
    pub provisional: Option<(u64, u64)>,
}

impl OwnerContext {
    /// Updates the context for one event of `owner`.
    #[inline(always)]
    pub fn observe(&mut self, action: Action, owner: u64, ticks: u64) {
        match action {
            Action::Start { goroutine, .. }
            | Action::Switch { goroutine, .. }
            | Action::CreateInSyscall { goroutine }
            | Action::Status { goroutine, status: Status::Running, .. } => self.goroutine = Some(goroutine),
            Action::Status { goroutine, thread, status: Status::Syscall, .. } if thread == owner => {
                self.goroutine = Some(goroutine);
            }
            Action::Block { .. }
            | Action::Stop { .. }
            | Action::Destroy
            | Action::SyscallEnd { kept_processor: false }
            | Action::SyscallBlocked => self.goroutine = Some(0),
            Action::AcquireProcessor { processor: paired_with }
            | Action::AcquireThread { thread: paired_with } => {
                self.paired_with = Some(paired_with);
            }
            Action::ReleaseProcessor => self.paired_with = Some(NO_OWNER),
            Action::SyscallInstant { stack } | Action::Create { entry: stack, .. } => {
                self.provisional = Some((ticks, stack))
            }
            _ => {}
        }
    }

    /// Takes the fields that are not set from an earlier context.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            goroutine: self.goroutine.or(earlier.goroutine),
            paired_with: self.paired_with.or(earlier.paired_with),
            provisional: self.provisional.or(earlier.provisional),
        }
    }
}
