//! Runs a few large jobs on the workers. Each use of rayon's iterators adds about 10 kB to the binary, and
//! these share one.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::Result;

/// The results are in the order of the jobs.
pub fn map<J: Send, T: Send>(jobs: impl IntoIterator<Item = J>, work: impl Fn(J) -> T + Sync) -> Vec<T> {
    let slots: Vec<_> = jobs.into_iter().map(|job| Mutex::new((Some(job), None))).collect();
    for_each(slots.len(), &|position| {
        let (job, result) = &mut *slots[position].lock();
        *result = job.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().1).collect()
}

/// Like [`map`], but no job begins once one has failed.
pub fn try_map<J: Send, T: Send>(
    jobs: impl IntoIterator<Item = J>,
    work: impl Fn(J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let has_failed = AtomicBool::new(false);
    let attempt =
        |job| (!has_failed.load(Relaxed)).then(|| work(job).inspect_err(|_| has_failed.store(true, Relaxed)));
    map(jobs, attempt).into_iter().flatten().collect()
}

#[inline(never)]
fn for_each(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_max_len(1).for_each(work);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Error;

    #[test]
    fn results_keep_their_order_and_a_failure_is_reported() {
        assert_eq!(try_map(0..500, |n| Ok(n * 2)).unwrap(), Vec::from_iter((0..1000).step_by(2)));
        let failed = try_map(0..500, |n| if n == 300 { Err(Error::Cancelled) } else { Ok(n) });
        assert!(matches!(failed, Err(Error::Cancelled)));
    }
}
