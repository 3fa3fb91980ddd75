//! The text that `perf script` prints, in which perf has already unwound and named the stacks.
//!
//! [`line`] parses single lines, [`item`] joins an event's line with its frames, [`frames`] makes a
//! stack of those, and [`scan`] passes over all the text. Each item is understood on its own.

mod frames;
mod item;
mod line;
mod scan;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::item::{Item, Said};
use self::line::{first_word, number, seconds, split_once, tracepoint_name};
use self::scan::Contents;
use super::event::{Body, Event, Sample};
use super::machine::Machine;
use super::reader::Scanned;
use super::recording::Recording;
use super::stacks::StackCache;
use super::types::{Purpose, SampleType};
use crate::formats::kernel::event::{self as kernel, Role, Switch, Task};
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::text;
use crate::formats::{Input, ScanContext};
use crate::model::{Field, Result, StackId, Symbols, Value};
use crate::source::Source;

/// The comments of `--header` take this much at most, on a machine with many CPUs.
const HEAD_BYTES: usize = 1 << 20;
/// So many lines may come before the first event: perf's own warnings, or the rest of a cut stack.
const MAX_STRAY_LINES: usize = 200;
/// For text without the column that names the event.
const UNNAMED: &str = "sample";

pub fn recognise(bytes: &[u8]) -> bool {
    let (head, mut offset, mut stray) = (&bytes[..bytes.len().min(HEAD_BYTES)], 0, 0);
    while offset < head.len() && stray < MAX_STRAY_LINES {
        let item;
        (item, offset) = Item::at(head, offset);
        match item {
            Item::Event { line, frames } => return is_like_perf(&line, frames),
            Item::Aside => {}
            Item::Unknown => stray += 1,
        }
    }
    false
}

/// Many a log has a number and a time on each line, but no event's name or frame after them.
fn is_like_perf(line: &line::EventLine, frames: &[u8]) -> bool {
    let Said::Sample(sample) = line.said() else { return true };
    let first_frame =
        frames.split(|&byte| byte == b'\n').next().filter(|it| !it.is_empty()).unwrap_or(sample.text);
    let is_tracepoint = tracepoint_name(&String::from_utf8_lossy(sample.event)).is_some();
    is_tracepoint
        || (sample.period.is_some() && !sample.event.is_empty())
        || line::FrameLine::parse(first_frame).is_some()
}

pub fn scan(context: &ScanContext) -> Result<Input> {
    let text = whole_lines(context.source.bytes());
    let Contents { mut survey, names, events, .. } = Contents::scan(text, context)?;
    if text.len() < context.source.bytes().len() {
        survey.warnings.at(text.len(), "the last line is cut short, and was skipped");
    }
    let types: Vec<_> = events.iter().map(|name| sample_type(name, &context.symbols)).collect();
    let indexes =
        events.iter().zip(&types).enumerate().map(|(index, (&name, kind))| {
            (name.into(), (index, matches!(kind.purpose, Purpose::Tracepoint(_))))
        });
    let recording = Script {
        source: Arc::clone(&context.source),
        length: text.len(),
        types: indexes.collect(),
        tracepoints: types.iter().map(|kind| tracepoint_name(&kind.name).map(Into::into)).collect(),
        symbols: Arc::clone(&context.symbols),
    };
    let machine = machine(text);
    Scanned { recording, types, survey, names, machine, version: "text", title: "perf script text" }
        .into_input(context)
}

/// A frame's line shows that it is whole by its closing bracket.
fn whole_lines(text: &[u8]) -> &[u8] {
    let end = memchr::memrchr(b'\n', text).map_or(0, |newline| newline + 1);
    if text.ends_with(b")") || text[end..].trim_ascii().is_empty() { text } else { &text[..end] }
}

fn sample_type(name: &[u8], symbols: &Symbols) -> SampleType {
    let name = if name.is_empty() { UNNAMED.into() } else { String::from_utf8_lossy(name) };
    match tracepoint_name(&name).map(Role::of) {
        Some((role, label)) => SampleType::tracepoint(name.to_string(), role, symbols.label(label)),
        None => SampleType::counter(name.into(), None, symbols),
    }
}

/// From the comments that `perf script --header` starts with.
fn machine(text: &[u8]) -> Machine {
    let mut machine = Machine::default();
    let lines = text[..text.len().min(HEAD_BYTES)].split(|&byte| byte == b'\n');
    for (key, value) in
        lines.map_while(|line| line.strip_prefix(b"#")).filter_map(|line| split_once(line, b':'))
    {
        let text = || String::from_utf8_lossy(value.trim_ascii()).into();
        match key.trim_ascii() {
            b"hostname" => machine.host = text(),
            b"os release" => machine.kernel = text(),
            b"arch" => machine.architecture = text(),
            b"perf version" => machine.perf_version = text(),
            b"clockid" => machine.clock = clock_id(value),
            b"reference time" => machine.time_of_day = reference_time(value),
            _ => {}
        }
    }
    machine
}

/// `monotonic (1)`
fn clock_id(text: &[u8]) -> Option<u32> {
    number(split_once(split_once(text, b'(')?.1, b')')?.0)?.try_into().ok()
}

/// `2026-01-02 10:30:19.306410 = 1767349819.306410 (TOD) = 21953.212114031 (monotonic)`
fn reference_time(text: &[u8]) -> Option<(u64, u64)> {
    let mut readings =
        text.split(|&byte| byte == b'=').skip(1).map(|it| seconds(first_word(it.trim_ascii()).0));
    Some((readings.next()??, readings.next()??))
}

struct Script {
    source: Arc<Source>,
    /// Of the whole lines.
    length: usize,
    /// By the name of an event, its index and whether it is a tracepoint.
    types: FxHashMap<Box<[u8]>, (usize, bool)>,
    /// By that index, the name of a tracepoint without its system.
    tracepoints: Vec<Option<Box<str>>>,
    symbols: Arc<Symbols>,
}

impl Script {
    #[inline]
    fn item_at(&self, offset: usize) -> (Item<'_>, usize) {
        Item::at(&self.source.bytes()[..self.length], offset.min(self.length))
    }

    fn body<'a>(&'a self, sample: &Sample<'a>) -> Option<text::Body<'a>> {
        Some(text::Body::named(self.tracepoints[sample.type_index].as_deref()?, sample.payload))
    }

    #[inline]
    fn event<'a>(&self, offset: usize, item: Item<'a>) -> Option<Event<'a>> {
        let Item::Event { line, frames } = item else { return None };
        let body = match line.said() {
            Said::Record(body) => body?,
            Said::Sample(sample) => {
                let &(type_index, is_tracepoint) = self.types.get(sample.event)?;
                let chain = if is_tracepoint || !frames.is_empty() { frames } else { sample.text };
                Body::Sample(Sample {
                    type_index,
                    period: sample.period.unwrap_or(1),
                    chain,
                    payload: sample.text,
                })
            }
        };
        Some(line.event(offset, body))
    }
}

impl Recording for Script {
    #[inline]
    fn event_at(&self, offset: usize) -> (Option<Event<'_>>, usize) {
        let (item, next) = self.item_at(offset);
        (self.event(offset, item), next)
    }

    #[inline]
    fn time_at(&self, offset: usize) -> (Option<u64>, usize) {
        match self.item_at(offset) {
            (Item::Event { line, .. }, next) => (Some(line.time), next),
            (_, next) => (None, next),
        }
    }

    #[inline]
    fn stack(&self, _: &Event, sample: &Sample, cache: &mut StackCache) -> StackId {
        frames::stack(sample.chain, &self.symbols, cache)
    }

    fn fields(&self, _: &Event, sample: &Sample) -> Vec<Field<'static>> {
        let owned = |(key, value): Field| (key.into_owned().into(), Value::into_owned(value));
        self.body(sample).iter().flat_map(text::Body::fields).map(owned).collect()
    }

    fn switch<'a>(&self, sample: &Sample<'a>) -> Option<Switch<'a>> {
        text::Body::named("sched_switch", sample.payload).switch()
    }

    fn woken<'a>(&self, sample: &Sample<'a>) -> Option<Task<'a>> {
        text::Body::named("sched_waking", sample.payload).woken()
    }

    fn interpret(
        &self,
        to: &mut Interpreter,
        event: &kernel::Event,
        sample: &Sample,
        of: &SampleType,
    ) -> Option<()> {
        let Purpose::Tracepoint(role) = of.purpose else { return None };
        self.body(sample)?.interpret(to, event, role, of.label)
    }
}
