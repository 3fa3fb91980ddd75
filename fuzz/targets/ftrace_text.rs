//! ftrace text, bare or wrapped by atrace or systrace.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if !tracedive_fuzz::is_trace_dat(bytes) {
        tracedive_fuzz::read_as("ftrace", bytes);
    }
});
