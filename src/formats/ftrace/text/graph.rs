//! The lines of the function_graph tracer.

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::columns::{Columns, in_interrupt, known_name};
use crate::formats::kernel::marker::number;
use crate::formats::kernel::scanner::Scanner;

/// How many closing brackets of a line are tried as that of its CPU column.
const MAX_PREFIX_BRACKETS: usize = 4;

/// Which ends of a call a line stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallPart {
    Entry,
    Exit,
    /// An entry and its exit on one line.
    Leaf,
}

/// A line such as `2.323 us |  f();`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    pub part: CallPart,
    /// The name, which an exit may leave out.
    pub function: &'a [u8],
    pub indent: usize,
    pub duration: Option<u64>,
}

/// What follows the columns of a function_graph line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphLine<'a> {
    Call(Call<'a>),
    /// A marker or another event, between `/*` and `*/`.
    Comment(&'a [u8]),
    /// The CPU's later lines belong to the task in the columns.
    TaskSwitch,
    /// `==========>` or `<==========`, around an interrupt.
    InterruptArrow,
}

/// Parses `[time |] [cpu)] [task-pid |] [flags |] [duration |] call`, with one of the columns at least. Any
/// prefix before the time or the CPU is skipped.
pub fn parse(line: &[u8]) -> Option<(Columns<'_>, GraphLine<'_>)> {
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
            return Some((columns, GraphLine::InterruptArrow));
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
        return Some((
            columns,
            GraphLine::Comment(comment.strip_suffix(b"*/").unwrap_or(comment).trim_ascii()),
        ));
    }
    call(rest, duration).map(|call| (columns, GraphLine::Call(call))).or_else(|| {
        let (task, pid) = task(&text[memmem::find(text, b"=>")? + 2..])?;
        Some((Columns { task, pid: Some(pid), ..columns }, GraphLine::TaskSwitch))
    })
}

/// Finds ` 3) `, and returns what is before it, the number, and what is after it.
fn cpu_column(line: &[u8]) -> Option<(&[u8], u16, &[u8])> {
    memchr_iter(b')', line).take(MAX_PREFIX_BRACKETS).find_map(|bracket| {
        let digits = line[..bracket].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (before, after) = (&line[..bracket - digits], &line[bracket + 1..]);
        let cpu = Scanner(&line[before.len()..])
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
    let mut rest = Scanner(micros.unwrap_or(column).rsplit(|byte| b" :".contains(byte)).next()?);
    match (rest.decimal(9).filter(|_| rest.0.is_empty())?, micros) {
        ((nanos, true), None) => Some(nanos),
        ((whole, false), Some(_)) => whole.checked_mul(1000),
        _ => None,
    }
}

/// `trace-cmd report` prints a call as the body of an ordinary line. With `-R` it prints the raw fields
/// instead, and this gives `None`.
#[inline]
pub fn reported_call(body: &[u8]) -> Option<Call<'_>> {
    let rest = body.strip_prefix(b"funcgraph_e")?;
    let rest = &rest[memchr(b':', rest)? + 1..];
    let bar = memchr(b'|', rest)?;
    call(&rest[bar + 1..], microseconds(rest[..bar].trim_ascii()))
}

fn call(indented: &[u8], duration: Option<u64>) -> Option<Call<'_>> {
    let text = indented.trim_ascii_start();
    let indent = indented.len() - text.len();
    let (code, comment) = text.split_at(memmem::find(text, b" /*").unwrap_or(text.len()));
    let (part, function) = match without_notes(code) {
        b"}" => {
            let word = comment.split(|&byte| byte == b' ').nth(2);
            (CallPart::Exit, word.filter(|word| !word.contains(&b'=')).unwrap_or_default())
        }
        [call @ .., b'{'] => (CallPart::Entry, &call[..memchr(b'(', call)?]),
        [call @ .., b';'] => (CallPart::Leaf, &call[..memchr(b'(', call)?]),
        _ => return None,
    };
    Some(Call { part, function, indent, duration })
}

/// trace-cmd may add a call's depth and its result: `f(); (3) (ret=0x0)`.
fn without_notes(code: &[u8]) -> &[u8] {
    let mut code = code.trim_ascii_end();
    while let Some(note) = code.strip_suffix(b")").and_then(|rest| memrchr(b'(', rest)) {
        code = code[..note].trim_ascii_end();
    }
    code
}

/// Reads a duration such as `+ 19.654 us` as nanoseconds.
fn microseconds(column: &[u8]) -> Option<u64> {
    let mut rest = Scanner(column.strip_suffix(b"us")?);
    rest.take_while(|byte| b"+!#*@$ ".contains(&byte));
    let (number, is_scaled) = rest.decimal(3)?;
    rest.0.trim_ascii().is_empty().then_some(number.checked_mul(if is_scaled { 1 } else { 1000 })?)
}

fn task(column: &[u8]) -> Option<(&[u8], u32)> {
    let dash = memrchr(b'-', column)?;
    Some((known_name(&column[..dash]), number(column[dash + 1..].trim_ascii_end())?))
}
