//! Telling which nested spans lie in no other, so that the time of each stretch counts once.

use std::collections::VecDeque;

use crate::model::{Nanos, TimeRange};

/// The latest spans of a lane that lie in no other.
#[derive(Default)]
pub struct Outermost(VecDeque<TimeRange>);

impl Outermost {
    /// Returns false if `range` lies in the span before it. Otherwise the earlier spans that turn out to lie in it
    /// go to `inner`. No span is longer than `max_length`, so older ones are forgotten.
    #[inline]
    pub fn add(&mut self, range: TimeRange, max_length: Nanos, mut inner: impl FnMut(TimeRange)) -> bool {
        if self.0.back().is_some_and(|last| last.covers(range)) {
            return false;
        }
        while let Some(covered) = self.0.pop_back_if(|last| range.covers(*last)) {
            inner(covered);
        }
        while self.0.pop_front_if(|old| range.end - old.start > max_length).is_some() {}
        self.0.push_back(range);
        true
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
