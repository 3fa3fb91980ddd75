//! The file's framing, and the fields that any packet may have.

use std::ops::Range;

use crate::formats::protobuf::{self, Fields};

/// What a packet holds, by the number of the field that holds it.
pub mod kind {
    /// The packet has no data field, and only sets its sequence's state.
    pub const NOTHING: u32 = 0;
    pub const FTRACE_BUNDLE: u32 = 1;
    pub const PROCESS_TREE: u32 = 2;
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TRACK_EVENT: u32 = 11;
    pub const FTRACE_STATS: u32 = 34;
    pub const TRACE_STATS: u32 = 35;
    pub const ANDROID_LOG: u32 = 39;
    pub const PROCESS_DESCRIPTOR: u32 = 43;
    pub const THREAD_DESCRIPTOR: u32 = 44;
    pub const SYSTEM_INFO: u32 = 45;
    pub const ZLIB_PACKETS: u32 = 50;
    pub const STREAMING_PROFILE: u32 = 54;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    pub const PERF_SAMPLE: u32 = 66;
    pub const FRAME_TIMELINE: u32 = 76;
    pub const ZSTD_PACKETS: u32 = 133;
    pub const STACK_SAMPLE: u32 = 135;
    /// Greater field numbers are clamped to this one.
    pub const LAST: u32 = 1023;
}

pub const INTERNED_DATA: u32 = 12;
/// The protobuf tag of `Trace.packet` (field 1, length-delimited), the only field at the top of a file.
const PACKET_KEY: u8 = 0x0a;
/// Real packets have about a dozen fields. The limit keeps the search for a packet's start linear.
const MAX_FIELDS: usize = 256;
/// A nested message can look like a packet, so a packet boundary is trusted only if this many packets follow
/// one another from it.
const MIN_PACKETS_IN_RUN: usize = 4;
/// How much of a file is looked at to tell whether it is a trace.
pub const RECOGNISED_BYTES: usize = 64 << 10;

/// One `TracePacket`, with its common fields decoded and its data field still encoded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packet<'a> {
    pub offset: usize,
    pub end: usize,
    /// The whole encoded message.
    pub message: &'a [u8],
    pub kind: u32,
    /// The bytes of the data field, whose number is `kind`.
    pub body: &'a [u8],
    pub timestamp: Option<u64>,
    /// The id of the timestamp's clock. Zero means the sequence's default clock.
    pub clock: u32,
    pub sequence: u32,
    pub defaults: Option<&'a [u8]>,
    pub has_interned_data: bool,
    pub clears_state: bool,
    pub needs_state: bool,
    /// Whether packets of its sequence were dropped just before it.
    pub follows_dropped: bool,
    pub is_first_of_sequence: bool,
    /// Whether another machine wrote it, which has its own pids and clocks.
    pub is_remote: bool,
}

impl<'a> Packet<'a> {
    /// Decodes the packet at `offset`. Returns `None` unless a whole, well-formed packet starts there.
    #[inline(always)]
    pub fn at(file: &'a [u8], offset: usize) -> Option<Self> {
        let mut rest = file.get(offset..)?.strip_prefix(&[PACKET_KEY])?;
        let message = protobuf::take_bytes(&mut rest)?;
        let mut packet = Self { offset, end: file.len() - rest.len(), message, ..Self::default() };
        let mut fields = Fields(message);
        for field in fields.by_ref().take(MAX_FIELDS) {
            match (field.number, field.has_length) {
                (8, false) => packet.timestamp = Some(field.value),
                (10, false) => packet.sequence = field.value as u32,
                (13, false) => {
                    packet.clears_state |= field.value & 1 != 0;
                    packet.needs_state = field.value & 2 != 0;
                }
                (41, false) => packet.clears_state |= field.value != 0,
                (42, false) => packet.follows_dropped = field.value != 0,
                (58, false) => packet.clock = field.value as u32,
                (87, false) => packet.is_first_of_sequence = field.value != 0,
                (98, false) => packet.is_remote = field.value != 0,
                // These fields have another wire type in a packet. That rules out most other messages, which
                // start with a number in field 1 or 2.
                (1 | 2 | 11, false) | (3 | 8 | 10 | 13, true) => return None,
                (_, false) => {}
                (INTERNED_DATA, true) => packet.has_interned_data = true,
                (59, true) => packet.defaults = Some(field.bytes),
                (kind, true) => (packet.kind, packet.body) = (kind.min(kind::LAST), field.bytes),
            }
        }
        fields.is_finished().then_some(packet)
    }
}

/// A stretch of the file that could not be decoded as packets.
#[derive(Clone, Copy, Debug)]
pub struct Damage {
    pub offset: usize,
    /// Whether it is a last packet that the end of the file cut short.
    pub is_cut: bool,
}

/// Iterates over the packets that start in a range of the file. The range must begin at a packet.
pub struct Packets<'a> {
    file: &'a [u8],
    pub position: usize,
    end: usize,
}

impl<'a> Packets<'a> {
    pub fn new(file: &'a [u8], range: Range<usize>) -> Self {
        Self { file, position: range.start, end: range.end }
    }

    #[cold]
    fn skip_damage(&mut self) -> Damage {
        let offset = self.position;
        let next = find_start(self.file, offset + 1..self.file.len());
        self.position = next.unwrap_or(self.file.len());
        Damage { offset, is_cut: next.is_none() && is_cut(&self.file[offset..]) }
    }
}

impl<'a> Iterator for Packets<'a> {
    type Item = Result<Packet<'a>, Damage>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.position >= self.end {
            return None;
        }
        let Some(packet) = Packet::at(self.file, self.position) else { return Some(Err(self.skip_damage())) };
        self.position = packet.end;
        Some(Ok(packet))
    }
}

/// The first offset in `range` at which packets seem to start.
pub fn find_start(file: &[u8], range: Range<usize>) -> Option<usize> {
    let mut candidates = memchr::memchr_iter(PACKET_KEY, &file[range.clone()]).map(|at| range.start + at);
    candidates.find(|&offset| {
        run_end(file, offset).is_some_and(|(count, end)| count == MIN_PACKETS_IN_RUN || end == file.len())
    })
}

/// The file has no magic number, so it is told by its first packets, of which one may be damaged.
pub fn is_trace(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(RECOGNISED_BYTES)];
    // The tag is also the byte of a newline, so text could match. Unlike text, real packets have control
    // bytes.
    let is_binary = |bytes: &[u8]| bytes.iter().any(|byte| matches!(byte, 0..=8 | 0x0e..=0x1a));
    let starts_well = run_end(bytes, 0).is_some_and(|(count, end)| {
        is_binary(&bytes[..end])
            && (count == MIN_PACKETS_IN_RUN || end == bytes.len() || is_cut(&bytes[end..]))
    });
    let has_run = |offset| {
        run_end(bytes, offset)
            .is_some_and(|(count, end)| count == MIN_PACKETS_IN_RUN && is_binary(&bytes[offset..end]))
    };
    starts_well || (head.first() == Some(&PACKET_KEY) && memchr::memchr_iter(PACKET_KEY, head).any(has_run))
}

/// Counts the consecutive non-empty packets from `offset`, up to `MIN_PACKETS_IN_RUN`, and returns the count
/// and where they end. Returns `None` if there are none.
fn run_end(file: &[u8], offset: usize) -> Option<(usize, usize)> {
    let at = |offset| Packet::at(file, offset).filter(|packet| !packet.message.is_empty());
    let run = std::iter::successors(at(offset), |packet| at(packet.end)).take(MIN_PACKETS_IN_RUN);
    (1..).zip(run.map(|packet| packet.end)).last()
}

fn is_cut(rest: &[u8]) -> bool {
    rest.strip_prefix(&[PACKET_KEY]).is_some_and(|mut rest| protobuf::take_bytes(&mut rest).is_none())
}

/// The offset of `part` within `file`. It is zero if `part` is not in the file, as for an absent field.
#[inline]
pub fn offset_of(file: &[u8], part: &[u8]) -> usize {
    Some(part.as_ptr().addr().wrapping_sub(file.as_ptr().addr())).filter(|&at| at <= file.len()).unwrap_or(0)
}

/// The name of a kind of packet, and whether it holds measurements that tracedive does not show.
pub fn describe_kind(kind: u32) -> (std::borrow::Cow<'static, str>, bool) {
    let nothing_missed = |name: &'static str| (name.into(), false);
    let not_shown = |name: &'static str| (name.into(), true);
    match kind {
        kind::NOTHING => nothing_missed("sequence_state"),
        kind::FTRACE_BUNDLE => nothing_missed("ftrace_events"),
        kind::PROCESS_TREE => nothing_missed("process_tree"),
        kind::CLOCK_SNAPSHOT => nothing_missed("clock_snapshot"),
        kind::TRACK_EVENT => nothing_missed("track_event"),
        kind::FTRACE_STATS => nothing_missed("ftrace_stats"),
        kind::TRACE_STATS => nothing_missed("trace_stats"),
        kind::ANDROID_LOG => nothing_missed("android_log"),
        kind::PROCESS_DESCRIPTOR => nothing_missed("process_descriptor"),
        kind::THREAD_DESCRIPTOR => nothing_missed("thread_descriptor"),
        kind::SYSTEM_INFO => nothing_missed("system_info"),
        kind::STREAMING_PROFILE => nothing_missed("streaming_profile_packet"),
        kind::TRACK_DESCRIPTOR => nothing_missed("track_descriptor"),
        kind::PERF_SAMPLE => nothing_missed("perf_sample"),
        kind::FRAME_TIMELINE => nothing_missed("frame_timeline_event"),
        kind::STACK_SAMPLE => nothing_missed("stack_sample"),
        // These describe the recording or the device, so nothing is missed without them.
        5 => nothing_missed("chrome_events"),
        33 => nothing_missed("trace_config"),
        36 => nothing_missed("synchronization_marker"),
        47 => nothing_missed("packages_list"),
        51 => nothing_missed("chrome_metadata"),
        67 => nothing_missed("cpu_info"),
        69 => nothing_missed("service_event"),
        72 => nothing_missed("extension_descriptor"),
        78 => nothing_missed("ui_state"),
        89 => nothing_missed("trace_uuid"),
        90 => nothing_missed("track_event_range_of_interest"),
        124 => nothing_missed("trace_provenance"),
        126 => nothing_missed("trace_attributes"),
        kind::ZLIB_PACKETS | kind::ZSTD_PACKETS => not_shown("compressed_packets"),
        7 => not_shown("sys_stats"),
        9 => not_shown("process_stats"),
        37 => not_shown("profile_packet"),
        38 => not_shown("battery"),
        40 => not_shown("power_rails"),
        46 => not_shown("trigger"),
        52 => not_shown("gpu_counter_event"),
        53 => not_shown("gpu_render_stage_event"),
        56 => not_shown("heap_graph"),
        57 => not_shown("graphics_frame_event"),
        61 => not_shown("module_symbols"),
        68 => not_shown("smaps_packet"),
        71 => not_shown("gpu_mem_total_event"),
        73 => not_shown("memory_tracker_snapshot"),
        84 => not_shown("statsd_atom"),
        95 => not_shown("etw_events"),
        _ => (format!("packet_{kind}").into(), true),
    }
}
