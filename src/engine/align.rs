//! Puts inputs on one clock, by their clock anchors: first those of each file, then the files.

use crate::formats::{ClockAnchors, Input};
use crate::model::{CompactSort, MAX_TIME, Nanos, TimeRange, Warnings, text};

/// Two readings of the time of day, on one host and in one boot, drift apart by less than this.
const MAX_DRIFT: u64 = 10_000_000_000;
/// Two files that were each placed by a third may be this far from where their own clocks put them.
const MAX_DISAGREEMENT: u64 = 2_000_000;
/// A first timestamp above this is taken to count from boot, not from the start of its recording.
const MIN_UPTIME: Nanos = 10_000_000_000;
/// A file is compared with at most this many earlier ones, so that thousands of files are aligned quickly.
const MAX_REFERENCES: usize = 16;

/// How the user wants files placed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Alignment {
    /// Whether all files start together, whatever their clocks say.
    pub by_start: bool,
    /// The names of files, each with the time to add to its events.
    pub shifts: Vec<(String, Nanos)>,
}

/// How a file's position in time was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AlignedBy {
    /// A clock of the host that counts from its boot.
    Monotonic,
    /// The time of day.
    Wall,
    /// No clock: the file starts together with the first one.
    Start,
    /// The user's `--shift`.
    Shift,
}

impl AlignedBy {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Monotonic => "aligned by the monotonic clock",
            Self::Wall => "aligned by the time of day",
            Self::Start => "starts with the first",
            Self::Shift => "shifted by hand",
        }
    }
}

/// For each input of one file, the time from the file's earliest event to the input's first.
pub fn within_file(inputs: &[Input], warnings: &mut Warnings) -> Vec<Nanos> {
    // A clock-sync marker relates the kernel's clock to that of a program beside it.
    let is_mixed = inputs.iter().any(|input| input.format != inputs[0].format);
    let by_stamps = |input: &Input| input.meta.clocks.parent.filter(|_| is_mixed).or(input.meta.clocks.own);
    let aligned = by_clock(inputs, by_stamps).or_else(|| by_clock(inputs, |input| input.meta.clocks.wall));
    aligned.unwrap_or_else(|| {
        if inputs.len() > 1 {
            warnings
                .note("the traces in this file have no clock in common, and are shown as starting together");
        }
        vec![0; inputs.len()]
    })
}

/// The offset of each input by one clock. Returns `None` unless every input has a reading of that clock, and
/// they all fit in one trace.
fn by_clock(inputs: &[Input], reading: impl Fn(&Input) -> Option<i64>) -> Option<Vec<Nanos>> {
    let starts: Vec<i64> = inputs.iter().map(reading).collect::<Option<_>>()?;
    let earliest = *starts.iter().min()?;
    let offset = |(start, input): (i64, &Input)| {
        start.checked_sub(earliest).filter(|&offset| offset <= MAX_TIME - input.meta.duration)
    };
    starts.into_iter().zip(inputs).map(offset).collect()
}

/// What is needed to align one file with the others.
pub struct FileClock<'a> {
    pub name: &'a str,
    pub clocks: ClockAnchors,
    pub duration: Nanos,
    /// The time that the user asked to add to its events.
    pub shift: Option<Nanos>,
}

/// For each file, the time from the earliest event of all files to its own first, and how that was chosen.
pub fn across_files(files: &[FileClock], by_start: bool, warnings: &mut Warnings) -> Vec<(Nanos, AlignedBy)> {
    let mut places = vec![(0, AlignedBy::Start); files.len()];
    if !by_start && files.len() > 1 {
        by_clocks(files, &mut places, warnings);
        close_gaps(files, &mut places, warnings);
    }
    for (place, file) in places.iter_mut().zip(files) {
        *place = file.shift.map_or(*place, |shift| (place.0 + shift, AlignedBy::Shift));
    }
    let earliest = places.iter().map(|(start, _)| *start).min().unwrap_or(0);
    let placed = places.into_iter().zip(files);
    placed.map(|((start, by), file)| ((start - earliest).min(MAX_TIME - file.duration), by)).collect()
}

/// Places each file by the best clock that it has in common with an earlier one.
fn by_clocks(files: &[FileClock], places: &mut [(Nanos, AlignedBy)], warnings: &mut Warnings) {
    let mut unrelated = Vec::new();
    for (position, file) in files.iter().enumerate().skip(1) {
        let earlier = files[..position.min(MAX_REFERENCES)].iter().enumerate();
        let relations =
            earlier.filter_map(|(other, reference)| Some((other, relative_start(reference, file)?)));
        match relations.min_by_key(|(_, (_, by))| *by != AlignedBy::Monotonic) {
            Some((other, (later_by, by))) => {
                places[position] = ((places[other].0 + later_by).clamp(-MAX_TIME, MAX_TIME), by);
                if other == 0 && places[0].1 == AlignedBy::Start {
                    places[0].1 = by;
                }
            }
            None if file.shift.is_none() => unrelated.push(file.name),
            None => {}
        }
    }
    if let Some(which) = sentence_subject(&unrelated) {
        warnings.note(format!(
            "{which} no clock in common with {}, so they are shown as starting together; to line files up, record \
             on the monotonic clock (Go 1.25 or later, `perf record -k mono`, `trace-cmd record -C mono`) or use --shift",
            files[0].name
        ));
    }
}

/// How much later `file` starts than `reference`, by a clock that both have.
fn relative_start(reference: &FileClock, file: &FileClock) -> Option<(Nanos, AlignedBy)> {
    let (ours, theirs) = (&file.clocks, &reference.clocks);
    let later_by = |ours: Option<i64>, theirs: Option<i64>| {
        ours?.checked_sub(theirs?).filter(|later_by| later_by.unsigned_abs() <= MAX_TIME as u64)
    };
    let by_wall = later_by(ours.wall, theirs.wall);
    let is_same_host = ours.host.is_none() || theirs.host.is_none() || ours.host == theirs.host;
    // After a reboot, or on another host, the monotonic clock has another origin.
    let is_same_boot =
        |&later_by: &Nanos| is_same_host && by_wall.is_none_or(|wall| wall.abs_diff(later_by) < MAX_DRIFT);
    let by_monotonic = later_by(ours.monotonic, theirs.monotonic).or(later_by(ours.boot, theirs.boot));
    // Most tracers use a clock that counts from boot, so two files whose large timestamps overlap very likely
    // share it.
    let stamps = |clocks: &ClockAnchors| clocks.monotonic.or(clocks.own).filter(|&stamp| stamp > MIN_UPTIME);
    let overlaps =
        |&later_by: &Nanos| is_same_host && (-file.duration..=reference.duration).contains(&later_by);
    (by_monotonic.filter(is_same_boot).map(|later_by| (later_by, AlignedBy::Monotonic)))
        .or(by_wall.map(|later_by| (later_by, AlignedBy::Wall)))
        .or(later_by(stamps(ours), stamps(theirs))
            .filter(overlaps)
            .map(|later_by| (later_by, AlignedBy::Monotonic)))
}

/// Whether two inputs can be of one host and boot, given how much later the second has been placed. Unless
/// that was done by hand, it has to be what a clock that both have says.
pub fn share_host(reference: &Input, other: &Input, later_by: Nanos, is_by_hand: bool) -> bool {
    let [theirs, ours] = [reference, other].map(|input| FileClock {
        name: "",
        clocks: input.meta.clocks.clone(),
        duration: input.meta.duration,
        shift: None,
    });
    let both_have = |clock: fn(&ClockAnchors) -> bool| clock(&ours.clocks) && clock(&theirs.clocks);
    let relation = relative_start(&theirs, &ours);
    let is_other_host = both_have(|clocks| clocks.host.is_some()) && ours.clocks.host != theirs.clocks.host;
    let is_other_boot = both_have(|clocks| clocks.monotonic.is_some())
        && relation.is_none_or(|(_, by)| by != AlignedBy::Monotonic);
    let is_by_clock = relation.is_some_and(|(by_clock, _)| by_clock.abs_diff(later_by) <= MAX_DISAGREEMENT);
    !is_other_host && !is_other_boot && (is_by_hand || is_by_clock)
}

/// Warns if files do not overlap. A gap longer than all the files together would leave the timeline nearly
/// empty, so the files after it are moved back to the start.
fn close_gaps(files: &[FileClock], places: &mut [(Nanos, AlignedBy)], warnings: &mut Warnings) {
    let recorded = files.iter().fold(0, |sum: Nanos, file| sum.saturating_add(file.duration));
    let mut in_order: Vec<usize> = (0..files.len()).collect();
    in_order.compact_sort_by_key(|&file| places[file].0);
    let (mut covered, mut moved_by, mut first_gap) = (TimeRange::at(places[in_order[0]].0), 0, None);
    for file in in_order {
        let (start, gap) = (places[file].0, places[file].0 - covered.end);
        if gap > recorded {
            moved_by = start - covered.start;
        }
        first_gap = first_gap.or((gap > 0).then_some((files[file].name, gap)));
        covered.end = covered.end.max(start + files[file].duration);
        if moved_by > 0 {
            places[file] = (start - moved_by, AlignedBy::Start);
        }
    }
    if let Some((name, gap)) = first_gap {
        let outcome = if moved_by > 0 { "; files that far apart are shown as starting together" } else { "" };
        let gap = text::duration(gap);
        warnings.note(format!(
            "the files do not overlap in time: {name} begins {gap} after those before it end{outcome}"
        ));
    }
}

/// The start of a sentence about files: `a.json has`, or `a.json and 3 more have`.
fn sentence_subject(names: &[&str]) -> Option<String> {
    Some(match names.split_first()? {
        (only, []) => format!("{only} has"),
        (first, more) => format!("{first} and {} more have", text::count(more.len() as u64)),
    })
}

#[cfg(test)]
mod tests {
    use super::AlignedBy::*;
    use super::*;

    const SECOND: Nanos = 1_000_000_000;

    /// Five seconds long. The readings are in seconds, and zero stands for none.
    fn file(own: i64, monotonic: i64, wall: i64) -> FileClock<'static> {
        let [own, monotonic, wall] =
            [own, monotonic, wall].map(|reading| (reading != 0).then_some(reading * SECOND));
        let clocks = ClockAnchors { own, monotonic, wall, ..ClockAnchors::default() };
        FileClock { name: "file", clocks, duration: 5 * SECOND, shift: None }
    }

    fn placed(files: &[FileClock]) -> (Vec<(Nanos, AlignedBy)>, String) {
        let mut warnings = Warnings::default();
        let places = across_files(files, false, &mut warnings);
        (
            places.into_iter().map(|(offset, by)| (offset / SECOND, by)).collect(),
            warnings.sentences().concat(),
        )
    }

    #[test]
    fn the_best_common_clock_is_taken() {
        let cases = [
            ([file(0, 502, 9003), file(0, 500, 9000)], [(2, Monotonic), (0, Monotonic)]),
            ([file(0, 500, 9000), file(0, 77, 9003)], [(0, Wall), (3, Wall)]),
            ([file(0, 500, 9000), file(501, 0, 0)], [(0, Monotonic), (1, Monotonic)]),
        ];
        for (files, expected) in cases {
            assert_eq!(placed(&files), (expected.into(), String::new()));
        }
    }

    #[test]
    fn files_without_a_common_clock_start_together_unless_shifted() {
        for other in [file(3, 0, 0), file(900, 0, 0)] {
            let (places, warning) = placed(&[file(500, 0, 0), other]);
            assert_eq!(places, [(0, Start), (0, Start)]);
            assert!(warning.contains("no clock in common"), "{warning}");
        }
        let shifted = FileClock { shift: Some(-2 * SECOND), ..file(1, 0, 0) };
        assert_eq!(placed(&[file(1, 0, 0), shifted]), (vec![(2, Start), (0, Shift)], String::new()));
    }

    #[test]
    fn a_long_gap_is_closed_and_any_gap_is_told() {
        let (near, warning) = placed(&[file(0, 0, 9000), file(0, 0, 9007)]);
        assert_eq!(near, [(0, Wall), (7, Wall)]);
        assert!(warning.ends_with("begins 2.00 s after those before it end"), "{warning}");
        let (far, warning) = placed(&[file(0, 0, 9000), file(0, 0, 99_000), file(0, 0, 99_001)]);
        assert_eq!(far, [(0, Wall), (0, Start), (1, Start)]);
        assert!(warning.ends_with("shown as starting together"), "{warning}");
    }
}
