//! How large an export will be, from the overview alone.

use crate::engine::{Part, Trace};
use crate::model::TimeRange;

/// The typical size of a span after gzip. Spans with long arguments take more.
const BYTES_PER_SPAN: f64 = 20.0;

/// About how many bytes the gzipped export of `range` takes, usually within a factor of two. It reads
/// nothing, and takes the spans to be spread over the file as evenly as its bytes.
pub fn estimate_bytes(trace: &Trace, range: TimeRange) -> u64 {
    let file_bytes = |range: TimeRange| -> f64 {
        let slices = trace.parts(range).into_iter().filter(|part| matches!(part, Part::Slice(_)));
        slices.map(|slice| trace.cost(slice) as f64 * share_within(trace.times_of(slice), range)).sum()
    };
    let share = match file_bytes(TimeRange::ALL) {
        0.0 => share_within(trace.covered, range),
        all => file_bytes(range) / all,
    };
    let spans: u64 = trace.tally.iter().map(|(_, stats)| stats.count() + stats.unfinished()).sum();
    // However short the range, each thread that lives in it has a name and a span.
    let threads = trace.tracks.count_threads_in(range);
    ((spans as f64 * share + threads as f64) * BYTES_PER_SPAN) as u64
}

fn share_within(whole: TimeRange, range: TimeRange) -> f64 {
    (whole.intersection(range).duration() + 1) as f64 / (whole.duration() + 1) as f64
}
