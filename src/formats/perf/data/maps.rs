//! Which file each address of each process belongs to, at any time.
//!
//! A process's maps are a stack of layers. A new map joins the top layer unless it changes what
//! some address means, in which case it starts another. So one layer stands for a long stretch of
//! time, a call chain means the same throughout it, and a fork copies nothing.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::formats::perf::symbols::FileId;

/// A stack of this many layers is merged into one, so that a lookup stays quick.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LayerId(pub u32);

/// The part of a file that lies at some addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub file: FileId,
    /// An address minus this is the offset in the file.
    pub bias: u64,
}

#[derive(Default)]
struct Layer {
    /// By first address, each with its end. They do not overlap.
    maps: BTreeMap<u64, (u64, Mapping)>,
    below: Option<LayerId>,
}

impl Layer {
    fn overlapping(&self, start: u64, end: u64) -> impl Iterator<Item = (u64, u64, Mapping)> {
        let before_end = self.maps.range(..end).rev().map(|(&start, &(end, mapping))| (start, end, mapping));
        before_end.take_while(move |&(_, end, _)| end > start)
    }

    fn insert(&mut self, start: u64, end: u64, mapping: Mapping) {
        for (old_start, old_end, old) in self.overlapping(start, end).collect::<Vec<_>>() {
            self.maps.remove(&old_start);
            if old_start < start {
                self.maps.insert(old_start, (start, old));
            }
            if old_end > end {
                self.maps.insert(end, (old_end, old));
            }
        }
        self.maps.insert(start, (end, mapping));
    }
}

#[derive(Default)]
struct Process {
    /// Its top layer from each time on.
    layers: SmallVec<[(u64, LayerId); 2]>,
    /// Whether it may add to its top layer, which after a fork is its parent's.
    owns_top: bool,
}

/// Changes must come in order of time.
pub struct AddressSpaces {
    /// The first is empty, for processes that nothing is known of.
    layers: Vec<Layer>,
    processes: FxHashMap<u32, Process>,
    /// How many maps were looked at or copied in merging layers, which is what takes time and memory.
    pub copied: usize,
}

impl Default for AddressSpaces {
    fn default() -> Self {
        Self { layers: vec![Layer::default()], processes: FxHashMap::default(), copied: 0 }
    }
}

impl AddressSpaces {
    #[inline]
    pub fn layer(&self, pid: u32, time: u64) -> LayerId {
        let Some(Process { layers, .. }) = self.processes.get(&pid) else { return LayerId::default() };
        layers[layers.partition_point(|&(since, _)| since <= time).saturating_sub(1)].1
    }

    pub fn find(&self, top: LayerId, address: u64) -> Option<Mapping> {
        let end = address.checked_add(1)?;
        self.downwards(top)
            .find_map(|layer| layer.overlapping(address, end).next())
            .map(|(.., mapping)| mapping)
    }

    pub fn exec(&mut self, pid: u32, time: u64) {
        self.set_top(pid, time, LayerId::default(), false);
    }

    pub fn fork(&mut self, pid: u32, parent: u32, time: u64) {
        self.set_top(pid, time, self.layer(parent, time), false);
    }

    pub fn map(&mut self, pid: u32, time: u64, start: u64, end: u64, mapping: Mapping) {
        let mut top = self.layer(pid, time);
        let may_add = self.processes.get(&pid).is_some_and(|process| process.owns_top);
        // More than two neighbours are not compared, but taken to differ.
        let differs = |layer: &Layer| {
            layer.overlapping(start, end).enumerate().any(|(count, (.., old))| old != mapping || count == 2)
        };
        if !may_add || self.downwards(top).any(differs) {
            let layer = self.layer_above(top);
            top = LayerId(self.layers.len() as u32);
            self.layers.push(layer);
            self.set_top(pid, time, top, true);
        }
        self.layers[top.0 as usize].insert(start, end, mapping);
    }

    fn layer_above(&mut self, below: LayerId) -> Layer {
        if self.downwards(below).count() < MAX_DEPTH {
            return Layer { below: Some(below), ..Layer::default() };
        }
        let (mut merged, mut copied) = (Layer::default(), 0);
        for layer in self.downwards(below).collect::<Vec<_>>().into_iter().rev() {
            copied += layer.maps.len();
            layer.maps.iter().for_each(|(&start, &(end, mapping))| merged.insert(start, end, mapping));
        }
        self.copied += copied;
        merged
    }

    fn downwards(&self, top: LayerId) -> impl Iterator<Item = &Layer> {
        let layer = |id: LayerId| &self.layers[id.0 as usize];
        std::iter::successors(Some(layer(top)), move |above| above.below.map(layer))
    }

    fn set_top(&mut self, pid: u32, time: u64, top: LayerId, is_own: bool) {
        let process = self.processes.entry(pid).or_default();
        process.layers.push((time, top));
        process.owns_top = is_own;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 32, ..Default::default() })]

        /// An address that was not yet mapped may already be given its later file.
        #[test]
        fn an_address_has_the_file_that_was_last_mapped_there(
            steps in prop::collection::vec((0..100u8, 0..3usize, 0..24usize, 1..8usize, 0..4u32), 0..500),
        ) {
            let (mut spaces, mut now, mut history) = (AddressSpaces::default(), [[None; 32]; 3], Vec::new());
            for (time, &(action, pid, start, length, file)) in (0..).zip(&steps) {
                let mapping = Mapping { file: FileId(file), bias: 0 };
                match action {
                    0 => (now[pid] = [None; 32], spaces.exec(pid as u32, time)),
                    1..4 => (now[pid] = now[start % 3], spaces.fork(pid as u32, start as u32 % 3, time)),
                    _ => (
                        now[pid][start..start + length].fill(Some(mapping)),
                        spaces.map(pid as u32, time, start as u64, (start + length) as u64, mapping),
                    ),
                };
                history.push((time, pid, now[pid]));
            }
            for (time, pid, files) in history {
                for (address, file) in (0..).zip(files).filter(|(_, file)| file.is_some()) {
                    prop_assert_eq!(spaces.find(spaces.layer(pid as u32, time), address), file);
                }
            }
        }
    }
}
