//! Why goroutines wait, stop or pause the world, and which of the model's waits each reason is.

use crate::model::{FrameRole, Kind, Label, Symbols, WaitReason};

/// Where a goroutine enters the tracer or the CPU profiler. Closures and methods of these count too.
const TRACER_ENTRIES: &[&str] = &[
    "runtime.traceStartReadCPU",
    "runtime.(*traceAdvancerState)",
    "runtime.StartTrace",
    "runtime.StopTrace",
    "runtime.ReadTrace",
    "runtime/trace.Start",
    "runtime/trace.Stop",
    "runtime/trace.(*traceMultiplexer)",
    "runtime/trace.(*FlightRecorder)",
    "golang.org/x/exp/trace.(*FlightRecorder)",
    "runtime/pprof.profileWriter",
    "runtime/pprof.StopCPUProfile",
    "net/http/pprof.Trace",
    "net/http/pprof.Profile",
];

/// A goroutine that blocks inside one of these waits for the collector, on whatever semaphore or channel.
const COLLECTOR_FUNCTIONS: &[&str] = &[
    "runtime.mallocgc",
    "runtime.gcStart",
    "runtime.gcAssistAlloc",
    "runtime.gcMarkDone",
    "runtime.gcWaitOnMark",
    "runtime.GC",
    "runtime.stopTheWorld",
    "runtime.stopTheWorldGC",
];

/// Whether the function belongs to the code that records the trace.
pub fn is_tracer(function: &str) -> bool {
    let is_inside = |entry: &&str| {
        function.strip_prefix(entry).is_some_and(|rest| matches!(rest.bytes().next(), None | Some(b'.')))
    };
    TRACER_ENTRIES.iter().any(is_inside)
}

/// Whether the stack, innermost first, is of a goroutine that the runtime or the tracer runs for
/// itself. One that has called back into the program, as for a finalizer, is not.
fn is_system_goroutine(stack: &[(&str, FrameRole)]) -> bool {
    let is_housekeeping = |function: &str| {
        function.starts_with("runtime.") && !matches!(function, "runtime.main" | "runtime.corostart")
    };
    match stack.iter().rfind(|(function, _)| *function != "runtime.goexit") {
        None => false,
        Some((_, FrameRole::Tracer)) => !stack.iter().any(|(_, role)| role.is_user_code()),
        Some(_) => stack.iter().all(|(function, _)| is_housekeeping(function)),
    }
}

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
    Collector: WaitGc, "garbage collector";
    // As a wait, it is the collector suspending a goroutine to scan its stack.
    Preempted: WaitGc, "preempted";
    Gosched: WaitOther, "runtime.Gosched";
    Tracer: WaitOther, "tracer";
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
    pub fn from_stack(stack: &[(&str, FrameRole)]) -> Self {
        let innermost_in = |packages: &'static [&str]| {
            let functions = stack.iter().map(|&(function, _)| function);
            functions.take_while(move |function| packages.iter().any(|package| function.starts_with(package)))
        };
        let mut library_roles = stack.iter().map(|&(_, role)| role).take_while(|role| !role.is_user_code());
        if innermost_in(&["runtime."]).any(|function| COLLECTOR_FUNCTIONS.contains(&function)) {
            Known::Collector
        } else if is_system_goroutine(stack) {
            Known::System
        } else if library_roles.any(|role| role == FrameRole::Tracer) {
            Known::Tracer
        } else {
            // A read-write lock waits in the mutex that it is made of, so the outermost match counts.
            let blocking = innermost_in(&["runtime.", "sync.", "internal/", "time.", "net.runtime_"]);
            blocking.filter_map(Self::from_function).last().unwrap_or(Known::Unknown)
        }
    }

    fn from_function(function: &str) -> Option<Self> {
        Some(match function {
            "sync.(*Mutex).Lock" | "internal/sync.(*Mutex).Lock" => Known::Mutex,
            "sync.(*RWMutex).Lock" | "sync.(*RWMutex).RLock" => Known::RwMutex,
            "sync.(*WaitGroup).Wait" => Known::WaitGroup,
            "sync.(*Cond).Wait" => Known::Cond,
            "runtime.chanrecv1" | "runtime.chanrecv2" => Known::Receive,
            "runtime.chansend1" => Known::Send,
            "runtime.selectgo" => Known::Select,
            "runtime.block" => Known::Forever,
            "time.Sleep" => Known::Sleep,
            "internal/poll.runtime_pollWait" | "net.runtime_pollWait" => Known::Network,
            "runtime.coroswitch" | "runtime.corostart" => Known::Coroutine,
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
            Known::AssistWait
            | Known::Collector
            | Known::UntilGcEnds
            | Known::MarkTermination
            | Known::SweepTermination => WaitReason::GarbageCollection,
            _ => WaitReason::Unknown,
        }
    }

    /// The better of the reason that the event gave and the one that its stack shows.
    #[inline]
    pub fn refined_by(self, stack: Known) -> Known {
        match (self, stack) {
            (Known::Sync, Known::Mutex | Known::RwMutex | Known::WaitGroup) => stack,
            (
                Known::Sync | Known::Select | Known::Send | Known::Receive | Known::Sleep,
                Known::Collector | Known::Tracer | Known::System,
            ) => stack,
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
