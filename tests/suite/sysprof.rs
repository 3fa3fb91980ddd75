//! The sysprof stream, in its four sizes of record.

use proptest::prelude::*;
use tracedive::model::Kind;

use crate::binary::Scratch;
use crate::support::{self, damages, open, readings, seeded, spans_of};

/// The bytes of the CPU's number and of a `long`.
const LAYOUTS: [(usize, usize); 4] = [(1, 4), (1, 8), (4, 4), (4, 8)];

/// For each of three CPUs, the numbers of kernel and user frames of its samples, and whether they are cut.
type Samples = [Vec<(u64, u64, bool)>; 3];

fn samples() -> impl Strategy<Value = Samples> {
    prop::array::uniform3(prop::collection::vec((0..5u64, 0..9u64, any::<bool>()), 5..40))
}

/// The CPUs take turns record by record. Returns the file, and each sample's pid and stack.
fn write(samples: &Samples, (cpu_size, long): (usize, usize)) -> (Vec<u8>, Vec<(u64, Vec<String>)>) {
    let (mut records, mut expected) = (Vec::new(), Vec::new());
    for (cpu, samples) in (0..).zip(samples) {
        let (pid, mut own) = (500 + cpu, Vec::new());
        for &(kernel, user, is_cut) in samples {
            let kernel = (0..kernel).map(|depth| [1, 0xc000_0010 + 0x100 * depth, 0]);
            let frames: Vec<_> = kernel.chain((0..user).map(|depth| [2, 0x8000 + depth, depth])).collect();
            let names = frames.iter().map(|frame| format!("{:#x}", frame[1]));
            expected.push((pid, names.chain(is_cut.then(|| "[truncated]".into())).collect()));
            own.extend([[0, 0, pid]].into_iter().chain(frames).chain(is_cut.then_some([u64::MAX; 3])));
            own.push([3, pid, user]);
        }
        records
            .extend((0..).zip(own).map(|(turn, fields)| (9_000_000_000 + turn * 100_000 + cpu, cpu, fields)));
    }
    records.sort_unstable();
    let record = |(time, cpu, [code, address, location]): (u64, u64, [u64; 3])| {
        let fields =
            [(500 + cpu, 4), (cpu, cpu_size), (time, 8), (code, long), (address, long), (location, long)];
        fields.into_iter().flat_map(|(number, size)| number.to_le_bytes().into_iter().take(size))
    };
    (records.into_iter().flat_map(record).collect(), expected)
}

pub fn sample() -> Vec<u8> {
    write(&[0, 1, 2].map(|cpu| (0..30).map(|at| ((at + cpu) % 3, at % 5, at == 7)).collect()), LAYOUTS[0]).0
}

/// Small traces in each layout, for fuzzing to start from.
pub fn seeds() -> Vec<Vec<u8>> {
    let samples = [vec![(2, 0, false)], vec![(1, 2, true), (0, 1, false)], Vec::new()];
    LAYOUTS.map(|layout| write(&samples, layout).0).into()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn interleaved_samples_keep_their_stacks(samples in samples(), layout in 0..4usize, reading in readings()) {
        let (bytes, expected) = write(&samples, LAYOUTS[layout]);
        let mut found: Vec<_> = spans_of(&open(&bytes), Kind::Sample).into_iter().map(|it| (it.track.id(), it.stack)).collect();
        found.sort_by_key(|(pid, _)| *pid);
        assert_eq!(found, expected);
        support::assert_windows_match(&bytes, &reading);
    }

    #[test]
    fn damage_is_survived(samples in samples(), layout in 0..4usize, damage in damages()) {
        support::assert_survives(&write(&samples, LAYOUTS[layout]).0, &damage);
    }
}

#[test]
fn samples_cut_at_either_end_are_left_out() {
    let bytes = sample();
    let trace = open(&bytes[3 * 25..bytes.len() - 10]);
    assert_eq!(spans_of(&trace, Kind::Sample).len(), 90 - 3 - 1);
    assert!(trace.warnings.is_empty());
}

#[test]
fn a_symbol_file_names_kernel_frames() {
    let scratch = Scratch::new();
    scratch.write("samples", &sample());
    scratch.write("System.map", b"c0000100 T caller\nc0000000 t callee\n");
    assert_eq!(scratch.run(&["summary", "samples", "--json"]).json()["samples"], 90);
    let folded = scratch
        .run(&["export", "samples", "--symbols", "System.map", "--format", "folded", "-o", "-"])
        .text();
    assert!(folded.contains("0x8000;caller;callee "), "{folded}");
    scratch.run(&["summary", "samples", "--symbols", "samples"]).failed_with(1, "has no addresses");
}

#[test]
fn a_pipe_lists_the_same_events_as_a_file() {
    let (scratch, bytes) = (Scratch::new(), sample());
    scratch.write("samples", &bytes);
    let listed = scratch.run(&["events", "samples"]).text();
    assert_eq!(listed.lines().count(), bytes.len() / 25);
    assert_eq!(scratch.pipe(&bytes[..], &["events", "-"]).text(), listed);
}

#[test]
fn a_capture_of_the_desktop_profiler_is_named() {
    let capture = [&0xfdca_975e_u32.to_le_bytes()[..], &[1; 252]].concat();
    let refusal = support::try_open(&capture, None).err().unwrap().to_string();
    assert!(refusal.contains("a Sysprof capture"), "{refusal}");
}
