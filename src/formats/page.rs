//! HTML pages that carry traces in `<script>` blocks, as systrace and trace2html write them.
//!
//! A page is only a container. Its ftrace blocks are joined into one input, and each Trace Event block
//! is another.

use std::borrow::Cow;
use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use base64::prelude::BASE64_STANDARD;
use memchr::{memchr, memmem};

use super::ftrace::Ftrace;
use super::trace_event::TraceEvent;
use super::{Format, Input, ScanContext, unpack};
use crate::model::{Error, Result, Warnings};
use crate::source::Source;

/// How much other text may come before the page.
const MAX_PREAMBLE_BYTES: usize = 64 << 10;
/// How much of a viewer's code may come before the first trace.
const MAX_VIEWER_BYTES: usize = 32 << 20;
/// How far into its script the oldest pages declare the trace.
const MAX_DECLARATION_OFFSET: usize = 64 << 10;
const MAX_BLOCKS: usize = 1024;
/// A long block is read in pieces of this size, so that it does not all stay resident.
const PIECE_BYTES: usize = 1 << 20;

/// The format of an HTML page. Its inputs have the formats of its blocks.
pub struct Page;

impl Format for Page {
    fn name(&self) -> &'static str {
        "html"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        is_html(bytes) && blocks(&bytes[..bytes.len().min(MAX_VIEWER_BYTES)], &|_| {}).next().is_some()
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let mut warnings = Warnings::default();
        let (texts, jsons) = traces(&context.source, &mut warnings)?;
        let mut inputs = Vec::new();
        if let Some(text) = join(texts, &mut warnings)? {
            match context.scan_as(&Ftrace, Arc::new(text)) {
                Err(error @ Error::NoEvents(_)) if !jsons.is_empty() => warnings.note(error.to_string()),
                scanned => inputs = scanned?,
            }
            inputs.iter_mut().for_each(|input| input.meta.title = "systrace".into());
        }
        for json in jsons {
            inputs.extend(context.scan_as(&TraceEvent, Arc::new(json))?.into_iter().filter(has_events));
            context.limits.inputs.check(inputs.len())?;
        }
        let Some(first) = inputs.first_mut() else {
            let cause = warnings.sentences().into_iter().next().unwrap_or("was anything recorded?".into());
            return Err(Error::NoEvents(format!("this page has no ftrace or Trace Event events; {cause}")));
        };
        // These offsets count from the start of the page, so they must not be moved like the input's own.
        warnings.sentences().into_iter().for_each(|sentence| first.meta.warnings.note(sentence));
        Ok(inputs)
    }
}

fn is_html(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(MAX_PREAMBLE_BYTES)];
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start).any(|line| {
        let opens = |tag: &[u8]| line.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
        opens(b"<!DOCTYPE html") || opens(b"<html")
    })
}

/// The contents of a script that is marked as holding a trace.
struct Block {
    range: Range<usize>,
    /// Whether it is gzipped and in base64.
    is_packed: bool,
    is_closed: bool,
}

/// `consumed` is told how many bytes were searched.
fn blocks<'a>(page: &'a [u8], consumed: &'a dyn Fn(usize)) -> impl Iterator<Item = Block> + 'a {
    let find = move |needle: &[u8], from: usize| {
        (from..page.len()).step_by(PIECE_BYTES).find_map(|start| {
            let found =
                memmem::find(&page[start..page.len().min(start + PIECE_BYTES + needle.len())], needle);
            consumed(found.unwrap_or(PIECE_BYTES));
            Some(start + found?)
        })
    };
    let mut at = 0;
    let scripts = std::iter::from_fn(move || {
        let tag = find(b"<script", at)?;
        let start = find(b">", tag)? + 1;
        let end = find(b"</script>", start);
        at = end.unwrap_or(page.len());
        Some((&page[tag..start], start..at, end.is_some()))
    });
    scripts.filter_map(move |(tag, mut range, is_closed)| {
        let is_packed = memmem::find(tag, b"viewer-data").is_some();
        if !is_packed && memmem::find(tag, b"trace-data").is_none() {
            range = declared_string(page, range)?;
        }
        Some(Block { range, is_packed, is_closed })
    })
}

/// The lines of the JavaScript string that the oldest pages have in place of a block.
fn declared_string(page: &[u8], script: Range<usize>) -> Option<Range<usize>> {
    const DECLARATION: &[u8] = b"var linuxPerfData = \"\\";
    let head = &page[script.start..script.end.min(script.start + MAX_DECLARATION_OFFSET)];
    let after = memmem::find(head, DECLARATION)? + DECLARATION.len();
    let line_end = memchr(b'\n', &head[after..]).filter(|&length| length <= 1)?;
    Some(script.start + after + line_end..script.end)
}

/// The page's ftrace texts, and its Trace Event JSON. Other blocks, such as lists of processes, are left out.
fn traces(page: &Arc<Source>, warnings: &mut Warnings) -> Result<(Vec<Source>, Vec<Source>)> {
    let (mut texts, mut jsons) = (Vec::new(), Vec::new());
    for (position, block) in blocks(page.bytes(), &|bytes| page.consumed(bytes)).enumerate() {
        if position == MAX_BLOCKS {
            return Err(Error::LimitExceeded(format!("the page has over {MAX_BLOCKS} blocks of data")));
        }
        if !block.is_closed {
            warnings.at(block.range.end, "the page is cut short, so later events are missing");
        }
        let start = block.range.start;
        let contents =
            if block.is_packed { decode(page, block.range, warnings) } else { Ok(page.part(block.range)) };
        match contents {
            Ok(json) if TraceEvent.recognise(json.bytes()) => jsons.push(json),
            Ok(text) if Ftrace.recognise(text.bytes()) => texts.push(text),
            Ok(_) if !block.is_packed => {}
            Ok(_) => {
                warnings.at(start, "a block holds neither ftrace text nor Trace Event JSON, and was skipped")
            }
            Err(error @ Error::LimitExceeded(_)) => return Err(error),
            Err(error) => warnings.at(start, format!("a block was skipped: {error}")),
        }
    }
    Ok((texts, jsons))
}

fn decode(page: &Source, range: Range<usize>, warnings: &mut Warnings) -> Result<Source> {
    let without_spaces = |piece: &[u8]| {
        page.consumed(piece.len());
        Ok(piece.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect())
    };
    let base64 = unpack::joined(page.bytes()[range.clone()].chunks(PIECE_BYTES).map(without_spaces));
    let packed = base64::read::DecoderReader::new(base64, &BASE64_STANDARD);
    let contents: &mut dyn Read = &mut flate2::read::GzDecoder::new(packed);
    Ok(unpack::stream(contents, range.len(), warnings)?.copied_from(range.start as u64))
}

/// One text after another, as `cat` would join them. A single one is not copied.
fn join(mut texts: Vec<Source>, warnings: &mut Warnings) -> Result<Option<Source>> {
    if texts.len() < 2 {
        return Ok(texts.pop());
    }
    let pieces = texts.iter().flat_map(|text| {
        text.bytes().chunks(PIECE_BYTES).inspect(|piece| text.consumed(piece.len())).chain([&b"\n"[..]])
    });
    let size = texts.iter().map(|text| text.bytes().len()).sum();
    unpack::stream(&mut unpack::joined(pieces.map(|piece| Ok(Cow::Borrowed(piece)))), size, warnings)
        .map(Some)
}

/// systrace adds a JSON block of its own that has only metadata (`M`) and clock markers (`c`).
fn has_events(input: &Input) -> bool {
    let mut found = false;
    input.reader.raw_events(&mut |event| {
        found = !matches!(event.name, "M" | "c");
        if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}
