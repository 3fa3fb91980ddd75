//! The events that were asked for with `perf record -e`, and what becomes of their samples.

use crate::formats::kernel::event::Role;
use crate::model::{Error, EventType, Label, Result, Symbols, text};

/// Further ones are refused. A kernel has some thousands of tracepoints.
pub const MAX_TYPES: usize = 1 << 14;

pub const SWITCH_IN: EventType = EventType(0);
pub const SWITCH_OUT: EventType = EventType(1);
const FIRST_SAMPLE_TYPE: u32 = 2;

const CPU_TIME: [&str; 3] = ["cpu-clock", "task-clock", "cycles"];
const CONTEXT_SWITCHES: &str = "context-switches";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Its samples make up the profile. Different counters cannot be added, so only one's do.
    Profile,
    /// It comes just before a switch record, and gives the wait its stack.
    WaitStack,
    /// Any other counter. Its samples are shown as instants.
    Instant,
    Tracepoint(Role),
}

#[derive(Clone, Debug)]
pub struct SampleType {
    /// As the file has it: `cycles:P`, `sched:sched_switch`.
    pub name: String,
    /// What to call its spans.
    pub label: Label,
    pub purpose: Purpose,
    /// The name without its options: `cycles`. Empty for a tracepoint.
    counter: String,
}

impl SampleType {
    /// `known` is the counter's usual name, if the file tells it apart from the name that it was given.
    pub fn counter(name: String, known: Option<&str>, symbols: &Symbols) -> Self {
        let counter = known.unwrap_or_else(|| counter_of(&name)).to_string();
        Self { label: symbols.label(&counter), name, purpose: Purpose::Instant, counter }
    }

    /// Whether it makes the profile, and its period is a time.
    pub fn profiles_time(&self) -> bool {
        self.purpose == Purpose::Profile && matches!(&*self.counter, "cpu-clock" | "task-clock")
    }

    pub fn tracepoint(name: String, role: Role, label: Label) -> Self {
        Self { name, label, purpose: Purpose::Tracepoint(role), counter: String::new() }
    }
}

/// The `cycles` of `cycles:P`, `cycles/freq=99/` and `cpu_core/cycles/u`.
fn counter_of(name: &str) -> &str {
    let mut words = name.split(['/', ':', ',']);
    let first = words.next().unwrap_or_default();
    let inside = words.next().filter(|word| name.contains('/') && !word.is_empty() && !word.contains('='));
    let is_device = first == "cpu" || first.starts_with("cpu_") || first.starts_with("arm");
    match inside.filter(|_| is_device) {
        None if is_device && name.contains('/') => name,
        word => match word.unwrap_or(first) {
            "cpu-cycles" | "cpu_cycles" => "cycles",
            "cs" => CONTEXT_SWITCHES,
            counter => counter,
        },
    }
}

pub fn check_count(types: usize) -> Result<()> {
    if types <= MAX_TYPES {
        return Ok(());
    }
    Err(Error::LimitExceeded(format!(
        "the trace has more than {} types of event",
        text::count(MAX_TYPES as u64)
    )))
}

/// Picks the counter for the profile: one that measures time on a CPU, or else the first.
pub fn assign_purposes(types: &mut [SampleType], has_switch_records: bool) {
    for kind in types.iter_mut().filter(|kind| has_switch_records && kind.counter == CONTEXT_SWITCHES) {
        kind.purpose = Purpose::WaitStack;
    }
    let counters = || types.iter().filter(|kind| kind.purpose == Purpose::Instant && kind.counter != "dummy");
    let chosen = counters().find(|kind| CPU_TIME.contains(&&*kind.counter)).or_else(|| counters().next());
    let Some(chosen) = chosen.map(|kind| kind.counter.clone()) else { return };
    types.iter_mut().filter(|kind| kind.counter == chosen).for_each(|kind| kind.purpose = Purpose::Profile);
}

#[inline]
pub fn event_type(type_index: usize) -> EventType {
    EventType(FIRST_SAMPLE_TYPE + type_index as u32)
}

pub fn event_name(types: &[SampleType], event: EventType) -> &str {
    match event {
        SWITCH_IN => "switch_in",
        SWITCH_OUT => "switch_out",
        EventType(number) => &types[(number - FIRST_SAMPLE_TYPE) as usize].name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn purposes(names: &[&str], has_switch_records: bool) -> Vec<Purpose> {
        let symbols = Symbols::default();
        let mut types: Vec<_> =
            names.iter().map(|&name| SampleType::counter(name.into(), None, &symbols)).collect();
        assign_purposes(&mut types, has_switch_records);
        types.iter().map(|kind| kind.purpose).collect()
    }

    #[test]
    fn one_counter_makes_the_profile() {
        use Purpose::*;
        let hybrid = ["cache-misses:u", "cpu_atom/cycles/P", "cpu_core/cpu-cycles/P", "cpu-clock/freq=9/"];
        assert_eq!(purposes(&hybrid, false), [Instant, Profile, Profile, Instant]);
        assert_eq!(purposes(&["cpu/event=1/", "cpu/event=2/"], false), [Profile, Instant]);
        assert_eq!(
            purposes(&["dummy:HG", "cs/period=1/", "page-faults"], true),
            [Instant, WaitStack, Profile]
        );
        assert_eq!(purposes(&["context-switches"], false), [Profile]);
    }
}
