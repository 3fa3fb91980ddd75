//! A profile as folded stacks, for flame-graph tools: `outer;inner weight` on each line.

use std::io::Write;

use super::output::write_failed;
use crate::analysis::call_tree::ROOT;
use crate::analysis::profile::Profile;
use crate::model::{Result, Symbols, text};

/// The extension of the file, when the user gives it no name.
pub const EXTENSION: &str = "folded";

/// Writes one line for each stack that has any weight.
pub fn write(profile: Profile, symbols: &Symbols, out: &mut dyn Write) -> Result<()> {
    // `line` holds the frames from the root to the latest node. `path` holds each of those nodes, with the
    // length of `line` up to it.
    let (mut line, mut path) = (String::new(), vec![(ROOT, 0)]);
    for (number, node) in (0..).zip(profile.by_function().nodes).skip(1) {
        while path.pop_if(|(caller, _)| *caller != node.parent).is_some() {}
        line.truncate(path.last().map_or(0, |&(_, length)| length));
        line += &frame_name(&symbols.text(node.frame.function));
        if node.weight > 0 {
            writeln!(out, "{line} {}", node.weight).map_err(write_failed)?;
        }
        line.push(';');
        path.push((number, line.len()));
    }
    Ok(())
}

/// The format cannot escape anything. A semicolon would split the frame, and flamegraph.pl takes a
/// line that ends in two numbers for a comparison, so `step 2` is written as `step_2`.
fn frame_name(function: &str) -> String {
    let name = text::printable(function).replace(';', ":");
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    match name.trim_end().rsplit_once(char::is_whitespace) {
        Some((start, last)) if is_number(last) => format!("{start}_{last}"),
        _ if name.is_empty() => "[unknown]".into(),
        _ => name,
    }
}
