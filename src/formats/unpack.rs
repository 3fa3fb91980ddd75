//! Copies what is packed or scattered inside a file to a [`Source`] of its own.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use crate::model::{Error, Result, Warnings};
use crate::source::Source;

/// Copies a stream that unpacks `packed_bytes`. If it fails midway, what came before is kept.
pub fn stream(stream: &mut dyn Read, packed_bytes: usize, warnings: &mut Warnings) -> Result<Source> {
    let (source, failure) = Source::spool_unpacked(stream, packed_bytes)?;
    match (failure, source.bytes().len()) {
        (Some(cause), 0) => return Err(Error::io("cannot unpack it")(cause)),
        (Some(cause), length) => {
            warnings.note(format!("only the first {length} bytes could be unpacked: {cause}"))
        }
        (None, _) => {}
    }
    Ok(source)
}

/// Reads one piece after another.
pub fn joined<'a>(pieces: impl Iterator<Item = io::Result<Cow<'a, [u8]>>>) -> impl Read {
    Joined { pieces: pieces.fuse(), current: Cursor::default() }
}

struct Joined<'a, I> {
    pieces: I,
    current: Cursor<Cow<'a, [u8]>>,
}

impl<'a, I: Iterator<Item = io::Result<Cow<'a, [u8]>>>> Read for Joined<'a, I> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(piece) = self.pieces.next() else { return Ok(0) };
            self.current = Cursor::new(piece?);
        }
        self.current.read(out)
    }
}
