//! The threads of a group beyond those that an outline keeps in memory. They are listed by id, and are read
//! from the trace's tracks a chunk at a time.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::engine::{Trace, Tracks};
use crate::model::{InputId, Label, TimeRange, Track, TrackClass, TrackInfo, TrackSet};

/// A chunk has up to this many members, and reaches over up to this many threads of any group.
const CHUNK_MEMBERS: usize = 256;
const CHUNK_THREADS: usize = 8192;

/// Each member of a chunk, with its lifetime.
type Members = Arc<[(Track, TimeRange)]>;

struct Chunk {
    tracks: Range<Track>,
    /// The indices of its members.
    indices: Range<usize>,
    /// Holds their lifetimes.
    reach: TimeRange,
}

/// Some threads of one group.
pub struct Overflow {
    tracks: Arc<Tracks>,
    group: Label,
    /// Has those of other groups too.
    members: Arc<TrackSet>,
    chunks: Vec<Chunk>,
    /// The chunk that was read last, by its position.
    recent: Mutex<Option<(usize, Members)>>,
}

impl Overflow {
    /// The threads of an input that `keep` accepts, by group.
    pub fn find(
        trace: &Trace,
        input: InputId,
        keep: &(dyn Fn(&TrackInfo) -> bool + Sync),
    ) -> FxHashMap<Label, Arc<Self>> {
        let find_in = |part| {
            // With each group's chunks goes the count of threads at which the last one is full.
            let (mut members, mut groups) =
                (TrackSet::default(), FxHashMap::<Label, (Vec<Chunk>, usize)>::default());
            for (seen, TrackInfo { track, facts, .. }) in
                trace.tracks.iter(part).enumerate().filter(|(_, it)| keep(it))
            {
                members.insert(track);
                let (chunks, full_at) = groups.entry(facts.group).or_default();
                match chunks.last_mut().filter(|last| last.indices.len() < CHUNK_MEMBERS && seen < *full_at) {
                    Some(last) => {
                        (last.tracks.end, last.reach) = (track.next(), last.reach.union(facts.lifetime));
                        last.indices.end += 1;
                    }
                    None => {
                        chunks.push(Chunk {
                            tracks: track..track.next(),
                            indices: 0..1,
                            reach: facts.lifetime,
                        });
                        *full_at = seen + CHUNK_THREADS;
                    }
                }
            }
            (members, groups)
        };
        let (mut members, mut groups) = (TrackSet::default(), FxHashMap::<Label, Vec<Chunk>>::default());
        for part in trace.tracks.map_parts(Track::all_in(TrackClass::Thread, input), find_in) {
            members.merge(part.0);
            for (group, (later, _)) in part.1 {
                let chunks = groups.entry(group).or_default();
                for chunk in later {
                    let start = chunks.last().map_or(0, |last| last.indices.end);
                    chunks.push(Chunk { indices: start..start + chunk.indices.len(), ..chunk });
                }
            }
        }
        let members = Arc::new(members);
        let overflow = |(group, chunks)| {
            let (tracks, members) = (Arc::clone(&trace.tracks), Arc::clone(&members));
            (group, Arc::new(Self { tracks, group, members, chunks, recent: Mutex::default() }))
        };
        groups.into_iter().map(overflow).collect()
    }

    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |last| last.indices.end)
    }

    pub fn contains(&self, info: &TrackInfo) -> bool {
        info.facts.group == self.group && self.members.contains(info.track)
    }

    pub fn track(&self, index: usize) -> Track {
        let position = self.chunks.partition_point(|chunk| chunk.indices.end <= index);
        self.read(position)[index - self.chunks[position].indices.start].0
    }

    pub fn index_of(&self, track: Track) -> Option<usize> {
        let position = self.chunks.partition_point(|chunk| chunk.tracks.end <= track);
        let chunk = self.chunks.get(position).filter(|chunk| chunk.tracks.contains(&track))?;
        Some(chunk.indices.start + self.read(position).iter().position(|member| member.0 == track)?)
    }

    /// Those of `indices` whose threads exist at some time in `range`.
    pub fn alive(&self, indices: Range<usize>, range: TimeRange) -> impl DoubleEndedIterator<Item = usize> {
        let first = self.chunks.partition_point(|chunk| chunk.indices.end <= indices.start);
        let end = self.chunks.partition_point(|chunk| chunk.indices.start < indices.end);
        let near = (first..end).filter(move |&position| self.chunks[position].reach.touches(range));
        near.flat_map(move |position| {
            let (own, members) = (&self.chunks[position].indices, self.read(position));
            let wanted = own.start.max(indices.start)..own.end.min(indices.end);
            wanted.filter(move |index| members[index - own.start].1.touches(range))
        })
    }

    fn read(&self, position: usize) -> Members {
        let mut recent = self.recent.lock();
        recent.take_if(|(known, _)| *known != position);
        let (_, members) = recent.get_or_insert_with(|| {
            let tracks = self.tracks.iter(self.chunks[position].tracks.clone());
            (
                position,
                tracks.filter(|it| self.contains(it)).map(|it| (it.track, it.facts.lifetime)).collect(),
            )
        });
        Arc::clone(members)
    }
}
