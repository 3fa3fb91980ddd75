//! Writes an output atomically, and never over its input.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::partial::PartialFile;
use crate::model::{Error, Result};

const BUFFER_BYTES: usize = 128 << 10;
/// Higher levels take twice the time, for a file that is only a tenth smaller.
const GZIP_LEVEL: u32 = 3;
/// The input's name is cut to this length, so that a numbered name stays within every file system's limit.
const MAX_STEM_CHARS: usize = 48;

/// What an output holds, which decides whether it is gzipped and may go to a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Gzipped if the name ends in `.gz`.
    Text,
    /// Gzipped if the name ends in `.gz`, and never written to a terminal.
    Binary,
    /// Gzipped whatever the name.
    Gzipped,
}

/// Where the user wants an output.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    /// `-` is standard output.
    Named { path: &'a Path, force: bool },
    /// The first free name like `orders-001.json.gz` in the working folder.
    Numbered { extension: &'a str },
}

/// A destination that has been checked. Nothing is there until it is [`create`](Self::create)d.
pub struct Plan {
    target: Target,
    /// The destination's name in error messages.
    description: String,
    is_gzipped: bool,
    /// The permissions for a file. They let nobody read it who cannot read the input.
    mode: u32,
}

enum Target {
    /// Standard output, a pipe or a device.
    Open(File),
    File(FileName),
}

enum FileName {
    Given { path: PathBuf, replace: bool },
    Numbered { stem: String, extension: String },
}

enum Stream {
    Plain(File),
    Gzipped(Box<GzEncoder<File>>),
}

/// A file or stream being written. Dropped without [`finish`](Self::finish), it leaves no file behind.
pub struct Output {
    stream: BufWriter<Stream>,
    pending_rename: Option<(PartialFile, FileName)>,
    description: String,
    failure: Option<io::Error>,
}

/// Wraps a write error for the writers, which do not know the name of the output.
pub(super) fn write_failed(cause: io::Error) -> Error {
    Error::io("cannot write the output")(cause)
}

fn cannot_write(description: &str, cause: io::Error) -> Error {
    Error::io(format!("cannot write to {description}"))(cause)
}

impl Plan {
    /// Checks that the destination is safe and can be written. `input` is the trace's path, or `-`.
    pub fn new(destination: Destination, content: Content, input: &Path) -> Result<Self> {
        let (target, name) = match destination {
            Destination::Named { path, force } => (target_of(path, force, input)?, path.as_os_str()),
            Destination::Numbered { extension } => {
                let name = FileName::Numbered { stem: stem_of(input), extension: extension.into() };
                (Target::File(name), extension.as_ref())
            }
        };
        let description = match destination {
            Destination::Named { path, .. } if is_standard_stream(path) => "standard output".into(),
            Destination::Named { path, .. } => path.display().to_string(),
            Destination::Numbered { .. } => "the working folder".into(),
        };
        let is_gzipped = content == Content::Gzipped || name.as_encoded_bytes().ends_with(b".gz");
        let mode = match &target {
            Target::Open(file) if file.is_terminal() && (is_gzipped || content != Content::Text) => {
                return Err(Error::UnsafeOutput(
                    "binary output would garble the terminal; use -o FILE or a pipe".into(),
                ));
            }
            Target::Open(_) => 0,
            // Creates a trial file, so that an unwritable folder is reported before the trace is read.
            Target::File(name) => {
                let (_partial, probe) = name.create_beside(0o666)?;
                let probe = probe.metadata().map_err(|cause| cannot_write(&description, cause))?;
                name.replaced().map_or(probe.mode(), |replaced| replaced.mode())
                    & allowed_mode(input, probe.gid())
            }
        };
        Ok(Self { target, description, is_gzipped, mode })
    }

    pub fn create(self) -> Result<Output> {
        let (file, pending_rename) = match self.target {
            Target::Open(file) => (file, None),
            Target::File(name) => {
                let (partial, file) = name.create_beside(self.mode)?;
                if name.replaced().is_some() {
                    // The umask applies only to a new file.
                    let permissions = Permissions::from_mode(self.mode);
                    file.set_permissions(permissions)
                        .map_err(|cause| cannot_write(&self.description, cause))?;
                }
                (file, Some((partial, name)))
            }
        };
        let stream = match self.is_gzipped {
            true => Stream::Gzipped(Box::new(GzEncoder::new(file, Compression::new(GZIP_LEVEL)))),
            false => Stream::Plain(file),
        };
        let stream = BufWriter::with_capacity(BUFFER_BYTES, stream);
        Ok(Output { stream, pending_rename, description: self.description, failure: None })
    }
}

impl FileName {
    /// The metadata of the existing file that the output will replace, if there is one.
    fn replaced(&self) -> Option<Metadata> {
        let FileName::Given { path, .. } = self else { return None };
        fs::metadata(path).ok()
    }

    fn create_beside(&self, mode: u32) -> Result<(PartialFile, File)> {
        let path = match self {
            FileName::Given { path, .. } => path,
            FileName::Numbered { .. } => Path::new(""),
        };
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        // The cause's own text would name the temporary file.
        let failed = |cause: io::Error| {
            Error::io(format!("cannot create a file in {}", folder.display()))(cause.kind().into())
        };
        PartialFile::create(folder, mode).map_err(failed)
    }

    fn rename(self, partial: &PartialFile) -> Result<PathBuf> {
        let mut number = 0u64;
        loop {
            number += 1;
            let (path, replace) = match &self {
                FileName::Given { path, replace } => (path.clone(), *replace),
                FileName::Numbered { stem, extension } => {
                    (format!("{stem}-{number:03}.{extension}").into(), false)
                }
            };
            match partial.rename(&path, replace) {
                Ok(()) => return Ok(path),
                Err(error)
                    if error.kind() == io::ErrorKind::AlreadyExists
                        && matches!(self, FileName::Numbered { .. }) => {}
                Err(error) => return Err(Error::io(format!("cannot create {}", path.display()))(error)),
            }
        }
    }
}

impl Output {
    /// Why a write failed, if one did, with the output's name.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.failure.take().map(|cause| cannot_write(&self.description, cause))
    }

    /// Flushes the output and gives a file its final name, which it returns. A stream gives `None`.
    pub fn finish(self) -> Result<Option<PathBuf>> {
        let failed = |cause| cannot_write(&self.description, cause);
        let file = match self.stream.into_inner().map_err(|error| failed(error.into_error()))? {
            Stream::Plain(file) => file,
            Stream::Gzipped(encoder) => encoder.finish().map_err(failed)?,
        };
        let Some((partial, name)) = self.pending_rename else { return Ok(None) };
        // Some file systems report a full disk only now.
        file.sync_data().map_err(failed)?;
        name.rename(&partial).map(Some)
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes).inspect_err(|cause| {
            self.failure = Some(io::Error::new(cause.kind(), cause.to_string()));
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Stream::Plain(file) => file.write(bytes),
            Stream::Gzipped(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Stream::Plain(file) => file.flush(),
            Stream::Gzipped(encoder) => encoder.flush(),
        }
    }
}

fn target_of(path: &Path, force: bool, input: &Path) -> Result<Target> {
    let refuse = |why: &str| Err(Error::UnsafeOutput(format!("the output `{}` {why}", path.display())));
    let is_input = |output: &Metadata| {
        let input = metadata(input, io::stdin().as_fd());
        output.is_file()
            && input.is_ok_and(|input| (output.dev(), output.ino()) == (input.dev(), input.ino()))
    };
    let target = match metadata(path, io::stdout().as_fd()) {
        Ok(output) if is_input(&output) => return refuse("is the input itself; choose another name"),
        Ok(output) if output.is_dir() => return refuse("is a folder; name a file in it"),
        _ if path.extension().is_some_and(|ending| ending == "zst") => {
            return refuse("would not be zstd; end it in .gz, or pipe `-o -` through zstd");
        }
        _ if is_standard_stream(path) || path == Path::new("/dev/stdout") => {
            io::stdout().as_fd().try_clone_to_owned().map(|stdout| Target::Open(stdout.into()))
        }
        Ok(output) if !output.is_file() => File::options().write(true).open(path).map(Target::Open),
        _ if !force && path.symlink_metadata().is_ok() => return refuse("exists; use --force to replace it"),
        // A symbolic link is kept, and its target is replaced.
        Ok(_) if path.is_symlink() => {
            path.canonicalize().map(|path| Target::File(FileName::Given { path, replace: force }))
        }
        _ => Ok(Target::File(FileName::Given { path: path.into(), replace: force })),
    };
    target.map_err(|cause| cannot_write(&path.to_string_lossy(), cause))
}

/// The permissions that a file of `group` may have, if nobody is to read it who cannot read `input`. If the
/// input is a pipe, only the owner has any.
fn allowed_mode(input: &Path, group: u32) -> u32 {
    const OWNER: u32 = 0o700;
    let Some(input) = metadata(input, io::stdin().as_fd()).ok().filter(Metadata::is_file) else {
        return OWNER;
    };
    let (by_group, by_others) = (input.mode() & 0o040 != 0, input.mode() & 0o004 != 0);
    match (by_group, by_others) {
        (true, true) => 0o777,
        (true, false) if input.gid() == group => OWNER | 0o070,
        _ => OWNER,
    }
}

fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

fn metadata(path: &Path, standard: BorrowedFd) -> io::Result<Metadata> {
    if is_standard_stream(path) {
        File::from(standard.try_clone_to_owned()?).metadata()
    } else {
        fs::metadata(path)
    }
}

/// The input's name without its extensions, with `_` for each character that a shell might need quoted.
fn stem_of(input: &Path) -> String {
    let name = input.file_name().filter(|_| input.is_file()).unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem).trim_start_matches(['-', '.']);
    let plain = |character: char| character.is_alphanumeric() || "-.".contains(character);
    let stem: String =
        stem.chars().take(MAX_STEM_CHARS).map(|one| if plain(one) { one } else { '_' }).collect();
    if stem.is_empty() { "trace".into() } else { stem }
}
