//! `tracedive cut`: which generations it keeps, and that `--anonymize` leaves nothing private.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use tracedive::engine::Trace;
use tracedive::model::{Kind, Progress, TimeRange, Track};

use crate::binary::{DEMO, Scratch};
use crate::go::writer::{self, header, v1_event as event};
use crate::support::{self, Seen, open, spans_in, spans_of};

/// Every private text in the traces below holds this.
const SECRET: &str = "zebra";
const FRAMES: [(&str, &str); 8] = [
    ("runtime.gopark", "/home/zebra/go/src/runtime/proc.go"),
    ("runtime.chanrecv1", "/home/zebra/go/src/runtime/chan.go"),
    ("slices.SortFunc[[]zebra.Card,go.shape.int]", "/home/zebra/go/src/slices/sort.go"),
    ("zebra.Pay", "/home/zebra/pay.go"),
    ("log/zebra.Write", "/home/zebra/go/src/log/zebra/write.go"),
    ("unique.zebraList", "/srv/unique/zebra.go"),
    ("runtime.zebraHook", "/srv/zebra/runtime/hook.go"),
    ("main.zebra", "/srv/zebra/main.go"),
];
/// The program counter and the line of the private frames.
const PC: u64 = 0x7a65_6272;
const LINE: u64 = 7_654_321;

fn numbers(numbers: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|&number| prost::encoding::encode_varint(number, &mut bytes));
    bytes
}

fn text(text: &str) -> Vec<u8> {
    [numbers(&[text.len() as u64]), text.into()].concat()
}

/// Ids 1 to 5 are for events, and the frames' strings follow from 10 on.
fn strings(kind: u8) -> Vec<u8> {
    let for_events =
        ["zebra task", "zebra region", "chan receive", "zebra reason", "zebra, never referred to"];
    let all = (1..).zip(for_events).chain((10..).zip(FRAMES.into_iter().flat_map(<[&str; 2]>::from)));
    all.flat_map(|(id, string)| [vec![kind], numbers(&[id]), text(string)].concat()).collect()
}

/// The entry for stack 1, which has all of `FRAMES`.
fn stack() -> Vec<u8> {
    let frame = |at: u64| [PC + at, 10 + 2 * at, 11 + 2 * at, if at < 3 { 50 } else { LINE }];
    numbers(
        &[1, FRAMES.len() as u64]
            .into_iter()
            .chain((0..FRAMES.len() as u64).flat_map(frame))
            .collect::<Vec<_>>(),
    )
}

fn batch(generation: u64, body: &[u8]) -> Vec<u8> {
    writer::batch(generation, 7, generation * 1_000_000, body)
}

/// A generation in which g1 has a task, regions and logs, waits twice, and has `more` events.
fn generation(number: u64, more: &[u8]) -> Vec<u8> {
    let events: &[&[u64]] = &[
        &[13, 1, 0, 1],
        &[25, 1, 1, 7, 2],
        &[40, 1, number, 0, 1, 1],
        &[42, 1, number, 2, 1],
        // Texts that are also a reason, and a function of the runtime.
        &[42, 1, number, 3, 1],
        &[44, 1, number, 3, 10, 1],
        &[44, 1, number, 1, 2, 1],
        &[43, 1, number, 3, 1],
        &[20, 1, 3, 1],
        &[21, 5, 1, 1, 0],
        &[16, 1, 1, 2],
        &[20, 1, 4, 1],
        &[21, 5, 1, 3, 0],
        &[16, 1, 1, 4],
        &[43, 1, number, 2, 1],
        &[41, 1, number, 1],
    ];
    let bodies = [
        numbers(&[50, 8, 1_000_000_000, 51, 0, 5, 5, 5]),
        [numbers(&events.concat()), more.to_vec()].concat(),
        [vec![2, 3], stack()].concat(),
        [vec![4], strings(5)].concat(),
    ];
    let batches = bodies.iter().flat_map(|body| batch(number, body));
    // An experimental batch has its own type, and then a byte for the experiment.
    let experimental = [vec![49], batch(number, b"zebra.Type")].concat();
    batches.chain(experimental).chain([52]).collect()
}

fn v2_trace(generations: &[Vec<u8>]) -> Vec<u8> {
    [header(26), generations.concat()].concat()
}

fn v1_trace() -> Vec<u8> {
    let parts = [
        header(21),
        event(1, &[0, 1_000_000]),
        strings(37),
        event(13, &[1, 1, 1, 0]),
        event(41, &[1, 1, 1, 4]),
        event(45, &[1, 1, 0, 1, 1]),
        event(47, &[1, 1, 0, 2, 1]),
        event(47, &[1, 1, 0, 3, 1]),
        event(48, &[1, 1, 3, 1]),
        text("runtime.gopark"),
        event(48, &[1, 1, 1, 1]),
        text("zebra message"),
        event(47, &[1, 1, 1, 3, 1]),
        event(47, &[1, 1, 1, 2, 1]),
        event(46, &[1, 1, 1]),
        event(23, &[1, 1]),
        event(1, &[0, 1_000_100]),
        event(2, &[1_000_000_000]),
        [vec![0xc3], numbers(&[stack().len() as u64]), stack()].concat(),
    ];
    parts.concat()
}

fn rewrite(trace: &Trace, range: TimeRange, anonymize: bool) -> (Vec<u8>, Vec<String>) {
    let mut bytes = Vec::new();
    let (_, warnings) = trace
        .inputs
        .generations()
        .unwrap()
        .rewrite(range, anonymize, &mut bytes, &Progress::default())
        .unwrap();
    (bytes, warnings.sentences())
}

fn anonymize(bytes: &[u8]) -> Vec<u8> {
    rewrite(&open(bytes), TimeRange::ALL, true).0
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}

fn timing(bytes: &[u8]) -> Vec<impl PartialEq + std::fmt::Debug + use<>> {
    let without_names = |span: Seen| {
        // A lane of tasks is numbered after their name.
        let track = if span.kind == Kind::Task { Track::NONE } else { span.track };
        (span.start, span.end, span.kind, track, span.peer, span.cpu, span.flags, span.stack.len())
    };
    let mut spans: Vec<_> = spans_in(&open(bytes), TimeRange::ALL).into_iter().map(without_names).collect();
    spans.sort();
    spans
}

fn labels(bytes: &[u8], kind: Kind) -> Vec<String> {
    spans_of(&open(bytes), kind).into_iter().map(|span| span.label).collect()
}

#[test]
fn nothing_private_survives_in_either_encoding() {
    for original in [v2_trace(&[generation(1, &[]), generation(2, &[])]), v1_trace()] {
        let anonymous = anonymize(&original);
        for private in [SECRET.into(), b"/home".to_vec(), numbers(&[PC]), numbers(&[LINE])] {
            assert!(contains(&original, &private) && !contains(&anonymous, &private), "{private:?}");
        }
        assert_eq!(timing(&anonymous), timing(&original));
        let trace = open(&anonymous);
        assert!(trace.warnings.is_empty(), "{:?}", trace.warnings);
        let kept = ["runtime.gopark", "runtime.chanrecv1", "slices.SortFunc[...]"].map(String::from);
        let expected: Vec<_> =
            kept.into_iter().chain((1..=5).map(|number| format!("main.fn{number}"))).collect();
        assert_eq!(spans_of(&trace, Kind::WaitChannel)[0].stack, expected);
        assert_eq!(labels(&anonymous, Kind::Span)[..2], ["region1", "region2"]);
    }
}

#[test]
fn a_text_that_is_public_in_one_role_is_hidden_in_another() {
    let scratch = Scratch::new();
    for original in [v2_trace(&[generation(1, &[])]), v1_trace()] {
        scratch.write("in", &anonymize(&original));
        let logs = scratch.run(&["events", "in", "--type", "UserLog"]).text();
        let first = logs.lines().next().unwrap();
        assert!(first.contains("category=category1") && first.contains("message=message1"), "{first}");
    }
}

#[test]
fn placeholders_are_stable_and_do_not_depend_on_the_text() {
    let original = v2_trace(&[generation(1, &[]), generation(2, &[])]);
    let anonymous = anonymize(&original);
    assert_eq!(labels(&anonymous, Kind::Task), ["task1", "task1"]);
    let mut other = original.clone();
    for at in memchr::memmem::find_iter(&original, SECRET) {
        other[at..at + 5].copy_from_slice(b"okapi");
    }
    assert_eq!(anonymize(&other), anonymous);
}

#[test]
fn a_real_trace_keeps_its_timing_and_none_of_its_own_strings() {
    let (trace, anonymous) = (open(DEMO), anonymize(DEMO));
    assert_eq!(timing(&anonymous), timing(DEMO));
    let strings: Vec<_> =
        trace.inputs.generations().unwrap().strings(TimeRange::ALL).map(|(_, text)| text).collect();
    let mut private: Vec<_> =
        strings.iter().filter(|text| text.starts_with("main.") || text.starts_with('/')).collect();
    private.sort();
    private.dedup();
    assert!(private.len() > 5);
    for text in private {
        assert!(!contains(&anonymous, text.as_bytes()), "{text}");
    }
    assert!(contains(&anonymous, b"net/http.(*conn).serve"));
}

#[test]
fn foreign_bytes_are_left_out_even_where_they_pass_for_events() {
    // `,` is a log, and the next five letters are its numbers.
    let parts = [generation(1, b",zebra zebra"), b"zebra: a line of text\n".to_vec(), generation(2, &[])];
    let (anonymous, warnings) = rewrite(&open(&v2_trace(&parts)), TimeRange::ALL, true);
    assert!(!contains(&anonymous, b"ze") && warnings.iter().any(|warning| warning.contains("was left out")));
    assert_eq!(labels(&anonymous, Kind::Task), ["task1"]);
    assert!(!contains(&anonymize(&[v1_trace(), b"\nzebra: panic".to_vec()].concat()), b"ze"));
}

#[test]
fn a_truncated_trace_keeps_its_whole_events_and_counts_the_rest() {
    for (original, last_kept) in
        [(v2_trace(&[generation(1, &[])]), &[21, 5, 1, 1, 0][..]), (v1_trace(), &[0xae, 1, 1, 1])]
    {
        let inside_next_event = memchr::memmem::find(&original, last_kept).unwrap() + last_kept.len() + 1;
        let truncated = &original[..inside_next_event];
        let (anonymous, warnings) = rewrite(&open(truncated), TimeRange::ALL, true);
        assert_eq!(timing(&anonymous), timing(truncated));
        assert!(warnings.iter().any(|warning| warning.starts_with("1 event was left out")), "{warnings:?}");
        let crashed = anonymize(&[truncated, b"zebra: panic"].concat());
        assert!(!contains(&crashed, b"ze") && labels(&crashed, Kind::Log).len() == 2);
    }
    let truncated = &DEMO[..2000];
    assert_eq!(timing(&rewrite(&open(truncated), TimeRange::ALL, false).0), timing(truncated));
}

#[test]
fn nothing_is_written_if_no_event_is_left() {
    let scratch = Scratch::new();
    scratch.write("in", &v2_trace(&[generation(1, b"zebra")]));
    for output in ["out", "-"] {
        let outcome =
            scratch.run(&["cut", "in", "--anonymize", "-o", output]).failed_with(1, "no event is left");
        assert!(outcome.stdout.is_empty());
    }
    assert_eq!(scratch.names(), ["in"]);
}

#[test]
fn a_copy_is_no_more_readable_than_its_source() {
    let (scratch, trace) = (Scratch::new(), v2_trace(&[generation(1, &[])]));
    let mode = |name: &str| fs::metadata(scratch.path(name)).unwrap().permissions().mode() & 0o777;
    let chmod =
        |name: &str, mode| fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(mode)).unwrap();
    scratch.write("in", &trace);
    let usual = mode("in");
    for command in ["cut", "export"] {
        for (source, allowed) in [(0o400, 0o600), (0o640, 0o660), (0o644, 0o666)] {
            chmod("in", source);
            scratch.run(&[command, "in", "-o", "out"]).text();
            assert_eq!(mode("out"), usual & allowed);
            chmod("out", 0o666);
            scratch.run(&[command, "in", "-o", "out", "--force"]).text();
            assert_eq!(mode("out"), allowed);
            fs::remove_file(scratch.path("out")).unwrap();
        }
        scratch.pipe(&trace[..], &[command, "-", "-o", command]).text();
        assert_eq!(mode(command), 0o600);
    }
}

#[test]
fn a_batch_that_outgrows_the_limit_is_split() {
    // The ids of these messages take one byte, and two once they are renumbered.
    let logs: Vec<u64> = (0..10_900).flat_map(|log| [44, 1, 0, 30 + log % 90, 30 + log % 90, 0]).collect();
    let names = (30..120).flat_map(|id| [numbers(&[5, id]), text(&id.to_string())].concat());
    let names = batch(1, &[4].into_iter().chain(names).collect::<Vec<_>>());
    let original = v2_trace(&[names, generation(1, &numbers(&logs))]);
    let anonymous = anonymize(&original);
    assert_eq!(timing(&anonymous), timing(&original));
    let scratch = Scratch::new();
    scratch.write("in", &anonymous);
    let batches = scratch.run(&["events", "in", "--type", "EventBatch"]).text();
    let sizes: Vec<usize> =
        batches.lines().map(|line| line.rsplit_once('=').unwrap().1.parse().unwrap()).collect();
    assert!(sizes.iter().sum::<usize>() > 70_000 && sizes.iter().all(|&size| size <= 64 << 10), "{sizes:?}");
}

#[test]
fn a_cut_is_the_generations_that_cover_the_range() {
    let generations: Vec<_> = (1..=4).map(|number| generation(number, &[])).collect();
    let scratch = Scratch::new();
    scratch.write("in.trace", &v2_trace(&generations));
    let outcome = scratch.run(&["cut", "in.trace", "--from", "1500us", "--to", "2500us"]);
    assert!(outcome.stderr.contains("kept 999.999us to 2.999999ms"), "{outcome:?}");
    assert_eq!(outcome.text(), "in-001.trace\n");
    assert_eq!(fs::read(scratch.path("in-001.trace")).unwrap(), v2_trace(&generations[1..3]));
}

#[test]
fn what_cannot_be_cut_points_to_export() {
    let scratch = Scratch::new();
    scratch.write("old", &v1_trace());
    scratch.write("json", br#"[{"ph":"X","name":"a","ts":1,"dur":2,"pid":1,"tid":1}]"#);
    for arguments in [&["cut", "old"][..], &["cut", "old", "--anonymize", "--to", "50%"], &["cut", "json"]] {
        scratch.run(arguments).failed_with(1, "tracedive export");
    }
    assert_eq!(scratch.names(), ["json", "old"]);
}

proptest! {
    #![proptest_config(support::seeded(300))]

    #[test]
    fn damage_lets_no_secret_through(is_v1: bool, (changes, cut) in support::damages()) {
        let mut bytes = if is_v1 { v1_trace() } else { v2_trace(&[generation(1, &[]), generation(2, &[])]) };
        let length = bytes.len() as f64;
        changes.iter().for_each(|&(place, byte)| bytes[(length * place) as usize] = byte);
        bytes.truncate((length * cut.unwrap_or(1.0)) as usize);
        if let Ok(trace) = support::try_open(&bytes, None) {
            let (generations, mut anonymous) = (trace.inputs.generations().unwrap(), Vec::new());
            // It fails where the damage leaves no event.
            let _ = generations.rewrite(TimeRange::ALL, true, &mut anonymous, &Progress::default());
            prop_assert!(!contains(&anonymous, SECRET.as_bytes()));
        }
    }
}
