//! The world is stopped for long, or over and over.

use crate::analysis::findings::case::{Case, by_length, usual};
use crate::analysis::findings::episodes::{Crowd, Recurrence};
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{COSTLY, Draft, FindingKind, NOTICEABLE, Severity, Standing};
use crate::analysis::findings::levels::Levels;
use crate::analysis::words::{self, percent};
use crate::engine::Series;
use crate::model::{Kind, Nanos, Span, StackId, Stats, Track, text::duration};

/// The share of the time from which many short pauses are a finding.
const OFTEN: f64 = 0.15;

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let known = case.keys(&[Kind::Pause]).flat_map(|(_, stats, _)| stats.worst());
    let Some(&longest) = known.min_by_key(|pause| by_length(pause)) else { return Vec::new() };
    let mut leads = Vec::new();
    if longest.duration() >= NOTICEABLE {
        let examine = move |scene: &Scene| long_pause(case, scene, longest);
        leads.push(Lead::new(Severity::of_delay(longest.duration()), longest.range(), examine));
    }
    let stopped = Levels::of(&case.trace.activity, &[Series::Of(Kind::Pause)]);
    let mut episodes = stopped.smoothed(NOTICEABLE).surges(OFTEN, case.range);
    episodes.retain(|episode| episode.weight >= COSTLY.max(2 * longest.duration()) as f64);
    if let Some(recurrence) = Recurrence::of(&episodes) {
        let (range, lost) = (recurrence.worst.range, recurrence.worst.weight as Nanos);
        let examine = move |scene: &Scene| Some(many_pauses(case, scene, &stopped, &recurrence));
        leads.push(Lead::new(Severity::of_delay(lost), range, examine).with_tally());
    }
    leads
}

fn long_pause(case: &Case, scene: &Scene, longest: Span) -> Option<Draft> {
    let is_long = |span: &&Span| span.kind == Kind::Pause && span.duration() >= longest.duration() / 3;
    let crowd =
        Crowd::of(scene.timelines.others(Track::GLOBAL).iter().filter(is_long).copied().chain([longest]))?;
    let pause = crowd.longest();
    let title = format!(
        "The world was stopped for {}: {}",
        duration(pause.duration()),
        words::reason(case.trace, &pause)
    );
    let mut draft =
        Draft::new(FindingKind::Pause, Severity::of_delay(pause.duration()), crowd.range(), title);
    draft.show(pause);
    if let Some(usual) = usual(&case.trace.tally.sum(|kind| kind == Kind::Pause)) {
        draft.detail(format!("The usual pause is {}.", duration(usual)));
    }
    // A pause begins with the request to stop, and lasts until the last thread has complied.
    let is_late = |run: &&Span| {
        run.kind == Kind::Running
            && run.track != pause.peer
            && run.range().intersection(pause.range()).duration() >= pause.duration() / 4 * 3
    };
    match scene.timelines.all().iter().filter(is_late).min_by_key(|run| by_length(run)) {
        Some(late) => {
            draft.detail(format!("{} was slow to stop{}.", case.who(late.track), case.within(late.stack)));
            case.accuse(&mut draft, late.stack, late.track);
        }
        None => case.accuse(&mut draft, asked_at(scene, &pause), pause.peer),
    }
    crowd.recurrence.tell(&mut draft);
    Some(draft)
}

fn many_pauses(case: &Case, scene: &Scene, stopped: &Levels, recurrence: &Recurrence) -> Draft {
    let range = recurrence.worst.range;
    let share = stopped.mean(range);
    let title =
        format!("The world was stopped {} of the time for {}", percent(share), duration(range.duration()));
    let mut draft = Draft::new(
        FindingKind::Pause,
        Severity::of_delay((share * range.duration() as f64) as Nanos),
        range,
        title,
    );
    let pauses = || scene.tally.unwrap_or(&case.tally).iter().filter(|(key, _)| key.kind == Kind::Pause);
    let longest = pauses().flat_map(|(_, stats)| stats.worst()).filter(|pause| pause.range().overlaps(range));
    let longest = longest.min_by_key(|pause| by_length(pause));
    if let Some(pause) = longest {
        draft.detail(format!(
            "The longest took {} ({}).",
            duration(pause.duration()),
            words::reason(case.trace, pause)
        ));
        draft.show(*pause);
        if words::reason(case.trace, pause).contains("GC") {
            draft.standing = Standing::Effect;
        }
    }
    let place = |stats: &Stats| stats.worst().first().map_or(StackId::NONE, |pause| asked_at(scene, pause));
    if let Some((stack, _)) = case.heaviest_code(pauses().map(|(_, stats)| (place(stats), stats.time()))) {
        case.accuse(&mut draft, stack, longest.map_or(Track::NONE, |pause| pause.peer));
    }
    recurrence.tell(&mut draft);
    if recurrence.is_throughout(case) {
        draft.make_background();
    }
    draft
}

/// Where a pause was asked for or, if the trace does not say, where the asker next stopped.
fn asked_at(scene: &Scene, pause: &Span) -> StackId {
    let run = scene.timelines.states(pause.peer, pause.range()).last();
    pause.stack.or(pause.peer_stack).or(run.map_or(StackId::NONE, |run| run.stack))
}
