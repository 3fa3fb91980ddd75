//! Puts inputs on one clock, by their clock anchors.

use crate::formats::Input;
use crate::model::{MAX_TIME, Nanos, Warnings};

/// For each input of one file, the time from the earliest event of all to its own first.
pub fn offsets(inputs: &[Input], warnings: &mut Warnings) -> Vec<Nanos> {
    // A clock-sync marker relates the kernel's clock to that of a program beside it.
    let is_mixed = inputs.iter().any(|input| input.format != inputs[0].format);
    let by_stamps = |input: &Input| input.meta.clocks.parent.filter(|_| is_mixed).or(input.meta.clocks.own);
    let aligned = by_clock(inputs, by_stamps).or_else(|| by_clock(inputs, |input| input.meta.clocks.wall));
    aligned.unwrap_or_else(|| {
        if inputs.len() > 1 {
            warnings
                .note("the traces in this file have no clock in common, and are shown as starting together");
        }
        vec![0; inputs.len()]
    })
}

/// `None` unless every input has a reading of the clock, and they all fit in one trace.
fn by_clock(inputs: &[Input], reading: impl Fn(&Input) -> Option<i64>) -> Option<Vec<Nanos>> {
    let starts: Vec<i64> = inputs.iter().map(reading).collect::<Option<_>>()?;
    let earliest = *starts.iter().min()?;
    let offset = |(start, input): (i64, &Input)| {
        start.checked_sub(earliest).filter(|&offset| offset <= MAX_TIME - input.meta.duration)
    };
    starts.into_iter().zip(inputs).map(offset).collect()
}
