//! How a reader classifies frames, waits and well-known functions. Analysis uses these classes, never names.

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameRole {
    /// The traced program's own, as far as the reader can tell.
    #[default]
    Own,
    /// A third party's library.
    Dependency,
    /// The language's or the platform's library.
    StandardLibrary,
    /// The scheduler, the collector and the like, which are on a stack only to carry out a wait.
    Runtime,
    /// The code that records the trace.
    Tracer,
}

impl FrameRole {
    /// Whether the user wrote it or chose it.
    pub fn is_user_code(self) -> bool {
        self <= Self::Dependency
    }
}

/// What a thread waits for, more exactly than the [`Kind`](super::Kind) of its state says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum WaitReason {
    #[default]
    Unknown,
    /// For a mutex, a read-write lock or a monitor, which another thread holds.
    Mutex,
    /// For a condition variable's signal.
    Condition,
    /// For other threads to finish, as with a wait group or a join.
    Join,
    /// For room in a channel or a queue.
    Send,
    /// For an item from a channel or a queue.
    Receive,
    /// For whichever of several channels is ready first.
    Select,
    /// For the garbage collector. On a pause, it means that the collector requested the pause.
    GarbageCollection,
    /// The wait can never end.
    Forever,
}

/// What a well-known function or span is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Purpose {
    #[default]
    Unknown,
    /// Every thread begins in it, so it says nothing about any.
    ThreadStart,
    /// It serves one request.
    Handler,
    /// It waits for a remote peer: it makes a request, or reads the rest of one.
    Call,
    /// It serves a request that stays open by design, such as a watch or a websocket.
    Stream,
    /// It takes a mutex.
    Lock,
    /// It takes a token of a semaphore, a pool or a rate limiter.
    Acquire,
    Read,
    Write,
    /// It waits for a connection, for the start of a message, or for any of several sources of input.
    Poll,
    /// It waits for another thread or process.
    Wait,
    Sleep,
    /// It draws one frame of a user interface.
    Frame,
}
