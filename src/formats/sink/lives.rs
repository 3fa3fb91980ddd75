//! The threads whose first change of state and whose exit are both in one slice.
//!
//! A slice may have a hundred thousand. Most are new, and then there is nothing to stitch, so all but their
//! tracks is packed.

use super::output::{Deferred, Entry};
use crate::model::{Kind, Nanos, StackId, Track};
use crate::spill::{Packer, Unpacker};

/// The records in a block. Reading one unpacks at most this many.
const BLOCK_LIVES: usize = 64;

/// Each life stands for a [`Deferred::Enter`] and the [`Deferred::Leave`] that follows it.
#[derive(Debug, Default)]
pub struct Lives {
    tracks: Vec<Track>,
    full: Vec<Box<[u8]>>,
    open: Packer,
}

impl Lives {
    pub(super) fn push(
        &mut self,
        track: Track,
        Entry { start, peer, stack, peer_stack, kind }: Entry,
        end: Nanos,
    ) {
        let (stack, peer_stack) = (stack.0.into(), peer_stack.0.into());
        self.open.push([
            start as u64,
            end as u64,
            peer.to_bits(),
            stack,
            peer_stack,
            kind as u64,
            0,
            0,
            0,
            0,
        ]);
        self.tracks.push(track);
        if self.tracks.len().is_multiple_of(BLOCK_LIVES) {
            self.full.push(self.open.bytes().into());
            self.open.clear();
        }
    }

    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// What the life at a position stands for.
    pub fn deferred(&self, position: usize) -> [Deferred; 2] {
        let block = self.full.get(position / BLOCK_LIVES).map_or(self.open.bytes(), |block| block);
        let [start, end, peer, stack, peer_stack, kind, ..] =
            Unpacker::new(block).nth(position % BLOCK_LIVES).expect("each track has a record");
        let entry = Entry {
            start: start as Nanos,
            peer: Track::from_bits(peer),
            stack: StackId(stack as u32),
            peer_stack: StackId(peer_stack as u32),
            kind: Kind::ALL[kind as usize],
        };
        let track = self.tracks[position];
        [entry.deferred(track), Deferred::Leave { track, time: end as Nanos, lost: false }]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_life_comes_back_as_it_went_in() {
        let entry = |n: u32| Entry {
            start: (n * 7919 % 1000).into(),
            peer: Track::thread((n % 3).into()),
            stack: StackId(n % 5),
            peer_stack: StackId(n % 7),
            kind: Kind::ALL[n as usize % 11],
        };
        let mut lives = Lives::default();
        (0..200).for_each(|n| lives.push(Track::thread(n.into()), entry(n), (1000 + n).into()));
        for (n, &track) in (0..200).zip(lives.tracks()) {
            let expected =
                [entry(n).deferred(track), Deferred::Leave { track, time: (1000 + n).into(), lost: false }];
            assert_eq!(format!("{:?}", lives.deferred(n as usize)), format!("{expected:?}"));
        }
    }
}
