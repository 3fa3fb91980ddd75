//! `tracedive events`.

use std::cell::RefCell;
use std::io::{self, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;

use super::context::Context;
use super::status::Stdout;
use crate::engine::{Inputs, Location};
use crate::formats::{self, StreamDecoder};
use crate::model::{self, Cache, Progress, RawEvent, TimeRange, Track, TrackClass, TrackFacts, Warnings};
use crate::report::events;
use crate::report::file::file_name;
use crate::source::InputStream;

const BUFFER_BYTES: usize = 64 << 10;
const CACHED_TRACKS: usize = 4096;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Only events of these types; a final * matches any ending
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// Only events of these goroutines or threads: g41, 1234
    #[arg(long = "thread", visible_aliases = ["goroutine", "select"], value_name = "ID", value_delimiter = ',')]
    thread_ids: Vec<String>,
    /// Print one line of JSON for each event
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let (path, name) = (&arguments.file, || file_name(&arguments.file));
    let capture = context.capture();
    let mut input = formats::open_stream(path, &capture).with_context(name)?;
    let mut printer = Printer::new(arguments, context.look.ascii);
    // A range counts from the earliest event, which may be the last to come.
    let needs_whole = input.is_file() || context.has_range() || capture.save().is_some();
    let decoder = if needs_whole { None } else { stream_decoder(&mut input).with_context(name)? };
    let mut warnings = match decoder {
        Some(decoder) => print_stream(decoder, input, &mut printer).with_context(name)?,
        None => {
            let inputs = context.open(path, Location::Stream(input.into()), &context.options)?;
            printer.range = Some(context.range(path, &inputs)?).filter(|_| context.has_range());
            print_file(&inputs, &mut printer, context)?;
            inputs.meta.warnings.clone()
        }
    };
    let _ = printer.flush();
    printer.outcome?;
    if !printer.has_printed {
        warnings.note("no event matched");
    }
    context.warn(path, &warnings);
    Ok(ExitCode::SUCCESS)
}

/// The decoder for a pipe, if it can be decoded as it arrives.
fn stream_decoder(input: &mut InputStream) -> model::Result<Option<&'static dyn StreamDecoder>> {
    let head = input.head(|head| formats::detect(head).is_ok())?;
    Ok(formats::detect(head)?.stream_decoder(head))
}

fn print_stream(
    decoder: &dyn StreamDecoder,
    mut input: InputStream,
    printer: &mut Printer,
) -> model::Result<Warnings> {
    let printer = &RefCell::new(printer);
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, FlushBeforeRead { input: &mut input, printer });
    let id_of = |track| decoder.track_id(track);
    let mut warnings = decoder.decode(&mut reader, &mut |event| printer.borrow_mut().print(event, id_of))?;
    warnings.merge(input.finish()?);
    Ok(warnings)
}

fn print_file(inputs: &Inputs, printer: &mut Printer, context: &Context) -> anyhow::Result<()> {
    let id_of = |track| inputs.track_name(track, &TrackFacts::default()).id;
    let path = &printer.arguments.file;
    let mut print = |progress: &Progress| {
        inputs.raw_events(progress, |event| printer.print(event, id_of));
        Ok(())
    };
    // Progress would get in among the lines on a terminal, also through a pager.
    match std::fs::metadata("/dev/stdout").is_ok_and(|output| output.is_file()) {
        true => context.job(path, "listing", print),
        false => Ok(print(&Progress::default())?),
    }
}

/// A reader that prints what has been decoded before it waits for more.
struct FlushBeforeRead<'a, 'b, 'c> {
    input: &'a mut InputStream,
    printer: &'a RefCell<&'b mut Printer<'c>>,
}

impl Read for FlushBeforeRead<'_, '_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.printer.borrow_mut().flush().is_break() { Ok(0) } else { self.input.read(buffer) }
    }
}

#[derive(Clone)]
struct KnownTrack {
    id: String,
    is_wanted: bool,
}

struct Printer<'a> {
    arguments: &'a Arguments,
    ascii: bool,
    range: Option<TimeRange>,
    tracks: Cache<Track, KnownTrack, CACHED_TRACKS>,
    pending: Vec<u8>,
    stdout: Stdout,
    has_printed: bool,
    outcome: io::Result<()>,
}

impl<'a> Printer<'a> {
    fn new(arguments: &'a Arguments, ascii: bool) -> Self {
        let no_track = KnownTrack { id: String::new(), is_wanted: arguments.thread_ids.is_empty() };
        Self {
            arguments,
            ascii,
            range: None,
            tracks: Cache::new(Track::NONE, no_track),
            pending: Vec::new(),
            stdout: Stdout::new(),
            has_printed: false,
            outcome: Ok(()),
        }
    }

    #[inline]
    fn print(&mut self, event: &RawEvent, id_of: impl Fn(Track) -> String) -> ControlFlow<()> {
        let Arguments { types, thread_ids, json, .. } = self.arguments;
        let is_in_range = self.range.is_none_or(|range| event.time.is_some_and(|time| range.contains(time)));
        if !is_in_range || !(types.is_empty() || types.iter().any(|typed| is_type(typed, event.name))) {
            return ControlFlow::Continue(());
        }
        let track = event.track;
        let known = self.tracks.get_or_insert_with(track, || {
            let id = if track == Track::NONE { String::new() } else { id_of(track) };
            let is_wanted =
                thread_ids.is_empty() || thread_ids.iter().any(|typed| is_thread(typed, track, &id));
            KnownTrack { id, is_wanted }
        });
        if known.is_wanted {
            self.has_printed = true;
            (if *json { events::json_line } else { events::text_line })(&mut self.pending, event, &known.id);
        }
        if self.pending.len() < BUFFER_BYTES { ControlFlow::Continue(()) } else { self.flush() }
    }

    fn flush(&mut self) -> ControlFlow<()> {
        if self.outcome.is_ok() && !self.pending.is_empty() {
            if self.ascii {
                events::make_ascii(&mut self.pending);
            }
            self.outcome = self.stdout.write_all(&self.pending);
        }
        self.pending.clear();
        if self.outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// Case counts: `B` and `b` are two types of Trace Event.
fn is_type(typed: &str, name: &str) -> bool {
    typed.strip_suffix('*').map_or(name == typed, |start| name.starts_with(start))
}

/// A goroutine goes by `41` as well as `g41`.
fn is_thread(typed: &str, track: Track, id: &str) -> bool {
    id.eq_ignore_ascii_case(typed)
        || (track.is(TrackClass::Thread) && id.trim_start_matches(char::is_alphabetic) == typed)
}
