//! The inputs that fuzzing starts from, and those that it found faults with.

#[path = "../../fuzz/src/checks.rs"]
mod checks;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use crate::support::open;
use crate::{art, ftrace, go, jfr, perf, perfetto, sysprof, trace_event};

fn traces() -> Vec<Vec<u8>> {
    [
        go::seeds(),
        art::seeds(),
        trace_event::seeds(),
        ftrace::seeds(),
        perf::seeds(),
        sysprof::seeds(),
        perfetto::seeds(),
        jfr::seeds(),
    ]
    .concat()
}

/// `fuzz/run` names a folder for the first inputs.
fn keep_seed(target: &str, number: usize, bytes: &[u8]) {
    if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
        let folder = Path::new(&corpus).join(target);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("seed-{number}")), bytes).unwrap();
    }
}

#[test]
fn each_parser_has_seeds_that_open_cleanly() {
    let mut targets = BTreeSet::new();
    for (number, bytes) in traces().iter().enumerate() {
        let target = checks::target_of(bytes).unwrap();
        keep_seed(target, number, bytes);
        assert_eq!(open(bytes).warnings.sentences(), [""; 0], "seed {number}, for {target}");
        checks::read(bytes);
        targets.insert(target);
    }
    let parsers = [
        "android",
        "ftrace_binary",
        "ftrace_text",
        "go_new",
        "go_old",
        "jfr",
        "perf_data",
        "perf_text",
        "perfetto",
        "sysprof",
        "trace_event",
    ];
    assert_eq!(targets, parsers.into());
}

#[test]
fn packed_and_typed_seeds_pass_their_checks() {
    let text = r#"[{"ph":"X","name":"é","ts":1,"dur":2}]"#;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(text.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let packed = [gzip.finish().unwrap(), zstd::encode_all(text.as_bytes(), 1).unwrap(), utf16];
    for (number, bytes) in packed.iter().enumerate() {
        keep_seed("unpacking", number, bytes);
        checks::unpack(bytes);
    }
    for (number, typed) in ["1.5s..2s", "10%..+300ms", "12:30:01.5..", "3j<Enter>"].iter().enumerate() {
        keep_seed("typed", number, typed.as_bytes());
        checks::parse_typed(typed.as_bytes());
    }
}

#[test]
fn inputs_that_once_failed_pass_every_check() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/fuzz")).unwrap() {
        let path = file.unwrap().path();
        println!("{}", path.display());
        let bytes = std::fs::read(path).unwrap();
        [checks::read, checks::unpack, checks::parse_typed].iter().for_each(|check| check(&bytes));
    }
}
