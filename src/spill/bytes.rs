//! Runs of bytes that stay in memory up to a budget, and past it go to an unlinked temporary file.

use std::borrow::Cow;
use std::io::Write;
use std::os::unix::fs::FileExt;

use crate::model::{Error, Result, text};
use crate::source::TemporaryFile;

/// Where a [`ByteStore`] has put some bytes.
pub enum Storage {
    Memory(Box<[u8]>),
    Disk { offset: u64, length: usize },
}

pub struct ByteStore {
    memory_left: usize,
    spill: Option<TemporaryFile>,
}

impl ByteStore {
    pub fn new(memory: usize) -> Self {
        Self { memory_left: memory, spill: None }
    }

    pub fn keep(&mut self, bytes: Vec<u8>) -> Result<Storage> {
        if let Some(left) = self.memory_left.checked_sub(bytes.len()) {
            self.memory_left = left;
            return Ok(Storage::Memory(bytes.into()));
        }
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(TemporaryFile::create()?),
        };
        let offset = spill.length();
        spill.write_all(&bytes).map_err(|cause| {
            let kept = text::size(spill.length());
            Error::LimitExceeded(format!("it needs a temporary file of over {kept}: {cause}"))
        })?;
        Ok(Storage::Disk { offset, length: bytes.len() })
    }

    pub fn read<'a>(&self, storage: &'a Storage) -> Result<Cow<'a, [u8]>> {
        match *storage {
            Storage::Memory(ref bytes) => Ok(Cow::Borrowed(bytes)),
            Storage::Disk { offset, length } => {
                let mut bytes = vec![0; length];
                let read =
                    self.spill.iter().try_for_each(|spill| spill.file().read_exact_at(&mut bytes, offset));
                read.map_err(Error::io("cannot read back a temporary file"))?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}
