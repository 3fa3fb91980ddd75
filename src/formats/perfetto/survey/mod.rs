//! The second pass: decodes every batch once, now that the clocks and the tracks are known.
//!
//! Workers each make a `part`, and this file joins those in file order. The pass finds the time that
//! each batch covers, the losses and the points of flows, names the lanes, and completes the
//! checkpoints with the sums of incremental counters.

mod part;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

pub use part::{BatchReach, Reach};
use part::{NO_TIME, Part};

use super::bundle::Handover;
use super::ftrace_types::EventTypes;
use super::index::{Batch, Index};
use super::loss::{Loss, LossFinder, Mark};
use super::packet::describe_kind;
use super::sequence::{State, Sums};
use crate::formats::ScanContext;
use crate::formats::steps::{Op, StepSorter};
use crate::model::{CompactSort, MAX_TIME, Nanos, Result, TimeRange, Warnings, parallel, text};

/// The batches of one part share a worker's caches of names.
const PART_BATCHES: usize = 8;
/// Parts wait for their turn, so each worker makes only so many ahead.
const ROUND_PARTS: usize = 16;
/// Of the kinds of packet that are not shown, the warning names this many.
const NAMED_KINDS: usize = 6;

#[derive(Default)]
pub struct Survey {
    /// From the first event to the last, on the trace's clock.
    pub extent: TimeRange,
    /// For each batch.
    pub reaches: Vec<BatchReach>,
    /// The CPUs that have events, each with the time of its first.
    pub cpus: BTreeMap<u16, Nanos>,
    /// By CPU, in order: its losses, and its last switch in each batch.
    handovers: Vec<Vec<Handover>>,
    pub has_switches: bool,
    /// By `BlockStage`, whether any event has it.
    pub block_stages: [bool; 3],
    /// In order of time.
    pub losses: Vec<Loss>,
    pub types: EventTypes,
    /// The number of events without a time, by kind.
    pub untimed: BTreeMap<u32, u64>,
    /// Whether a flow ends at the next slice of its thread, wherever that is.
    pub has_loose_flows: bool,
    pub warnings: Warnings,
}

impl Survey {
    /// Also returns a sorter that holds the points of the flows.
    pub fn take(context: &ScanContext, index: &mut Index) -> Result<(Self, StepSorter)> {
        let mut pass = Pass::run(context, index)?;
        if pass.survey.extent.end.saturating_sub(pass.survey.extent.start) > MAX_TIME {
            // A date among times since boot, say: events that are decades from the rest lose their times.
            index.believable =
                TimeRange::at(pass.survey.typical_time()).padded(MAX_TIME / 2).intersection(index.believable);
            drop(pass);
            pass = Pass::run(context, index)?;
        }
        let Pass { mut survey, flows, losses, .. } = pass;
        index.tracks.merge_lanes(&index.symbols);
        survey.add_losses(losses.finish());
        survey.warn_of_unshown();
        Ok((survey, flows))
    }

    /// The last change of a CPU's task before `time`, of those that end a batch or begin a loss.
    pub fn handover_before(&self, cpu: u16, time: Nanos) -> Option<Handover> {
        let handovers = self.handovers.get(usize::from(cpu))?;
        handovers[..handovers.partition_point(|handover| handover.time < time)].last().copied()
    }

    /// One more than the greatest number of a CPU.
    pub fn cpu_count(&self) -> usize {
        self.cpus.last_key_value().map_or(0, |(&cpu, _)| usize::from(cpu) + 1)
    }

    fn add_handover(&mut self, cpu: u16, handover: Handover) {
        self.handovers.resize_with(self.handovers.len().max(usize::from(cpu) + 1), Vec::new);
        self.handovers[usize::from(cpu)].push(handover);
    }

    fn add_losses(&mut self, mut losses: Vec<Loss>) {
        losses.retain(|loss| loss.cpu.is_none_or(|cpu| self.cpus.contains_key(&cpu)));
        for (cpu, time) in losses.iter().filter_map(|loss| loss.cpu.zip(loss.from)) {
            self.add_handover(cpu, Handover { time, switch: None });
        }
        self.handovers.iter_mut().for_each(|handovers| handovers.compact_sort_by_key(Handover::rank));
        self.losses = losses;
    }

    /// The median of the batches' first and last times.
    fn typical_time(&self) -> Nanos {
        let reaches =
            self.reaches.iter().flat_map(|batch| [batch.kernel, batch.steps]).filter(|it| !it.is_empty());
        let mut times: Vec<Nanos> = reaches.flat_map(|reach| [reach.times.start, reach.times.end]).collect();
        times.sort_unstable();
        times[(times.len() - 1) / 2]
    }

    fn warn_of_unshown(&mut self) {
        let named =
            self.untimed.iter().map(|(&kind, &count)| (std::cmp::Reverse(count), describe_kind(kind)));
        let kinds: BTreeSet<_> = named.filter(|(_, (_, is_unshown))| *is_unshown).collect();
        let listed = kinds
            .iter()
            .take(NAMED_KINDS)
            .map(|(count, (name, _))| format!("{} {name}", text::count(count.0)));
        let more = if kinds.len() > NAMED_KINDS { " and others" } else { "" };
        if !kinds.is_empty() {
            let listed = listed.collect::<Vec<_>>().join(", ");
            self.warnings.note(format!("some packets are of kinds that are not shown: {listed}{more}"));
        }
        if self.extent == NO_TIME {
            self.extent = TimeRange::at(0);
            self.warnings.note("the trace has no slices, counters, kernel events, samples, frames or logs");
        }
    }
}

struct Pass {
    survey: Survey,
    flows: StepSorter,
    losses: LossFinder,
    /// By sequence, as they stand after the batches so far.
    sums: FxHashMap<u32, Sums>,
    /// How many of those the checkpoints hold.
    kept_sums: usize,
}

impl Pass {
    fn run(context: &ScanContext, index: &mut Index) -> Result<Self> {
        let (survey, flows) =
            (Survey { extent: NO_TIME, ..Survey::default() }, StepSorter::new(context.memory));
        let mut pass =
            Self { survey, flows, losses: LossFinder::default(), sums: FxHashMap::default(), kept_sums: 0 };
        context.progress.restart(index.file().len() as u64);
        let round_batches = PART_BATCHES * ROUND_PARTS * rayon::current_num_threads();
        for first in (0..index.batches.len()).step_by(round_batches) {
            let round = &index.batches[first..index.batches.len().min(first + round_batches)];
            let read = |batches: &[Batch]| {
                context.progress.check()?;
                context.progress.advance(batches.iter().map(|batch| batch.bytes.len() as u64).sum());
                Ok(Part::of(index, batches))
            };
            let parts = parallel::try_map(round.chunks(PART_BATCHES), read);
            parts?.into_iter().for_each(|part| pass.add(part, index));
            let (limits, symbols) = (&context.limits, &context.symbols);
            limits.named_tracks.check(index.tracks.count())?;
            limits.keys.check(symbols.label_count().max(symbols.stack_count()) as usize)?;
            limits.table_entries.check(pass.kept_sums + 4 * pass.losses.count())?;
        }
        Ok(pass)
    }

    fn add(&mut self, part: Part, index: &mut Index) {
        for (reach, ends) in part.batches {
            self.carry_sums(&mut index.batches[self.survey.reaches.len()], ends);
            self.survey.extent = self.survey.extent.union(reach.kernel.times).union(reach.steps.times);
            self.survey.reaches.push(reach);
        }
        let (survey, tracks) = (&mut self.survey, &mut index.tracks);
        for mark in part.marks {
            if let Mark::Events { stream: (_, Some(cpu)), times, .. } = mark {
                survey
                    .cpus
                    .entry(cpu)
                    .and_modify(|first| *first = times.start.min(*first))
                    .or_insert(times.start);
            }
            self.losses.add(mark);
        }
        for switch in part.handovers.iter().filter_map(|handover| handover.switch) {
            survey.add_handover(switch.cpu, Handover::at_switch(&switch));
            survey.has_switches = true;
        }
        survey.block_stages.iter_mut().zip(part.block_stages).for_each(|(has, found)| *has |= found);
        for point in part.flows {
            survey.has_loose_flows |= point.op == Op::FlowEndAtNextSpan;
            self.flows.push(point);
        }
        part.lanes.into_iter().for_each(|(track, lane)| part::add_lane(&mut tracks.lanes, track, lane));
        part.threads
            .into_iter()
            .for_each(|(track, thread)| part::add_thread(&mut tracks.threads, track, thread));
        tracks.processes.extend(part.processes);
        part.types.into_iter().for_each(|(key, name)| survey.types.add(key, name));
        part.untimed.into_iter().for_each(|(kind, count)| *survey.untimed.entry(kind).or_default() += count);
        survey.warnings.merge(part.warnings);
    }

    /// `ends` has what the batch adds to each sequence's sums, or what it leaves after a clear.
    fn carry_sums(&mut self, batch: &mut Batch, ends: Vec<State>) {
        for (checkpoint, end) in batch.checkpoints.iter_mut().zip(ends) {
            let sums = self.sums.entry(end.sequence).or_default();
            checkpoint.sums = sums.clone();
            self.kept_sums += sums.count();
            if end.table == checkpoint.table { sums.add_all(&end.sums) } else { *sums = end.sums }
        }
    }
}
