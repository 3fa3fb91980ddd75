//! A simulated machine, which records its kernel events and the spans that a reader should make of them.

use proptest::prelude::*;
use tracedive::model::{Kind, Nanos, Track};

pub const CPUS: u16 = 3;
/// When the machine starts, on the kernel's clock.
pub const BOOT: u64 = 4_321_000_000_007;
pub const FUNCTIONS: [&str; 3] = ["__schedule", "pipe_read", "ksys_read"];
const NAMES: [&str; 5] = ["init", "pool worker-1", "io:rd/2", "Render [hi] 3", "kworker/0:1"];
const FIRST_PID: u32 = 100;

#[derive(Clone, Debug)]
pub enum EventData {
    /// `state` is a letter of `prev_state`.
    Switch {
        prev: u32,
        state: char,
        next: u32,
    },
    Waking(u32),
    IrqEntry,
    IrqExit,
    SyscallEntry,
    SyscallExit,
    Marker(String),
    Frequency(u32),
    /// A kernel stack that holds all of [`FUNCTIONS`].
    Stack,
    /// The exit from this one of [`FUNCTIONS`], after so many nanoseconds.
    CallExit(usize, u64),
    /// The issue or the completion of a write of eight sectors. `device` is a `dev_t`.
    BlockRequest {
        is_complete: bool,
        device: u32,
        sector: u64,
    },
}

#[derive(Clone, Debug)]
pub struct Event {
    pub time: u64,
    pub cpu: u16,
    pub pid: u32,
    pub in_irq: bool,
    /// How many events of its CPU were lost just before it.
    pub lost: u32,
    pub data: EventData,
}

/// A span with both of its ends in the trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExpectedSpan {
    pub start: Nanos,
    pub end: Nanos,
    pub kind: Kind,
    pub track: Track,
    pub label: String,
    pub peer: Track,
}

pub fn name(pid: u32) -> &'static str {
    pid.checked_sub(FIRST_PID).map_or("swapper", |index| NAMES[index as usize])
}

#[derive(Default)]
struct Thread {
    state: Option<ExpectedSpan>,
    syscall: Option<ExpectedSpan>,
    markers: Vec<ExpectedSpan>,
}

#[derive(Default)]
pub struct Machine {
    pub events: Vec<Event>,
    pub expected_spans: Vec<ExpectedSpan>,
    now: Nanos,
    running: [u32; CPUS as usize],
    threads: [Thread; NAMES.len()],
}

/// Each step is a CPU, an action, and a number from which the action's details are taken.
pub type Script = Vec<(u16, u8, u16)>;

pub fn scripts() -> impl Strategy<Value = Script> {
    prop::collection::vec((0..CPUS, 0..10u8, any::<u16>()), 500..900)
}

impl Machine {
    pub fn run(script: &[(u16, u8, u16)]) -> Self {
        let mut machine = Self::default();
        for &(cpu, action, number) in script {
            machine.step(cpu, action, number);
        }
        machine.expected_spans.sort();
        machine
    }

    /// Drops the events at some places: as the kernel does when a buffer is full, or else silently.
    pub fn drop_events(&mut self, places: &[(f64, bool)]) {
        for &(place, is_reported) in places {
            let start = (place * self.events.len() as f64) as usize;
            let (cpu, later) = (self.events[start].cpu, self.events.split_off(start));
            let mut dropped = 0;
            for mut event in later {
                if event.cpu == cpu && dropped < 9 {
                    dropped += 1;
                    continue;
                } else if event.cpu == cpu && dropped == 9 {
                    (event.lost, dropped) = (if is_reported { 9 } else { 0 }, 10);
                }
                self.events.push(event);
            }
        }
    }

    fn step(&mut self, cpu: u16, action: u8, number: u16) {
        let (pid, other) =
            (self.running[usize::from(cpu)], FIRST_PID + u32::from(number) % NAMES.len() as u32);
        let (thread, processor) = (Track::thread(pid.into()), Track::processor(cpu));
        // This step is too long for the 27 bits of a record's header.
        if number.is_multiple_of(97) && !self.events.is_empty() {
            self.now += 300_000_000;
        }
        match action {
            0..3 => self.switch(cpu, other, ['R', 'S', 'D', 'I'][usize::from(number >> 8) % 4]),
            3 if pid != 0 => self.wake(cpu, other, thread),
            3 | 4 => {
                self.emit(cpu, true, EventData::IrqEntry);
                let interrupt = self.open(Kind::Interrupt, processor, "eth0");
                self.wake(cpu, other, processor);
                self.emit(cpu, true, EventData::IrqExit);
                self.close(Some(interrupt));
            }
            5 | 6 if pid != 0 => {
                let open = self.thread(pid).syscall.take();
                self.emit(
                    cpu,
                    false,
                    if open.is_some() { EventData::SyscallExit } else { EventData::SyscallEntry },
                );
                self.thread(pid).syscall =
                    open.is_none().then(|| self.open(Kind::KernelCall, thread, "read"));
                self.close(open);
            }
            7 if pid != 0 => {
                // Some are too long for a record's short form.
                let label = format!("job {}|{}", number % 3, "x".repeat(usize::from(number % 2) * 120));
                self.emit(cpu, false, EventData::Marker(format!("B|{FIRST_PID}|{label}")));
                let span = self.open(Kind::Span, thread, &label);
                self.thread(pid).markers.push(span);
            }
            8 if pid != 0 => {
                self.emit(cpu, false, EventData::Marker("E".into()));
                let open = self.thread(pid).markers.pop();
                self.close(open);
            }
            _ => self.emit(cpu, false, EventData::Frequency(number.into())),
        }
    }

    fn switch(&mut self, cpu: u16, wanted: u32, state: char) {
        let is_ready = self.thread(wanted).state.as_ref().is_none_or(|state| state.kind == Kind::Runnable);
        let (prev, next) = (self.running[usize::from(cpu)], if is_ready { wanted } else { 0 });
        if prev == next {
            return;
        }
        self.emit(cpu, false, EventData::Switch { prev, state, next });
        let (kind, label) = match state {
            'S' => (Kind::WaitOther, "sleeping"),
            'D' => (Kind::WaitDisk, "uninterruptible"),
            'I' => (Kind::WaitIdle, "idle"),
            _ => (Kind::Runnable, ""),
        };
        self.enter(prev, kind, label, Track::NONE);
        self.enter(next, Kind::Running, "", Track::NONE);
        if state == 'D' {
            self.emit(cpu, false, EventData::Stack);
        }
        self.running[usize::from(cpu)] = next;
    }

    fn wake(&mut self, cpu: u16, pid: u32, waker: Track) {
        self.emit(cpu, waker == Track::processor(cpu), EventData::Waking(pid));
        match &mut self.thread(pid).state {
            Some(state) if !state.kind.is_wait() => return,
            Some(wait) => wait.peer = waker,
            None => {}
        }
        self.enter(pid, Kind::Runnable, "", waker);
    }

    fn enter(&mut self, pid: u32, kind: Kind, label: &str, peer: Track) {
        if pid != 0 {
            let next = ExpectedSpan { peer, ..self.open(kind, Track::thread(pid.into()), label) };
            let ended = self.thread(pid).state.replace(next);
            self.close(ended);
        }
    }

    fn emit(&mut self, cpu: u16, in_irq: bool, data: EventData) {
        self.now = if self.events.is_empty() { 0 } else { self.now + 1 + self.now % 4999 + 700 };
        let (time, pid) = (BOOT + self.now as u64, self.running[usize::from(cpu)]);
        self.events.push(Event { time, cpu, pid, in_irq, lost: 0, data });
    }

    fn open(&self, kind: Kind, track: Track, label: &str) -> ExpectedSpan {
        ExpectedSpan { start: self.now, end: self.now, kind, track, label: label.into(), peer: Track::NONE }
    }

    fn close(&mut self, open: Option<ExpectedSpan>) {
        self.expected_spans.extend(open.map(|open| ExpectedSpan { end: self.now, ..open }));
    }

    fn thread(&mut self, pid: u32) -> &mut Thread {
        &mut self.threads[(pid - FIRST_PID) as usize]
    }
}
