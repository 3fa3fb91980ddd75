//! Tells of a stall: who was held up, where, for how long and behind what.

use super::site::{Normal, Reason, Site};
use crate::analysis::findings::cause::{Cause, did};
use crate::analysis::findings::context::{Context, by_length};
use crate::analysis::findings::culprit::{Culprit, within};
use crate::analysis::findings::draft::{Depth, Draft, Title, Waiters};
use crate::analysis::findings::evidence::{Slow, Window};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::requests::Wait;
use crate::model::text::duration;
use crate::model::{Kind, Span};

pub fn draft(context: &Context, site: &Site, slow: &Slow, reason: &Reason, severity: Severity) -> Draft {
    let Slow { crowd, window, .. } = slow;
    let (longest, threads) = (crowd.longest(), crowd.tracks());
    let waiter = Culprit::at(context.trace, longest.stack, longest.track);
    let is_one_each = site.serves_request && 2 * crowd.spans.len() <= 3 * threads.len();
    let title = Title::Waiters(Waiters {
        threads: threads.iter().copied().collect(),
        is_lower_bound: !window.range.covers(crowd.range()) && site.slow_count > crowd.spans.len() as u64,
        noun: if is_one_each { "request" } else { context.trace.meta().vocabulary.thread },
        longest,
        place: place(context, site, reason, waiter),
    });
    let mut draft = Draft::new(kind(longest.kind), severity, crowd.range(), title);
    (draft.depth, draft.culprit) = (depth(site, reason), waiter);
    (draft.delay, draft.accounts_for) = (longest.duration(), 2 * longest.duration());
    draft.show(longest);
    tell_of_waiter(context, site, &longest, &mut draft);
    tell_of_reason(context, window, reason, &longest, &mut draft);
    draft.tracks.extend(threads);
    slow.apply(context, &mut draft);
    if slow.is_throughout {
        draft.harm = site.slow_time;
    }
    draft
}

fn kind(wait: Kind) -> FindingKind {
    match wait {
        Kind::WaitChannel => FindingKind::Channel,
        Kind::WaitNetwork => FindingKind::Network,
        Kind::Syscall => FindingKind::Syscall,
        Kind::WaitDisk => FindingKind::Disk,
        Kind::WaitSleep => FindingKind::Slow,
        _ => FindingKind::Lock,
    }
}

fn depth(site: &Site, reason: &Reason) -> Depth {
    match (reason, site.wait) {
        (Reason::Path(Cause::Starved), _) => Depth::Symptom,
        (Reason::Path(Cause::Work(_)) | Reason::Guess(_), _) | (_, Wait::Lock) => Depth::Cause,
        (Reason::Itself, Wait::System | Wait::Output | Wait::Sleep) | (Reason::Timer, _) => Depth::Call,
        // Busy processors lengthen waits for a peer too, by polling late.
        _ => Depth::Symptom,
    }
}

/// ` behind backend.defrag`, ` on a peer in main.fetch`.
fn place(context: &Context, site: &Site, reason: &Reason, waiter: Option<Culprit>) -> String {
    let name = |culprit: Culprit| culprit.brief(context.trace);
    let what = match (reason, site.wait, site.known[0].kind) {
        (Reason::Path(Cause::Work(work)), ..) if let Some(culprit) = work.culprit => {
            return format!(" behind {}", name(culprit));
        }
        (Reason::Guess(holder), ..) => return format!(", probably behind {}", name(holder.culprit)),
        (_, Wait::Lock, _) => " on a lock",
        (Reason::Timer, ..) | (_, Wait::Sleep, _) => " on a timer",
        (_, Wait::Room, _) => " in a queue",
        (_, Wait::Output, _) => " for a slow reader",
        (_, Wait::Parts, _) => " on other threads",
        (_, _, Kind::WaitDisk) => " in uninterruptible sleep",
        (_, Wait::System, _) => " in a syscall",
        (Reason::Path(Cause::Input), ..) | (_, Wait::Reply, _) | (_, _, Kind::WaitNetwork) => " on a peer",
        _ => "",
    };
    let code = waiter.filter(|waiter| matches!(waiter, Culprit::Code { .. }));
    format!("{what}{}", code.map(|code| format!(" in {}", name(code))).unwrap_or_default())
}

fn tell_of_waiter(context: &Context, site: &Site, longest: &Span, draft: &mut Draft) {
    let place = draft.culprit.map(|waiter| waiter.place_of(context.trace, Some(longest))).unwrap_or_default();
    draft.detail(format!("{} {}{place}.", context.who(longest.track), did(context, Some(*longest))));
    draft.details.extend(match site.normal {
        Normal::Baseline(usual) => Some(format!("In the baseline that takes {}.", duration(usual))),
        Normal::Usual(usual) => Some(format!("That usually takes {}.", duration(usual))),
        Normal::Calm(usual) => Some(format!("At other times that takes {}.", duration(usual))),
        Normal::Always | Normal::Rare => None,
    });
}

fn tell_of_reason(context: &Context, window: &Window, reason: &Reason, longest: &Span, draft: &mut Draft) {
    match reason {
        Reason::Path(Cause::Work(work)) => {
            let waiter = draft.culprit;
            work.apply(context, "It was held up by", draft);
            draft.culprit = draft.culprit.or(waiter);
        }
        Reason::Path(Cause::Starved) => draft.detail("Whoever it waited for was itself waiting to run."),
        Reason::Guess(holder) => {
            let (who, did) = (context.who(holder.track), did(context, holder.state));
            let place = holder.culprit.place_of(context.trace, holder.state.as_ref());
            draft.detail(format!(
                "The trace does not show who holds it up. It may be {who}, which {did}{place}."
            ));
            draft.details.extend(holder.culprit.callers(context.trace));
            draft.culprit = Some(holder.culprit);
            draft.tracks.push(holder.track);
        }
        Reason::Stuck | Reason::Unknown if draft.kind == FindingKind::Lock => {
            draft.detail("The trace does not show who holds it up.");
        }
        Reason::Path(Cause::Input) => tell_of_peer(context, window, longest, draft),
        Reason::Itself if longest.kind == Kind::WaitNetwork => tell_of_peer(context, window, longest, draft),
        _ => {}
    }
}

/// A peer in the same process shows as a thread that is held up for just as long as its client waits.
fn tell_of_peer(context: &Context, window: &Window, wait: &Span, draft: &mut Draft) {
    let fits = |state: &&Span| {
        matches!(state.kind, Kind::WaitSleep | Kind::Syscall | Kind::WaitLock)
            && wait.range().covers(state.range())
            && state.duration() >= wait.duration() / 10 * 9
            && context.trace.user_frame(state.stack).is_some()
    };
    if let Some(&state) = window.timelines.all().iter().filter(fits).min_by_key(|state| by_length(state)) {
        let (who, place) = (context.who(state.track), within(context.trace, state.stack));
        draft.detail(format!("The peer may be {who}, which {}{place}.", did(context, Some(state))));
        draft.tracks.push(state.track);
    }
}
