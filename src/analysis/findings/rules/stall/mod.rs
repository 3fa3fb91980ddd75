//! Work that waited far too long: for a lock, a queue, a peer, a timer or the system.
//!
//! Only waits in work are looked at, so no list of idle waits is needed. `site` picks the places whose
//! waits are slow, this file finds what they were waiting for, `severity` weighs that, and `wording` tells it.

mod severity;
mod site;
mod wording;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::cause::Cause;
use crate::analysis::findings::context::Context;
use crate::analysis::findings::draft::Draft;
use crate::analysis::findings::evidence::{Evidence, Slow};
use crate::analysis::findings::holder;
use crate::analysis::requests::Wait;
use crate::model::{CompactSort, Flags, Kind, Nanos, Result, Span};
use site::{Reason, Site};

/// How many waiters' critical paths vote on the cause.
const WITNESSES: usize = 12;
/// They are those that end within this share of the longest wait after the first.
const TOGETHER: Nanos = 10;

/// The slow waits at one site.
pub struct Stall(Site);

impl Rule for Stall {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        Ok(Site::all_slow(context).into_iter().map(Self).collect())
    }

    fn estimate(&self) -> Estimate {
        severity::estimate(&self.0)
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let site = &self.0;
        let Some(slow) = evidence.slow(&site.known, |span| site.is_slow(context, span))? else {
            return Ok(None);
        };
        let reason = reason(context, site, &slow);
        let severity = severity::of(context, site, &slow, &reason);
        Ok(severity.map(|severity| wording::draft(context, site, &slow, &reason, severity)))
    }
}

fn reason(context: &Context, site: &Site, Slow { crowd, window, .. }: &Slow) -> Reason {
    let longest = crowd.longest();
    if !matches!(longest.kind, Kind::WaitLock | Kind::WaitChannel | Kind::WaitOther) {
        return Reason::Itself;
    }
    // The waits that end first are behind the original holder. Later ones may be behind the backlog.
    let long = crowd.spans.iter().take_while(|wait| wait.duration() >= longest.duration() / 2);
    let mut witnesses: Vec<&Span> = long.clone().filter(|wait| context.was_woken(wait)).collect();
    witnesses.compact_sort_by_key(|wait| wait.end);
    let first =
        witnesses.iter().take_while(|wait| wait.end - witnesses[0].end <= longest.duration() / TOGETHER);
    let walks: Vec<_> = first.take(WITNESSES).map(|wait| (wait.track, wait.range())).collect();
    let is_stuck = |wait: &&Span| wait.flags.contains(Flags::MISSING_END);
    let stuck = long.clone().filter(is_stuck).count();
    // A few waits that did end say little about a crowd that never moves.
    let has_moved = !walks.is_empty() && stuck <= 4 * witnesses.len();

    let guess = |first| {
        site.wait
            .may_have_holder()
            .then(|| holder::guess(context, window, first, site.wait))?
            .map(Reason::Guess)
    };
    if has_moved {
        Reason::Path(Cause::of(context, window, &walks, site.wait == Wait::Lock))
    } else if let Some(first) = long.clone().find(is_stuck).filter(|_| 2 * stuck >= long.clone().count()) {
        guess(first).unwrap_or(Reason::Stuck)
    } else if site.wait == Wait::Lock || longest.kind == Kind::WaitOther {
        guess(&longest).unwrap_or(Reason::Unknown)
    } else {
        Reason::Timer
    }
}
