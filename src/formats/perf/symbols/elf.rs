//! The functions of a program or a library.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;

use object::{Architecture, Object, ObjectSegment, ObjectSymbol, SymbolKind};

use super::lines::Lines;
use crate::source::Source;

/// An ELF file that is mapped, and not yet known to be the right one.
pub struct Candidate {
    source: Source,
    pub build_id: Vec<u8>,
    /// Whether it has all its symbols, and not only those that it exports.
    pub is_unstripped: bool,
    pub segments: Segments,
}

impl Candidate {
    pub fn open(path: &Path) -> Option<Self> {
        let source = Source::map_regular(path).ok()?;
        let file = object::File::parse(source.bytes()).ok()?;
        let build_id = file.build_id().ok().flatten().unwrap_or_default().into();
        let (is_unstripped, segments) = (file.symbols().next().is_some(), Segments::of(&file));
        Some(Self { source, build_id, is_unstripped, segments })
    }

    /// Older versions of perf pad a short id with zeros, and all cut a long one.
    pub fn has_build_id(&self, recorded: &[u8]) -> bool {
        let padded = self.build_id.iter().copied().chain(std::iter::repeat(0));
        !self.build_id.is_empty() && recorded.iter().copied().eq(padded.take(recorded.len()))
    }
}

/// Turns offsets in a file into the addresses that its symbols have.
#[derive(Clone)]
pub struct Segments(Vec<(Range<u64>, u64)>);

impl Segments {
    /// A linker makes a handful.
    const MAX: usize = 64;

    fn of(file: &object::File) -> Self {
        let segments = file.segments().take(Self::MAX).map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        Self(segments.collect())
    }

    /// A separate debug file holds no code. Its addresses are taken to run on from its first segment.
    fn address(&self, offset: u64) -> u64 {
        let holder = self.0.iter().find(|(offsets, _)| offsets.contains(&offset)).or(self.0.first());
        holder.map_or(offset, |(offsets, address)| address.wrapping_add(offset.wrapping_sub(offsets.start)))
    }
}

struct Function {
    address: u64,
    /// Zero for code in assembly that gives none, which then reaches to the next function.
    size: u32,
    name_length: u32,
    name_offset: usize,
}

/// The functions of a file, whose names stay in it.
pub struct Elf {
    /// By address.
    functions: Vec<Function>,
    segments: Segments,
    lines: Lines,
    pub is_unstripped: bool,
}

impl Elf {
    /// `segments` are those of the file that was run, which `with_symbols` may be the debug file of.
    pub fn read(with_symbols: Candidate, segments: Segments, max_dwarf_bytes: usize) -> Self {
        let Candidate { source, is_unstripped, .. } = with_symbols;
        let functions = functions(source.bytes(), is_unstripped).unwrap_or_default();
        source.consumed(source.bytes().len());
        Self { functions, segments, lines: Lines::new(source, max_dwarf_bytes), is_unstripped }
    }

    /// The mangled name of the function at an offset in the file.
    pub fn function(&self, offset: u64) -> Option<String> {
        let address = self.segments.address(offset);
        let after = self.functions.partition_point(|function| function.address <= address);
        let function = self.functions[..after].last()?;
        let is_inside = match function.size {
            0 => self.is_unstripped && after < self.functions.len(),
            size => address - function.address < size.into(),
        };
        let name = function.name_offset..function.name_offset + function.name_length as usize;
        is_inside.then(|| self.lines.with_file(|file| String::from_utf8_lossy(&file[name]).into()))
    }

    /// The source file and the line of the code at an offset in the file.
    pub fn line(&self, offset: u64) -> Option<(String, u32)> {
        self.lines.find(self.segments.address(offset))
    }
}

fn functions(bytes: &[u8], is_unstripped: bool) -> Option<Vec<Function>> {
    let file = object::File::parse(bytes).ok()?;
    // The lowest bit of a 32-bit Arm function's address selects the Thumb instructions.
    let mask = if file.architecture() == Architecture::Arm { !1 } else { !0 };
    let symbols = if is_unstripped { file.symbols() } else { file.dynamic_symbols() };
    let ranked =
        symbols.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined()).filter_map(|symbol| {
            let name = symbol.name_bytes().ok().filter(|name| !name.is_empty())?;
            let function = Function {
                address: symbol.address() & mask,
                size: symbol.size().try_into().ok()?,
                name_length: name.len().try_into().ok()?,
                name_offset: name.as_ptr().addr() - bytes.as_ptr().addr(),
            };
            // Of several names for one address, perf shows the first in this order.
            let underscores =
                name.iter().take(u8::MAX.into()).take_while(|&&byte| byte == b'_').count() as u8;
            Some((function, (symbol.size() == 0, symbol.is_weak(), !symbol.is_global(), underscores)))
        });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_unstable_by_key(|(it, rank)| (it.address, *rank, Reverse(it.name_length), it.name_offset));
    ranked.dedup_by_key(|(function, _)| function.address);
    Some(ranked.into_iter().map(|(function, _)| function).collect())
}
