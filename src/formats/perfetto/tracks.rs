//! Which track an event goes on, and what the file calls its processes, threads and lanes.
//!
//! A thread's track has its tid for an id, so that its slices and the kernel's events meet there.

use rustc_hash::FxHashMap;

use super::packet::{Packet, kind};
use crate::formats::Unit;
use crate::formats::kernel::tracks::hash;
use crate::formats::protobuf::{get, pick, repeated};
use crate::model::{Label, Symbols, Track, TrackClass};

/// Set in the ids that are hashes. They stay below those that the kernel's tracks have.
const HASHED: u64 = 1 << 45;
/// A chain of parents is followed only so far, since it may be circular.
const MAX_ANCESTORS: usize = 32;
const MAX_NAME_BYTES: usize = 1 << 10;
/// The parent of every kernel thread.
const KTHREADD: u64 = 2;

/// A track that is the same for the same `parts`, on every run.
#[inline]
pub fn hashed(class: TrackClass, parts: impl std::hash::Hash) -> Track {
    Track::new(class, HASHED | (hash(parts) % HASHED))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter {
    pub multiplier: f64,
    pub is_incremental: bool,
    pub unit: Unit,
    pub purpose: Purpose,
}

impl Default for Counter {
    fn default() -> Self {
        Self { multiplier: 1.0, is_incremental: false, unit: Unit::Count, purpose: Purpose::Lane }
    }
}

/// What becomes of a counter's values when they come with other events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Lane,
    /// They give the CPU time of the thread's slices.
    ThreadTime,
    /// Another count of the thread's own work, which only means something for a slice.
    Unshown,
}

#[derive(Clone, Copy, Debug, Default)]
enum Subject {
    #[default]
    Other,
    Process(u32),
    Thread(u32, i64),
    Counter(Counter),
}

/// What a uuid stands for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Descriptor {
    parent: u64,
    subject: Subject,
    pub name: Label,
    /// That of a thread, or else one with a number of its own.
    pub track: Track,
    pub process: Option<u32>,
}

impl Descriptor {
    #[inline]
    pub fn counter(&self) -> Counter {
        if let Subject::Counter(counter) = self.subject { counter } else { Counter::default() }
    }
}

/// A counter, or a lane of tasks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lane {
    pub name: Label,
    pub process: Option<u32>,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: i64,
    /// As the program gave it.
    pub name: Label,
}

#[derive(Default)]
pub struct Tracks {
    descriptors: FxHashMap<u64, Descriptor>,
    /// The names in thread descriptors, by pid and tid, until the tracks are numbered.
    described_threads: FxHashMap<(u32, i64), Label>,
    /// The process of each tid. Sandboxed processes may repeat a tid, and then the first has its track.
    pub owners: FxHashMap<u32, u32>,
    /// The kernel's names of threads, from the process tree.
    pub listed_names: FxHashMap<u32, Label>,
    pub processes: FxHashMap<u32, Label>,
    pub threads: FxHashMap<Track, Thread>,
    pub lanes: FxHashMap<Track, Lane>,
    /// The lane that each track of tasks is shown on, which those of one process and name share.
    merged: FxHashMap<Track, Track>,
}

impl Tracks {
    pub fn add(&mut self, packet: &Packet, symbols: &Symbols) {
        match packet.kind {
            kind::TRACK_DESCRIPTOR => self.add_descriptor(packet.body, symbols),
            kind::THREAD_DESCRIPTOR => drop(self.add_thread(packet.body, Label::NONE, symbols)),
            kind::PROCESS_DESCRIPTOR => drop(self.add_process(packet.body, Label::NONE, symbols)),
            kind::PROCESS_TREE => self.add_process_tree(packet.body, symbols),
            _ => {}
        }
    }

    /// About how many things are kept, each with its name.
    pub fn count(&self) -> usize {
        let threads = self.owners.len().max(self.listed_names.len()).max(self.described_threads.len());
        self.descriptors.len().max(self.lanes.len()) + threads.max(self.threads.len()) + self.processes.len()
    }

    /// Comes after the last `add`, since a descriptor may follow the events that use it.
    pub fn finish(&mut self) {
        for ((pid, tid), name) in std::mem::take(&mut self.described_threads) {
            self.threads.insert(self.thread(pid, tid), Thread { pid, tid, name });
        }
        let resolve = |(&uuid, descriptor): (&u64, &Descriptor)| {
            let track = match descriptor.subject {
                Subject::Thread(pid, tid) => self.thread(pid, tid),
                _ => descriptor.track,
            };
            (uuid, Descriptor { track, process: self.process_of(descriptor), ..*descriptor })
        };
        self.descriptors = self.descriptors.iter().map(resolve).collect();
    }

    /// A uuid that the file does not describe is a nameless lane of no process.
    #[inline]
    pub fn descriptor(&self, uuid: u64) -> Descriptor {
        let undescribed = || Descriptor { track: hashed(TrackClass::Tasks, uuid), ..Descriptor::default() };
        self.descriptors.get(&uuid).copied().unwrap_or_else(undescribed)
    }

    #[inline]
    pub fn thread(&self, pid: u32, tid: i64) -> Track {
        let is_own = |tid: &u32| pid == 0 || self.owners.get(tid).is_none_or(|&owner| owner == pid);
        let own = u32::try_from(tid).ok().filter(is_own);
        own.map_or_else(|| hashed(TrackClass::Thread, (pid, tid)), |tid| Track::thread(tid.into()))
    }

    /// Chrome has a track for each request, so those of one process and name are shown as one.
    pub fn merge_lanes(&mut self, symbols: &Symbols) {
        for (track, lane) in std::mem::take(&mut self.lanes) {
            let mut shown = track;
            if track.is(TrackClass::Tasks) {
                shown = hashed(TrackClass::Tasks, (lane.process, symbols.text(lane.name)));
                self.merged.insert(track, shown);
            }
            self.lanes.insert(shown, lane);
        }
    }

    /// The track that a step's own is shown on.
    #[inline]
    pub fn shown(&self, track: Track) -> Track {
        if track.is(TrackClass::Tasks) { self.merged.get(&track).copied().unwrap_or(track) } else { track }
    }

    fn add_descriptor(&mut self, message: &[u8], symbols: &Symbols) {
        let [uuid, parent, name, static_name, atrace_name, process, thread, counter] =
            pick(message, [1, 5, 2, 10, 13, 3, 4, 8]);
        let name =
            [name, static_name, atrace_name].iter().find(|name| name.is_present()).map(|name| name.bytes);
        let name = name.map_or(Label::NONE, |name| label(name, symbols));
        let subject = if thread.is_present() {
            self.add_thread(thread.bytes, name, symbols)
        } else if process.is_present() {
            self.add_process(process.bytes, name, symbols)
        } else if counter.is_present() {
            Subject::Counter(parse_counter(counter.bytes))
        } else {
            Subject::Other
        };
        let track = Track::new(TrackClass::Tasks, self.descriptors.len() as u64);
        let known =
            self.descriptors.entry(uuid.value).or_insert(Descriptor { track, ..Descriptor::default() });
        (known.name, known.parent) = (name.or(known.name), parent.optional().unwrap_or(known.parent));
        if !matches!(subject, Subject::Other) {
            known.subject = subject;
        }
    }

    fn add_thread(&mut self, message: &[u8], track_name: Label, symbols: &Symbols) -> Subject {
        let [pid, tid, name] = pick(message, [1, 2, 5]);
        let (pid, tid) = (pid.value as u32, tid.value as i64);
        if let Ok(tid) = u32::try_from(tid) {
            self.owners.entry(tid).or_insert(pid);
        }
        let known = self.described_threads.entry((pid, tid)).or_default();
        *known = label(name.bytes, symbols).or(track_name).or(*known);
        Subject::Thread(pid, tid)
    }

    fn add_process(&mut self, message: &[u8], track_name: Label, symbols: &Symbols) -> Subject {
        let [pid, name] = pick(message, [1, 6]);
        let known = self.processes.entry(pid.value as u32).or_default();
        *known = label(name.bytes, symbols).or(track_name).or(*known).or(program(message, 2, symbols));
        Subject::Process(pid.value as u32)
    }

    fn add_process_tree(&mut self, message: &[u8], symbols: &Symbols) {
        for process in repeated(message, 1) {
            let [pid, parent] = pick(process.bytes, [1, 2]).map(|field| field.value);
            let name = program(process.bytes, 3, symbols);
            self.listed_names.entry(pid as u32).or_insert(name);
            // Kernel threads have no process here, so that they are grouped by their names.
            if parent != KTHREADD {
                self.owners.insert(pid as u32, pid as u32);
                let known = self.processes.entry(pid as u32).or_default();
                *known = name.or(*known);
            }
        }
        for thread in repeated(message, 2) {
            let [tid, name, pid] = pick(thread.bytes, [1, 2, 3]);
            if pid.is_present() && pid.value != tid.value {
                self.owners.insert(tid.value as u32, pid.value as u32);
            }
            if name.is_present() {
                self.listed_names.insert(tid.value as u32, label(name.bytes, symbols));
            }
        }
    }

    fn process_of(&self, descriptor: &Descriptor) -> Option<u32> {
        let parent = |child: &&Descriptor| self.descriptors.get(&child.parent).filter(|_| child.parent != 0);
        std::iter::successors(Some(descriptor), parent).take(MAX_ANCESTORS).find_map(|it| match it.subject {
            Subject::Process(pid) | Subject::Thread(pid, _) => Some(pid),
            _ => None,
        })
    }
}

fn parse_counter(message: &[u8]) -> Counter {
    let [builtin, multiplier, incremental] = pick(message, [1, 4, 5]).map(|field| field.value);
    Counter {
        multiplier: if multiplier == 0 { 1.0 } else { multiplier as i64 as f64 },
        is_incremental: incremental != 0,
        unit: if get(message, 3).value == 3 { Unit::Bytes } else { Unit::Count },
        purpose: match builtin {
            0 => Purpose::Lane,
            1 => Purpose::ThreadTime,
            _ => Purpose::Unshown,
        },
    }
}

/// The first word of a command line, whose arguments may be private. Chrome writes all as one.
fn program(message: &[u8], number: u32, symbols: &Symbols) -> Label {
    let first = repeated(message, number).next().unwrap_or_default().bytes;
    label(first.split(|&byte| byte == b' ').next().unwrap_or_default(), symbols)
}

fn label(name: &[u8], symbols: &Symbols) -> Label {
    symbols.label_lossy(&name[..name.len().min(MAX_NAME_BYTES)])
}
