//! The work that a span launched on other tracks, such as the kernels of a training step on a GPU's streams.
//!
//! Another thread of the process may do part of the launching, as PyTorch's does for the backward
//! pass. It counts as a helper if, during the span, links reach it from the span's thread and from no other.

use rustc_hash::{FxHashMap, FxHashSet};

use super::timelines::{SpanSum, Timelines};
use crate::analysis::lanes::Seeker;
use crate::engine::{Fold, Part};
use crate::model::{Kind, Nanos, Result, Span, TimeRange, Track};

/// The spans that links lead to from one span, each at its full length.
#[derive(Default)]
pub struct Launched {
    /// Most time first, in both.
    pub by_track: Vec<SpanSum>,
    pub by_name: Vec<SpanSum>,
    /// When the last of them ended.
    pub end: Nanos,
    /// The threads whose launches count as the span's.
    pub helpers: Vec<Track>,
    /// Whether there were so many links that the later ones were left out.
    pub is_abridged: bool,
}

impl Launched {
    /// `link_ends` has those of `track`'s process during `range`.
    pub(super) fn by(seeker: Seeker, track: Track, range: TimeRange, link_ends: &Timelines) -> Result<Self> {
        let helpers = helpers(track, link_ends);
        let is_launcher = |other: Track| other == track || helpers.contains(&other);
        let is_launch =
            |end: &&Span| end.kind == Kind::LinkOut && is_launcher(end.track) && !is_launcher(end.peer);
        let tails: FxHashSet<u64> = link_ends.all().iter().filter(is_launch).map(|tail| tail.value).collect();
        if tails.is_empty() {
            return Ok(Self::default());
        }
        let mut spans = spans_around(seeker, heads(seeker, track, range, &tails)?.all())?;
        spans.sort_unstable();
        spans.dedup();
        Ok(Self {
            by_track: SpanSum::by_key(spans.iter().map(|span| (span.track, SpanSum::of(span)))),
            by_name: SpanSum::by_key(spans.iter().map(|span| (span.label, SpanSum::of(span)))),
            end: spans.iter().map(|span| span.end).max().unwrap_or(range.end),
            helpers,
            is_abridged: link_ends.is_abridged(),
        })
    }
}

fn helpers(track: Track, link_ends: &Timelines) -> Vec<Track> {
    let is_helper = |ends: &&[Span]| {
        let mut heads = ends.iter().filter(|end| end.kind == Kind::LinkIn);
        let launches = ends.iter().any(|end| end.kind == Kind::LinkOut && end.peer != track);
        ends[0].track != track
            && launches
            && heads.clone().next().is_some()
            && heads.all(|head| head.peer == track)
    };
    let by_track = link_ends.all().chunk_by(|one, next| one.track == next.track);
    by_track.filter(is_helper).map(|ends| ends[0].track).collect()
}

/// The heads of the links with these values. Most follow soon, so the search widens only while some are missing.
fn heads(seeker: Seeker, track: Track, mut range: TimeRange, values: &FxHashSet<u64>) -> Result<Timelines> {
    let is_head = |end: &Span| {
        end.kind == Kind::LinkIn && end.track.input() == track.input() && values.contains(&end.value)
    };
    loop {
        range = range.padded(range.duration().max(1) * 2).intersection(seeker.trace.extent());
        let [heads] = Timelines::read(seeker.trace, range, seeker.progress, |end| is_head(end).then_some(0))?;
        let found: FxHashSet<u64> = heads.all().iter().map(|head| head.value).collect();
        if found.len() == values.len() || heads.is_abridged() || range.covers(seeker.trace.extent()) {
            return Ok(heads);
        }
    }
}

/// The innermost span around each of `heads`, which are sorted by track and time.
fn spans_around(seeker: Seeker, heads: &[Span]) -> Result<Vec<Span>> {
    let range = heads.iter().fold(TimeRange::EMPTY, |range, head| range.union(head.range()));
    let start = || Innermost { heads, spans: FxHashMap::default() };
    Ok(seeker.trace.fold(range.padded(1), seeker.progress, start)?.spans.into_values().collect())
}

struct Innermost<'a> {
    heads: &'a [Span],
    /// By position in `heads`.
    spans: FxHashMap<usize, Span>,
}

impl Innermost<'_> {
    fn offer(&mut self, position: usize, span: Span) {
        // Where one span ends and the next begins, a link leads to the next.
        let rank = |span: &Span| (span.end == self.heads[position].start, span.duration(), *span);
        let best = self.spans.entry(position).or_insert(span);
        *best = std::cmp::min_by_key(*best, span, rank);
    }
}

impl Fold for Innermost<'_> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        for span in spans.iter().filter(|span| matches!(span.kind, Kind::Span | Kind::Task)) {
            let first =
                self.heads.partition_point(|head| (head.track, head.start) < (span.track, span.start));
            let after = self.heads.partition_point(|head| (head.track, head.start) <= (span.track, span.end));
            (first..after).for_each(|position| self.offer(position, *span));
        }
    }

    fn merge(&mut self, other: Self) {
        other.spans.into_iter().for_each(|(position, span)| self.offer(position, span));
    }
}
