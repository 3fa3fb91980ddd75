//! The sites whose waits are slow, by the overview.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::findings::baseline;
use crate::analysis::findings::cause::Cause;
use crate::analysis::findings::context::{COMMON, Context, by_length, total};
use crate::analysis::findings::draft::{MILLISECOND, NOTICEABLE};
use crate::analysis::findings::holder::Holder;
use crate::analysis::requests::Wait;
use crate::model::{CompactSort, Flags, Key, Nanos, Span, Stats};

/// A wait of this many times the usual length is an outlier.
const FAR: Nanos = 10;
/// The quantile that is taken as usual. It is above the median, since a call often has one quick wait
/// for sending and one long wait for the reply.
const USUAL: f64 = 0.6;
/// The quantile that is taken as usual if the trouble may last for most of the trace.
const CALM: f64 = 0.15;
/// A wait under this share of the longest, or under this length, is no part of the same stall.
const MIN_SHARE: Nanos = 16;
const MIN_LENGTH: Nanos = 2 * MILLISECOND;

/// The waits for one thing in one function of the program's own, whoever called that.
pub struct Site {
    pub wait: Wait,
    pub serves_request: bool,
    /// The longest few in the range, longest first.
    pub known: Vec<Span>,
    pub normal: Normal,
    /// How many slow waits there are in the range, and about how long they take together.
    pub slow_count: u64,
    pub slow_time: Nanos,
    /// Their positions in the trace's places.
    places: FxHashSet<usize>,
    /// Shorter waits are not slow.
    floor: Nanos,
    /// The same for a wait that has not ended.
    open_floor: Nanos,
}

/// What the slow waits are compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Normal {
    /// They are far above this length in the baseline.
    Baseline(Nanos),
    /// They are far above this length, which most waits here have.
    Usual(Nanos),
    /// They are the majority, but far above this length, which a good many have.
    Calm(Nanos),
    /// Waits here always take about this long.
    Always,
    /// There are too few waits here to tell.
    Rare,
}

/// What the slow waits were waiting for.
pub enum Reason {
    /// A system call, a sleep or the network: the trace shows nothing behind it.
    Itself,
    /// Another thread ended them.
    Path(Cause),
    /// Nobody is seen to end them, but this thread probably holds them up.
    Guess(Holder),
    /// They never end, and the trace does not show why.
    Stuck,
    /// A timer ended them.
    Timer,
    /// The trace does not say who ended them.
    Unknown,
}

impl Reason {
    pub fn has_holder(&self) -> bool {
        matches!(self, Reason::Path(Cause::Work(_)) | Reason::Guess(_))
    }
}

/// The sums of a site's places.
#[derive(Default)]
struct Sums {
    places: FxHashSet<usize>,
    serves_request: bool,
    in_range: Stats,
    in_trace: Stats,
    known: Vec<Span>,
}

impl Site {
    pub fn all_slow(context: &Context) -> Vec<Self> {
        let places = context.places.all();
        let is_judged = |wait: Wait| wait.is_in_work() && wait != Wait::Gc;
        let identity =
            |place: usize| (places[place].wait, baseline::site(context.trace, &places[place].longest));
        let identities: Vec<_> =
            (0..places.len()).map(|place| is_judged(places[place].wait).then(|| identity(place))).collect();
        let mut sites = FxHashMap::<(Wait, u64), Sums>::default();
        for (position, identity) in identities.iter().enumerate() {
            let Some(sums) = identity.map(|identity| sites.entry(identity).or_default()) else { continue };
            sums.places.insert(position);
            sums.serves_request |= places[position].serves_request;
            sums.in_trace.merge(&places[position].stats);
        }
        for (key, stats) in context.tally.iter() {
            let identity = context.places.position(key).and_then(|place| identities[place]);
            if let Some(sums) = identity.and_then(|identity| sites.get_mut(&identity)) {
                sums.in_range.merge(&stats);
                sums.known.extend(stats.worst());
            }
        }
        let slow =
            sites.into_iter().filter_map(|((wait, identity), sums)| Self::new(context, wait, identity, sums));
        let mut slow: Vec<Self> = slow.collect();
        slow.compact_sort_by_key(|site| by_length(&site.known[0]));
        slow
    }

    fn new(context: &Context, wait: Wait, identity: u64, mut sums: Sums) -> Option<Self> {
        sums.known.compact_sort_by_key(by_length);
        let longest = sums.known.first().map(Span::duration).filter(|&longest| longest >= NOTICEABLE)?;
        let healthy = context.baseline.and_then(|baseline| baseline.lengths(identity));
        let normal = Normal::of(longest, &sums.in_trace, healthy.filter(|healthy| healthy.count() >= COMMON));
        let above_normal = match normal {
            Normal::Baseline(_) => healthy.map_or(0, |healthy| 2 * healthy.quantile(0.99)),
            Normal::Usual(usual) | Normal::Calm(usual) => usual.saturating_mul(FAR / 2),
            Normal::Always | Normal::Rare => 0,
        };
        let floor = above_normal.min(longest / 2).max(longest / MIN_SHARE).max(MIN_LENGTH);
        let buckets = sums.in_range.buckets();
        let slow = buckets.iter().filter(|bucket| bucket.greatest >= floor);
        let slow_time = total(slow.clone().map(|bucket| bucket.least.saturating_mul(bucket.count as Nanos)));
        Some(Self {
            wait,
            serves_request: sums.serves_request,
            known: sums.known,
            normal,
            slow_count: slow.map(|bucket| bucket.count).sum::<u64>() + sums.in_range.unfinished(),
            slow_time: slow_time.saturating_add(sums.in_range.unfinished_total()),
            places: sums.places,
            floor,
            open_floor: above_normal.min(floor),
        })
    }

    pub fn is_slow(&self, context: &Context, span: &Span) -> bool {
        // A wait that is still going on when the trace ends may yet be as long as any.
        let is_open =
            span.flags.contains(Flags::MISSING_END) && self.known[0].flags.contains(Flags::MISSING_END);
        span.duration() >= if is_open { self.open_floor } else { self.floor }
            && span.kind == self.known[0].kind
            && context.places.position(Key::of(span)).is_some_and(|place| self.places.contains(&place))
    }
}

impl Normal {
    fn of(longest: Nanos, own: &Stats, healthy: Option<&Stats>) -> Self {
        let is_far_above = |usual: &Nanos| longest / FAR >= *usual;
        let far_above = |stats: &Stats, share| Some(stats.quantile(share)).filter(is_far_above);
        match healthy {
            Some(healthy) if longest / 2 < healthy.max() => Normal::Always,
            Some(healthy) => far_above(healthy, USUAL).map_or(Normal::Always, Normal::Baseline),
            None if own.count() < COMMON => Normal::Rare,
            None => {
                let calm = || far_above(own, CALM).map(Normal::Calm);
                far_above(own, USUAL).map(Normal::Usual).or_else(calm).unwrap_or(Normal::Always)
            }
        }
    }
}
