//! Turns the frames that perf has printed into a stack.

use super::line::{FrameLine, source_line};
use crate::formats::perf::stacks::{self, Code, INLINED, Memo, StackCache};
use crate::model::{Frame, FrameRole, StackId, Symbols};

/// `text` is the lines under an event's, or else the one frame that ends its line.
#[inline]
pub fn stack(text: &[u8], symbols: &Symbols, cache: &mut StackCache) -> StackId {
    let StackCache { stacks, frames, .. } = cache;
    stacks.get_or_make(text, || parse(text, symbols, frames))
}

/// perf prints inlined calls before the function that holds them, so this goes from the last line up.
fn parse(text: &[u8], symbols: &Symbols, known: &mut Memo<Frame>) -> StackId {
    let (mut frames, mut caller, mut end) = (Vec::new(), None::<FrameLine>, text.len());
    while end > 0 {
        let start = memchr::memmem::rfind(&text[..end], b"\n\t").map_or(0, |newline| newline + 1);
        let lines = &text[start..end];
        end = start;
        let (first, second) = lines.split_at(memchr::memchr(b'\n', lines).unwrap_or(lines.len()));
        let Some(line) = FrameLine::parse(first) else { continue };
        if line.file != b"inlined" {
            caller = Some(line);
            frames.push(known.get_or_make(lines, || frame(line, source_line(second), symbols)));
            continue;
        }
        // perf also calls a function inlined when only its name in the DWARF differs from its symbol.
        let holder = caller.filter(|caller| caller.address == line.address);
        let mut frame =
            frame(FrameLine { file: holder.map_or(b"", |it| it.file), ..line }, source_line(second), symbols);
        if holder.is_some() {
            frame.file = symbols.label(&format!("{}{INLINED}", symbols.text(frame.file)));
        }
        caller = holder.or(Some(FrameLine { file: b"", ..line }));
        frames.push(frame);
    }
    frames.reverse();
    stacks::stack(symbols, &mut frames)
}

fn frame(line: FrameLine, source: Option<(&[u8], u32)>, symbols: &Symbols) -> Frame {
    let [function, library] = [line.function, line.file].map(String::from_utf8_lossy);
    let source = source.map(|(file, line)| (String::from_utf8_lossy(file), line));
    let source = source.as_ref().map(|(file, line)| (&**file, *line));
    let frame =
        stacks::frame(symbols, Code { function: &function, library: &library, offset: line.address, source });
    // The kernel has the upper half of all addresses, whatever its modules are called.
    if line.address >> 63 == 1 { Frame { role: FrameRole::Runtime, ..frame } } else { frame }
}
