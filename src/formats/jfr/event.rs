//! What each class of event means, and the decoding of just the fields that this takes.

use std::ops::Range;

use super::chunk::{DAY, Header, Record};
use super::cursor::Cursor;
use super::schema::{Class, FieldType, Schema};
use crate::model::{EventType, Kind, TimeRange};

pub const EXECUTION_SAMPLE: &str = "jdk.ExecutionSample";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A sample of a thread in Java code or, from async-profiler, in any state.
    ExecutionSample,
    /// A sample that was taken after so much CPU time.
    CpuTimeSample,
    Allocation,
    MonitorEnter,
    MonitorWait,
    Park,
    /// A sleep, or a call that reads or writes, with the reason that it is shown by.
    Wait(Kind, &'static str),
    Collection,
    CollectionPause,
    VmOperation,
    HeapSummary,
    CpuLoad,
    ThreadStart,
    DataLoss,
    /// It may hold secrets, so it is counted but makes no span, which keeps it out of every export.
    Private,
    /// An event that the traced program defines.
    Custom,
    Other,
}

impl Role {
    /// Also gives the names of the fields that become [`Event::details`].
    fn of(class: &str) -> (Self, &'static [&'static str]) {
        match class.strip_prefix("jdk.").unwrap_or_default() {
            "ExecutionSample" => (Self::ExecutionSample, &["state"]),
            "CPUTimeSample" => (Self::CpuTimeSample, &[]),
            "ObjectAllocationSample" => (Self::Allocation, &["objectClass", "weight"]),
            "ObjectAllocationInNewTLAB" => (Self::Allocation, &["objectClass", "tlabSize"]),
            "ObjectAllocationOutsideTLAB" => (Self::Allocation, &["objectClass", "allocationSize"]),
            "JavaMonitorEnter" => (Self::MonitorEnter, &["monitorClass", "previousOwner"]),
            "JavaMonitorWait" => (Self::MonitorWait, &["monitorClass", "notifier"]),
            "ThreadPark" => (Self::Park, &["parkedClass"]),
            "ThreadSleep" => (Self::Wait(Kind::WaitSleep, "sleep"), &[]),
            "SocketRead" => (Self::Wait(Kind::WaitNetwork, "socket read"), &[]),
            "SocketWrite" => (Self::Wait(Kind::WaitNetwork, "socket write"), &[]),
            "FileRead" => (Self::Wait(Kind::Syscall, "file read"), &[]),
            "FileWrite" => (Self::Wait(Kind::Syscall, "file write"), &[]),
            "FileForce" => (Self::Wait(Kind::Syscall, "file force"), &[]),
            "ZAllocationStall" => (Self::Wait(Kind::WaitGc, "allocation stall"), &[]),
            "GarbageCollection" => (Self::Collection, &["name"]),
            "GCPhasePause" => (Self::CollectionPause, &["name"]),
            "ExecuteVMOperation" => (Self::VmOperation, &["operation", "caller", "safepoint"]),
            "GCHeapSummary" => (Self::HeapSummary, &["heapUsed"]),
            "CPULoad" => (Self::CpuLoad, &["jvmUser", "jvmSystem", "machineTotal"]),
            "ThreadStart" => (Self::ThreadStart, &["parentThread"]),
            "DataLoss" => (Self::DataLoss, &[]),
            "InitialEnvironmentVariable"
            | "InitialSystemProperty"
            | "InitialSecurityProperty"
            | "SecurityPropertyModification"
            | "JVMInformation"
            | "SystemProcess"
            | "ProcessStart"
            | "JavaAgent"
            | "NativeAgent"
            | "StringFlag"
            | "StringFlagChanged" => (Self::Private, &[]),
            "" if !class.starts_with("profiler.") => (Self::Custom, &[]),
            _ => (Self::Other, &[]),
        }
    }
}

// The positions in `Event::values`.
const START: usize = 0;
const DURATION: usize = 1;
const THREAD: usize = 2;
const STACK: usize = 3;
const DETAILS: usize = 4;
const UNUSED: usize = DETAILS + 3;

/// How to decode the events of one class.
pub struct Decoder {
    /// The class's position in its schema.
    pub class: usize,
    pub event_type: EventType,
    pub role: Role,
    /// Where each field goes in `Event::values`, up to the last field that is wanted.
    targets: Vec<usize>,
    /// How many fields it takes to know an event's time.
    timed_by: usize,
    /// How many of its first fields are the start, the duration, the thread and the stack, in that order.
    /// In most classes all four are.
    usual_fields: usize,
    /// For each of the role's details, the position of its field.
    detail_fields: [Option<usize>; UNUSED - DETAILS],
}

/// The wanted fields of one event, as [`Schema::read`] gives them. One that its class lacks is zero.
pub struct Event {
    values: [u64; UNUSED + 1],
}

impl Decoder {
    pub fn new(position: usize, class: &Class, event_type: EventType) -> Self {
        let (role, details) = Role::of(&class.name);
        let target = |field: &FieldType| match &*field.name {
            "startTime" => START,
            "duration" => DURATION,
            "eventThread" | "sampledThread" => THREAD,
            "stackTrace" => STACK,
            name => details.iter().position(|detail| *detail == name).map_or(UNUSED, |at| DETAILS + at),
        };
        let mut targets: Vec<usize> = class.fields.iter().map(target).collect();
        let up_to_last =
            |wanted: usize| targets.iter().rposition(|&target| target <= wanted).map_or(0, |at| at + 1);
        let (timed_by, wanted) = (up_to_last(DURATION), up_to_last(UNUSED - 1));
        targets.truncate(wanted);
        let detail_fields =
            std::array::from_fn(|detail| targets.iter().position(|&it| it == DETAILS + detail));
        let is_usual = |&at: &usize| targets.get(at) == Some(&at) && class.fields[at].is_number();
        let usual_fields = (START..DETAILS).take_while(is_usual).count();
        Self { class: position, event_type, role, targets, timed_by, usual_fields, detail_fields }
    }

    #[inline(always)]
    pub fn decode(&self, schema: &Schema, record: &Record) -> Option<Event> {
        self.decode_first(self.targets.len(), schema, record)
    }

    /// Decodes only as much as [`Event::range`] needs.
    #[inline(always)]
    pub fn decode_time(&self, schema: &Schema, record: &Record) -> Option<Event> {
        self.decode_first(self.timed_by, schema, record)
    }

    /// The field behind one of [`Event::details`].
    pub fn detail_field<'a>(&self, schema: &'a Schema, detail: usize) -> Option<&'a FieldType> {
        Some(&schema.classes[self.class].fields[self.detail_fields[detail]?])
    }

    #[inline(always)]
    fn decode_first(&self, fields: usize, schema: &Schema, record: &Record) -> Option<Event> {
        let (mut cursor, usual) = (record.body, self.usual_fields.min(fields));
        let start = if usual > START { cursor.ticks()? } else { 0 };
        let duration = if usual > DURATION { cursor.ticks()? } else { 0 };
        let thread = if usual > THREAD { cursor.number()? } else { 0 };
        let stack = if usual > STACK { cursor.number()? } else { 0 };
        let event = Event { values: [start, duration, thread, stack, 0, 0, 0, 0] };
        if usual == fields { Some(event) } else { self.decode_more(event, usual..fields, schema, cursor) }
    }

    #[inline(never)]
    fn decode_more(
        &self,
        mut event: Event,
        fields: Range<usize>,
        schema: &Schema,
        mut cursor: Cursor,
    ) -> Option<Event> {
        for (field, &target) in
            schema.classes[self.class].fields[fields.clone()].iter().zip(&self.targets[fields])
        {
            event.values[target] = schema.read(field, &mut cursor)?;
        }
        Some(event)
    }
}

impl Event {
    /// In time of day. `None` unless it ends within a day of its chunk and lasts under a year, since
    /// one damaged time would otherwise shrink the whole trace to a speck.
    #[inline(always)]
    pub fn range(&self, chunk: &Header) -> Option<TimeRange> {
        let (start, duration) = (chunk.time(self.values[START]), chunk.length(self.values[DURATION]).max(0));
        let end = start.saturating_add(duration);
        (chunk.plausible_times.contains(end) && duration < 365 * DAY).then_some(TimeRange::new(start, end))
    }

    #[inline]
    pub fn thread_key(&self) -> u64 {
        self.values[THREAD]
    }

    #[inline]
    pub fn stack_key(&self) -> u64 {
        self.values[STACK]
    }

    /// The fields that its [`Role`] asks for, in that order.
    #[inline]
    pub fn details(&self) -> [u64; 3] {
        [self.values[DETAILS], self.values[DETAILS + 1], self.values[DETAILS + 2]]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::formats::jfr::schema::Type;

    fn fields() -> impl Strategy<Value = Vec<(&'static str, Type)>> {
        let names = vec!["startTime", "duration", "eventThread", "stackTrace", "monitorClass", "other"];
        let types =
            prop_oneof![4 => Just(Type::Integer(64)), 4 => Just(Type::Constant(0)), 1 => Just(Type::Byte)];
        (prop::sample::subsequence(names, 0..=6), prop::collection::vec(types, 6))
            .prop_map(|(names, types)| names.into_iter().zip(types).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_usual_fields_are_decoded_as_any_are(fields in fields(), bytes in prop::collection::vec(any::<u8>(), 0..24)) {
            let field = |(name, value): (&str, Type)| FieldType { name: name.into(), value, is_array: false, is_ticks: false };
            let (name, fields) = ("jdk.JavaMonitorEnter".into(), fields.into_iter().map(field).collect());
            let mut schema = Schema::default();
            schema.classes.push(Class { name, is_event: true, value: Type::Struct(0), fields });
            let fast = Decoder::new(0, &schema.classes[0], EventType(0));
            let general = Decoder { usual_fields: 0, ..Decoder::new(0, &schema.classes[0], EventType(0)) };
            let record = Record { offset: 0, type_id: 2, body: Cursor { bytes: &bytes, at: 0 } };
            let [fast, general] = [fast, general].map(|decoder| {
                [decoder.decode(&schema, &record), decoder.decode_time(&schema, &record)].map(|event| Some(event?.values))
            });
            prop_assert_eq!(fast, general);
        }
    }
}
