//! Interrupt handlers take far more of a processor than they usually do.

use crate::analysis::findings::case::Case;
use crate::analysis::findings::episodes::Recurrence;
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{Draft, FindingKind, NOTICEABLE, Severity};
use crate::analysis::findings::levels::Levels;
use crate::analysis::sums;
use crate::analysis::words::{counted, percent};
use crate::engine::Series;
use crate::model::{Kind, Nanos, text::duration};

/// How much of one processor handlers must take, beyond three times their normal.
const STORM: f64 = 0.3;

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let busy = Levels::of(&case.trace.activity, &[Series::Of(Kind::Interrupt)]);
    let mut episodes = busy.smoothed(NOTICEABLE / 2).surges(STORM, case.range);
    episodes.retain(|episode| episode.weight >= NOTICEABLE as f64);
    let Some(recurrence) = Recurrence::of(&episodes) else { return Vec::new() };
    let range = recurrence.worst.range;
    let severity = Severity::of_delay(recurrence.worst.weight as Nanos);
    let examine = move |scene: &Scene| {
        let title = format!(
            "Interrupts took {} of a {} for {}, against the usual {}",
            percent(busy.mean(range)),
            case.trace.meta().vocabulary.processor,
            duration(range.duration()),
            percent(busy.mean_outside(recurrence.range))
        );
        let mut draft = Draft::new(FindingKind::Interrupts, severity, range, title);
        let symbols = case.trace.symbols();
        if let Some(tally) = scene.tally
            && let [handler] = sums::heaviest_names(tally, symbols, Kind::Interrupt, 1).1[..]
        {
            let (name, stats) = (symbols.text(handler), sums::of_name(tally, Kind::Interrupt, handler));
            let seen = scene.window.unwrap_or(range).duration();
            let (times, time) = (counted(stats.count(), "time"), duration(stats.time()));
            draft.detail(format!("{name} ran {times} in {}, for {time} in all.", duration(seen)));
            draft.finding.culprit = Some(name.to_string());
            stats.worst().iter().take(1).for_each(|worst| draft.show(*worst));
        }
        recurrence.tell(&mut draft);
        Some(draft)
    };
    vec![Lead::new(severity, range, examine).with_tally()]
}
