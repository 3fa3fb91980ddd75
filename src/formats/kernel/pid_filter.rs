//! Works out which threads a recording follows, as with `trace-cmd record -P` or `set_event_pid`.
//!
//! No file says that it was filtered. But the kernel then records a switch only if it follows one of the
//! two tasks, so a CPU can pass from one task to another unseen only if it follows neither. Whoever
//! those tasks do switch with must be followed.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::Result;

/// The rest of a recording is read only if this much from its start looks filtered.
const SAMPLE_BYTES: usize = 2 << 20;
/// A recording with more pairs of tasks that switch is taken to be of the whole system.
const MAX_PAIRS: usize = 1 << 20;
/// One wake-up is up to two events, `sched_waking` and `sched_wakeup`.
const EVENTS_PER_WAKE: u32 = 2;

/// Which threads have all their switches in the recording. Of the others, only some runs are known.
#[derive(Debug, Default)]
pub struct PidFilter {
    /// `None` if the recording does not look filtered.
    followed: Option<FxHashSet<u32>>,
    /// Threads that are woken again and again and never seen to run.
    never_scheduled: FxHashSet<u32>,
}

impl PidFilter {
    /// `read` logs about so many bytes of events from the start, and tells whether those were all.
    pub fn infer(read: impl Fn(&mut SwitchLog, usize) -> Result<bool>) -> Result<Self> {
        let mut log = SwitchLog::default();
        if !read(&mut log, SAMPLE_BYTES)? {
            if log.followed().is_none() {
                return Ok(Self::default());
            }
            log = SwitchLog::default();
            read(&mut log, usize::MAX)?;
        }
        Ok(Self { followed: log.followed(), never_scheduled: log.never_scheduled() })
    }

    /// Whether switches are missing by design.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.followed.is_some()
    }

    #[inline]
    pub fn follows(&self, pid: u32) -> bool {
        match &self.followed {
            Some(followed) => pid == 0 || followed.contains(&pid),
            None => self.never_scheduled.is_empty() || !self.never_scheduled.contains(&pid),
        }
    }

    /// A line for `info`.
    pub fn property(&self) -> Option<(String, String)> {
        let count = self.followed.as_ref()?.len();
        Some((
            "pid filter".into(),
            format!("follows {count} {}", if count == 1 { "thread" } else { "threads" }),
        ))
    }
}

/// Collects a recording's switches and wake-ups. Those of one buffer must come in order.
#[derive(Default)]
pub struct SwitchLog {
    /// The pid that each buffer last showed on its CPU.
    running: FxHashMap<usize, u32>,
    pairs: FxHashSet<[u32; 2]>,
    /// Tasks that came onto a CPU or left it without a switch.
    switched_unseen: FxHashSet<u32>,
    wake_events: FxHashMap<u32, u32>,
}

impl SwitchLog {
    pub fn switch(&mut self, buffer: usize, prev: u32, next: u32) {
        self.expect_running(buffer, prev, next);
        if self.pairs.len() < MAX_PAIRS {
            self.pairs.insert([prev, next]);
        }
    }

    pub fn wake(&mut self, buffer: usize, waker: u32, woken: u32) {
        self.expect_running(buffer, waker, waker);
        if self.wake_events.len() < MAX_PAIRS {
            let count = self.wake_events.entry(woken).or_default();
            *count = count.saturating_add(1);
        }
    }

    /// The buffer overflowed, which explains whatever comes next.
    pub fn loss(&mut self, buffer: usize) {
        self.running.remove(&buffer);
    }

    fn expect_running(&mut self, buffer: usize, expected: u32, next: u32) {
        let other = self.running.insert(buffer, next).filter(|&running| running != expected);
        if let Some(other) = other.filter(|_| self.switched_unseen.len() < MAX_PAIRS) {
            self.switched_unseen.extend([other, expected]);
        }
    }

    /// `None` unless a filter explains all that is missing.
    fn followed(&self) -> Option<FxHashSet<u32>> {
        let is_left_out = |pid: &u32| *pid == 0 || self.switched_unseen.contains(pid);
        if self.switched_unseen.is_empty() || self.pairs.is_empty() || self.pairs.len() == MAX_PAIRS {
            return None;
        }
        let mut followed = FxHashSet::default();
        for pair in self.pairs.iter().filter(|pair| pair.iter().any(is_left_out)) {
            followed.insert(*pair.iter().find(|pid| !is_left_out(pid))?);
        }
        // One of these two is followed, and nothing tells which.
        let undecided = self.pairs.iter().filter(|pair| !pair.iter().any(|pid| followed.contains(pid)));
        let undecided: Vec<u32> = undecided.flatten().copied().collect();
        followed.extend(undecided);
        Some(followed)
    }

    fn never_scheduled(&self) -> FxHashSet<u32> {
        let scheduled: FxHashSet<u32> = self.pairs.iter().flatten().copied().chain([0]).collect();
        let often_woken = self.wake_events.iter().filter(|&(_, &count)| count > EVENTS_PER_WAKE);
        often_woken.map(|(&pid, _)| pid).filter(|pid| !scheduled.contains(pid)).collect()
    }
}
