//! The list of a trace's tracks, with what the replay learnt about each.

use rayon::prelude::*;

use super::inputs::Inputs;
use crate::model::{InputId, Track, TrackClass, TrackFacts};

/// A track, and its facts with the group that its format chose.
pub type TrackInfo = (Track, TrackFacts);

/// Every track of a trace, sorted by class, input and id.
pub struct Tracks(Vec<TrackInfo>);

impl Tracks {
    pub(super) fn new(mut tracks: Vec<TrackInfo>, inputs: &Inputs) -> Self {
        tracks.retain(|(_, facts)| facts.kinds != 0);
        tracks.shrink_to_fit();
        tracks.par_sort_unstable_by_key(|(track, _)| *track);
        let group = |(track, facts): &mut TrackInfo| {
            facts.group = inputs.reader_of(*track).track_group(track.local(), facts)
        };
        tracks.par_iter_mut().with_min_len(4096).for_each(group);
        Self(tracks)
    }

    pub fn all(&self) -> &[TrackInfo] {
        &self.0
    }

    pub fn of_class(&self, class: TrackClass) -> &[TrackInfo] {
        let start = self.0.partition_point(|(track, _)| *track < Track::new(class, 0));
        let length = self.0[start..].partition_point(|(track, _)| track.is(class));
        &self.0[start..start + length]
    }

    pub fn of_input(&self, class: TrackClass, input: InputId) -> &[TrackInfo] {
        let tracks = self.of_class(class);
        let later = &tracks[tracks.partition_point(|(track, _)| track.input() < input)..];
        &later[..later.partition_point(|(track, _)| track.input() == input)]
    }

    /// What is known of a track. One without spans gets the default.
    pub fn facts(&self, track: Track) -> TrackFacts {
        let found = self.0.binary_search_by_key(&track, |(track, _)| *track);
        found.map_or_else(|_| TrackFacts::default(), |position| self.0[position].1)
    }
}
