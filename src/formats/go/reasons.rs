//! Why goroutines wait, stop or pause the world, and which of the model's waits each reason is.

use crate::model::{Kind, Label, Symbols, WaitReason};

macro_rules! known {
    ($($name:ident: $kind:ident, $text:literal;)*) => {
        /// A reason that the runtime gives, or that a stack shows.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Known { $($name),* }

        const KNOWN: &[(Known, Kind, &str)] = &[$((Known::$name, Kind::$kind, $text)),*];
    };
}

known! {
    Unknown: WaitOther, "";
    Unspecified: WaitOther, "unspecified";
    Forever: WaitOther, "forever";
    Coroutine: WaitOther, "coroutine";
    Network: WaitNetwork, "network";
    Select: WaitChannel, "select";
    Send: WaitChannel, "chan send";
    Receive: WaitChannel, "chan receive";
    Sync: WaitLock, "sync";
    Mutex: WaitLock, "sync.Mutex";
    RwMutex: WaitLock, "sync.RWMutex";
    WaitGroup: WaitLock, "sync.WaitGroup";
    Cond: WaitLock, "sync.(*Cond).Wait";
    Sleep: WaitSleep, "sleep";
    AssistWait: WaitGc, "GC mark assist wait for work";
    UntilGcEnds: WaitGc, "wait until GC ends";
    WeakToStrong: WaitGc, "GC weak to strong wait";
    // As a wait, it is the collector suspending a goroutine to scan its stack.
    Preempted: WaitGc, "preempted";
    Gosched: WaitOther, "runtime.Gosched";
    System: WaitIdle, "system goroutine wait";
    Sweeper: WaitIdle, "GC background sweeper wait";
    IdleWorker: WaitOther, "GC (idle)";
    MarkTermination: WaitOther, "GC mark termination";
    SweepTermination: WaitOther, "GC sweep termination";
    HeapDump: WaitOther, "write heap dump";
    GoroutineProfile: WaitOther, "goroutine profile";
    GoroutineProfileCleanup: WaitOther, "goroutine profile cleanup";
    AllStacks: WaitOther, "all goroutines stack trace";
    ReadMemStats: WaitOther, "read mem stats";
    AllThreadsSyscall: WaitOther, "AllThreadsSyscall";
    Gomaxprocs: WaitOther, "GOMAXPROCS";
    StartTrace: WaitOther, "start trace";
    StopTrace: WaitOther, "stop trace";
}

impl Known {
    pub fn from_text(text: &[u8]) -> Self {
        KNOWN.iter().find(|known| known.2.as_bytes() == text).map_or(Known::Unknown, |known| known.0)
    }

    /// Undoes `as u8`.
    #[inline]
    pub fn from_index(index: u8) -> Self {
        KNOWN.get(usize::from(index)).map_or(Known::Unknown, |known| known.0)
    }

    /// What a goroutine with this stack, innermost first, is waiting for.
    pub fn from_stack(functions: &[&[u8]]) -> Self {
        let is_runtime = |function: &&[u8]| function.starts_with(b"runtime.") && *function != b"runtime.main";
        let outermost = functions.iter().rfind(|function| **function != b"runtime.goexit");
        if outermost.is_some_and(is_runtime) {
            return Known::System;
        }
        // A read-write lock waits in the mutex that it is made of, so the outermost match counts.
        let inside_library = |function: &&&[u8]| {
            let packages: [&[u8]; 5] = [b"runtime.", b"sync.", b"internal/", b"time.", b"net.runtime_"];
            packages.iter().any(|package| function.starts_with(package))
        };
        let reasons =
            functions.iter().take_while(inside_library).filter_map(|function| Self::from_function(function));
        reasons.last().unwrap_or(Known::Unknown)
    }

    fn from_function(function: &[u8]) -> Option<Self> {
        Some(match function {
            b"sync.(*Mutex).Lock" | b"internal/sync.(*Mutex).Lock" => Known::Mutex,
            b"sync.(*RWMutex).Lock" | b"sync.(*RWMutex).RLock" => Known::RwMutex,
            b"sync.(*WaitGroup).Wait" => Known::WaitGroup,
            b"sync.(*Cond).Wait" => Known::Cond,
            b"runtime.chanrecv1" | b"runtime.chanrecv2" => Known::Receive,
            b"runtime.chansend1" => Known::Send,
            b"runtime.selectgo" => Known::Select,
            b"runtime.block" => Known::Forever,
            b"time.Sleep" => Known::Sleep,
            b"internal/poll.runtime_pollWait" | b"net.runtime_pollWait" => Known::Network,
            _ => return None,
        })
    }

    fn wait_reason(self) -> WaitReason {
        match self {
            Known::Mutex | Known::RwMutex => WaitReason::Mutex,
            Known::Cond => WaitReason::Condition,
            Known::WaitGroup => WaitReason::Join,
            Known::Send => WaitReason::Send,
            Known::Receive => WaitReason::Receive,
            Known::Select => WaitReason::Select,
            Known::Forever => WaitReason::Forever,
            Known::AssistWait | Known::UntilGcEnds | Known::MarkTermination | Known::SweepTermination => {
                WaitReason::GarbageCollection
            }
            _ => WaitReason::Unknown,
        }
    }

    /// The better of the reason that the event gave and the one that its stack shows.
    #[inline]
    pub fn refined_by(self, stack: Known) -> Known {
        match (self, stack) {
            (Known::Sync, Known::Mutex | Known::RwMutex | Known::WaitGroup) => stack,
            (Known::Unknown | Known::Unspecified, _) if stack != Known::Unknown => stack,
            _ => self,
        }
    }
}

/// The kind and the label of each known reason.
pub struct Reasons {
    waits: [(Kind, Label); KNOWN.len()],
    /// For a task or a region whose name was lost.
    pub unnamed: Label,
    pub syscall: Label,
    /// The functions that lie under a goroutine's own first one.
    pub under_entry: [Label; 2],
}

impl Reasons {
    pub fn new(symbols: &Symbols) -> Self {
        let waits = std::array::from_fn(|index| {
            (KNOWN[index].1, symbols.wait_label(KNOWN[index].2, KNOWN[index].0.wait_reason()))
        });
        Self {
            waits,
            unnamed: symbols.label("(unnamed)"),
            syscall: symbols.label("syscall"),
            under_entry: ["runtime.goexit", "runtime.main"].map(|name| symbols.label(name)),
        }
    }

    #[inline]
    pub fn wait(&self, reason: Known) -> (Kind, Label) {
        self.waits[reason as usize]
    }
}
