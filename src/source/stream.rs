//! Whatever a path names, as one stream of unpacked bytes.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, ErrorKind, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use super::capture::{Capture, StoppableReader};
use super::change::WatchedFile;
use super::mapped::{Origin, Source};
use super::spool::Spool;
use super::unpack::{Bomb, Packing, RatioLimited, Stream, wants_larger_window};
use crate::model::{Error, Result, Warnings, text};

/// A stream that shows no known format within this many bytes is refused without being read on.
/// A systrace page has megabytes of script before its events.
const MAX_HEAD_BYTES: usize = 16 << 20;
const MAX_PACKINGS: usize = 3;
const BUFFER_BYTES: usize = 64 << 10;

/// The unpacked bytes of a file or a pipe, in order. Reading it never fails:
/// a stream that breaks just ends, and [`InputStream::finish`] says why.
pub struct InputStream {
    stream: Stream,
    buffer: Vec<u8>,
    /// How much of `buffer` has been consumed.
    position: usize,
    /// Unpacked bytes taken from `stream`.
    unpacked_bytes: u64,
    end: Option<io::Result<()>>,
    /// Outermost first.
    packings: Vec<Packing>,
    /// `None` for a pipe or a device.
    file: Option<WatchedFile>,
    capture: Arc<Capture>,
}

impl InputStream {
    /// Opens a file, a pipe, a device or, for `-`, standard input, and waits for its first bytes.
    pub fn open(path: &Path, capture: &Arc<Capture>) -> Result<Self> {
        let named = Some(path).filter(|path| *path != Path::new("-"));
        let mut file = named.map_or_else(standard_input, open_without_waiting)?;
        let metadata = file.metadata().map_err(Error::io("cannot read it"))?;
        if metadata.is_dir() {
            return Err(Error::Unreadable("this is a folder; name a trace file in it".into()));
        }
        if file.is_terminal() {
            return Err(Error::Unreadable("this is a terminal; pipe a trace in, or name a file".into()));
        }
        if let Some(save) = capture.save().filter(|save| save.is_symlink() || save.exists()) {
            let taken = save.display();
            return Err(Error::UnsafeOutput(format!("--save does not overwrite {taken}; pick another name")));
        }
        // The files of /proc and tracefs claim to be empty.
        let is_mappable =
            metadata.is_file() && metadata.len() > 0 && file.stream_position().is_ok_and(|at| at == 0);
        let never_blocks = is_mappable || (metadata.is_file() && named.is_some());
        let copy = is_mappable.then(|| file.try_clone()).transpose().map_err(Error::io("cannot open it"))?;
        let mut input = Self {
            stream: Box::new(StoppableReader::new(file, capture, !is_mappable, never_blocks)),
            buffer: Vec::new(),
            position: 0,
            unpacked_bytes: 0,
            end: None,
            packings: Vec::new(),
            file: copy.map(|file| WatchedFile::new(file, named.map(Into::into), metadata)),
            capture: Arc::clone(capture),
        };
        input.add_decoders()?;
        Ok(input)
    }

    pub fn capture(&self) -> &Arc<Capture> {
        &self.capture
    }

    /// Whether it is all there already, packed or not.
    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// Whether [`into_source`](Self::into_source) maps the file itself, and so costs nothing.
    pub fn is_plain_file(&self) -> bool {
        self.file.is_some() && self.packings.is_empty() && self.capture.save().is_none()
    }

    /// The first bytes, which stay unread. Waits for more until `is_enough` accepts them, they reach
    /// their limit, or the stream ends. Fails if it broke before it gave any.
    pub fn head(&mut self, is_enough: impl Fn(&[u8]) -> bool) -> Result<&[u8]> {
        while self.end.is_none() && self.buffer.len() < MAX_HEAD_BYTES && !is_enough(&self.buffer) {
            // Each look may go over all of it, so a long head is looked at less and less often.
            let wanted = self.buffer.len() + self.buffer.len().saturating_sub(BUFFER_BYTES) / 2;
            while self.end.is_none() && self.buffer.len() <= wanted.min(MAX_HEAD_BYTES) {
                self.read_more();
            }
        }
        if let Some(cause) = self.early_end()?.filter(|_| self.buffer.is_empty()) {
            return Err(Error::Unreadable(cause));
        }
        Ok(&self.buffer)
    }

    /// After reading: what was lost, if the stream ended early.
    pub fn finish(self) -> Result<Warnings> {
        let mut warnings = Warnings::default();
        self.early_end()?.into_iter().for_each(|cause| warnings.note(cause));
        Ok(warnings)
    }

    /// Maps the file, or else spools the stream until it ends, is stopped or reaches a limit.
    pub fn into_source(mut self) -> Result<Source> {
        let is_plain_file = self.is_plain_file();
        if let Some(file) = self.file.take_if(|_| is_plain_file) {
            return Source::map_watched(file);
        }
        let capture = Arc::clone(&self.capture);
        let mut spool = Spool::create(&capture)?;
        let cut = spool.fill(&mut self).err().map(|reason| reason.to_string());
        if let Some(reason) = cut.clone().filter(|_| spool.is_empty()) {
            return Err(Error::LimitExceeded(reason));
        }
        let stored_bytes = self.file.as_ref().map_or(capture.arrived(), WatchedFile::length);
        let packings = self.packings.iter().map(Packing::to_string).collect();
        let file = self.file.take();
        let mut warnings = self.finish()?;
        cut.into_iter().for_each(|reason| warnings.note(reason));
        Source::map_copy(
            &*spool.finish()?,
            Origin { file, stored_bytes, packings, warnings, copied_from: None },
        )
    }

    fn add_decoders(&mut self) -> Result<()> {
        loop {
            let head = self.head(|head| head.len() >= Packing::HEAD_BYTES)?;
            let packing = Packing::of(&head[..head.len().min(Packing::HEAD_BYTES)]);
            if self.packings.last() == Some(&Packing::Utf16) {
                return refuse_binary(&self.buffer);
            }
            let Some(packing) = packing else { return refuse_unmarked_utf16(&self.buffer) };
            if self.packings.len() == MAX_PACKINGS {
                return Err(Error::LimitExceeded(format!(
                    "it is packed more than {MAX_PACKINGS} times over"
                )));
            }
            let rest = std::mem::replace(&mut self.stream, Box::new(io::empty()));
            let packed = io::Cursor::new(std::mem::take(&mut self.buffer)).chain(rest);
            let unpacked = packing.decoder(Box::new(packed)).map_err(Error::io("cannot unpack it"))?;
            let capture = Arc::clone(&self.capture);
            self.stream = Box::new(RatioLimited::new(unpacked, move || capture.arrived()));
            (self.unpacked_bytes, self.end) = (0, None);
            self.packings.push(packing);
        }
    }

    fn read_more(&mut self) {
        let kept = self.buffer.len();
        self.buffer.resize(kept + BUFFER_BYTES, 0);
        let result = self.stream.read(&mut self.buffer[kept..]);
        let count = *result.as_ref().unwrap_or(&0);
        self.buffer.truncate(kept + count);
        self.unpacked_bytes += count as u64;
        if count == 0 {
            self.end = Some(result.map(drop));
            // Closing a pipe lets its writer go.
            self.stream = Box::new(io::empty());
        }
    }

    /// Why the stream ended early, if it did. A bomb is an error.
    fn early_end(&self) -> Result<Option<String>> {
        let (arrived, unpacked) = (self.capture.arrived(), text::size(self.unpacked_bytes));
        Ok(Some(match (&self.end, self.packings.first()) {
            (Some(Err(error)), _) if Bomb::caused(error) => return Err(Error::LimitExceeded(error.to_string())),
            (Some(_), _) if self.capture.is_stopped() => {
                format!("reading was stopped after {}", text::size(arrived))
            }
            (Some(Err(error)), Some(packing)) if error.kind() == ErrorKind::UnexpectedEof => {
                format!("the {packing} stream is cut short at byte {arrived}; {unpacked} could be unpacked")
            }
            (Some(Err(error)), _) if wants_larger_window(error) => {
                "it was packed with a zstd window of over 128 MiB; try `zstd -dc --long=31 FILE | tracedive -`".into()
            }
            (Some(Err(error)), Some(packing)) => {
                format!(
                    "the {packing} stream fails before byte {arrived} ({error}); {unpacked} could be unpacked"
                )
            }
            (Some(Err(error)), None) => format!("reading failed at byte {arrived}: {error}"),
            (None | Some(Ok(())), _) => return Ok(None),
        }))
    }
}

impl Read for InputStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for InputStream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.buffer.len() && self.end.is_none() {
            self.buffer.clear();
            self.position = 0;
            self.read_more();
        }
        Ok(&self.buffer[self.position..])
    }

    fn consume(&mut self, count: usize) {
        self.position = (self.position + count).min(self.buffer.len());
    }
}

fn standard_input() -> Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from).map_err(Error::io("cannot read it"))
}

/// A plain `open` of a named pipe would wait for a writer, and could not be stopped.
fn open_without_waiting(path: &Path) -> Result<File> {
    let opened = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path);
    opened.map_err(|cause| match cause.kind() {
        ErrorKind::NotFound if path.to_string_lossy().contains("://") => {
            Error::Unreadable("no such file; to read from a server, try `curl -s URL | tracedive -`".into())
        }
        ErrorKind::NotFound => Error::Unreadable("no such file; check the path".into()),
        ErrorKind::PermissionDenied => {
            Error::Unreadable("permission denied; try as its owner or with sudo".into())
        }
        _ => Error::io("cannot open it")(cause),
    })
}

/// Says how to convert text that begins with ASCII in UTF-16, but has no byte order mark.
fn refuse_unmarked_utf16(head: &[u8]) -> Result<()> {
    let Some(head) = head.first_chunk::<16>() else { return Ok(()) };
    let is_text = |unit: u16| matches!(unit, 9 | 10 | 13 | 0x20..0x7f);
    let order = match head.as_chunks().0 {
        pairs if pairs.iter().all(|&pair| is_text(u16::from_le_bytes(pair))) => "LE",
        pairs if pairs.iter().all(|&pair| is_text(u16::from_be_bytes(pair))) => "BE",
        _ => return Ok(()),
    };
    Err(Error::NotATrace(format!(
        "this is UTF-16 text without a byte order mark; try `iconv -f UTF-16{order} -t UTF-8 FILE | tracedive -`"
    )))
}

/// A redirect that took binary data for text has changed its bytes for good.
fn refuse_binary(decoded: &[u8]) -> Result<()> {
    if !decoded[..decoded.len().min(Packing::HEAD_BYTES)].contains(&0) {
        return Ok(());
    }
    let cause = "this is binary data that was saved as UTF-16 text, which destroys it; \
                 record it again without PowerShell's `>`, as with `curl -o FILE` or `adb pull`";
    Err(Error::NotATrace(cause.into()))
}
