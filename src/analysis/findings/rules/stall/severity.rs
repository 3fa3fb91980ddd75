//! Whether slow waits are a finding, and how severe.

use super::super::rule::Estimate;
use super::site::{Normal, Reason, Site};
use crate::analysis::findings::cause::Cause;
use crate::analysis::findings::context::Context;
use crate::analysis::findings::draft::{COSTLY, MILLISECOND, SEVERE};
use crate::analysis::findings::evidence::Slow;
use crate::analysis::findings::finding::Severity;
use crate::analysis::requests::Wait;
use crate::model::{Flags, Kind, Nanos};

/// So many threads are a crowd, and no accident.
const CROWD: usize = 3;
/// Waits shorter than [`SEVERE`] matter if they add up to this.
const MUCH_HARM: Nanos = 400 * MILLISECOND;
/// One thread's wait matters from this length, unless it is known to be quick as a rule.
const LONE_DELAY: Nanos = 250 * MILLISECOND;
/// A queue is this many waiters on average, for this long.
const QUEUE: (f64, Nanos) = (2.0, 200 * MILLISECOND);
/// Where waits are always long, it takes this many at a time to make a bottleneck.
const BOTTLENECK: f64 = 5.0;
/// Waits that are the majority are a departure only if the program worked at this share of the rate without them.
const BUSY_ELSEWHERE: f64 = 0.3;

/// The most that a site can come to, by the overview.
pub fn estimate(site: &Site) -> Estimate {
    let longest = site.known[0].duration();
    let is_ordinary = site.normal == Normal::Always && !is_contended(site.wait) && !site.serves_request;
    let severity = match site.slow_count as usize {
        _ if is_ordinary || (longest < SEVERE && site.slow_time < MUCH_HARM) => Severity::Low,
        CROWD.. if longest >= SEVERE => Severity::High,
        _ => Severity::Medium,
    };
    Estimate { severity, harm: site.slow_time }
}

/// `None` if the waits are ordinary.
pub fn of(context: &Context, site: &Site, slow: &Slow, reason: &Reason) -> Option<Severity> {
    Some(
        by_size(site, slow)?
            .min(by_reason(site, slow, reason)?)
            .min(by_contrast(context, site, slow, reason)?),
    )
}

/// Nobody chooses to wait for these, however regularly it happens.
fn is_contended(wait: Wait) -> bool {
    matches!(wait, Wait::Lock | Wait::Room)
}

/// How much work was held up.
fn by_size(site: &Site, Slow { crowd, .. }: &Slow) -> Option<Severity> {
    let (longest, threads) = (crowd.longest(), crowd.tracks().len());
    let delay = longest.duration();
    let is_queue = crowd.mean_size() >= QUEUE.0 && crowd.range().duration() >= QUEUE.1;
    let is_quick_call =
        site.wait == Wait::System && (site.normal != Normal::Rare || longest.kind == Kind::WaitDisk);
    let enough = if threads > 1 || is_quick_call || site.serves_request { SEVERE } else { LONE_DELAY };
    if threads >= CROWD && delay >= SEVERE {
        Some(Severity::High)
    } else if delay >= enough || is_queue || (delay >= COSTLY && crowd.recurrence.harm() >= MUCH_HARM) {
        Some(Severity::Medium)
    } else {
        (delay >= COSTLY).then_some(Severity::Low)
    }
}

/// How sure it is that someone was waiting for that work.
fn by_reason(site: &Site, Slow { crowd, .. }: &Slow, reason: &Reason) -> Option<Severity> {
    let (longest, is_crowd) = (crowd.longest(), crowd.tracks().len() >= CROWD);
    let is_needed = site.serves_request || site.wait == Wait::Reply;
    let never_ends = longest.flags.contains(Flags::MISSING_END);
    match (reason, site.wait) {
        // The processors' own rule judges that.
        (Reason::Path(Cause::Starved), _) => Some(Severity::Low),
        (Reason::Path(Cause::Work(_)), Wait::Parts) => Some(Severity::Medium),
        (Reason::Path(Cause::Work(_)), _) | (Reason::Guess(_), _) => Some(Severity::High),
        (Reason::Path(Cause::Input), _) if is_needed => Some(Severity::High),
        // One mutex that is never free may be a way to park a thread, and one open call a long poll.
        (Reason::Stuck, Wait::Lock | Wait::Reply) if !is_crowd => Some(Severity::Low),
        (_, Wait::Lock) | (Reason::Stuck, Wait::Reply) => Some(Severity::High),
        (Reason::Stuck | Reason::Timer | Reason::Unknown, _) => {
            (is_needed && is_crowd).then_some(if never_ends { Severity::High } else { Severity::Medium })
        }
        (Reason::Path(_), Wait::Room) => (is_needed && is_crowd).then_some(Severity::Medium),
        (Reason::Path(_), _) => None,
        // One thread that sleeps has chosen to.
        (Reason::Itself, Wait::Sleep) => is_crowd.then_some(Severity::Medium),
        (Reason::Itself, Wait::Event | Wait::Reply) if never_ends && !is_crowd => None,
        (Reason::Itself, _) => Some(Severity::High),
    }
}

/// How far it departs from what is normal there.
fn by_contrast(context: &Context, site: &Site, slow: &Slow, reason: &Reason) -> Option<Severity> {
    let is_outlier = match site.normal {
        Normal::Baseline(_) => return Some(Severity::High),
        Normal::Usual(_) => true,
        Normal::Calm(_) => !slow.crowd.recurrence.repeats() && is_busy_elsewhere(context, slow),
        Normal::Always | Normal::Rare => false,
    };
    let passing = || {
        if slow.is_throughout {
            recurring(site, slow, reason, is_outlier)
        } else {
            passing(site, slow, reason, is_outlier)
        }
    };
    never_ending(site, slow, reason, is_outlier).or_else(passing).or_else(|| bottleneck(site, slow, reason))
}

/// Waits that outlast the trace. Where none ever ends, they may be subscriptions.
fn never_ending(
    site: &Site,
    Slow { crowd, .. }: &Slow,
    reason: &Reason,
    is_outlier: bool,
) -> Option<Severity> {
    let is_due = matches!(site.wait, Wait::Output | Wait::Reply | Wait::System)
        || (reason.has_holder() && crowd.tracks().len() >= CROWD);
    let is_stuck = is_outlier || is_contended(site.wait) || (site.normal == Normal::Rare && is_due);
    (crowd.longest().flags.contains(Flags::MISSING_END) && is_stuck).then_some(Severity::High)
}

/// Waits that are slow in only a part of the trace.
fn passing(site: &Site, Slow { crowd, .. }: &Slow, reason: &Reason, is_outlier: bool) -> Option<Severity> {
    let threads = crowd.tracks().len();
    // Where nobody waits as a rule, the slow waits are all that there are.
    let has_one_holder = matches!(reason, Reason::Path(Cause::Work(work)) if work.threads == 1);
    if is_outlier
        || is_contended(site.wait)
        || (has_one_holder && threads >= CROWD && !crowd.recurrence.repeats())
    {
        return Some(Severity::High);
    }
    let is_rare_job = site.normal == Normal::Rare
        && !crowd.longest().is_unfinished()
        && (threads > 1 || site.wait == Wait::Reply);
    (is_rare_job || matches!(site.wait, Wait::System | Wait::Output)).then_some(Severity::Medium)
}

/// Waits that are slow again and again, from start to end. That is mostly how the program works.
fn recurring(site: &Site, Slow { crowd, .. }: &Slow, reason: &Reason, is_outlier: bool) -> Option<Severity> {
    let is_long = crowd.longest().duration() >= SEVERE;
    if site.wait == Wait::Lock && crowd.mean_size() >= QUEUE.0 {
        return Some(if is_long && crowd.mean_size() >= BOTTLENECK {
            Severity::High
        } else {
            Severity::Medium
        });
    }
    let holds_others = reason.has_holder() && crowd.tracks().len() > 1;
    let severity = if is_long { Severity::Medium } else { Severity::Low };
    (is_outlier && (holds_others || site.wait == Wait::System)).then_some(severity)
}

/// Many requests always wait at one place. Only a baseline can tell whether a peer is slower than it should be.
fn bottleneck(site: &Site, Slow { crowd, .. }: &Slow, reason: &Reason) -> Option<Severity> {
    let is_limited = reason.has_holder()
        || matches!(reason, Reason::Timer)
        || site.wait == Wait::Sleep
        || site.wait == Wait::Room;
    let is_long = crowd.spans.iter().any(|wait| wait.duration() >= SEVERE && !wait.is_unfinished());
    let severity = if is_limited { Severity::Medium } else { Severity::Low };
    (site.serves_request && is_long && crowd.mean_size() >= BOTTLENECK).then_some(severity)
}

/// Tells slow waits that set in under a steady load from a burst of load at a place that is always slow.
fn is_busy_elsewhere(context: &Context, slow: &Slow) -> bool {
    let (running, range) = (context.level(Kind::Running), slow.crowd.range());
    running.mean_outside(range) >= BUSY_ELSEWHERE * running.mean(range).min(1.0)
}
