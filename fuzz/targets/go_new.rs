//! Go traces from 1.22 on.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if tracedive_fuzz::is_new_go(bytes) {
        tracedive_fuzz::read_as("go", bytes);
    }
});
