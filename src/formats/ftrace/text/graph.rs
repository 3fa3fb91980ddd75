//! The lines of the function_graph tracer, and a clock for them.
//!
//! A line's time is to the microsecond, if it has one at all, while durations are to the
//! nanosecond. So each CPU's calls are laid end to end, and never earlier than their lines say.

use std::sync::Arc;

use memchr::{memchr, memchr_iter, memmem, memrchr};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::line::{Aside, Columns, Line, in_interrupt, known_name};
use crate::formats::kernel::marker::number;
use crate::formats::kernel::rest::Rest;

/// How many closing brackets of a line are tried as that of its CPU column.
const MAX_PREFIX_BRACKETS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Entry,
    Exit,
    /// Both on one line.
    Leaf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    pub step: Step,
    /// An exit may not say.
    pub function: &'a [u8],
    pub indent: usize,
    pub duration: Option<u64>,
}

/// `[time |] [cpu)] [task-pid |] [flags |] [duration |] call`, with one of the columns at least. Any
/// prefix before the time or the CPU is skipped.
pub fn parse(line: &[u8]) -> Option<Line<'_>> {
    let (mut columns, mut duration) = (Columns::default(), None);
    let mut rest = line;
    if let Some((before, cpu, after)) = cpu_column(line) {
        (columns.time, columns.cpu, rest) = (trailing_time(before), cpu, after);
    } else if let Some(bar) = memchr(b'|', line)
        && let Some(time) = trailing_time(&line[..=bar]).filter(|_| !line[..bar].ends_with(b"us "))
    {
        (columns.time, rest) = (Some(time), &line[bar + 1..]);
    }
    while let Some(bar) = memchr(b'|', rest).filter(|_| !rest.trim_ascii_start().starts_with(b"/*")) {
        let column = rest[..bar].trim_ascii();
        if matches!(column, b"==========>" | b"<==========") {
            return Some(Line::Aside(Aside::Filler));
        } else if let Some(nanos) = microseconds(column) {
            duration = Some(nanos);
        } else if let Some((task, pid)) = task(column) {
            (columns.task, columns.pid) = (task, Some(pid));
        } else if column.len() <= 8 {
            columns.in_interrupt = in_interrupt(column).or(columns.in_interrupt);
        } else {
            break;
        }
        rest = &rest[bar + 1..];
    }
    if rest.len() == line.len() {
        return None;
    }
    let text = rest.trim_ascii_start();
    if let Some(comment) = text.strip_prefix(b"/*") {
        return Some(Line::Comment(columns, comment.strip_suffix(b"*/").unwrap_or(comment).trim_ascii()));
    }
    call(rest, duration).map(|call| Line::Call(columns, call)).or_else(|| {
        let (task, pid) = task(&text[memmem::find(text, b"=>")? + 2..])?;
        Some(Line::TaskSwitch(Columns { task, pid: Some(pid), ..columns }))
    })
}

/// Finds ` 3) `, and returns what is before it, the number, and what is after it.
fn cpu_column(line: &[u8]) -> Option<(&[u8], u16, &[u8])> {
    memchr_iter(b')', line).take(MAX_PREFIX_BRACKETS).find_map(|bracket| {
        let digits = line[..bracket].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (before, after) = (&line[..bracket - digits], &line[bracket + 1..]);
        let cpu = Rest(&line[before.len()..])
            .cpu()
            .filter(|_| before.last().is_none_or(|byte| b" \t:".contains(byte)))?;
        // A numbered list in prose must not pass for a trace.
        let is_column = before.trim_ascii().is_empty()
            || trailing_time(before).is_some()
            || after.contains(&b'|')
            || memmem::find(after, b"=>").is_some();
        is_column.then_some((before, cpu, after))
    })
}

/// The `12.500000 |` that `text` ends in, or the `1500 us |` that the latency tracers print.
fn trailing_time(text: &[u8]) -> Option<u64> {
    let column = text.trim_ascii_end().strip_suffix(b" |")?.trim_ascii_end();
    let micros = column.strip_suffix(b" us");
    let mut rest = Rest(micros.unwrap_or(column).rsplit(|byte| b" :".contains(byte)).next()?);
    match (rest.decimal(9).filter(|_| rest.0.is_empty())?, micros) {
        ((nanos, true), None) => Some(nanos),
        ((whole, false), Some(_)) => whole.checked_mul(1000),
        _ => None,
    }
}

/// `trace-cmd report` prints the same after the usual columns, or with `-R` the raw fields.
pub fn reported<'a>(columns: Columns<'a>, body: &'a [u8]) -> Line<'a> {
    let call = || {
        let rest = &body[memchr(b':', body)? + 1..];
        let bar = memchr(b'|', rest)?;
        call(&rest[bar + 1..], microseconds(rest[..bar].trim_ascii()))
    };
    call().map_or(Line::Event(columns, body), |call| Line::Call(columns, call))
}

fn call(indented: &[u8], duration: Option<u64>) -> Option<Call<'_>> {
    let text = indented.trim_ascii_start();
    let indent = indented.len() - text.len();
    let (code, comment) = text.split_at(memmem::find(text, b" /*").unwrap_or(text.len()));
    let (step, function) = match without_notes(code) {
        b"}" => {
            let word = comment.split(|&byte| byte == b' ').nth(2);
            (Step::Exit, word.filter(|word| !word.contains(&b'=')).unwrap_or_default())
        }
        [call @ .., b'{'] => (Step::Entry, &call[..memchr(b'(', call)?]),
        [call @ .., b';'] => (Step::Leaf, &call[..memchr(b'(', call)?]),
        _ => return None,
    };
    Some(Call { step, function, indent, duration })
}

/// trace-cmd may add a call's depth and its result: `f(); (3) (ret=0x0)`.
fn without_notes(code: &[u8]) -> &[u8] {
    let mut code = code.trim_ascii_end();
    while let Some(note) = code.strip_suffix(b")").and_then(|rest| memrchr(b'(', rest)) {
        code = code[..note].trim_ascii_end();
    }
    code
}

/// `+ 19.654 us`, in nanoseconds.
fn microseconds(column: &[u8]) -> Option<u64> {
    let mut rest = Rest(column.strip_suffix(b"us")?);
    rest.take_while(|byte| b"+!#*@$ ".contains(&byte));
    let (number, is_scaled) = rest.decimal(3)?;
    rest.0.trim_ascii().is_empty().then_some(number.checked_mul(if is_scaled { 1 } else { 1000 })?)
}

fn task(column: &[u8]) -> Option<(&[u8], u32)> {
    let dash = memrchr(b'-', column)?;
    Some((known_name(&column[..dash]), number(column[dash + 1..].trim_ascii_end())?))
}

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

/// A call with what its line leaves out.
pub struct PlacedCall {
    pub pid: u32,
    pub function: Function,
    /// Of the entry, unless the line is only an exit.
    pub time: u64,
    pub end: u64,
}

/// Must see every line of the graph, in order.
#[derive(Clone, Debug, Default)]
pub struct GraphClock {
    cpus: FxHashMap<u16, Cpu>,
    /// By pid, and by CPU for pid 0. Each slice keeps a copy, which shares the stacks of sleeping tasks.
    open: FxHashMap<(u32, u16), Arc<Vec<OpenCall>>>,
    /// With `tracing_thresh` there are none: the kernel prints only the exits of slow calls.
    has_entries: bool,
    /// For such exits without times, the indent and start of each task's calls whose caller is yet to exit.
    exited: FxHashMap<(u32, u16), Vec<(usize, u64)>>,
}

impl GraphClock {
    pub fn switch_task(&mut self, columns: &Columns) {
        self.cpus.entry(columns.cpu).or_default().pid = columns.pid.unwrap_or(0);
    }

    /// The pid and the time of a comment.
    pub fn place_comment(&self, columns: &Columns) -> (u32, u64) {
        let cpu = self.cpus.get(&columns.cpu).copied().unwrap_or_default();
        (columns.pid.unwrap_or(cpu.pid), columns.time.unwrap_or(cpu.now))
    }

    pub fn place(&mut self, columns: &Columns, call: &Call) -> PlacedCall {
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
        self.has_entries |= call.step != Step::Exit;
        match (call.step, same_depth) {
            (Step::Entry, _) => {
                open.push(OpenCall { function: function.clone(), indent: call.indent, start: time })
            }
            (Step::Exit, Some(entry)) => {
                // With times on the lines, a duration could only add rounding errors up.
                let is_short = columns.time.is_none() || duration < 1000;
                time = time.max(entry.start.saturating_add(if is_short { duration } else { 0 }));
                function = entry.function;
            }
            (Step::Exit, None) if !self.has_entries && columns.time.is_none() => {
                let start = start_of_exit(self.exited.entry(key).or_default(), call.indent, time);
                time = time.max(start.saturating_add(duration));
            }
            _ => {}
        }
        if open.is_empty() {
            self.open.remove(&key);
        }
        cpu.now = time.saturating_add(if call.step == Step::Leaf { duration } else { 0 });
        PlacedCall { pid, function, time, end: cpu.now }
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
        let (mut clock, mut placed) = (GraphClock::default(), Vec::new());
        for line in lines.map(|line| Line::parse(line.as_bytes())) {
            match line {
                Line::Call(columns, call) => {
                    let PlacedCall { pid, function, time, end } = clock.place(&columns, &call);
                    placed.push(format!("{pid} {} {time}..{end}", String::from_utf8_lossy(&function)));
                }
                Line::TaskSwitch(columns) => clock.switch_task(&columns),
                other => assert_eq!(other, Line::Aside(Aside::Filler)),
            }
        }
        assert_eq!(placed, ["0 outer 0..0", "0 leaf 0..250", "9 early 250..250", "0 outer 120000..120000"]);
    }
}
