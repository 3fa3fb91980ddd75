//! What people type: times, ranges and keys.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tracedive_fuzz::checks::parse_typed(bytes));
