//! A random program on a random machine, written in any of the ways that Perfetto's writers have.

use proptest::prelude::*;
use tracedive::model::{Kind, Nanos};

use super::wire::*;
use crate::calls::Random;

pub const PID: u64 = 100;
const THREADS: u64 = 3;
const CPUS: u64 = 2;
/// Uuids use all their bits.
const PROCESS_TRACK: u64 = 0xf00d << 48;
const LANE_TRACK: u64 = PROCESS_TRACK + 50;
const COUNTER_TRACK: u64 = PROCESS_TRACK + 60;
/// The boot time of the first event. The monotonic clock is `SUSPENDED` behind.
pub const START: u64 = 9_000_000_000;
pub const SUSPENDED: u64 = 2_000_000_000;
const NAMES: [&str; 5] = ["parse", "layout", "paint", "flush", "wait"];

/// How the track events are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    /// A sequence for each thread, with interned names, an incremental clock in µs, and clears.
    Sdk,
    /// The same, but timed by steps inside the events.
    OldChrome,
    /// One sequence without state, in which each slice is written when it ends.
    Script,
}

#[derive(Clone, Copy, Debug)]
pub struct Recording {
    pub seed: u64,
    /// About how many events each thread and each CPU has.
    pub length: u64,
    pub writer: Writer,
    /// Whether the sequences follow one another whole, as from a buffer in memory.
    pub is_by_sequence: bool,
    pub is_compact: bool,
    pub is_compressed: bool,
    /// Whether packets and kernel events are lost here and there, which leaves no known answer.
    pub is_lossy: bool,
}

pub fn recordings(is_lossy: bool) -> impl Strategy<Value = Recording> {
    let writers = prop::sample::select(&[Writer::Sdk, Writer::OldChrome, Writer::Script][..]);
    (any::<u64>(), 10..150u64, writers, any::<[bool; 3]>()).prop_map(
        move |(seed, length, writer, [is_by_sequence, is_compact, is_compressed])| Recording {
            seed,
            length,
            writer,
            is_by_sequence,
            is_compact,
            is_compressed,
            is_lossy,
        },
    )
}

/// A span's kind, start, end, label, and thread or level.
pub type Truth = (Kind, Nanos, Nanos, String, u64);

/// A track event, at a time in µs from the start.
#[derive(Clone, Debug)]
struct Happening {
    micros: u64,
    sort: u64,
    /// `None` for the thread's own.
    track: Option<u64>,
    name: Option<usize>,
    more: Message,
}

struct Builder {
    recording: Recording,
    random: Random,
    truth: Vec<Truth>,
}

impl Recording {
    /// The file, and its finished slices, tasks, counter values, runs and links.
    pub fn write(self) -> (Vec<u8>, Vec<Truth>) {
        let mut builder = Builder { recording: self, random: Random(self.seed), truth: Vec::new() };
        let mut threads: Vec<_> = (0..THREADS).map(|thread| builder.slices(PID + thread)).collect();
        builder.add_tasks(&mut threads);
        let mut sequences: Vec<_> = match self.writer {
            Writer::Script => vec![script(&threads)],
            _ => (PID..).zip(&threads).map(|(tid, events)| builder.sequence(tid, events)).collect(),
        };
        sequences.extend((0..CPUS).map(|cpu| builder.cpu(cpu)));
        let mut packets = builder.interleave(sequences);
        // What the events need comes last.
        packets.extend([
            snapshot(&[(6, START), (3, START - SUSPENDED), (1, 1_700_000_000_000_000_000)]),
            process_track(PROCESS_TRACK, PID, "browser"),
            child_track(LANE_TRACK, PROCESS_TRACK, holding(2, "requests")),
            child_track(
                COUNTER_TRACK,
                PROCESS_TRACK,
                holding(2, "sent").bytes(8, numbers([(4, 10), (5, 1)])),
            ),
        ]);
        builder.truth.sort();
        (if self.is_compressed { compress(packets) } else { file(packets) }, builder.truth)
    }
}

impl Builder {
    fn tell(&mut self, kind: Kind, [start, end]: [u64; 2], label: &str, subject: u64) {
        self.truth.push((kind, start as Nanos * 1000, end as Nanos * 1000, label.into(), subject));
    }

    /// Nested slices, many of which begin or end at the same time as their neighbours.
    fn slices(&mut self, tid: u64) -> Vec<Happening> {
        let (mut events, mut open, mut micros) = (Vec::new(), Vec::new(), 0);
        while (events.len() as u64) < self.recording.length || !open.is_empty() {
            let begins = (events.len() as u64) < self.recording.length
                && (open.is_empty() || self.random.below(2) == 0);
            let name = begins.then(|| self.random.below(NAMES.len() as u64) as usize);
            match name {
                Some(name) => open.push((micros, name)),
                None => open
                    .pop()
                    .into_iter()
                    .for_each(|(start, name)| self.tell(Kind::Span, [start, micros], NAMES[name], tid)),
            }
            events.push(Happening {
                micros,
                sort: if begins { BEGIN } else { END },
                track: None,
                name,
                more: Message::default(),
            });
            micros += self.random.below(4) * self.random.below(20);
        }
        events
    }

    /// The first thread begins tasks that the second ends, with a flow between the two. The third
    /// counts them in steps, which an SDK's sequence restarts at each clear.
    fn add_tasks(&mut self, threads: &mut [Vec<Happening>]) {
        let mut micros = 1;
        for number in 1..self.recording.length / 8 + 2 {
            let times = [micros, micros + 1 + self.random.below(90)];
            let on_lane = |at: usize, sort, name, more| Happening {
                micros: times[at],
                sort,
                track: Some(LANE_TRACK),
                name,
                more,
            };
            threads[0].push(on_lane(0, BEGIN, Some(0), Message::default().fixed(47, number)));
            threads[1].push(on_lane(1, END, None, Message::default().fixed(48, number)));
            threads[2].push(Happening {
                track: Some(COUNTER_TRACK),
                ..on_lane(0, COUNTER, None, Message::default())
            });
            self.tell(Kind::Task, times, NAMES[0], 0);
            self.tell(Kind::LinkOut, [times[0]; 2], NAMES[0], 0);
            self.tell(Kind::LinkIn, [times[1]; 2], "", 0);
            self.tell(Kind::Counter, [times[0], 0], "", 10 * number);
            micros = times[1] + 1 + self.random.below(30);
        }
        threads.iter_mut().for_each(|events| events.sort_by_key(|event| event.micros));
    }

    fn sequence(&mut self, tid: u64, events: &[Happening]) -> Vec<Message> {
        let (mut packets, mut names, mut last, mut counted) = (Vec::new(), Vec::new(), 0, (0, 0));
        for (position, event) in events.iter().enumerate() {
            if position == 0 || self.random.below(25) == 0 {
                packets.extend(self.clear(tid, event.micros, position == 0));
                (names, last, counted.1) = (Vec::new(), event.micros, 0);
            }
            let (mut packet, mut message) =
                (numbers([(13, NEEDS_STATE)]), numbers([(9, event.sort)]).and(event.more.clone()));
            if let Some(name) = event.name {
                // Ids go by first use, so each table has other ones.
                if !names.contains(&name) {
                    names.push(name);
                    packet = packet.bytes(12, interned(2, names.len() as u64, NAMES[name]));
                }
                message =
                    message.number(10, 1 + names.iter().position(|&known| known == name).unwrap() as u64);
            }
            if event.sort == COUNTER {
                counted.0 += 1;
                message = message.number(30, counted.0 - std::mem::replace(&mut counted.1, counted.0));
            }
            let step = event.micros - std::mem::replace(&mut last, event.micros);
            let message = event.track.into_iter().fold(message, |message, track| message.number(11, track));
            packets.push(match self.recording.writer {
                Writer::OldChrome => packet.bytes(11, message.number(1, step)),
                _ => packet.number(8, step).bytes(11, message),
            });
        }
        let lossy = self.recording.is_lossy;
        let lose =
            |packet: Message| if lossy && self.random.below(40) == 0 { packet.number(42, 1) } else { packet };
        packets.into_iter().map(lose).map(|packet| packet.on_sequence(tid)).collect()
    }

    fn clear(&self, tid: u64, micros: u64, is_first: bool) -> [Message; 2] {
        let (uuid, monotonic) = (PROCESS_TRACK + tid, START - SUSPENDED + micros * 1000);
        let flags = numbers([(13, CLEARS), (42, is_first.into())]);
        if self.recording.writer == Writer::OldChrome {
            return [
                flags.bytes(44, numbers([(1, PID), (2, tid), (6, monotonic / 1000)])),
                process_track(PROCESS_TRACK, PID, ""),
            ];
        }
        let own_clock = numbers([(1, 64), (2, monotonic / 1000), (3, 1), (4, 1000)]);
        let clocks = holding(1, numbers([(1, 3), (2, monotonic)])).bytes(1, own_clock);
        let defaults = numbers([(58, 64)]).bytes(11, numbers([(11, uuid)]));
        [flags.bytes(6, clocks).bytes(59, defaults), thread_track(uuid, PID, tid, "worker")]
    }

    /// Each CPU has tasks of its own, which wake one another and write markers.
    fn cpu(&mut self, cpu: u64) -> Vec<Message> {
        let (mut packets, mut micros, mut running) = (Vec::new(), 0, (0, None));
        let nanos = |micros| START + micros * 1000;
        for _ in 0..self.recording.length / 10 + 1 {
            let (mut plain, mut switches, mut wakings) = (Vec::new(), Vec::new(), Vec::new());
            for _ in 0..1 + self.random.below(6) {
                let ((prev, since), state) = (running, self.random.below(3));
                let others: Vec<u64> =
                    [0, 10 * cpu + 1, 10 * cpu + 2].into_iter().filter(|&pid| pid != prev).collect();
                let next = others[self.random.below(2) as usize];
                if prev != 0 {
                    plain.extend([
                        marker(nanos(micros + 1), prev, "B|7|draw"),
                        marker(nanos(micros + 2), prev, "E|7"),
                    ]);
                    self.tell(Kind::Span, [micros + 1, micros + 2], "draw", prev);
                }
                let (woken, switched) = (micros + 3, micros + 3 + self.random.below(60));
                if self.recording.is_compact {
                    wakings.push([nanos(woken), next, cpu]);
                    switches.push([nanos(switched), next, state]);
                } else {
                    let waking = numbers([(2, next)]).bytes(1, task_name(next));
                    plain.extend([
                        kernel_event(nanos(woken), prev, 20, waking),
                        switch(nanos(switched), prev, state, next),
                    ]);
                }
                since
                    .filter(|_| prev != 0)
                    .into_iter()
                    .for_each(|since| self.tell(Kind::Running, [since, switched], "", prev));
                (micros, running) = (switched, (next, Some(switched)));
            }
            let is_after_loss = self.recording.is_lossy && self.random.below(4) == 0;
            plain.extend([columns(&switches, &wakings), numbers([(3, is_after_loss.into())])]);
            packets.push(bundle(cpu, plain).on_sequence(2));
        }
        packets
    }

    fn interleave(&mut self, sequences: Vec<Vec<Message>>) -> Vec<Message> {
        let (mut sequences, mut packets) =
            (Vec::from_iter(sequences.into_iter().map(Vec::into_iter)), Vec::new());
        while !sequences.is_empty() {
            let chosen = self.random.below(sequences.len() as u64) as usize;
            let count =
                if self.recording.is_by_sequence { usize::MAX } else { 1 + self.random.below(12) as usize };
            packets.extend(sequences[chosen].by_ref().take(count));
            sequences.retain(|rest| rest.len() > 0);
        }
        packets
    }
}

/// A slice is written when it ends, unless that would put its begin after an event of the same time.
fn script(threads: &[Vec<Happening>]) -> Vec<Message> {
    let mut packets = Vec::new();
    for (tid, events) in (PID..).zip(threads) {
        let mut delayed = Vec::new();
        for (position, happening) in events.iter().enumerate() {
            let name = happening.name.map_or("", |name| NAMES[name]);
            let message = event(happening.sort, happening.track.unwrap_or(tid), name).number(30, 1);
            let packet = at(START + happening.micros * 1000, message.and(happening.more.clone()));
            let is_tied = events.get(position + 1).is_some_and(|next| next.micros == happening.micros);
            match (happening.track, happening.sort) {
                (None, BEGIN) if !is_tied => delayed.push(Some(packet)),
                (None, BEGIN) => {
                    delayed.push(None);
                    packets.push(packet);
                }
                (None, _) => packets.extend(delayed.pop().flatten().into_iter().chain([packet])),
                _ => packets.push(packet),
            }
        }
        packets.push(thread_track(tid, PID, tid, "worker"));
    }
    packets
}

/// Of every three runs of packets, one is left plain.
fn compress(packets: Vec<Message>) -> Vec<u8> {
    let run = |(position, run): (usize, &[Message])| match (position % 3, file(run.to_vec())) {
        (0, plain) => file([zlib_packet(&plain)]),
        (1, plain) => file([zstd_packet(&plain)]),
        (_, plain) => plain,
    };
    packets.chunks(17).enumerate().flat_map(run).collect()
}
