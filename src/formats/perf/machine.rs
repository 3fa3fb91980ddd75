//! The machine that a recording was made on, and its clocks.

use crate::formats::ClockAnchors;

const REALTIME: u32 = 0;
const MONOTONIC: u32 = 1;
const MONOTONIC_RAW: u32 = 4;
const BOOTTIME: u32 = 7;

/// A text is empty where the file does not tell.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub host: String,
    pub kernel: String,
    pub architecture: String,
    pub perf_version: String,
    /// The id of the clock that was chosen with `-k`. Without it, times are the scheduler's own.
    pub clock: Option<u32>,
    /// The time of day and the recording's clock, read at the same moment.
    pub time_of_day: Option<(u64, u64)>,
}

impl Machine {
    /// What the clocks read when the recording's own read `time`.
    pub fn clocks_at(&self, time: u64) -> ClockAnchors {
        let own = i64::try_from(time).ok();
        let of_clock = |id| own.filter(|_| self.clock == Some(id));
        let wall =
            |(day, then): (u64, u64)| (i128::from(day) + i128::from(time) - i128::from(then)).try_into().ok();
        ClockAnchors {
            own,
            monotonic: of_clock(MONOTONIC),
            boot: of_clock(BOOTTIME),
            wall: of_clock(REALTIME).or_else(|| wall(self.time_of_day?)),
            host: Some(self.host.clone()).filter(|host| !host.is_empty()),
            ..ClockAnchors::default()
        }
    }

    pub fn properties(&self) -> Vec<(String, String)> {
        let clock = match self.clock {
            None => String::new(),
            Some(REALTIME) => "realtime".into(),
            Some(MONOTONIC) => "monotonic".into(),
            Some(MONOTONIC_RAW) => "monotonic_raw".into(),
            Some(BOOTTIME) => "boottime".into(),
            Some(id) => format!("id {id}"),
        };
        let system = format!("{} {}", self.kernel, self.architecture).trim().to_string();
        let all =
            [("host", &self.host), ("kernel", &system), ("perf", &self.perf_version), ("clock", &clock)];
        all.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| (key.into(), value.clone()))
            .collect()
    }

    /// Whether this machine has the same name, so that the recording's paths and pids are its own.
    pub fn is_this_host(&self) -> bool {
        is_local("hostname", &self.host)
    }

    /// Whether this machine runs a kernel of the same release.
    pub fn has_this_kernel(&self) -> bool {
        is_local("osrelease", &self.kernel)
    }
}

/// A file that has lost the tables at its end does not say, and was most likely made here.
fn is_local(setting: &str, recorded: &str) -> bool {
    let local = std::fs::read_to_string(format!("/proc/sys/kernel/{setting}"));
    local.is_ok_and(|local| recorded.is_empty() || local.trim_end() == recorded)
}
