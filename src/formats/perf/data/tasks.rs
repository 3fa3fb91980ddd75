//! The names and the maps of the recorded tasks, from their records in order of time.

use rustc_hash::FxHashMap;

use super::header::Header;
use super::maps::{AddressSpaces, Mapping};
use super::record::{MapRecord, Record, TaskRecord};
use super::unpack::Records;
use crate::formats::ScanContext;
use crate::formats::perf::event::Position;
use crate::formats::perf::symbols::{self, Files, Image, Wanted};
use crate::model::Result;

/// The process that the kernel's own maps are filed under.
pub const KERNEL: u32 = u32::MAX;
/// The kernel allows 15 bytes. The rest is for those that report longer names.
const MAX_NAME_BYTES: usize = 64;

#[derive(Default)]
pub struct Tasks {
    /// The last name of each thread.
    pub names: FxHashMap<u32, Box<[u8]>>,
    pub spaces: AddressSpaces,
    pub kernel: Image,
}

impl Tasks {
    /// Adds the files that were mapped to `files`.
    pub fn read(
        mut positions: Vec<Position>,
        records: &Records,
        header: &Header,
        files: &mut Files,
        context: &ScanContext,
    ) -> Result<Self> {
        let mut tasks = Self::default();
        tasks.kernel.build_id = header.build_id(symbols::IMAGE.as_bytes()).into();
        positions.sort_unstable();
        for &Position { time, offset } in &positions {
            context.progress.check()?;
            // Reading a record brings in the pages around it.
            records.source.consumed(4096);
            match Record::at(records.bytes(), offset, header.endian).and_then(|record| record.task()) {
                Some(TaskRecord::Name { pid, tid, name, is_exec }) => {
                    tasks.names.insert(tid, name[..name.len().min(MAX_NAME_BYTES)].into());
                    if is_exec {
                        tasks.spaces.exec(pid, time);
                    }
                }
                Some(TaskRecord::Fork { pid, tid, parent_pid, parent_tid, shares_maps }) => {
                    tasks.names.extend(tasks.names.get(&parent_tid).map(|name| (tid, name.clone())));
                    if pid != parent_pid && shares_maps {
                        tasks.spaces.fork(pid, parent_pid, time);
                    }
                }
                Some(TaskRecord::Map(map)) => tasks.map(&map, time, header, files),
                None => {}
            }
            context.limits.task_records.check(positions.len() + tasks.spaces.copied)?;
        }
        Ok(tasks)
    }

    fn map(&mut self, map: &MapRecord, time: u64, header: &Header, files: &mut Files) {
        let &MapRecord { pid, start, length, file_offset, inode, .. } = map;
        let build_id = if map.build_id.is_empty() { header.build_id(map.path) } else { map.build_id };
        let recorded = String::from_utf8_lossy(map.path);
        let mut path = recorded.trim_end_matches(" (deleted)");
        if let Some(symbol) = path.strip_prefix(symbols::IMAGE) {
            // The address is zero where the recorder was not allowed to know it.
            self.kernel.anchor = (file_offset != 0).then(|| (symbol.into(), file_offset));
            if !build_id.is_empty() {
                self.kernel.build_id = build_id.into();
            }
            path = symbols::IMAGE;
        }
        let bias = match pid {
            KERNEL => start,
            _ if symbols::is_anonymous(path) => 0,
            _ => start.wrapping_sub(file_offset),
        };
        if length > 0 {
            let file = files.add(Wanted { path: path.into(), build_id: build_id.into(), inode, pid });
            self.spaces.map(pid, time, start, start.saturating_add(length), Mapping { file, bias });
        }
    }
}
