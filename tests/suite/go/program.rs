//! A simulated Go program: the steps that a runtime would trace, and the spans that they should give.

use std::collections::BTreeMap;

use proptest::prelude::*;
use tracedive::model::{Kind, Nanos, Track};

pub const NANOS_PER_TICK: Nanos = 64;
pub const FIRST_TICKS: u64 = 1 << 36;
/// The goroutines that are there before the trace. The first is running, and the others wait.
pub const INITIAL_GOROUTINES: u64 = 4;

/// What a goroutine or the scheduler does in one step. A number is the id of a goroutine or a task, or a
/// size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Create(u64),
    Start(u64),
    Unblock(u64),
    Block,
    Preempt,
    End,
    EnterSyscall,
    LeaveSyscall,
    BeginRegion(&'static str),
    EndRegion(&'static str),
    BeginTask(u64),
    EndTask(u64),
    Log,
    Heap(u64),
    BeginGc,
    EndGc,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub ticks: u64,
    pub processor: usize,
    /// The goroutine that is on the processor, or zero.
    pub goroutine: u64,
    pub op: Op,
}

/// The fields of a span that the simulation can predict.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExpectedSpan {
    pub start: Nanos,
    pub end: Nanos,
    pub kind: Kind,
    /// The id of the goroutine or the task.
    pub id: u64,
    pub waker: Track,
    pub cpu: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub steps: Vec<Step>,
    /// Sorted.
    pub expected: Vec<ExpectedSpan>,
}

#[derive(Default)]
struct Simulation {
    program: Program,
    ticks: u64,
    on_processor: [u64; 4],
    states: BTreeMap<u64, ExpectedSpan>,
    regions: BTreeMap<u64, Vec<(&'static str, ExpectedSpan)>>,
    tasks: Vec<ExpectedSpan>,
    gc: Option<ExpectedSpan>,
    last_id: u64,
}

pub fn programs() -> impl Strategy<Value = Program> {
    prop::collection::vec(any::<(u8, u8, u8)>(), 50..1500).prop_map(|choices| Program::from_choices(&choices))
}

impl Program {
    pub fn from_choices(choices: &[(u8, u8, u8)]) -> Self {
        let mut simulation =
            Simulation { ticks: FIRST_TICKS, last_id: INITIAL_GOROUTINES, ..Simulation::default() };
        simulation.on_processor[0] = 1;
        simulation.enter(1, Kind::Running, Some(0));
        (2..=INITIAL_GOROUTINES).for_each(|goroutine| simulation.enter(goroutine, Kind::WaitChannel, None));
        for &(processor, op, pick) in choices {
            simulation.step(usize::from(processor % 4), op, pick.into());
        }
        // The trace ends with an event that changes nothing.
        simulation.ticks += 10;
        simulation.record(0, Op::Heap(1));
        let regions = simulation.regions.values().flatten().map(|(_, region)| region);
        let open = simulation.states.values().chain(regions).chain(&simulation.tasks).chain(&simulation.gc);
        open.cloned().collect::<Vec<_>>().into_iter().for_each(|span| simulation.close(span));
        simulation.program.expected.sort();
        simulation.program
    }

    /// A program that mostly starts goroutines and ends them, and now and then does anything else.
    pub fn of_short_goroutines(choices: &[(u8, u8, u8)]) -> Self {
        let op = |op: u8| if op < 64 { op } else { 14 + op % 2 };
        Self::from_choices(&choices.iter().map(|&(cpu, any, pick)| (cpu, op(any), pick)).collect::<Vec<_>>())
    }

    /// A program of 3,000 steps that is the same on every run.
    pub fn typical() -> Self {
        let choice = |n: u32| n.wrapping_mul(n).wrapping_mul(0x9e37_79b9).to_be_bytes();
        Self::from_choices(&(0..3000).map(choice).map(|[a, b, c, _]| (a, b, c)).collect::<Vec<_>>())
    }
}

impl Simulation {
    fn step(&mut self, processor: usize, op: u8, pick: usize) {
        let goroutine = self.on_processor[processor];
        let pick_in_state = |kind| {
            let all: Vec<u64> =
                self.states.values().filter(|state| state.kind == kind).map(|state| state.id).collect();
            all.get(pick % all.len().max(1)).copied()
        };
        let innermost = self.regions.get(&goroutine).and_then(|open| open.last()).map(|(name, _)| *name);
        let op = match (self.states.get(&goroutine).map(|state| state.kind), op % 24) {
            (None, 0..4) => pick_in_state(Kind::WaitChannel).map(Op::Unblock),
            (None, _) => pick_in_state(Kind::Runnable).map(Op::Start),
            (Some(Kind::Syscall), _) => Some(Op::LeaveSyscall),
            (_, 0..6) => Some(Op::Block),
            (_, 6..13) => pick_in_state(Kind::WaitChannel).map(Op::Unblock),
            (_, 13) => Some(Op::Preempt),
            (_, 14) => Some(Op::Create(self.last_id + 1)),
            (_, 15) => (innermost.is_none() && goroutine > INITIAL_GOROUTINES).then_some(Op::End),
            (_, 16) => Some(Op::EnterSyscall),
            (_, 17) => Some(Op::BeginRegion(["parse", "store"][pick % 2])),
            (_, 18 | 19) => innermost.map(Op::EndRegion),
            (_, 20) if pick.is_multiple_of(2) || self.tasks.is_empty() => {
                Some(Op::BeginTask(self.last_id + 1))
            }
            (_, 20) => Some(Op::EndTask(self.tasks[pick % self.tasks.len()].id)),
            (_, 21) => Some(Op::Log),
            (_, 22) => Some(Op::Heap(pick as u64 * 1000)),
            _ => Some(if self.gc.is_some() { Op::EndGc } else { Op::BeginGc }),
        };
        if let Some(op) = op {
            self.ticks += 5 + (pick as u64 % 7).pow(3);
            self.record(processor, op);
            self.apply(processor, goroutine, op);
        }
    }

    fn record(&mut self, processor: usize, op: Op) {
        self.program.steps.push(Step {
            ticks: self.ticks,
            processor,
            goroutine: self.on_processor[processor],
            op,
        });
    }

    fn apply(&mut self, processor: usize, goroutine: u64, op: Op) {
        match op {
            Op::Create(new) => {
                self.last_id = new;
                self.enter(new, Kind::Runnable, None);
            }
            Op::Start(next) => {
                self.on_processor[processor] = next;
                self.enter(next, Kind::Running, Some(processor));
            }
            Op::Unblock(woken) => {
                let waker = if goroutine == 0 { Track::NONE } else { Track::thread(goroutine) };
                self.states.get_mut(&woken).unwrap().waker = waker;
                self.enter(woken, Kind::Runnable, None);
            }
            Op::Block => self.enter(goroutine, Kind::WaitChannel, None),
            Op::Preempt | Op::LeaveSyscall => self.enter(goroutine, Kind::Runnable, None),
            Op::End => self.leave(goroutine),
            Op::EnterSyscall => self.enter(goroutine, Kind::Syscall, None),
            Op::BeginRegion(name) => {
                let region = self.open(Kind::Span, goroutine);
                self.regions.entry(goroutine).or_default().push((name, region));
            }
            Op::EndRegion(_) => {
                let (_, region) = self.regions.get_mut(&goroutine).unwrap().pop().unwrap();
                self.close(region);
            }
            Op::BeginTask(task) => {
                self.last_id = task;
                self.tasks.push(self.open(Kind::Task, task));
            }
            Op::EndTask(task) => {
                let task = self.tasks.remove(self.tasks.iter().position(|open| open.id == task).unwrap());
                self.close(task);
            }
            Op::Log => self.close(self.open(Kind::Log, goroutine)),
            Op::Heap(_) => {}
            Op::BeginGc => self.gc = Some(self.open(Kind::GcCycle, 0)),
            Op::EndGc => self.gc.take().into_iter().for_each(|cycle| self.close(cycle)),
        }
        if matches!(op, Op::Block | Op::Preempt | Op::End | Op::LeaveSyscall) {
            self.on_processor[processor] = 0;
        }
    }

    fn now(&self) -> Nanos {
        (self.ticks - FIRST_TICKS) as Nanos * NANOS_PER_TICK
    }

    fn open(&self, kind: Kind, id: u64) -> ExpectedSpan {
        ExpectedSpan { start: self.now(), end: 0, kind, id, waker: Track::NONE, cpu: None }
    }

    fn close(&mut self, span: ExpectedSpan) {
        self.program.expected.push(ExpectedSpan { end: self.now(), ..span });
    }

    fn enter(&mut self, goroutine: u64, kind: Kind, cpu: Option<usize>) {
        self.leave(goroutine);
        self.states.insert(goroutine, ExpectedSpan { cpu, ..self.open(kind, goroutine) });
    }

    fn leave(&mut self, goroutine: u64) {
        self.states.remove(&goroutine).into_iter().for_each(|state| self.close(state));
    }
}
