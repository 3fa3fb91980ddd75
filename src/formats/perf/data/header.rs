//! What a perf.data file says about itself: in its header and its features, or in a pipe's first records.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::attr::{Attr, HEADER_BYTES};
use super::record::{Attrs, Record, build_id_entry, kind};
use crate::formats::kernel::bytes::{ByteReader, Endian, until_nul};
use crate::formats::perf::machine::Machine;
use crate::formats::perf::types;
use crate::model::{Error, Result, Warnings, text};

const PIPE_HEADER_BYTES: usize = 16;
const SECTION_BYTES: u64 = 16;
/// The size of the first version of an attr.
const MIN_ATTR_BYTES: u64 = 64;
/// Of all events together. Each has one for each CPU and thread that it was opened on.
const MAX_IDS: usize = 1 << 21;
const MAX_TEXT_BYTES: usize = 1024;

mod feature {
    pub const TRACING_DATA: u64 = 1;
    pub const BUILD_IDS: u64 = 2;
    pub const HOST: u64 = 3;
    pub const KERNEL: u64 = 4;
    pub const PERF_VERSION: u64 = 5;
    pub const ARCHITECTURE: u64 = 6;
    pub const EVENT_NAMES: u64 = 12;
    pub const FOLDER: u64 = 24;
    pub const CLOCK: u64 = 29;
}

/// The byte order of a file that starts as perf.data does.
pub fn endian_of(bytes: &[u8]) -> Option<Endian> {
    match bytes.first_chunk()? {
        b"PERFILE2" => Some(Endian::Little),
        b"2ELIFREP" => Some(Endian::Big),
        _ => None,
    }
}

pub struct Header {
    pub endian: Endian,
    pub is_pipe: bool,
    /// Whether more records are in the files `data.0`, `data.1` and so on beside this one.
    pub has_parts: bool,
    pub attrs: Attrs,
    /// Where the records are.
    pub data: Range<usize>,
    /// Where the formats of the tracepoints are.
    pub tracing_data: Range<usize>,
    /// By path.
    build_ids: FxHashMap<Box<[u8]>, Box<[u8]>>,
    pub machine: Machine,
    pub warnings: Warnings,
    /// How many ids the events have listed. Their lists could overlap.
    id_count: usize,
}

impl Header {
    pub fn parse(file: &[u8], endian: Endian) -> Result<Self> {
        let mut input = ByteReader { bytes: file, at: 8, endian };
        let is_pipe = input.number(8)? == PIPE_HEADER_BYTES as u64;
        let (attrs, data, tracing_data, build_ids, machine, warnings) = Default::default();
        let mut header = Self {
            endian,
            is_pipe,
            has_parts: false,
            attrs,
            data,
            tracing_data,
            build_ids,
            machine,
            warnings,
            id_count: 0,
        };
        if is_pipe {
            header.read_pipe(input)?;
        } else {
            header.read_file(input)?;
        }
        let first = header.attrs.all.first();
        let first =
            first.ok_or_else(|| Error::malformed("the file names no recorded event", header.data.start))?;
        header.machine.clock = first.clock;
        Ok(header)
    }

    /// Empty if the file lists none for `path`.
    pub fn build_id(&self, path: &[u8]) -> &[u8] {
        self.build_ids.get(path).map_or(&[], |id| id)
    }

    /// Takes one entry of the table of build ids.
    pub fn add_build_id(&mut self, entry: &[u8]) {
        if let Some((path, id)) = build_id_entry(entry, self.endian) {
            self.build_ids.insert(path.into(), id.into());
        }
    }

    fn read_file(&mut self, mut input: ByteReader) -> Result<()> {
        let entry_bytes = input.number(8)?;
        if entry_bytes < MIN_ATTR_BYTES + SECTION_BYTES {
            return Err(Error::malformed("the size of an event's description is too small", input.at - 8));
        }
        let mut entries = section(&mut input)?;
        while !entries.rest().is_empty() {
            let attr = entries.skip(entry_bytes - SECTION_BYTES)?;
            let ids = section(&mut ByteReader { at: entries.skip(SECTION_BYTES)?.start, ..input })?;
            self.add_attr(&input.bytes[attr], ids.rest())?;
        }
        let (start, size) = (input.number(8)?, input.number(8)?);
        let (mut data, length) = (input.seek(start), input.bytes.len());
        self.data = data.at..length;
        match data.skip(size) {
            Ok(range) if size > 0 => {
                self.data = range;
                input.skip(SECTION_BYTES)?;
                self.read_features(input.number(8)?, data);
            }
            Ok(_) => self.warnings.note(format!("perf was stopped before it finished the file, {LOST_TAIL}")),
            Err(_) => {
                let missing = text::size(size - self.data.len() as u64);
                self.warnings.note(format!("the last {missing} of records are cut off, {LOST_TAIL}"));
            }
        }
        Ok(())
    }

    /// `table` has a section for each bit of `present`. No feature that is read here is past the first 64.
    fn read_features(&mut self, mut present: u64, mut table: ByteReader) {
        // Every file names its host, unless its bits are the two halves of a 32-bit big-endian machine.
        if self.endian == Endian::Big && present >> feature::HOST & 1 == 0 {
            present = present.rotate_left(32);
        }
        self.has_parts = present >> feature::FOLDER & 1 == 1;
        let mut is_whole = true;
        for id in (0..64).filter(|id| present >> id & 1 == 1) {
            is_whole &= section(&mut table).and_then(|body| self.read_feature(id, body)).is_ok();
        }
        if !is_whole {
            let lost = "so names of events, build ids or the formats of tracepoints may be missing";
            self.warnings
                .note(format!("the tables from byte {} on are cut or damaged, {lost}", self.data.end));
        }
    }

    fn read_feature(&mut self, id: u64, mut body: ByteReader) -> Result<()> {
        match id {
            feature::TRACING_DATA => self.tracing_data = body.at..body.bytes.len(),
            feature::BUILD_IDS => {
                while let Some(size @ 1..) = self.endian.number(body.rest(), 6, 2) {
                    self.add_build_id(&body.bytes[body.skip(size)?]);
                }
            }
            feature::HOST => self.machine.host = string(&mut body)?,
            feature::KERNEL => self.machine.kernel = string(&mut body)?,
            feature::PERF_VERSION => self.machine.perf_version = string(&mut body)?,
            feature::ARCHITECTURE => self.machine.architecture = string(&mut body)?,
            feature::EVENT_NAMES => self.read_names(body)?,
            feature::CLOCK => {
                body.skip(8)?;
                self.machine.time_of_day = Some((body.number(8)?, body.number(8)?));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_names(&mut self, mut body: ByteReader) -> Result<()> {
        let (count, attr_bytes) = (body.number(4)?, body.number(4)?);
        for position in 0..count as usize {
            body.skip(attr_bytes)?;
            let (ids, name) = (body.number(4)?, string(&mut body)?);
            let first_id = self.endian.number(&body.bytes[body.skip(ids * 8)?], 0, 8);
            let index = first_id.and_then(|id| self.attrs.by_id.get(&id)).map_or(position, |&it| it as usize);
            if let Some(attr) = self.attrs.all.get_mut(index) {
                attr.name = Some(name);
            }
        }
        Ok(())
    }

    /// A pipe says all this in records of perf's own, before the first that comes from the kernel.
    fn read_pipe(&mut self, file: ByteReader) -> Result<()> {
        self.data = PIPE_HEADER_BYTES..file.bytes.len();
        while let Some(record) = Record::at(file.bytes, self.data.start, self.endian)
            && record.kind >= kind::ATTR
            && record.packed().is_none()
        {
            let after_record = record.offset + record.bytes.len();
            let mut body = file.within(record.offset + HEADER_BYTES..after_record);
            match record.kind {
                kind::ATTR => {
                    let attr = body.skip(record.u32(12).unwrap_or(0).into())?;
                    self.add_attr(&file.bytes[attr], body.rest())?;
                }
                kind::TRACING_DATA => self.tracing_data = after_record..record.end,
                kind::BUILD_ID => self.add_build_id(record.bytes),
                kind::EVENT_UPDATE => self.rename(&record),
                kind::FEATURE if body.number(8).and_then(|id| self.read_feature(id, body)).is_err() => {
                    self.warnings.note(format!("the table at byte {} is damaged", record.offset));
                }
                _ => {}
            }
            self.data.start = record.end;
        }
        Ok(())
    }

    fn rename(&mut self, update: &Record) {
        const NAME: u64 = 2;
        if update.u64(8) == Some(NAME)
            && let Some(&index) = update.u64(16).and_then(|id| self.attrs.by_id.get(&id))
        {
            self.attrs.all[index as usize].name = Some(short_text(&update.bytes[24..]));
        }
    }

    fn add_attr(&mut self, attr: &[u8], ids: &[u8]) -> Result<()> {
        let Attrs { all, by_id } = &mut self.attrs;
        self.id_count += ids.len() / 8;
        types::check_count(all.len() + 1)?;
        if self.id_count > MAX_IDS {
            let limit = text::count(MAX_IDS as u64);
            return Err(Error::LimitExceeded(format!("the file's events have more than {limit} ids")));
        }
        let ids = ids.chunks_exact(8).filter_map(|id| self.endian.number(id, 0, 8));
        by_id.extend(ids.map(|id| (id, all.len() as u32)));
        all.push(Attr::parse(attr, self.endian));
        Ok(())
    }
}

const LOST_TAIL: &str = "so the build ids and the formats of tracepoints, which come last, are missing";

/// Reads an offset and a size, and returns that part of the file.
fn section<'a>(input: &mut ByteReader<'a>) -> Result<ByteReader<'a>> {
    let (offset, size) = (input.number(8)?, input.number(8)?);
    Ok(input.within(input.seek(offset).skip(size)?))
}

fn string(input: &mut ByteReader) -> Result<String> {
    Ok(short_text(&input.bytes[input.blob(4)?]))
}

fn short_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(&bytes[..bytes.len().min(MAX_TEXT_BYTES)])).into()
}
