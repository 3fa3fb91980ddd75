//! Sorts any number of steps in bounded memory, by way of unlinked temporary files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::steps::{Op, Step};
use crate::model::{Flags, Label, Nanos, StackId, Track};

/// How many steps a list or a sorter holds in memory.
const HELD_STEPS: usize = if cfg!(test) { 100 } else { 1 << 16 };
/// How many steps of each sorted run are read at once while merging.
const MERGED_STEPS: usize = if cfg!(test) { 7 } else { 128 };
const WORDS: usize = 7;
pub const STEP_BYTES: usize = WORDS * 8;

/// A list that only grows.
#[derive(Default)]
pub struct StepList {
    file: Option<File>,
    in_file: usize,
    tail: Vec<Step>,
}

impl StepList {
    pub fn len(&self) -> usize {
        self.in_file + self.tail.len()
    }

    pub fn push(&mut self, step: Step) -> io::Result<()> {
        if self.tail.len() == HELD_STEPS {
            self.spill()?;
        }
        self.tail.push(step);
        Ok(())
    }

    pub fn read(&self, range: Range<usize>) -> io::Result<Vec<Step>> {
        let stored = range.start.min(self.in_file)..range.end.min(self.in_file);
        let mut bytes = vec![0; stored.len() * STEP_BYTES];
        if let Some(file) = &self.file {
            file.read_exact_at(&mut bytes, (stored.start * STEP_BYTES) as u64)?;
        }
        let held = &self.tail[range.start - stored.start..range.end - stored.end];
        Ok(bytes.as_chunks().0.iter().map(unpack).chain(held.iter().copied()).collect())
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut file = BufWriter::with_capacity(
            1 << 16,
            match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            },
        );
        self.in_file += self.tail.len();
        self.tail.drain(..).try_for_each(|step| file.write_all(pack(&step).as_flattened()))?;
        file.flush()
    }
}

fn pack(step: &Step) -> [[u8; 8]; WORDS] {
    let handles = u64::from(step.label.0) << 32 | u64::from(step.stack.0);
    let small = u64::from(step.flags.bits()) << 8 | step.op as u64;
    [step.time as u64, step.track.to_bits(), step.peer.to_bits(), step.event, step.key, handles, small]
        .map(u64::to_le_bytes)
}

fn unpack(bytes: &[u8; STEP_BYTES]) -> Step {
    let words: [u64; WORDS] = std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
    let [time, track, peer, event, key, handles, small] = words;
    Step {
        op: Op::ALL[usize::from(small as u8)],
        time: time as Nanos,
        track: Track::from_bits(track),
        peer: Track::from_bits(peer),
        event,
        key,
        label: Label((handles >> 32) as u32),
        stack: StackId(handles as u32),
        flags: Flags::from_bits_retain((small >> 8) as u8),
    }
}

/// Steps of equal rank keep their order.
pub struct Sorter<K> {
    rank: fn(&Step) -> K,
    /// Each `HELD_STEPS` of the list are a run, which is sorted when it is full.
    runs: StepList,
}

impl<K: Ord> Sorter<K> {
    pub fn by(rank: fn(&Step) -> K) -> Self {
        Self { rank, runs: StepList::default() }
    }

    pub fn push(&mut self, step: Step) -> io::Result<()> {
        if self.runs.tail.len() == HELD_STEPS {
            self.runs.tail.sort_by_key(self.rank);
        }
        self.runs.push(step)
    }

    /// Passes on every step, in order.
    pub fn drain(mut self, mut take: impl FnMut(Step) -> io::Result<()>) -> io::Result<()> {
        self.runs.tail.sort_by_key(self.rank);
        let length = self.runs.len();
        let unread = (0..length).step_by(HELD_STEPS).map(|start| start..length.min(start + HELD_STEPS));
        let mut runs: Vec<Run> = unread.map(|unread| Run { unread, ahead: Vec::new() }).collect();
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            heads.extend(run.peek(&self.runs)?.map(|step| Reverse(((self.rank)(step), number))));
        }
        while let Some(Reverse((_, number))) = heads.pop() {
            runs[number].ahead.pop().map_or(Ok(()), &mut take)?;
            heads.extend(runs[number].peek(&self.runs)?.map(|step| Reverse(((self.rank)(step), number))));
        }
        Ok(())
    }
}

struct Run {
    unread: Range<usize>,
    /// The next step is the last.
    ahead: Vec<Step>,
}

impl Run {
    fn peek(&mut self, list: &StepList) -> io::Result<Option<&Step>> {
        if self.ahead.is_empty() {
            let end = self.unread.end.min(self.unread.start + MERGED_STEPS);
            self.ahead = list.read(std::mem::replace(&mut self.unread.start, end)..end)?;
            self.ahead.reverse();
        }
        Ok(self.ahead.last())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_stably_through_files() {
        let step = |n: u64| Step {
            peer: Track::thread(n + 1),
            event: n,
            key: !n,
            label: Label(n as u32),
            stack: StackId(!n as u32),
            flags: Flags::CUT_END,
            ..Step::new(Op::ALL[n as usize % Op::ALL.len()], Track::thread(n), (n * 7919 % 101) as i64 - 50)
        };
        let mut steps: Vec<Step> = (0..1234).map(step).collect();
        let (mut sorter, mut sorted) = (Sorter::by(|step| step.time), StepList::default());
        steps.iter().for_each(|&step| sorter.push(step).unwrap());
        sorter.drain(|step| sorted.push(step)).unwrap();
        steps.sort_by_key(|step| step.time);
        assert!(sorted.file.is_some());
        assert_eq!(sorted.read(0..1234).unwrap(), steps);
        assert_eq!(sorted.read(1210..1220).unwrap(), steps[1210..1220]);
    }
}
