//! What the fuzz targets share.

pub mod checks;

use std::sync::Once;

use libfuzzer_sys::Corpus;

/// Reads `bytes` if they are for this target's parser. One thread keeps the coverage repeatable.
pub fn read_as(target: &str, bytes: &[u8]) -> Corpus {
    static ONE_THREAD: Once = Once::new();
    ONE_THREAD.call_once(|| {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap()
    });
    if checks::target_of(bytes) != Some(target) {
        return Corpus::Reject;
    }
    checks::read(bytes);
    Corpus::Keep
}
