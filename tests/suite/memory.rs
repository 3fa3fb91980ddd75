//! What views and exports hold on top of the overview, for each name or thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use tracedive::analysis::diff::TableTotals;
use tracedive::analysis::flame::Flame;
use tracedive::analysis::lanes::Outline;
use tracedive::analysis::profile::{Profile, ProfileKind};
use tracedive::analysis::tables::{Table, TableKind};
use tracedive::analysis::{findings, sums};
use tracedive::engine::{Inputs, Options, Trace};
use tracedive::export::{chrome, folded};
use tracedive::model::{Kind, Progress};
use tracedive::source::Source;

use crate::ended::commands;
use crate::support::on_threads;

/// Just under a power of two, so that little of a vector's room is spare.
const MANY: usize = 16_000;

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn count_bytes(change: isize) {
    let (now, most) = HELD.get();
    HELD.set((now + change, most.max(now + change)));
}

#[allow(unsafe_code)]
// SAFETY: every call goes to the system's allocator as it came.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_bytes(layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count_bytes(-(layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count_bytes(size as isize - layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

/// One span of `length` microseconds for each number, with the name and on the thread that `place` gives.
fn trace_of(length: usize, place: fn(usize) -> (usize, usize)) -> Trace {
    let event = |number| {
        let ((name, thread), start) = (place(number), number * length);
        format!(r#"{{"ph":"X","pid":1,"tid":{thread},"ts":{start},"dur":{length},"name":"GET /{name}"}}"#)
    };
    let text = format!("[\n{}\n]", (0..MANY).map(event).collect::<Vec<_>>().join(",\n"));
    // Small slices and caches, so that only what grows with the trace shows.
    let options = Options { slice_bytes: Some(16 << 10), memory: 256 << 10, ..Options::default() };
    let (source, progress) = (Arc::new(Source::from_bytes(text.into())), Progress::default());
    Inputs::scan(source, &options, &progress).unwrap().replay(&progress).unwrap()
}

fn bytes_each<T>(work: impl FnOnce(&Progress) -> T + Send) -> usize {
    on_threads(1, || {
        HELD.set((0, 0));
        work(&Progress::default());
        HELD.get().1 as usize / MANY
    })
}

#[test]
fn a_name_costs_tens_of_bytes() {
    let trace = &trace_of(30_000, |number| (number, 1));
    let (range, spans) = (trace.extent(), TableKind::Spans);
    let profile = |progress: &Progress| Profile::new(trace, ProfileKind::Spans, range, progress).unwrap();
    let table = |progress: &Progress| Table::new(trace, spans, range, progress).unwrap();
    let costs = [
        ("top", 64, bytes_each(|progress| table(progress).select(trace, "", spans.default_order()))),
        ("flame", 80, bytes_each(|progress| Flame::new(profile(progress)))),
        (
            "folded",
            64,
            bytes_each(|progress| folded::write(profile(progress), trace.symbols(), &mut std::io::sink())),
        ),
        ("summary", 16, bytes_each(|_| sums::heaviest_names(trace, &trace.tally, Kind::Span, 5))),
        (
            "findings",
            80,
            bytes_each(|progress| findings::find(trace, range, Default::default(), progress).unwrap()),
        ),
        ("diff", 128, bytes_each(|progress| TableTotals::new(trace, &[spans], range, progress).unwrap())),
    ];
    assert!(costs.iter().all(|(_, most, bytes)| bytes <= most), "{costs:?}");
}

#[test]
fn an_exported_thread_costs_tens_of_bytes() {
    let trace = &trace_of(1, |number| (0, number));
    let bytes =
        bytes_each(|progress| chrome::write(trace, trace.extent(), &mut std::io::sink(), progress).unwrap());
    assert!(bytes <= 80, "{bytes}");
}

/// The most bytes that replaying a trace holds, and then `work` with it.
fn most_held(bytes: Vec<u8>, work: fn(&Trace)) -> isize {
    let options = Options { slice_bytes: Some(64 << 10), memory: 64 << 10, ..Options::default() };
    let progress = Progress::default();
    let inputs = Inputs::scan(Arc::new(Source::from_bytes(bytes)), &options, &progress).unwrap();
    on_threads(1, || {
        HELD.set((0, 0));
        work(&inputs.replay(&progress).unwrap());
        HELD.get().1
    })
}

#[test]
fn an_ended_thread_costs_a_few_bytes() {
    let work = |trace: &Trace| {
        Outline::new(trace);
        Table::new(trace, TableKind::Groups, trace.extent(), &Progress::default()).unwrap();
    };
    let [few, many] = [MANY / 2, MANY * 3 / 2].map(|count| most_held(commands(count), work));
    assert!((many - few) / MANY as isize <= 8, "{few} {many}");
}

#[test]
fn a_name_that_occurs_once_costs_the_overview_under_a_hundred_bytes() {
    let event = |n| format!(r#"{{"ph":"X","pid":1,"tid":1,"ts":{n},"dur":1,"name":"GET /{n}/items"}}"#);
    let text = |count| format!("[\n{}\n]", (0..count).map(event).collect::<Vec<_>>().join(",\n"));
    let [few, many] = [MANY * 2, MANY * 4].map(|count| most_held(text(count).into(), |_| ()));
    assert!((many - few) / (MANY as isize * 2) < 100, "{few} {many}");
}
