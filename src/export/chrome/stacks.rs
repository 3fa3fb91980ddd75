//! The `stackFrames` tree that events point into with `sf`.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use crate::model::{FastMap, Frame, StackId, Symbols, Value};
use crate::report::json;

/// The frames of all exported stacks, as a tree. Nodes are numbered from 1 in order of first use.
#[derive(Default)]
pub struct FrameTree {
    /// Each stack's innermost frame. The outer `None` means not added yet, and the inner one an empty stack.
    leaves: FastMap<u64, Option<Option<u32>>>,
    numbers: FxHashMap<(Option<u32>, Frame), u32>,
    nodes: Vec<(Option<u32>, Frame)>,
}

impl FrameTree {
    /// Adds a stack, and returns the number of its innermost frame, or `None` if it is empty.
    pub fn leaf(&mut self, stack: StackId, symbols: &Symbols) -> Option<u32> {
        let Self { leaves, numbers, nodes } = self;
        *leaves.entry(stack.0.into()).get_or_insert_with(|| {
            symbols.frames(stack).iter().rev().fold(None, |parent, &frame| {
                Some(*numbers.entry((parent, frame)).or_insert_with(|| {
                    nodes.push((parent, frame));
                    nodes.len() as u32
                }))
            })
        })
    }

    /// Writes the members of the object, one a line.
    pub fn write(&self, symbols: &Symbols, out: &mut dyn Write) -> io::Result<()> {
        let mut line = Vec::new();
        for (number, (parent, frame)) in (1..).zip(&self.nodes) {
            let function = symbols.text(frame.function);
            let mut fields = vec![
                ("name".into(), Value::Text((*function).into())),
                ("category".into(), Value::Text(symbols.file_and_line(*frame).into())),
            ];
            fields.extend(parent.map(|parent| ("parent".into(), Value::Text(parent.to_string().into()))));
            line.clear();
            write!(line, "{}\n\"{number}\":", if number == 1 { "" } else { "," })?;
            json::object(&mut line, &fields);
            out.write_all(&line)?;
        }
        Ok(())
    }
}
