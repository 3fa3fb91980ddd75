//! The reports of `info --breakdown`, `--strings` and `--stacks`: what a file is made of.

use std::cmp::Reverse;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::file::FileKeys;
use super::json::as_object;
use super::output::Output;
use super::table::{Align, Table};
use super::text::Text;
use super::theme;
use crate::engine::Inputs;
use crate::formats::TableId;
use crate::model::{CompactSort, Frame, Label, Progress, StackId, Symbols, TimeRange, text};

/// A file, a range of it, and how to show it.
pub struct Contents<'a> {
    pub path: &'a Path,
    pub inputs: &'a Arc<Inputs>,
    pub range: TimeRange,
    pub json: bool,
}

/// How many events of a type there are, and how many bytes they take.
#[derive(Clone, Copy, Default, Serialize)]
pub struct EventSize {
    count: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct BreakdownJson<'a> {
    #[serde(flatten)]
    file: FileKeys,
    total: EventSize,
    #[serde(serialize_with = "as_object")]
    breakdown: &'a [(String, EventSize)],
    warnings: Vec<String>,
}

/// A line of `--strings --json` or of `--stacks --json`.
#[derive(Serialize)]
struct EntryJson<'a> {
    generation: Option<u64>,
    id: Option<u64>,
    #[serde(flatten)]
    value: EntryValue<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum EntryValue<'a> {
    Text(&'a str),
    Frames(Vec<FrameJson>),
}

#[derive(Serialize)]
struct FrameJson {
    function: String,
    file: String,
    line: u32,
}

/// Sums the events by type, most bytes first. Events without a time belong to the whole trace, and to no narrower range.
pub fn breakdown(inputs: &Inputs, range: TimeRange, progress: &Progress) -> Vec<(String, EventSize)> {
    let (is_whole, mut sizes) = (range == inputs.extent(), FxHashMap::<String, EventSize>::default());
    inputs.raw_events(progress, |event| {
        if is_whole || event.time.is_some_and(|time| range.contains(time)) {
            let size = match sizes.get_mut(event.name) {
                Some(size) => size,
                None => sizes.entry(event.name.into()).or_default(),
            };
            *size = EventSize { count: size.count + 1, bytes: size.bytes + event.bytes };
        }
        ControlFlow::Continue(())
    });
    let mut sizes: Vec<_> = sizes.into_iter().collect();
    sizes.compact_sort_by(|(a, of_a), (b, of_b)| (Reverse(of_a.bytes), a).cmp(&(Reverse(of_b.bytes), b)));
    sizes
}

fn all_strings(symbols: &Symbols) -> Vec<Arc<str>> {
    let mut strings: Vec<_> = (1..symbols.label_count()).map(|label| symbols.text(Label(label))).collect();
    strings.sort_unstable();
    strings
}

/// Sorted by their text, from the outermost frame in.
fn all_stacks(symbols: &Symbols) -> Vec<StackId> {
    let text = |frame: &Frame| (symbols.text(frame.function), symbols.text(frame.file), frame.line);
    let mut stacks: Vec<_> = (1..symbols.stack_count()).map(StackId).collect();
    stacks.compact_sort_by(|&a, &b| {
        symbols.frames(a).iter().rev().map(text).cmp(symbols.frames(b).iter().rev().map(text))
    });
    stacks
}

impl Contents<'_> {
    /// Returns how many there were.
    pub fn write_strings(&self, output: &mut Output) -> io::Result<usize> {
        match self.inputs.generations() {
            Some(tables) => {
                write_each(tables.strings(self.range), |(id, text)| self.string(Some(id), &text, output))
            }
            None => write_each(all_strings(&self.inputs.symbols), |text| self.string(None, &text, output)),
        }
    }

    /// Returns how many there were.
    pub fn write_stacks(&self, output: &mut Output) -> io::Result<usize> {
        match self.inputs.generations() {
            Some(tables) => {
                write_each(tables.stacks(self.range), |(id, stack)| self.stack(Some(id), stack, output))
            }
            None => write_each(all_stacks(&self.inputs.symbols), |stack| self.stack(None, stack, output)),
        }
    }

    pub fn write_breakdown(&self, sizes: &[(String, EventSize)], output: &mut Output) -> io::Result<()> {
        let total = sizes.iter().fold(EventSize::default(), |sum, (_, size)| EventSize {
            count: sum.count + size.count,
            bytes: sum.bytes + size.bytes,
        });
        if self.json {
            let (file, warnings) =
                (FileKeys::new(self.path, self.inputs, self.range), self.inputs.meta.warnings.sentences());
            return output.json(&BreakdownJson { file, total, breakdown: sizes, warnings });
        }
        let figures = ["count", "bytes", "share"].map(|heading| (heading, Align::Right));
        let mut table = Table::new([("type", Align::Left)].into_iter().chain(figures));
        for (name, size) in sizes.iter().map(|(name, size)| (name.as_str(), *size)).chain([("total", total)])
        {
            let percent = format!("{:.1}%", size.bytes as f64 * 100.0 / total.bytes.max(1) as f64);
            table.row([name.into(), text::count(size.count), text::count(size.bytes), percent]);
        }
        output.table(table)
    }

    fn string(&self, id: Option<TableId>, text: &str, output: &mut Output) -> io::Result<()> {
        if self.json {
            return output.json(&entry(id, EntryValue::Text(text)));
        }
        let id = id.map(|TableId { generation, id }| format!("{:<11} ", format!("{generation}:{id}")));
        output.line(Text::styled(id.unwrap_or_default(), theme::DIM).then(text))
    }

    fn stack(&self, id: Option<TableId>, stack: StackId, output: &mut Output) -> io::Result<()> {
        let symbols = &self.inputs.symbols;
        let frames = symbols.frames(stack);
        let text = |label| symbols.text(label).to_string();
        let frames = frames.iter().map(|frame| FrameJson {
            function: text(frame.function),
            file: text(frame.file),
            line: frame.line,
        });
        if self.json {
            return output.json(&entry(id, EntryValue::Frames(frames.collect())));
        }
        output.heading(
            &id.map_or("stack".into(), |TableId { generation, id }| format!("stack {generation}:{id}")),
        )?;
        for FrameJson { function, file, line } in frames {
            let place = if line == 0 { format!(" {file}") } else { format!(" {file}:{line}") };
            output.line(Text::from(format!("  {function}")).and(place.trim_end(), theme::DIM))?;
        }
        Ok(())
    }
}

fn entry(id: Option<TableId>, value: EntryValue) -> EntryJson {
    EntryJson { generation: id.map(|id| id.generation), id: id.map(|id| id.id), value }
}

/// Returns how many it wrote.
fn write_each<T>(
    all: impl IntoIterator<Item = T>,
    mut write: impl FnMut(T) -> io::Result<()>,
) -> io::Result<usize> {
    all.into_iter().try_fold(0, |count, one| write(one).map(|()| count + 1))
}
