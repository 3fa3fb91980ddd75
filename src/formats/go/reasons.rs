//! Why goroutines wait: the reasons that the runtime gives, and the more exact ones that stacks show.

use strum::{EnumString, FromRepr, IntoStaticStr, VariantArray};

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

/// Why a goroutine waits or stops, or why the world does. The text of each is its label, and is the
/// runtime's own where that has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, FromRepr, IntoStaticStr, VariantArray)]
#[repr(u8)]
pub enum Reason {
    #[strum(serialize = "")]
    Unknown,
    #[strum(serialize = "unspecified")]
    Unspecified,
    #[strum(serialize = "forever")]
    Forever,
    #[strum(serialize = "coroutine")]
    Coroutine,
    #[strum(serialize = "network")]
    Network,
    #[strum(serialize = "select")]
    Select,
    #[strum(serialize = "chan send")]
    Send,
    #[strum(serialize = "chan receive")]
    Receive,
    #[strum(serialize = "sync")]
    Sync,
    #[strum(serialize = "sync.Mutex")]
    Mutex,
    #[strum(serialize = "sync.RWMutex")]
    RwMutex,
    #[strum(serialize = "sync.WaitGroup")]
    WaitGroup,
    #[strum(serialize = "sync.(*Cond).Wait")]
    Cond,
    #[strum(serialize = "sleep")]
    Sleep,
    #[strum(serialize = "GC mark assist wait for work")]
    AssistWait,
    #[strum(serialize = "wait until GC ends")]
    UntilGcEnds,
    #[strum(serialize = "GC weak to strong wait")]
    WeakToStrong,
    #[strum(serialize = "garbage collector")]
    Collector,
    /// As a wait, this is the collector suspending a goroutine to scan its stack.
    #[strum(serialize = "preempted")]
    Preempted,
    #[strum(serialize = "runtime.Gosched")]
    Gosched,
    #[strum(serialize = "tracer")]
    Tracer,
    #[strum(serialize = "system goroutine wait")]
    System,
    #[strum(serialize = "GC background sweeper wait")]
    Sweeper,
    #[strum(serialize = "GC (idle)")]
    IdleWorker,
    #[strum(serialize = "GC mark termination")]
    MarkTermination,
    #[strum(serialize = "GC sweep termination")]
    SweepTermination,
    #[strum(serialize = "write heap dump")]
    HeapDump,
    #[strum(serialize = "goroutine profile")]
    GoroutineProfile,
    #[strum(serialize = "goroutine profile cleanup")]
    GoroutineProfileCleanup,
    #[strum(serialize = "all goroutines stack trace")]
    AllStacks,
    #[strum(serialize = "read mem stats")]
    ReadMemStats,
    #[strum(serialize = "AllThreadsSyscall")]
    AllThreadsSyscall,
    #[strum(serialize = "GOMAXPROCS")]
    Gomaxprocs,
    #[strum(serialize = "start trace")]
    StartTrace,
    #[strum(serialize = "stop trace")]
    StopTrace,
}

impl Reason {
    /// What a goroutine with this stack, innermost first, is waiting for.
    pub fn from_stack(stack: &[(&str, FrameRole)]) -> Self {
        let innermost_in = |packages: &'static [&str]| {
            let functions = stack.iter().map(|&(function, _)| function);
            functions.take_while(move |function| packages.iter().any(|package| function.starts_with(package)))
        };
        let mut library_roles = stack.iter().map(|&(_, role)| role).take_while(|role| !role.is_user_code());
        if innermost_in(&["runtime."]).any(|function| COLLECTOR_FUNCTIONS.contains(&function)) {
            Reason::Collector
        } else if is_system_goroutine(stack) {
            Reason::System
        } else if library_roles.any(|role| role == FrameRole::Tracer) {
            Reason::Tracer
        } else {
            // A read-write lock waits in the mutex that it is made of, so the outermost match counts.
            let blocking = innermost_in(&["runtime.", "sync.", "internal/", "time.", "net.runtime_"]);
            blocking.filter_map(Self::from_function).last().unwrap_or(Reason::Unknown)
        }
    }

    fn from_function(function: &str) -> Option<Self> {
        Some(match function {
            "sync.(*Mutex).Lock" | "internal/sync.(*Mutex).Lock" => Reason::Mutex,
            "sync.(*RWMutex).Lock" | "sync.(*RWMutex).RLock" => Reason::RwMutex,
            "sync.(*WaitGroup).Wait" => Reason::WaitGroup,
            "sync.(*Cond).Wait" => Reason::Cond,
            "runtime.chanrecv1" | "runtime.chanrecv2" => Reason::Receive,
            "runtime.chansend1" => Reason::Send,
            "runtime.selectgo" => Reason::Select,
            "runtime.block" => Reason::Forever,
            "time.Sleep" => Reason::Sleep,
            "internal/poll.runtime_pollWait" | "net.runtime_pollWait" => Reason::Network,
            "runtime.coroswitch" | "runtime.corostart" => Reason::Coroutine,
            _ => return None,
        })
    }

    /// How the model classifies a wait or a pause for this reason.
    fn meaning(self) -> (Kind, WaitReason) {
        use Reason::*;
        match self {
            Mutex | RwMutex => (Kind::WaitLock, WaitReason::Mutex),
            Cond => (Kind::WaitLock, WaitReason::Condition),
            WaitGroup => (Kind::WaitLock, WaitReason::Join),
            Sync => (Kind::WaitLock, WaitReason::Unknown),
            Send => (Kind::WaitChannel, WaitReason::Send),
            Receive => (Kind::WaitChannel, WaitReason::Receive),
            Select => (Kind::WaitChannel, WaitReason::Select),
            Network => (Kind::WaitNetwork, WaitReason::Unknown),
            Sleep => (Kind::WaitSleep, WaitReason::Unknown),
            AssistWait | Collector | UntilGcEnds => (Kind::WaitGc, WaitReason::GarbageCollection),
            WeakToStrong | Preempted => (Kind::WaitGc, WaitReason::Unknown),
            System | Sweeper => (Kind::WaitIdle, WaitReason::Unknown),
            MarkTermination | SweepTermination => (Kind::WaitOther, WaitReason::GarbageCollection),
            Forever => (Kind::WaitOther, WaitReason::Forever),
            _ => (Kind::WaitOther, WaitReason::Unknown),
        }
    }

    /// Chooses between the reason that an event gave and the one that its stack shows.
    #[inline]
    pub fn refined_by(self, stack: Reason) -> Reason {
        match (self, stack) {
            (Reason::Sync, Reason::Mutex | Reason::RwMutex | Reason::WaitGroup) => stack,
            (
                Reason::Sync | Reason::Select | Reason::Send | Reason::Receive | Reason::Sleep,
                Reason::Collector | Reason::Tracer | Reason::System,
            ) => stack,
            (Reason::Unknown | Reason::Unspecified, _) if stack != Reason::Unknown => stack,
            _ => self,
        }
    }
}

/// The fixed labels of a Go trace, interned once.
pub struct Labels {
    waits: [(Kind, Label); Reason::VARIANTS.len()],
    /// The name of a task or a region whose own is not in the trace.
    pub unnamed: Label,
    pub syscall: Label,
    /// The runtime's frames below a goroutine's entry function.
    pub root_functions: [Label; 2],
}

impl Labels {
    pub fn new(symbols: &Symbols) -> Self {
        let waits = std::array::from_fn(|index| {
            let reason = Reason::VARIANTS[index];
            let (kind, meaning) = reason.meaning();
            (kind, symbols.wait_label(reason.into(), meaning))
        });
        Self {
            waits,
            unnamed: symbols.label("(unnamed)"),
            syscall: symbols.label("syscall"),
            root_functions: ["runtime.goexit", "runtime.main"].map(|name| symbols.label(name)),
        }
    }

    /// The kind and the label of a wait for this reason.
    #[inline]
    pub fn wait(&self, reason: Reason) -> (Kind, Label) {
        self.waits[reason as usize]
    }
}
