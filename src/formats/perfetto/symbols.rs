//! One worker's way from the file's names and stacks to their handles.

use rustc_hash::FxHashMap;

use super::index::Index;
use super::interned::{self, TableId, entry};
use crate::formats::kernel::event::MAX_FRAMES;
use crate::formats::native;
use crate::formats::protobuf::{Field, pick, repeated};
use crate::model::{Frame, FrameRole, Label, LabelCache, StackId};

/// Of a mapped file's path.
const MAX_PATH_PARTS: usize = 64;
const MAX_PATH_BYTES: usize = 4 << 10;

pub struct Resolver<'a> {
    index: &'a Index,
    pub labels: LabelCache<'a>,
    /// By table and by [`interned::key`]. `None` if the table has no such entry.
    names: FxHashMap<(TableId, u64), Option<Label>>,
    frames: FxHashMap<(TableId, u64), Frame>,
    stacks: FxHashMap<(TableId, u64), Option<StackId>>,
}

impl<'a> Resolver<'a> {
    pub fn new(index: &'a Index) -> Self {
        let (names, frames, stacks) = Default::default();
        Self { index, labels: LabelCache::new(&index.symbols), names, frames, stacks }
    }

    /// The text of an interned entry.
    #[inline]
    pub fn name(&mut self, table: TableId, kind: u32, id: u64) -> Option<Label> {
        let resolve = || self.index.text(table, kind, id).map(|text| self.labels.label(text));
        *self.names.entry((table, interned::key(kind, id))).or_insert_with(resolve)
    }

    /// A stack that is given by its id, or else in full.
    pub fn stack(&mut self, table: TableId, id: Field, inline: Field) -> Option<StackId> {
        if id.is_present() {
            self.interned_stack(table, id.value)
        } else {
            inline.is_present().then(|| self.inline_stack(inline.bytes))
        }
    }

    pub fn interned_stack(&mut self, table: TableId, id: u64) -> Option<StackId> {
        if let Some(&known) = self.stacks.get(&(table, id)) {
            return known;
        }
        let index = self.index;
        let stack = index.entry(table, entry::STACK, id).map(|stack| {
            let ids: Vec<u64> = repeated(stack, 2).flat_map(Field::varints).collect();
            let frames: Vec<Frame> =
                ids.iter().rev().take(MAX_FRAMES).map(|&id| self.frame(table, id)).collect();
            index.symbols.stack(&frames)
        });
        self.stacks.insert((table, id), stack);
        stack
    }

    fn inline_stack(&mut self, message: &[u8]) -> StackId {
        let outermost_first: Vec<&[u8]> = repeated(message, 1).map(|frame| frame.bytes).collect();
        let frame = |frame: &&[u8]| {
            let [function, file, line] = pick(frame, [1, 2, 3]);
            let [function, file] = [function, file].map(|text| self.labels.label(text.bytes));
            Frame { function, file, line: line.value as u32, ..Frame::default() }
        };
        let frames: Vec<Frame> = outermost_first.iter().rev().take(MAX_FRAMES).map(frame).collect();
        self.index.symbols.stack(&frames)
    }

    fn frame(&mut self, table: TableId, id: u64) -> Frame {
        let index = self.index;
        *self.frames.entry((table, id)).or_insert_with(|| read_frame(index, table, id))
    }
}

/// A function without a name is shown as its file and its offset there.
fn read_frame(index: &Index, table: TableId, id: u64) -> Frame {
    let message = index.entry(table, entry::FRAME, id).unwrap_or_default();
    let [name, mapping, offset, source, line] = pick(message, [2, 3, 4, 5, 6]);
    let text = |kind, id: Field| {
        id.optional().and_then(|id| index.text(table, kind, id)).filter(|text| !text.is_empty())
    };
    let path = mapping.optional().map_or_else(String::new, |id| mapped_path(index, table, id));
    let (name, file_name) = (text(entry::FUNCTION_NAME, name), native::base_name(&path));
    let function = match name {
        Some(name) => native::demangle(&String::from_utf8_lossy(name)).into_owned(),
        None if file_name.is_empty() => format!("{:#x}", offset.value),
        None => native::file_offset_name(&path, offset.value),
    };
    let source = text(entry::SOURCE_PATH, source).map(String::from_utf8_lossy);
    // An unwinder that goes astray ends up in the heap or the stack, which is nobody's code.
    let is_astray = name.is_none() && (file_name.is_empty() || path.starts_with("/["));
    let role = if is_astray {
        FrameRole::Runtime
    } else {
        role(&function, &path, source.as_deref().unwrap_or_default())
    };
    let [function, file] =
        [&function, source.as_deref().unwrap_or(&path)].map(|text| index.symbols.label(text));
    Frame { function, file, line: line.value as u32, role }
}

fn mapped_path(index: &Index, table: TableId, mapping: u64) -> String {
    let ids =
        repeated(index.entry(table, entry::MAPPING, mapping).unwrap_or_default(), 7).flat_map(Field::varints);
    let parts = ids.take(MAX_PATH_PARTS).filter_map(|id| index.text(table, entry::PATH_PART, id));
    let parts = parts.map(|part| String::from_utf8_lossy(&part[..part.len().min(MAX_PATH_BYTES)]));
    parts.fold(String::new(), |path, part| format!("{path}/{}", part.trim_start_matches('/')))
}

fn role(function: &str, path: &str, source: &str) -> FrameRole {
    /// Where Android keeps its own libraries and its framework.
    const PLATFORM: [&str; 4] = ["/system/lib", "/system/framework/", "/system/bin/app_process", "/apex/"];
    /// Code that was compiled while it ran has no file to tell by.
    const PLATFORM_PACKAGES: [&str; 4] = ["android.", "com.android.internal.", "dalvik.", "libcore."];
    let starts = |text: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    match path {
        "/kernel" => FrameRole::Runtime,
        // The recorder's own frame, which says why unwinding stopped.
        "/ERROR" => FrameRole::Tracer,
        _ if starts(path, &PLATFORM) || starts(function, &PLATFORM_PACKAGES) => FrameRole::StandardLibrary,
        _ => native::frame_role(function, path, source),
    }
}
