//! Which tracks a kernel trace has, what they are called, and what they add up to.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::formats::{Metrics, Totals, TrackName, Unit};
use crate::model::{Field, FrameRole, Kind, Label, Span, Symbols, Track, TrackClass, TrackFacts, Value};

/// Set in the ids that are made up here, which keeps them apart from the kernel's thread ids.
const SYNTHETIC: u64 = 1 << 46;
const HASHED: u64 = 1 << 45;
const IDLE_LEVEL: u64 = 1 << 16;

/// How many low bits of a `dev_t` hold the minor number.
pub const MINOR_BITS: u32 = 20;
pub const TICKS: &str = "the trace's clock counts ticks, which are shown as if they were nanoseconds";

/// The prefixes of the functions that record an event, and so are on every stack.
const TRACER: [&str; 4] = ["trace_", "__trace", "ftrace_", "__ftrace_"];
/// The same for the scheduler and the kernel's entry points, which say nothing of a wait's cause.
const SCHEDULER: &[&str] = &[
    "__cond_resched",
    "_cond_resched",
    "__wait_for_common",
    "wait_for_common",
    "exit_to_user_mode",
    "syscall_exit_",
    "irqentry_",
    "asm_",
    "entry_SYSCALL",
    "do_syscall_64",
    "el0",
    "ret_from_",
    "ret_to_user",
    "work_pending",
    "do_notify_resume",
    "kthread",
    "schedule",
    "__schedule",
    "io_schedule",
    "preempt_schedule",
    "try_to_wake_up",
    "ttwu_",
    "wake_up_",
    "__wake_up",
    "default_wake_function",
    "autoremove_wake_function",
];

/// The role of a kernel function in a stack.
pub fn frame_role(function: &[u8]) -> FrameRole {
    let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| function.starts_with(prefix.as_bytes()));
    if is_among(&TRACER) {
        FrameRole::Tracer
    } else if is_among(SCHEDULER) {
        FrameRole::Runtime
    } else {
        FrameRole::StandardLibrary
    }
}

/// A span's `value` that leads back to the event at `position`. Zero is kept for spans without an event.
#[inline]
pub fn locator(position: u64) -> u64 {
    position + 1
}

/// The inverse of [`locator`].
pub fn position_of(locator: u64) -> Option<u64> {
    locator.checked_sub(1)
}

/// The kernel's id for a thread's track.
pub fn pid_of(track: Track) -> Option<u32> {
    u32::try_from(track.id()).ok().filter(|_| track.is(TrackClass::Thread))
}

/// The fields of the events at a span's two ends, given a way to read them.
pub fn describe(span: &Span, fields_at: impl Fn(u64) -> Option<Vec<Field<'static>>>) -> Vec<Field<'static>> {
    match span.kind {
        // A marker's or a call's events say no more than the span itself.
        Kind::Counter | Kind::Span => Vec::new(),
        Kind::Task => vec![("cookie".into(), Value::Signed(span.value as i64))],
        Kind::Gap => {
            (span.value > 0).then(|| ("lost".into(), Value::Unsigned(span.value))).into_iter().collect()
        }
        _ => {
            let mut fields = fields_at(span.value).unwrap_or_default();
            for field in fields_at(span.end_value).into_iter().flatten() {
                if fields.iter().all(|(key, _)| *key != field.0) {
                    fields.push(field);
                }
            }
            let is_switch = span.kind != Kind::Instant && fields.iter().any(|(key, _)| key == "prev_state");
            if is_switch { switch_fields(span, &fields) } else { fields }
        }
    }
}

/// Whether [`describe`] needs an event's field, to give the argument that `path` begins with.
pub fn is_needed_for(path: &str, field: &str) -> bool {
    path.starts_with(field)
        || match field {
            "prev_state" => true,
            "prev_prio" | "next_prio" => path == "priority",
            "prev_comm" | "prev_pid" => path == "after",
            "next_comm" | "next_pid" => path == "then",
            "buf" | "fmt" | "str" => path == "message",
            _ => false,
        }
}

/// What a switch says of the state that it began, from the side of that state's thread.
fn switch_fields(span: &Span, fields: &[Field<'static>]) -> Vec<Field<'static>> {
    let get = |wanted: &str| fields.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.clone());
    let task = |name, pid| Some(Value::Text(format!("{} {}", get(name)?, get(pid)?).into()));
    let shown = match span.kind {
        Kind::Running => vec![("priority", get("next_prio")), ("after", task("prev_comm", "prev_pid"))],
        _ => vec![
            ("priority", get("prev_prio")),
            ("left_as", get("prev_state")),
            ("then", task("next_comm", "next_pid")),
        ],
    };
    shown.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}

/// A pid's track, or [`Track::NONE`] for pid 0, which is a different task on each CPU.
pub fn thread_or_none(pid: u32) -> Track {
    if pid == 0 { Track::NONE } else { Track::thread(pid.into()) }
}

/// The track for calls that a CPU makes while idle, or on a thread that the trace does not name.
#[inline]
pub fn threadless(cpu: u16) -> Track {
    Track::thread(SYNTHETIC | u64::from(cpu))
}

pub fn frequency(cpu: u16) -> Track {
    Track::new(TrackClass::Counter, SYNTHETIC | u64::from(cpu))
}

pub fn idle_level(cpu: u16) -> Track {
    Track::new(TrackClass::Counter, SYNTHETIC | IDLE_LEVEL | u64::from(cpu))
}

/// The lane of the requests to the block device with this `dev_t`.
pub fn disk(device: u32) -> Track {
    Track::new(TrackClass::Tasks, SYNTHETIC | u64::from(device))
}

fn is_disk(track: Track) -> bool {
    track == disk(track.id() as u32)
}

/// A `dev_t` as the kernel prints one, such as `259,0`.
pub fn device_name(device: u64) -> String {
    format!("{},{}", device >> MINOR_BITS, device % (1 << MINOR_BITS))
}

/// A counter or a lane that a process names in its markers.
#[inline]
pub fn named(class: TrackClass, process: u32, name: &[u8]) -> Track {
    Track::new(class, SYNTHETIC | HASHED | hash((process, name)))
}

/// A hash that is the same on every run.
#[inline]
pub fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// What the file says of a thread outside its events' fields.
#[derive(Clone, Debug, Default)]
pub struct ThreadInfo {
    pub name: Box<[u8]>,
    pub process: Option<u32>,
}

/// Names and groups the tracks of one kernel trace.
pub struct Tracks {
    pub symbols: Arc<Symbols>,
    pub threads: FxHashMap<u32, ThreadInfo>,
    /// How many CPUs have events.
    pub cpus: usize,
}

impl Tracks {
    pub fn name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        let (id, cpu) = (track.id(), track.id() as u16);
        let by_name = |name: String, unit| TrackName { id: String::new(), name, unit };
        match track.class() {
            Some(TrackClass::Processor) => TrackName { id: format!("CPU{id}"), ..TrackName::default() },
            Some(TrackClass::Thread) if id & SYNTHETIC != 0 => {
                by_name(format!("CPU{cpu} (no thread)"), Unit::Count)
            }
            Some(TrackClass::Thread) => {
                TrackName { id: id.to_string(), name: self.thread_name(id as u32, facts), unit: Unit::Count }
            }
            _ if is_disk(track) => by_name(format!("disk {}", device_name(id & !SYNTHETIC)), Unit::Count),
            _ if track == frequency(cpu) => by_name(format!("CPU{cpu} frequency"), Unit::Kilohertz),
            _ if track == idle_level(cpu) => by_name(format!("CPU{cpu} idle level"), Unit::Count),
            _ => by_name(self.symbols.text(facts.name).to_string(), Unit::Count),
        }
    }

    /// Groups a track by its process where the file or a marker tells it. Other threads are grouped by
    /// their names up to the first `/`, which puts all `kworker/0:1` together.
    pub fn group(&self, track: Track, facts: &TrackFacts) -> Label {
        let pid = pid_of(track);
        let listed = pid.and_then(|pid| self.threads.get(&pid)?.process);
        let process = listed.or_else(|| self.symbols.text(facts.group).parse().ok());
        match (process, pid) {
            (Some(process), _) => {
                let name = self
                    .thread_name(process, &if pid == Some(process) { *facts } else { TrackFacts::default() });
                let name = if name.is_empty() { "process" } else { &name };
                self.symbols.label(&format!("{name} {process}"))
            }
            (None, Some(pid)) => {
                let name = self.thread_name(pid, facts);
                self.symbols.label(name.split('/').next().unwrap_or_default())
            }
            (None, None) if is_disk(track) => self.symbols.label("Block devices"),
            (None, None) => Label::NONE,
        }
    }

    pub fn metrics(&self, totals: &Totals) -> Metrics {
        let mut running = BTreeMap::<u32, u64>::new();
        for (track, usage) in totals.usage().filter(|(_, usage)| usage.running.finished > 0) {
            if let Some(pid) = pid_of(track) {
                *running.entry(pid).or_default() += usage.running.finished as u64;
            }
        }
        let ftrace =
            Metrics::default().with("cpus", self.cpus as u64).with("running_ns", Metrics::from_iter(running));
        Metrics::default().with("ftrace", ftrace)
    }

    /// Prefers the name from scheduler events, since the file's own list was made only when it was saved.
    fn thread_name(&self, pid: u32, facts: &TrackFacts) -> String {
        match self.threads.get(&pid) {
            Some(listed) if facts.name.is_none() => String::from_utf8_lossy(&listed.name).into(),
            _ => self.symbols.text(facts.name).to_string(),
        }
    }
}
