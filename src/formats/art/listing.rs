//! Records and definitions with their fields decoded, from a file or a pipe.

use std::io::BufRead;
use std::ops::{ControlFlow, Range};

use super::clock::{Unit, Unwrapper};
use super::header::Header;
use super::item::{Action, Definition, Record, Stop, Visitor};
use super::scan::Index;
use super::tables::Tables;
use crate::formats::Visit;
use crate::formats::stream_buffer::StreamBuffer;
use crate::model::{Field, Nanos, RawEvent, Result, Track, Value, Warnings};
use crate::source::Source;

/// The names of methods: all of a scanned file's, or those that a stream has brought so far.
enum Names<'a> {
    Scanned(&'a Tables, &'a [u8]),
    Streamed(Tables, Vec<u8>),
}

/// The state of a listing, which lasts from one chunk of bytes to the next.
struct Lister<'a> {
    header: &'a Header,
    names: Names<'a>,
    unwrapper: Option<Unwrapper>,
    origin: Option<Nanos>,
    records: u64,
    visit: Visit<'a>,
    flow: ControlFlow<()>,
}

/// Lists the items of `bytes`, which lie `base` bytes into the file.
struct ChunkLister<'a, 'l> {
    lister: &'a mut Lister<'l>,
    bytes: &'a [u8],
    base: usize,
}

impl ChunkLister<'_, '_> {
    fn emit(
        &mut self,
        location: Range<usize>,
        time: Option<Nanos>,
        track: Track,
        name: &str,
        fields: &[Field],
    ) -> ControlFlow<()> {
        let (offset, bytes) = ((self.base + location.start) as u64, location.len() as u64);
        self.lister.flow = (self.lister.visit)(&RawEvent { offset, bytes, time, track, name, fields });
        self.lister.flow
    }

    /// Keeps a copy of the text of a definition that a stream is about to move past.
    fn remember(&mut self, definition: &Definition) {
        let Names::Streamed(tables, text) = &mut self.lister.names else { return };
        let mut copy = |location: &Range<usize>| {
            text.extend_from_slice(&self.bytes[location.clone()]);
            text.len() - location.len()..text.len()
        };
        let copied = match definition {
            Definition::Method { id, line } => Definition::Method { id: *id, line: copy(line) },
            Definition::Summary(part) => Definition::Summary(copy(part)),
            Definition::Thread { .. } => return,
        };
        tables.define(text, copied, &mut Warnings::default());
    }
}

impl Visitor for ChunkLister<'_, '_> {
    fn record(&mut self, location: Range<usize>, record: Record) -> ControlFlow<()> {
        self.lister.records += 1;
        let Lister { header, names, unwrapper, origin, .. } = &mut *self.lister;
        let time = (record.action != Action::UNUSED).then(|| {
            let time = header
                .unit
                .nanos(unwrapper.as_mut().map_or(record.time, |it| it.unwrap(record.thread, record.time)));
            time - *origin.get_or_insert(time)
        });
        let name = |id| match names {
            Names::Scanned(tables, text) => tables.method_name(text, id),
            Names::Streamed(tables, text) => tables.method_name(text, id),
        };
        let cpu = record.cpu.saturating_mul(header.unit.nanos_per_cpu_tick());
        let fields = [
            record.method.map(name).map(|name| ("method".into(), Value::Text(name.into()))),
            record.method.map(|id| ("id".into(), Value::Unsigned(id))),
            header.decoder.has_two_clocks.then(|| ("cpu_ns".into(), Value::Unsigned(cpu))),
        ];
        let fields: smallvec::SmallVec<[Field; 3]> = fields.into_iter().flatten().collect();
        self.emit(location, time, Track::thread(record.thread.into()), record.action.name(), &fields)
    }

    fn definition(&mut self, location: Range<usize>, definition: Definition) -> ControlFlow<()> {
        self.remember(&definition);
        let (name, track, id, key, text) = match definition {
            Definition::Method { id, line } => ("method", Track::NONE, id, "line", line),
            Definition::Thread { id, name } => {
                ("thread", Track::thread(id.into()), Some(id.into()), "name", name)
            }
            Definition::Summary(part) => ("summary", Track::NONE, None, "properties", part),
        };
        // The tables in a summary can run to megabytes.
        let text = &self.bytes[text];
        let text = &text[..memchr::memmem::find(text, b"\n*threads").unwrap_or(text.len())];
        let text = (key.into(), Value::Text(String::from_utf8_lossy(text.trim_ascii_end())));
        let fields: Vec<Field> =
            id.map(|id| ("id".into(), Value::Unsigned(id))).into_iter().chain([text]).collect();
        self.emit(location, None, track, name, &fields)
    }
}

pub fn list(index: &Index, source: &Source, visit: Visit) {
    let (header, bytes) = (&index.header, source.bytes());
    let mut lister = Lister {
        header,
        names: Names::Scanned(&index.tables, bytes),
        unwrapper: index.unwrappers.first().cloned(),
        origin: Some(index.extent.start),
        records: 0,
        visit,
        flow: ControlFlow::Continue(()),
    };
    for slice in &index.slices {
        header.decoder.walk(bytes, slice.clone(), &mut ChunkLister { lister: &mut lister, bytes, base: 0 });
        source.consumed(slice.len());
        if lister.flow.is_break() {
            return;
        }
    }
}

pub fn stream(input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
    let (mut buffer, mut warnings) = (StreamBuffer::new(input), Warnings::default());
    let header = loop {
        match Header::read(buffer.bytes())? {
            Some(header) => break header,
            None if buffer.fill()? => {}
            None => return Err(Header::missing(buffer.bytes().len())),
        }
    };
    let (mut tables, text) = (Tables::default(), buffer.bytes()[..header.text.end].to_vec());
    tables.define(&text, Definition::Summary(header.text.clone()), &mut warnings);
    let mut lister = Lister {
        header: &header,
        names: Names::Streamed(tables, text),
        unwrapper: (header.unit == Unit::Micros).then(|| Unwrapper::new(false)),
        origin: None,
        records: 0,
        visit,
        flow: ControlFlow::Continue(()),
    };
    buffer.advance(header.first_item);
    loop {
        let (bytes, base) = (buffer.bytes(), buffer.offset());
        let stop =
            header.decoder.walk(bytes, 0..bytes.len(), &mut ChunkLister { lister: &mut lister, bytes, base });
        buffer.advance(stop.offset());
        if lister.flow.is_break() {
            return Ok(warnings);
        }
        if let Stop::Unknown(_) = stop {
            warnings.at(buffer.offset(), "there is an item of an unknown type; the rest was not read");
            return Ok(warnings);
        }
        if !buffer.fill()? {
            let stop = if buffer.bytes().is_empty() { stop } else { Stop::Cut(buffer.offset()) };
            let (Names::Scanned(&ref tables, _) | Names::Streamed(ref tables, _)) = lister.names;
            stop.loss(buffer.offset() + buffer.bytes().len())
                .or_else(|| tables.missing_records(lister.records))
                .into_iter()
                .for_each(|sentence| warnings.note(sentence));
            return Ok(warnings);
        }
    }
}
