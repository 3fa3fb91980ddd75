//! Threads that pile up and never end, by the place they wait at.

use std::iter::successors;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::findings::case::{Case, by_length};
use crate::analysis::findings::evidence::Lead;
use crate::analysis::findings::finding::{COSTLY, Draft, FindingKind, Severity, Standing};
use crate::analysis::words;
use crate::engine::Part;
use crate::model::{
    Flags, Histogram, Key, Kind, Label, Nanos, Progress, Result, Span, TimeRange, Track, TrackClass,
    text::duration,
};

const FEWEST: u64 = 10;
const MANY: u64 = 50;
const MAX_ANCESTORS: usize = 4;
/// Births are counted in this many equal parts of the trace.
const ERAS: usize = 64;

/// The threads that are left waiting at one place.
struct Pile {
    count: u64,
    births: TimeRange,
    /// Bit `n` is set if any was born in that era.
    eras: u64,
    /// How many have waited there for most of their lives.
    stuck: u64,
    oldest: Span,
}

pub fn leads<'a>(case: &'a Case, progress: &Progress) -> Result<Vec<Lead<'a>>> {
    let overdue = overdue(case);
    if (overdue.len() as u64) < FEWEST {
        return Ok(Vec::new());
    }
    let covered = case.trace.covered;
    let mut piles = FxHashMap::<Key, Pile>::default();
    let mut add = |wait: &Span| {
        let born = case.trace.tracks.facts(wait.track).lifetime.start;
        let first = Pile { count: 0, births: TimeRange::at(born), eras: 0, stuck: 0, oldest: *wait };
        let pile = piles.entry(Key::of(wait)).or_insert(first);
        pile.count += 1;
        pile.births = pile.births.union(TimeRange::at(born));
        pile.eras |= 1 << ((born - covered.start) / (covered.duration() / ERAS as Nanos + 1)).clamp(0, 63);
        pile.stuck += u64::from(wait.duration() >= (covered.end - born) / 2);
        pile.oldest = std::cmp::min_by_key(pile.oldest, *wait, by_length);
    };
    // What is open when the trace ends is in no slice, so this replays nothing.
    let end = TimeRange::at(covered.end);
    for block in case.trace.parts(end).into_iter().filter(|part| matches!(part, Part::Stored(_))) {
        progress.check()?;
        case.trace.read(block, end, &mut |spans| {
            let last =
                spans.iter().filter(|span| span.flags.contains(Flags::MISSING_END) && !span.stack.is_none());
            let waits = last.filter(|span| span.kind.is_wait() || span.kind == Kind::Syscall);
            waits.filter(|wait| overdue.contains(&wait.track)).for_each(&mut add);
        })?;
    }
    let mut piles: Vec<Pile> = piles.into_values().collect();
    piles.sort_by_key(|pile| (std::cmp::Reverse(pile.count), pile.oldest.track));
    Ok(piles.iter().filter_map(|pile| Some(lead(case, draft(case, pile)?, pile.oldest.track))).collect())
}

/// Threads that wait inside a library are laid to the user's code that had them started.
fn lead<'a>(case: &'a Case, draft: Draft, oldest: Track) -> Lead<'a> {
    if draft.finding.culprit.is_some() {
        return Lead::settled(draft);
    }
    let birth = |track| TimeRange::at(case.trace.tracks.facts(track).lifetime.start).padded(1);
    let focus = TimeRange::new(birth(oldest).start - COSTLY, birth(oldest).end);
    Lead::new(draft.finding.severity, focus, move |scene| {
        let mut draft = draft.clone();
        let creation = |track| {
            scene.timelines.states(track, birth(track)).first().filter(|first| first.kind == Kind::Runnable)
        };
        let mut creations = successors(creation(oldest), |first| creation(first.peer)).take(MAX_ANCESTORS);
        if let Some(first) = creations.find(|first| case.trace.user_frame(first.peer_stack).is_some()) {
            draft.detail(format!("It goes back to a call{}.", case.within(first.peer_stack)));
            case.accuse(&mut draft, first.peer_stack, first.peer);
        }
        Some(draft)
    })
}

/// Those that began in the range and have far outlived the others of their group.
fn overdue(case: &Case) -> FxHashSet<Track> {
    let covered = case.trace.covered;
    let threads = case.trace.tracks.of_class(TrackClass::Thread).iter();
    let born = threads
        .filter(|(_, facts)| facts.lifetime.start > covered.start && facts.lifetime.start <= case.range.end);
    let mut lives = FxHashMap::<Label, Histogram>::default();
    for (_, facts) in born.clone().filter(|(_, facts)| facts.lifetime.end < covered.end) {
        lives.entry(facts.group).or_default().add(facts.lifetime.duration());
    }
    let limits: FxHashMap<Label, Nanos> =
        lives.iter().map(|(group, lives)| (*group, 3 * lives.quantile(0.9))).collect();
    let left = born.filter(|(_, facts)| facts.lifetime.end >= covered.end && !facts.has(Kind::WaitIdle));
    let overdue =
        left.filter(|(_, facts)| facts.lifetime.duration() >= limits.get(&facts.group).copied().unwrap_or(0));
    overdue.map(|(track, _)| *track).collect()
}

fn draft(case: &Case, pile: &Pile) -> Option<Draft> {
    let (covered, wait) = (case.trace.covered, pile.oldest);
    let is_stuck = pile.stuck * 2 > pile.count;
    let is_steady = pile.eras.count_ones() >= 3 && pile.births.duration() >= COSTLY;
    let goes_on = is_steady && covered.end - pile.births.end <= pile.births.duration() / 4;
    // A pool is started all at once, and its workers go on working.
    let has_ever_ended = case.trace.tally.get(Key::of(&wait)).is_some_and(|stats| stats.count() > 0);
    // No pool waits for its work by sending.
    let is_sending = case.waited_on(Key::of(&wait)).contains("send");
    let severity = match pile.count {
        ..FEWEST => return None,
        MANY.. if goes_on && is_stuck && matches!(wait.kind, Kind::WaitChannel | Kind::WaitLock) => {
            Severity::High
        }
        _ if goes_on || (is_steady && is_stuck) => Severity::Medium,
        count if (count >= MANY || is_sending) && is_stuck && !has_ever_ended => Severity::Medium,
        _ => return None,
    };
    let range =
        if is_steady && !goes_on { pile.births } else { TimeRange::new(pile.births.start, covered.end) };
    let title =
        format!("{} piled up{} and never ended", case.threads(pile.count as usize), case.within(wait.stack));
    let mut draft = Draft::new(FindingKind::Leak, severity, range, title);
    draft.show(wait);
    draft.detail(format!(
        "The oldest, {}, {} for {}.",
        case.who(wait.track),
        words::did(case.trace, &wait),
        duration(wait.duration())
    ));
    if goes_on {
        let rate = pile.count as f64 * 1e9 / range.duration() as f64;
        draft.detail(format!("They were still coming when the trace ended, about {rate:.0} a second."));
    }
    case.accuse(&mut draft, wait.stack, wait.track);
    if draft.finding.culprit.is_none() {
        draft.detail(format!("They began in {}.", case.trace.symbols().text(case.group(wait.track))));
    }
    // Behind a stalled lock or queue they pile up as well.
    draft.standing = Standing::Effect;
    Some(draft)
}
