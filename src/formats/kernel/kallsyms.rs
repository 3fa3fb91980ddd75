//! Names for kernel addresses, from the text of `/proc/kallsyms` or a System.map file.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use crate::model::{Error, Result};

/// An address this far past the nearest symbol is in code that the table does not list.
const LARGEST_FUNCTION: u64 = 1 << 20;

#[derive(Default)]
pub struct KernelSymbols {
    names: String,
    /// Sorted by address.
    symbols: Vec<(u64, Range<usize>)>,
}

impl KernelSymbols {
    /// Takes the lines `address type name [module]`, in any order, and skips any others.
    pub fn parse(text: &[u8]) -> Self {
        let mut table = Self::default();
        for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
            let mut words = line.split_ascii_whitespace();
            let (Some(address), Some(_), Some(name)) = (words.next(), words.next(), words.next()) else {
                continue;
            };
            // Zero is what an unprivileged reader sees. Names with `$` mark Arm code and data.
            if let Ok(address @ 1..) = u64::from_str_radix(address, 16)
                && !name.starts_with('$')
            {
                table.symbols.push((address, table.names.len()..table.names.len() + name.len()));
                table.names.push_str(name);
            }
        }
        table.symbols.sort_by_key(|(address, _)| *address);
        table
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

    /// The function that holds `address`, or else the address in hexadecimal.
    pub fn name(&self, address: u64) -> Cow<'_, str> {
        let after = self.symbols.partition_point(|(start, _)| *start <= address);
        match self.symbols[..after].last() {
            Some((start, name)) if address - start < LARGEST_FUNCTION => self.names[name.clone()].into(),
            _ => format!("{address:#x}").into(),
        }
    }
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
