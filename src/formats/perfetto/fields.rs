//! Events with their fields spelt out: for `events`, and as the arguments of spans.

use rustc_hash::FxHashSet;

use super::annotations::{self, Annotations};
use super::bundle::KernelEvent;
use super::ftrace_types::{self, GENERIC, SCHED_SWITCH};
use super::index::Index;
use super::interned::entry;
use super::listing::ListedKernel;
use super::packet::{Packet, kind};
use super::schema::{self, hex, plain, text};
use super::symbols::Resolver;
use super::translate::Event;
use crate::formats::kernel::event::{device_number, listed_fields, state_text};
use crate::formats::protobuf::{self, Fields, get, pick, repeated};
use crate::model::{Field, Frame, Value};

const TRACK_EVENT_TYPES: [&str; 6] = ["unspecified", "begin", "end", "instant", "counter", "state"];
const LOG_PRIORITIES: [&str; 6] = ["verbose", "debug", "info", "warning", "error", "fatal"];
/// By bit.
const JANK_REASONS: [&str; 11] = [
    "none",
    "compositor scheduling",
    "misprediction",
    "display",
    "compositor late on the CPU",
    "compositor late on the GPU",
    "app late",
    "buffer queue full",
    "unknown",
    "compositor queue full",
    "dropped",
];
const FRAME_TYPES: [&str; 5] =
    ["expected display frame", "display frame", "expected app frame", "app frame", "end"];

/// A list of fields that is built up from those that may be absent.
#[derive(Default)]
struct List(Vec<Field<'static>>);

impl List {
    fn add(&mut self, name: &'static str, value: Option<Value<'static>>) {
        self.0.extend(value.map(|value| (name.into(), value)));
    }

    /// Adds these fields of a message, as texts or as signed numbers.
    fn pick(&mut self, message: &[u8], named: &[(u32, &'static str)]) {
        for &(number, name) in named {
            self.add(name, Some(get(message, number)).filter(protobuf::Field::is_present).map(plain));
        }
    }

    /// Of fields that have one name, the first stays.
    fn finish(mut self) -> Vec<Field<'static>> {
        let mut names = FxHashSet::default();
        self.0.retain(|(name, _)| names.insert(name.clone()));
        self.0
    }
}

fn word(words: &[&'static str], position: u64) -> Option<Value<'static>> {
    words.get(position as usize).map(|&word| Value::Text(word.into()))
}

pub fn of_kernel_event(index: &Index, listed: &ListedKernel) -> Vec<Field<'static>> {
    let (event, file) = (&listed.event, index.file());
    let mut own = match (event.row, event.number) {
        (Some(_), _) => of_row(event, listed.last_switch.as_ref(), file),
        (None, GENERIC) => schema::named_fields(event.bytes(file), 2, |held| match held.number {
            5 => Value::Unsigned(held.value),
            _ => plain(held),
        }),
        (None, number) => {
            let names = ftrace_types::lookup(number).map_or("", |(_, names)| names);
            schema::fields(index, listed.table, names, event.bytes(file))
        }
    };
    for (_, state) in own.iter_mut().filter(|(name, _)| name == "prev_state") {
        if let Value::Signed(bits) = *state {
            *state = state_text(bits as u64, index.system.state_letters());
        }
    }
    if ftrace_types::block_stage(event.number).is_some() {
        let device = ftrace_types::kernel_device(get(event.bytes(file), 1).value);
        own.iter_mut()
            .filter(|(name, _)| name == "dev")
            .for_each(|(_, value)| *value = device_number(device.into()));
    }
    listed_fields(event.cpu, b"", own)
}

/// The same fields as a plain event of its type has, as far as they are known.
fn of_row(event: &KernelEvent, last_switch: Option<&KernelEvent>, file: &[u8]) -> Vec<Field<'static>> {
    let mut list = List::default();
    let mut add_task = |names: [&'static str; 3], event: &KernelEvent| {
        let task = event.task(file);
        let values = [text(task.name), Value::Signed(task.pid.into()), Value::Signed(task.priority)];
        list.0.extend(names.into_iter().map(Into::into).zip(values));
    };
    let detail = event.row.map(|row| Value::Signed(row.detail.into()));
    if event.number == SCHED_SWITCH {
        last_switch.into_iter().for_each(|last| add_task(["prev_comm", "prev_pid", "prev_prio"], last));
        add_task(["next_comm", "next_pid", "next_prio"], event);
        list.add("prev_state", detail);
    } else {
        add_task(["comm", "pid", "prio"], event);
        list.add("target_cpu", detail);
    }
    list.0
}

/// All that `events` lists of an event that is not the kernel's.
pub fn of_event<'a>(index: &'a Index, resolver: &mut Resolver<'a>, event: &Event) -> Vec<Field<'static>> {
    let (mut list, message) = (List::default(), message_of(index, event));
    match event.kind {
        kind::TRACK_EVENT => add_track_event_header(&mut list, index, event, message),
        kind::TRACK_DESCRIPTOR => add_descriptor(&mut list, message),
        kind::THREAD_DESCRIPTOR => list.pick(message, &[(1, "pid"), (2, "tid"), (5, "name")]),
        kind::PERF_SAMPLE => {
            list.pick(
                message,
                &[(1, "cpu"), (2, "pid"), (3, "tid"), (16, "unwind_error"), (17, "lost"), (18, "skipped")],
            );
            let stack = get(message, 4).optional().and_then(|id| resolver.interned_stack(event.table, id));
            let frames = stack.map(|stack| index.symbols.frames(stack));
            let function = |frame: &Frame| index.symbols.text(frame.function).to_string();
            list.add("stack", frames.map(|frames| Value::Json(frames.iter().map(function).collect())));
        }
        kind::FRAME_TIMELINE => {
            let frame = Fields(message).next().unwrap_or_default();
            list.add("type", word(&FRAME_TYPES, u64::from(frame.number).wrapping_sub(1)));
            list.pick(frame.bytes, &[(1, "cookie")]);
        }
        kind::ANDROID_LOG => list.pick(message, &[(2, "pid"), (3, "tid"), (6, "tag")]),
        _ => {}
    }
    add_arguments(&mut list, index, event);
    list.finish()
}

/// The arguments of the events at a span's two ends. Those of the later win.
pub fn of_span(index: &Index, opener: Option<Event>, closer: Option<Event>) -> Vec<Field<'static>> {
    let [mut list, mut later] =
        [opener, closer.filter(|it| opener.is_none_or(|other| other.offset != it.offset))].map(|event| {
            let mut list = List::default();
            event.inspect(|event| add_arguments(&mut list, index, event));
            list
        });
    let overridden: FxHashSet<_> = later.0.iter().map(|(name, _)| name.clone()).collect();
    list.0.retain(|(name, _)| !overridden.contains(name));
    list.0.append(&mut later.0);
    let told = || get(get(message_of(index, &opener?), 6).bytes, 4).optional()?.checked_mul(1000);
    let measured = || u64::try_from(closer?.thread_time?.checked_sub(opener?.thread_time?)?).ok();
    let is_slice = opener.is_some_and(|event| event.kind == kind::TRACK_EVENT);
    list.add("cpu_ns", is_slice.then(|| told().or_else(measured)).flatten().map(Value::Unsigned));
    list.finish()
}

fn message_of<'a>(index: &'a Index, event: &Event) -> &'a [u8] {
    match event.kind {
        kind::ANDROID_LOG => Fields(&index.file()[event.offset..]).next().unwrap_or_default().bytes,
        _ => Packet::at(index.file(), event.offset).unwrap_or_default().body,
    }
}

fn add_arguments(list: &mut List, index: &Index, event: &Event) {
    let message = message_of(index, event);
    match event.kind {
        // The ids of a skipped event are those of a table that the trace does not have.
        _ if event.time.is_none() => {}
        kind::TRACK_EVENT => add_track_event_arguments(list, index, event, message),
        kind::FRAME_TIMELINE => add_frame(list, Fields(message).next().unwrap_or_default()),
        kind::ANDROID_LOG => {
            list.pick(message, &[(8, "message")]);
            list.add("priority", word(&LOG_PRIORITIES, get(message, 7).value.wrapping_sub(2)));
            list.0.extend(schema::named_fields(message, 9, |held| match held.number {
                3 => Value::Json(annotations::double(f32::from_bits(held.value as u32).into())),
                _ => plain(held),
            }));
        }
        _ => {}
    }
}

fn add_track_event_header(list: &mut List, index: &Index, event: &Event, message: &[u8]) {
    let [sort, legacy, name, name_id, track, double] = pick(message, [9, 6, 23, 10, 11, 44]);
    let [phase, legacy_name_id] = pick(legacy.bytes, [2, 1]);
    list.add("type", sort.optional().and_then(|sort| word(&TRACK_EVENT_TYPES, sort)));
    list.add("phase", phase.optional().filter(|&phase| phase != 0).map(|phase| text(&[phase as u8])));
    let id = name_id.optional().or(legacy_name_id.optional()).filter(|_| event.time.is_some());
    let interned = || index.text(event.table, entry::EVENT_NAME, id?);
    list.add("name", name.is_present().then_some(name.bytes).or_else(interned).map(text));
    list.add("track_uuid", track.optional().filter(|&uuid| uuid != 0).map(hex));
    list.pick(message, &[(30, "value")]);
    list.add("value", double.is_present().then(|| Value::Json(annotations::double(double.double()))));
    for (name, fixed, varying) in [("flows", 47, 36), ("ended_flows", 48, 42)] {
        let ids = repeated(message, fixed).flat_map(protobuf::Field::fixed64s);
        let ids = ids.chain(repeated(message, varying).flat_map(protobuf::Field::varints));
        let ids: Vec<String> = ids.map(|id| format!("{id:#x}")).collect();
        list.add(name, (!ids.is_empty()).then(|| Value::Json(ids.into())));
    }
}

fn add_track_event_arguments(list: &mut List, index: &Index, event: &Event, message: &[u8]) {
    let [place, place_id, task, log, legacy] = pick(message, [33, 34, 5, 21, 6]);
    let interned_place =
        |id: protobuf::Field| index.entry(event.table, entry::SOURCE_LOCATION, id.optional()?);
    let log_text = get(log.bytes, 2).optional().and_then(|id| index.text(event.table, entry::LOG_TEXT, id));
    list.add("message", log_text.map(text));
    list.0.extend(Annotations::new(index, event.table).of(message));
    let categories = annotations::categories(index, event.table, message);
    list.add("category", (!categories.is_empty()).then(|| text(&categories)));
    let source = place.is_present().then_some(place.bytes).or_else(|| interned_place(place_id));
    list.add("source", source.or_else(|| interned_place(get(log.bytes, 1))).map(place_text));
    list.add("posted_from", interned_place(get(task.bytes, 1)).map(place_text));
    list.add("id", pick(legacy.bytes, [6, 11, 10]).iter().find_map(protobuf::Field::optional).map(hex));
}

/// As much of `Run base/task.cc:41` as is known.
fn place_text(place: &[u8]) -> Value<'static> {
    let [file, function, line] = pick(place, [2, 3, 4]);
    let line = if line.value == 0 { String::new() } else { format!(":{}", line.value) };
    text([function.bytes, b" ", file.bytes, line.as_bytes()].concat().trim_ascii())
}

fn add_frame(list: &mut List, frame: protobuf::Field) {
    let (named, jank): (&[_], _) = match frame.number {
        1 | 2 => (&[(2, "frame")], get(frame.bytes, 7)),
        3 | 4 => (&[(2, "frame"), (3, "display_frame"), (5, "layer")], get(frame.bytes, 9)),
        _ => return,
    };
    list.pick(frame.bytes, named);
    let reasons = (0..).zip(JANK_REASONS).filter(|(bit, _)| jank.value >> bit & 1u64 != 0);
    let reasons: Vec<&str> = reasons.map(|(_, reason): (u32, _)| reason).collect();
    list.add("jank", (!reasons.is_empty()).then(|| Value::Text(reasons.join(", ").into())));
}

fn add_descriptor(list: &mut List, message: &[u8]) {
    let [uuid, parent, process, thread] = pick(message, [1, 5, 3, 4]);
    list.add("uuid", uuid.optional().map(hex));
    list.add("parent_uuid", parent.optional().map(hex));
    list.pick(message, &[(2, "name"), (10, "name"), (13, "name")]);
    list.pick(process.bytes, &[(1, "pid"), (6, "name")]);
    list.pick(thread.bytes, &[(1, "pid"), (2, "tid"), (5, "name")]);
}
