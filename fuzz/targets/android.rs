//! Android method traces.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    tracedive_fuzz::read_as("art", bytes);
});
