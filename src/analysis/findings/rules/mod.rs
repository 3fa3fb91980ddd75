//! One type for each sort of trouble, with its thresholds at the top of its file.
//!
//! They are listed from the outside in:
//!
//! | File | Finds |
//! |---|---|
//! | `lost` | Events that the recorder lost |
//! | `stop`, `stretch` | A process that the host stopped, or slowed down |
//! | `interrupts`, `cpu`, `gc`, `pause` | Processors that were taken, and by whom |
//! | `stall` | Work that waited for a lock, a queue, a peer or the system |
//! | `latency`, `hog` | One thread that waited for a processor, or kept one |
//! | `leak` | Threads that pile up |
//! | `jank` | Frames that the trace says their app made late |
//! | `slow` | Tasks, regions, calls and frames that took far longer than their like |

mod cpu;
mod gc;
mod hog;
mod interrupts;
mod jank;
mod latency;
mod leak;
mod lost;
mod pause;
mod rule;
mod slow;
mod stall;
mod stop;
mod stretch;

use std::cmp::Reverse;

use super::context::Context;
use crate::model::{CompactSort, Result};
use rule::Rule;

/// How many candidates of one rule are examined.
const MAX_CANDIDATES: usize = 24;

/// What the overview suggests, the most harmful first.
pub fn candidates(context: &Context) -> Result<Vec<Box<dyn Rule>>> {
    let rules = [
        of::<lost::Lost>,
        of::<stop::Stop>,
        of::<stretch::Stretch>,
        of::<interrupts::Interrupts>,
        of::<cpu::Saturation>,
        of::<gc::GcPressure>,
        of::<pause::LongPause>,
        of::<pause::ManyPauses>,
        of::<stall::Stall>,
        of::<latency::Latency>,
        of::<hog::Hog>,
        of::<leak::Leak>,
        of::<jank::Jank>,
        of::<slow::Slow>,
    ];
    let mut all = Vec::new();
    for rule in rules {
        all.extend(rule(context)?);
    }
    all.compact_sort_by_key(|candidate| Reverse(candidate.estimate()));
    Ok(all)
}

fn of<R: Rule + 'static>(context: &Context) -> Result<Vec<Box<dyn Rule>>> {
    let mut candidates = R::candidates(context)?;
    candidates.compact_sort_by_key(|candidate| Reverse(candidate.estimate()));
    Ok(candidates.into_iter().take(MAX_CANDIDATES).map(|candidate| Box::new(candidate) as _).collect())
}
