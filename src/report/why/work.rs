//! The sections on spans: those inside one, those that links join it to, and those before a launch.

use super::lines::{Lines, count_and_longest};
use crate::analysis::why::{Children, Explanation, Hop, Launched, Launcher};
use crate::analysis::words::length_text;
use crate::model::{Kind, Span, Track, text};
use crate::query::when;
use crate::report::theme;

const MAX_ROWS: usize = 8;
const MAX_LAUNCHED_ROWS: usize = 5;

pub(super) fn sections(lines: &mut Lines, explanation: &Explanation) {
    let Explanation { span, hops, links, .. } = explanation;
    children(lines, &explanation.children);
    chain(lines, hops, span);
    // A single launch is already part of the chain.
    let count: u64 = explanation.launched.by_track.iter().map(|sum| sum.count).sum();
    if count > u64::from(hops.last().is_some_and(|hop| hop.sent >= span.start && hop.to != *span)) {
        launched(lines, &explanation.launched, span);
    } else if hops.is_empty() && explanation.launcher.is_none() {
        link_ends(lines, links);
    }
    explanation.launcher.iter().for_each(|launcher| before_launch(lines, launcher));
}

fn children(lines: &mut Lines, Children { by_name, self_time, is_abridged, descent }: &Children) {
    if by_name.is_empty() {
        return;
    }
    lines.heading("Inside it");
    let (shown, rest) = by_name.split_at(by_name.len().min(MAX_ROWS));
    shown.iter().for_each(|sum| lines.share_of_name(sum));
    lines.share_of_rest(rest, "other name");
    let itself = if *is_abridged { "itself, and the shortest spans" } else { "itself" };
    lines.share(*self_time, None, None, itself.into(), String::new());
    if descent.len() > 1 {
        lines.heading("Deeper, following most of the time");
        for span in &descent[descent.len().saturating_sub(MAX_ROWS).max(1)..] {
            let name = lines.name(span);
            lines.share(span.duration(), Some(Kind::Span), Some(*span), name, String::new());
        }
    }
}

fn chain(lines: &mut Lines, hops: &[Hop], subject: &Span) {
    let (Some(first), Some(last)) = (hops.first(), hops.last()) else { return };
    let (length, delays) =
        (last.to.end - first.from.start, hops.iter().map(Hop::delay).fold(0, i64::saturating_add));
    let (length, delays) = (text::duration(length.max(0)), text::duration(delays));
    lines.heading(&format!("Along links: {length} from first to last, {delays} of it in delays"));
    let mut previous = None;
    for hop in hops {
        // A link may leave from a span inside the one that the last link reached.
        if previous != Some(hop.from) {
            linked_span(lines, &hop.from, subject);
        }
        delay(lines, hop);
        linked_span(lines, &hop.to, subject);
        previous = Some(hop.to);
    }
}

fn delay(lines: &mut Lines, hop: &Hop) {
    lines.row(None, [(format!("  {:>7}  delay", text::duration(hop.delay())), theme::of(Kind::Runnable))]);
}

fn linked_span(lines: &mut Lines, span: &Span, subject: &Span) {
    let style = if span == subject { theme::STRONG } else { theme::PLAIN };
    let name = format!("  {:>7}  {}", length_text(span), lines.name(span));
    lines.row(Some(*span), [(name, style), (format!("  on {}", lines.who(span.track)), theme::DIM)]);
}

fn launched(
    lines: &mut Lines,
    Launched { by_track, by_name, end, helpers, is_abridged }: &Launched,
    subject: &Span,
) {
    lines.heading("Work that it launched");
    let (shown, rest) = by_track.split_at(by_track.len().min(MAX_LAUNCHED_ROWS));
    for sum in shown {
        let on = format!("on {}", lines.who(sum.longest.track));
        lines.share(sum.time, Some(Kind::Running), Some(sum.longest), on, count_and_longest(sum));
    }
    lines.share_of_rest(rest, "other track");
    if *end > subject.end {
        lines.note(&format!("the last of it ended {} after the span", text::duration(end - subject.end)));
    }
    for &helper in helpers {
        lines.note(&format!("includes what {} launched for it", lines.who(helper)));
    }
    if *is_abridged {
        lines.note("it has too many links to follow, so the later ones are left out");
    }
    lines.heading("The same by name");
    let (shown, rest) = by_name.split_at(by_name.len().min(MAX_LAUNCHED_ROWS));
    shown.iter().for_each(|sum| lines.share_of_name(sum));
    lines.share_of_rest(rest, "other name");
}

fn link_ends(lines: &mut Lines, links: &[Span]) {
    if !links.is_empty() {
        lines.heading("Links");
    }
    for link in links {
        let way = if link.kind == Kind::LinkIn { "from" } else { "to" };
        let peer = if link.peer == Track::NONE { "elsewhere".into() } else { lines.who(link.peer) };
        let about = format!("  {} at {}", lines.name(link), when::exact(link.start));
        lines.row(Some(*link), [(format!("  {way} {peer}"), theme::PLAIN), (about, theme::DIM)]);
    }
}

fn before_launch(lines: &mut Lines, launcher: &Launcher) {
    let Launcher { hop, range, meanwhile } = launcher;
    let who = lines.who(hop.from.track);
    if range.duration() == 0 {
        let early = text::duration((range.start - hop.sent).max(0));
        lines.heading(&format!("{who} had launched the next work {early} before the gap began"));
    } else {
        lines.heading(&format!("What {who} did until it launched the next work"));
        let (shown, rest) = meanwhile.split_at(meanwhile.len().min(MAX_ROWS));
        for sum in shown {
            let times = if sum.count > 1 { format!("  ×{}", text::count(sum.count)) } else { String::new() };
            lines.share(sum.time, Some(Kind::Span), Some(sum.longest), lines.name_of_all(sum), times);
        }
        lines.share_of_rest(rest, "other name");
        if launcher.time_outside_spans() > 0 {
            lines.share(launcher.time_outside_spans(), None, None, "outside any span".into(), String::new());
        }
    }
    lines.heading("The launch");
    linked_span(lines, &hop.from, &hop.from);
    delay(lines, hop);
    linked_span(lines, &hop.to, &hop.from);
}
