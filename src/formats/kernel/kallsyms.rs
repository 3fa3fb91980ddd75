//! Names for kernel addresses, from the text of `/proc/kallsyms` or a System.map file.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{CompactSort, Error, Result};

/// An address this far past the nearest symbol is in code that the table does not list.
const MAX_FUNCTION_BYTES: u64 = 1 << 20;
/// Address space randomisation (KASLR) moves the kernel by a multiple of this.
const LOAD_ALIGNMENT: u64 = 64 << 10;
/// How far into a function its call to the tracer lies, on x86-64 and arm64.
const TRACER_CALL_OFFSETS: [u64; 3] = [0, 4, 8];
/// Fewer addresses could all fit another load address by chance.
const MIN_AGREEING_ADDRESSES: usize = 3;
/// A real kernel has a few dozen functions whose addresses agree below [`LOAD_ALIGNMENT`].
const MAX_CANDIDATES: usize = 1024;

/// A kernel's symbol table.
#[derive(Default)]
pub struct KernelSymbols {
    names: String,
    /// Each address and where its name is in `names`, sorted by address.
    symbols: Vec<(u64, Range<usize>)>,
}

impl KernelSymbols {
    /// Takes the lines `address type name [module]`, in any order, and skips any others.
    pub fn parse(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        let symbols = text.trim_start_matches('\u{feff}').lines().filter_map(|line| {
            let mut words = line.split_ascii_whitespace();
            Some((u64::from_str_radix(words.next()?, 16).ok()?, words.nth(1)?))
        });
        // Zero is what an unprivileged reader sees. Names with `$` mark Arm code and data.
        symbols.filter(|(address, name)| *address != 0 && !name.starts_with('$')).collect()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read(path).map_err(Error::io(format!("cannot read {}", path.display())))?;
        let table = Self::parse(&text);
        if table.symbols.is_empty() {
            let advice = "give a System.map file, or a copy of /proc/kallsyms made as root";
            return Err(Error::Unreadable(format!("{} has no addresses; {advice}", path.display())));
        }
        Ok(table)
    }

    /// The refusal of a file that could not be rebased.
    pub fn mismatch(path: &Path) -> Error {
        let advice = "give a copy of /proc/kallsyms from the same boot, or leave out --symbols";
        Error::Unreadable(format!("{} does not fit the traced kernel's addresses; {advice}", path.display()))
    }

    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    /// Moves the table so that its symbols lie where `recorded` has them, and adds those that only
    /// `recorded` has. `None` if the two are of different kernels.
    pub fn rebased_by_names(&self, recorded: &Self) -> Option<Self> {
        let addresses: FxHashMap<&str, u64> =
            recorded.iter().map(|(address, name)| (name, address)).collect();
        let shifts =
            self.iter().filter_map(|(address, name)| Some(addresses.get(name)?.wrapping_sub(address)));
        let shifts: Vec<u64> = shifts.collect();
        let (shift, _) = most_common(&shifts).filter(|&(_, count)| 2 * count > shifts.len())?;
        let missing = self.iter().filter(|(_, name)| !addresses.contains_key(name));
        Some(
            recorded
                .iter()
                .chain(missing.map(|(address, name)| (address.wrapping_add(shift), name)))
                .collect(),
        )
    }

    /// For a trace without symbols: moves the table so that functions start at the traced
    /// `function_starts`. `None` if it then names none of those and none of the `return_addresses`.
    pub fn rebased_by_addresses(
        &self,
        function_starts: &BTreeSet<u64>,
        return_addresses: &BTreeSet<u64>,
    ) -> Option<Self> {
        let shift = self.shift_to(function_starts).unwrap_or(0);
        let moved: Self = self.iter().map(|(address, name)| (address.wrapping_add(shift), name)).collect();
        let mut traced = function_starts.iter().chain(return_addresses).peekable();
        (traced.peek().is_none() || traced.any(|&address| moved.find(address).is_some())).then_some(moved)
    }

    /// Each traced address votes for every shift that would put a function there.
    fn shift_to(&self, function_starts: &BTreeSet<u64>) -> Option<u64> {
        let mut by_low_bits = FxHashMap::<u64, FxHashSet<u64>>::default();
        for &(address, _) in &self.symbols {
            by_low_bits.entry(address % LOAD_ALIGNMENT).or_default().insert(address);
        }
        let mut votes = Vec::new();
        for start in
            function_starts.iter().flat_map(|at| TRACER_CALL_OFFSETS.map(|offset| at.wrapping_sub(offset)))
        {
            let candidates =
                by_low_bits.get(&(start % LOAD_ALIGNMENT)).into_iter().flatten().take(MAX_CANDIDATES);
            votes.extend(candidates.map(|&address| start.wrapping_sub(address)));
        }
        let needed = MIN_AGREEING_ADDRESSES.max(function_starts.len() / 2);
        most_common(&votes).filter(|&(_, count)| count >= needed).map(|(shift, _)| shift)
    }

    /// Each address with its name, in order of address.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &str)> {
        self.symbols.iter().map(|(address, name)| (*address, &self.names[name.clone()]))
    }

    /// The function that holds `address`.
    pub fn find(&self, address: u64) -> Option<&str> {
        let (start, name) =
            self.symbols[..self.symbols.partition_point(|(start, _)| *start <= address)].last()?;
        (address - start < MAX_FUNCTION_BYTES).then(|| &self.names[name.clone()])
    }

    /// The function that holds `address`, or else the address in hexadecimal.
    pub fn name(&self, address: u64) -> Cow<'_, str> {
        self.find(address).map_or_else(|| format!("{address:#x}").into(), Cow::Borrowed)
    }
}

impl<'a> FromIterator<(u64, &'a str)> for KernelSymbols {
    fn from_iter<I: IntoIterator<Item = (u64, &'a str)>>(symbols: I) -> Self {
        let mut table = Self::default();
        for (address, name) in symbols {
            table.symbols.push((address, table.names.len()..table.names.len() + name.len()));
            table.names.push_str(name);
        }
        table.symbols.compact_sort_by_key(|(address, _)| *address);
        table
    }
}

/// The most common shift and its count. A tie goes to the smaller, so that zero wins if it fits as well.
fn most_common(shifts: &[u64]) -> Option<(u64, usize)> {
    let mut sorted = shifts.to_vec();
    sorted.sort_unstable();
    sorted.chunk_by(u64::eq).rev().map(|same| (same[0], same.len())).max_by_key(|&(_, count)| count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_belongs_to_the_nearest_symbol_below() {
        let table = KernelSymbols::parse(b"c0002000 t b\t[ext4]\r\nc0001000 T a\n00000000 T hidden\njunk\n");
        let names = [0xc000_1000, 0xc000_1fff, 0xc000_2004, 0x10, 0xd000_0000].map(|at| table.name(at));
        assert_eq!(names, ["a", "a", "b", "0x10", "0xd0000000"]);
    }
}
