//! Reading the input: pipes, packing, limits, refusals, and files that change.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::Value;
use tracedive::engine::{Inputs, Options};
use tracedive::formats;
use tracedive::model::{Progress, Result};
use tracedive::source::{Capture, Change, InputStream, Source};

use crate::binary::{DEMO, Scratch};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn warns(summary: &Value, text: &str) -> bool {
    summary["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(text))
}

/// Whatever `path` names, trace or not.
fn open(path: &Path) -> Result<Source> {
    InputStream::open(path, &Capture::new(None))?.into_source()
}

#[test]
fn a_packed_file_or_pipe_is_unpacked() {
    let scratch = Scratch::new();
    let (front, back) = DEMO.split_at(100_000);
    let packed = [[gzip(front), gzip(back)].concat(), [zstd(front), zstd(back)].concat(), gzip(&zstd(DEMO))];
    for bytes in &packed {
        let source = open(&scratch.write("packed", bytes)).unwrap();
        assert!(source.bytes() == DEMO && source.warnings().is_empty());
        assert_eq!(source.stored_bytes(), bytes.len() as u64);
    }
    scratch.write("plain", DEMO);
    let plain = scratch.run(&["summary", "plain", "--json"]).json();
    for bytes in [DEMO, &packed[0]] {
        let piped = scratch.pipe(bytes, &["summary", "-", "--json"]).json();
        assert_eq!((&piped["go"], &piped["warnings"]), (&plain["go"], &plain["warnings"]));
    }
}

#[test]
fn a_cut_or_damaged_stream_gives_what_came() {
    let scratch = Scratch::new();
    let (gzipped, zstd) = (gzip(DEMO), zstd(DEMO));
    let cases = [
        (&gzipped[..gzipped.len() * 3 / 4], "gzip stream is cut short"),
        (&zstd[..zstd.len() * 3 / 4], "zstd stream is cut short"),
        (&[&gzipped[..], b"and then some rubbish"].concat(), "gzip stream fails before byte"),
    ];
    for (bytes, warning) in cases {
        let source = open(&scratch.write("cut", bytes)).unwrap();
        assert!(source.bytes().len() > DEMO.len() / 2 && DEMO.starts_with(source.bytes()));
        assert!(warns(&scratch.run(&["summary", "cut", "--json"]).json(), warning), "{warning}");
    }
}

#[test]
fn utf16_becomes_utf8() {
    let (scratch, text) = (Scratch::new(), "[{\"name\": \"größe 😀\"}]\r\n".repeat(3000));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(order).collect();
        let mut input =
            InputStream::open(&scratch.write("wide", &gzip(&bytes)), &Capture::new(None)).unwrap();
        assert_eq!(input.head(|head| head.len() > 2).unwrap()[..3], *b"[{\"");
        assert!(io::read_to_string(&mut input).unwrap() == text);
        assert!(input.finish().unwrap().is_empty());
        scratch.pipe(&bytes[2..], &["info", "-"]).failed_with(1, "iconv -f UTF-16");
    }
}

#[test]
fn a_file_that_is_not_a_trace_is_named_for_what_it_is() {
    let scratch = Scratch::new();
    let redirected: Vec<u8> = [0xfeff]
        .into_iter()
        .chain(DEMO[..99].iter().map(|&byte| byte.into()))
        .flat_map(u16::to_le_bytes)
        .collect();
    let tar = [&[b'a'; 8][..], &[0; 249], b"ustar\0", &[0; 249], b"# tracer: nop\n"].concat();
    let files: [(&[u8], &str); _] = [
        (b"", "is empty"),
        (&gzip(b""), "is empty"),
        (b"404 page not found\n", "plain text, not a trace: it begins \"404 page not found\""),
        (b"SIMPLEPERF\x01\0", "simpleperf"),
        (&gzip(b"\x0a\x04\x08\x01\x10\x02\x12\x02\x08\x01\x32\x03cpu"), "go tool pprof"),
        (&gzip(&tar), "tar archive"),
        (&gzip(&gzip(&gzip(&gzip(b"go")))), "more than 3 times"),
        (&redirected, "PowerShell"),
    ];
    for (bytes, message) in files {
        scratch.write("odd.trace", bytes);
        scratch.run(&["summary", "odd.trace"]).failed_with(1, "odd.trace: ").failed_with(1, message);
    }
    scratch.run(&["info", "."]).failed_with(1, "folder");
    scratch.run(&["info", "absent"]).failed_with(1, "absent: no such file");
    scratch.run(&["info", "-"]).failed_with(1, "standard input: the file is empty");
}

#[test]
fn an_endless_stream_ends_at_a_limit() {
    let scratch = Scratch::new();
    scratch.pipe(io::repeat(b'y'), &["info", "-"]).failed_with(1, "plain text");
    let summary =
        scratch.pipe(DEMO.chain(io::repeat(0)), &["summary", "-", "--json", "--spool-limit", "1MB"]).json();
    assert!(warns(&summary, "only the first 1.00 MB were kept"), "{}", summary["warnings"]);
    assert!(summary["events"].as_u64().unwrap() > 10_000);
    assert_eq!(scratch.names(), [""; 0]);
}

#[test]
fn a_bomb_is_refused() {
    let scratch = Scratch::new();
    scratch.write("bomb", &[zstd(&DEMO[..16]), zstd(&vec![0; 16 << 20]).repeat(4096)].concat());
    scratch.run(&["summary", "bomb"]).failed_with(1, "250 times its size");
    let refusal = Source::spool_unpacked(&mut io::repeat(0), 1000).err().unwrap();
    assert!(refusal.to_string().contains("250 times its size"));
}

#[test]
fn tmpdir_is_honoured_and_save_does_without_it() {
    let scratch = Scratch::new();
    scratch.write("packed", &gzip(DEMO));
    let run = |arguments| scratch.finish(scratch.command(arguments).env("TMPDIR", "absent"), io::empty());
    run(&["info", "packed"]).failed_with(1, "temporary file in absent (TMPDIR");
    run(&["info", "packed", "--save", "kept"]).text();
    assert!(fs::read(scratch.path("kept")).unwrap() == DEMO);
    assert_eq!(scratch.path("kept").metadata().unwrap().mode() & 0o777, 0o600);
    run(&["info", "packed", "--save", "./packed"]).failed_with(1, "does not overwrite ./packed");
    run(&["info", "packed", "--save", "absent/kept"]).failed_with(1, "cannot save to absent/kept");
    assert_eq!(scratch.names(), ["kept", "packed"]);
}

#[test]
fn a_silent_pipe_can_be_watched_and_stopped() {
    let scratch = Scratch::new();
    let (pipe, capture) = (scratch.path("pipe"), Capture::new(Some(scratch.path("kept"))));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let source = std::thread::scope(|scope| {
        let opening = scope.spawn(|| formats::open(&pipe, &capture));
        let mut writer = File::options().write(true).open(&pipe).unwrap();
        writer.write_all(DEMO).unwrap();
        while capture.arrived() < DEMO.len() as u64 {
            std::thread::yield_now();
        }
        assert!(capture.is_arriving());
        capture.stop();
        opening.join().unwrap().unwrap()
    });
    assert!(source.bytes() == DEMO && !capture.is_arriving());
    assert_eq!(source.warnings().sentences(), ["reading was stopped after 660 kB"]);
    assert!(fs::read(scratch.path("kept")).unwrap() == DEMO);
}

#[test]
fn a_file_that_changes_says_how() {
    let scratch = Scratch::new();
    let after = |change: &dyn Fn(&Path)| {
        let source = open(&scratch.write("live", DEMO)).unwrap();
        assert_eq!(source.change(), None);
        change(&scratch.path("live"));
        (source.change().unwrap(), source.verify().is_ok())
    };
    let append = |path: &Path| File::options().append(true).open(path).unwrap().write_all(b"more").unwrap();
    assert_eq!(after(&append), (Change::Grown, true));
    assert_eq!(
        after(&|path| fs::rename(scratch.write("new", DEMO), path).unwrap()),
        (Change::Replaced, true)
    );
    assert_eq!(after(&|path| fs::write(path, &DEMO[..99]).unwrap()), (Change::Truncated, false));
    assert_eq!(after(&|path| fs::write(path, DEMO[1..].repeat(2)).unwrap()), (Change::Rewritten, false));
}

#[test]
fn a_file_that_is_truncated_while_open_reads_as_zeros() {
    let (scratch, progress) = (Scratch::new(), Progress::default());
    let source = Arc::new(open(&scratch.write("live", DEMO)).unwrap());
    let inputs = Inputs::scan(Arc::clone(&source), &Options::default(), &progress).unwrap();
    scratch.write("live", &DEMO[..100_000]);
    let _ = inputs.replay(&progress);
    assert!(source.bytes()[100_000..].iter().all(|&byte| byte == 0));
    assert!(source.verify().unwrap_err().to_string().contains("truncated while it was open"));
}
