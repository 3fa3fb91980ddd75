//! A made-up program on three CPUs, the records that perf would make of it, and the right answers.

use proptest::prelude::*;

pub const PID: u32 = 100;
pub const START: u64 = 5_000_000_000;
/// Where the code lies that generated stacks are in. It is the `[vdso]`, of which no file is missed.
pub const CODE: u64 = 0x7000_0000;
const THREADS: u32 = 5;

#[derive(Clone, Debug)]
pub struct Event {
    pub time: u64,
    pub cpu: u32,
    pub pid: u32,
    pub tid: u32,
    pub what: What,
    /// Innermost first. Each is an address in the call, not the one that it returns to.
    pub stack: Vec<u64>,
}

#[derive(Clone, Debug)]
pub enum What {
    Sample {
        period: u64,
    },
    /// A sample of `context-switches`.
    WaitStack,
    SchedSwitch {
        state: char,
        next: u32,
    },
    Waking {
        woken: u32,
    },
    In,
    Out {
        preempted: bool,
    },
    Lost(u64),
    Exit,
    Fork {
        pid: u32,
        tid: u32,
    },
    Name {
        name: &'static str,
        is_exec: bool,
    },
    Map {
        start: u64,
        offset: u64,
        path: String,
        build_id: Vec<u8>,
    },
}

impl Event {
    /// At so many microseconds into the recording, on CPU 0.
    pub fn at(micros: u64, tid: u32, what: What) -> Self {
        Self {
            time: START + micros * 1000,
            cpu: 0,
            pid: if tid == 0 { 0 } else { PID },
            tid,
            what,
            stack: Vec::new(),
        }
    }

    pub fn sample(micros: u64, stack: &[u64]) -> Self {
        Self { stack: stack.into(), ..Self::at(micros, PID, What::Sample { period: 1 }) }
    }

    /// Of a megabyte.
    pub fn map(micros: u64, start: u64, path: &str, build_id: &[u8]) -> Self {
        Self::at(micros, PID, What::Map { start, offset: 0, path: path.into(), build_id: build_id.into() })
    }

    pub fn is_counted(&self) -> bool {
        use What::*;
        matches!(self.what, Sample { .. } | WaitStack | SchedSwitch { .. } | Waking { .. } | In | Out { .. })
    }
}

/// What was asked of `perf record`, beside samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recorded {
    pub switch_records: bool,
    pub tracepoints: bool,
    pub wait_stacks: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub recorded: Recorded,
    pub events: Vec<Event>,
    /// The thread, the start and the end of each run that has both recorded.
    pub runs: Vec<(u32, u64, u64)>,
    /// The thread, the start and the stack of each wait.
    pub waits: Vec<(u32, u64, Vec<u64>)>,
    /// Who was woken, when, and by whom.
    pub wake_ups: Vec<(u32, u64, u32)>,
    now: u64,
    /// By CPU, a thread and since when.
    running: [(u32, u64); 3],
    asleep: Vec<u32>,
}

pub fn programs() -> impl Strategy<Value = Program> {
    let stack = prop::collection::vec((1..6u64).prop_map(|function| CODE + function * 16), 1..4);
    let steps = prop::collection::vec((0..3u32, 0..10u8, PID..PID + THREADS, 0..50u64, stack), 0..150);
    (any::<[bool; 3]>(), steps).prop_map(|([switch_records, tracepoints, wait_stacks], steps)| {
        let recorded = Recorded { switch_records, tracepoints, wait_stacks: wait_stacks && switch_records };
        let mut program = Program { recorded, ..Program::default() };
        program.events.push(Event::map(0, CODE, "[vdso]", &[]));
        program.switch(0, PID, false, &[]);
        program.add(0, PID, What::Sample { period: 7 }, &[CODE]);
        for (cpu, action, other, pause, stack) in steps {
            program.now += pause;
            program.step(cpu, action, other, &stack);
        }
        program
    })
}

impl Program {
    fn step(&mut self, cpu: u32, action: u8, other: u32, stack: &[u64]) {
        let (current, _) = self.running[cpu as usize];
        let is_free = self.running.iter().all(|&(tid, _)| tid != other);
        match action {
            0..3 if current != 0 => {
                _ = self.add(cpu, current, What::Sample { period: 1000 + u64::from(action) }, stack)
            }
            3..5 if current != 0 && self.recorded.tracepoints && self.asleep.contains(&other) => {
                self.asleep.retain(|&tid| tid != other);
                let time = self.add(cpu, current, What::Waking { woken: other }, stack);
                self.wake_ups.push((other, time, current));
            }
            5 if current != 0 => self.switch(cpu, 0, false, stack),
            6.. if is_free => self.switch(cpu, other, action == 6, stack),
            _ => {}
        }
    }

    fn switch(&mut self, cpu: u32, next: u32, preempted: bool, stack: &[u64]) {
        let Recorded { switch_records, tracepoints, wait_stacks } = self.recorded;
        let (current, since) = self.running[cpu as usize];
        let (mut left, mut came) = (0, 0);
        if tracepoints && (current != 0 || !switch_records) {
            left = self.add(
                cpu,
                current,
                What::SchedSwitch { state: if preempted { 'R' } else { 'S' }, next },
                stack,
            );
            came = left;
        }
        if current != 0 && wait_stacks {
            self.add(cpu, current, What::WaitStack, stack);
        }
        if current != 0 && switch_records {
            left = self.add(cpu, current, What::Out { preempted }, &[]);
        }
        if next != 0 && switch_records {
            came = self.add(cpu, next, What::In, &[]);
        }
        if current != 0 && (tracepoints || switch_records) {
            self.runs.push((current, since, left));
            if !preempted {
                self.waits.push((
                    current,
                    left,
                    if tracepoints || wait_stacks { stack.into() } else { Vec::new() },
                ));
                self.asleep.push(current);
            }
        }
        self.asleep.retain(|&tid| tid != next);
        self.running[cpu as usize] = (next, came);
    }

    /// Returns its time.
    fn add(&mut self, cpu: u32, tid: u32, what: What, stack: &[u64]) -> u64 {
        self.now += 1;
        self.events.push(Event { cpu, stack: stack.into(), ..Event::at(self.now, tid, what) });
        START + self.now * 1000
    }

    /// Drops the idle task's events, which a recording of one process does not have.
    pub fn leave_out_idle(&mut self) {
        self.events.retain(|event| event.tid != 0);
    }

    /// Drops some events of one CPU at each of these places, as a full buffer does.
    pub fn lose(&mut self, places: &[(prop::sample::Index, usize)]) {
        for (place, count) in places {
            let mut later =
                self.events.split_off(2 + place.index(self.events.len() - 1)).into_iter().peekable();
            let Some(cpu) = later.peek().map(|event| event.cpu) else { continue };
            let mut passed = 0;
            for event in later {
                passed += usize::from(event.cpu == cpu);
                if event.cpu == cpu && passed == count + 1 {
                    self.events.push(Event { what: What::Lost(*count as u64), ..event.clone() });
                }
                if event.cpu != cpu || passed > *count {
                    self.events.push(event);
                }
            }
        }
    }
}
