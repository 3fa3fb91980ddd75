//! The table of idle stretches: for each thread or stream, the time between its outermost spans.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::kind::TableKind;
use super::row::Row;
use crate::analysis::lanes::Seeker;
use crate::analysis::why::Launcher;
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{CompactSort, Kind, Label, Progress, Result, Span, Stats, TimeRange, Track, text};
use crate::spill::Sorter;

/// How many rows say what happened in their longest gap. Each reads that part of the file again.
const MAX_REMARKS: usize = 32;

/// A gap is a span of [`Kind::WaitIdle`], so that the viewer can go to it and `why` can explain it.
pub(super) fn rows(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Vec<Row<'static>>> {
    let (mut threads, mut busy) = (Vec::<(Track, Stats)>::new(), None::<Span>);
    busy_stretches(trace, range, progress)?.finish()?.for_each(|next| {
        match busy.as_mut().filter(|busy| busy.track == next.track) {
            Some(busy) if next.start <= busy.end => busy.end = busy.end.max(next.end),
            Some(busy) => {
                let gap = Span { end: next.start, ..Span::at(Kind::WaitIdle, next.track, busy.end) };
                threads.last_mut().into_iter().for_each(|(_, stats)| stats.add(&gap, range));
                *busy = *next;
            }
            None => {
                threads.pop_if(|(_, stats)| stats.count() == 0);
                threads.push((next.track, Stats::default()));
                busy = Some(*next);
            }
        }
        Ok(())
    })?;
    threads.pop_if(|(_, stats)| stats.count() == 0);
    threads.compact_sort_by_key(|(track, stats)| (Reverse(stats.max()), *track));
    let mut rows: Vec<Row> =
        threads.into_iter().map(|(track, stats)| Row::of_thread(trace, track, Cow::Owned(stats))).collect();
    let is_launched =
        |row: &&mut Row| row.worst().is_some_and(|gap| trace.tracks.facts(gap.track).has(Kind::LinkIn));
    for row in rows.iter_mut().filter(is_launched).take(MAX_REMARKS) {
        let seeker = Seeker { trace: trace.unfiltered(), progress };
        let launcher = row.worst().map(|gap| Launcher::after(seeker, gap)).transpose()?.flatten();
        row.remark =
            launcher.map_or(Label::NONE, |launcher| trace.symbols().label(&remark(trace, &launcher)));
    }
    Ok(rows)
}

/// What the thread that launched the next work did for most of a row's longest gap.
fn remark(trace: &Trace, launcher: &Launcher) -> String {
    let who = words::who(trace, launcher.hop.from.track);
    match launcher.meanwhile.first().filter(|most| most.time >= launcher.time_outside_spans()) {
        Some(most) => format!(
            "longest: {} in {} on {who}",
            text::duration(most.time),
            words::reason(trace, &most.longest)
        ),
        None if launcher.range.duration() == 0 => "longest: the next work was already queued".into(),
        None => {
            format!("longest: {} outside any span on {who}", text::duration(launcher.time_outside_spans()))
        }
    }
}

/// By track and start. Each part's spans are joined where they overlap, so that nested ones are not sorted.
fn busy_stretches(
    trace: &Trace,
    range: TimeRange,
    progress: &Progress,
) -> Result<Sorter<impl Fn(&Span) -> (Track, i64) + Sync + use<>>> {
    let (is_busy, order) = (TableKind::Gaps.counts(trace), |span: &Span| (span.track, span.start));
    let (mut sorter, mut spans, parts) =
        (Sorter::new(trace.memory(), order), Vec::<Span>::new(), trace.parts(range));
    progress.restart(parts.iter().map(|&part| trace.cost(part)).sum());
    for part in parts {
        progress.check()?;
        trace.read(part, range, &mut |read| spans.extend(read.iter().filter(|span| is_busy(span.kind))))?;
        spans.sort_unstable_by_key(order);
        spans.dedup_by(|next, busy| {
            let overlaps = next.track == busy.track && next.start <= busy.end;
            busy.end = if overlaps { busy.end.max(next.end) } else { busy.end };
            overlaps
        });
        spans.drain(..).for_each(|span| sorter.push(span));
        sorter.check()?;
        progress.advance(trace.cost(part));
    }
    Ok(sorter)
}
