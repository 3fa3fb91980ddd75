//! A read-only map whose resident part stays small.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::capture::Capture;
use super::change::{Change, WatchedFile};
use super::resident::Map;
use super::spool::Spool;
use super::unpack::{Bomb, RatioLimited};
use crate::model::{Error, Result, Warnings};

enum Backing {
    Mapped(Arc<Map>),
    Owned(Vec<u8>),
    Part(Arc<Source>, Range<usize>),
}

/// Where the bytes came from.
#[derive(Default)]
pub(super) struct Origin {
    pub file: Option<WatchedFile>,
    pub stored_bytes: u64,
    pub packings: Vec<String>,
    pub warnings: Warnings,
    /// For a decoded copy of a part of a file, where that part starts.
    pub copied_from: Option<u64>,
}

/// Bytes that can be read anywhere, of which few stay resident.
pub struct Source {
    backing: Backing,
    origin: Origin,
    /// Whether the map is of `origin.file` itself.
    is_original: bool,
}

impl Source {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        let origin = Origin { stored_bytes: bytes.len() as u64, ..Origin::default() };
        Self::new(Backing::Owned(bytes), origin)
    }

    /// Maps a file that a trace names. Opening a device or a pipe could block or have an effect, so
    /// only a regular file is opened.
    pub fn map_regular(path: &Path) -> Result<Self> {
        let length = |file: Metadata| match file.is_file() && file.len() > 0 {
            true => Ok(file.len()),
            false => Err(io::Error::other("it is empty, or no regular file")),
        };
        let open = || {
            length(path.metadata()?)?;
            // Something else may have taken its name meanwhile.
            let file =
                File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
            Ok((length(file.metadata()?)?, file))
        };
        let (length, file) = open().map_err(Error::io("cannot open it"))?;
        Ok(Self::new(map(&file, length)?, Origin::default()))
    }

    /// Copies a stream that unpacks `packed_bytes` of a file to a temporary file, and maps that. A stream
    /// that fails midway, or reaches the limit on temporary files, yields what came before, and the
    /// failure. A decompression bomb is refused.
    pub fn spool_unpacked(stream: &mut dyn Read, packed_bytes: usize) -> Result<(Self, Option<io::Error>)> {
        let capture = Capture::default();
        let mut spool = Spool::create(&capture)?;
        match spool.fill(&mut RatioLimited::new(stream, || packed_bytes as u64)).err() {
            Some(failure) if Bomb::caused(&failure) => Err(Error::LimitExceeded(failure.to_string())),
            failure => Ok((Self::map_copy(&*spool.finish()?, Origin::default())?, failure)),
        }
    }

    /// Copies some regular files, end to end, to a temporary one.
    pub fn joined(paths: &[PathBuf]) -> Result<Self> {
        let (capture, mut origin) = (Capture::default(), Origin::default());
        let mut spool = Spool::create(&capture)?;
        for path in paths {
            let copied = File::open(path).and_then(|mut file| spool.fill(&mut file));
            copied.map_err(Error::io(format!("cannot copy {}", path.display())))?;
        }
        let copy = spool.finish()?;
        origin.stored_bytes = copy.metadata().map_or(0, |copy| copy.len());
        Self::map_copy(&copy, origin)
    }

    /// A part of the bytes, without a copy.
    pub fn part(self: &Arc<Self>, range: Range<usize>) -> Self {
        Self::new(Backing::Part(Arc::clone(self), range), Origin::default())
    }

    /// Says that these bytes were decoded from something that starts at `offset` of the file.
    pub fn copied_from(mut self, offset: u64) -> Self {
        self.origin.copied_from = Some(offset);
        self
    }

    /// Where to look in the file for the byte at `offset`.
    #[inline]
    pub fn offset_in_file(&self, offset: u64) -> u64 {
        match &self.backing {
            Backing::Part(whole, range) => whole.offset_in_file(range.start as u64 + offset),
            _ => self.origin.copied_from.unwrap_or(offset),
        }
    }

    /// What has come of a stream that is still being spooled.
    pub fn so_far(capture: &Capture) -> Option<Self> {
        let spool = capture.spool()?;
        Self::map_copy(&spool, Origin::default()).ok()
    }

    /// If the file shrinks, these turn to zeros: see [`verify`](Self::verify).
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.backing {
            Backing::Mapped(map) => map.bytes(),
            Backing::Owned(bytes) => bytes,
            Backing::Part(whole, range) => &whole.bytes()[range.clone()],
        }
    }

    /// Reports that about this many bytes were read, so that their pages are given back in time.
    pub fn consumed(&self, bytes: usize) {
        match &self.backing {
            Backing::Mapped(map) => map.note_read(bytes),
            Backing::Owned(_) => {}
            Backing::Part(whole, _) => whole.consumed(bytes),
        }
    }

    /// Runs `read`, which looks only at the pages that hold these rising offsets. The rest of a file that is
    /// larger than memory then stays on the disk, since it would be gone from the cache before its replay.
    pub fn read_sparsely<T>(&self, offsets: &[usize], read: impl FnOnce() -> T) -> T {
        match &self.backing {
            Backing::Mapped(map) => map.read_sparsely(offsets, read),
            Backing::Owned(_) | Backing::Part(..) => read(),
        }
    }

    /// Gives up the file's descriptor, which a map does not need. Changes are then found by its name.
    pub fn with_file_closed(mut self) -> Self {
        self.origin.file.iter_mut().for_each(WatchedFile::close);
        self
    }

    /// The size of the file, or of what came through the pipe, before unpacking.
    pub fn stored_bytes(&self) -> u64 {
        self.origin.stored_bytes
    }

    /// The name of the file that was opened. `None` for a pipe.
    pub fn path(&self) -> Option<&Path> {
        self.origin.file.as_ref()?.path()
    }

    /// The compressions and encodings that were undone, outermost first: `gzip`, `zstd`, `UTF-16`.
    pub fn packings(&self) -> &[String] {
        &self.origin.packings
    }

    /// What was lost in reading or unpacking it.
    pub fn warnings(&self) -> &Warnings {
        &self.origin.warnings
    }

    /// What has happened to the file since it was opened. It costs two system calls or so.
    pub fn change(&self) -> Option<Change> {
        let change = self.origin.file.as_ref().and_then(WatchedFile::change);
        let has_faulted = matches!(&self.backing, Backing::Mapped(map) if map.has_faulted());
        match change {
            Some(change) if change.invalidates_reads() && self.is_original => Some(change),
            _ if has_faulted => Some(Change::Unreadable),
            // An unpacked copy stays good.
            Some(change) if change.invalidates_reads() => Some(Change::Replaced),
            change => change,
        }
    }

    /// Fails if the file has changed so that what was read of it may be wrong. Call it after reading.
    pub fn verify(&self) -> Result<()> {
        match self.change().filter(|change| change.invalidates_reads()) {
            Some(change) => Err(Error::Unreadable(format!("{}; try again, or on a copy", change.sentence()))),
            None => Ok(()),
        }
    }

    pub(super) fn map_watched(file: WatchedFile) -> Result<Self> {
        let (backing, stored_bytes) =
            (map(&*file.open().map_err(Error::io("cannot open it"))?, file.length())?, file.length());
        let origin = Origin { file: Some(file), stored_bytes, ..Origin::default() };
        Ok(Self { is_original: true, ..Self::new(backing, origin) })
    }

    pub(super) fn map_copy(copy: &File, origin: Origin) -> Result<Self> {
        let length = copy.metadata().map_err(Error::io("cannot map it"))?.len();
        Ok(Self::new(map(copy, length)?, origin))
    }

    fn new(backing: Backing, origin: Origin) -> Self {
        Self { backing, origin, is_original: false }
    }
}

fn map(file: &File, length: u64) -> Result<Backing> {
    Map::new(file, length)
        .map(Backing::Mapped)
        .map_err(Error::io("cannot map it (try `cat FILE | tracedive -`)"))
}
