//! ftrace as text: the kernel's own files, `trace-cmd report`, atrace and systrace.
//!
//! Lines are in order of time, so a slice is any run of whole lines.

mod decode;
mod graph;
mod last_line;
mod line;
mod normalize;
mod prefix;
mod raw;
mod replay;
mod stacks;
mod survey;
mod types;

use std::sync::Arc;

pub use line::known_name;
pub use normalize::Encoding;
pub use raw::stream;

use self::decode::{Decoded, Decoder};
use self::replay::{CpuState, Mark};
use self::survey::{Survey, TextSlice};
use self::types::Types;
use super::reader::Recording;
use crate::formats::kernel::event::{Contents, Role};
use crate::formats::kernel::pid_filter::PidFilter;
use crate::formats::kernel::tracks::{self, Tracks};
use crate::formats::sink::Sink;
use crate::formats::{ClockAnchors, Input, ScanContext, Slice, TraceMeta, Visit};
use crate::model::{Error, EventType, Field, MAX_TIME, Nanos, Result, Warnings, text};
use crate::source::Source;

pub struct TextReader {
    source: Arc<Source>,
    pid_filter: PidFilter,
    slices: Vec<TextSlice>,
    inherited: Vec<Vec<CpuState>>,
    marks: Vec<Mark>,
    types: Types,
    tracks: Tracks,
    /// Sorted. A CPU's position here is the number of its buffer.
    cpus: Vec<u16>,
    contents: Contents,
    has_stacks: bool,
    first: u64,
    duration: Nanos,
}

impl TextReader {
    pub fn scan(context: &ScanContext) -> Result<Input> {
        let (mut source, mut warnings) = (Arc::clone(&context.source), Warnings::default());
        let encoding = Encoding::detect(source.bytes()).ok_or_else(no_events)?;
        let in_place = (encoding == Encoding::Plain).then(|| Survey::of(&source, context)).transpose()?;
        let survey = match in_place.filter(|survey| !survey.needs_normalizing) {
            Some(survey) => survey,
            None => {
                source = Arc::new(normalize::copy(&source, &mut warnings)?);
                Survey::of(&source, context)?
            }
        };
        let title = if encoding == Encoding::Compressed { "atrace" } else { "ftrace text" };
        Self::input(context, source, survey, title, warnings)
    }

    fn input(
        context: &ScanContext,
        source: Arc<Source>,
        mut survey: Survey,
        title: &str,
        mut warnings: Warnings,
    ) -> Result<Input> {
        let (cpus, marks) = (survey.cpus(), replay::marks(&survey.breaks));
        if cpus.is_empty() {
            let damage = survey.warnings.sentences().into_iter().next();
            let refusal =
                |cause| Error::NoEvents(format!("this ftrace text has no events that can be read: {cause}"));
            return Err(damage.map_or_else(no_events, refusal));
        }
        warn(&mut survey, &mut warnings);
        if let Some(offset) = last_line::find_cut(source.bytes()) {
            warnings.at(offset, "the last line looks cut short, so later events may be missing");
        }
        let pid_filter = survey.pid_filter(&source, context.progress)?;
        survey.types.intern_labels(&context.symbols);
        let duration = (survey.last - survey.first).min(MAX_TIME as u64) as Nanos;
        let at_first = |(time, reading): (u64, i64)| reading.checked_sub_unsigned(time - survey.first);
        let slice = |slice: &TextSlice| Slice { bytes: slice.range.len() as u64, batches: 1 };
        let meta = TraceMeta {
            version: "text".into(),
            title: title.into(),
            duration,
            clocks: ClockAnchors {
                own: survey.first.try_into().ok().filter(|_| !survey.is_untimed),
                parent: survey.parent_clock.and_then(at_first),
                wall: survey.wall_clock.and_then(at_first),
                ..ClockAnchors::default()
            },
            slices: survey.slices.iter().map(slice).collect(),
            processors: cpus.clone(),
            properties: pid_filter.property().into_iter().collect(),
            warnings,
            ..TraceMeta::default()
        };
        let reader = Self {
            inherited: replay::inherited(&survey, &marks, &cpus, &pid_filter),
            contents: Contents {
                switches: survey.types.has(Role::Switch),
                calls: survey.types.has(Role::CallExit),
            },
            has_stacks: survey.types.has(Role::Stack),
            tracks: Tracks {
                symbols: Arc::clone(&context.symbols),
                threads: survey.threads,
                cpus: cpus.len(),
            },
            source,
            pid_filter,
            slices: survey.slices,
            marks,
            types: survey.types,
            cpus,
            first: survey.first,
            duration,
        };
        Ok(Input { source: Arc::clone(&reader.source), ..context.input(meta, reader) })
    }

    #[inline]
    fn time(&self, time: u64) -> Nanos {
        time.saturating_sub(self.first).min(self.duration as u64) as Nanos
    }

    #[inline]
    fn buffer_of(&self, cpu: u16) -> Option<usize> {
        if self.cpus.get(usize::from(cpu)) == Some(&cpu) {
            Some(cpu.into())
        } else {
            self.cpus.binary_search(&cpu).ok()
        }
    }
}

fn no_events() -> Error {
    Error::NoEvents("this ftrace text has no events; was tracing on, and any event enabled?".into())
}

fn warn(survey: &mut Survey, warnings: &mut Warnings) {
    warnings.merge(std::mem::take(&mut survey.warnings));
    if survey.overwritten > 0 {
        let count = text::count(survey.overwritten);
        warnings.note(format!(
            "the kernel's buffer overflowed, and the earliest {count} events were overwritten"
        ));
    }
    if survey.in_ticks {
        warnings.note(tracks::TICKS);
    }
    if survey.is_untimed {
        warnings.note("the lines have no times, so calls are laid end to end; record with funcgraph-abstime for true ones");
    }
}

impl Recording for TextReader {
    fn tracks(&self) -> &Tracks {
        &self.tracks
    }

    fn replay_slice(&self, slice: usize, sink: &mut Sink) {
        replay::replay(self, slice, sink);
    }

    fn list_events(&self, visit: Visit) {
        let mut lister = raw::Lister::new(Some(self.first.into()), visit);
        let listed = self.slices.iter().try_for_each(|slice| {
            self.source.consumed(slice.range.len());
            line::split(self.source.bytes(), slice.range.clone())
                .try_for_each(|(at, raw)| lister.line(at, raw))
        });
        if listed.is_continue() {
            let _ = lister.flush();
        }
    }

    fn type_name(&self, event: EventType) -> String {
        self.types.all[event.0 as usize].name.clone()
    }

    fn fields_at(&self, place: u64) -> Option<Vec<Field<'static>>> {
        let offset = usize::try_from(place).ok().filter(|&at| at < self.source.bytes().len())?;
        let (_, raw) = line::split(self.source.bytes(), offset..self.source.bytes().len()).next()?;
        let Decoded::Event(event) = Decoder::default().decode(raw) else { return None };
        let owned = |(key, value): Field| (key.into_owned().into(), value.into_owned());
        Some(event.body.fields().into_iter().map(owned).collect())
    }
}
