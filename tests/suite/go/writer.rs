//! Writes a program's steps in either encoding, as a runtime would.

use std::collections::{BTreeMap, BTreeSet};

use super::program::{FIRST_TICKS, INITIAL_GOROUTINES, Op, Step};

pub const TICKS_PER_SECOND: u64 = 15_625_000;
pub const NO_THREAD: u64 = u64::MAX;
const STRINGS: [&str; 10] = [
    "main.go",
    "main.worker",
    "runtime.chanrecv1",
    "chan receive",
    "preempted",
    "parse",
    "store",
    "order",
    "note",
    "hello",
];
const ENTRY_STACK: u64 = 1;
const RECEIVE_STACK: u64 = 2;

/// A byte, followed by numbers in LEB128.
pub fn numbers(first: u8, numbers: &[u64]) -> Vec<u8> {
    let mut bytes = vec![first];
    numbers.iter().for_each(|&number| prost::encoding::encode_varint(number, &mut bytes));
    bytes
}

pub fn header(version: u32) -> Vec<u8> {
    let mut bytes = format!("go 1.{version} trace").into_bytes();
    bytes.resize(16, 0);
    bytes
}

/// A batch of v2, with its length padded as the runtime does.
pub fn batch(generation: u64, thread: u64, ticks: u64, body: &[u8]) -> Vec<u8> {
    let length =
        (0..10).map(|place| (body.len() as u128 >> (7 * place)) as u8 & 0x7f | u8::from(place < 9) << 7);
    [numbers(1, &[generation, thread, ticks]), length.collect(), body.to_vec()].concat()
}

/// Each generation numbers its strings differently.
fn string_id(text: &str, generation: u64) -> u64 {
    (STRINGS.iter().position(|known| *known == text).unwrap() as u64 + generation) % STRINGS.len() as u64 + 1
}

fn string_entries(kind: u8, generation: u64) -> Vec<u8> {
    let entry =
        |text: &str| [numbers(kind, &[string_id(text, generation), text.len() as u64]), text.into()].concat();
    STRINGS.map(entry).concat()
}

fn stacks(generation: u64) -> [Vec<u64>; 2] {
    let frame = |function| [0x1000, string_id(function, generation), string_id("main.go", generation), 7];
    [
        [&[ENTRY_STACK, 1][..], &frame("main.worker")].concat(),
        [&[RECEIVE_STACK, 2][..], &frame("runtime.chanrecv1"), &frame("main.worker")].concat(),
    ]
}

/// One owner's events that have not been written yet.
#[derive(Default)]
struct Buffer {
    base: u64,
    ticks: u64,
    body: Vec<u8>,
}

impl Buffer {
    fn delta(&mut self, ticks: u64) -> u64 {
        if self.body.is_empty() {
            (self.base, self.ticks) = (ticks, ticks);
        }
        ticks.wrapping_sub(std::mem::replace(&mut self.ticks, ticks))
    }
}

/// A trace with batches of about `batch_bytes`, and `generation_steps` steps in each generation.
pub fn v2_trace(steps: &[Step], batch_bytes: usize, generation_steps: usize) -> Vec<u8> {
    let mut file = header(26);
    // By goroutine, its status and its thread.
    let mut statuses: BTreeMap<u64, (u64, u64)> =
        (2..=INITIAL_GOROUTINES).map(|goroutine| (goroutine, (4, NO_THREAD))).collect();
    statuses.insert(1, (2, 100));
    for (generation, steps) in (1..).zip(steps.chunks(generation_steps)) {
        let id = |text| string_id(text, generation);
        let start = if generation == 1 { FIRST_TICKS } else { steps[0].ticks };
        let clocks = [vec![50], numbers(8, &[TICKS_PER_SECOND]), numbers(51, &[0, 0, 1_700_000_000, 0])];
        file.extend(batch(generation, NO_THREAD, start, &clocks.concat()));
        let mut buffers = BTreeMap::<u64, Buffer>::new();
        let (mut sequences, mut has_status) = (BTreeMap::<u64, u64>::new(), BTreeSet::new());
        let mut add = |file: &mut Vec<u8>, thread: u64, ticks: u64, kind: u8, arguments: &[u64]| {
            let is_new = !buffers.contains_key(&thread) && thread != NO_THREAD;
            let buffer = buffers.entry(thread).or_default();
            if buffer.body.len() >= batch_bytes && ticks > buffer.ticks {
                file.extend(batch(generation, thread, buffer.base, &std::mem::take(&mut buffer.body)));
            }
            let mut delta = buffer.delta(ticks);
            if is_new {
                buffer.body.extend(numbers(13, &[std::mem::take(&mut delta), thread - 100, 1]));
            }
            buffer.body.extend(numbers(kind, &[&[delta], arguments].concat()));
        };
        add(&mut file, 100, start, 9, &[4, 0]);
        for &Step { ticks, processor, goroutine, op } in steps {
            let thread = 100 + processor as u64;
            let named =
                if let Op::Start(other) | Op::Unblock(other) | Op::Create(other) = op { other } else { 0 };
            for touched in [goroutine, named].into_iter().filter(|touched| has_status.insert(*touched)) {
                if let Some(&(status, on)) = statuses.get(&touched) {
                    add(
                        &mut file,
                        thread,
                        ticks,
                        48,
                        &[touched, on, status, if status == 4 { RECEIVE_STACK } else { 0 }],
                    );
                }
            }
            let sequence = sequences.entry(named).or_default();
            *sequence += u64::from(matches!(op, Op::Start(_) | Op::Unblock(_)));
            let (kind, arguments): (u8, &[u64]) = match op {
                Op::Create(new) => (14, &[new, ENTRY_STACK, ENTRY_STACK]),
                Op::Start(_) => (16, &[named, *sequence]),
                Op::Unblock(_) => (21, &[named, *sequence, ENTRY_STACK]),
                Op::Block => (20, &[id("chan receive"), RECEIVE_STACK]),
                Op::Preempt => (19, &[id("preempted"), ENTRY_STACK]),
                Op::End => (17, &[]),
                Op::EnterSyscall => (22, &[0, ENTRY_STACK]),
                Op::LeaveSyscall => (24, &[]),
                Op::BeginRegion(name) => (42, &[0, id(name), ENTRY_STACK]),
                Op::EndRegion(name) => (43, &[0, id(name), ENTRY_STACK]),
                Op::BeginTask(task) => (40, &[task, 0, id("order"), ENTRY_STACK]),
                Op::EndTask(task) => (41, &[task, ENTRY_STACK]),
                Op::Log => (44, &[0, id("note"), id("hello"), ENTRY_STACK]),
                Op::Heap(bytes) => (37, &[bytes]),
                Op::BeginGc => (29, &[0, ENTRY_STACK]),
                Op::EndGc => (30, &[0]),
            };
            add(&mut file, thread, ticks, kind, arguments);
            match op {
                Op::Create(_) | Op::Unblock(_) => statuses.insert(named, (1, NO_THREAD)),
                Op::Start(_) => statuses.insert(named, (2, thread)),
                Op::Block => statuses.insert(goroutine, (4, NO_THREAD)),
                Op::Preempt | Op::LeaveSyscall => statuses.insert(goroutine, (1, NO_THREAD)),
                Op::EnterSyscall => statuses.insert(goroutine, (3, thread)),
                Op::End => statuses.remove(&goroutine),
                _ => None,
            };
        }
        let end = steps[steps.len() - 1].ticks;
        for (&goroutine, &(status, on)) in
            statuses.iter().filter(|(goroutine, _)| !has_status.contains(goroutine))
        {
            let writer = if status == 2 { on } else { NO_THREAD };
            add(
                &mut file,
                writer,
                end,
                48,
                &[goroutine, on, status, if status == 4 { RECEIVE_STACK } else { 0 }],
            );
        }
        for (thread, buffer) in buffers {
            file.extend(batch(generation, thread, buffer.base, &buffer.body));
        }
        file.extend(batch(
            generation,
            NO_THREAD,
            end,
            &[vec![2], stacks(generation).map(|stack| numbers(3, &stack)).concat()].concat(),
        ));
        file.extend(batch(generation, NO_THREAD, end, &[vec![4], string_entries(5, generation)].concat()));
        file.push(52);
    }
    file
}

pub fn v1_event(kind: u8, arguments: &[u64]) -> Vec<u8> {
    let bytes = numbers(kind | (arguments.len().min(4) as u8 - 1) << 6, arguments);
    match arguments.len() {
        ..4 => bytes,
        _ => [numbers(bytes[0], &[bytes.len() as u64 - 1]), bytes[1..].to_vec()].concat(),
    }
}

/// A trace with batches of about `batch_bytes`, in which the clock of processor 1 is `skew` ticks ahead.
pub fn v1_trace(steps: &[Step], batch_bytes: usize, skew: u64) -> Vec<u8> {
    let (mut file, mut buffers) = (header(21), BTreeMap::<usize, Buffer>::new());
    let mut add = |processor: usize, ticks: u64, kind: u8, arguments: &[u64]| {
        let (buffer, ticks) =
            (buffers.entry(processor).or_default(), ticks + skew * u64::from(processor == 1));
        if buffer.body.len() >= batch_bytes && ticks > buffer.ticks {
            file.extend(
                [v1_event(1, &[processor as u64, buffer.base]), std::mem::take(&mut buffer.body)].concat(),
            );
        }
        let delta = buffer.delta(ticks);
        buffer.body.extend(v1_event(kind, &[&[delta], arguments].concat()));
        buffer.body.extend(if kind == 48 { &b"\x05hello"[..] } else { &[] });
    };
    // By goroutine, its sequence number and the processor that last started or woke it.
    let mut latest = BTreeMap::<u64, (u64, usize)>::new();
    for goroutine in 1..=INITIAL_GOROUTINES {
        add(0, FIRST_TICKS, 13, &[goroutine, RECEIVE_STACK, 0]);
        if goroutine > 1 {
            add(0, FIRST_TICKS, 31, &[goroutine]);
        }
        latest.insert(goroutine, (1, 0));
    }
    (0..4).for_each(|processor| add(processor, FIRST_TICKS, 5, &[100 + processor as u64]));
    add(0, FIRST_TICKS, 38, &[1]);
    add(0, FIRST_TICKS, 4, &[4, 0]);
    let id = |text| string_id(text, 0);
    for &Step { ticks, processor, goroutine, op } in steps {
        let mut advance = |goroutine| {
            let (sequence, before) = latest[&goroutine];
            latest.insert(goroutine, (sequence + 1, processor));
            (sequence + 1, before == processor)
        };
        let mut add = |late: u64, kind: u8, arguments: &[u64]| add(processor, ticks + late, kind, arguments);
        match op {
            Op::Create(new) => {
                latest.insert(new, (0, processor));
                add(0, 13, &[new, ENTRY_STACK, ENTRY_STACK]);
            }
            Op::Start(next) => match advance(next) {
                (_, true) => add(0, 38, &[next]),
                (sequence, false) => add(0, 14, &[next, sequence]),
            },
            Op::Unblock(woken) => match advance(woken) {
                (_, true) => add(0, 39, &[woken, ENTRY_STACK]),
                (sequence, false) => add(0, 21, &[woken, sequence, ENTRY_STACK]),
            },
            Op::Block => add(0, 23, &[RECEIVE_STACK]),
            Op::Preempt => add(0, 18, &[ENTRY_STACK]),
            Op::End => add(0, 15, &[]),
            Op::EnterSyscall => {
                add(0, 28, &[ENTRY_STACK]);
                add(2, 30, &[]);
            }
            Op::LeaveSyscall => add(3, 29, &[goroutine, advance(goroutine).0, ticks]),
            Op::BeginRegion(name) => add(0, 47, &[0, 0, id(name), ENTRY_STACK]),
            Op::EndRegion(name) => add(0, 47, &[0, 1, id(name), ENTRY_STACK]),
            Op::BeginTask(task) => add(0, 45, &[task, 0, id("order"), ENTRY_STACK]),
            Op::EndTask(task) => add(0, 46, &[task, ENTRY_STACK]),
            Op::Log => add(0, 48, &[0, id("note"), ENTRY_STACK]),
            Op::Heap(bytes) => add(0, 33, &[bytes]),
            Op::BeginGc => add(0, 7, &[0, ENTRY_STACK]),
            Op::EndGc => add(0, 8, &[]),
        }
    }
    for (processor, buffer) in buffers {
        file.extend([v1_event(1, &[processor as u64, buffer.base]), buffer.body].concat());
    }
    file.extend(v1_event(1, &[0, steps[steps.len() - 1].ticks]));
    file.extend(
        [
            string_entries(37, 0),
            stacks(0).map(|stack| v1_event(3, &stack)).concat(),
            v1_event(2, &[TICKS_PER_SECOND]),
        ]
        .concat(),
    );
    file
}
