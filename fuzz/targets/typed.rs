//! What people type: times, ranges and keys.
#![no_main]

use tracedive::analysis::when;
use tracedive::formats::Index;
use tracedive::model::{MAX_TIME, TimeRange};

libfuzzer_sys::fuzz_target!(|typed: &str| {
    let _ = tracedive::tui::keys::parse(typed);
    for (duration, wall_clock) in [(0, None), (3_000_000_000, Some(1 << 60)), (MAX_TIME, Some(i64::MIN))] {
        let index = Index { duration, wall_clock, ..Index::default() };
        if let Ok(range) = when::parse_range(typed, &index) {
            assert!(range.start <= range.end && TimeRange::new(0, duration).covers(range));
            let again = format!("{}..{}", when::exact(range.start), when::exact(range.end));
            assert_eq!(when::parse_range(&again, &index), Ok(range));
        }
    }
});
