//! When events were lost. A packet says only that some before it were, so the loss lies between
//! the last event of its stream before that and the first after.

use rustc_hash::FxHashMap;

use crate::model::{CompactSort, Nanos, TimeRange, Track};

/// The events of one sequence: those of one CPU, or else its track events.
pub type Stream = (u32, Option<u16>);

/// What the second pass meets, in file order.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// `thread` is that of the last of them, or [`Track::NONE`].
    Events { stream: Stream, times: TimeRange, thread: Track, offset: usize },
    /// The kernel lost events of one CPU.
    Overrun { stream: Stream, offset: usize },
    /// Packets of a sequence were dropped, which may have been of any of its streams.
    Dropped { sequence: u32, offset: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub cpu: Option<u16>,
    /// The thread that was last seen in the stream, or [`Track::NONE`].
    pub thread: Track,
    /// `None` if the stream has no event before it, and the same for `until` and after.
    pub from: Option<Nanos>,
    pub until: Option<Nanos>,
    /// Whether it was the kernel that lost them, and not the recorder.
    pub is_overrun: bool,
    /// Of the packet that told of it.
    pub offset: usize,
}

#[derive(Clone, Copy, Default)]
struct Last {
    time: Option<Nanos>,
    thread: Track,
    offset: usize,
    overrun: Option<usize>,
}

#[derive(Default)]
pub struct LossFinder {
    streams: FxHashMap<Stream, Last>,
    /// By sequence, the offset of its last word of dropped packets.
    dropped: FxHashMap<u32, usize>,
    losses: Vec<Loss>,
}

impl LossFinder {
    pub fn add(&mut self, mark: Mark) {
        match mark {
            Mark::Dropped { sequence, offset } => drop(self.dropped.insert(sequence, offset)),
            Mark::Overrun { stream, offset } => {
                self.streams.entry(stream).or_default().overrun = Some(offset)
            }
            Mark::Events { stream, times, thread, offset } => {
                let last = Last { time: Some(times.end), thread, offset, overrun: None };
                if let Some(before) = self.streams.insert(stream, last) {
                    self.end_loss(stream, before, Some(times.start));
                }
            }
        }
    }

    pub fn count(&self) -> usize {
        self.streams.len() + self.losses.len()
    }

    /// In order of time.
    pub fn finish(mut self) -> Vec<Loss> {
        for (stream, last) in std::mem::take(&mut self.streams) {
            self.end_loss(stream, last, None);
        }
        self.losses.compact_sort_by_key(|loss| (loss.from, loss.offset, loss.cpu));
        self.losses
    }

    fn end_loss(&mut self, (sequence, cpu): Stream, last: Last, until: Option<Nanos>) {
        let dropped =
            self.dropped.get(&sequence).copied().filter(|&at| last.time.is_some() && at > last.offset);
        if let Some(offset) = last.overrun.or(dropped) {
            self.losses.push(Loss {
                cpu,
                thread: last.thread,
                from: last.time,
                until,
                is_overrun: last.overrun.is_some(),
                offset,
            });
        }
    }
}
