//! The object of `why --json`.

use std::path::Path;

use serde::Serialize;

use crate::analysis::why::{Explanation, thread_of};
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Span, TimeRange, Track};
use crate::report::file::FileKeys;
use crate::report::json::stack_text;

/// An [`Explanation`] with its names and stacks as text.
#[derive(Serialize)]
pub struct WhyJson {
    #[serde(flatten)]
    file: FileKeys,
    partial: bool,
    span: SpanJson,
    others: Others,
    split: Vec<StateTime>,
    chain: Vec<SpanJson>,
    culprit: Option<String>,
    critical_path: Vec<PathStep>,
    children: Vec<Child>,
    self_ns: Nanos,
    links: Vec<Link>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct SpanJson {
    kind: &'static str,
    name: String,
    thread: Option<String>,
    from_ns: Nanos,
    to_ns: Nanos,
    unfinished: bool,
    stack: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    woken_by: Option<Waker>,
}

#[derive(Serialize)]
struct Waker {
    thread: Option<String>,
    stack: Vec<String>,
}

#[derive(Serialize)]
struct Others {
    count: u64,
    p50_ns: Nanos,
    max_ns: Nanos,
}

#[derive(Serialize)]
struct StateTime {
    state: &'static str,
    reason: String,
    total_ns: Nanos,
}

#[derive(Serialize)]
struct PathStep {
    thread: Option<String>,
    state: &'static str,
    total_ns: Nanos,
    stack: Vec<String>,
}

#[derive(Serialize)]
struct Child {
    name: String,
    count: u64,
    total_ns: Nanos,
    max_ns: Nanos,
}

#[derive(Serialize)]
struct Link {
    direction: &'static str,
    name: String,
    time_ns: Nanos,
    thread: Option<String>,
}

impl WhyJson {
    pub fn new(path: &Path, trace: &Trace, range: TimeRange, explanation: &Explanation) -> Self {
        let Explanation { span, others, split, path: steps, blame, inside, links } = explanation;
        let text = |label| trace.symbols().text(label).to_string();
        let state = |kind: Option<Kind>| kind.map_or("unknown", Kind::name);
        let split = split.iter().map(|share| StateTime {
            state: state(share.kind),
            reason: text(share.label),
            total_ns: share.time,
        });
        let steps = steps.iter().map(|step| PathStep {
            thread: thread_name(trace, step.track),
            state: state(step.state.map(|state| state.kind)),
            total_ns: step.time,
            stack: stack_text(trace, step.stack),
        });
        let children = inside.children.iter().map(|child| Child {
            name: text(child.longest.label),
            count: child.count,
            total_ns: child.time,
            max_ns: child.longest.duration(),
        });
        let links = links.iter().map(|link| Link {
            direction: if link.kind == Kind::LinkIn { "in" } else { "out" },
            name: text(link.label),
            time_ns: link.start,
            thread: thread_name(trace, link.peer),
        });
        let waits = blame.iter().flat_map(|blame| &blame.chain).map(|wait| SpanJson::with_waker(trace, wait));
        let cause = blame.iter().flat_map(|blame| &blame.step.state).map(|state| SpanJson::new(trace, state));
        let culprit = blame.as_ref().and_then(|blame| trace.user_frame(blame.step.stack));
        Self {
            file: FileKeys::new(path, &trace.inputs, range),
            partial: trace.is_partial(),
            span: SpanJson::new(trace, span),
            others: Others { count: others.count(), p50_ns: others.quantile(0.5), max_ns: others.max() },
            split: split.collect(),
            chain: waits.chain(cause).collect(),
            culprit: culprit.map(|frame| trace.symbols().frame_text(frame)),
            critical_path: steps.collect(),
            children: children.collect(),
            self_ns: inside.own,
            links: links.collect(),
            warnings: trace.warnings.sentences(),
        }
    }
}

impl SpanJson {
    fn new(trace: &Trace, span: &Span) -> Self {
        Self {
            kind: span.kind.name(),
            name: words::reason(trace, span),
            thread: thread_name(trace, thread_of(span)),
            from_ns: span.start,
            to_ns: span.end,
            unfinished: span.is_unfinished(),
            stack: stack_text(trace, span.stack),
            woken_by: None,
        }
    }

    fn with_waker(trace: &Trace, wait: &Span) -> Self {
        let waker =
            Waker { thread: thread_name(trace, wait.peer), stack: stack_text(trace, wait.peer_stack) };
        Self { woken_by: Some(waker), ..Self::new(trace, wait) }
    }
}

fn thread_name(trace: &Trace, track: Track) -> Option<String> {
    (track != Track::NONE).then(|| words::who(trace, track))
}
