//! A profile as folded stacks, for flame-graph tools: `outer;inner weight` on each line.

use std::io::Write;

use super::write_failed;
use crate::analysis::call_tree::ROOT;
use crate::analysis::profile::Profile;
use crate::model::{Result, Symbols, text};

/// Of a numbered name.
pub const EXTENSION: &str = "folded";

pub fn write(profile: Profile, symbols: &Symbols, out: &mut dyn Write) -> Result<()> {
    // The path to the latest node, and for each node on it how much of the line is its own path.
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

/// The format has no way to escape its separator.
fn frame_name(function: &str) -> String {
    if function.is_empty() { "[unknown]".into() } else { text::printable(function).replace(';', ":") }
}
