//! Matches the kernel stacks in a text with their events.
//!
//! A stack belongs to the event before it on its CPU, and lines of other CPUs may lie between. One
//! pass ahead of the replay spares each event a search through those.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::file::TextFile;
use super::line::{self, Line, NonEvent};
use crate::formats::kernel::event::MAX_FRAMES;
use crate::formats::kernel::text::Body;
use crate::formats::kernel::tracks::frame_role;
use crate::model::{Frame, LabelCache, StackId};

/// How far after its event a stack may begin, and how long it may be.
const MAX_STACK_BYTES: usize = 256 << 10;

/// The stacks of the events in `slice`, by the offsets of those events.
pub fn find(file: &TextFile, slice: Range<usize>, labels: &mut LabelCache) -> FxHashMap<usize, StackId> {
    let text = file.source.bytes();
    let lines = |from: usize, until: usize| {
        let lines = line::split(text, from..text.len());
        let near = lines.take_while(move |(offset, _)| *offset < until + MAX_STACK_BYTES);
        near.map(|(offset, raw)| (offset, Line::parse(line::clean(raw))))
    };
    let (mut stacks, mut latest) = (FxHashMap::default(), vec![None; file.cpus.len()]);
    for (offset, line) in lines(slice.start, slice.end) {
        let (cpu, body) = match line {
            Line::Event(columns, body) => (columns.cpu, Body::split(body)),
            Line::Other(NonEvent::Lost { cpu, .. }) => (cpu, None),
            _ => continue,
        };
        let Some(buffer) = file.buffer_of(cpu) else { continue };
        let is_stack = body.is_some_and(|body| body.stem == b"kernel_stack");
        let may_own = body.is_some() && !is_stack && offset < slice.end;
        let owner = std::mem::replace(&mut latest[buffer], may_own.then_some(offset));
        if let Some(owner) = owner.filter(|owner| is_stack && offset - owner < MAX_STACK_BYTES) {
            let below =
                lines(offset, offset).skip(1).filter(|(_, line)| *line != Line::Other(NonEvent::Ignored));
            let frames = below.take(MAX_FRAMES).map_while(|(_, line)| match line {
                Line::Other(NonEvent::Frame(function)) => Some(Frame {
                    function: labels.label(function),
                    role: frame_role(function),
                    ..Frame::default()
                }),
                _ => None,
            });
            stacks.insert(owner, file.tracks.symbols.stack(&frames.collect::<SmallVec<[Frame; 32]>>()));
        }
    }
    stacks
}
