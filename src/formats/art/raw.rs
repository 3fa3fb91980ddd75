//! Records and definitions with their fields spelt out, from a file or a pipe.

use std::io::BufRead;
use std::ops::{ControlFlow, Range};

use super::clock::{Unit, Unwrapper};
use super::header::Header;
use super::items::{Action, Definition, Record, Stop, Visitor};
use super::scan::Layout;
use super::tables::Tables;
use crate::formats::Visit;
use crate::formats::stream_buffer::StreamBuffer;
use crate::model::{Field, Nanos, RawEvent, Result, Track, Value, Warnings};
use crate::source::Source;

/// The names of methods: all of a scanned file's, or those that a stream has brought so far.
enum Names<'a> {
    Inputs(&'a Tables, &'a [u8]),
    Arriving(Tables, Vec<u8>),
}

/// What lasts from one stretch of bytes to the next.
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
struct Stretch<'a, 'l> {
    lister: &'a mut Lister<'l>,
    bytes: &'a [u8],
    base: usize,
}

impl Stretch<'_, '_> {
    fn emit(
        &mut self,
        place: Range<usize>,
        time: Option<Nanos>,
        track: Track,
        name: &str,
        fields: &[Field],
    ) -> ControlFlow<()> {
        let (offset, bytes) = ((self.base + place.start) as u64, place.len() as u64);
        self.lister.flow = (self.lister.visit)(&RawEvent { offset, bytes, time, track, name, fields });
        self.lister.flow
    }

    /// Keeps a copy of the text of a definition that a stream is about to move past.
    fn remember(&mut self, definition: &Definition) {
        let Names::Arriving(tables, text) = &mut self.lister.names else { return };
        let mut copy = |place: &Range<usize>| {
            text.extend_from_slice(&self.bytes[place.clone()]);
            text.len() - place.len()..text.len()
        };
        let copied = match definition {
            Definition::Method { id, line } => Definition::Method { id: *id, line: copy(line) },
            Definition::Summary(part) => Definition::Summary(copy(part)),
            Definition::Thread { .. } => return,
        };
        tables.define(text, copied, &mut Warnings::default());
    }
}

impl Visitor for Stretch<'_, '_> {
    fn record(&mut self, place: Range<usize>, record: Record) -> ControlFlow<()> {
        self.lister.records += 1;
        let Lister { header, names, unwrapper, origin, .. } = &mut *self.lister;
        let time = (record.action != Action::UNUSED).then(|| {
            let time = header
                .unit
                .nanos(unwrapper.as_mut().map_or(record.time, |it| it.unwrap(record.thread, record.time)));
            time - *origin.get_or_insert(time)
        });
        let name = |id| match names {
            Names::Inputs(tables, text) => tables.method_name(text, id),
            Names::Arriving(tables, text) => tables.method_name(text, id),
        };
        let cpu = record.cpu.saturating_mul(header.unit.cpu_step());
        let fields = [
            record.method.map(name).map(|name| ("method".into(), Value::Text(name.into()))),
            record.method.map(|id| ("id".into(), Value::Unsigned(id))),
            header.decoder.has_two_clocks.then(|| ("cpu_ns".into(), Value::Unsigned(cpu))),
        ];
        let fields: smallvec::SmallVec<[Field; 3]> = fields.into_iter().flatten().collect();
        self.emit(place, time, Track::thread(record.thread.into()), record.action.name(), &fields)
    }

    fn definition(&mut self, place: Range<usize>, definition: Definition) -> ControlFlow<()> {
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
        self.emit(place, None, track, name, &fields)
    }
}

pub fn list(layout: &Layout, source: &Source, visit: Visit) {
    let (header, bytes) = (&layout.header, source.bytes());
    let mut lister = Lister {
        header,
        names: Names::Inputs(&layout.tables, bytes),
        unwrapper: layout.unwrappers.first().cloned(),
        origin: Some(layout.extent.start),
        records: 0,
        visit,
        flow: ControlFlow::Continue(()),
    };
    for slice in &layout.slices {
        header.decoder.walk(bytes, slice.clone(), &mut Stretch { lister: &mut lister, bytes, base: 0 });
        source.consumed(slice.len());
        if lister.flow.is_break() {
            return;
        }
    }
}

pub fn stream(input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
    let (mut feed, mut warnings) = (StreamBuffer::new(input), Warnings::default());
    let header = loop {
        match Header::read(feed.bytes())? {
            Some(header) => break header,
            None if feed.fill()? => {}
            None => return Err(Header::missing(feed.bytes().len())),
        }
    };
    let (mut tables, text) = (Tables::default(), feed.bytes()[..header.text.end].to_vec());
    tables.define(&text, Definition::Summary(header.text.clone()), &mut warnings);
    let mut lister = Lister {
        header: &header,
        names: Names::Arriving(tables, text),
        unwrapper: (header.unit == Unit::Micros).then(|| Unwrapper::new(false)),
        origin: None,
        records: 0,
        visit,
        flow: ControlFlow::Continue(()),
    };
    feed.advance(header.first_item);
    loop {
        let (bytes, base) = (feed.bytes(), feed.offset());
        let stop =
            header.decoder.walk(bytes, 0..bytes.len(), &mut Stretch { lister: &mut lister, bytes, base });
        feed.advance(stop.offset());
        if lister.flow.is_break() {
            return Ok(warnings);
        }
        if let Stop::Unknown(_) = stop {
            warnings.at(feed.offset(), "there is an item of an unknown type; the rest was not read");
            return Ok(warnings);
        }
        if !feed.fill()? {
            let stop = if feed.bytes().is_empty() { stop } else { Stop::Cut(feed.offset()) };
            let (Names::Inputs(&ref tables, _) | Names::Arriving(ref tables, _)) = lister.names;
            stop.loss(feed.offset() + feed.bytes().len())
                .or_else(|| tables.missing_records(lister.records))
                .into_iter()
                .for_each(|sentence| warnings.note(sentence));
            return Ok(warnings);
        }
    }
}
