//! Android method traces: every layout, written here from calls that are known.

use proptest::prelude::*;
use tracedive::engine::Trace;
use tracedive::model::{Flags, Nanos, Track};

use crate::calls::{FUNCTIONS, Mark, assert_streams_alike, call, calls_of, details, expected_calls, marks};
use crate::support::{assert_survives, assert_windows_match, damages, open, readings, seeded, try_open};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Classic(u16),
    Streaming(u16),
    /// Microseconds, as in Android 15, or else nanoseconds.
    PacketsA {
        version: u16,
        in_micros: bool,
    },
    PacketsB(u16),
}

const LAYOUTS: [Layout; 10] = [
    Layout::Classic(1),
    Layout::Classic(2),
    Layout::Classic(3),
    Layout::Streaming(2),
    Layout::Streaming(3),
    Layout::PacketsA { version: 4, in_micros: false },
    Layout::PacketsA { version: 5, in_micros: false },
    Layout::PacketsA { version: 5, in_micros: true },
    Layout::PacketsB(4),
    Layout::PacketsB(5),
];

pub const ENTRY: u64 = 0;
pub const EXIT: u64 = 1;
pub const UNWIND: u64 = 2;

/// Thread, place of the method in the table, action, and microseconds.
pub type Record = (u64, u64, u64, u64);

/// In [`Layout::PacketsB`] there are two ticks to the nanosecond, counted from here.
const START_TICK: u64 = 1 << 40;

#[derive(Default)]
pub struct Recording {
    pub properties: String,
    pub threads: Vec<(u64, String)>,
    /// Class, name, signature and source file, between tabs.
    pub methods: Vec<String>,
    pub records: Vec<Record>,
}

/// Appends numbers, each with its width in bytes.
fn put(out: &mut Vec<u8>, fields: &[(u64, usize)]) {
    fields.iter().for_each(|(value, width)| out.extend(&value.to_le_bytes()[..*width]));
}

fn put_length_prefixed(out: &mut Vec<u8>, fields: &[(u64, usize)], width: usize, bytes: impl AsRef<[u8]>) {
    put(out, fields);
    put(out, &[(bytes.as_ref().len() as u64, width)]);
    out.extend(bytes.as_ref());
}

/// Appends the step from `running` to `value` as LEB128, which reads the same signed or not.
fn put_delta(out: &mut Vec<u8>, running: &mut u64, value: u64) {
    let mut delta = value.wrapping_sub(std::mem::replace(running, value)) as i64;
    while !(-64..64).contains(&delta) {
        out.push(delta as u8 | 0x80);
        delta >>= 7;
    }
    out.push(delta as u8 & 0x7f);
}

impl Recording {
    fn of(records: &[Record]) -> Self {
        Self {
            properties: "vm=art\npid=1\n".into(),
            threads: vec![(2, "worker two".into()), (1, "main".into())],
            methods: (0..FUNCTIONS)
                .map(|n| format!("com/example/Ünit\tf{n}\t(I)V\tUnit.java\t{n}"))
                .collect(),
            records: records.to_vec(),
        }
    }

    fn of_marks(marks: &[Mark]) -> Self {
        let record =
            |it: &Mark| (it.thread, it.function, u64::from(!it.is_entry), 300 + it.time as u64 / 1000);
        Self::of(&marks.iter().map(record).collect::<Vec<_>>())
    }

    fn with(mut self, property: &str) -> Self {
        self.properties += &format!("{property}\n");
        self
    }

    /// Every thread uses half the wall clock's time.
    pub fn write(&self, layout: Layout) -> Vec<u8> {
        match layout {
            Layout::Classic(version) => self.write_records(version, false),
            Layout::Streaming(version) => self.write_records(version, true),
            Layout::PacketsA { version, in_micros } => self.write_packets(version, false, in_micros),
            Layout::PacketsB(version) => self.write_packets(version, true, false),
        }
    }

    fn method_line(&self, method: usize) -> String {
        let id = if method == 0 { "0".into() } else { format!("{:#x}", method * 4) };
        format!("{id}\t{}\n", self.methods[method])
    }

    fn text(&self, version: u16, with_methods: bool) -> String {
        let threads: String = self.threads.iter().map(|(id, name)| format!("{id}\t{name}\n")).collect();
        let methods: String =
            (0..self.methods.len()).filter(|_| with_methods).map(|it| self.method_line(it)).collect();
        format!("*version\n{version}\n{}*threads\n{threads}*methods\n{methods}*end\n", self.properties)
    }

    fn write_records(&self, version: u16, is_streaming: bool) -> Vec<u8> {
        let mut out = if is_streaming { Vec::new() } else { self.text(version, true).into_bytes() };
        out.extend(b"SLOW");
        let flagged = u64::from(version) | if is_streaming { 0xf0 } else { 0 };
        put(&mut out, &[(flagged, 2), (32, 2), (77, 8), (if version == 3 { 14 } else { 0 }, 8), (0, 8)]);
        for (id, name) in self.threads.iter().filter(|_| is_streaming) {
            put_length_prefixed(&mut out, &[(0, 2), (2, 1), (*id, 2)], 2, name);
        }
        let mut is_undefined = vec![is_streaming; self.methods.len()];
        for &(thread, method, action, time) in &self.records {
            if is_undefined.get_mut(method as usize).is_some_and(std::mem::take) {
                put_length_prefixed(&mut out, &[(0, 2), (1, 1)], 2, self.method_line(method as usize));
            }
            let (thread_bytes, cpu_bytes) = [(1, 0), (2, 0), (2, 4)][usize::from(version) - 1];
            put(
                &mut out,
                &[(thread, thread_bytes), (method << 2 | action, 4), (time / 2, cpu_bytes), (time, 4)],
            );
        }
        if is_streaming {
            put_length_prefixed(&mut out, &[(0, 2), (3, 1)], 4, self.text(version, false));
        }
        out
    }

    fn write_packets(&self, version: u16, is_b: bool, in_micros: bool) -> Vec<u8> {
        let id = |method: u64| 0x7f12_0000_0000 + 32 * method;
        let (mut out, ticks) = (b"SLOW".to_vec(), u64::from(is_b));
        put(
            &mut out,
            &[(version.into(), 2), (77, 8), (ticks * START_TICK, 8), (ticks * 2_000_000_000, 8), (0, 2)],
        );
        for (method, line) in (0..).zip(&self.methods) {
            put_length_prefixed(&mut out, &[(1, 1), (id(method), 8)], 2, format!("{line}\n"));
        }
        self.threads
            .iter()
            .for_each(|(id, name)| put_length_prefixed(&mut out, &[(0, 1), (*id, 4)], 2, name));
        let mut records = self.records.clone();
        records.sort_by_key(|(thread, ..)| *thread);
        for block in records.chunk_by(|a, b| a.0 == b.0).flat_map(|thread| thread.chunks(25)) {
            let (mut payload, [mut word, mut clock, mut cpu]) = (Vec::new(), [0; 3]);
            for &(_, method, action, micros) in block {
                let time = if in_micros { micros } else { micros * 1000 };
                if !is_b {
                    put_delta(&mut payload, &mut word, id(method) | action);
                }
                put_delta(
                    &mut payload,
                    &mut clock,
                    if is_b { (START_TICK + 2 * time) << 2 | action } else { time },
                );
                if version == 5 {
                    put_delta(&mut payload, &mut cpu, time / 2);
                }
                if is_b && action == ENTRY {
                    put_delta(&mut payload, &mut word, id(method));
                }
            }
            put_length_prefixed(&mut out, &[(2, 1), (block[0].0, 4), (block.len() as u64, 3)], 4, payload);
        }
        let elapsed = format!("elapsed-time-{}sec=1\n*threads", if in_micros { 'u' } else { 'n' });
        put_length_prefixed(&mut out, &[(3, 1)], 2, self.text(version, false).replace("*threads", &elapsed));
        out
    }
}

fn name(function: u64) -> String {
    format!("com.example.Ünit.f{function}")
}

/// A small trace of three threads.
pub fn sample() -> Vec<u8> {
    Recording::of_marks(&marks(1, 300, 1000)).write(Layout::Classic(3))
}

/// Small traces in each layout, for fuzzing to start from.
pub fn seeds() -> Vec<Vec<u8>> {
    LAYOUTS.map(|layout| Recording::of_marks(&marks(5, 8, 1000)).write(layout)).into()
}

fn classic(recording: Recording) -> Trace {
    open(&recording.write(Layout::Classic(3)))
}

fn refusal(bytes: &[u8]) -> String {
    try_open(bytes, None).err().unwrap().to_string()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn every_layout_gives_the_calls(seed: u64, layout in prop::sample::select(&LAYOUTS), slice_bytes in 1..6000usize) {
        let marks = marks(seed, 200, 1000);
        let trace = try_open(&Recording::of_marks(&marks).write(layout), Some(slice_bytes)).unwrap();
        prop_assert_eq!(calls_of(&trace), expected_calls(&marks, name));
        prop_assert_eq!(trace.warnings.sentences(), [""; 0]);
        prop_assert_eq!(trace.track_name(Track::thread(2)).to_string(), "worker two 2");
    }

    #[test]
    fn windows_match_a_full_replay(seed: u64, layout in prop::sample::select(&LAYOUTS), reading in readings()) {
        // Without its ends, the recording has calls that are cut at either side.
        assert_windows_match(&Recording::of_marks(&marks(seed, 80, 1000)[25..135]).write(layout), &reading);
    }

    #[test]
    fn damage_is_survived(damage in damages()) {
        let recording = Recording::of_marks(&marks(5, 30, 1000));
        LAYOUTS.iter().for_each(|&layout| assert_survives(&recording.write(layout), &damage));
    }

    #[test]
    fn a_wrapped_clock_is_unwrapped(seed: u64, slice_bytes in 100..6000usize, is_batched: bool) {
        // About four hours, in which the clock wraps three times.
        let mut marks = marks(seed, 200, 23_000_000_000);
        let expected = expected_calls(&marks, name);
        let elapsed = format!("elapsed-time-usec={}", marks[marks.len() - 1].time / 1000 + 300);
        marks.sort_by_key(|mark| if is_batched { mark.thread } else { 0 });
        let bytes = Recording::of_marks(&marks).with(&elapsed).write(Layout::Streaming(3));
        prop_assert_eq!(calls_of(&try_open(&bytes, Some(slice_bytes)).unwrap()), expected);
    }
}

#[test]
fn a_thread_that_starts_after_a_wrap_takes_it_from_the_others() {
    let (late, half_hour) = ((1 << 32) + 5, 1_800_000_000);
    let ticks = (0..3).flat_map(|n| [(1, 0, ENTRY, n * half_hour), (1, 0, EXIT, n * half_hour)]);
    let records: Vec<Record> = ticks.chain([(2, 1, ENTRY, late), (2, 1, EXIT, late + 1)]).collect();
    let calls = calls_of(&classic(Recording::of(&records).with("elapsed-time-usec=4294967399")));
    assert_eq!(
        calls[3],
        call(2, &name(1), late as Nanos * 1000, late as Nanos * 1000 + 1000, Flags::empty())
    );
}

#[test]
fn calls_missing_either_end_are_unfinished_and_exceptions_are_marked() {
    let records = [
        (2, 4, ENTRY, 0),
        (1, 1, ENTRY, 2),
        (1, 1, UNWIND, 3),
        (1, 2, EXIT, 5),
        (1, 99, ENTRY, 6),
        (2, 4, EXIT, 9),
    ];
    let expected = [
        call(1, "(unknown method 0x18c)", 6000, 9000, Flags::MISSING_END),
        call(1, &name(1), 2000, 3000, Flags::THROWN),
        call(1, &name(2), 2000, 5000, Flags::MISSING_START),
        call(2, &name(4), 0, 9000, Flags::empty()),
    ];
    assert_eq!(calls_of(&classic(Recording::of(&records))), expected);

    let on_cpu_clock = open(&Recording::of(&records).with("clock=thread-cpu").write(Layout::Classic(2)));
    assert_eq!(calls_of(&on_cpu_clock)[0].3, 6000);
    assert_eq!(on_cpu_clock.meta().title, "ART method trace, CPU clock");
}

#[test]
fn a_call_tells_its_cpu_time_signature_and_source() {
    let recording = Recording::of(&[(1, 3, ENTRY, 10), (1, 3, EXIT, 50)]);
    for layout in [LAYOUTS[2], LAYOUTS[4], LAYOUTS[6], LAYOUTS[7], LAYOUTS[9]] {
        let expected = ["cpu_ns=20000", "signature=(I)V", "source=Unit.java:3"];
        assert_eq!(details(&open(&recording.write(layout)), &name(3)), expected, "{layout:?}");
    }
    assert_eq!(details(&open(&recording.write(Layout::Classic(1))), &name(3)).len(), 2);
}

#[test]
fn stray_records_are_repaired_with_a_warning() {
    let records = [(1, 1, ENTRY, 0), (1, 2, ENTRY, 5), (1, 3, EXIT, 6), (1, 0, 3, 900), (1, 1, EXIT, 4)];
    let trace = classic(Recording::of(&records));
    let expected =
        [call(1, &name(1), 0, 6000, Flags::empty()), call(1, &name(2), 5000, 6000, Flags::MISSING_END)];
    assert_eq!(calls_of(&trace), expected);
    assert_eq!(trace.warnings.sentences().len(), 4);
}

#[test]
fn overflow_is_warned_of_and_does_not_stretch_the_trace() {
    let recording = Recording::of(&[(1, 1, ENTRY, 0), (1, 2, ENTRY, 5)]);
    let trace = classic(recording.with("data-file-overflow=true").with("elapsed-time-usec=9000000"));
    assert_eq!(trace.meta().duration, 5000);
    assert!(trace.warnings.sentences()[0].contains("buffer filled up"));
}

#[test]
fn sampling_is_told_from_the_records() {
    let burst = |sample: u64| (0..10).map(move |depth| (1, 1, sample % 2, sample * 1000 + depth / 10));
    let sampled = classic(Recording::of(&(0..20).flat_map(burst).collect::<Vec<_>>()));
    assert_eq!(sampled.meta().title, "ART method trace, sampled");
    assert_eq!(open(&sample()).meta().title, "ART method trace");
}

#[test]
fn calls_too_fast_for_the_clock_are_not_taken_for_samples() {
    let flat = (0..400).map(|n| (1, 1, n % 2, n / 40 * 1000));
    let recursive = (0..400).map(|n| (1, 1, n / 20 % 2, n / 20));
    for records in [flat.collect::<Vec<_>>(), recursive.collect()] {
        assert_eq!(classic(Recording::of(&records)).meta().title, "ART method trace");
    }
}

#[test]
fn a_file_cut_between_two_records_says_how_many_it_lacks() {
    let bytes =
        Recording::of_marks(&marks(4, 10, 1000)).with("num-method-calls=20").write(Layout::Classic(3));
    assert_eq!(open(&bytes).warnings.sentences(), [""; 0]);
    let cut = &bytes[..bytes.len() - 3 * 14];
    assert!(open(cut).warnings.sentences()[0].contains("17 of the 20 records"));
    assert_streams_alike(cut);
}

#[test]
fn a_hang_at_the_end_is_reported_with_its_length_and_its_calls() {
    let records = [(2, 5, ENTRY, 0), (1, 1, ENTRY, 0), (1, 2, ENTRY, 5), (1, 2, EXIT, 6), (1, 3, ENTRY, 9)];
    let warnings = |elapsed: u64| {
        let bytes =
            Recording::of(&records).with(&format!("elapsed-time-usec={elapsed}")).write(Layout::Classic(3));
        try_open(&bytes, Some(14)).unwrap().warnings.sentences()
    };
    assert_eq!(warnings(100_000), [""; 0]);
    let warning = warnings(12_000_000).concat();
    let calls = format!("main was in {}, called by {}; worker two was in {}", name(3), name(1), name(5));
    assert!(warning.starts_with("tracing ran for 12") && warning.ends_with(&calls), "{warning}");
}

#[test]
fn a_file_cut_short_keeps_its_calls_and_says_so() {
    for layout in LAYOUTS {
        let bytes = Recording::of_marks(&marks(4, 300, 1000)).write(layout);
        let trace = open(&bytes[..bytes.len() - 503]);
        assert!(calls_of(&trace).len() > 200, "{layout:?}");
        assert!(trace.warnings.sentences()[0].contains("were not read"), "{layout:?}");
    }
}

#[test]
fn text_above_the_header_is_skipped() {
    let bytes = [b"* daemon started successfully\r\n", &sample()[..]].concat();
    assert_eq!(calls_of(&open(&bytes)), calls_of(&open(&sample())));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let recording = Recording::of(&[(1, 1, ENTRY, 0)]);
    assert!(refusal(recording.text(3, true).as_bytes()).contains("has no records"));
    assert!(refusal(recording.text(3, true).replace('\n', "\r\n").as_bytes()).contains("adb pull"));
    assert!(refusal(&[b"SLOW\x09\0", &[0; 40][..]].concat()).contains("version 9"));
    let mut early = [b"SLOW\x04\0", &[0; 26][..]].concat();
    put(&mut early, &[(2, 1), (1, 4), (0x7f12_0000_1000, 8), (100, 4), (0, 2), (0, 2)]);
    assert!(refusal(&early).contains("first Android 15"));
}

#[test]
fn a_pipe_lists_the_same_events_as_a_file() {
    for layout in &LAYOUTS[..5] {
        let bytes = Recording::of_marks(&marks(6, 20, 1000)).write(*layout);
        assert_streams_alike(&bytes);
        assert_streams_alike(&bytes[..bytes.len() - 3]);
    }
}

#[test]
fn ten_thousand_nested_calls_are_read() {
    let records: Vec<Record> = (0..20_000).map(|time| (1, 1, time / 10_000, time)).collect();
    let calls =
        calls_of(&try_open(&Recording::of(&records).write(Layout::Classic(3)), Some(30_000)).unwrap());
    assert_eq!(calls.len(), 10_000);
    assert!(calls.iter().all(|(_, _, start, end, _)| start + end == 19_999_000));
}
