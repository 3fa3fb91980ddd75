//! Perfetto's protobuf.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus { tracedive_fuzz::read_as("perfetto", bytes) });
