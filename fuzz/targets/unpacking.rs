//! Opening a file: gzip, zstd, UTF-16, and the naming of what is no trace.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tracedive_fuzz::checks::unpack(bytes));
