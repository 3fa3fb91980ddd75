//! Where to look for the file that a recording names, and which of those found to believe.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::elf::{Candidate, Elf};
use super::jit::JitMap;
use crate::formats::native::base_name;

/// A file as a process mapped it.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub path: String,
    /// Empty if the recording has none.
    pub build_id: Vec<u8>,
    pub inode: Option<u64>,
    /// One process that mapped it.
    pub pid: u32,
}

/// Why a file gives no symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    NotFound,
    OtherBuild,
}

pub struct Search {
    /// The folder of the recording.
    pub beside: PathBuf,
    /// Whether it was made on this machine.
    pub is_local: bool,
    pub max_dwarf_bytes: usize,
}

impl Search {
    pub fn elf(&self, wanted: &Wanted) -> Result<Elf, Missing> {
        let (mut missing, mut found) = (Missing::NotFound, None::<Candidate>);
        for candidate in self.places(wanted).iter().filter_map(|path| Candidate::open(path)) {
            let build_id = found.as_ref().map_or(&wanted.build_id, |first| &first.build_id);
            if !build_id.is_empty() && !candidate.has_build_id(build_id) {
                missing = Missing::OtherBuild;
            } else if candidate.is_unstripped {
                return Ok(self.read(candidate, found));
            } else {
                found.get_or_insert(candidate);
            }
        }
        let build_id = found.as_ref().map_or(&wanted.build_id, |stripped| &stripped.build_id);
        match debug_files(build_id)
            .filter_map(|path| Candidate::open(&path))
            .find(|it| it.has_build_id(build_id))
        {
            Some(debug_file) => Ok(self.read(debug_file, found)),
            None => Ok(self.read(found.ok_or(missing)?, None)),
        }
    }

    pub fn jit_map(&self, pid: u32) -> Option<JitMap> {
        let name = format!("perf-{pid}.map");
        let local = || JitMap::open(&Path::new("/tmp").join(&name)).filter(|_| self.is_local);
        JitMap::open(&self.beside.join(&name)).or_else(local)
    }

    fn read(&self, with_symbols: Candidate, stripped: Option<Candidate>) -> Elf {
        let segments = stripped.map_or_else(|| with_symbols.segments.clone(), |it| it.segments);
        Elf::read(with_symbols, segments, self.max_dwarf_bytes)
    }

    /// Without a build id to check, another machine's path is believed only if it has the same inode.
    fn places(&self, wanted: &Wanted) -> Vec<PathBuf> {
        let Wanted { path, build_id, inode, pid } = wanted;
        let has_inode = |path: &PathBuf| path.metadata().is_ok_and(|file| Some(file.ino()) == *inode);
        let recorded = [format!("/proc/{pid}/root{path}"), path.clone()].map(PathBuf::from);
        let mut places: Vec<_> = recorded.into_iter().filter(|_| path.starts_with('/')).collect();
        places.retain(|path| !build_id.is_empty() || self.is_local || has_inode(path));
        places.extend(
            build_id_cache(build_id).map(|folder| folder.join(if path == "[vdso]" { "vdso" } else { "elf" })),
        );
        places.push(self.beside.join(base_name(path)));
        places
    }
}

/// The folder in which `perf record` keeps a copy of a file.
pub fn build_id_cache(build_id: &[u8]) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".debug/.build-id").join(build_id_path(build_id)?))
}

fn debug_files(build_id: &[u8]) -> impl Iterator<Item = PathBuf> + use<> {
    let installed =
        build_id_path(build_id).map(|path| format!("/usr/lib/debug/.build-id/{path}.debug").into());
    installed.into_iter().chain(build_id_cache(build_id).map(|folder| folder.join("debug")))
}

/// `ab/cdef01`
fn build_id_path(build_id: &[u8]) -> Option<String> {
    let (first, rest) = build_id.split_first()?;
    Some(rest.iter().fold(format!("{first:02x}/"), |path, byte| format!("{path}{byte:02x}")))
}
