//! The event types of v1: their names, their arguments, and what they mean.

use crate::formats::go::action::{Action, Counter, Message, ReasonRef, Status};
use crate::formats::go::encoding::{Event, EventSpec, Sample, timed_events};
use crate::formats::go::header::Version;
use crate::formats::go::reasons::Reason;

pub const BATCH: u8 = 1;
pub const FREQUENCY: u8 = 2;
pub const STACK: u8 = 3;
pub const TIMER_GOROUTINE: u8 = 35;
pub const STRING: u8 = 37;
pub const CPU_SAMPLE: u8 = 49;

timed_events! {
    4 GOMAXPROCS "Gomaxprocs" ["procs", "stack"];
    5 PROC_START "ProcStart" ["m"];
    6 PROC_STOP "ProcStop" [];
    7 GC_START "GCStart" ["seq", "stack"];
    8 GC_DONE "GCDone" [];
    9 STW_START "STWStart" ["kind"];
    10 STW_DONE "STWDone" [];
    11 GC_SWEEP_START "GCSweepStart" ["stack"];
    12 GC_SWEEP_DONE "GCSweepDone" ["swept", "reclaimed"];
    13 GO_CREATE "GoCreate" ["new_g", "new_stack", "stack"];
    14 GO_START "GoStart" ["g", "seq"];
    15 GO_END "GoEnd" [];
    16 GO_STOP "GoStop" ["stack"];
    17 GO_SCHED "GoSched" ["stack"];
    18 GO_PREEMPT "GoPreempt" ["stack"];
    19 GO_SLEEP "GoSleep" ["stack"];
    20 GO_BLOCK "GoBlock" ["stack"];
    21 GO_UNBLOCK "GoUnblock" ["g", "seq", "stack"];
    22 GO_BLOCK_SEND "GoBlockSend" ["stack"];
    23 GO_BLOCK_RECV "GoBlockRecv" ["stack"];
    24 GO_BLOCK_SELECT "GoBlockSelect" ["stack"];
    25 GO_BLOCK_SYNC "GoBlockSync" ["stack"];
    26 GO_BLOCK_COND "GoBlockCond" ["stack"];
    27 GO_BLOCK_NET "GoBlockNet" ["stack"];
    28 GO_SYS_CALL "GoSysCall" ["stack"];
    29 GO_SYS_EXIT "GoSysExit" ["g", "seq", "real_ticks"];
    30 GO_SYS_BLOCK "GoSysBlock" [];
    31 GO_WAITING "GoWaiting" ["g"];
    32 GO_IN_SYSCALL "GoInSyscall" ["g"];
    33 HEAP_ALLOC "HeapAlloc" ["bytes"];
    34 HEAP_GOAL "HeapGoal" ["bytes"];
    36 FUTILE_WAKEUP "FutileWakeup" [];
    38 GO_START_LOCAL "GoStartLocal" ["g"];
    39 GO_UNBLOCK_LOCAL "GoUnblockLocal" ["g", "stack"];
    40 GO_SYS_EXIT_LOCAL "GoSysExitLocal" ["g", "real_ticks"];
    41 GO_START_LABEL "GoStartLabel" ["g", "seq", "$label"];
    42 GO_BLOCK_GC "GoBlockGC" ["stack"];
    43 GC_MARK_ASSIST_START "GCMarkAssistStart" ["stack"];
    44 GC_MARK_ASSIST_DONE "GCMarkAssistDone" [];
    45 USER_TASK_CREATE "UserTaskCreate" ["task", "parent", "$name", "stack"];
    46 USER_TASK_END "UserTaskEnd" ["task", "stack"];
    47 USER_REGION "UserRegion" ["task", "is_end", "$name", "stack"];
    48 USER_LOG "UserLog" ["task", "$category", "stack"];
}

pub fn spec(kind: u8) -> Option<EventSpec> {
    if kind == CPU_SAMPLE { Some(("CPUSample", &[])) } else { timed_spec(kind) }
}

pub static TIE_RANKS: [u8; 256] = {
    let mut ranks = [0; 256];
    ranks[GO_UNBLOCK as usize] = 1;
    ranks[GO_SYS_EXIT as usize] = 1;
    ranks[GO_START as usize] = 2;
    ranks[GO_START_LABEL as usize] = 2;
    ranks
};

/// Before this version, `STWStart` and `STWDone` mark phases of scanning, which nest and do not stop the
/// world.
const FIRST_WITH_PAUSES: Version = Version(10);
/// Before this version, only the collector's two pauses are traced.
const FIRST_WITH_MORE_PAUSES: Version = Version(21);

#[inline(always)]
pub fn action(event: &Event, version: Version) -> Action {
    let [_, a, b, c, d] = event.args;
    let block = |reason| Action::Block { reason: ReasonRef::Implied(reason), stack: a };
    match event.kind {
        GO_START => Action::Start { goroutine: a, sequence: b, label: 0 },
        GO_START_LOCAL => Action::Start { goroutine: a, sequence: 0, label: 0 },
        GO_START_LABEL => Action::Start { goroutine: a, sequence: b, label: c },
        GO_UNBLOCK => Action::Unblock { goroutine: a, sequence: b, stack: c },
        GO_UNBLOCK_LOCAL => Action::Unblock { goroutine: a, sequence: 0, stack: b },
        GO_STOP => block(Reason::Forever),
        GO_SLEEP => block(Reason::Sleep),
        GO_BLOCK => block(Reason::Unknown),
        GO_BLOCK_SEND => block(Reason::Send),
        GO_BLOCK_RECV => block(Reason::Receive),
        GO_BLOCK_SELECT => block(Reason::Select),
        GO_BLOCK_SYNC => block(Reason::Sync),
        GO_BLOCK_COND => block(Reason::Cond),
        GO_BLOCK_NET => block(Reason::Network),
        GO_BLOCK_GC => block(Reason::AssistWait),
        GO_SCHED => Action::Stop { reason: ReasonRef::Implied(Reason::Gosched), stack: a },
        GO_PREEMPT => Action::Stop { reason: ReasonRef::Implied(Reason::Preempted), stack: a },
        GO_CREATE => Action::Create { goroutine: a, entry: b, stack: c, is_blocked: false },
        GO_END => Action::Destroy,
        GO_WAITING => Action::InitialStatus { goroutine: a, status: Status::Waiting },
        GO_IN_SYSCALL => Action::InitialStatus { goroutine: a, status: Status::Syscall },
        GO_SYS_CALL => Action::SyscallInstant { stack: a },
        GO_SYS_BLOCK => Action::SyscallBlocked,
        GO_SYS_EXIT => Action::SyscallReturned { goroutine: a, sequence: b, ticks: c },
        GO_SYS_EXIT_LOCAL => Action::SyscallReturned { goroutine: a, sequence: 0, ticks: b },
        PROC_START => Action::AcquireThread { thread: a },
        GOMAXPROCS => Action::SetCounter { counter: Counter::Gomaxprocs, value: a },
        HEAP_ALLOC => Action::SetCounter { counter: Counter::Heap, value: a },
        HEAP_GOAL => Action::SetCounter { counter: Counter::HeapGoal, value: a },
        GC_START => Action::GcBegin { stack: b },
        GC_DONE => Action::GcEnd,
        STW_START if version >= FIRST_WITH_PAUSES => {
            Action::PauseBegin { reason: ReasonRef::Implied(pause_reason(a, version)), stack: 0 }
        }
        STW_DONE if version >= FIRST_WITH_PAUSES => Action::PauseEnd,
        GC_SWEEP_START => Action::SweepBegin { stack: a },
        GC_SWEEP_DONE => Action::SweepEnd { swept: a, reclaimed: b },
        GC_MARK_ASSIST_START => Action::AssistBegin { stack: a },
        GC_MARK_ASSIST_DONE => Action::AssistEnd,
        USER_TASK_CREATE => Action::TaskBegin { task: a, parent: b, name: c, stack: d },
        USER_TASK_END => Action::TaskEnd { task: a, stack: b },
        USER_REGION if b == 0 => Action::RegionBegin { task: a, name: c, stack: d },
        USER_REGION => Action::RegionEnd { task: a, name: c, stack: d },
        USER_LOG => Action::Log { task: a, category: b, stack: c, message: Message::Inline(d) },
        _ => Action::Other,
    }
}

pub fn sample(event: &Event) -> Sample {
    let [_, ticks, processor, goroutine, stack] = event.args;
    Sample { ticks, processor, goroutine, stack }
}

fn pause_reason(kind: u64, version: Version) -> Reason {
    use Reason::*;
    let reasons: &[Reason] = &[
        Unknown,
        MarkTermination,
        SweepTermination,
        HeapDump,
        GoroutineProfile,
        GoroutineProfileCleanup,
        AllStacks,
        ReadMemStats,
        AllThreadsSyscall,
        Gomaxprocs,
        StartTrace,
        StopTrace,
    ];
    let reasons = if version >= FIRST_WITH_MORE_PAUSES { reasons } else { &reasons[1..3] };
    reasons.get(kind as usize).copied().unwrap_or(Unknown)
}
