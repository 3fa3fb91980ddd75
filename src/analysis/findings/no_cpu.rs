//! The kernel kept a program's threads from running. It takes the kernel's input beside the program's to see.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::{by_length, time_in, total};
use super::culprit::Culprit;
use super::draft::{COSTLY, Depth, Draft, NOTICEABLE, severity_of};
use super::episodes::{Episode, Recurrence};
use super::finding::{FindingKind, Severity};
use crate::analysis::lanes::Seeker;
use crate::analysis::range_set::RangeSet;
use crate::analysis::why::{ProcessorWaits, RanInstead, Timelines};
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::text::duration;
use crate::model::{CompactSort, InputId, Kind, Nanos, Progress, Result, Span, TimeRange, Track, TrackClass};

/// Shorter waits happen all the time.
const MIN_WAIT: Nanos = 300_000;
/// From this share of an episode, the program stood still.
const STILL: f64 = 0.8;
/// It slowed down if it lost these shares together: of the time in which it wanted a CPU, and of all time.
const SLOWED: (f64, f64) = (0.25, 0.06);
/// Short waits matter from this share of the time in which the threads wanted to run.
const MIN_SHARE: f64 = 0.2;
/// In a program that slowed down, a delay may be this many times one wait.
const HAND_OVERS: Nanos = 20;
/// Another process is blamed if all others together had the CPU for this share of the waits.
const MIN_EXPLAINED: f64 = 0.4;
const MAX_NAMED: usize = 3;

/// The finding for one runtime's input, if it has one in `range`. `trace` has all inputs.
pub fn find(trace: &Trace, runtime: InputId, range: TimeRange, progress: &Progress) -> Result<Option<Draft>> {
    let program = Program::read(trace, runtime, range, progress)?;
    let Some(recurrence) = Recurrence::of(&program.episodes(), range) else { return Ok(None) };
    let Some(mut draft) = program.draft(recurrence.worst.range, progress)? else { return Ok(None) };
    recurrence.apply(&mut draft);
    Ok(Some(draft))
}

/// A program as the kernel saw it.
struct Program<'a> {
    trace: &'a Trace,
    /// The joined threads, and the others of their processes.
    threads: FxHashSet<Track>,
    /// Their runs and their waits for a CPU.
    timelines: Timelines,
    /// Each wait of a joined thread, with a part of it in which the program was not on that CPU itself.
    losses: Vec<(Span, TimeRange)>,
    /// The time that those parts cover.
    lost: RangeSet,
}

impl<'a> Program<'a> {
    fn read(trace: &'a Trace, runtime: InputId, range: TimeRange, progress: &Progress) -> Result<Self> {
        let range = range.intersection(trace.inputs.list()[runtime.index()].extent());
        let joined: FxHashSet<Track> = trace.joins.kernel_threads(runtime).collect();
        let process = |thread: Track| (thread.input(), trace.tracks.facts(thread).group);
        let processes: FxHashSet<_> = joined.iter().map(|thread| process(*thread)).collect();
        let named = processes.iter().filter(|(_, process)| !process.is_none());
        let siblings = named.flat_map(|&(input, process)| {
            let threads = trace.tracks.of_input(TrackClass::Thread, input);
            threads
                .filter(move |it| it.facts.group == process && it.facts.has(Kind::Running))
                .map(|it| it.track)
        });
        let threads: FxHashSet<Track> = siblings.chain(joined.iter().copied()).collect();
        let wanted = |span: &Span| match span.kind {
            Kind::Running if threads.contains(&span.track) => Some(0),
            Kind::Runnable if span.duration() >= MIN_WAIT && joined.contains(&span.track) => Some(0),
            _ => None,
        };
        let [timelines] = Timelines::read(trace, range.padded(1), progress, wanted)?;
        let losses = losses(&timelines, range);
        let lost = losses.iter().map(|(_, part)| *part).collect();
        Ok(Self { trace, threads, timelines, losses, lost })
    }

    fn runs(&self) -> impl Iterator<Item = &Span> {
        self.timelines.all().iter().filter(|span| span.kind == Kind::Running)
    }

    /// Each weighs the time in which some thread was kept from running. A standstill comes before a slowdown
    /// of the same severity, so that the ordinary waits on a busy host do not blur it. Far smaller episodes
    /// are left out for the same reason.
    fn episodes(&self) -> Vec<Episode> {
        let wanted: RangeSet = self.runs().map(Span::range).chain(self.lost.ranges()).collect();
        let allowance =
            |time| SLOWED.0 * wanted.within(TimeRange::new(0, time)) as f64 + SLOWED.1 * time as f64;
        let dense = [self.lost.dense_ranges(|time| STILL * time as f64), self.lost.dense_ranges(allowance)];
        let [still, slowed] = dense.map(|ranges| {
            let episodes =
                ranges.into_iter().map(|range| Episode { range, weight: self.lost.within(range) as f64 });
            episodes.filter(|episode| episode.weight >= NOTICEABLE as f64).collect::<Vec<_>>()
        });
        let severity = |episodes: &[Episode]| episodes.iter().map(|it| severity_of(it.weight as Nanos)).max();
        let mut episodes = if severity(&still) >= severity(&slowed) { still } else { slowed };
        let worst = episodes.iter().map(|episode| episode.weight).fold(0.0, f64::max);
        episodes.retain(|episode| episode.weight >= worst / 2.0);
        episodes
    }

    fn draft(&self, range: TimeRange, progress: &Progress) -> Result<Option<Draft>> {
        let (trace, time) = (self.trace, self.lost.within(range));
        let losses = || self.losses.iter().filter(|(_, part)| range.covers(*part));
        let Some(longest) = losses().map(|(wait, _)| *wait).min_by_key(by_length) else { return Ok(None) };
        let (waited, ran) = (
            total(losses().map(|(_, part)| part.duration())),
            total(self.runs().map(|run| time_in(run, range))),
        );
        let share = waited as f64 / (waited as f64 + ran as f64);
        if share < MIN_SHARE && longest.duration() < COSTLY {
            return Ok(None);
        }
        let rivals = self.rivals(range, progress)?;
        let had = total(rivals.iter().map(|rival| rival.time));
        let blamed = rivals
            .first()
            .filter(|_| had as f64 >= MIN_EXPLAINED * time as f64)
            .map(|rival| rival.longest.track);
        let ran_meanwhile = total(self.runs().map(|run| self.lost.within(run.range().intersection(range))));
        let is_still = time as f64 >= STILL * range.duration() as f64;
        let title = format!(
            "{}{} had no CPU for {}{}: {}",
            if ran_meanwhile > time / 2 { "Threads of " } else { "" },
            process_name(trace, longest.track),
            duration(time),
            if is_still { String::new() } else { format!(" of {}", duration(range.duration())) },
            blamed.map_or("no recorded process had it".into(), |rival| format!(
                "{} had it",
                process_name(trace, rival)
            )),
        );
        let mut draft = Draft::new(FindingKind::Cpu, severity_of(time), range, title);
        if !is_still && blamed.is_none() {
            draft.at_most(Severity::Medium);
        }
        draft.depth = if draft.severity > Severity::Low { Depth::Host } else { Depth::Symptom };
        draft.delay = longest.duration();
        draft.accounts_for = if is_still {
            time.saturating_mul(2)
        } else {
            time.min(longest.duration().saturating_mul(HAND_OVERS))
        };
        draft.culprit = blamed.map(Culprit::Thread);
        self.show_victim(longest, &mut draft, progress)?;
        self.name_rivals(&rivals, &mut draft);
        Ok(Some(draft))
    }

    /// The other processes that ran during the waits in a range, most first, each by its busiest thread.
    fn rivals(&self, range: TimeRange, progress: &Progress) -> Result<Vec<RanInstead>> {
        // `ProcessorWaits` takes no waits that overlap, so each moment goes to the wait that began first.
        let (mut waits, mut covered) = (Vec::new(), range.start);
        for (wait, part) in self.losses.iter().filter(|(_, part)| range.covers(*part)) {
            if part.end > covered {
                waits.push((wait.track, TimeRange::new(part.start.max(covered), part.end)));
                covered = part.end;
            }
        }
        let threads = ProcessorWaits::find(&self.timelines, &waits).ran_instead(self.trace, progress)?;
        let mut processes = FxHashMap::<String, RanInstead>::default();
        for thread in threads.into_iter().filter(|ran| !self.threads.contains(&ran.longest.track)) {
            let process = processes.entry(process_name(self.trace, thread.longest.track));
            process.and_modify(|sum| sum.time = sum.time.saturating_add(thread.time)).or_insert(thread);
        }
        let mut rivals: Vec<RanInstead> = processes.into_values().collect();
        rivals.compact_sort_by_key(|rival| (Reverse(rival.time), rival.longest.track));
        Ok(rivals)
    }

    /// Selects what the runtime had on the thread during its longest wait or, if nothing, that wait.
    fn show_victim(&self, wait: Span, draft: &mut Draft, progress: &Progress) -> Result<()> {
        let trace = self.trace;
        let is_victim = |span: &Span| {
            matches!(span.kind, Kind::Running | Kind::Syscall | Kind::Span)
                && trace.joins.kernel_thread_under(span) == Some(wait.track)
                && time_in(span, wait.range()) > wait.duration() / 2
        };
        let seeker = Seeker { trace, progress };
        let victim = seeker.first_by_rank(wait.range(), |span| is_victim(span).then(|| span.duration()))?;
        let meanwhile = victim.map(|span| match span.kind {
            Kind::Span => format!(", in the middle of {}", words::reason(trace, &span)),
            Kind::Syscall => format!(", while {} was in a syscall on it", words::who(trace, span.track)),
            _ => format!(", while {} seemed to run on it", words::who(trace, span.track)),
        });
        let (who, time) = (words::who(trace, wait.track), duration(wait.duration()));
        draft.detail(format!("Thread {who} waited {time} for a CPU{}.", meanwhile.unwrap_or_default()));
        draft.show(victim.unwrap_or(wait));
        draft.tracks.push(wait.track);
        Ok(())
    }

    fn name_rivals(&self, rivals: &[RanInstead], draft: &mut Draft) {
        let (trace, least) = (self.trace, self.lost.within(draft.range) / 10);
        for rival in rivals.iter().take(MAX_NAMED).filter(|rival| rival.time >= least) {
            let (run, time) = (rival.longest, duration(rival.time));
            let cpu = run.processor().map_or("a CPU".into(), |cpu| words::who(trace, cpu));
            draft.detail(format!("{} had {cpu} for {time} of that time.", process_name(trace, run.track)));
            draft.tracks.extend([run.track].into_iter().chain(run.processor()));
        }
        if draft.culprit.is_none() {
            draft.detail("A CPU quota may have throttled it. Record all processes (`perf record -a`) to see any other.");
        }
    }
}

/// The parts of waits in which no thread of the program itself had the CPU, in order.
fn losses(timelines: &Timelines, range: TimeRange) -> Vec<(Span, TimeRange)> {
    let of_kind = |kind| timelines.all().iter().filter(move |span| span.kind == kind);
    let mut runs = FxHashMap::<Option<Track>, Vec<TimeRange>>::default();
    of_kind(Kind::Running).for_each(|run| runs.entry(run.processor()).or_default().push(run.range()));
    let runs: FxHashMap<_, RangeSet> =
        runs.into_iter().map(|(cpu, runs)| (cpu, runs.into_iter().collect())).collect();
    let (mut losses, no_runs) = (Vec::new(), RangeSet::default());
    for wait in of_kind(Kind::Runnable).filter(|wait| !wait.is_unfinished()) {
        let own = runs.get(&ProcessorWaits::processor_of(timelines, wait)).unwrap_or(&no_runs);
        let parts = own.outside(wait.range().intersection(range));
        losses.extend(parts.filter(|part| part.duration() >= MIN_WAIT).map(|part| (*wait, part)));
    }
    losses.compact_sort_by_key(|(wait, part)| (part.start, wait.track));
    losses
}

/// The name of a thread's process without its id or, where the trace has no processes, the thread's own.
fn process_name(trace: &Trace, thread: Track) -> String {
    let group = trace.symbols().text(trace.tracks.facts(thread).group);
    let process = group.rsplit_once(' ').filter(|(_, id)| id.parse::<u32>().is_ok()).map(|(name, _)| name);
    let names = [process.unwrap_or_default().into(), trace.track_name(thread).name];
    names.into_iter().find(|name: &String| !name.is_empty()).unwrap_or_else(|| words::who(trace, thread))
}
