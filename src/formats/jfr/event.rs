//! What each class of event means, and the decoding of just the fields that this takes.

use super::chunk::{Header, Record};
use super::schema::{Class, FieldType, Schema, Type};
use crate::model::{EventType, Kind, Nanos, TimeRange};

const DAY: Nanos = 86_400_000_000_000;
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
    /// Whether its first two fields are the start and the duration, as those of most classes are.
    begins_with_times: bool,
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
        let is_number = |field: &FieldType| matches!(field.value, Type::Integer(_)) && !field.is_array;
        let begins_with_times =
            targets.starts_with(&[START, DURATION]) && class.fields[..2].iter().all(is_number);
        Self { class: position, event_type, role, targets, timed_by, begins_with_times, detail_fields }
    }

    #[inline]
    pub fn decode(&self, schema: &Schema, record: &Record) -> Option<Event> {
        self.decode_first(self.targets.len(), schema, record)
    }

    /// Decodes only as much as [`Event::range`] needs.
    #[inline]
    pub fn decode_time(&self, schema: &Schema, record: &Record) -> Option<Event> {
        self.decode_first(self.timed_by, schema, record)
    }

    /// The field behind one of [`Event::details`].
    pub fn detail_field<'a>(&self, schema: &'a Schema, detail: usize) -> Option<&'a FieldType> {
        Some(&schema.classes[self.class].fields[self.detail_fields[detail]?])
    }

    #[inline(always)]
    fn decode_first(&self, fields: usize, schema: &Schema, record: &Record) -> Option<Event> {
        let (mut cursor, mut values, mut done) = (record.body, [0; UNUSED + 1], 0);
        if self.begins_with_times {
            (values[START], values[DURATION], done) = (cursor.ticks()?, cursor.ticks()?, 2);
        }
        for (field, &target) in
            schema.classes[self.class].fields[done..].iter().zip(&self.targets[done..fields])
        {
            values[target] = schema.read(field, &mut cursor)?;
        }
        Some(Event { values })
    }
}

impl Event {
    /// In time of day. `None` unless it ends within a day of its chunk and lasts under a year, since
    /// one damaged time would otherwise shrink the whole trace to a speck.
    #[inline]
    pub fn range(&self, chunk: &Header) -> Option<TimeRange> {
        let (start, duration) = (chunk.time(self.values[START]), chunk.length(self.values[DURATION]).max(0));
        let end = start.saturating_add(duration);
        let near = TimeRange::new(chunk.start, chunk.start + chunk.duration).padded(DAY);
        (near.contains(end) && duration < 365 * DAY).then_some(TimeRange::new(start, end))
    }

    pub fn thread_key(&self) -> u64 {
        self.values[THREAD]
    }

    pub fn stack_key(&self) -> u64 {
        self.values[STACK]
    }

    /// The fields that its [`Role`] asks for, in that order.
    pub fn details(&self) -> [u64; 3] {
        std::array::from_fn(|detail| self.values[DETAILS + detail])
    }
}
