//! What a file says about the machine, and about how well the recording went.

use rustc_hash::FxHashMap;

use super::packet::{Packet, kind};
use crate::formats::kernel::event::TaskState;
use crate::formats::protobuf::{get, pick, repeated};
use crate::model::{Warnings, text};

/// The bits of `prev_state` before Linux 4.14.
const OLD_STATE_BITS: [(u64, u8); 11] = [
    (1, b'S'),
    (2, b'D'),
    (4, b'T'),
    (8, b't'),
    (16, b'X'),
    (32, b'Z'),
    (64, b'x'),
    (128, b'K'),
    (256, b'W'),
    (512, b'P'),
    (1024, b'N'),
];

#[derive(Default)]
pub struct System {
    pub kernel_release: String,
    pub android_build: String,
    /// Such as `Perfetto v48.1`.
    pub recorder: String,
    pub host: String,
    /// The totals of the trace's buffers, as last told.
    pub overwritten_chunks: u64,
    discarded_chunks: u64,
    lost_packets: u64,
    /// By sequence, the events that the kernel had lost at the start and at the end.
    overruns: FxHashMap<u32, [Option<u64>; 2]>,
}

impl System {
    pub fn add(&mut self, packet: &Packet) {
        let total = |list, number| {
            repeated(packet.body, list).map(|item| get(item.bytes, number).value).fold(0, u64::saturating_add)
        };
        match packet.kind {
            kind::SYSTEM_INFO => {
                let [names, build, recorder, host] = pick(packet.body, [1, 2, 4, 17]);
                let known =
                    [&mut self.kernel_release, &mut self.android_build, &mut self.recorder, &mut self.host];
                for (known, told) in known.into_iter().zip([get(names.bytes, 3), build, recorder, host]) {
                    if told.is_present() {
                        *known = String::from_utf8_lossy(told.bytes).chars().take(200).collect();
                    }
                }
            }
            kind::TRACE_STATS => {
                [self.overwritten_chunks, self.discarded_chunks, self.lost_packets] =
                    [3, 18, 19].map(|number| total(1, number));
            }
            kind::FTRACE_STATS => {
                if let phase @ 1..=2 = get(packet.body, 1).value as usize {
                    self.overruns.entry(packet.sequence).or_default()[phase - 1] = Some(total(2, 3));
                }
            }
            _ => {}
        }
    }

    /// The letter for each bit of `prev_state`, which the file does not list.
    pub fn state_letters(&self) -> &'static [(u64, u8)] {
        let mut numbers = self.kernel_release.split(['.', '-']).map(|number| number.parse::<u32>().ok());
        let version = numbers.next().flatten().zip(numbers.next().flatten());
        if version.is_some_and(|version| version < (4, 14)) {
            &OLD_STATE_BITS
        } else {
            &TaskState::USUAL_BITS
        }
    }

    pub fn warn_of_loss(&self, warnings: &mut Warnings) {
        if self.overwritten_chunks > 0 {
            warnings.note("the recording's ring buffer wrapped, so each CPU and thread starts at another time; a larger size_kb keeps more");
        }
        if self.discarded_chunks > 0 {
            warnings.note("the recording's buffer filled up, so its later events are missing; a larger size_kb keeps more");
        }
        if self.lost_packets > 0 {
            let count = text::count(self.lost_packets);
            warnings.note(format!(
                "the recorder counted {count} losses of packets on their way from the writers"
            ));
        }
        let overruns = self.overruns.values().filter_map(|[start, end]| end.as_ref()?.checked_sub((*start)?));
        if let Some(lost @ 1..) = overruns.max() {
            let count = text::count(lost);
            warnings.note(format!(
                "the kernel's buffers lost {count} events; a larger buffer_size_kb keeps more"
            ));
        }
    }
}
