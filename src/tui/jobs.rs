//! Work that is done off the drawing thread. A newer request cancels the one before it.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::model::{Error, Progress, Result};

#[derive(Default)]
struct JobList {
    /// The label and the progress of each unfinished job, oldest first.
    unfinished: Vec<(&'static str, Arc<Progress>)>,
    /// Whether a job has ended since [`Jobs::wait`] last returned.
    has_ended: bool,
    failure: Option<String>,
}

struct Shared {
    list: Mutex<JobList>,
    ended: Condvar,
    wake: Box<dyn Fn() + Send + Sync>,
}

/// All of the viewer's jobs.
#[derive(Clone)]
pub struct Jobs(Arc<Shared>);

impl Jobs {
    /// `wake` is called, on a worker's thread, whenever a job ends.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared { list: Mutex::default(), ended: Condvar::new(), wake: Box::new(wake) }))
    }

    /// The label of the newest job, and how much of it is done.
    pub fn busy(&self) -> Option<(&'static str, f64)> {
        let list = self.0.list.lock();
        let (label, progress) = list.unfinished.iter().rfind(|(_, progress)| !progress.is_cancelled())?;
        Some((label, progress.fraction()))
    }

    /// Waits until a job has ended. Returns false if there is none left to wait for.
    pub fn wait(&self) -> bool {
        let mut list = self.0.list.lock();
        self.0.ended.wait_while(&mut list, |list| !list.has_ended && !list.unfinished.is_empty());
        std::mem::take(&mut list.has_ended)
    }

    /// Takes the message of the latest job that failed.
    pub fn take_failure(&self) -> Option<String> {
        self.0.list.lock().failure.take()
    }

    fn end(&self, progress: &Arc<Progress>, failure: Option<String>) {
        let mut list = self.0.list.lock();
        list.unfinished.retain(|(_, listed)| !Arc::ptr_eq(listed, progress));
        list.has_ended = true;
        list.failure = failure.or(list.failure.take());
        drop(list);
        self.0.ended.notify_all();
        (self.0.wake)();
    }
}

type Work<T> = Box<dyn FnOnce(&Progress) -> Result<T> + Send>;

/// The request and the result that a [`Job`] and its worker thread hand to each other.
struct Slot<T> {
    waiting: Option<(Work<T>, Arc<Progress>)>,
    /// The result of the newest request.
    result: Option<T>,
    /// Whether the newest request has ended, with a result or with a failure.
    is_done: bool,
    has_worker: bool,
}

/// Background work that a view keeps requesting, and its latest result. The key `K` holds what the result
/// depends on, such as a range and a filter. Dropping the job cancels the work.
pub struct Job<K, T> {
    slot: Arc<Mutex<Slot<T>>>,
    requested: Option<(K, Arc<Progress>)>,
    latest: Option<(K, T)>,
}

impl<K, T> Default for Job<K, T> {
    fn default() -> Self {
        let slot = Slot { waiting: None, result: None, is_done: false, has_worker: false };
        Self { slot: Arc::new(Mutex::new(slot)), requested: None, latest: None }
    }
}

impl<K: Clone + PartialEq, T: Send + 'static> Job<K, T> {
    /// Starts `work` unless `key` is that of the last request, so it can be called on every update. Returns
    /// true when a result has just arrived. A failure goes to the status line.
    pub fn request(
        &mut self,
        jobs: &Jobs,
        label: &'static str,
        key: K,
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) -> bool {
        let arrived = self.poll();
        if self.requested.as_ref().is_none_or(|(requested, _)| *requested != key) {
            self.start(jobs, label, key, work);
        }
        arrived
    }

    /// Starts `work`, whatever was requested before. `label` is for the status line, as in "adding up".
    pub fn start(
        &mut self,
        jobs: &Jobs,
        label: &'static str,
        key: K,
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) {
        self.cancel();
        let progress = Arc::new(Progress::default());
        self.requested = Some((key, Arc::clone(&progress)));
        jobs.0.list.lock().unfinished.push((label, Arc::clone(&progress)));
        let mut slot = self.slot.lock();
        slot.is_done = false;
        if let Some((_, superseded)) = slot.waiting.replace((Box::new(work), progress)) {
            jobs.end(&superseded, None);
        }
        if !std::mem::replace(&mut slot.has_worker, true) {
            let (slot, jobs) = (Arc::clone(&self.slot), jobs.clone());
            std::thread::spawn(move || {
                crate::source::lower_thread_priority();
                run_worker(&slot, &jobs);
            });
        }
    }

    /// Collects the result. Returns true when it has just arrived.
    pub fn poll(&mut self) -> bool {
        let result = self.slot.lock().result.take();
        let Some(((key, _), result)) = self.requested.as_ref().zip(result) else { return false };
        self.latest = Some((key.clone(), result));
        true
    }

    /// The latest result, which may be that of an older request.
    pub fn latest(&self) -> Option<&T> {
        self.latest.as_ref().map(|(_, latest)| latest)
    }

    /// The result of the newest request, once it is there.
    pub fn current(&self) -> Option<&T> {
        let (key, latest) = self.latest.as_ref()?;
        self.requested.as_ref().is_some_and(|(requested, _)| requested == key).then_some(latest)
    }

    /// How much of the work is done, while it is running.
    pub fn fraction(&self) -> Option<f64> {
        self.requested.as_ref().filter(|_| self.is_running()).map(|(_, progress)| progress.fraction())
    }

    /// Whether the newest request has no result yet.
    pub fn is_pending(&self) -> bool {
        self.requested.is_some() && self.current().is_none()
    }

    /// Stops unfinished work, which [`request`](Self::request) then starts again. A finished result is kept.
    pub fn pause(&mut self) {
        self.poll();
        if self.is_pending() {
            self.cancel();
        }
    }

    /// Whether the work is running, or its result is yet to be [taken](Self::take).
    pub fn is_running(&self) -> bool {
        let slot = self.slot.lock();
        self.requested.is_some() && (!slot.is_done || slot.result.is_some())
    }

    /// Takes the result of work that is done once, such as a search or an export.
    pub fn take(&mut self) -> Option<T> {
        self.poll();
        self.latest.take().map(|(_, latest)| latest)
    }
}

impl<K, T> Job<K, T> {
    pub fn cancel(&mut self) {
        let mut slot = self.slot.lock();
        slot.result = None;
        if let Some((_, progress)) = self.requested.take() {
            progress.cancel();
        }
    }
}

impl<K, T> Drop for Job<K, T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

fn run_worker<T>(slot: &Mutex<Slot<T>>, jobs: &Jobs) {
    let next = || {
        let mut slot = slot.lock();
        slot.has_worker = slot.waiting.is_some();
        slot.waiting.take()
    };
    while let Some((work, progress)) = next() {
        let outcome =
            panic::catch_unwind(AssertUnwindSafe(|| progress.check().and_then(|()| work(&progress))));
        let (result, failure) = match outcome {
            Ok(Ok(result)) => (Some(result), None),
            Ok(Err(Error::Cancelled)) => (None, None),
            Ok(Err(error)) => (None, Some(error.to_string())),
            Err(_) => (None, Some("an internal error stopped the work".into())),
        };
        let mut slot = slot.lock();
        if !progress.is_cancelled() {
            (slot.result, slot.is_done) = (result, true);
        }
        drop(slot);
        jobs.end(&progress, failure);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_request_wins_and_cancels_the_one_before() {
        let (jobs, mut job) = (Jobs::new(|| ()), Job::default());
        job.request(&jobs, "counting", 1, |progress| {
            loop {
                progress.check()?;
                std::thread::yield_now();
            }
        });
        job.request(&jobs, "counting", 2, |_| Ok("two"));
        job.request(&jobs, "counting", 3, |_| Ok("three"));
        job.request(&jobs, "counting", 3, |_| Ok("asked twice"));
        while jobs.wait() {}
        assert!(job.poll());
        assert_eq!((job.current(), jobs.busy(), jobs.take_failure()), (Some(&"three"), None, None));
    }

    #[test]
    fn a_failure_is_reported_and_the_older_result_stays() {
        let (jobs, mut job) = (Jobs::new(|| ()), Job::default());
        job.request(&jobs, "counting", 1, |_| Ok(7));
        while jobs.wait() {}
        job.request(&jobs, "counting", 2, |_| Err(Error::LimitExceeded("no room".into())));
        while jobs.wait() {}
        assert!(!job.poll());
        assert_eq!((job.latest(), job.current()), (Some(&7), None));
        assert_eq!(jobs.take_failure().as_deref(), Some("no room"));
    }
}
