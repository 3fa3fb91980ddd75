//! UTF-16, as a PowerShell redirect writes it, turned into UTF-8.

use std::io::{self, Read};

const BYTE_ORDER_MARK: u16 = 0xfeff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// Tells UTF-16 by its first bytes: nearly all ASCII, or largely so after a byte order mark.
    pub fn of(head: &[u8]) -> Option<Self> {
        [Self::Little, Self::Big].into_iter().find(|order| {
            let units: Vec<u16> = order.units(head).collect();
            let ascii = units.iter().filter(|unit| matches!(unit, 9 | 10 | 13 | 0x1b | 0x20..0x7f)).count();
            match units[..] {
                [BYTE_ORDER_MARK, ref rest @ ..] => ascii * 4 >= rest.len(),
                _ => ascii >= 2 && ascii * 4 >= units.len() * 3 && !units.contains(&0),
            }
        })
    }

    fn units(self, bytes: &[u8]) -> impl Iterator<Item = u16> {
        bytes.as_chunks().0.iter().map(move |&pair| match self {
            Self::Little => u16::from_le_bytes(pair),
            Self::Big => u16::from_be_bytes(pair),
        })
    }
}

pub struct Decoder<R> {
    input: R,
    order: ByteOrder,
    /// Between reads, at most the start of one character.
    undecoded: Vec<u8>,
    decoded: io::Cursor<String>,
}

impl<R: Read> Decoder<R> {
    pub fn new(input: R, order: ByteOrder) -> Self {
        Self { input, order, undecoded: Vec::new(), decoded: io::Cursor::default() }
    }

    /// Returns false at the end.
    fn decode_more(&mut self) -> io::Result<bool> {
        let mut chunk = [0; 16 << 10];
        let count = self.input.read(&mut chunk)?;
        if count == 0 && !std::mem::take(&mut self.undecoded).is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.undecoded.extend_from_slice(&chunk[..count]);
        let mut whole = self.undecoded.len() & !1;
        let last = self.order.units(&self.undecoded[whole.saturating_sub(2)..]).next();
        if matches!(last, Some(0xd800..0xdc00)) {
            whole -= 2;
        }
        // Files that were joined have a mark each.
        let units = self.order.units(&self.undecoded[..whole]).filter(|&unit| unit != BYTE_ORDER_MARK);
        let characters = char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER));
        self.decoded = io::Cursor::new(characters.collect());
        self.undecoded.drain(..whole);
        Ok(count > 0)
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(buffer)?;
            if count > 0 || buffer.is_empty() || !self.decode_more()? {
                return Ok(count);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_may_be_split_between_reads() {
        let text = "# tracer: nop é 😀 done";
        let bytes: Vec<u8> =
            "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect();
        assert_eq!(ByteOrder::of(&bytes), Some(ByteOrder::Big));
        assert_eq!(ByteOrder::of(&bytes[2..]), Some(ByteOrder::Big));
        for split in 0..bytes.len() {
            let decoder = Decoder::new(bytes[..split].chain(&bytes[split..]), ByteOrder::Big);
            assert_eq!(io::read_to_string(decoder).unwrap(), text);
        }
    }

    #[test]
    fn small_binary_numbers_are_not_text() {
        assert_eq!(ByteOrder::of(b"A\0\0\0B\0C\0D\0E\0F\0G\0"), None);
        assert_eq!(ByteOrder::of(b"go 1.26 trace\0\0\0"), None);
    }
}
