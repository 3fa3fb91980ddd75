//! Finds the traces in a file.
//!
//! Most files hold one. Others hold several, each with its header: snapshots that a flight recorder
//! appended to one file, or traces that were joined with `cat`. Snapshots of the same recording
//! become one trace, in which each generation counts once.

use std::ops::Range;

use super::generation::{Generation, ScannedTrace};
use super::header::{self, HEADER_BYTES, Version};
use super::{v1, v2};
use crate::formats::{ScanContext, terminal};
use crate::model::{CompactSort, Error, Result, Warnings};

/// No batch or event is longer, so one that was cut short hides no more than this of what follows.
const MAX_ITEM_BYTES: usize = 2 << 20;

/// Returns at least one trace, and the warnings about the file as a whole.
pub fn scan_file(context: &ScanContext) -> Result<(Vec<ScannedTrace>, Warnings)> {
    let (file, mut warnings) = (context.source.bytes(), Warnings::default());
    let start = header::find_first(file).unwrap_or(0);
    if header::is_chunked_http(&file[..start]) {
        return Err(Error::Unsupported(
            "this Go trace is still in HTTP's chunked encoding; fetch it again with `curl -o FILE`".into(),
        ));
    }
    if start > 0 {
        warnings.note(format!("{start} bytes that are not trace data were skipped, at byte 0"));
    }
    let whole = scan_part(context, start..file.len())?;
    // A further header reads as damage, so a sound file need not be searched for one.
    let Some(damage) = whole.first_damage else { return Ok((vec![whole], warnings)) };
    let suspect = damage.saturating_sub(MAX_ITEM_BYTES).max(start + HEADER_BYTES)..file.len();
    let later = header::find_all(&context.source, suspect, |count| context.limits.inputs.check(count + 1))?;
    if later.is_empty() {
        return Ok((vec![whole], warnings));
    }
    drop(whole);
    context.progress.restart(file.len() as u64);
    let bounds = [&[start], &later[..], &[file.len()]].concat();
    let mut traces: Vec<ScannedTrace> = Vec::new();
    for part in bounds.windows(2) {
        let found = scan_part(context, part[0]..part[1])?;
        match traces.iter_mut().rfind(|trace| is_same_recording(file, trace, &found)) {
            Some(trace) => {
                warnings.at(
                    part[0],
                    "another snapshot of the same trace follows, and what they share was read once",
                );
                join(trace, found);
            }
            None => {
                if !traces.is_empty() {
                    warnings.at(part[0], "a separate trace follows, with goroutines of its own");
                }
                traces.push(found);
            }
        }
    }
    Ok((traces, warnings))
}

/// Scans the trace whose header is at the start of `part`.
fn scan_part(context: &ScanContext, part: Range<usize>) -> Result<ScannedTrace> {
    let bytes = &context.source.bytes()[part.clone()];
    let (version, batches) = (Version::read(bytes)?, part.start + HEADER_BYTES..part.end);
    let is_v1 = version.is_v1();
    let contents =
        if is_v1 { v1::scan(context, version, batches) } else { v2::scan(context, version, batches) }?;
    // Added bytes always break the lengths of v2's batches. v1 has none, and may decode to false times.
    if terminal::has_only_crlf(bytes) && (is_v1 || contents.first_damage.is_some()) {
        return Err(terminal::refusal("Go trace"));
    }
    Ok(contents)
}

/// Whether the two have a generation in common, or one carries on where the other ends.
fn is_same_recording(file: &[u8], one: &ScannedTrace, other: &ScannedTrace) -> bool {
    let is_copy = |(a, b): (&Generation, &Generation)| {
        let (a, b) = (&file[a.bytes.clone()], &file[b.bytes.clone()]);
        !a.is_empty() && !b.is_empty() && (a.starts_with(b) || b.starts_with(a))
    };
    let mut same_numbers = other.generations.iter().filter_map(|generation| {
        let position = one.generations.binary_search_by_key(&generation.number, |known| known.number).ok()?;
        Some((&one.generations[position], generation))
    });
    // The runtime begins a generation before it has written the last batches of the one before.
    let leads_to = |earlier: &ScannedTrace, later: &ScannedTrace| {
        earlier.generations.last().zip(later.generations.first()).is_some_and(|(last, next)| {
            last.number.checked_add(1) == Some(next.number)
                && (last.first_base..=last.latest_base).contains(&next.first_base)
        })
    };
    one.version == other.version
        && (same_numbers.any(is_copy) || leads_to(one, other) || leads_to(other, one))
}

/// Of a generation that both have, the longer copy is kept, since the other may be cut short.
fn join(trace: &mut ScannedTrace, snapshot: ScannedTrace) {
    trace.generations.extend(snapshot.generations);
    trace
        .generations
        .compact_sort_by_key(|generation| (generation.number, std::cmp::Reverse(generation.bytes.len())));
    trace.generations.dedup_by_key(|generation| generation.number);
    trace.warnings.merge(snapshot.warnings);
}
