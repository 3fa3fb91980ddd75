//! Opening a file: gzip, zstd, UTF-16, and the naming of what is no trace.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    let _ = tracedive::formats::open(file.path(), &tracedive::source::Capture::new(None));
});
