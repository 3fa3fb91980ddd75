//! What the names of Java's classes and methods say about frames and waits.

use crate::model::{FrameRole, Kind, WaitReason};

const PLATFORM_PACKAGES: [&str; 9] =
    ["java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.", "clojure."];

/// A recording does not say which jar a class is from, so libraries are known by their packages.
const LIBRARY_PACKAGES: [&str; 29] = [
    "akka.",
    "ch.qos.",
    "com.amazonaws.",
    "com.fasterxml.",
    "com.google.",
    "com.mongodb.",
    "com.mysql.",
    "com.zaxxer.",
    "io.grpc.",
    "io.lettuce.",
    "io.micrometer.",
    "io.netty.",
    "io.opentelemetry.",
    "io.quarkus.",
    "io.undertow.",
    "io.vertx.",
    "jakarta.",
    "okhttp3.",
    "okio.",
    "org.apache.",
    "org.eclipse.",
    "org.h2.",
    "org.hibernate.",
    "org.jboss.",
    "org.postgresql.",
    "org.slf4j.",
    "org.springframework.",
    "reactor.",
    "redis.clients.",
];

/// For a native frame from async-profiler, `class` is the name of a library, or empty.
pub fn frame_role(class: &str) -> FrameRole {
    let is_in = |packages: &[&str]| packages.iter().any(|package| class.starts_with(package));
    if is_in(&["jdk.jfr.", "libasyncProfiler"]) {
        FrameRole::Tracer
    } else if is_in(&["libjvm.", "jdk.internal.misc.", "jdk.internal.vm."]) {
        FrameRole::Runtime
    } else if is_in(&PLATFORM_PACKAGES) || is_native(class) {
        FrameRole::StandardLibrary
    } else if is_in(&LIBRARY_PACKAGES) {
        FrameRole::Dependency
    } else {
        FrameRole::Own
    }
}

pub fn is_native(class: &str) -> bool {
    class.is_empty() || class.ends_with(".so") || class.contains(".so.") || class.ends_with(".dylib")
}

/// `ReentrantLock` for `java.util.concurrent.locks.ReentrantLock$FairSync`.
pub fn outer_name(class: &str) -> &str {
    let simple = class.rsplit('.').next().unwrap_or(class);
    simple.split('$').find(|part| !part.is_empty()).unwrap_or(simple)
}

/// Why a thread parks or waits on a monitor, as far as the JDK's frames on its stack tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Purpose {
    #[default]
    Unknown,
    /// A pool's thread, or one of the JDK's own, has nothing to do.
    Idle,
    Take,
    Put,
    Join,
    /// The wait is a part of a read, a write or a sleep, which has an event of its own.
    InsideOtherWait,
}

impl Purpose {
    /// `functions` are those of the JDK at the inner end of a stack, innermost first. The outermost
    /// that says anything counts, since a pool takes its tasks from a queue, and so on.
    pub fn of<'a>(functions: impl Iterator<Item = &'a str>) -> Self {
        functions.filter_map(Self::of_function).last().unwrap_or_default()
    }

    fn of_function(function: &str) -> Option<Self> {
        let (class, method) = function.rsplit_once('.')?;
        Some(match (outer_name(class), method) {
            ("ThreadPoolExecutor", "getTask")
            | ("ForkJoinPool", "awaitWork" | "deactivate")
            | ("TimerThread", "mainLoop")
            | ("DelayScheduler", "loop")
            | ("ReferenceQueue", "remove")
            | ("Reference", "processPendingReferences" | "tryHandlePending") => Self::Idle,
            (class, "take" | "poll") if class.ends_with("Queue") || class.ends_with("Deque") => Self::Take,
            (class, "put" | "offer") if class.ends_with("Queue") || class.ends_with("Deque") => Self::Put,
            (
                "Thread" | "VirtualThread" | "ForkJoinTask" | "CompletableFuture" | "FutureTask",
                "join" | "get",
            )
            | ("CountDownLatch" | "CyclicBarrier", "await")
            | (_, "awaitTermination") => Self::Join,
            ("NioSocketImpl" | "SocketChannelImpl" | "FileChannelImpl", "read" | "write")
            | ("Thread", "sleep") => Self::InsideOtherWait,
            _ => return None,
        })
    }

    /// The state of a thread that parks on an object of class `blocker`, which is empty for none.
    pub fn park_state(self, blocker: &str) -> (Kind, WaitReason) {
        let is_lock = matches!(
            outer_name(blocker),
            "ReentrantLock" | "ReentrantReadWriteLock" | "StampedLock" | "Semaphore"
        );
        match self {
            Self::InsideOtherWait => (Kind::Span, WaitReason::Unknown),
            Self::Idle => (Kind::WaitIdle, WaitReason::Unknown),
            _ if is_lock => (Kind::WaitLock, WaitReason::Mutex),
            Self::Unknown if blocker.is_empty() => (Kind::WaitSleep, WaitReason::Unknown),
            Self::Unknown => (Kind::WaitLock, WaitReason::Condition),
            Self::Take => (Kind::WaitChannel, WaitReason::Receive),
            Self::Put => (Kind::WaitChannel, WaitReason::Send),
            Self::Join => (Kind::WaitLock, WaitReason::Join),
        }
    }
}

/// What a thread is filed under: `pool-1-thread` for `pool-1-thread-4`, `GC Thread` for `GC Thread#0`.
pub fn thread_group(name: &str) -> &str {
    let stem =
        name.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end_matches(['-', '#', ' ', '_']);
    if stem.is_empty() { name } else { stem }
}
