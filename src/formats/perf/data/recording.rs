//! A scanned perf.data file as a [`Recording`].

use std::sync::Arc;

use super::chains::{self, Chain, Resolver, Side};
use super::maps::AddressSpaces;
use super::record::{Attrs, Record};
use super::tracepoints::TracingData;
use super::unpack::Records;
use crate::formats::kernel::bytes::Endian;
use crate::formats::kernel::event::{self as kernel, Role, Switch, Task};
use crate::formats::kernel::fields::FieldDecoder;
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::payload::{Common, Payload};
use crate::formats::perf::event::{Event, Sample};
use crate::formats::perf::recording::Recording;
use crate::formats::perf::stacks::StackCache;
use crate::formats::perf::symbols::Files;
use crate::formats::perf::types::SampleType;
use crate::model::{Field, Kind, StackId, Symbols, Value, Warnings};

pub struct PerfData {
    pub records: Records,
    pub endian: Endian,
    pub attrs: Attrs,
    pub tracing: TracingData,
    pub spaces: AddressSpaces,
    pub files: Files,
    /// Each one's cookie and the offset of its record, sorted.
    pub deferred_chains: Vec<(u64, usize)>,
    pub symbols: Arc<Symbols>,
}

impl PerfData {
    /// By the position of their attrs.
    pub fn types(&self) -> Vec<SampleType> {
        let sample_type = |index: usize| {
            let attr = &self.attrs.all[index];
            let name = attr.name.clone().unwrap_or_else(|| attr.plain_name());
            match self.payload(index, &[]) {
                Some(Payload { layout, .. }) => SampleType::tracepoint(name, layout.role, layout.label),
                None if attr.tracepoint().is_none() => {
                    SampleType::counter(name, attr.counter(), &self.symbols)
                }
                None => SampleType::tracepoint(name.clone(), Role::Other, self.symbols.label(&name)),
            }
        };
        (0..self.attrs.all.len()).map(sample_type).collect()
    }

    /// `None` for a counter, and for a tracepoint whose format or fields are not in the file.
    #[inline]
    pub fn payload<'a>(&self, type_index: usize, bytes: &'a [u8]) -> Option<Payload<'_, 'a>> {
        let attr = &self.attrs.all[type_index];
        let format = self.tracing.formats.get(attr.tracepoint().filter(|_| attr.has_payload)?)?;
        Some(Payload { layout: format.layout(&self.symbols), bytes, endian: self.endian })
    }

    #[inline(always)]
    fn record(&self, offset: usize) -> Option<Record<'_>> {
        Record::at(self.records.bytes(), offset, self.endian)
    }

    /// Decodes the record at `offset` if it is an event. Only a file that has changed has none there.
    #[inline(always)]
    fn decode<'a, T>(
        &'a self,
        offset: usize,
        decode: impl FnOnce(&Record<'a>) -> Option<T>,
    ) -> (Option<T>, usize) {
        let Some(record) = self.record(offset) else { return (None, usize::MAX) };
        (if Attrs::is_event(record.kind) { decode(&record) } else { None }, record.end)
    }

    fn deferred_chain(&self, cookie: u64) -> Option<&[u8]> {
        let found = self.deferred_chains.binary_search_by_key(&cookie, |&(cookie, _)| cookie).ok()?;
        self.record(self.deferred_chains[found].1)?.addresses(16)
    }

    fn kernel_function(&self, address: u64) -> String {
        self.files.kernel.function(address, true).map_or_else(|| format!("{address:#x}"), String::from)
    }
}

impl Recording for PerfData {
    #[inline(always)]
    fn event_at(&self, offset: usize) -> (Option<Event<'_>>, usize) {
        self.decode(offset, |record| self.attrs.event(record))
    }

    #[inline(always)]
    fn time_at(&self, offset: usize) -> (Option<u64>, usize) {
        self.decode(offset, |record| self.attrs.time(record))
    }

    #[inline]
    fn stack(&self, event: &Event, sample: &Sample, cache: &mut StackCache) -> StackId {
        let attr = &self.attrs.all[sample.type_index];
        // A tracepoint's own address says only that it is that tracepoint.
        let Some(record) =
            self.record(event.at.offset).filter(|_| attr.has_chain || attr.tracepoint().is_none())
        else {
            return StackId::NONE;
        };
        let mut entries = sample.chain;
        let deferred = chains::take_cookie(&mut entries, self.endian).and_then(|it| self.deferred_chain(it));
        let chain = Chain {
            layer: self.spaces.layer(event.pid.unwrap_or(0), event.at.time),
            ip: record.field(attr.sample.ip).map(|ip| (Side::of(record.misc), ip)),
            entries,
            deferred: deferred.unwrap_or_default(),
        };
        Resolver { spaces: &self.spaces, files: &self.files, symbols: &self.symbols, endian: self.endian }
            .stack(chain, cache)
    }

    fn fields(&self, event: &Event, sample: &Sample) -> Vec<Field<'static>> {
        if let Some(Payload { layout, bytes, endian }) = self.payload(sample.type_index, sample.payload) {
            let function = &|address| self.kernel_function(address);
            let string = &|address| self.tracing.strings.get(&address).cloned();
            return FieldDecoder { endian, long: self.tracing.long, function, string }.fields(
                layout,
                bytes,
                &|_| true,
            );
        }
        let offsets = self.attrs.all[sample.type_index].sample;
        let field = |(name, at): (&'static str, usize)| {
            let address = self.record(event.at.offset)?.field(at)?;
            Some((name.into(), Value::Text(format!("{address:#x}").into())))
        };
        [("ip", offsets.ip), ("address", offsets.address)].into_iter().filter_map(field).collect()
    }

    #[inline]
    fn common(&self, sample: &Sample) -> Option<Common> {
        (!sample.payload.is_empty()).then(|| Common::of(sample.payload, self.endian))
    }

    #[inline]
    fn switch<'a>(&self, sample: &Sample<'a>) -> Option<Switch<'a>> {
        self.payload(sample.type_index, sample.payload)?.switch()
    }

    #[inline]
    fn woken<'a>(&self, sample: &Sample<'a>) -> Option<Task<'a>> {
        self.payload(sample.type_index, sample.payload)?.task(0)
    }

    fn interpret(
        &self,
        to: &mut Interpreter,
        event: &kernel::Event,
        sample: &Sample,
        of: &SampleType,
    ) -> Option<()> {
        let Some(payload) = self.payload(sample.type_index, sample.payload) else {
            to.moment(event, Kind::Instant, of.label);
            return Some(());
        };
        payload.interpret(
            to,
            event,
            |address| self.symbols.label(&self.kernel_function(address)),
            |nanos| nanos,
        )
    }

    fn stack_warnings(&self) -> Warnings {
        let mut warnings = Warnings::default();
        self.files.warning().into_iter().for_each(|sentence| warnings.note(sentence));
        warnings
    }
}
