//! The places where threads wait, and whether they wait there for work or in it.
//!
//! Some waits tell by themselves: nobody takes a mutex or writes to a socket in order to get work. The
//! others (a receive, a read, a sleep) are idle unless something shows that a job is in progress:
//!
//! - a frame is known to handle a request, or to make one;
//! - the thread's loop has an idle place of its own, and this one lies in a function that the loop calls;
//! - the thread is one of many short ones, each made for one job.

use rustc_hash::{FxHashMap, FxHashSet};

use super::stack::{Calls, Purposes, is_runtime_only, is_tracers};
use crate::engine::Trace;
use crate::model::{Flags, Key, Kind, Label, Nanos, Purpose, Span, StackId, Stats, WaitReason};

/// A group of threads is made for one job each if this many ended, and they are this share of all.
const MIN_SHORT_THREADS: u64 = 10;
const MIN_SHORT_SHARE: f64 = 0.1;
/// A short thread that waits at one place more often than this is in a loop.
const MAX_WAITS_PER_JOB: u64 = 3;
/// A loop idles at least once for this many waits in the jobs that it runs, or else for longer than they.
const MAX_WAITS_PER_IDLE: u64 = 4;
/// A system call that reads or polls, and usually takes this long, is waiting for input.
const BLOCKING_CALL: Nanos = 20_000_000;

/// What threads wait for at a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wait {
    /// For work. Nobody is waiting on the thread meanwhile.
    Idle,
    /// For the next message of a request that stays open by design, such as a watch or a websocket.
    Stream,
    /// For a mutex that another thread holds.
    Lock,
    /// For room in a queue, or for a token of a semaphore or a rate limiter.
    Room,
    /// For a peer to take what was written to it.
    Output,
    /// For the other side of a call, or for the rest of a message that has begun.
    Reply,
    /// For threads that were given parts of the job.
    Parts,
    /// For something else in the middle of a job.
    Event,
    /// For a timer, in the middle of a job.
    Sleep,
    /// For a system call or the disk.
    System,
    /// For the garbage collector.
    Gc,
}

impl Wait {
    /// Whether a job is held up for as long as it lasts.
    pub fn is_in_work(self) -> bool {
        self > Wait::Stream
    }

    /// Whether it is another thread of the program that has to end it.
    pub fn may_have_holder(self) -> bool {
        matches!(self, Wait::Lock | Wait::Room | Wait::Event | Wait::Parts)
    }
}

/// The waits of one kind whose stacks differ only in the runtime's frames.
#[derive(Clone, Debug)]
pub struct Place {
    pub wait: Wait,
    /// Whether the thread is known to be serving a request, as against doing a job of the program's own.
    pub serves_request: bool,
    /// Whether it is the system call that reads at an idle place. If the next job is there already, no wait follows.
    pub asks_for_work: bool,
    /// The longest wait here, whose kind, label and stack stand for the others.
    pub longest: Span,
    /// Of the whole trace.
    pub stats: Stats,
}

/// Every place in a trace.
pub struct Places {
    list: Vec<Place>,
    by_key: FxHashMap<Key, usize>,
}

impl Places {
    /// Takes only the overview, and reads nothing.
    pub fn of(trace: &Trace) -> Self {
        let (sites, by_key) = sites(trace);
        let (loops, groups) = (Loops::of(trace, &sites), short_groups(trace));
        let place = |site: &Site| {
            let threads = groups.get(&trace.tracks.facts(site.longest().track).group);
            // Threads of all sorts may share one entry function, if that only wraps them.
            let is_new = |wait: &Span| trace.tracks.facts(wait.track).lifetime.start > trace.covered.start;
            let is_one_job = site.path.len() > 1
                && site.stats.worst().iter().any(is_new)
                && threads.is_some_and(|threads| site.stats.count() <= MAX_WAITS_PER_JOB * threads);
            let serves_request = is_one_job || site.calls.innermost(&[Purpose::Handler]).is_some();
            let wait = site.wait(trace, serves_request || loops.enclose(site));
            Place {
                wait,
                serves_request,
                asks_for_work: false,
                longest: site.longest(),
                stats: site.stats.clone(),
            }
        };
        let mut list: Vec<Place> = sites.iter().map(place).collect();
        mark_idle_reads(&sites, &mut list);
        Self { list, by_key }
    }

    /// In no particular order.
    pub fn all(&self) -> &[Place] {
        &self.list
    }

    /// The position in [`all`](Self::all) of the place that has spans of this key.
    pub fn position(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    /// `None` for a span that is neither a wait nor a system call.
    pub fn get(&self, span: &Span) -> Option<&Place> {
        is_blocking(span.kind).then(|| self.position(Key::of(span))).flatten().map(|place| &self.list[place])
    }

    /// Whether a thread in this state is waiting for work.
    pub fn is_idle(&self, state: &Span) -> bool {
        self.get(state).is_some_and(|place| !place.wait.is_in_work())
    }
}

fn mark_idle_reads(sites: &[Site], places: &mut [Place]) {
    let is_idle_read =
        |(_, place): &(&Site, &Place)| place.wait == Wait::Idle && place.longest.kind == Kind::WaitNetwork;
    let idle: FxHashSet<_> = sites
        .iter()
        .zip(&*places)
        .filter(is_idle_read)
        .map(|(site, _)| site.calls.read_and_callers())
        .collect();
    for (site, place) in sites.iter().zip(places).filter(|(_, place)| place.wait == Wait::System) {
        let read = site.calls.read_and_callers();
        place.asks_for_work = !read.is_empty() && idle.contains(read);
    }
}

fn is_blocking(kind: Kind) -> bool {
    kind.is_wait() || kind == Kind::Syscall
}

/// A place that is yet to be classified.
struct Site {
    calls: Calls,
    path: Vec<Label>,
    stats: Stats,
}

fn sites(trace: &Trace) -> (Vec<Site>, FxHashMap<Key, usize>) {
    let (mut sites, mut by_key) = (Vec::<Site>::new(), FxHashMap::default());
    let (mut positions, mut purposes) = (FxHashMap::default(), Purposes::default());
    for (key, stats) in trace.tally.of_kinds(is_blocking) {
        // A wait without a stack is keyed by its waker's, which says nothing about the place.
        let stack = stats.worst().first().map_or(StackId::NONE, |wait| wait.stack);
        let calls = Calls::new(trace, stack, &mut purposes);
        let identity = (key.kind, key.label, calls.clone(), stack.is_none(), is_tracers(trace, stack));
        let position = *positions.entry(identity).or_insert_with(|| {
            let path = calls.path(matches!(key.kind, Kind::WaitNetwork | Kind::Syscall));
            sites.push(Site { calls, path, stats: Stats::default() });
            sites.len() - 1
        });
        sites[position].stats.merge(&stats);
        by_key.insert(key, position);
    }
    (sites, by_key)
}

impl Site {
    fn longest(&self) -> Span {
        self.stats.worst()[0]
    }

    /// `is_in_job` is what the comparison with other places showed.
    fn wait(&self, trace: &Trace, is_in_job: bool) -> Wait {
        use Purpose::{Acquire, Call, Handler, Lock, Stream, Write};
        let Span { kind, label, stack, .. } = self.longest();
        let context = self.calls.innermost(&[Lock, Acquire, Call, Stream, Handler]);
        match (kind, trace.symbols().wait_reason(label)) {
            (Kind::WaitGc, _) | (_, WaitReason::GarbageCollection) => Wait::Gc,
            _ if is_runtime_only(trace, stack) && kind != Kind::WaitDisk => Wait::Idle,
            _ if is_tracers(trace, stack) => Wait::Idle,
            (Kind::WaitIdle, _) | (_, WaitReason::Forever) => Wait::Idle,
            (_, WaitReason::Mutex) => Wait::Lock,
            (_, WaitReason::Send) => Wait::Room,
            (_, WaitReason::Join) => Wait::Parts,
            (Kind::WaitDisk, _) => Wait::System,
            (Kind::Syscall, _) if self.awaits_input(is_in_job) => Wait::Idle,
            (Kind::Syscall, _) => Wait::System,
            _ if context == Some(Lock) => Wait::Lock,
            (Kind::WaitNetwork, _) if self.calls.operation_is(&[Write]) => Wait::Output,
            _ if context == Some(Acquire) => Wait::Room,
            _ if context == Some(Call) => Wait::Reply,
            _ if context == Some(Stream) => Wait::Stream,
            _ if !is_in_job || (context.is_none() && self.is_polling()) => Wait::Idle,
            (Kind::WaitSleep, _) => Wait::Sleep,
            _ => Wait::Event,
        }
    }

    /// A connection's wrappers may lie between the call that polls and the wait.
    fn is_polling(&self) -> bool {
        let is_wrapped =
            self.longest().kind == Kind::WaitNetwork && self.calls.innermost(&[Purpose::Poll]).is_some();
        is_wrapped || self.calls.operation_is(&[Purpose::Poll])
    }

    /// Whether a system call blocks until there is something to do.
    fn awaits_input(&self, is_in_job: bool) -> bool {
        let never_returns = self.stats.count() == 0 && self.longest().flags.contains(Flags::MISSING_START);
        let is_slow_input = self.calls.operation_is(&[Purpose::Read, Purpose::Poll, Purpose::Wait])
            && (self.stats.count() == 0 || self.stats.quantile(0.5) >= BLOCKING_CALL);
        !is_in_job && !self.calls.operation_is(&[Purpose::Write]) && (never_returns || is_slow_input)
    }

    /// Whether a loop could get its work here.
    fn may_receive(&self, trace: &Trace) -> bool {
        let kind = self.longest().kind;
        // Older Go traces give only the entry function for a wait that began before them.
        let has_whole_stack = kind != Kind::WaitOther || self.stats.count() > 0;
        has_whole_stack && !self.path.is_empty() && self.wait(trace, false) == Wait::Idle
    }
}

/// The places that may be a loop's idle one, by the path to the function that waits.
struct Loops<'a>(FxHashMap<&'a [Label], Vec<&'a Site>>);

impl<'a> Loops<'a> {
    fn of(trace: &Trace, sites: &'a [Site]) -> Self {
        let mut loops = FxHashMap::<_, Vec<_>>::default();
        for site in sites.iter().filter(|site| site.may_receive(trace)) {
            loops.entry(&site.path[..]).or_default().push(site);
        }
        Self(loops)
    }

    /// Whether one of a site's callers is a loop that idles somewhere else.
    fn enclose(&self, site: &Site) -> bool {
        let at = |depth: usize| self.0.get(&site.path[..depth]).into_iter().flatten();
        let is_its_loop = |idle: &&Site| {
            idle.stats.count() * MAX_WAITS_PER_IDLE >= site.stats.count().max(1)
                || idle.stats.time() >= site.stats.time()
        };
        // A loop that gets its work from the network does not also get it from a channel.
        let reads = |site: &Site| site.longest().kind == Kind::WaitNetwork;
        let is_hand_over = matches!(site.longest().kind, Kind::WaitChannel | Kind::WaitLock);
        (1..site.path.len()).flat_map(at).any(is_its_loop)
            || (is_hand_over && at(site.path.len()).any(|idle| reads(idle)))
    }
}

/// The groups whose threads are made for one job each, and how many threads each has.
fn short_groups(trace: &Trace) -> FxHashMap<Label, u64> {
    let mut counts = FxHashMap::<Label, (u64, u64)>::default();
    for group in trace.tracks.groups() {
        let (all, short) = counts.entry(group.label()).or_default();
        *all += group.count as u64;
        *short += group.transient as u64;
    }
    let is_short =
        |all: u64, short: u64| short >= MIN_SHORT_THREADS && short as f64 >= MIN_SHORT_SHARE * all as f64;
    counts
        .into_iter()
        .filter(|&(_, (all, short))| is_short(all, short))
        .map(|(group, (all, _))| (group, all))
        .collect()
}
