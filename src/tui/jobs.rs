//! Work that is done off the interface's thread. The newest request wins and cancels the one before.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::model::{Error, Progress, Result};

#[derive(Default)]
struct Board {
    /// What each unfinished job is doing, oldest first.
    unfinished: Vec<(&'static str, Arc<Progress>)>,
    /// Whether a job has ended since [`Jobs::wait`] last returned.
    news: bool,
    failure: Option<String>,
}

struct Shared {
    board: Mutex<Board>,
    ended: Condvar,
    wake: Box<dyn Fn() + Send + Sync>,
}

/// All of the viewer's jobs.
#[derive(Clone)]
pub struct Jobs(Arc<Shared>);

impl Jobs {
    /// `wake` is called, on a worker's thread, whenever a job ends.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared { board: Mutex::default(), ended: Condvar::new(), wake: Box::new(wake) }))
    }

    /// What the newest job is doing, and how much of it is done.
    pub fn busy(&self) -> Option<(&'static str, f64)> {
        let board = self.0.board.lock();
        let (doing, progress) = board.unfinished.iter().rfind(|(_, progress)| !progress.is_cancelled())?;
        Some((doing, progress.fraction()))
    }

    /// Waits until a job has ended. Returns false if there is none left to wait for.
    pub fn wait(&self) -> bool {
        let mut board = self.0.board.lock();
        self.0.ended.wait_while(&mut board, |board| !board.news && !board.unfinished.is_empty());
        std::mem::take(&mut board.news)
    }

    /// Why a job failed, once.
    pub fn take_failure(&self) -> Option<String> {
        self.0.board.lock().failure.take()
    }

    fn end(&self, progress: &Arc<Progress>, failure: Option<String>) {
        let mut board = self.0.board.lock();
        board.unfinished.retain(|(_, listed)| !Arc::ptr_eq(listed, progress));
        board.news = true;
        board.failure = failure.or(board.failure.take());
        drop(board);
        self.0.ended.notify_all();
        (self.0.wake)();
    }
}

type Work<T> = Box<dyn FnOnce(&Progress) -> Result<T> + Send>;

/// What a [`Job`] shares with its one worker.
struct Desk<T> {
    waiting: Option<(Work<T>, Arc<Progress>)>,
    /// The result of the newest request.
    result: Option<T>,
    /// Whether the newest request has ended, well or not.
    is_done: bool,
    staffed: bool,
}

/// One question that a view keeps asking, and the latest answer. `K` says what was asked: a range,
/// a filter. Dropping it cancels the work.
pub struct Job<K, T> {
    desk: Arc<Mutex<Desk<T>>>,
    asked: Option<(K, Arc<Progress>)>,
    answer: Option<(K, T)>,
}

impl<K, T> Default for Job<K, T> {
    fn default() -> Self {
        let desk = Desk { waiting: None, result: None, is_done: false, staffed: false };
        Self { desk: Arc::new(Mutex::new(desk)), asked: None, answer: None }
    }
}

impl<K: Clone + PartialEq, T: Send + 'static> Job<K, T> {
    /// Starts `work` unless `key` is what was last asked, so call it on every update. Returns true
    /// when an answer has just arrived. A failure goes to the status line.
    pub fn want(
        &mut self,
        jobs: &Jobs,
        doing: &'static str,
        key: K,
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) -> bool {
        let arrived = self.poll();
        if self.asked.as_ref().is_none_or(|(asked, _)| *asked != key) {
            self.start(jobs, doing, key, work);
        }
        arrived
    }

    /// Starts `work` whatever was asked before. `doing` is for the status line, as in "adding up".
    pub fn start(
        &mut self,
        jobs: &Jobs,
        doing: &'static str,
        key: K,
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) {
        self.cancel();
        let progress = Arc::new(Progress::default());
        self.asked = Some((key, Arc::clone(&progress)));
        jobs.0.board.lock().unfinished.push((doing, Arc::clone(&progress)));
        let mut desk = self.desk.lock();
        desk.is_done = false;
        if let Some((_, overtaken)) = desk.waiting.replace((Box::new(work), progress)) {
            jobs.end(&overtaken, None);
        }
        if !std::mem::replace(&mut desk.staffed, true) {
            let (desk, jobs) = (Arc::clone(&self.desk), jobs.clone());
            std::thread::spawn(move || {
                crate::source::lower_thread_priority();
                serve(&desk, &jobs);
            });
        }
    }

    /// Collects the answer. Returns true when it has just arrived.
    pub fn poll(&mut self) -> bool {
        let result = self.desk.lock().result.take();
        let Some(((key, _), result)) = self.asked.as_ref().zip(result) else { return false };
        self.answer = Some((key.clone(), result));
        true
    }

    /// The latest answer, which may be to an older question.
    pub fn latest(&self) -> Option<&T> {
        self.answer.as_ref().map(|(_, answer)| answer)
    }

    /// The answer to the newest question, once it is there.
    pub fn current(&self) -> Option<&T> {
        let (key, answer) = self.answer.as_ref()?;
        self.asked.as_ref().is_some_and(|(asked, _)| asked == key).then_some(answer)
    }

    /// Whether the newest question is still without an answer.
    pub fn is_pending(&self) -> bool {
        self.asked.is_some() && self.current().is_none()
    }

    /// Stops unfinished work, which [`want`](Self::want) then begins anew. An answer stays.
    pub fn pause(&mut self) {
        self.poll();
        if self.is_pending() {
            self.cancel();
        }
    }

    /// Whether an answer is still to be collected. For work whose answer is [taken](Self::take).
    pub fn is_under_way(&self) -> bool {
        let desk = self.desk.lock();
        self.asked.is_some() && (!desk.is_done || desk.result.is_some())
    }

    /// Hands over the answer, for work that is done once: a search, an export.
    pub fn take(&mut self) -> Option<T> {
        self.poll();
        self.answer.take().map(|(_, answer)| answer)
    }
}

impl<K, T> Job<K, T> {
    pub fn cancel(&mut self) {
        let mut desk = self.desk.lock();
        desk.result = None;
        if let Some((_, progress)) = self.asked.take() {
            progress.cancel();
        }
    }
}

impl<K, T> Drop for Job<K, T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

fn serve<T>(desk: &Mutex<Desk<T>>, jobs: &Jobs) {
    let next = || {
        let mut desk = desk.lock();
        desk.staffed = desk.waiting.is_some();
        desk.waiting.take()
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
        let mut desk = desk.lock();
        if !progress.is_cancelled() {
            (desk.result, desk.is_done) = (result, true);
        }
        drop(desk);
        jobs.end(&progress, failure);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_request_wins_and_cancels_the_one_before() {
        let (jobs, mut job) = (Jobs::new(|| ()), Job::default());
        job.want(&jobs, "counting", 1, |progress| {
            loop {
                progress.check()?;
                std::thread::yield_now();
            }
        });
        job.want(&jobs, "counting", 2, |_| Ok("two"));
        job.want(&jobs, "counting", 3, |_| Ok("three"));
        job.want(&jobs, "counting", 3, |_| Ok("asked twice"));
        while jobs.wait() {}
        assert!(job.poll());
        assert_eq!((job.current(), jobs.busy(), jobs.take_failure()), (Some(&"three"), None, None));
    }

    #[test]
    fn a_failure_is_reported_and_the_older_answer_stays() {
        let (jobs, mut job) = (Jobs::new(|| ()), Job::default());
        job.want(&jobs, "counting", 1, |_| Ok(7));
        while jobs.wait() {}
        job.want(&jobs, "counting", 2, |_| Err(Error::LimitExceeded("no room".into())));
        while jobs.wait() {}
        assert!(!job.poll());
        assert_eq!((job.latest(), job.current()), (Some(&7), None));
        assert_eq!(jobs.take_failure().as_deref(), Some("no room"));
    }
}
