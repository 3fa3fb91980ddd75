//! Random calls on a sink, with threads that exit and whose ids are used again.

use proptest::prelude::*;

use super::*;
use crate::formats::sink::Sink;
use crate::model::{Aggregator, DEFAULT_MEMORY, InputId, StackId, Tally};

const PLACEMENT: Placement = Placement { input: InputId(3), offset: 1000 };

/// What to call, on which thread, and with which name or stack.
type Call = (u8, u64, u32);

fn call(sink: &mut Sink, time: Nanos, (method, thread, handle): Call) {
    let (track, stack) = (Track::thread(thread), StackId(handle));
    let (slot, span) = (sink.slot(track), |kind| Span { stack, ..Span::at(kind, track, time) });
    match method {
        0 | 1 => sink.enter(slot, span(Kind::Running)),
        2 => sink.enter(slot, span(Kind::WaitLock)),
        3 => sink.enter(slot, Span { peer: Track::thread(1), peer_stack: stack, ..span(Kind::Runnable) }),
        4 => sink.begin(slot, span(Kind::Span)),
        5 => sink.end(slot, span(Kind::Span), Unmatched::FromTrackStart),
        6 => sink.name(slot, Label(handle), Label(handle / 2)),
        7 => sink.complete(slot, span(Kind::Sample)),
        8 => drop(sink.free_ended(&mut std::iter::empty())),
        _ => sink.exit(slot, time),
    }
}

/// All spans, sorted, and all tracks.
fn replay(calls: &[Call], per_slice: usize, memory: usize, own_clocks: bool) -> (Vec<Span>, Vec<TrackInfo>) {
    let (collector, tally) = (TrackCollector::new(memory), parking_lot::Mutex::new(Tally::default()));
    let mut stitcher =
        Stitcher::new(TimeRange::new(0, calls.len() as Nanos), own_clocks, PLACEMENT, &collector);
    let (mut spans, mut aggregator) = (Vec::new(), Aggregator::new(TimeRange::ALL));
    let mut add = |span: Span, aggregator: &mut Aggregator| {
        aggregator.add(&[PLACEMENT.span(span)]);
        spans.push(span);
    };
    for (number, slice) in calls.chunks(per_slice).enumerate() {
        let mut consumer = |run: &[Span]| run.iter().for_each(|&span| add(span, &mut aggregator));
        let mut keep_ended = |_: &mut SliceOutput| ();
        let mut sink = Sink::new(TimeRange::ALL, &mut consumer, &mut keep_ended);
        ((number * per_slice) as Nanos..).zip(slice).for_each(|(time, &it)| call(&mut sink, time, it));
        let mut output = sink.finish();
        let pack = || collector.pack_ended(&mut output, PLACEMENT, &mut aggregator, &tally).unwrap();
        let ended = Vec::from_iter((memory < DEFAULT_MEMORY && number % 3 > 0).then(pack));
        stitcher.take(output, ended, &mut |span| add(span, &mut aggregator)).unwrap();
        collector.flush_usage_if_full(&tally).unwrap();
    }
    let last = stitcher.finish(&mut Warnings::default(), &mut |span| add(span, &mut aggregator));
    aggregator.drain_into(&mut tally.lock());
    let list = collector.finish(last, tally.lock().take_usage(), &|all| all.retain(|it| it.facts.kinds != 0));
    spans.sort();
    (spans, list.unwrap().iter(Track::ALL).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    /// With one call in each slice, the sink pairs nothing, has no [`Lives`] and reuses no slot.
    #[test]
    fn spans_and_tracks_are_the_same_however_much_is_packed(
        calls in prop::collection::vec((0..13u8, 1..20u64, 0..5u32), 1..300),
        per_slice in 1..100usize,
        memory in prop::sample::select(&[0, 8 << 10, 64 << 10, DEFAULT_MEMORY][..]),
        own_clocks: bool,
    ) {
        prop_assert_eq!(replay(&calls, per_slice, memory, own_clocks), replay(&calls, 1, DEFAULT_MEMORY, own_clocks));
    }
}
