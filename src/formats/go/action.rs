//! What an event means, in terms that both layouts share. Stacks and strings are still ids.

use super::reasons::Known;

/// The owner of batches that belong to no thread or processor.
pub const NOBODY: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Known(Known),
    String(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Runnable,
    Running,
    Syscall,
    Waiting,
}

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Heap,
    HeapGoal,
    ProcessorLimit,
}

/// Unless it names a goroutine, an action is that of the one that its batch's owner is running.
/// A `sequence` counts a goroutine's wake-ups and starts, and is zero where the event has none.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Start {
        goroutine: u64,
        sequence: u64,
        label: u64,
    },
    Block {
        reason: Reason,
        stack: u64,
    },
    Unblock {
        goroutine: u64,
        sequence: u64,
        stack: u64,
    },
    /// It leaves the processor, but stays runnable.
    Stop {
        reason: Reason,
        stack: u64,
    },
    Create {
        goroutine: u64,
        entry: u64,
        stack: u64,
        is_blocked: bool,
    },
    /// A C thread calls into Go.
    CreateInSyscall {
        goroutine: u64,
    },
    Destroy,
    /// It hands the thread to a coroutine.
    Switch {
        goroutine: u64,
        sequence: u64,
        destroy: bool,
    },
    /// How a goroutine has been since the generation began.
    Restate {
        goroutine: u64,
        thread: u64,
        status: Status,
        stack: u64,
    },
    /// The goroutine that was just listed or created is not runnable after all.
    Correct {
        goroutine: u64,
        status: Status,
    },
    Label {
        label: u64,
    },

    SyscallBegin {
        stack: u64,
    },
    SyscallEnd {
        kept_processor: bool,
    },
    /// A system call that has no length, unless `SyscallBlocked` follows.
    SyscallNoted {
        stack: u64,
    },
    SyscallBlocked,
    /// It came back at `ticks`, or now if those are zero.
    SyscallReturned {
        goroutine: u64,
        sequence: u64,
        ticks: u64,
    },

    TakeProcessor {
        processor: u64,
    },
    DropProcessor,
    TakeThread {
        thread: u64,
    },

    GcBegin {
        stack: u64,
    },
    GcActive,
    GcEnd,
    PauseBegin {
        reason: Reason,
        stack: u64,
    },
    PauseEnd,
    AssistBegin {
        stack: u64,
    },
    AssistActive {
        goroutine: u64,
    },
    AssistEnd,
    SweepBegin {
        stack: u64,
    },
    SweepEnd {
        swept: u64,
        reclaimed: u64,
    },
    Set {
        level: Level,
        value: u64,
    },

    TaskBegin {
        task: u64,
        parent: u64,
        name: u64,
        stack: u64,
    },
    TaskEnd {
        task: u64,
        stack: u64,
    },
    RegionBegin {
        task: u64,
        name: u64,
        stack: u64,
    },
    RegionEnd {
        task: u64,
        name: u64,
        stack: u64,
    },
    Log {
        task: u64,
        category: u64,
        message: Message,
        stack: u64,
    },

    Nothing,
}

#[derive(Clone, Copy, Debug)]
pub enum Message {
    String(u64),
    /// Its length and bytes lie at this offset of the file.
    At(u64),
}

/// What an owner's events take for granted. `None` is for what has not been seen to be set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// Zero for none.
    pub goroutine: Option<u64>,
    /// The processor of a thread, or the thread of a processor. It may be [`NOBODY`].
    pub partner: Option<u64>,
    /// The ticks and the stack of the latest event that a later one may amend.
    pub amendable: Option<(u64, u64)>,
}

impl Context {
    #[inline(always)]
    pub fn observe(&mut self, action: Action, owner: u64, ticks: u64) {
        match action {
            Action::Start { goroutine, .. }
            | Action::Switch { goroutine, .. }
            | Action::CreateInSyscall { goroutine }
            | Action::Restate { goroutine, status: Status::Running, .. } => self.goroutine = Some(goroutine),
            Action::Restate { goroutine, thread, status: Status::Syscall, .. } if thread == owner => {
                self.goroutine = Some(goroutine);
            }
            Action::Block { .. }
            | Action::Stop { .. }
            | Action::Destroy
            | Action::SyscallEnd { kept_processor: false }
            | Action::SyscallBlocked => self.goroutine = Some(0),
            Action::TakeProcessor { processor: partner } | Action::TakeThread { thread: partner } => {
                self.partner = Some(partner);
            }
            Action::DropProcessor => self.partner = Some(NOBODY),
            Action::SyscallNoted { stack } | Action::Create { entry: stack, .. } => {
                self.amendable = Some((ticks, stack))
            }
            _ => {}
        }
    }

    /// Fills what is unset from an earlier context.
    pub fn after(self, earlier: Self) -> Self {
        Self {
            goroutine: self.goroutine.or(earlier.goroutine),
            partner: self.partner.or(earlier.partner),
            amendable: self.amendable.or(earlier.amendable),
        }
    }
}
