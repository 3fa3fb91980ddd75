//! Gives each function_graph line a thread and a time.
//!
//! A line's time is to the microsecond, if it has one at all, while durations are to the
//! nanosecond. So each CPU's calls are laid end to end, and never earlier than their lines say.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::columns::Columns;
use super::graph::{Call, CallPart};

pub type Function = SmallVec<[u8; 32]>;

#[derive(Clone, Debug)]
struct OpenCall {
    function: Function,
    indent: usize,
    start: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cpu {
    now: u64,
    pid: u32,
}

/// A call with the thread, name and times that its line may leave out.
pub struct TimedCall {
    pub pid: u32,
    pub function: Function,
    /// The time of the entry, or of the exit if the line is only that.
    pub time: u64,
    pub end: u64,
}

/// Tracks the time and the open calls. It must be given every function_graph line, in order.
#[derive(Clone, Debug, Default)]
pub struct CallClock {
    cpus: FxHashMap<u16, Cpu>,
    /// The open calls of each pid, and of each CPU for pid 0. Every slice keeps a copy of the clock, so
    /// the stacks of sleeping tasks are shared.
    open: FxHashMap<(u32, u16), Arc<Vec<OpenCall>>>,
    /// With `tracing_thresh` there are no entries: the kernel prints only the exits of slow calls.
    has_entries: bool,
    /// For such exits without times, the indent and start of each task's calls whose caller is yet to exit.
    exited: FxHashMap<(u32, u16), Vec<(usize, u64)>>,
}

impl CallClock {
    pub fn switch_task(&mut self, columns: &Columns) {
        self.cpus.entry(columns.cpu).or_default().pid = columns.pid.unwrap_or(0);
    }

    /// The pid and the time of a comment.
    pub fn time_comment(&self, columns: &Columns) -> (u32, u64) {
        let cpu = self.cpus.get(&columns.cpu).copied().unwrap_or_default();
        (columns.pid.unwrap_or(cpu.pid), columns.time.unwrap_or(cpu.now))
    }

    pub fn time_call(&mut self, columns: &Columns, call: &Call) -> TimedCall {
        let cpu = self.cpus.entry(columns.cpu).or_default();
        let pid = columns.pid.unwrap_or(cpu.pid);
        let key = (pid, if pid == 0 { columns.cpu } else { 0 });
        let open = Arc::make_mut(self.open.entry(key).or_default());
        // Calls that are indented further have lost their exits.
        open.truncate(open.partition_point(|outer| outer.indent <= call.indent));
        let same_depth = open.pop_if(|last| last.indent == call.indent);
        // A task that moves to another CPU takes its callers along.
        let earliest = open.last().map_or(0, |outer| outer.start);
        let mut time = columns.time.unwrap_or(0).max(cpu.now).max(earliest);
        let (mut function, duration) = (Function::from(call.function), call.duration.unwrap_or(0));
        self.has_entries |= call.part != CallPart::Exit;
        match (call.part, same_depth) {
            (CallPart::Entry, _) => {
                open.push(OpenCall { function: function.clone(), indent: call.indent, start: time })
            }
            (CallPart::Exit, Some(entry)) => {
                // With times on the lines, a duration could only add rounding errors up.
                let is_short = columns.time.is_none() || duration < 1000;
                time = time.max(entry.start.saturating_add(if is_short { duration } else { 0 }));
                function = entry.function;
            }
            (CallPart::Exit, None) if !self.has_entries && columns.time.is_none() => {
                let start = start_of_exit(self.exited.entry(key).or_default(), call.indent, time);
                time = time.max(start.saturating_add(duration));
            }
            _ => {}
        }
        if open.is_empty() {
            self.open.remove(&key);
        }
        cpu.now = time.saturating_add(if call.part == CallPart::Leaf { duration } else { 0 });
        TimedCall { pid, function, time, end: cpu.now }
    }
}

/// A call began with the first of its callees, which are indented further and have exited before it.
fn start_of_exit(exited: &mut Vec<(usize, u64)>, indent: usize, now: u64) -> u64 {
    let outer = exited.partition_point(|&(other, _)| other <= indent);
    let start = exited.drain(outer..).next().map_or(now, |(_, start)| start);
    if exited.last().is_none_or(|&(other, _)| other < indent) {
        exited.push((indent, start));
    }
    start
}

#[cfg(test)]
mod tests {
    use super::super::graph::{self, GraphLine};
    use super::*;

    #[test]
    fn calls_without_times_are_laid_end_to_end() {
        let lines = [
            " 1)               |  outer() {",
            " 1)   0,250 us    |    leaf(x=1); /* = 0x0 */",
            " 1)   ==========> |",
            " 1)  sh-7  =>  a-b-9 ",
            " 1) + 10.500 us   |  } /* early */",
            " 1)  a-b-9  =>  <idle>-0 ",
            " 1) ! 120.000 us  |  }",
        ];
        let (mut clock, mut timed) = (CallClock::default(), Vec::new());
        for (columns, line) in lines.map(|line| graph::parse(line.as_bytes()).unwrap()) {
            match line {
                GraphLine::Call(call) => {
                    let TimedCall { pid, function, time, end } = clock.time_call(&columns, &call);
                    timed.push(format!("{pid} {} {time}..{end}", String::from_utf8_lossy(&function)));
                }
                GraphLine::TaskSwitch => clock.switch_task(&columns),
                other => assert_eq!(other, GraphLine::InterruptArrow),
            }
        }
        assert_eq!(timed, ["0 outer 0..0", "0 leaf 0..250", "9 early 250..250", "0 outer 120000..120000"]);
    }
}
