//! Parsing in parallel when the file has no index and its items may not say where they end.

use std::ops::Range;

use super::ScanContext;
use crate::model::{Result, parallel};

/// Parses `range` of the source in chunks, and hands the results to `take` in file order.
///
/// `guess` finds what looks like the first boundary within a chunk. `parse` starts at a boundary,
/// goes on to the first boundary at or past the end of the range that it is given, and returns what
/// it found and where it stopped. A guess stands only if the previous chunk stopped exactly there;
/// otherwise the chunk is parsed again from the true boundary. So `parse` must survive a wrong
/// start, and should have no other effect than its result.
pub fn parse_chunks<T: Send>(
    context: &ScanContext,
    range: Range<usize>,
    chunk_bytes: usize,
    guess: impl Fn(Range<usize>) -> Option<usize> + Sync,
    parse: impl Fn(Range<usize>) -> (T, usize) + Sync,
    mut take: impl FnMut(T),
) -> Result<()> {
    let chunk_bytes = chunk_bytes.max(1);
    // Results wait for their turn, so only so many are made ahead.
    let round_bytes = chunk_bytes.saturating_mul(16 * rayon::current_num_threads());
    let mut boundary = range.start;
    while boundary < range.end {
        let round = boundary..range.end.min(boundary.saturating_add(round_bytes));
        let attempt = |start: usize| {
            let chunk = start..round.end.min(start.saturating_add(chunk_bytes));
            let guessed = match start {
                _ if context.progress.is_cancelled() => None,
                _ if start == round.start => Some(start),
                _ => guess(chunk.clone()),
            };
            let parsed = guessed.map(|from| (from, parse(from..chunk.end)));
            context.source.consumed(chunk.len());
            context.progress.advance(chunk.len() as u64);
            (chunk.end, parsed)
        };
        for (chunk_end, parsed) in parallel::map(round.clone().step_by(chunk_bytes), attempt) {
            context.progress.check()?;
            if boundary >= chunk_end {
                continue;
            }
            let (found, stopped) = match parsed {
                Some((from, result)) if from == boundary => result,
                _ => {
                    context.source.consumed(chunk_end - boundary);
                    parse(boundary..chunk_end)
                }
            };
            take(found);
            boundary = stopped.max(chunk_end);
        }
    }
    Ok(())
}
