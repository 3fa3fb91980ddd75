//! The `perf-PID.map` in which a runtime lists the code that it compiles.

use std::ops::Range;
use std::path::Path;

use crate::model::CompactSort;
use crate::source::Source;

/// A larger list is left unread.
const MAX_BYTES: usize = 256 << 20;

pub struct JitMap {
    source: Source,
    /// The addresses of each function and where its name is, by first address.
    functions: Vec<(Range<u64>, Range<u32>)>,
}

impl JitMap {
    pub fn open(path: &Path) -> Option<Self> {
        let source = Source::map_regular(path).ok().filter(|source| source.bytes().len() <= MAX_BYTES)?;
        let (mut functions, mut end) = (Vec::new(), 0);
        for line in source.bytes().split_inclusive(|&byte| byte == b'\n') {
            let (start, text) = (end, line.trim_ascii_end());
            end += line.len();
            source.consumed(line.len());
            if let Some((addresses, name)) = entry(text) {
                functions
                    .push((addresses, (start + text.len() - name.len()) as u32..(start + text.len()) as u32));
            }
        }
        // The lines have no times. Where code replaced other code, the stable sort lets the later win.
        functions.compact_sort_by_key(|(addresses, _)| addresses.start);
        Some(Self { source, functions })
    }

    pub fn function(&self, address: u64) -> Option<String> {
        let after = self.functions.partition_point(|(addresses, _)| addresses.start <= address);
        let (_, name) =
            self.functions[..after].last().filter(|(addresses, _)| addresses.contains(&address))?;
        Some(String::from_utf8_lossy(&self.source.bytes()[name.start as usize..name.end as usize]).into())
    }
}

/// `7f3c10 4a name`, where the JVM puts `0x` before both numbers.
fn entry(line: &[u8]) -> Option<(Range<u64>, &[u8])> {
    let mut words = line.splitn(3, |&byte| byte == b' ');
    let mut hex =
        || u64::from_str_radix(str::from_utf8(words.next()?).ok()?.trim_start_matches("0x"), 16).ok();
    let (start, size) = (hex()?, hex()?);
    Some((start..start.checked_add(size)?, words.next()?))
}
