//! A guess at who holds up waits that nobody is seen to end.
//!
//! A holder that does not let go wakes nobody, and some traces have no wakers at all. But a holder has been in
//! the middle of something ever since the first waiter came, and it is usually near them in the code.

use super::context::{Context, time_in, total};
use super::culprit::Culprit;
use super::evidence::Window;
use crate::analysis::requests::Wait;
use crate::formats::names;
use crate::model::{Flags, Frame, Kind, Nanos, Span, TimeRange, Track, TrackClass};

/// A holder is in the middle of something for this share of the time that the first waiter waits.
const OCCUPIED: f64 = 0.7;
/// How many of the waiter's innermost functions are looked for in a holder's stacks.
const NEAR_FRAMES: usize = 3;
/// More threads than this stuck at one place are fellow victims, unless they are inside the waiter's function.
const MAX_HOLDERS: u64 = 2;

/// What links a thread to the waiters, the strongest last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    /// It runs code of the package in which they wait.
    Package,
    /// It went into what it is doing just as the first of them came.
    Timing,
    /// It was called by one of the functions that called the wait.
    Caller,
    /// It is inside the very function in which they wait.
    Function,
}

/// The likely holder.
pub struct Holder {
    pub track: Track,
    /// The state that it was in for most of the time, if any was that long.
    pub state: Option<Span>,
    pub culprit: Culprit,
}

/// `first` is the longest of the waits, and `wait` what it is for.
pub fn guess(context: &Context, window: &Window, first: &Span, wait: Wait) -> Option<Holder> {
    let range = first.range().intersection(window.range);
    let frames = context.trace.symbols().frames(first.stack);
    let near: Vec<Frame> =
        frames.iter().filter(|frame| frame.role.is_user_code()).take(NEAR_FRAMES).copied().collect();
    let weakest = if wait == Wait::Lock { Link::Package } else { Link::Timing };
    // A kernel's trace has every process, and a lock is seldom shared between them.
    let group = |track| context.trace.tracks.facts(track).group;
    let is_near = |track: Track| {
        track.is(TrackClass::Thread) && (context.has_own_scheduler() || group(track) == group(first.track))
    };
    let threads = window.timelines.all().chunk_by(|one, other| one.track == other.track);
    let suspects = threads.filter(|spans| is_near(spans[0].track)).filter_map(|spans| {
        let states = window.timelines.states(spans[0].track, range);
        let suspect = Suspect::of(context, states, first, range)?;
        let link = suspect.link(context, window, first, &near).filter(|&link| link >= weakest)?;
        Some((link, suspect))
    });
    let (_, suspect) = suspects.max_by_key(|(link, suspect)| (*link, suspect.time, suspect.longest.track))?;
    let weights = suspect.states.iter().flat_map(|state| window.stacks_of(state, time_in(state, range)));
    let state = Some(suspect.longest).filter(|state| time_in(state, range) >= range.duration() / 2);
    Some(Holder { track: suspect.longest.track, state, culprit: Culprit::shared_by(context.trace, weights)? })
}

/// A thread that was occupied for as long as the others waited.
struct Suspect<'a> {
    states: &'a [Span],
    longest: Span,
    time: Nanos,
}

impl<'a> Suspect<'a> {
    fn of(context: &Context, states: &'a [Span], first: &Span, range: TimeRange) -> Option<Self> {
        let is_occupied = |state: &&Span| match context.places.get(state) {
            None => !state.flags.contains(Flags::GC_WORKER),
            Some(place) if place.wait == Wait::Lock || state.stack == first.stack => {
                time_in(state, range) < range.duration() / 4
            }
            // A thread that stops for good where no other ever waited is not idling.
            Some(place) if !place.wait.is_in_work() => {
                place.stats.count() + place.stats.unfinished() == 1
                    && state.flags & Flags::UNFINISHED == Flags::MISSING_END
            }
            // A thread that goes through many short waits is going about its usual business.
            Some(place) => place.wait == Wait::System || time_in(state, range) >= range.duration() / 4,
        };
        let time = total(states.iter().filter(is_occupied).map(|state| time_in(state, range)));
        let longest = *states.iter().filter(is_occupied).max_by_key(|state| time_in(state, range))?;
        let lasts = context.trace.tracks.facts(longest.track).lifetime.end >= first.end;
        (lasts && time as f64 >= OCCUPIED * range.duration() as f64).then_some(Self { states, longest, time })
    }

    fn link(&self, context: &Context, window: &Window, first: &Span, near: &[Frame]) -> Option<Link> {
        let symbols = context.trace.symbols();
        let frames = symbols.frames(self.longest.stack);
        let shared = near.iter().position(|near| frames.iter().any(|frame| frame.function == near.function));
        let place = context.places.get(&self.longest);
        let is_fellow = place.is_some_and(|place| {
            let is_same_place = context.places.get(first).is_some_and(|waiters| std::ptr::eq(place, waiters));
            is_same_place || (place.stats.unfinished() > MAX_HOLDERS && shared != Some(0))
        });
        let package = |frame: &Frame| names::package(&symbols.text(frame.function)).to_owned();
        match shared {
            _ if is_fellow => None,
            Some(0) => Some(Link::Function),
            Some(_) => Some(Link::Caller),
            None if self.began_with(context, window, first) => Some(Link::Timing),
            None => {
                let theirs = package(near.first()?);
                frames.iter().any(|frame| package(frame) == theirs).then_some(Link::Package)
            }
        }
    }

    /// Whether it was created, or last left an idle wait, at about the time that the first waiter came.
    fn began_with(&self, context: &Context, window: &Window, first: &Span) -> bool {
        let (track, slack) = (self.longest.track, first.duration() / 4);
        let before = window.timelines.states(track, TimeRange::new(first.start - slack, first.start + slack));
        let was_idle = before.iter().any(|state| context.places.is_idle(state) && !state.is_unfinished());
        let born = context.trace.tracks.facts(track).lifetime.start;
        let is_new = born > context.trace.covered.start && (born - first.start).abs() <= slack;
        let has_stopped =
            self.longest.kind != Kind::Running && (self.longest.start - first.start).abs() <= slack;
        !first.flags.contains(Flags::MISSING_START) && (was_idle || is_new || has_stopped)
    }
}
