//! A profile as folded stacks, for flame-graph tools: `outer;inner weight` on each line.

use std::io::Write;

use rustc_hash::FxHashMap;

use super::write_failed;
use crate::analysis::profile::Profile;
use crate::model::{Label, Result, Symbols, text};

/// Of a numbered name.
pub const EXTENSION: &str = "folded";

/// A call path by function alone.
struct Path {
    caller: usize,
    function: Label,
    weight: i64,
}

pub fn write(profile: &Profile, symbols: &Symbols, out: &mut dyn Write) -> Result<()> {
    let paths = without_lines(profile);
    let mut names = FxHashMap::default();
    let (mut functions, mut line) = (Vec::new(), String::new());
    for (mut at, path) in paths.iter().enumerate().filter(|(_, path)| path.weight > 0) {
        while at != 0 {
            functions.push(paths[at].function);
            at = paths[at].caller;
        }
        line.clear();
        while let Some(function) = functions.pop() {
            line += names.entry(function).or_insert_with(|| frame_name(&symbols.text(function))).as_str();
            line.push(if functions.is_empty() { ' ' } else { ';' });
        }
        writeln!(out, "{line}{}", path.weight).map_err(write_failed)?;
    }
    Ok(())
}

/// Joins the stacks that differ only in their lines. The first path is the root.
fn without_lines(profile: &Profile) -> Vec<Path> {
    let mut paths = vec![Path { caller: 0, function: Label::NONE, weight: 0 }];
    let (mut known, mut path_of_node) = (FxHashMap::default(), vec![0]);
    for node in profile.nodes.iter().skip(1) {
        let (caller, function) = (path_of_node[node.parent as usize], node.frame.function);
        let path = *known.entry((caller, function)).or_insert_with(|| {
            paths.push(Path { caller, function, weight: 0 });
            paths.len() - 1
        });
        paths[path].weight = paths[path].weight.saturating_add(node.weight);
        path_of_node.push(path);
    }
    paths
}

/// The format has no way to escape its separator.
fn frame_name(function: &str) -> String {
    if function.is_empty() { "[unknown]".into() } else { text::printable(function).replace(';', ":") }
}
