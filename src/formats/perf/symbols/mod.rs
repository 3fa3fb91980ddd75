//! Names for the addresses of perf.data, which holds none.
//!
//! [`Files`] lists what the recorded processes mapped, and reads each file when a sample first falls
//! in it. [`search`] finds the file, [`elf`] and [`lines`] read a program's symbols and DWARF, [`jit`]
//! reads a runtime's list of compiled code, and [`kernel`] picks a kallsyms list.
//!
//! The paths come from the recording, so only regular files are opened, and nothing is run.

mod elf;
mod jit;
mod kernel;
mod lines;
mod search;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub use kernel::{IMAGE, Image, Kallsyms, Kernel};
pub use search::{Search, Wanted};

use self::elf::Elf;
use self::jit::JitMap;
use self::search::Missing;
use super::stacks::{self, Code};
use crate::formats::native::{self, base_name};
use crate::model::{Frame, FrameRole, Symbols};

/// Each stays mapped. Any more give no symbols.
const MAX_OPEN_FILES: usize = 768;
const FILES_IN_WARNING: usize = 4;

/// How the paths start that stand for memory with no file behind it, where a JIT compiler puts code.
const ANONYMOUS: [&str; 8] =
    ["//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:", "[heap", "[stack", "[anon"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(pub u32);

enum Table {
    Elf(Box<Elf>),
    Jit(Box<JitMap>),
    Missing(Missing),
    TooMany,
}

struct File {
    wanted: Wanted,
    is_anonymous: bool,
    table: OnceLock<Table>,
    /// Whether a frame in it has had to go without a name.
    has_unnamed: AtomicBool,
}

pub struct Files {
    symbols: Arc<Symbols>,
    search: Search,
    pub kernel: Kernel,
    files: Vec<File>,
    /// By path and build id.
    ids: FxHashMap<(String, Vec<u8>), FileId>,
    open: AtomicUsize,
    kernel_has_unnamed: AtomicBool,
}

pub fn is_anonymous(path: &str) -> bool {
    ANONYMOUS.iter().any(|prefix| path.starts_with(prefix))
}

impl Files {
    pub fn new(symbols: Arc<Symbols>, search: Search) -> Self {
        let (kernel, files, ids, open, kernel_has_unnamed) = Default::default();
        Self { symbols, search, kernel, files, ids, open, kernel_has_unnamed }
    }

    /// All the anonymous memory of a process is one file, whose offsets are its addresses.
    pub fn add(&mut self, mut wanted: Wanted) -> FileId {
        let is_anonymous = is_anonymous(&wanted.path);
        if is_anonymous {
            wanted.path = format!("perf-{}.map", wanted.pid);
        }
        *self.ids.entry((wanted.path.clone(), wanted.build_id.clone())).or_insert_with(|| {
            self.files.push(File { wanted, is_anonymous, table: OnceLock::new(), has_unnamed: false.into() });
            FileId(self.files.len() as u32 - 1)
        })
    }

    pub fn user_frame(&self, FileId(id): FileId, offset: u64) -> Frame {
        let file = &self.files[id as usize];
        let (function, line) = match file.table.get_or_init(|| self.read(file)) {
            Table::Elf(elf) => (elf.function(offset), elf.line(offset)),
            Table::Jit(map) => (map.function(offset), None),
            Table::Missing(_) | Table::TooMany => (None, None),
        };
        file.has_unnamed.fetch_or(function.is_none(), Relaxed);
        let function = function.as_deref().map(native::demangle).unwrap_or_default();
        let source = line.as_ref().map(|(path, line)| (path.as_str(), *line));
        stacks::frame(&self.symbols, Code { function: &function, library: &file.wanted.path, offset, source })
    }

    /// `module` is the file that is mapped at the address, with the offset in it, if any is.
    pub fn kernel_frame(&self, address: u64, module: Option<(FileId, u64)>) -> Frame {
        let (library, offset) = match module {
            Some((FileId(id), offset)) => (self.files[id as usize].wanted.path.as_str(), offset),
            None => ("[kernel]", address),
        };
        self.kernel_has_unnamed.fetch_or(!self.kernel.is_known(), Relaxed);
        let function = self.kernel.function(address, library == IMAGE).unwrap_or_default();
        let frame = stacks::frame(&self.symbols, Code { function, library, offset, source: None });
        Frame { role: FrameRole::Runtime, ..frame }
    }

    /// One sentence about all the files that frames have fallen in and that gave no symbols.
    pub fn warning(&self) -> Option<String> {
        let lacking: BTreeSet<String> = self.files.iter().filter_map(File::complaint).collect();
        let mut names: Vec<_> = lacking.iter().take(FILES_IN_WARNING).cloned().collect();
        let mut advice = Vec::new();
        if lacking.len() > names.len() {
            names.push(format!("{} more files", lacking.len() - names.len()));
        }
        if !lacking.is_empty() {
            advice.push(format!("put the files, unstripped, in {}", self.search.beside.display()));
        }
        if self.kernel_has_unnamed.load(Relaxed) {
            names.push("the kernel".into());
            advice.push("give --symbols a copy of that machine's /proc/kallsyms, made as root".into());
        }
        let (names, advice) = (names.join(", "), advice.join(", and "));
        (!names.is_empty())
            .then(|| format!("frames show as file+0xoffset, for want of symbols for {names}; {advice}"))
    }

    fn read(&self, file: &File) -> Table {
        if self.open.load(Relaxed) >= MAX_OPEN_FILES {
            return Table::TooMany;
        }
        let table = match file.is_anonymous {
            true => self
                .search
                .jit_map(file.wanted.pid)
                .map(|map| Table::Jit(map.into()))
                .ok_or(Missing::NotFound),
            false => self.search.elf(&file.wanted).map(|elf| Table::Elf(elf.into())),
        };
        self.open.fetch_add(table.is_ok().into(), Relaxed);
        table.unwrap_or_else(Table::Missing)
    }
}

impl File {
    /// A system's libraries are stripped as a rule, and the kernel's `[vdso]` is no file to be had.
    fn complaint(&self) -> Option<String> {
        let path = &self.wanted.path;
        let cause =
            match self.table.get().filter(|_| self.has_unnamed.load(Relaxed) && !path.starts_with('['))? {
                Table::Missing(Missing::NotFound) => "not found",
                Table::Missing(Missing::OtherBuild) => "another build",
                Table::TooMany => "too many files",
                Table::Elf(elf)
                    if !elf.is_unstripped && native::frame_role("", path, "") == FrameRole::Own =>
                {
                    "stripped"
                }
                Table::Elf(_) | Table::Jit(_) => return None,
            };
        Some(format!("{} ({cause})", base_name(path)))
    }
}
