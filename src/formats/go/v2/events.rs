//! The event types of v2: their names, their arguments, and what they mean.

use crate::formats::go::action::{Action, Counter, Message, ReasonRef, Status};
use crate::formats::go::encoding::{Event, EventSpec, timed_events};

pub const BATCH: u8 = 1;
pub const STACKS: u8 = 2;
pub const STACK: u8 = 3;
pub const STRINGS: u8 = 4;
pub const STRING: u8 = 5;
pub const CPU_SAMPLES: u8 = 6;
pub const CPU_SAMPLE: u8 = 7;
pub const FREQUENCY: u8 = 8;
pub const EXPERIMENTAL_BATCH: u8 = 49;
pub const SYNC: u8 = 50;
pub const CLOCK_SNAPSHOT: u8 = 51;
pub const END_OF_GENERATION: u8 = 52;

timed_events! {
    9 PROCS_CHANGE "ProcsChange" ["procs", "stack"];
    10 PROC_START "ProcStart" ["p", "p_seq"];
    11 PROC_STOP "ProcStop" [];
    12 PROC_STEAL "ProcSteal" ["p", "p_seq", "m"];
    13 PROC_STATUS "ProcStatus" ["p", "status"];
    14 GO_CREATE "GoCreate" ["new_g", "new_stack", "stack"];
    15 GO_CREATE_SYSCALL "GoCreateSyscall" ["new_g"];
    16 GO_START "GoStart" ["g", "seq"];
    17 GO_DESTROY "GoDestroy" [];
    18 GO_DESTROY_SYSCALL "GoDestroySyscall" [];
    19 GO_STOP "GoStop" ["$reason", "stack"];
    20 GO_BLOCK "GoBlock" ["$reason", "stack"];
    21 GO_UNBLOCK "GoUnblock" ["g", "seq", "stack"];
    22 GO_SYSCALL_BEGIN "GoSyscallBegin" ["p_seq", "stack"];
    23 GO_SYSCALL_END "GoSyscallEnd" [];
    24 GO_SYSCALL_END_BLOCKED "GoSyscallEndBlocked" [];
    25 GO_STATUS "GoStatus" ["g", "m", "status"];
    26 STW_BEGIN "STWBegin" ["$kind", "stack"];
    27 STW_END "STWEnd" [];
    28 GC_ACTIVE "GCActive" ["seq"];
    29 GC_BEGIN "GCBegin" ["seq", "stack"];
    30 GC_END "GCEnd" ["seq"];
    31 GC_SWEEP_ACTIVE "GCSweepActive" ["p"];
    32 GC_SWEEP_BEGIN "GCSweepBegin" ["stack"];
    33 GC_SWEEP_END "GCSweepEnd" ["swept", "reclaimed"];
    34 GC_MARK_ASSIST_ACTIVE "GCMarkAssistActive" ["g"];
    35 GC_MARK_ASSIST_BEGIN "GCMarkAssistBegin" ["stack"];
    36 GC_MARK_ASSIST_END "GCMarkAssistEnd" [];
    37 HEAP_ALLOC "HeapAlloc" ["bytes"];
    38 HEAP_GOAL "HeapGoal" ["bytes"];
    39 GO_LABEL "GoLabel" ["$label"];
    40 USER_TASK_BEGIN "UserTaskBegin" ["task", "parent", "$name", "stack"];
    41 USER_TASK_END "UserTaskEnd" ["task", "stack"];
    42 USER_REGION_BEGIN "UserRegionBegin" ["task", "$name", "stack"];
    43 USER_REGION_END "UserRegionEnd" ["task", "$name", "stack"];
    44 USER_LOG "UserLog" ["task", "$category", "$message", "stack"];
    45 GO_SWITCH "GoSwitch" ["g", "seq"];
    46 GO_SWITCH_DESTROY "GoSwitchDestroy" ["g", "seq"];
    47 GO_CREATE_BLOCKED "GoCreateBlocked" ["new_g", "new_stack", "stack"];
    48 GO_STATUS_STACK "GoStatusStack" ["g", "m", "status", "stack"];
    128 SPAN "Span" ["id", "pages", "class"];
    129 SPAN_ALLOC "SpanAlloc" ["id", "pages", "class"];
    130 SPAN_FREE "SpanFree" ["id"];
    131 HEAP_OBJECT "HeapObject" ["id", "type"];
    132 HEAP_OBJECT_ALLOC "HeapObjectAlloc" ["id", "type"];
    133 HEAP_OBJECT_FREE "HeapObjectFree" ["id"];
    134 GOROUTINE_STACK "GoroutineStack" ["id", "order"];
    135 GOROUTINE_STACK_ALLOC "GoroutineStackAlloc" ["id", "order"];
    136 GOROUTINE_STACK_FREE "GoroutineStackFree" ["id"];
}

pub fn spec(kind: u8) -> Option<EventSpec> {
    match kind {
        STACKS => Some(("Stacks", &[])),
        STRINGS => Some(("Strings", &[])),
        CPU_SAMPLES => Some(("CPUSamples", &[])),
        CPU_SAMPLE => Some(("CPUSample", &[])),
        SYNC => Some(("Sync", &[])),
        _ => timed_spec(kind),
    }
}

pub static TIE_RANKS: [u8; 256] = {
    let mut ranks = [0; 256];
    ranks[GO_UNBLOCK as usize] = 1;
    ranks[GO_START as usize] = 2;
    ranks[GO_SWITCH as usize] = 2;
    ranks[GO_SWITCH_DESTROY as usize] = 2;
    ranks
};

const PROC_RUNNING: u64 = 1;
const PROC_IN_SYSCALL: u64 = 3;

#[inline(always)]
pub fn action(event: &Event) -> Action {
    let [_, a, b, c, d] = event.args;
    match event.kind {
        GO_START => Action::Start { goroutine: a, sequence: b, label: 0 },
        GO_BLOCK => Action::Block { reason: ReasonRef::String(a), stack: b },
        GO_UNBLOCK => Action::Unblock { goroutine: a, sequence: b, stack: c },
        GO_STOP => Action::Stop { reason: ReasonRef::String(a), stack: b },
        GO_CREATE => Action::Create { goroutine: a, entry: b, stack: c, is_blocked: false },
        GO_CREATE_BLOCKED => Action::Create { goroutine: a, entry: b, stack: c, is_blocked: true },
        GO_CREATE_SYSCALL => Action::CreateInSyscall { goroutine: a },
        GO_DESTROY | GO_DESTROY_SYSCALL => Action::Destroy,
        GO_SWITCH => Action::Switch { goroutine: a, sequence: b, destroy: false },
        GO_SWITCH_DESTROY => Action::Switch { goroutine: a, sequence: b, destroy: true },
        GO_STATUS => status_action(a, b, c, 0),
        GO_STATUS_STACK => status_action(a, b, c, d),
        GO_LABEL => Action::Label { label: a },
        GO_SYSCALL_BEGIN => Action::SyscallBegin { stack: b },
        GO_SYSCALL_END => Action::SyscallEnd { kept_processor: true },
        GO_SYSCALL_END_BLOCKED => Action::SyscallEnd { kept_processor: false },
        // `ProcSteal` can be ignored: the thread that loses its processor starts another before it runs
        // anything.
        PROC_START => Action::AcquireProcessor { processor: a },
        PROC_STATUS if b == PROC_RUNNING || b == PROC_IN_SYSCALL => Action::AcquireProcessor { processor: a },
        PROC_STOP => Action::ReleaseProcessor,
        PROCS_CHANGE => Action::SetCounter { counter: Counter::Gomaxprocs, value: a },
        HEAP_ALLOC => Action::SetCounter { counter: Counter::Heap, value: a },
        HEAP_GOAL => Action::SetCounter { counter: Counter::HeapGoal, value: a },
        STW_BEGIN => Action::PauseBegin { reason: ReasonRef::String(a), stack: b },
        STW_END => Action::PauseEnd,
        GC_ACTIVE => Action::GcActive,
        GC_BEGIN => Action::GcBegin { stack: b },
        GC_END => Action::GcEnd,
        GC_SWEEP_BEGIN => Action::SweepBegin { stack: a },
        GC_SWEEP_END => Action::SweepEnd { swept: a, reclaimed: b },
        GC_MARK_ASSIST_ACTIVE => Action::AssistActive { goroutine: a },
        GC_MARK_ASSIST_BEGIN => Action::AssistBegin { stack: a },
        GC_MARK_ASSIST_END => Action::AssistEnd,
        USER_TASK_BEGIN => Action::TaskBegin { task: a, parent: b, name: c, stack: d },
        USER_TASK_END => Action::TaskEnd { task: a, stack: b },
        USER_REGION_BEGIN => Action::RegionBegin { task: a, name: b, stack: c },
        USER_REGION_END => Action::RegionEnd { task: a, name: b, stack: c },
        USER_LOG => Action::Log { task: a, category: b, message: Message::String(c), stack: d },
        _ => Action::Other,
    }
}

#[inline(always)]
fn status_action(goroutine: u64, thread: u64, status: u64, stack: u64) -> Action {
    let status = match status {
        1 => Status::Runnable,
        2 => Status::Running,
        3 => Status::Syscall,
        4 => Status::Waiting,
        _ => return Action::Other,
    };
    Action::Status { goroutine, thread, status, stack }
}
