//! Makes stacks out of call chains, and remembers them, since most chains come again.

use rustc_hash::FxHashMap;

use super::waits;
use crate::formats::kernel::event::MAX_FRAMES;
use crate::formats::native;
use crate::model::{Frame, FrameRole, Kind, Label, StackId, Symbols};

/// Follows the file of a frame that was inlined into the next one.
pub const INLINED: &str = " (inlined)";
const UNKNOWN: &str = "[unknown]";
/// About what a map's entry and its allocation take, apart from the key's bytes.
const ENTRY_BYTES: usize = 64;

/// How the names of the kernel's functions start that are on the stack of an interrupt.
const INTERRUPT_ENTRIES: [&str; 9] = [
    "asm_sysvec_",
    "asm_common_interrupt",
    "apic_timer_interrupt",
    "hrtimer_interrupt",
    "handle_irq_event",
    "handle_softirqs",
    "__do_softirq",
    "el0_interrupt",
    "el1_interrupt",
];

/// What is known of the code at an address. A text is empty where nothing is.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub function: &'a str,
    /// The path of the program or the library.
    pub library: &'a str,
    pub offset: u64,
    /// A file and a line.
    pub source: Option<(&'a str, u32)>,
}

pub fn frame(symbols: &Symbols, code: Code) -> Frame {
    let Code { function, library, offset, source } = code;
    let name = match (function, library) {
        ("", "") => return unknown_frame(symbols),
        ("", _) => symbols.label(&native::file_offset_name(library, offset)),
        _ => symbols.label(function),
    };
    let role = native::frame_role(function, library, source.map_or("", |(file, _)| file));
    let (file, line) = source.unwrap_or((library, 0));
    Frame { function: name, file: symbols.label(file), line, role }
}

/// Stands for an address outside all maps. It is never the culprit of anything.
pub fn unknown_frame(symbols: &Symbols) -> Frame {
    Frame { function: symbols.label(UNKNOWN), role: FrameRole::Runtime, ..Frame::default() }
}

/// Code without frame pointers ends a chain in junk, which would make every stack a different one.
pub fn stack(symbols: &Symbols, frames: &mut Vec<Frame>) -> StackId {
    let unknown = unknown_frame(symbols);
    frames.dedup_by(|outer, inner| *outer == unknown && *inner == unknown);
    if frames.len() > 1 {
        frames.pop_if(|outermost| *outermost == unknown);
    }
    symbols.stack(&frames[..frames.len().min(MAX_FRAMES)])
}

/// Results by the bytes that they were made from.
#[derive(Default)]
pub struct Memo<T> {
    known: FxHashMap<Box<[u8]>, T>,
    bytes: usize,
}

impl<T: Copy> Memo<T> {
    #[inline]
    pub fn get_or_make(&mut self, key: &[u8], make: impl FnOnce() -> T) -> T {
        if let Some(&known) = self.known.get(key) {
            return known;
        }
        let made = make();
        self.known.insert(key.into(), made);
        self.bytes += key.len() + ENTRY_BYTES;
        made
    }

    fn limit_to(&mut self, bytes: usize) {
        if self.bytes > bytes {
            self.known.clear();
            self.bytes = 0;
        }
    }
}

/// What a stack says of its thread.
#[derive(Clone, Copy, Default)]
pub struct StackMeaning {
    /// What it is about to wait for.
    pub wait: Option<(Kind, Label)>,
    pub in_interrupt: bool,
}

/// One worker's results, which outlast a slice.
#[derive(Default)]
pub struct StackCache {
    pub stacks: Memo<StackId>,
    pub frames: Memo<Frame>,
    /// Room to put a key together in.
    pub key: Vec<u8>,
    meanings: FxHashMap<StackId, StackMeaning>,
}

impl StackCache {
    /// Forgets what has grown past its share of `bytes`.
    pub fn limit_to(&mut self, bytes: usize) {
        self.stacks.limit_to(bytes / 2);
        self.frames.limit_to(bytes / 4);
        if self.meanings.len() * ENTRY_BYTES > bytes / 4 {
            self.meanings.clear();
        }
    }

    pub fn meaning(&mut self, stack: StackId, symbols: &Symbols) -> StackMeaning {
        *self.meanings.entry(stack).or_insert_with(|| {
            let names: Vec<_> =
                symbols.frames(stack).iter().map(|frame| symbols.text(frame.function)).collect();
            let wait = waits::wait_in(names.iter().map(|name| &**name));
            StackMeaning {
                wait: wait.map(|wait| (wait.kind, symbols.wait_label(wait.label, wait.reason))),
                in_interrupt: names
                    .iter()
                    .any(|name| INTERRUPT_ENTRIES.iter().any(|it| name.starts_with(it))),
            }
        })
    }
}
