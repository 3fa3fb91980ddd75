//! What follows a line's columns: the event's name and its fields, as the kernel, trace-cmd or perf print them.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memmem, memrchr, memrchr_iter};

use super::block::{PrintedRequest, Request};
use super::event::{self, Event, Irq, Role, Switch, Task, TaskState};
use super::interpret::Interpreter;
use super::marker::number;
use super::scanner::Scanner;
use super::tracks;
use crate::model::{Field, Kind, Label, MAX_TIME, Nanos, Value};

const MAX_NAME_BYTES: usize = 128;

/// The kernel leaves the `sys_enter_` and `sys_exit_` of a system call's events out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Prefix {
    None,
    SyscallEntry,
    SyscallExit,
}

/// An event's name, which is `prefix` and `stem` together, and the text of its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Body<'a> {
    pub prefix: Prefix,
    pub stem: &'a [u8],
    pub text: &'a [u8],
}

impl<'a> Body<'a> {
    pub const fn named(name: &'a str, text: &'a [u8]) -> Self {
        Self { prefix: Prefix::None, stem: name.as_bytes(), text }
    }

    #[inline]
    pub fn split(body: &'a [u8]) -> Option<Self> {
        let mut rest = Scanner(body);
        let stem = rest.take_while(|byte| !matches!(byte, b':' | b' ' | b'('));
        let call = stem.strip_prefix(b"sys_");
        let (prefix, stem, text) = match (rest.0, call) {
            _ if stem.len() > MAX_NAME_BYTES => return None,
            ([b':', text @ ..], _) if stem.first().is_some_and(|first| !first.is_ascii_digit()) => {
                (Prefix::None, stem, text)
            }
            ([b'(', arguments @ .., b')'], Some(call)) => (Prefix::SyscallEntry, call, arguments),
            ([b' ', b'-', b'>', result @ ..], Some(call)) => (Prefix::SyscallExit, call, result),
            _ => return Self::split_other(body, stem),
        };
        Some(Self { prefix, stem, text: text.trim_ascii_start() })
    }

    /// A comment of function_graph is a marker, unless it is an event that has a role.
    pub fn of_comment(comment: &'a [u8]) -> Self {
        let has_role = |body: &Self| !matches!(Role::of(&body.name()).0, Role::Other | Role::Function);
        Self::split(comment).filter(has_role).unwrap_or(Self::named("print", comment))
    }

    /// Bodies that do not start with `name:`. `stem` is the first word.
    fn split_other(body: &'a [u8], stem: &'a [u8]) -> Option<Self> {
        let after_symbol = without_symbol_notes(&body[stem.len()..]);
        let is_symbol = stem.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_')
            || stem.starts_with(b"0x");
        let is_task = matches!(after_symbol, [b':', _, _, b'0'..=b'9', b':', ..]);
        let has = |text: &[u8]| memmem::find(body, text).is_some();
        let name = match (body, after_symbol) {
            ([], _) => return None,
            // The latency tracers print each task as `pid:priority:state`.
            _ if is_task && has(b" ==> [") => "context_switch",
            _ if is_task && has(b" + [") => "wakeup",
            (_, [b':', text @ ..]) if !stem.is_empty() => {
                return Some(Self { prefix: Prefix::None, stem, text: text.trim_ascii_start() });
            }
            _ if body.starts_with(b"<stack trace") => "kernel_stack",
            _ if body.starts_with(b"<user stack trace") => "user_stack",
            ([b'#', b' ', ..], _) => "special",
            ([b'#', ..], _) if has(b" timer_latency ") => "timerlat",
            ([b'#', ..], _) if has(b" inner/outer") => "hwlat",
            (_, [] | [b'(', .., b')']) if is_symbol => "function",
            _ if has(b" <-") => "function",
            // A system call's entry that was cut short.
            (_, [b'(', ..]) => return None,
            _ => "text",
        };
        Some(Self::named(name, body))
    }

    pub fn name(&self) -> Cow<'a, str> {
        let stem = String::from_utf8_lossy(self.stem);
        match self.prefix {
            Prefix::None => stem,
            Prefix::SyscallEntry => format!("sys_enter_{stem}").into(),
            Prefix::SyscallExit => format!("sys_exit_{stem}").into(),
        }
    }

    /// This and the next parsers need what follows their last number too, so that a cut line is not misread.
    #[inline]
    pub fn switch(&self) -> Option<Switch<'a>> {
        let Some(text) = self.text.strip_prefix(b"prev_comm=") else { return self.short_switch() };
        let (prev, rest) = task(text, b" prev_pid=")?;
        let letters = Scanner(after(rest, b" prev_state=")?).take_while(|byte| byte != b' ');
        let state = match Scanner(letters).integer() {
            Some(bits) => TaskState::from_bits(bits, &TaskState::USUAL_BITS),
            None => TaskState::from_letters(letters.iter().copied()),
        };
        Some(Switch { prev, state, next: task(after(rest, b" next_comm=")?, b" next_pid=")?.0 })
    }

    /// Parses trace-cmd's `sh:116 [120] R ==> migration/1:20 [0]`.
    fn short_switch(&self) -> Option<Switch<'a>> {
        let (before, next) = split_around(self.text, b" ==>")?;
        let space = memrchr(b' ', before)?;
        let state = TaskState::from_letters(before[space + 1..].iter().copied());
        Some(Switch { prev: short_task(&before[..space])?, state, next: short_task(next.get(1..)?)? })
    }

    #[inline]
    pub fn woken(&self) -> Option<Task<'a>> {
        match self.text.strip_prefix(b"comm=") {
            Some(text) => Some(task(text, b" pid=")?.0),
            None => short_task(self.text),
        }
    }

    /// The task of `pid=1 comm=name clone_flags=0`, where `keys` are those on each side of the name.
    pub fn renamed(&self, keys: [&[u8]; 2]) -> Option<Task<'a>> {
        Some(Task { pid: self.number(b"pid=")?, name: split_around(after(self.text, keys[0])?, keys[1])?.0 })
    }

    /// The number after `key`, which ends in `=`.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&self, key: &[u8]) -> Option<T> {
        Scanner(self.value(key)?).integer()
    }

    /// All that follows `key`, which ends in `=`.
    #[inline]
    pub fn value(&self, key: &[u8]) -> Option<&'a [u8]> {
        after(self.text, key)
    }

    /// Reads the number from `NR 59 (...)` or `id=59`.
    pub fn syscall_number(&self) -> Option<i64> {
        let mut rest = Scanner(self.text.strip_prefix(b"NR ").or_else(|| self.value(b"id="))?);
        let sign = rest.take(b"-").map_or(1, |()| -1);
        rest.number::<i64>().map(|number| sign * number)
    }

    /// As the kernel prints it, or as the `key=value` pairs of `trace-cmd report -R`.
    fn block_request(&self) -> Option<Request<'a>> {
        PrintedRequest::parse(self.text).map(|printed| printed.request).or_else(|| {
            Some(Request {
                device: self.number(b"dev=")?,
                sector: self.number(b" sector=")?,
                sectors: self.number(b" nr_sector=")?,
                rwbs: Scanner(self.value(b" rwbs=")?).take_while(|byte| byte != b' '),
            })
        })
    }

    /// The callee of `callee <-caller`, of `ip=callee parent_ip=caller`, or of a call's raw entry or exit.
    pub fn function(&self, role: Role) -> Option<&'a [u8]> {
        let openings: [&[u8]; 4] = [b"ip=", b"func=", b"--> ", b"<-- "];
        let after_opening = openings.into_iter().find_map(|opening| self.text.strip_prefix(opening));
        let text = after_opening.or((role == Role::Function).then_some(self.text))?;
        Some(Scanner(text).take_while(|byte| !b" (+".contains(&byte)))
    }

    /// What was written, without the writing function that trace-cmd puts first.
    #[inline]
    pub fn message(&self) -> &'a [u8] {
        let written = match self.text {
            _ if self.stem != b"print" => None,
            [b'i', b'p', b'=', ..] => self.value(b" buf="),
            [b'0', b'x', ..] => memchr(b' ', self.text).map(|space| &self.text[space + 1..]),
            _ => self.text.strip_prefix(b"tracing_mark_write").and_then(|rest| after(rest, b": ")),
        };
        written.unwrap_or(self.text)
    }

    /// `None` if the fields that `role` needs cannot be read.
    #[inline]
    pub fn interpret(&self, to: &mut Interpreter, event: &Event, role: Role, label: Label) -> Option<()> {
        match role {
            Role::Switch => to.switch(event, &self.switch()?),
            Role::Wake => to.wake(event, self.woken()?),
            Role::NewTask => to.rename(event, self.renamed([b" comm=", b" clone_flags="]), label),
            Role::Rename => to.rename(event, self.renamed([b" newcomm=", b" oom_score_adj="]), label),
            Role::IrqEntry(Irq::Handler) => to.named_irq_entry(event, Irq::Handler, self.value(b" name=")?),
            Role::IrqEntry(Irq::Soft) => {
                to.named_irq_entry(event, Irq::Soft, event::softirq_name(self.number(b"vec=")?))
            }
            Role::IrqEntry(Irq::Vector) => to.irq_entry(event, Irq::Vector, label),
            Role::IrqExit(irq) => to.irq_exit(event, irq),
            Role::SyscallEntry => to.syscall_entry(event, label),
            Role::NumberedSyscallEntry => to.numbered_syscall_entry(event, self.syscall_number()?),
            Role::SyscallExit => to.syscall_exit(event),
            Role::Marker => to.marker(event, self.message(), label),
            Role::Message => to.moment(event, Kind::Log, label),
            Role::Frequency => to.frequency(event, self.number(b"cpu_id=")?, self.number(b"state=")?),
            Role::Idle => to.idle(event, self.number(b"cpu_id=")?, self.number(b"state=")?),
            Role::CallEntry | Role::CallExit | Role::Function => {
                let function = to.labels.label(self.function(role)?);
                let times = (role == Role::CallExit)
                    .then(|| [b"calltime=", b" rettime="].map(|key| self.number::<Nanos>(key)));
                let duration = times.and_then(|[call, end]| Some((end? - call?).clamp(0, MAX_TIME)));
                to.call(event, role, function, duration);
            }
            Role::Stack => {}
            Role::Block(stage) if to.pairs_block_requests() => {
                to.block(event, stage, self.block_request()?, label)
            }
            Role::Block(_) | Role::Other => to.moment(event, Kind::Instant, label),
        }
        Some(())
    }

    pub fn fields(&self) -> Vec<Field<'a>> {
        let whole = |key: &'static str, text| vec![(key.into(), Value::Text(String::from_utf8_lossy(text)))];
        let task = |task: Task<'a>, keys: [&'static str; 2]| {
            [(keys[0].into(), value(task.name)), (keys[1].into(), Value::Unsigned(task.pid.into()))]
        };
        let has_keys = self.text.iter().find(|byte| b"=:".contains(byte)) == Some(&b'=');
        match Role::of(&self.name()).0 {
            Role::Marker => whole("message", self.message()),
            Role::Message => whole("message", self.text),
            Role::Stack => Vec::new(),
            Role::Block(_) if let Some(printed) = PrintedRequest::parse(self.text) => printed.fields(),
            Role::Switch
                if !self.text.starts_with(b"prev_comm=")
                    && let Some(switch) = self.switch() =>
            {
                let letters =
                    split_around(self.text, b" ==>").and_then(|(text, _)| text.rsplit(|&b| b == b' ').next());
                let state = ("prev_state".into(), value(letters.unwrap_or_default()));
                let prev = task(switch.prev, ["prev_comm", "prev_pid"]).into_iter().chain([state]);
                prev.chain(task(switch.next, ["next_comm", "next_pid"])).collect()
            }
            Role::Wake
                if !self.text.starts_with(b"comm=")
                    && let Some(woken) = self.woken() =>
            {
                task(woken, ["comm", "pid"]).into()
            }
            Role::NumberedSyscallEntry | Role::SyscallExit
                if self.text.starts_with(b"NR ")
                    && let Some(id) = self.syscall_number() =>
            {
                let rest = match after(self.text, b" =") {
                    Some(result) => ("ret".into(), value(result.trim_ascii())),
                    None => ("args".into(), value(&self.text[memchr(b'(', self.text).unwrap_or(0)..])),
                };
                vec![("id".into(), Value::Signed(id)), rest]
            }
            Role::SyscallExit if !has_keys => whole("ret", self.text),
            Role::SyscallEntry if !has_keys => {
                let arguments = syscall_arguments(self.text).filter_map(|pair| split_around(pair, b":"));
                // They are hexadecimal, with or without `0x`, so they stay text.
                let text = |bytes: &'a [u8]| String::from_utf8_lossy(bytes.trim_ascii());
                arguments.map(|(key, value)| (text(key), Value::Text(text(value)))).collect()
            }
            _ => pairs(self.text),
        }
    }
}

/// Skips the ` [module]` and the ` <address>` that may follow a symbol.
fn without_symbol_notes(mut text: &[u8]) -> &[u8] {
    for (opening, closing) in [(b" [", b"]"), (b" <", b">")] {
        let note = text.strip_prefix(opening).and_then(|note| split_around(note, closing));
        if let Some((_, rest)) = note.filter(|(note, _)| note.iter().all(is_key_byte)) {
            text = rest;
        }
    }
    text
}

fn is_key_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Splits `fd: 3, name: 0x10 "a, b"` at the commas. The kernel does not escape the quotes in a string, so
/// one ends only at a quote that a comma follows.
fn syscall_arguments(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let first = memchr2(b',', b'"', text).unwrap_or(text.len());
        let ends_string = |&comma: &usize| {
            let string = text.get(first + 1..comma).unwrap_or_default();
            string.ends_with(b"\"") || string.ends_with(b"\"...")
        };
        let comma = memchr_iter(b',', text).find(|comma| *comma == first || ends_string(comma));
        rest = comma.map(|comma| &text[comma + 1..]);
        Some(&text[..comma.unwrap_or(text.len())])
    })
}

/// Splits `key=value key=value`, where a value runs up to the next key. Other text is a `message`.
fn pairs(text: &[u8]) -> Vec<Field<'_>> {
    let (mut fields, mut end) = (Vec::new(), text.len());
    for equals in memrchr_iter(b'=', text) {
        let start = equals - text[..equals].iter().rev().take_while(|byte| is_key_byte(byte)).count();
        let is_bracketed = text[..start].ends_with(b"[") && text[..end].ends_with(b"]");
        if start < equals && (start == 0 || text[start - 1] == b' ' || is_bracketed) {
            let raw = text[equals + 1..end - usize::from(is_bracketed)].trim_ascii_end();
            let raw = raw.strip_suffix(b" ==>").or_else(|| raw.strip_suffix(b",")).unwrap_or(raw);
            let key = &text[start..equals];
            fields.push((String::from_utf8_lossy(key), raw_device(key, raw).unwrap_or_else(|| value(raw))));
            end = text[..start - usize::from(is_bracketed)].trim_ascii_end().len();
        }
    }
    if end > 0 {
        fields.push(("message".into(), Value::Text(String::from_utf8_lossy(&text[..end]))));
    }
    fields.reverse();
    fields
}

/// `trace-cmd report -R` prints a `dev_t` as one number, and no types.
fn raw_device(key: &[u8], text: &[u8]) -> Option<Value<'static>> {
    let mut rest = Scanner(text);
    let device: u32 = rest.integer().filter(|_| key == b"dev" || key.ends_with(b"_dev"))?;
    let is_whole = rest.0.is_empty() || rest.0.starts_with(b" (");
    (is_whole && device >> tracks::MINOR_BITS > 0).then(|| event::device_number(device.into()))
}

fn value(text: &[u8]) -> Value<'_> {
    let negative = || text.strip_prefix(b"-").and_then(number::<i64>).map(|number| Value::Signed(-number));
    number(text)
        .map(Value::Unsigned)
        .or_else(negative)
        .unwrap_or_else(|| Value::Text(String::from_utf8_lossy(text)))
}

/// What lies on each side of the first `key`. It looks for the key's last byte, which is the rarest.
#[inline]
fn split_around<'a>(text: &'a [u8], key: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memchr_iter(*key.last()?, text)
        .find_map(|last| Some((text[..=last].strip_suffix(key)?, &text[last + 1..])))
}

#[inline]
fn after<'a>(text: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    split_around(text, key).map(|(_, rest)| rest)
}

/// Parses `name pid=12 `, and returns what follows too.
#[inline]
fn task<'a>(text: &'a [u8], pid_key: &[u8]) -> Option<(Task<'a>, &'a [u8])> {
    let (name, rest) = split_around(text, pid_key)?;
    let mut rest = Scanner(rest);
    let pid = rest.integer()?;
    rest.0.starts_with(b" ").then_some((Task { pid, name }, rest.0))
}

/// Parses trace-cmd's `name:12 [120]`.
fn short_task(text: &[u8]) -> Option<Task<'_>> {
    let text = text[..memrchr(b'[', text)?].strip_suffix(b" ")?;
    let colon = memrchr(b':', text)?;
    Some(Task { pid: number(&text[colon + 1..])?, name: &text[..colon] })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(body: &str) -> String {
        let body = Body::split(body.as_bytes()).unwrap();
        let fields = body.fields().into_iter().map(|(key, value)| format!(" <{key}={value}>"));
        body.name().into_owned() + &fields.collect::<String>()
    }

    #[test]
    fn fields_are_named() {
        let cases = [
            ("softirq_raise: vec=9 [action=RCU]", "softirq_raise <vec=9> <action=RCU>"),
            (
                "clock_set_rate: a clk state=-3 cpu_id=007",
                "clock_set_rate <message=a clk> <state=-3> <cpu_id=7>",
            ),
            ("sys_write(fd: 2, count: 10)", "sys_enter_write <fd=2> <count=10>"),
            (
                r#"sys_open(name: 0x10 "/a=b, c: d", mode: 0)"#,
                r#"sys_enter_open <name=0x10 "/a=b, c: d"> <mode=0>"#,
            ),
            ("sys_enter_read: __syscall_nr=0 fd=3", "sys_enter_read <__syscall_nr=0> <fd=3>"),
            ("block_rq_issue: dev=271581185 sector=8", "block_rq_issue <dev=259,1> <sector=8>"),
            ("block_rq_issue: dev=0x10300000 (271581184)", "block_rq_issue <dev=259,0>"),
            ("f+0x8/0x10 [ext4] <ffffffff81432a10>: note", "f+0x8/0x10 <message=note>"),
            ("0:120:R   + [003]  2389: 94:R sleep", "wakeup <message=0:120:R   + [003]  2389: 94:R sleep>"),
            ("1000000  190  99.98100", "text <message=1000000  190  99.98100>"),
            ("sys_write -> 0x2", "sys_exit_write <ret=0x2>"),
            ("sys_exit: NR 59 = -2", "sys_exit <id=59> <ret=-2>"),
            ("print:    tracing_mark_write: a=b", "print <message=a=b>"),
            ("sched_wakeup: io:rd [x] 3:20 [0] CPU:001", "sched_wakeup <comm=io:rd [x] 3> <pid=20>"),
        ];
        for (body, expected) in cases {
            assert_eq!(shown(body), expected);
        }
    }

    #[test]
    fn a_switch_that_is_cut_short_is_not_misread() {
        let whole = "sched_switch: prev_comm=a b prev_pid=1 prev_prio=0 prev_state=D ==> next_comm=c next_pid=123 next_prio=0";
        let switch = Body::split(whole.as_bytes()).unwrap().switch().unwrap();
        assert_eq!(
            (switch.prev.name, switch.state, switch.next.pid),
            (&b"a b"[..], TaskState::Uninterruptible, 123)
        );
        assert_eq!(Body::split(&whole.as_bytes()[..whole.len() - 13]).unwrap().switch(), None);
    }
}
