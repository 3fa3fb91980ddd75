//! Android method traces, as Dalvik and ART write them: entries and exits of methods, by thread.
//!
//! A slice is a range of bytes. Each thread's records are in order within the file, so nothing is
//! sorted, and the only state that crosses slices is the stack of open calls.
//!
//! | Files | Job |
//! |---|---|
//! | `item`, `packets`, `decoder` | Records and definitions, and how each version encodes them |
//! | `clock`, `header`, `tables` | Times and their wrapping; the binary header; names and properties |
//! | `open_calls`, `scan` | Find the slices and the extent, and warn of what is missing |
//! | `replay`, `listing` | Pair records into calls; list raw records |

mod clock;
mod decoder;
mod header;
mod item;
mod listing;
mod open_calls;
mod packets;
mod replay;
mod scan;
mod tables;

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use item::Action;
use replay::{MethodRef, Replay};
use scan::Index;

use super::sink::Sink;
use super::{
    ClockAnchors, Format, Input, Reader, ScanContext, Slice, StreamDecoder, TraceMeta, TrackName, Visit,
    Vocabulary,
};
use crate::model::{EventType, Field, FrameRole, Label, Result, Span, Symbols, Track, TrackFacts, Warnings};
use crate::source::Source;

/// The packages of the runtime, the platform and their standard libraries.
const PLATFORM_PACKAGES: [&str; 14] = [
    "java.",
    "javax.",
    "jdk.",
    "sun.",
    "dalvik.",
    "libcore.",
    "android.",
    "androidx.",
    "com.android.",
    "kotlin.",
    "kotlinx.",
    "org.json.",
    "org.apache.harmony.",
    "(unknown",
];

fn role_of(method: &str) -> FrameRole {
    let is_platform = PLATFORM_PACKAGES.iter().any(|package| method.starts_with(package));
    if is_platform { FrameRole::StandardLibrary } else { FrameRole::Own }
}

/// The format of Android method traces.
pub struct Art;

impl Format for Art {
    fn name(&self) -> &'static str {
        "art"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        header::recognise(bytes)
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let index = Index::of(context)?;
        let meta = meta(&index, context.source.bytes());
        let labels = (0..index.tables.method_count()).map(|_| AtomicU32::new(0)).collect();
        let (source, symbols) = (Arc::clone(&context.source), Arc::clone(&context.symbols));
        Ok(vec![context.input(meta, ArtReader { source, symbols, index, labels })])
    }

    fn stream_decoder(&self, head: &[u8]) -> Option<&dyn StreamDecoder> {
        (!header::has_packets(head)).then_some(self)
    }
}

impl StreamDecoder for Art {
    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        listing::stream(input, visit)
    }
}

fn meta(index: &Index, bytes: &[u8]) -> TraceMeta {
    let Index { header, tables, extent, .. } = index;
    let is_dalvik = tables.property("vm") == Some("dalvik");
    let (is_sampled, has_cpu_clock) = (!is_dalvik && index.is_sampled(bytes), index.has_cpu_clock());
    let remarks = [(is_sampled, ", sampled"), (has_cpu_clock, ", CPU clock")];
    let remarks: String = remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect();
    let started = i64::try_from(header.start_time).ok().filter(|_| is_dalvik && !has_cpu_clock);
    let wall = started.and_then(|micros| micros.checked_mul(1000)?.checked_add(extent.start));
    let mut properties = vec![
        ("streaming".to_string(), header.is_streaming.to_string()),
        ("threads listed".to_string(), tables.threads.len().to_string()),
        ("methods listed".to_string(), tables.method_count().to_string()),
    ];
    properties.extend_from_slice(&tables.properties);
    TraceMeta {
        version: header.version.to_string(),
        title: format!("{} method trace{remarks}", if is_dalvik { "Dalvik" } else { "ART" }),
        duration: extent.duration(),
        clocks: ClockAnchors { wall, ..ClockAnchors::default() },
        slices: index.slices.iter().map(|slice| Slice { bytes: slice.len() as u64, batches: 1 }).collect(),
        vocabulary: Vocabulary { span: "call", ..Vocabulary::default() },
        clock_per_track: has_cpu_clock,
        properties,
        warnings: index.warnings.clone(),
        ..TraceMeta::default()
    }
}

struct ArtReader {
    source: Arc<Source>,
    symbols: Arc<Symbols>,
    index: Index,
    /// By position in the table. A method gets its label when it is first called: most never are.
    labels: Vec<AtomicU32>,
}

impl ArtReader {
    fn label(&self, method: &str) -> Label {
        self.symbols.call_label(method, role_of(method))
    }

    fn resolve(&self, id: Option<u64>) -> MethodRef {
        let Some(id) = id else { return MethodRef::new(self.label("(unknown method)"), None) };
        let position = self.index.tables.position(id);
        let kept = position.map(|position| &self.labels[position]);
        let mut label = Label(kept.map_or(0, |kept| kept.load(Relaxed)));
        if label.is_none() {
            let name = self.index.tables.method_name(self.source.bytes(), id);
            self.source.consumed(name.len());
            label = self.label(&name);
            kept.inspect(|kept| kept.store(label.0, Relaxed));
        }
        MethodRef::new(label, position)
    }
}

impl Reader for ArtReader {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let (index, resolve) = (&self.index, |id| self.resolve(id));
        let mut replay = Replay::new(index, slice, &resolve, sink);
        index.header.decoder.walk(self.source.bytes(), index.slices[slice].clone(), &mut replay);
        replay.finish();
        Ok(())
    }

    fn raw_events(&self, visit: Visit) {
        listing::list(&self.index, &self.source, visit);
    }

    fn event_name(&self, event: EventType) -> String {
        Action::in_low_bits(event.0.into()).name().into()
    }

    fn track_name(&self, track: Track, _: &TrackFacts) -> TrackName {
        let name = self.index.tables.threads.get(&(track.id() as u32)).map_or("", |name| name);
        TrackName { id: track.id().to_string(), name: name.into(), ..TrackName::default() }
    }

    fn track_group(&self, _: Track, facts: &TrackFacts) -> Label {
        let pid = self.index.tables.property("pid");
        pid.map_or(facts.group, |pid| self.symbols.label(&format!("process {pid}")))
    }

    fn track_rank(&self, track: Track) -> i64 {
        i64::from(self.track_name(track, &TrackFacts::default()).name != "main")
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        replay::describe(&self.index, self.source.bytes(), span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_platform_is_not_the_users_code() {
        let methods = ["android.os.Looper.loop", "java.lang.Thread.run", "javafx.Main.run"];
        assert_eq!(methods.map(|method| role_of(method).is_user_code()), [false, false, true]);
    }
}
