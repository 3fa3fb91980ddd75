//! Where the parts of a trace.dat file are, in versions 6 and 7.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::block::{Block, Codec};
use crate::formats::kernel::bytes::{ByteReader, Endian, until_nul};
use crate::formats::kernel::event::MAX_CPUS;
use crate::formats::kernel::format::{EventFormats, VisitFormats, formats, systems};
use crate::model::{Error, Result, Warnings};

pub const MAGIC: &[u8] = b"\x17\x08\x44tracing";
/// The most that one table of names or formats may unpack to.
const MAX_TABLE_BYTES: usize = 64 << 20;
const MAX_BUFFERS: usize = 1 << 15;
const FLYRECORD: &[u8] = b"flyrecord\0";

/// The ids of options.
mod option {
    pub const DONE: u64 = 0;
    pub const DATE: u64 = 1;
    pub const CPU_STATISTICS: u64 = 2;
    pub const BUFFER: u64 = 3;
    pub const CLOCK: u64 = 4;
    pub const UNAME: u64 = 5;
    pub const OFFSET: u64 = 7;
    pub const RECORDER: u64 = 9;
    pub const TICKS_TO_NANOS: u64 = 14;
    pub const FIRST_TABLE: u64 = 16;
    pub const LAST_TABLE: u64 = 21;
    pub const TEXT: u64 = 22;
}

/// The tables of metadata, in the order of the file and of the numbers of their options.
#[derive(Clone, Copy)]
pub enum Table {
    PageHeader,
    OwnFormats,
    EventFormats,
    KernelSymbols,
    PrintkFormats,
    TaskNames,
}

/// Where the pages of one CPU in one instance are.
#[derive(Clone, Debug)]
pub struct BufferLocation {
    /// The instance's name, which is empty for the top one.
    pub instance: String,
    pub cpu: u16,
    pub page_size: usize,
    pub offset: u64,
    /// The size of plain pages. Compressed chunks begin with their count, which is used instead.
    pub size: u64,
    pub codec: Option<Codec>,
}

/// Everything in a file apart from its events.
pub struct Header {
    pub version: u8,
    pub endian: Endian,
    pub codec: Option<Codec>,
    pub buffers: Vec<BufferLocation>,
    /// The text that a latency tracer has instead of buffers.
    pub text: Vec<Block>,
    pub clock: String,
    /// The multiplier and the right shift that turn ticks into nanoseconds.
    pub ticks_to_nanos: Option<(u32, u32)>,
    /// Nanoseconds to add to a time to make it a time of day, with `--date`.
    pub date: Option<i64>,
    /// More nanoseconds to add, with `--ts-offset`.
    pub offset: i64,
    pub properties: Vec<(String, String)>,
    pub warnings: Warnings,
    page_size: usize,
    cpus: u64,
    /// How many buffers the file has listed, the empty ones too.
    listed: usize,
    /// How many more bytes of options may be read. Sections could overlap, or each unpack to the limit.
    options_left: usize,
    tables: [Block; 6],
}

impl Header {
    pub fn parse(file: &[u8]) -> Result<Self> {
        let mut input = ByteReader { bytes: file, at: MAGIC.len(), endian: Endian::Little };
        let version = match input.string()? {
            b"6" => 6,
            b"7" => 7,
            other => {
                let version = String::from_utf8_lossy(&other[..other.len().min(8)]);
                return Err(Error::Unsupported(format!(
                    "trace.dat version {version:?} is not supported, only 6 and 7"
                )));
            }
        };
        input.endian = if input.number(1)? == 0 { Endian::Little } else { Endian::Big };
        input.skip(1)?;
        let (buffers, text, clock, properties, warnings, tables) = Default::default();
        let mut header = Self {
            version,
            endian: input.endian,
            page_size: input.number(4)? as usize,
            cpus: 0,
            listed: 0,
            options_left: MAX_TABLE_BYTES,
            codec: None,
            ticks_to_nanos: None,
            date: None,
            offset: 0,
            buffers,
            text,
            clock,
            properties,
            warnings,
            tables,
        };
        if version == 6 {
            header.read_version_6(input)?
        } else {
            header.read_version_7(input)?
        }
        Ok(header)
    }

    /// A table's bytes with its counts and sizes, or none if the file lacks it.
    pub fn table<'a>(&self, file: &'a [u8], table: Table) -> Result<Cow<'a, [u8]>> {
        self.tables[table as usize].read(file, MAX_TABLE_BYTES)
    }

    /// Parses a table that is one text. A damaged one counts as empty, since the events can be read without it.
    pub fn text_table<T>(&self, file: &[u8], table: Table, parse: impl FnOnce(&[u8]) -> T) -> T {
        let size = if matches!(table, Table::TaskNames) { 8 } else { 4 };
        parse(self.table(file, table).unwrap_or_default().get(size..).unwrap_or_default())
    }

    pub fn event_formats(&self, file: &[u8]) -> Result<EventFormats> {
        let mut all = EventFormats::default();
        for (table, visit) in [(Table::OwnFormats, formats as VisitFormats), (Table::EventFormats, systems)] {
            let bytes = self.table(file, table)?;
            if !bytes.is_empty() {
                all.add_table(&mut ByteReader { bytes: &bytes, at: 0, endian: self.endian }, visit)?;
            }
        }
        Ok(all)
    }

    fn read_version_6(&mut self, mut input: ByteReader) -> Result<()> {
        type Skip = fn(&mut ByteReader) -> Result<()>;
        let skips: [Skip; 6] = [
            |input| (0..2).try_for_each(|_| input.string().and_then(|_| input.blob(8)).map(drop)),
            |input| formats(input, &mut drop),
            |input| systems(input, &mut drop),
            |input| input.blob(4).map(drop),
            |input| input.blob(4).map(drop),
            |input| input.blob(8).map(drop),
        ];
        for (table, skip) in self.tables.iter_mut().zip(skips) {
            let start = input.at;
            skip(&mut input)?;
            *table = Block::plain(start..input.at);
        }
        self.cpus = input.number(4)?;
        let mut instances = Vec::new();
        if input.take(b"options  \0") {
            while let id @ 1.. = input.number(2)? {
                let mut body = input.blob(4).map(|range| input.within(range))?;
                match id {
                    option::BUFFER => instances.push((body.number(8)?, text(body.string()?))),
                    _ => self.option(id, body),
                }
            }
        }
        if input.take(b"latency  \0") {
            self.text.push(Block::plain(input.at..input.bytes.len()));
            return Ok(());
        }
        self.cpu_table(&mut input, "")?;
        if let Ok(clocks) = input.blob(8) {
            self.option(option::CLOCK, input.within(clocks));
        }
        for (offset, name) in instances {
            if let Err(error) = self.cpu_table(&mut input.seek(offset), &name) {
                self.warnings.note(format!("an instance was skipped: {error}"));
            }
        }
        Ok(())
    }

    fn cpu_table(&mut self, input: &mut ByteReader, instance: &str) -> Result<()> {
        if !input.take(FLYRECORD) {
            return Err(Error::malformed("the table of CPUs is missing", input.at));
        }
        for cpu in 0..self.cpus {
            let (offset, size) = (input.number(8)?, input.number(8)?);
            let (instance, page_size) = (instance.into(), self.page_size);
            self.add_buffer(cpu, BufferLocation { instance, cpu: 0, page_size, offset, size, codec: None })?;
        }
        Ok(())
    }

    fn read_version_7(&mut self, mut input: ByteReader) -> Result<()> {
        self.codec = match input.string()? {
            b"none" => None,
            b"zstd" => Some(Codec::Zstd),
            b"zlib" => Some(Codec::Zlib),
            other => {
                return Err(Error::Unsupported(format!(
                    "the compression {:?} is not supported",
                    text(other)
                )));
            }
        };
        input.string()?;
        let (mut next, mut seen, mut end) = (input.number(8)?, FxHashSet::default(), 0);
        while next != 0 && seen.insert(next) && seen.len() < MAX_BUFFERS {
            match self.options_section(input, next) {
                Ok(section) => (next, end) = section,
                Err(error @ Error::Malformed { .. }) if seen.len() > 1 => {
                    self.warnings.note(error.to_string());
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        if self.buffers.is_empty() && self.text.is_empty() {
            self.find_unlisted_buffers(input.seek(end as u64))?;
        }
        Ok(())
    }

    /// Reads a section of options. Returns the offset of the next one, and where this one ends.
    fn options_section(&mut self, file: ByteReader, offset: u64) -> Result<(u64, usize)> {
        let section = self.section(file, offset, option::DONE)?;
        let too_large =
            || Error::LimitExceeded(format!("the file has over {} MiB of options", MAX_TABLE_BYTES >> 20));
        self.options_left = self.options_left.checked_sub(section.unpacked_size()).ok_or_else(too_large)?;
        let bytes = section.read(file.bytes, MAX_TABLE_BYTES)?;
        let mut input = match section.packing {
            None => file.within(section.range.clone()),
            Some(_) => ByteReader { bytes: &bytes, at: 0, ..file },
        };
        loop {
            let (id, range) = (input.number(2)?, input.blob(4)?);
            let mut body = input.within(range);
            match id {
                option::DONE => return Ok((body.number(8)?, section.range.end)),
                option::BUFFER => self.instance(file, body)?,
                option::TEXT if self.text.is_empty() => self.latency_text(file, body.number(8)?)?,
                option::FIRST_TABLE..=option::LAST_TABLE => {
                    self.tables[(id - option::FIRST_TABLE) as usize] =
                        self.section(file, body.number(8)?, id)?;
                }
                _ => self.option(id, body),
            }
        }
    }

    fn section(&self, file: ByteReader, offset: u64, id: u64) -> Result<Block> {
        let mut input = file.seek(offset);
        match self.section_header(&mut input, id)? {
            (Some(codec), _) => input.packed(codec),
            (None, size) => input.skip(size).map(Block::plain),
        }
    }

    /// Returns the section's compression and its size.
    fn section_header(&self, input: &mut ByteReader, id: u64) -> Result<(Option<Codec>, u64)> {
        if input.number(2)? != id {
            return Err(Error::malformed("a section is not where the file says", input.at - 2));
        }
        let is_packed = input.number(2)? & 1 == 1;
        input.skip(4)?;
        Ok((self.codec.filter(|_| is_packed), input.number(8)?))
    }

    fn instance(&mut self, file: ByteReader, mut body: ByteReader) -> Result<()> {
        let (codec, _) = self.section_header(&mut file.seek(body.number(8)?), option::BUFFER)?;
        let (instance, clock) = (text(body.string()?), text(body.string()?));
        if !self.buffers.is_empty() && clock != self.clock {
            self.warnings.note("the instances have different clocks, so their events may not line up");
        }
        self.clock = clock;
        let page_size = body.number(4)? as usize;
        for _ in 0..body.number(4)? {
            let (cpu, offset, size) = (body.number(4)?, body.number(8)?, body.number(8)?);
            self.add_buffer(
                cpu,
                BufferLocation { instance: instance.clone(), cpu: 0, page_size, offset, size, codec },
            )?;
        }
        Ok(())
    }

    fn latency_text(&mut self, file: ByteReader, offset: u64) -> Result<()> {
        let mut input = file.seek(offset);
        self.text = match self.section_header(&mut input, option::TEXT)? {
            (Some(codec), _) => (0..input.number(4)?).map(|_| input.packed(codec)).collect::<Result<_>>()?,
            (None, size) => vec![Block::plain(input.skip(size)?)],
        };
        Ok(())
    }

    /// The list of buffers comes last, so a file that was cut short has lost it. The top instance's
    /// CPUs follow the last options in order, each from a page boundary.
    fn find_unlisted_buffers(&mut self, mut input: ByteReader) -> Result<()> {
        let Ok((codec, _)) = self.section_header(&mut input, option::BUFFER) else { return Ok(()) };
        self.warnings.note(
            "the file is cut short: only its top instance is read, and the numbers of CPUs are guessed",
        );
        let (page_size, file_size) = (self.page_size.max(8), input.bytes.len());
        for cpu in 0..MAX_CPUS.into() {
            input = input.seek(input.at.next_multiple_of(page_size) as u64);
            let start = input.at;
            let is_whole = match codec {
                Some(codec) => {
                    input.number(4).is_ok_and(|count| (0..count).all(|_| input.packed(codec).is_ok()))
                }
                None => {
                    // The next CPU begins where time starts over.
                    let time = |page: usize| input.endian.number(input.bytes, page, 8);
                    let mut pages = (start..file_size).step_by(page_size).skip(1);
                    input.at = pages.find(|&page| time(page) < time(page - page_size)).unwrap_or(file_size);
                    input.at < file_size
                }
            };
            let (offset, size) = (start as u64, (input.at - start) as u64);
            self.add_buffer(
                cpu,
                BufferLocation { instance: String::new(), cpu: 0, page_size, offset, size, codec },
            )?;
            if !is_whole {
                break;
            }
        }
        Ok(())
    }

    fn add_buffer(&mut self, cpu: u64, location: BufferLocation) -> Result<()> {
        self.listed += 1;
        if cpu >= MAX_CPUS.into() || self.listed > MAX_BUFFERS {
            let limits = format!("{MAX_CPUS} CPUs and {MAX_BUFFERS} per-CPU buffers");
            return Err(Error::LimitExceeded(format!("the file goes past the limits of {limits}")));
        }
        if location.size > 0 {
            self.buffers.push(BufferLocation { cpu: cpu as u16, ..location });
        }
        Ok(())
    }

    /// Reads an option that both versions have. One that makes no sense is left out.
    fn option(&mut self, id: u64, mut body: ByteReader) {
        let words = String::from_utf8_lossy(until_nul(&body.rest()[..body.rest().len().min(1024)]));
        let number = || match words.trim().strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok().map(|number| number as i64),
            None => words.trim().parse().ok(),
        };
        match id {
            option::DATE => self.date = number().and_then(|micros| micros.checked_mul(1000)),
            option::OFFSET => self.offset = number().unwrap_or(0),
            option::UNAME | option::RECORDER => {
                let key = if id == option::UNAME { "system" } else { "trace-cmd" };
                self.properties.retain(|(known, _)| known != key);
                self.properties.push((key.into(), words.trim().into()));
            }
            option::CLOCK => {
                if let Some((active, _)) = words.split_once('[').and_then(|(_, rest)| rest.split_once(']')) {
                    self.clock = active.into();
                }
            }
            option::TICKS_TO_NANOS => {
                if let (Ok(multiplier @ 1..), Ok(shift @ ..64)) = (body.number(4), body.number(4)) {
                    self.ticks_to_nanos = Some((multiplier as u32, shift as u32));
                }
            }
            option::CPU_STATISTICS => {
                let dropped = words.lines().find_map(|line| line.strip_prefix("dropped events: "));
                if dropped.is_some_and(|count| count != "0") {
                    self.warnings.note("a CPU's buffer was full, and the kernel dropped newer events");
                }
            }
            _ => {}
        }
    }
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(256)]).into()
}
