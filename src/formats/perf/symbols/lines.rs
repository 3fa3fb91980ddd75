//! Source lines, from the DWARF of a program that was built with `-g`.

use addr2line::gimli::{Dwarf, EndianSlice, RunTimeEndian, SectionId};
use object::{CompressionFormat, Object, ObjectSection};
use parking_lot::Mutex;

use crate::source::Source;

type Context<'a> = Option<addr2line::Context<EndianSlice<'a, RunTimeEndian>>>;

self_cell::self_cell! {
    struct Parsed {
        owner: Source,
        #[not_covariant]
        dependent: Context,
    }
}

/// An ELF file and its DWARF, of which only the parts that are asked for get decoded.
pub struct Lines(Mutex<Parsed>);

impl Lines {
    /// A file whose DWARF is compressed, or has over `max_bytes` of entries, gives no lines.
    pub fn new(file: Source, max_bytes: usize) -> Self {
        Self(Mutex::new(Parsed::new(file, |file| context(file.bytes(), max_bytes))))
    }

    pub fn with_file<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        read(self.0.lock().borrow_owner().bytes())
    }

    /// Where code was inlined, this is the line that calls it, in the function that the symbol names.
    pub fn find(&self, address: u64) -> Option<(String, u32)> {
        self.0.lock().with_dependent(|_, context| {
            let mut frames = context.as_ref()?.find_frames(address).skip_all_loads().ok()?;
            let location = std::iter::from_fn(|| frames.next().ok()?).last()?.location?;
            Some((location.file?.into(), location.line.unwrap_or(0)))
        })
    }
}

fn context(bytes: &[u8], max_bytes: usize) -> Context<'_> {
    let file = object::File::parse(bytes).ok()?;
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let section = |id: SectionId| {
        let stored = file.section_by_name(id.name())?.compressed_data().ok()?;
        (stored.format == CompressionFormat::None).then_some(stored.data)
    };
    section(SectionId::DebugInfo).filter(|entries| entries.len() <= max_bytes)?;
    let dwarf = Dwarf::load(|id| Ok::<_, ()>(EndianSlice::new(section(id).unwrap_or_default(), endian)));
    addr2line::Context::from_dwarf(dwarf.ok()?).ok()
}
