//! What kernel events say, whether they came as text or as binary.

use super::tracks;
use crate::model::{Field, Kind, Label, Nanos, Span, StackId, Track, Value};

/// No kernel's `NR_CPUS` is higher.
pub const MAX_CPUS: u16 = 8192;
/// A stack is cut to this many frames.
pub const MAX_FRAMES: usize = 1024;
pub const MALFORMED: &str = "an event's fields could not be read, so it is shown as an instant";

/// What every event has.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub time: Nanos,
    /// Numbers the per-CPU buffers of all instances from zero.
    pub buffer: usize,
    pub cpu: u16,
    pub pid: u32,
    pub in_interrupt: bool,
    /// Lets the reader find the event again, to decode its fields. See [`tracks::locator`].
    pub locator: u64,
    pub stack: StackId,
    /// Where it is in the file, for warnings.
    pub offset: usize,
}

impl Event {
    /// Who caused the event. In an interrupt that is the CPU, and not the thread that was interrupted.
    #[inline]
    pub fn actor(&self) -> Track {
        if self.in_interrupt || self.pid == 0 { Track::processor(self.cpu) } else { self.thread() }
    }

    #[inline]
    pub fn thread(&self) -> Track {
        if self.pid == 0 { tracks::threadless(self.cpu) } else { Track::thread(self.pid.into()) }
    }

    #[inline]
    pub fn span(&self, kind: Kind, track: Track, label: Label) -> Span {
        Span { label, value: self.locator, cpu: self.cpu, ..Span::at(kind, track, self.time) }
    }

    /// What to give the sink to end a span at this event.
    #[inline]
    pub fn closer(&self, kind: Kind, track: Track) -> Span {
        Span { end_value: self.locator, cpu: self.cpu, ..Span::at(kind, track, self.time) }
    }

    /// The key that pairs an interrupt's entry with its exit.
    #[inline]
    pub fn irq_key(&self, irq: Irq) -> u64 {
        (self.buffer as u64) << 2 | irq as u64
    }
}

/// The task on a CPU, as far as one buffer tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunningTask {
    pub pid: u32,
    pub cpu: u16,
    pub since: Nanos,
}

/// Events that a buffer dropped.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub from: Nanos,
    pub until: Nanos,
    /// How many there were, or zero if that is unknown.
    pub count: u64,
    pub offset: usize,
}

/// What a whole trace is known to hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    /// Whether it has `sched_switch` events.
    pub switches: bool,
    /// Whether it has function_graph calls, which take each thread's stack of spans. Markers are written
    /// inside such calls and outlast them, so they are then paired by key instead.
    pub calls: bool,
    /// Whether it has both the issues and the completions of block requests. Either alone are instants.
    pub block_requests: bool,
}

/// The fields that `events` lists: `cpu`, `instance`, and then the event's own. One of its own that has the
/// same name as those gets an underscore.
pub fn listed_fields<'a>(
    cpu: u16,
    instance: &[u8],
    own: impl IntoIterator<Item = Field<'a>>,
) -> Vec<Field<'a>> {
    let mut fields = vec![("cpu".into(), Value::Unsigned(cpu.into()))];
    if !instance.is_empty() {
        fields.push(("instance".into(), Value::Text(String::from_utf8_lossy(instance).into_owned().into())));
    }
    fields.extend(own.into_iter().map(|(key, value)| match &*key {
        "cpu" | "instance" => (format!("{key}_").into(), value),
        _ => (key, value),
    }));
    fields
}

pub fn device_number(device: u64) -> Value<'static> {
    Value::Text(tracks::device_name(device).into())
}

/// The kinds of interrupt. They nest in each other, and each has one open at a time on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Irq {
    Handler,
    /// One that the architecture traces under its own name, such as the local timer.
    Vector,
    Soft,
}

const VECTORS: [&str; 12] = [
    "local_timer",
    "reschedule",
    "call_function",
    "call_function_single",
    "irq_work",
    "x86_platform_ipi",
    "spurious_apic",
    "error_apic",
    "thermal_apic",
    "threshold_apic",
    "deferred_error_apic",
    "ipi",
];

const SOFTIRQS: [&str; 10] = [
    "softirq HI",
    "softirq TIMER",
    "softirq NET_TX",
    "softirq NET_RX",
    "softirq BLOCK",
    "softirq IRQ_POLL",
    "softirq TASKLET",
    "softirq SCHED",
    "softirq HRTIMER",
    "softirq RCU",
];

pub fn softirq_name(vector: u64) -> &'static [u8] {
    SOFTIRQS.get(vector as usize).unwrap_or(&"softirq").as_bytes()
}

/// What an event says has happened to a request to a block device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockStage {
    Issue,
    /// The driver could not take it, so it will be issued again.
    Requeue,
    Complete,
}

impl BlockStage {
    /// Whether a trace that `has` events of these stages has [`Contents::block_requests`].
    pub fn can_pair(has: impl Fn(Self) -> bool) -> bool {
        has(Self::Issue) && has(Self::Complete)
    }
}

/// What a type of event means for the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Switch,
    Wake,
    NewTask,
    Rename,
    IrqEntry(Irq),
    IrqExit(Irq),
    /// The entry to a system call that the event's name tells.
    SyscallEntry,
    NumberedSyscallEntry,
    SyscallExit,
    /// A write to `trace_marker`.
    Marker,
    /// A message from `trace_printk`.
    Message,
    Frequency,
    Idle,
    CallEntry,
    CallExit,
    /// A call seen by the function tracer, which records no returns.
    Function,
    /// The kernel stack of the event before it.
    Stack,
    Block(BlockStage),
    Other,
}

impl Role {
    /// The role of the events with this name, and what to call their spans.
    pub fn of(name: &str) -> (Self, &str) {
        let vector = |suffix| name.strip_suffix(suffix).filter(|vector| VECTORS.contains(vector));
        let role = match name {
            "sched_switch" => Self::Switch,
            "sched_waking" | "sched_wakeup" | "sched_wakeup_new" => Self::Wake,
            "task_newtask" => Self::NewTask,
            "task_rename" => Self::Rename,
            "irq_handler_entry" => Self::IrqEntry(Irq::Handler),
            "irq_handler_exit" => Self::IrqExit(Irq::Handler),
            "softirq_entry" => Self::IrqEntry(Irq::Soft),
            "softirq_exit" => Self::IrqExit(Irq::Soft),
            "sys_enter" => Self::NumberedSyscallEntry,
            "sys_exit" => Self::SyscallExit,
            "print" | "tracing_mark_write" | "0" => return (Self::Marker, "marker"),
            "bprint" | "bputs" => return (Self::Message, "trace_printk"),
            "cpu_frequency" => Self::Frequency,
            "cpu_idle" => Self::Idle,
            "funcgraph_entry" => Self::CallEntry,
            "funcgraph_exit" => Self::CallExit,
            "function" => Self::Function,
            "kernel_stack" => Self::Stack,
            "block_rq_issue" => Self::Block(BlockStage::Issue),
            "block_rq_requeue" => Self::Block(BlockStage::Requeue),
            "block_rq_complete" => Self::Block(BlockStage::Complete),
            // Text names a marker by the writing function, to which a compiler or `sym-offset` may add a suffix.
            _ if name.strip_prefix("tracing_mark_write").is_some_and(|rest| rest.starts_with(['.', '+'])) => {
                return (Self::Marker, "marker");
            }
            _ if let Some(call) = name.strip_prefix("sys_enter_") => return (Self::SyscallEntry, call),
            _ if name.starts_with("sys_exit_") => Self::SyscallExit,
            _ if let Some(vector) = vector("_entry") => return (Self::IrqEntry(Irq::Vector), vector),
            _ if vector("_exit").is_some() => Self::IrqExit(Irq::Vector),
            _ => Self::Other,
        };
        (role, name)
    }
}

/// What a task does after it leaves a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    Runnable,
    Sleeping,
    Uninterruptible,
    Stopped,
    Idle,
    Dead,
}

impl TaskState {
    pub const ALL: [Self; 6] =
        [Self::Runnable, Self::Sleeping, Self::Uninterruptible, Self::Stopped, Self::Idle, Self::Dead];

    /// The bits of `prev_state` since Linux 4.14, for when a file does not list its own.
    pub const USUAL_BITS: [(u64, u8); 8] =
        [(1, b'S'), (2, b'D'), (4, b'T'), (8, b't'), (16, b'X'), (32, b'Z'), (64, b'P'), (128, b'I')];

    /// Reads the letters of `R+`, `S` or `D|K`. Older trace-cmd prints `W` for an idle kernel thread.
    #[inline]
    pub fn from_letters(letters: impl Iterator<Item = u8>) -> Self {
        letters.fold(Self::Runnable, |state, letter| match (state, letter) {
            (_, b'X' | b'Z' | b'x') => Self::Dead,
            (Self::Uninterruptible, b'N') | (Self::Runnable, b'I' | b'P' | b'W') => Self::Idle,
            (Self::Runnable, b'S') => Self::Sleeping,
            (Self::Runnable, b'D') => Self::Uninterruptible,
            (Self::Runnable, b'T' | b't') => Self::Stopped,
            _ => state,
        })
    }

    /// `letters` are in order of their lowest bits.
    #[inline]
    pub fn from_bits(bits: u64, letters: &[(u64, u8)]) -> Self {
        let possible = letters.iter().take_while(|&&(bit, _)| bit & bit.wrapping_neg() <= bits);
        Self::from_letters(possible.filter(|(bit, _)| bits & bit != 0).map(|(_, letter)| *letter))
    }

    /// `None` for a task that is gone.
    #[inline]
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Runnable => Some(Kind::Runnable),
            Self::Sleeping | Self::Stopped => Some(Kind::WaitOther),
            Self::Uninterruptible => Some(Kind::WaitDisk),
            Self::Idle => Some(Kind::WaitIdle),
            Self::Dead => None,
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Runnable | Self::Dead => "",
            Self::Sleeping => "sleeping",
            Self::Uninterruptible => "uninterruptible",
            Self::Stopped => "stopped",
            Self::Idle => "idle",
        }
    }
}

/// A thread as a scheduler event names it. The kernel's pid is a thread id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task<'a> {
    pub pid: u32,
    pub name: &'a [u8],
}

/// A `sched_switch`: `prev` leaves the CPU in `state`, and `next` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    pub prev: Task<'a>,
    pub state: TaskState,
    pub next: Task<'a>,
}

/// A switch's `prev_state` as the kernel prints it: `R+`, `S` or `D|K`.
pub fn state_text(bits: u64, letters: &[(u64, u8)]) -> Value<'static> {
    let set = letters.iter().filter(|(bit, _)| bits & bit != 0);
    let set: Vec<String> = set.map(|&(_, letter)| char::from(letter).into()).collect();
    let running = if bits == 0 { "R" } else { "R+" };
    Value::Text(if set.is_empty() { running.into() } else { set.join("|").into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_letters_combine() {
        use TaskState::*;
        let states = ["R+", "S", "D|K", "D|W", "D|N", "t|K", "x", "I"];
        let states = states.map(|letters| TaskState::from_letters(letters.bytes()));
        assert_eq!(states, [Runnable, Sleeping, Uninterruptible, Uninterruptible, Idle, Stopped, Dead, Idle]);
        assert_eq!(TaskState::from_bits(256, &TaskState::USUAL_BITS), Runnable);
    }
}
