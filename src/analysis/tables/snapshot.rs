//! The table of who is where when the range ends.

use std::borrow::Cow;

use super::row::{Row, StateTimes};
use crate::analysis::snapshot::{Crowd, Snapshot};
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Progress, Result, TimeRange};

pub(super) fn rows(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Vec<Row<'static>>> {
    let Snapshot { time, crowds, .. } = Snapshot::at(trace, range.end, progress)?;
    let row = |crowd: Crowd| Row {
        detail: crowd.owner,
        stack: crowd.stack,
        oldest: crowd.age(time),
        states: StateTimes { threads: crowd.count, ..StateTimes::default() },
        ..Row::new(words::reason(trace, &crowd.oldest).into(), Cow::Owned(crowd.stats))
    };
    Ok(crowds.into_iter().map(row).collect())
}
