//! `tracedive info --breakdown`, `--strings` and `--stacks`: what a file is made of.

use std::cmp::Reverse;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::json;

use crate::cli::output::{Align, Output, Table, Text};
use crate::cli::{Context, identity};
use crate::engine::Inputs;
use crate::formats::TableId;
use crate::model::{Frame, Label, Progress, StackId, Symbols, TimeRange, text};
use crate::report::theme;

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
pub struct Contents {
    /// Instead, give the count and the bytes of each type of event
    #[arg(long)]
    breakdown: bool,
    /// Instead, list the strings
    #[arg(long)]
    strings: bool,
    /// Instead, list the stacks
    #[arg(long)]
    stacks: bool,
}

/// A file, a range of it, and how to show it.
pub struct Listing<'a> {
    pub path: &'a Path,
    pub inputs: &'a Arc<Inputs>,
    pub range: TimeRange,
    pub json: bool,
}

#[derive(Clone, Copy, Default, serde::Serialize)]
struct Share {
    count: u64,
    bytes: u64,
}

impl Contents {
    pub fn is_wanted(&self) -> bool {
        self.breakdown || self.strings || self.stacks
    }

    pub fn print(&self, listing: &Listing, context: &Context, output: &mut Output) -> anyhow::Result<()> {
        let Listing { path, inputs, range, .. } = *listing;
        let (generations, symbols) = (inputs.generations(), &*inputs.symbols);
        // A format without tables of its own has those that reading it fills.
        let replay = || context.job(path, "indexing", |progress| inputs.replay(progress));
        let mut is_empty = true;
        if self.breakdown {
            let shares = context.job(path, "counting", |progress| Ok(breakdown(inputs, range, progress)))?;
            is_empty = shares.is_empty();
            listing.breakdown(&shares, output)?;
        } else if self.strings {
            let mut print = |id, text: &str| {
                is_empty = false;
                listing.string(id, text, output)
            };
            match generations.map(|tables| tables.strings(range)) {
                Some(mut strings) => strings.try_for_each(|(id, text)| print(Some(id), &text))?,
                None => replay().map(|_| all_strings(symbols))?.iter().try_for_each(|it| print(None, it))?,
            }
        } else {
            let mut print = |id, stack| {
                is_empty = false;
                listing.stack(id, stack, output)
            };
            match generations.map(|tables| tables.stacks(range)) {
                Some(mut stacks) => stacks.try_for_each(|(id, stack)| print(Some(id), stack))?,
                None => replay().map(|_| all_stacks(symbols))?.iter().try_for_each(|&it| print(None, it))?,
            }
        }
        if is_empty {
            let what = if self.breakdown {
                "events"
            } else if self.strings {
                "strings"
            } else {
                "stacks"
            };
            context.note(path, &format!("there are no {what} to list"));
        }
        context.warn(path, &inputs.meta.warnings);
        Ok(())
    }
}

/// Most bytes first. Events without a time belong to the whole trace, and to no narrower range.
fn breakdown(inputs: &Inputs, range: TimeRange, progress: &Progress) -> Vec<(String, Share)> {
    let (is_whole, mut shares) = (range == inputs.extent(), FxHashMap::<String, Share>::default());
    inputs.raw_events(progress, |event| {
        if is_whole || event.time.is_some_and(|time| range.contains(time)) {
            let share = match shares.get_mut(event.name) {
                Some(share) => share,
                None => shares.entry(event.name.into()).or_default(),
            };
            *share = Share { count: share.count + 1, bytes: share.bytes + event.bytes };
        }
        ControlFlow::Continue(())
    });
    let mut shares: Vec<_> = shares.into_iter().collect();
    shares.sort_by(|(a, of_a), (b, of_b)| (Reverse(of_a.bytes), a).cmp(&(Reverse(of_b.bytes), b)));
    shares
}

fn all_strings(symbols: &Symbols) -> Vec<Arc<str>> {
    let mut strings: Vec<_> = (1..symbols.label_count()).map(|label| symbols.text(Label(label))).collect();
    strings.sort_unstable();
    strings
}

/// By their text, from the outermost frame in.
fn all_stacks(symbols: &Symbols) -> Vec<StackId> {
    let text = |frame: &Frame| (symbols.text(frame.function), symbols.text(frame.file), frame.line);
    let mut stacks: Vec<_> = (1..symbols.stack_count()).map(StackId).collect();
    stacks.sort_unstable_by(|&a, &b| {
        symbols.frames(a).iter().rev().map(text).cmp(symbols.frames(b).iter().rev().map(text))
    });
    stacks
}

impl Listing<'_> {
    fn breakdown(&self, shares: &[(String, Share)], output: &mut Output) -> io::Result<()> {
        let total = shares.iter().fold(Share::default(), |sum, (_, share)| Share {
            count: sum.count + share.count,
            bytes: sum.bytes + share.bytes,
        });
        if self.json {
            let types: serde_json::Map<_, _> =
                shares.iter().map(|(name, share)| (name.clone(), json!(share))).collect();
            let mut object = identity::keys(self.path, self.inputs, self.range);
            object.extend([("total".into(), json!(total)), ("breakdown".into(), types.into())]);
            object.insert("warnings".into(), json!(self.inputs.meta.warnings.sentences()));
            return output.json(&object);
        }
        let figures = ["count", "bytes", "share"].map(|heading| (heading, Align::Right));
        let mut table = Table::new([("type", Align::Left)].into_iter().chain(figures));
        for (name, share) in
            shares.iter().map(|(name, share)| (name.as_str(), *share)).chain([("total", total)])
        {
            let percent = format!("{:.1}%", share.bytes as f64 * 100.0 / total.bytes.max(1) as f64);
            table.row([name.into(), text::count(share.count), text::count(share.bytes), percent]);
        }
        output.table(table)
    }

    fn string(&self, id: Option<TableId>, text: &str, output: &mut Output) -> io::Result<()> {
        if self.json {
            return output.json(&entry(id, "text", text.into()));
        }
        let id = id.map(|TableId { generation, id }| format!("{:<11} ", format!("{generation}:{id}")));
        output.line(Text::styled(id.unwrap_or_default(), theme::DIM).then(text))
    }

    fn stack(&self, id: Option<TableId>, stack: StackId, output: &mut Output) -> io::Result<()> {
        let symbols = &self.inputs.symbols;
        let frames = symbols.frames(stack);
        let frames =
            frames.iter().map(|frame| (symbols.text(frame.function), symbols.text(frame.file), frame.line));
        if self.json {
            let frames = frames
                .map(|(function, file, line)| json!({"function": *function, "file": *file, "line": line}));
            return output.json(&entry(id, "frames", frames.collect()));
        }
        output.heading(
            &id.map_or("stack".into(), |TableId { generation, id }| format!("stack {generation}:{id}")),
        )?;
        for (function, file, line) in frames {
            let place = if line == 0 { format!(" {file}") } else { format!(" {file}:{line}") };
            output.line(Text::from(format!("  {function}")).and(place.trim_end(), theme::DIM))?;
        }
        Ok(())
    }
}

fn entry(id: Option<TableId>, key: &str, value: serde_json::Value) -> serde_json::Value {
    json!({"generation": id.map(|id| id.generation), "id": id.map(|id| id.id), key: value})
}
