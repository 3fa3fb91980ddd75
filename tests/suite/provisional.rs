//! The lanes of a narrow window before the file is indexed, and what becomes of them after.

use std::path::Path;

use proptest::prelude::*;
use tracedive::engine::{Options, Trace};
use tracedive::model::{Flags, Kind, Progress, Span, TimeRange};
use tracedive::tui::app::App;
use tracedive::tui::canvas::Size;
use tracedive::tui::keys;
use tracedive::tui::loading::Launch;
use tracedive::tui::run::replay_keys;

use crate::binary::{DEMO, Scratch};
use crate::support::{seeded, try_open, window};
use crate::viewer::{SMALL, Step, press, samples, selection, steps};

const LARGE: Size = Size { width: 140, height: 50 };
/// It lies in the demo's stall, which begins well before it.
const WINDOW: &str = "g1.7s..1.71s<Enter>";
const LATE_WINDOW: &str = "g2.5s..2.51s<Enter>";
const INDEX: &str = "<C-l>";

fn launch(input: Option<&Path>, slice_bytes: usize, holds_index: bool) -> Launch {
    let options = Options { slice_bytes: Some(slice_bytes), ..Options::default() };
    Launch { inputs: Vec::from_iter(input.map(Into::into)), options, holds_index, ..Launch::default() }
}

/// The demo in small slices. If the index is held, [`INDEX`] lets it be made.
fn demo(size: Size, holds_index: bool, keys: &str) -> App {
    replay_keys(launch(None, 20_000, holds_index), size, &keys::parse(keys).unwrap()).unwrap()
}

/// Each span of a window's excerpt is one of the trace, or says which of its ends is not known.
pub fn assert_excerpt_is_true(trace: &Trace, range: TimeRange) {
    let Some(own) = trace.inputs.excerpt(range, u64::MAX) else { return };
    let mut exact = window(trace, range.padded(1), |_| true);
    let key = |span: &Span| (span.track, span.start, span.end);
    exact.sort_by_key(key);
    let has_losses = trace.tally.iter().any(|(key, _)| key.kind == Kind::Gap);
    let generations = trace.inputs.whole_generations(&own, u64::MAX);
    for excerpt in generations.into_iter().chain([trace.inputs.with_neighbours(&own)]) {
        assert!(excerpt.covered.covers(range.intersection(trace.extent())), "{excerpt:?} for {range:?}");
        let part = trace.inputs.replay_excerpt(excerpt, &Progress::default()).unwrap();
        for span in window(&part, range, |span| exact.binary_search_by_key(&key(span), key).is_err()) {
            // A later event may tell that a span's end was lost, and only the start of a task names its lane.
            let unknown = if span.kind == Kind::Task { Flags::MISSING_START } else { Flags::empty() };
            if span.flags.intersects(if has_losses { unknown | Flags::MISSING_END } else { unknown }) {
                continue;
            }
            let is_same = |real: &Span| {
                real.range().covers(span.range())
                    && (real.start == span.start || span.flags.contains(Flags::MISSING_START))
                    && (real.end == span.end || span.flags.contains(Flags::MISSING_END))
            };
            let near: Vec<_> = exact
                .iter()
                .filter(|it| it.track == span.track && it.range().touches(span.range()))
                .collect();
            assert!(
                near.iter().any(|real| is_same(real)),
                "{span:?} of {:?} is none of {near:?}",
                part.covered
            );
        }
    }
}

#[test]
fn an_excerpt_of_whole_generations_has_every_goroutine() {
    let (trace, range) = (try_open(DEMO, Some(20_000)).unwrap(), TimeRange::at(1_700_000_000));
    let states = |trace: &Trace| window(trace, range, |span| span.kind.is_state()).len();
    let (inputs, own) = (&trace.inputs, trace.inputs.excerpt(range, 0).unwrap());
    let [few, all] = [inputs.with_neighbours(&own), inputs.whole_generations(&own, u64::MAX).unwrap()]
        .map(|excerpt| states(&inputs.replay_excerpt(excerpt, &Progress::default()).unwrap()));
    assert!(few < all && all == states(&trace), "{few} and {all} of {}", states(&trace));
}

#[test]
fn a_narrow_window_is_drawn_and_states_no_more_than_is_known() {
    let mut app = demo(SMALL, true, "");
    assert!(!press(&mut app, "").contains("rovisional"));
    let screen = press(&mut app, &format!("{WINDOW}jj"));
    assert!(selection(&screen).contains('≥'), "{screen}");
    insta::assert_snapshot!(
        screen.lines().filter(|line| !line.contains("began  ")).collect::<Vec<_>>().join("\n")
    );
    assert!(press(&mut app, "<Enter>").contains("has not been read yet"));
    for key in ["<Esc>2", "3", "!", "W", "u", "/", "x"] {
        assert!(press(&mut app, key).contains("that key works once the file has been read"), "{key}");
    }
    assert!(!press(&mut app, "0").contains("rovisional"));
}

#[test]
fn the_index_gives_the_screen_that_the_same_keys_would_have_given_after_it() {
    let moves = ["", "JjpJwwc", "Jjj.f", "jjmllllm0", "J g0.2s<Enter>", "Jjg0.2s<Enter><Backspace>"];
    for keys in moves.map(|keys| format!("{LATE_WINDOW}{keys}")) {
        let mut early = demo(LARGE, true, &keys);
        assert_eq!(press(&mut early, INDEX), press(&mut demo(LARGE, false, &keys), ""), "{keys}");
    }
}

#[test]
fn a_selected_span_gets_its_true_length() {
    let mut app = demo(LARGE, true, &format!("{LATE_WINDOW}<End>KKjw"));
    let before = press(&mut app, "");
    let after = press(&mut app, INDEX);
    let owner = |screen| selection(screen).split("  ").next();
    assert_eq!(owner(&before), owner(&after));
    assert!(selection(&before).contains('≥') && selection(&before) != selection(&after), "{before}\n{after}");
}

#[test]
fn a_selected_lane_comes_back_after_a_window_that_lacks_it() {
    let selected = |screen: String| {
        screen.lines().find(|line| line.starts_with('›')).unwrap().chars().take(20).collect::<String>()
    };
    // With slices this small no whole generation is read, so the stall's waiting goroutines are not known in it.
    let mut app = replay_keys(launch(None, 2000, true), LARGE, &[]).unwrap();
    let before = selected(press(&mut app, &format!("{LATE_WINDOW}JJj")));
    assert_ne!(selected(press(&mut app, "g1.7s<Enter>")), before);
    assert_eq!(selected(press(&mut app, INDEX)), before);
}

#[test]
fn a_scope_waits_for_the_index() {
    let launch = Launch { query: "lock".parse().unwrap(), ..launch(None, 20_000, true) };
    let mut app = replay_keys(launch, SMALL, &[]).unwrap();
    assert!(!press(&mut app, WINDOW).contains("rovisional"));
}

#[test]
fn the_opening_screen_of_a_wide_trace_has_every_lane() {
    let screen = press(&mut demo(LARGE, false, ""), "");
    assert!(screen.contains("overview") && screen.contains(" P0 ") && !screen.contains(" ... "), "{screen}");
}

proptest! {
    #![proptest_config(seeded(2))]

    #[test]
    fn random_keys_before_and_after_the_index_leave_nothing_provisional(
        scripts in prop::collection::vec((0..99u32, steps(), steps()), samples().len()),
    ) {
        let scratch = Scratch::new();
        for (bytes, (percent, before, after)) in samples().iter().zip(scripts) {
            let launch = launch(Some(&scratch.write("sample", bytes)), bytes.len() / 30 + 1, true);
            let mut app = replay_keys(launch, SMALL, &[]).unwrap();
            let is_early = |step: &Step| !matches!(step, Step::Keys(keys) if keys == INDEX);
            let [jump, index] = [format!("g{percent}%..{percent}.5%<Enter>"), format!("<Esc><Esc>{INDEX}")].map(Step::Keys);
            for step in [jump].into_iter().chain(before.into_iter().filter(is_early)).chain([index]).chain(after) {
                match step {
                    Step::Keys(keys) => drop(press(&mut app, &keys)),
                    Step::Resize(size) => app.resize(size),
                }
                app.run_until_idle().unwrap();
            }
            app.resize(LARGE);
            prop_assert!(!press(&mut app, "<Esc><Esc>").contains("rovisional"));
        }
    }
}
