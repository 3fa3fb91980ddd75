//! `perf.data`: a header, the records of all CPUs' buffers, and tables. In a pipe all are records.
//!
//! | Files | Hold |
//! |---|---|
//! | [`attr`], [`record`] | The layout of each event's records, and their decoder |
//! | [`header`], [`tracepoints`] | What the file says about itself |
//! | [`unpack`] | zstd, and the parts of a `--threads` folder |
//! | [`scan`] | The pass over all records |
//! | [`maps`], [`tasks`], [`chains`] | What each process had mapped, and stacks made by that |
//! | [`recording`] | What the replay reads |
//!
//! The scan puts all that depends on earlier records into tables, so a record decodes the same
//! wherever the replay starts.

mod attr;
mod chains;
mod header;
mod maps;
mod record;
mod recording;
mod scan;
mod tasks;
mod tracepoints;
mod unpack;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use header::endian_of;

use self::header::Header;
use self::record::Record;
use self::recording::PerfData;
use self::scan::Contents;
use self::tasks::Tasks;
use self::tracepoints::TracingData;
use self::unpack::Records;
use super::reader::Scanned;
use super::symbols::{Files, Kallsyms, Kernel, Search};
use crate::formats::kernel::bytes::Endian;
use crate::formats::{Input, ScanContext, terminal};
use crate::model::{Result, Warnings, text};
use crate::source::Source;

/// The main file of a folder that `perf record --threads` wrote.
pub fn file_in_folder(folder: &Path) -> Option<PathBuf> {
    let path = folder.join("data");
    endian_of(Source::map_regular(&path).ok()?.bytes()).map(|_| path)
}

pub fn scan(context: &ScanContext, endian: Endian) -> Result<Input> {
    if terminal::has_only_crlf(context.source.bytes()) {
        return Err(terminal::refusal("perf.data file"));
    }
    let mut header = Header::parse(context.source.bytes(), endian)?;
    let mut warnings = std::mem::take(&mut header.warnings);
    let is_same_release =
        header.attrs.all.iter().any(|attr| attr.samples_kernel) && header.machine.has_this_kernel();
    let (kallsyms, scanned) = rayon::join(
        || Kallsyms::read(context.kernel_symbols, is_same_release),
        || scan_records(context, &header, &mut warnings),
    );
    let (records, mut contents) = scanned?;
    let entries = contents.build_ids.iter().filter_map(|&offset| Record::at(records.bytes(), offset, endian));
    entries.for_each(|entry| header.add_build_id(entry.bytes));

    let mut files = Files::new(Arc::clone(&context.symbols), search(context, &header));
    let tasks = Tasks::read(std::mem::take(&mut contents.tasks), &records, &header, &mut files, context)?;
    files.kernel = Kernel::new(&tasks.kernel, kallsyms?);
    contents.deferred_chains.sort_unstable();
    let unpacked = ScanContext { source: Arc::clone(&records.source), ..context.clone() };
    let recording = PerfData {
        tracing: TracingData::parse(&context.source.bytes()[header.tracing_data], endian),
        attrs: header.attrs,
        spaces: tasks.spaces,
        deferred_chains: std::mem::take(&mut contents.deferred_chains),
        symbols: Arc::clone(&context.symbols),
        records,
        endian,
        files,
    };
    note_what_is_not_shown(&recording, &contents, &mut warnings);
    contents.survey.warnings.merge(warnings);
    contents.survey.knows_exits = true;
    let scanned = Scanned {
        types: recording.types(),
        recording,
        survey: contents.survey,
        names: tasks.names,
        machine: header.machine,
        version: if header.is_pipe { "pipe" } else { "file" },
        title: "perf.data",
    };
    scanned.into_input(&unpacked)
}

/// A compressed file is told by its records, since a file that was cut has lost the table that says so.
fn scan_records(
    context: &ScanContext,
    header: &Header,
    warnings: &mut Warnings,
) -> Result<(Records, Contents)> {
    let mut parts = vec![Records { source: Arc::clone(&context.source), range: header.data.clone() }];
    if header.has_parts {
        parts.extend(context.source.path().into_iter().flat_map(Records::parts_beside));
        if parts.len() == 1 {
            warnings.note("its samples are in data.0 and further files, which are not beside it");
        }
    }
    if parts.len() == 1 {
        let contents = Contents::scan(&parts[0], header, context)?;
        if !contents.is_packed {
            return Ok((parts.remove(0), contents));
        }
    }
    let records = Records::unpack(&parts, header.endian, context.progress, warnings)?;
    context.progress.restart(records.range.len() as u64);
    let unpacked = ScanContext { source: Arc::clone(&records.source), ..context.clone() };
    Contents::scan(&records, header, &unpacked).map(|contents| (records, contents))
}

/// Standard input has no folder of its own, so the current one stands in.
fn search(context: &ScanContext, header: &Header) -> Search {
    let folder = context.source.path().and_then(Path::parent);
    let folder = if header.has_parts { folder.and_then(Path::parent) } else { folder };
    Search {
        beside: folder.filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).into(),
        is_local: header.machine.is_this_host(),
        max_dwarf_bytes: context.memory / 4,
    }
}

fn note_what_is_not_shown(recording: &PerfData, contents: &Contents, warnings: &mut Warnings) {
    let attrs = &recording.attrs.all;
    if attrs.iter().any(|attr| attr.needs_unwinding) {
        warnings.note(
            "it was recorded with `--call-graph dwarf` or `lbr`, so stacks lack their user frames; \
             perf will unwind them: `perf script -i FILE | tracedive -`",
        );
    }
    if (0..attrs.len())
        .any(|index| attrs[index].tracepoint().is_some() && recording.payload(index, &[]).is_none())
    {
        warnings.note(
            "the format of a tracepoint is missing, so its events are shown as instants without fields",
        );
    }
    if !recording.attrs.is_timed() {
        warnings.note("the samples have no times, so they are laid out as the file has them; record with -T");
    }
    if contents.has_hardware_trace {
        warnings.note("its hardware trace is not shown; `perf script --itrace` makes samples of it");
    }
    if contents.lost_samples > 0 && contents.survey.losses.is_empty() {
        warnings.note(format!("the kernel dropped {} samples", text::count(contents.lost_samples)));
    }
}
