//! A profile as pprof's `profile.proto`. Protobuf merges concatenated messages, so the profile is written a
//! piece at a time.

use std::io::Write;

use prost::Message;
use rustc_hash::FxHashMap;

use super::output::write_failed;
use crate::analysis::profile::{Profile, Weight};
use crate::engine::Trace;
use crate::model::{Frame, Label, Result, Symbols, TimeRange};

/// The extension of the file, when the user gives it no name.
pub const EXTENSION: &str = "pb.gz";
/// The id of the only mapping, which tells pprof that there is nothing left to symbolize.
const MAPPING_ID: u64 = 1;

/// The parts of `profile.proto` that are written. Text is an index into `string_table`.
pub mod proto {
    #[derive(Clone, PartialEq, prost::Message)]
    pub struct Profile {
        #[prost(message, repeated, tag = "1")]
        pub sample_type: Vec<ValueType>,
        #[prost(message, repeated, tag = "2")]
        pub sample: Vec<Sample>,
        #[prost(message, repeated, tag = "3")]
        pub mapping: Vec<Mapping>,
        #[prost(message, repeated, tag = "4")]
        pub location: Vec<Location>,
        #[prost(message, repeated, tag = "5")]
        pub function: Vec<Function>,
        #[prost(string, repeated, tag = "6")]
        pub string_table: Vec<String>,
        #[prost(int64, tag = "9")]
        pub time_nanos: i64,
        #[prost(int64, tag = "10")]
        pub duration_nanos: i64,
    }

    #[derive(Clone, PartialEq, prost::Message)]
    pub struct ValueType {
        #[prost(int64, tag = "1")]
        pub name: i64,
        #[prost(int64, tag = "2")]
        pub unit: i64,
    }

    #[derive(Clone, PartialEq, prost::Message)]
    pub struct Sample {
        /// Innermost first.
        #[prost(uint64, repeated, tag = "1")]
        pub location_id: Vec<u64>,
        #[prost(int64, repeated, tag = "2")]
        pub value: Vec<i64>,
    }

    #[derive(Clone, PartialEq, prost::Message)]
    pub struct Mapping {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(int64, tag = "5")]
        pub filename: i64,
        #[prost(bool, tag = "7")]
        pub has_functions: bool,
    }

    #[derive(Clone, PartialEq, prost::Message)]
    pub struct Location {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "2")]
        pub mapping_id: u64,
        #[prost(message, repeated, tag = "4")]
        pub line: Vec<Line>,
    }

    #[derive(Clone, PartialEq, prost::Message)]
    pub struct Line {
        #[prost(uint64, tag = "1")]
        pub function_id: u64,
        #[prost(int64, tag = "2")]
        pub line: i64,
    }

    #[derive(Clone, PartialEq, prost::Message)]
    pub struct Function {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(int64, tag = "2")]
        pub name: i64,
        #[prost(int64, tag = "4")]
        pub filename: i64,
    }
}

/// Writes the message, which the caller gzips. `name` is what pprof shows as the profile's type.
pub fn write(
    trace: &Trace,
    profile: &Profile,
    name: &str,
    range: TimeRange,
    out: &mut dyn Write,
) -> Result<()> {
    let mut tables = Tables::new(trace.symbols());
    tables.string(Label::NONE);
    let types: &[_] = match profile.unit {
        Weight::Samples => &[("samples", "count")],
        Weight::Events => &[("samples", "count"), ("weight", "count")],
        Weight::Nanoseconds => &[("count", "count"), (name, "nanoseconds")],
    };
    for (name, unit) in types {
        let value_type = proto::ValueType { name: tables.text(name), unit: tables.text(unit) };
        tables.pending.sample_type.push(value_type);
    }
    let filename = tables.text(&trace.meta().title);
    tables.pending.mapping.push(proto::Mapping { id: MAPPING_ID, filename, has_functions: true });
    tables.pending.time_nanos = trace.meta().clocks.wall.map_or(0, |start| start.saturating_add(range.start));
    tables.pending.duration_nanos = range.duration();
    tables.flush(out)?;
    // The nodes come depth first. `path` has those from the root to the latest, and `locations` their ids.
    let (mut path, mut locations) = (Vec::new(), Vec::new());
    for (number, node) in (0..).zip(&profile.nodes).skip(1) {
        while path.pop_if(|caller| *caller != node.parent).is_some() {}
        locations.truncate(path.len());
        path.push(number);
        locations.push(tables.location(node.frame));
        if node.count == 0 && node.weight <= 0 {
            continue;
        }
        let location_id = locations.iter().rev().copied().collect();
        let value = if types.len() > 1 { vec![node.count as i64, node.weight] } else { vec![node.weight] };
        tables.pending.sample.push(proto::Sample { location_id, value });
        tables.flush(out)?;
    }
    Ok(())
}

/// Numbers strings, functions and locations in order of first use, and adds each new one to the message that
/// is written next.
struct Tables<'a> {
    symbols: &'a Symbols,
    pending: proto::Profile,
    strings: FxHashMap<Label, u32>,
    /// By name and file.
    functions: FxHashMap<(Label, Label), u32>,
    locations: FxHashMap<Frame, u32>,
}

impl<'a> Tables<'a> {
    fn new(symbols: &'a Symbols) -> Self {
        let (strings, functions, locations) =
            (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        Self { symbols, pending: proto::Profile::default(), strings, functions, locations }
    }

    fn flush(&mut self, out: &mut dyn Write) -> Result<()> {
        out.write_all(&std::mem::take(&mut self.pending).encode_to_vec()).map_err(write_failed)
    }

    fn text(&mut self, text: &str) -> i64 {
        self.string(self.symbols.label(text))
    }

    /// pprof prints names as they are, so they are made printable here.
    fn string(&mut self, label: Label) -> i64 {
        let next = self.strings.len() as u32;
        let index = self.strings.entry(label).or_insert_with(|| {
            self.pending.string_table.push(crate::model::text::printable(&self.symbols.text(label)).into());
            next
        });
        (*index).into()
    }

    fn location(&mut self, frame: Frame) -> u64 {
        if let Some(&id) = self.locations.get(&frame) {
            return id.into();
        }
        let (name, filename) = (self.string(frame.function), self.string(frame.file));
        let id = self.functions.len() as u32 + 1;
        let function_id = *self.functions.entry((frame.function, frame.file)).or_insert_with(|| {
            self.pending.function.push(proto::Function { id: id.into(), name, filename });
            id
        });
        let (id, line) = (
            self.locations.len() as u32 + 1,
            proto::Line { function_id: function_id.into(), line: frame.line.into() },
        );
        self.pending.location.push(proto::Location {
            id: id.into(),
            mapping_id: MAPPING_ID,
            line: vec![line],
        });
        self.locations.insert(frame, id);
        id.into()
    }
}
