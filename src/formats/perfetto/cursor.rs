//! Walks one batch's packets from its checkpoints, keeping each sequence's state as it goes.

use super::clocks::{self, Converter};
use super::index::{Batch, Index};
use super::packet::{Packet, Packets, kind};
use super::sequence::{Advance, State};
use crate::formats::protobuf::get;
use crate::model::Nanos;

/// One packet, with its sequence's state after it.
pub struct Current<'a, 'c> {
    pub packet: Packet<'a>,
    pub state: &'c mut State,
    /// On the trace's clock.
    pub time: Option<Nanos>,
    /// The sequence's legacy time before this packet moved it.
    pub earlier_legacy_time: Nanos,
    pub follows_loss: bool,
}

pub struct Cursor<'a> {
    converter: Converter<'a>,
    packets: Packets<'a>,
    /// By sequence.
    pub states: Vec<State>,
    /// The position in `states` of the last packet's.
    last: usize,
    /// The offsets of the other machines' packets, which are passed over.
    pub remote: Vec<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(index: &'a Index, batch: &Batch) -> Self {
        index.source.consumed(batch.bytes.len());
        let packets = Packets::new(index.file(), batch.bytes.clone());
        Self {
            converter: index.converter(),
            packets,
            states: batch.checkpoints.to_vec(),
            last: 0,
            remote: Vec::new(),
        }
    }

    /// Damage is passed over, since the first pass has warned of it.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Current<'a, '_>> {
        let packet = loop {
            match self.packets.next()? {
                Ok(packet) if packet.is_remote => self.remote.push(packet.offset),
                Ok(packet) => break packet,
                Err(_) => {}
            }
        };
        if self.states.get(self.last)?.sequence != packet.sequence {
            // It is missing only if the file has changed since the first pass.
            self.last = self.states.binary_search_by_key(&packet.sequence, |state| state.sequence).ok()?;
        }
        let state = &mut self.states[self.last];
        let follows_loss = state.has_lost_before(&packet);
        if State::is_changed_by(&packet) {
            state.apply(&packet);
        }
        let earlier_legacy_time = state.legacy_time;
        let stamped = state.advance(Advance::of(&packet));
        let reading = match packet.timestamp {
            Some(_) => Some(stamped),
            None if packet.kind == kind::TRACK_EVENT => legacy_reading(packet.body, state),
            None => None,
        };
        let time = reading.and_then(|(clock, ticks)| self.converter.time(packet.sequence, clock, ticks));
        Some(Current { packet, state, time, earlier_legacy_time, follows_loss })
    }
}

/// The time that old Chrome kept inside a track event: in microseconds, or as a step.
fn legacy_reading(event: &[u8], state: &State) -> Option<(u32, i64)> {
    let stepped = get(event, 1).is_present().then_some(state.legacy_time);
    let absolute = || get(event, 16).optional().map(|micros| (micros as i64).wrapping_mul(1000));
    stepped.or_else(absolute).map(|nanos| (clocks::MONOTONIC, nanos))
}
