//! Text as people save, paste, join and cut it.

use std::io::Write;

use tracedive::model::{Kind, TimeRange};

use super::{GRAPH, comparable_spans, describe_spans, machine, text};
use crate::binary::Scratch;
use crate::support::{assert_same, open, spans_of, try_open};

const PREFIXES: [&str; 8] = [
    "[  812.005000] ",
    "[  812.005000][    T1] ",
    "[pod/node-debugger-worker-pool-a-7f9c4-x2k8q/debugger] 2026-03-03T10:15:02.123456789Z ",
    "Mar 03 10:15:02 db-1 sh[77]: ",
    "web-1  | ",
    "> > ",
    "    ",
    "12:",
];

fn prefixed(text: &str, prefix: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

fn atrace_dump(text: &str) -> Vec<u8> {
    let mut encoder =
        flate2::write::ZlibEncoder::new(b"capturing trace... done\nTRACE:\n".to_vec(), Default::default());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
}

fn through_adb(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().flat_map(|&byte| if byte == b'\n' { b"\r\r\n".to_vec() } else { vec![byte] }).collect()
}

#[track_caller]
pub fn assert_means_the_same(form: &[u8], plain: &str) {
    assert_eq!(open(form).warnings.sentences(), [""; 0], "{}", String::from_utf8_lossy(&form[..200]));
    assert_same(&comparable_spans(form), &comparable_spans(plain.as_bytes()), TimeRange::ALL);
}

#[test]
fn text_means_the_same_however_it_was_saved() {
    let plain = text::kernel(&machine().events[..150]);
    let forms: [Vec<u8>; 14] = [
        plain.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\r\n")).collect::<String>().into(),
        plain.replace("sched_switch", "\x1b[01;31m\x1b[Ksched_switch\x1b[m\x1b[K").into(),
        plain.replace("pid=101", "\x1b[31mpid=101\x1b[m").into(),
        plain.replace("job", "\x1b[01;31m\x1b[Kjob\x1b[m\x1b[K").into(),
        plain.replace("  ", "\u{a0} ").into(),
        format!("\x1b[32m$\x1b[0m cat trace\r\n\x1b[?2004l\r{plain}").into(),
        format!("$ cat trace\n{}\n", plain.replace('\n', "\r")).into(),
        plain.replace('\n', "\r").into(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        format!("\n\n{}", plain.replace('\n', "  \n\n")).into(),
        format!("root@db-1:~# cat trace\n* daemon started successfully\n[sudo] password:\n{plain}").into(),
        plain.replace("4321.", "4321,").into(),
        through_adb(&atrace_dump(&plain)),
        [&atrace_dump(&plain)[..], b"$ "].concat(),
    ];
    forms.iter().for_each(|form| assert_means_the_same(form, &plain));
}

#[test]
fn colour_is_noticed_however_late_it_begins() {
    let plain = text::kernel(&machine().events);
    let (early, late) = plain.split_at(70 << 10);
    assert_means_the_same(
        format!("{early}{}", late.replace("pid=101", "\x1b[31mpid=101\x1b[m")).as_bytes(),
        &plain,
    );
}

#[test]
fn colour_codes_in_a_marker_are_its_own_text() {
    let trace = open(b"t-1 [000] 1.0: tracing_mark_write: I|1|\x1b[31mred\n");
    assert_eq!(spans_of(&trace, Kind::Instant)[0].label, "\x1b[31mred");
}

#[test]
fn a_prefix_on_every_line_changes_nothing() {
    for plain in [text::kernel(&machine().events[..150]), GRAPH.into()] {
        PREFIXES.iter().for_each(|prefix| assert_means_the_same(prefixed(&plain, prefix).as_bytes(), &plain));
    }
}

#[test]
fn a_prefix_is_neither_a_name_nor_an_instance() {
    let scratch = Scratch::new();
    let columns = [
        ("  Render [hi] 3", "Render [hi] 3"),
        (" fifteen letters", "fifteen letters"),
        ("io:rd 2", "io:rd 2"),
    ];
    for (prefix, (column, name)) in PREFIXES.iter().flat_map(|prefix| columns.map(|column| (prefix, column)))
    {
        let line = format!("{prefix}{column}-7 [000] 1.0: tracing_mark_write: B|7|f\n");
        assert_eq!(
            describe_spans(&open(line.as_bytes()), Kind::Span),
            [format!("{name} 7 f 0..0 cut")],
            "{line}"
        );
    }
    let instances = ["12:", "trace:", "irqs: "].map(|prefix| {
        let line = format!("{prefix}{:>16}-7 [000] 1.0: tick: n=1\n", "sh");
        scratch.pipe(line.as_bytes(), &["events", "-", "--json"]).text().contains("instance")
    });
    assert_eq!(instances, [false, false, true]);
}

#[test]
fn appended_dumps_are_all_read() {
    let events = machine().events;
    let [first, second] = [&events[..300], &events[300..]].map(text::kernel);
    let plain = |text: &str| format!("capturing trace... done\nTRACE:\n{text}").into_bytes();
    let long = first.clone() + &"#\n".repeat(40_000);
    let forms = [
        [atrace_dump(&first), atrace_dump(&second)].concat(),
        through_adb(&[atrace_dump(&first), atrace_dump(&second)].concat()),
        [atrace_dump(&first), plain(&second)].concat(),
        [plain(&long), atrace_dump(&second)].concat(),
        [plain(&first), plain(&second)].concat(),
    ];
    forms.iter().for_each(|form| assert_means_the_same(form, &(first.clone() + &second)));
}

#[test]
fn a_binary_file_that_went_through_a_terminal_is_refused() {
    let refusal = try_open(&through_adb(&super::sample()), None).err().unwrap().to_string();
    assert!(refusal.contains("line ends"), "{refusal}");
}

#[test]
fn a_cut_line_or_dump_is_warned_of() {
    let whole = "t-1 [000] 1.0: tracing_mark_write: C|1|depth|250\n".repeat(2);
    let warns = |bytes: &[u8]| !try_open(bytes, None).unwrap().warnings.is_empty();
    let cuts = (whole.len() / 2 + 1..whole.len() - 1).filter(|&end| !warns(&whole.as_bytes()[..end]));
    assert_eq!(cuts.collect::<Vec<_>>(), [0; 0]);
    assert!(!warns(whole.trim_end().as_bytes()));
    let dump = atrace_dump(&text::kernel(&machine().events));
    assert!(warns(&dump[..dump.len() / 2]));
}
