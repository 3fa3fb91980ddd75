//! The scan of a text.

use std::sync::Arc;

use super::cpu_state::{self, BreakEdge, CpuState};
use super::decode::{Decoded, Decoder, TextEvent};
use super::event_types::EventTypes;
use super::file::TextFile;
use super::index::TextIndex;
use super::last_line;
use super::line::{self, NonEvent};
use super::normalize::{self, Encoding};
use crate::formats::kernel::event::{BlockStage, Contents, Role};
use crate::formats::kernel::pid_filter::{PidFilter, SwitchLog};
use crate::formats::kernel::tracks::{self, Tracks};
use crate::formats::{ClockAnchors, Input, ScanContext, Slice, TraceMeta};
use crate::model::{Error, MAX_TIME, Nanos, Progress, Result, Warnings, text};
use crate::source::Source;

pub fn scan(context: &ScanContext) -> Result<Input> {
    let (mut source, mut warnings) = (Arc::clone(&context.source), Warnings::default());
    let encoding = Encoding::detect(source.bytes()).ok_or_else(|| no_events(&warnings))?;
    let in_place = (encoding == Encoding::Plain).then(|| TextIndex::of(&source, context)).transpose()?;
    let index = match in_place.filter(|index| !index.needs_normalizing) {
        Some(index) => index,
        None => {
            source = Arc::new(normalize::copy(&source, &mut warnings)?);
            TextIndex::of(&source, context)?
        }
    };
    if index.cpus().is_empty() {
        return Err(no_events(&index.warnings));
    }
    warnings.merge(all_warnings(&index, source.bytes()));
    let clocks = clocks(&index);
    let file = text_file(context, Arc::clone(&source), index)?;
    let meta = TraceMeta {
        version: "text".into(),
        title: if encoding == Encoding::Compressed { "atrace" } else { "ftrace text" }.into(),
        duration: file.duration,
        clocks,
        slices: file
            .slices
            .iter()
            .map(|slice| Slice { bytes: slice.range.len() as u64, batches: 1 })
            .collect(),
        processors: file.cpus.clone(),
        properties: file.pid_filter.property().into_iter().collect(),
        warnings,
        ..TraceMeta::default()
    };
    Ok(Input { source, ..context.input(meta, file) })
}

fn no_events(warnings: &Warnings) -> Error {
    Error::NoEvents(match warnings.sentences().first() {
        Some(cause) => format!("this ftrace text has no events that can be read: {cause}"),
        None => "this ftrace text has no events; was tracing on, and any event enabled?".into(),
    })
}

fn all_warnings(index: &TextIndex, text: &[u8]) -> Warnings {
    let mut warnings = index.warnings.clone();
    if index.overwritten > 0 {
        let count = text::count(index.overwritten);
        warnings.note(format!(
            "the kernel's buffer overflowed, and the earliest {count} events were overwritten"
        ));
    }
    if index.in_ticks {
        warnings.note(tracks::TICKS);
    }
    if index.is_untimed {
        warnings.note("the lines have no times, so calls are laid end to end; record with funcgraph-abstime for true ones");
    }
    if let Some(offset) = last_line::find_cut(text) {
        warnings.at(offset, "the last line looks cut short, so later events may be missing");
    }
    warnings
}

fn clocks(index: &TextIndex) -> ClockAnchors {
    let at_start = |(time, reading): (u64, i64)| reading.checked_sub_unsigned(time - index.first);
    ClockAnchors {
        own: index.first.try_into().ok().filter(|_| !index.is_untimed),
        parent: index.parent_clock.and_then(at_start),
        wall: index.wall_clock.and_then(at_start),
        ..ClockAnchors::default()
    }
}

fn text_file(context: &ScanContext, source: Arc<Source>, mut index: TextIndex) -> Result<TextFile> {
    let (cpus, edges) = (index.cpus(), cpu_state::edges(&index.breaks));
    let pid_filter = pid_filter(&index, &source, context.progress)?;
    index.types.intern_labels(&context.symbols);
    Ok(TextFile {
        inherited: inherited(&index, &edges, &cpus, &pid_filter),
        contents: Contents {
            switches: index.types.has(Role::Switch),
            calls: index.types.has(Role::CallExit),
            block_requests: BlockStage::can_pair(|stage| index.types.has(Role::Block(stage))),
        },
        has_stacks: index.types.has(Role::Stack),
        tracks: Tracks { symbols: Arc::clone(&context.symbols), threads: index.threads, cpus: cpus.len() },
        origin: index.first,
        duration: (index.last - index.first).min(MAX_TIME as u64) as Nanos,
        slices: index.slices,
        types: index.types,
        source,
        edges,
        cpus,
        pid_filter,
    })
}

/// For each slice, the state of each of `cpus` at its start.
fn inherited(index: &TextIndex, edges: &[BreakEdge], cpus: &[u16], filter: &PidFilter) -> Vec<Vec<CpuState>> {
    let (mut states, mut edges) = (vec![CpuState::default(); cpus.len()], edges.iter().peekable());
    let has_switches = index.types.has(Role::Switch);
    let mut all = Vec::new();
    for slice in &index.slices {
        all.push(states.clone());
        for (cpu, change) in &slice.changes {
            if let Ok(buffer) = cpus.binary_search(cpu) {
                let state = &mut states[buffer];
                *state =
                    CpuState { running: change.switch.or(state.running), irq: state.irq.then(change.irq) };
            }
        }
        while let Some(edge) = edges.next_if(|edge| edge.position.offset < slice.range.end) {
            let Ok(buffer) = cpus.binary_search(&edge.gap.cpu) else { continue };
            let running = &mut states[buffer].running;
            if running.is_none_or(|known| (known.offset, false) < (edge.position.offset, edge.is_after)) {
                *running = (has_switches && !edge.is_after && filter.follows(edge.position.pid))
                    .then_some(edge.position);
            }
        }
    }
    all
}

fn pid_filter(index: &TextIndex, text: &Source, progress: &Progress) -> Result<PidFilter> {
    let Some(first) = index.slices.first().filter(|_| index.types.has(Role::Switch)) else {
        return Ok(PidFilter::default());
    };
    PidFilter::infer(|log, bytes| {
        let (mut decoder, end) = (Decoder::default(), first.range.start.saturating_add(bytes));
        for slice in index.slices.iter().take_while(|slice| slice.range.start < end) {
            progress.check()?;
            for (_, raw) in line::split(text.bytes(), slice.range.clone()).take_while(|&(at, _)| at < end) {
                log_line(log, &index.types, decoder.decode(raw));
            }
            text.consumed(slice.range.len());
        }
        Ok(end >= text.bytes().len())
    })
}

fn log_line(log: &mut SwitchLog, types: &EventTypes, line: Decoded) {
    match line {
        Decoded::Event(TextEvent { columns, pid, body, .. }) => {
            match types.all[types.id(&body) as usize].role {
                Role::Switch if let Some(switch) = body.switch() => {
                    log.switch(columns.cpu.into(), switch.prev.pid, switch.next.pid)
                }
                Role::Wake if let Some(woken) = body.woken() => log.wake(columns.cpu.into(), pid, woken.pid),
                _ => {}
            }
        }
        Decoded::Other(NonEvent::Lost { cpu, .. }) => log.loss(cpu.into()),
        _ => {}
    }
}
