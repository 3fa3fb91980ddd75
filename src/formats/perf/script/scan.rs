//! The one pass over all of the text, in parallel.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::item::{self, Item, Said};
use super::line::{EventLine, SampleText};
use crate::formats::ScanContext;
use crate::formats::kernel::text;
use crate::formats::perf::event::{Body, Sample};
use crate::formats::perf::slices::batch_bytes;
use crate::formats::perf::survey::Survey;
use crate::formats::perf::types::{self, MAX_TYPES};
use crate::formats::split::parse_chunks;
use crate::model::Result;

const CHUNK_BYTES: usize = 1 << 20;
const BAD_LINE: &str = "a line could not be parsed, and was skipped";

/// What a chunk, or the whole text, holds.
#[derive(Default)]
pub struct Contents<'a> {
    pub survey: Survey,
    /// The last name of each thread.
    pub names: FxHashMap<u32, Box<[u8]>>,
    /// The names of the sampled events, as they first come.
    pub events: Vec<&'a [u8]>,
    listed_events: FxHashSet<&'a [u8]>,
}

impl<'a> Contents<'a> {
    pub fn scan(text: &'a [u8], context: &ScanContext) -> Result<Self> {
        let chunk_bytes = CHUNK_BYTES.min(context.slice_bytes.unwrap_or(CHUNK_BYTES));
        let parse = |chunk| Self::of_chunk(text, chunk, batch_bytes(text.len(), context.slice_bytes));
        let (mut all, mut within_limits) = (Self::default(), Ok(()));
        parse_chunks(
            context,
            0..text.len(),
            chunk_bytes,
            |chunk| item::find_event(text, chunk),
            parse,
            |chunk| {
                if within_limits.is_ok() {
                    all.absorb(chunk);
                    within_limits =
                        all.survey.check(0, &context.limits).and(types::check_count(all.events.len()));
                }
            },
        )?;
        within_limits.map(|()| all)
    }

    /// Returns where it stopped, which is at or past the end of `chunk`.
    fn of_chunk(text: &'a [u8], chunk: Range<usize>, batch_bytes: usize) -> (Self, usize) {
        let mut found = Self { survey: Survey::new(batch_bytes), ..Self::default() };
        let mut offset = chunk.start;
        while offset < chunk.end {
            let (item, end) = Item::at(text, offset);
            match item {
                Item::Event { line, .. } => found.add(&line, offset..end),
                Item::Aside => {}
                Item::Unknown => found.survey.skip_damage(offset, BAD_LINE),
            }
            offset = end;
        }
        (found, offset)
    }

    #[inline]
    fn add(&mut self, line: &EventLine<'a>, bytes: Range<usize>) {
        let body = match line.said() {
            Said::Record(Some(body)) => body,
            Said::Record(None) => return,
            Said::Sample(sample) => {
                self.add_sample(line, sample);
                // The survey asks only whether it is a sample.
                Body::Sample(Sample { type_index: 0, period: 0, chain: &[], payload: &[] })
            }
        };
        self.survey.add(&line.event(bytes.start, body), bytes.end);
        // perf prints `:812` for a thread whose name it does not know.
        let is_named = !matches!(line.name, [] | [b':', b'0'..=b'9' | b'-', ..]);
        if is_named && self.names.get(&line.tid).is_none_or(|known| **known != *line.name) {
            self.names.insert(line.tid, line.name.into());
        }
    }

    fn add_sample(&mut self, line: &EventLine, sample: SampleText<'a>) {
        self.add_event(sample.event);
        if sample.event.starts_with(b"sched:sched_switch")
            && let Some(switch) = text::Body::named("sched_switch", sample.text).switch()
        {
            self.survey.add_kernel_id(line.tid, switch.prev.pid);
        }
    }

    #[inline]
    fn add_event(&mut self, name: &'a [u8]) {
        if self.events.len() <= MAX_TYPES && self.listed_events.insert(name) {
            self.events.push(name);
        }
    }

    fn absorb(&mut self, later: Self) {
        self.survey.absorb(later.survey);
        self.names.extend(later.names);
        later.events.into_iter().for_each(|name| self.add_event(name));
    }
}
