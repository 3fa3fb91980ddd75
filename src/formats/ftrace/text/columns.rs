//! The columns before an event's name: `baker-310 (310) [000] d..2. 500.000150:`.

use super::prefix;
use crate::formats::kernel::scanner::Scanner;

/// Who recorded an event, where and when. function_graph may leave out any of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Columns<'a> {
    pub instance: &'a [u8],
    /// The task's name, which is empty if it is unknown.
    pub task: &'a [u8],
    pub pid: Option<u32>,
    pub process: Option<u32>,
    pub cpu: u16,
    /// `None` if the line has no flags.
    pub in_interrupt: Option<bool>,
    pub time: Option<u64>,
    /// The time has no unit, because the clock only counts.
    pub in_ticks: bool,
}

/// Tries `dash` as the one between a task's name and its pid. A name may hold anything, so only
/// the pid, the CPU and the time together tell. Returns the columns and the event's body.
#[inline]
pub fn parse(line: &[u8], dash: usize) -> Option<(Columns<'_>, &[u8])> {
    let mut rest = Scanner(&line[dash + 1..]);
    let mut columns = Columns { pid: Some(rest.number()?), ..Columns::default() };
    rest.spaces()?;
    columns.process = rest.process()?;
    let is_bracketed = rest.take(b"[").is_some();
    columns.cpu = rest.cpu()?;
    if is_bracketed {
        rest.take(b"]")?;
        rest.spaces()?;
        // The first kernels to have a TGID column put it after the CPU.
        columns.process = rest.process()?.or(columns.process);
    }
    if rest.0.first().is_some_and(|byte| !byte.is_ascii_digit()) {
        columns.in_interrupt = in_interrupt(rest.take_while(|byte| byte > b' '));
        rest.spaces()?;
    }
    columns.time = Some(match rest.decimal(9)? {
        (nanos, true) => nanos,
        // The latency layout has microseconds, and then a mark for the delay until the next line.
        (whole, false) if rest.take(b"us").is_some() => {
            rest.0 = rest.0.get(1..)?;
            whole.checked_mul(1000)?
        }
        (ticks, false) => {
            columns.in_ticks = true;
            ticks
        }
    });
    rest.take(b":")?;
    let (instance, task) = prefix::instance_and_task(&line[..dash]);
    (columns.instance, columns.task) = (instance, known_name(task));
    let _ = rest.spaces();
    // `trace-cmd report --ts-diff` adds the time since the line before.
    if rest.take(b"(+").is_some() {
        rest.number::<u64>().and_then(|_| rest.take(b")"))?;
    }
    Some((columns, rest.0.trim_ascii_start()))
}

/// `<...>` and `<1234>` stand for a name that was forgotten.
#[inline]
pub fn known_name(column: &[u8]) -> &[u8] {
    match column.trim_ascii() {
        [b'<', .., b'>'] => &[],
        name => name,
    }
}

/// Reads the context from the third flag, or from the fourth on a real-time kernel.
#[inline]
pub fn in_interrupt(flags: &[u8]) -> Option<bool> {
    let context = flags.get(2..)?;
    Some(context.iter().take(2).any(|flag| matches!(flag, b'h' | b'H' | b's' | b'z' | b'Z')))
}
