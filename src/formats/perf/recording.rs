//! The part of the reader that differs between perf.data and text.

use super::event::{Event, Sample};
use super::stacks::StackCache;
use super::types::SampleType;
use crate::formats::kernel::event::{self as kernel, Switch, Task};
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::payload::Common;
use crate::model::{Field, StackId, Warnings};

/// A scanned file's records. An offset is one that the scan put in a batch, or that came from such a one.
pub trait Recording: Send + Sync + 'static {
    /// The event of the record at `offset`, if it is one, and the offset of the next record.
    fn event_at(&self, offset: usize) -> (Option<Event<'_>>, usize);

    /// The same, for when only the time is wanted. It may give a time for what is no event.
    fn time_at(&self, offset: usize) -> (Option<u64>, usize);

    fn stack(&self, event: &Event, sample: &Sample, cache: &mut StackCache) -> StackId;

    /// The fields that a sample has beyond its CPU and its period.
    fn fields(&self, event: &Event, sample: &Sample) -> Vec<Field<'static>>;

    /// The fields that all tracepoints have, which text leaves out.
    fn common(&self, _sample: &Sample) -> Option<Common> {
        None
    }

    /// Decodes a `sched_switch`.
    fn switch<'a>(&self, sample: &Sample<'a>) -> Option<Switch<'a>>;

    /// Decodes a `sched_waking` or the like.
    fn woken<'a>(&self, sample: &Sample<'a>) -> Option<Task<'a>>;

    /// Hands any tracepoint to the interpreter. `None` if its fields cannot be read.
    fn interpret(
        &self,
        to: &mut Interpreter,
        event: &kernel::Event,
        sample: &Sample,
        of: &SampleType,
    ) -> Option<()>;

    /// What has come to light in making stacks.
    fn stack_warnings(&self) -> Warnings {
        Warnings::default()
    }
}
