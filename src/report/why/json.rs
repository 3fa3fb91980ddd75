//! The object of `why --json`.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::analysis::why::{self, DiskQueue, Explanation, Hop, Launcher, SpanSum, Stuck, is_gap};
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Span, TimeRange, Track};
use crate::report::file::FileKeys;
use crate::report::json::stack_text;
use crate::report::spans::arguments_object;

/// An [`Explanation`] with its names and stacks as text.
#[derive(Serialize)]
pub struct WhyJson {
    #[serde(flatten)]
    file: FileKeys,
    partial: bool,
    span: Subject,
    others: Others,
    split: Vec<StateTime>,
    in_kernel: Vec<StateTime>,
    chain: Vec<SpanJson>,
    culprit: Option<String>,
    critical_path: Vec<PathStep>,
    stuck: Option<StuckJson>,
    ran_instead: Vec<RanInstead>,
    disk: Option<Disk>,
    children: Vec<Sum>,
    self_ns: Nanos,
    links: Vec<Link>,
    hops: Vec<HopJson>,
    launched: Vec<Sum>,
    launcher: Option<LauncherJson>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Subject {
    #[serde(flatten)]
    span: SpanJson,
    args: Map<String, Value>,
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
    woken_by: Option<ThreadAt>,
}

#[derive(Serialize)]
struct ThreadAt {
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
struct Sum {
    name: String,
    thread: Option<String>,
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

#[derive(Serialize)]
struct StuckJson {
    others: u64,
    holder: Option<ThreadAt>,
}

#[derive(Serialize)]
struct RanInstead {
    thread: String,
    total_ns: Nanos,
}

/// The `thread` of a request is the one that issued it.
#[derive(Serialize)]
struct Disk {
    request: Option<Sum>,
    ahead: Vec<Sum>,
}

#[derive(Serialize)]
struct HopJson {
    from: SpanJson,
    to: SpanJson,
    time_ns: Nanos,
    delay_ns: Nanos,
}

#[derive(Serialize)]
struct LauncherJson {
    #[serde(flatten)]
    hop: HopJson,
    meanwhile: Vec<Sum>,
}

impl WhyJson {
    pub fn new(path: &Path, trace: &Trace, range: TimeRange, explanation: &Explanation) -> Self {
        let Explanation { span, others, split, path: steps, chain, children, links, .. } = explanation;
        let text = |label| trace.symbols().text(label).to_string();
        let state = |kind: Option<Kind>| kind.map_or("unknown", Kind::name);
        let state_time = |share: &why::StateTime| StateTime {
            state: state(share.kind),
            reason: text(share.label),
            total_ns: share.time,
        };
        let steps = steps.iter().map(|step| PathStep {
            thread: thread_name(trace, step.track),
            state: state(step.state.map(|state| state.kind)),
            total_ns: step.time,
            stack: stack_text(trace, step.stack),
        });
        let ran_instead = explanation
            .ran_instead
            .iter()
            .map(|ran| RanInstead { thread: words::who(trace, ran.longest.track), total_ns: ran.time });
        let links = links.iter().map(|link| Link {
            direction: if link.kind == Kind::LinkIn { "in" } else { "out" },
            name: text(link.label),
            time_ns: link.start,
            thread: thread_name(trace, link.peer),
        });
        let waits = chain.iter().flat_map(|chain| &chain.waits).map(|wait| SpanJson::with_waker(trace, wait));
        let cause =
            chain.iter().flat_map(|chain| &chain.last_step.state).map(|state| SpanJson::new(trace, state));
        let holder = explanation.stuck.as_ref().and_then(|stuck| stuck.holder.as_ref());
        let culprit = holder.map(|holder| holder.stack).or(chain.as_ref().map(|chain| chain.last_step.stack));
        let culprit = culprit.and_then(|stack| trace.user_frame(stack));
        let args = if is_gap(trace, span) { Map::new() } else { arguments_object(trace, span) };
        Self {
            file: FileKeys::new(path, &trace.inputs, range),
            partial: trace.is_partial(),
            span: Subject { span: SpanJson::new(trace, span), args },
            others: Others { count: others.count(), p50_ns: others.quantile(0.5), max_ns: others.max() },
            split: split.iter().map(state_time).collect(),
            in_kernel: explanation.in_kernel.iter().map(state_time).collect(),
            chain: waits.chain(cause).collect(),
            culprit: culprit.map(|frame| trace.symbols().frame_text(frame)),
            critical_path: steps.collect(),
            stuck: explanation.stuck.as_ref().map(|stuck| StuckJson::new(trace, stuck)),
            ran_instead: ran_instead.collect(),
            disk: explanation.disk.as_ref().map(|queue| Disk::new(trace, queue)),
            children: Sum::list(trace, &children.by_name),
            self_ns: children.self_time,
            links: links.collect(),
            hops: explanation.hops.iter().map(|hop| HopJson::new(trace, hop)).collect(),
            launched: Sum::list(trace, &explanation.launched.by_track),
            launcher: explanation.launcher.as_ref().map(|launcher| LauncherJson::new(trace, launcher)),
            warnings: trace.warnings.sentences(),
        }
    }
}

impl SpanJson {
    fn new(trace: &Trace, span: &Span) -> Self {
        Self {
            kind: span.kind.name(),
            name: words::reason(trace, span),
            thread: thread_name(trace, if span.kind == Kind::Task { span.peer } else { span.track }),
            from_ns: span.start,
            to_ns: span.end,
            unfinished: span.is_unfinished(),
            stack: stack_text(trace, span.stack),
            woken_by: None,
        }
    }

    fn with_waker(trace: &Trace, wait: &Span) -> Self {
        let waker =
            ThreadAt { thread: thread_name(trace, wait.peer), stack: stack_text(trace, wait.peer_stack) };
        Self { woken_by: Some(waker), ..Self::new(trace, wait) }
    }
}

impl Sum {
    /// It has the name and the thread of the longest.
    fn new(trace: &Trace, SpanSum { count, time, longest }: &SpanSum) -> Self {
        let (name, thread) =
            (trace.symbols().text(longest.label).to_string(), thread_name(trace, longest.track));
        Self { name, thread, count: *count, total_ns: *time, max_ns: longest.duration() }
    }

    fn list(trace: &Trace, sums: &[SpanSum]) -> Vec<Self> {
        sums.iter().map(|sum| Self::new(trace, sum)).collect()
    }
}

impl StuckJson {
    fn new(trace: &Trace, Stuck { others, holder, .. }: &Stuck) -> Self {
        let holder = holder.as_ref().map(|holder| ThreadAt {
            thread: thread_name(trace, holder.track),
            stack: stack_text(trace, holder.stack),
        });
        Self { others: *others, holder }
    }
}

impl Disk {
    fn new(trace: &Trace, DiskQueue { own, ahead, .. }: &DiskQueue) -> Self {
        let request =
            |sum: &SpanSum| Sum { thread: thread_name(trace, sum.longest.peer), ..Sum::new(trace, sum) };
        Self {
            request: own.map(|own| request(&SpanSum::of(&own))),
            ahead: ahead.iter().map(request).collect(),
        }
    }
}

impl HopJson {
    fn new(trace: &Trace, hop: &Hop) -> Self {
        let (from, to) = (SpanJson::new(trace, &hop.from), SpanJson::new(trace, &hop.to));
        Self { from, to, time_ns: hop.sent, delay_ns: hop.delay() }
    }
}

impl LauncherJson {
    fn new(trace: &Trace, Launcher { hop, meanwhile, .. }: &Launcher) -> Self {
        Self { hop: HopJson::new(trace, hop), meanwhile: Sum::list(trace, meanwhile) }
    }
}

fn thread_name(trace: &Trace, track: Track) -> Option<String> {
    (track != Track::NONE).then(|| words::who(trace, track))
}
