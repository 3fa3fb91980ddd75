//! The pages that `?` and `i` open.

use ratatui::text::{Line, Span as TextSpan};
use rustc_hash::FxHashSet;

use super::action::{self, KeyScope, Section};
use super::page::TextPage;
use crate::engine::Trace;
use crate::model::{Kind, TrackClass, text};
use crate::query::when;
use crate::report::{file, theme, wrap};

const COLUMN_WIDTH: usize = 70;
/// Warnings are wrapped to this, which fits an 80-column screen.
const WARNING_WIDTH: usize = 72;

const LEGEND: [(Kind, &str); 16] = [
    (Kind::Running, "Running; a lower block is a busy part of the cell"),
    (Kind::Runnable, "Runnable: waiting for a processor"),
    (Kind::Syscall, "In a system call"),
    (Kind::WaitLock, "Waiting on a lock, a condition or a wait group"),
    (Kind::WaitChannel, "Waiting on a channel or a select"),
    (Kind::WaitNetwork, "Waiting on the network"),
    (Kind::WaitDisk, "In uninterruptible sleep"),
    (Kind::WaitSleep, "Asleep, or parked until there is work"),
    (Kind::WaitOther, "Waiting for another reason"),
    (Kind::WaitGc, "Waiting for the garbage collector, or doing its work"),
    (Kind::Pause, "The world is stopped"),
    (Kind::Gap, "Events were lost"),
    (Kind::Instant, "An instant"),
    (Kind::Log, "A log message"),
    (Kind::Sample, "A profiler's sample"),
    (Kind::LinkOut, "A link to or from another thread"),
];

/// The keys that apply in a view and, for the timeline, its legend. A wide screen gets two columns.
pub fn keys(scope: KeyScope, width: usize) -> TextPage {
    let applies = |section: &&Section| section.scope == scope || section.scope == KeyScope::Everywhere;
    let (mut lines, mut listed) = (Vec::new(), FxHashSet::default());
    for section in action::SECTIONS.iter().filter(applies) {
        lines.push(Line::styled(section.title, theme::STRONG));
        for (_, keys, help) in section.bindings {
            // A view's own sections come first, and what they say of a key holds.
            let mut keys = action::key_names(keys);
            keys.retain(|key| listed.insert(key.clone()));
            if !keys.is_empty() {
                let keys = format!("{:13}", keys.join(" "));
                lines.push(Line::from(vec![TextSpan::styled(keys, theme::ACCENT), TextSpan::raw(*help)]));
            }
        }
        lines.push(Line::default());
    }
    if scope == KeyScope::Timeline {
        lines.push(Line::styled("Legend", theme::STRONG));
        for (kind, meaning) in LEGEND {
            let sample = format!("{:13}", theme::glyph(kind).to_string().repeat(3));
            lines.push(Line::from(vec![TextSpan::styled(sample, theme::of(kind)), TextSpan::raw(meaning)]));
        }
    }
    lines.pop_if(|line| line.spans.is_empty());
    TextPage::new("Keys", in_columns(lines, (width / COLUMN_WIDTH).clamp(1, 2)))
}

/// Makes two columns by breaking at the blank line nearest the middle.
fn in_columns(mut lines: Vec<Line<'static>>, columns: usize) -> Vec<Line<'static>> {
    let blanks = (0..lines.len()).filter(|&at| columns > 1 && lines[at].spans.is_empty());
    let Some(middle) = blanks.min_by_key(|at| at.abs_diff(lines.len() / 2)) else { return lines };
    let right = lines.split_off(middle + 1);
    lines.resize(middle.max(right.len()), Line::default());
    for (left, right) in lines.iter_mut().zip(right) {
        let style = std::mem::take(&mut left.style);
        left.spans.iter_mut().for_each(|span| span.style = style.patch(span.style));
        left.push_span(" ".repeat(COLUMN_WIDTH.saturating_sub(left.width())));
        left.extend(right.spans.into_iter().map(|span| span.patch_style(right.style)));
    }
    lines
}

pub fn about(trace: &Trace) -> TextPage {
    let meta = trace.meta();
    let mut facts = vec![
        ("format".to_string(), meta.title.clone()),
        (
            "size".into(),
            text::size(trace.inputs.files.iter().map(|file| file.source.bytes().len() as u64).sum()),
        ),
        ("length".into(), text::duration(meta.duration)),
        ("batches".into(), text::count(trace.inputs.batches())),
        (format!("{}s", meta.vocabulary.thread), text::count(trace.tracks.count(TrackClass::Thread) as u64)),
    ];
    facts.extend(when::date_time(meta, 0).map(|began| ("began".into(), began)));
    facts.extend(meta.properties.iter().cloned());
    let room = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0) + 2;
    let fact = |(name, value)| {
        Line::from(vec![TextSpan::styled(format!("{name:room$}"), theme::DIM), TextSpan::raw(value)])
    };
    let mut lines: Vec<Line> = facts.into_iter().map(fact).collect();
    let placements: Vec<String> =
        file::placements(&trace.inputs).into_iter().chain(file::joins(trace)).collect();
    lines.extend((!placements.is_empty()).then(Line::default));
    lines.extend(placements.iter().flat_map(|line| wrap::text(line, theme::PLAIN, WARNING_WIDTH)));
    for warning in trace.warnings.sentences() {
        lines.push(Line::default());
        lines.extend(wrap::text(&warning, theme::WARNING, WARNING_WIDTH));
    }
    TextPage::new(if trace.inputs.files.len() > 1 { "About these files" } else { "About this file" }, lines)
}
