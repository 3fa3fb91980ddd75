//! The viewer: keys in, screen out.

use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::prelude::*;
use tracedive::report::{Colors, Look};
use tracedive::tui::action::{Action, SECTIONS};
use tracedive::tui::app::{App, Effect};
use tracedive::tui::canvas::Size;
use tracedive::tui::loading::Launch;
use tracedive::tui::run::replay_keys;
use tracedive::tui::{keys, screen};

use crate::binary::{DEMO, Scratch};
use crate::support::seeded;
use crate::{art, ftrace, go, sysprof, trace_event};

const PLAIN: Look = Look { colors: Colors::None, ascii: false };
pub const SMALL: Size = Size { width: 80, height: 24 };
/// The keys that lead from the opening screen to the demo's stall.
const TO_THE_STALL: &str = "<Esc>/lock >100ms<Enter>f<Esc>";

/// Nested calls, an overlap, a link, a counter, a task, and names that would harm a terminal.
pub const CALLS: &str = r#"[
{"ph":"M","pid":1,"tid":1,"name":"thread_name","args":{"name":"main"}},
{"ph":"M","pid":1,"tid":2,"name":"thread_name","args":{"name":"it's $(worker)"}},
{"ph":"X","pid":1,"tid":1,"ts":0,"dur":600,"name":"request","args":{"path":"/cart\n/pay"}},
{"ph":"X","pid":1,"tid":1,"ts":50,"dur":200,"name":"parse"},
{"ph":"X","pid":1,"tid":1,"ts":300,"dur":250,"name":"submit"},
{"ph":"X","pid":1,"tid":1,"ts":500,"dur":300,"name":"overlap"},
{"ph":"s","pid":1,"tid":1,"ts":400,"id":7,"cat":"c","name":"hand over"},
{"ph":"f","pid":1,"tid":2,"ts":710,"id":7,"cat":"c","name":"hand over","bp":"e"},
{"ph":"X","pid":1,"tid":2,"ts":700,"dur":300,"name":"store"},
{"ph":"X","pid":1,"tid":2,"ts":850,"dur":100,"name":"flush"},
{"ph":"X","pid":1,"tid":2,"ts":100,"dur":500,"name":"\u001b[2J\u202e日本語"},
{"ph":"i","pid":1,"tid":2,"ts":650,"name":"woke","args":{"why":"a needle"}},
{"ph":"C","pid":1,"ts":0,"name":"queue","args":{"depth":1}},
{"ph":"C","pid":1,"ts":500,"name":"queue","args":{"depth":4}},
{"ph":"b","pid":1,"tid":1,"ts":100,"id":1,"cat":"c","name":"fetch"},
{"ph":"e","pid":1,"tid":1,"ts":900,"id":1,"cat":"c","name":"fetch"}
]"#;

/// An interrupt wakes a thread from the disk, which then wakes another.
const KERNEL: &str = "# tracer: nop
 dd-10 [000] d... 1.000000: sched_switch: prev_comm=dd prev_pid=10 prev_prio=120 prev_state=D ==> next_comm=sh next_pid=11 next_prio=120
 sh-11 [000] d... 1.000100: sched_switch: prev_comm=sh prev_pid=11 prev_prio=120 prev_state=S ==> next_comm=swapper/0 next_pid=0 next_prio=120
 <idle>-0 [000] d.h. 1.000400: irq_handler_entry: irq=9 name=nvme
 <idle>-0 [000] d.h. 1.000450: sched_wakeup: comm=dd pid=10 prio=120 target_cpu=000
 <idle>-0 [000] d.h. 1.000500: irq_handler_exit: irq=9 ret=handled
 <idle>-0 [000] d... 1.000600: sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=dd next_pid=10 next_prio=120
 dd-10 [000] d... 1.000800: sched_wakeup: comm=sh pid=11 prio=120 target_cpu=000
 dd-10 [000] d... 1.001000: sched_switch: prev_comm=dd prev_pid=10 prev_prio=120 prev_state=S ==> next_comm=sh next_pid=11 next_prio=120
";

pub fn open(input: Option<&Path>, size: Size, keys: &str) -> App {
    let launch = Launch { inputs: Vec::from_iter(input.map(PathBuf::from)), ..Launch::default() };
    replay_keys(launch, size, &keys::parse(keys).unwrap()).unwrap()
}

fn type_in(app: &mut App, keys: &str) {
    for key in keys::parse(keys).unwrap() {
        app.handle_key(key);
        app.run_until_idle().unwrap();
    }
}

pub fn press(app: &mut App, keys: &str) -> String {
    type_in(app, keys);
    screen::as_text(&app.render(), PLAIN)
}

/// The screen that the real binary renders, in a fixed time zone.
fn rendered(name: &str, bytes: &[u8], more: &[&str]) -> String {
    let scratch = Scratch::new();
    scratch.write(name, bytes);
    scratch.run(&[&["render", name, "--width=80", "--height=24"], more].concat()).text().to_string()
}

/// The first line of the pane under the lanes.
pub fn selection(screen: &str) -> &str {
    screen.lines().skip_while(|line| !line.contains(" in view ")).nth(1).unwrap().trim()
}

#[track_caller]
fn assert_selects(app: &mut App, keys: &str, start: &str) {
    let screen = press(app, keys);
    assert!(selection(&screen).starts_with(start), "{screen}");
}

#[test]
fn the_demo_opens_on_the_whole_trace() {
    insta::assert_snapshot!(rendered("orders.trace", DEMO, &["--keys=<Esc>"]));
}

#[test]
fn the_stall_and_its_cause_are_seen_together() {
    insta::assert_snapshot!(rendered("orders.trace", DEMO, &[&format!("--keys={TO_THE_STALL}u")]));
}

#[test]
fn ascii_loses_no_state() {
    let screen = rendered(
        "orders.trace",
        DEMO,
        &["--ascii", "--from=1.8014s", "--to=1.8019s", "--select=g6", "--keys=<Esc>"],
    );
    assert!(screen.is_ascii());
    insta::assert_snapshot!(screen);
}

#[test]
fn calls_nest_overlap_and_stay_text() {
    insta::assert_snapshot!(rendered("calls.json", CALLS.as_bytes(), &["--keys=<Esc>"]));
}

#[test]
fn a_kernel_trace_has_processors_interrupts_and_states() {
    insta::assert_snapshot!(rendered(
        "sched.txt",
        KERNEL.as_bytes(),
        &["--select=uninterruptible", "--keys=<Esc>"]
    ));
}

#[test]
fn the_hints_lead_a_new_user_to_the_cause() {
    let mut app = open(None, SMALL, "");
    for (keys, hint) in [("", "main.go:114  ! goes there"), ("!", "W why"), ("W", "g2173 slept for 301 ms")] {
        let screen = press(&mut app, keys);
        assert!(screen.contains(hint), "{screen}");
    }
}

#[test]
fn why_explains_the_selected_row_of_a_list() {
    assert!(press(&mut open(None, SMALL, "3/rebuild<Enter>"), "W").contains("on g2173 took"));
    assert!(press(&mut open(None, SMALL, "5/g2173<Enter>"), "W").contains("on g2173 took"));
}

#[test]
fn wakers_are_followed_there_and_back() {
    let mut app = open(None, SMALL, TO_THE_STALL);
    let stall = press(&mut app, "");
    assert!(
        selection(&stall).starts_with("g6 net/http.(*conn).serve  blocked on sync.Mutex  297 ms"),
        "{stall}"
    );
    assert_selects(&mut app, "u", "g2173 main.rebuildIndex  running");
    assert_selects(&mut app, ",,", "g2173 main.rebuildIndex  sleep  301 ms");
    assert_selects(&mut app, "..U", "g6 net/http.(*conn).serve  blocked on sync.Mutex  297 ms");
    assert_eq!(selection(&press(&mut app, "<Backspace><Backspace>")), selection(&stall));
    assert!(!press(&mut app, "").contains("Related"));
}

#[test]
fn links_are_followed_both_ways_and_siblings_in_order() {
    let scratch = Scratch::new();
    let mut app = open(Some(&scratch.write("calls.json", CALLS.as_bytes())), SMALL, "/store<Enter>");
    assert_selects(&mut app, "u", "1 main  submit  250 µs");
    assert_selects(&mut app, ",", "1 main  parse");
    assert_selects(&mut app, ".U", "2 it's $(worker)  store");
    assert_selects(&mut app, "/NEEDLE<Enter>", "2 it's $(worker)  instant: woke");
    assert_selects(&mut app, "/flush<Enter>u", "1 main  submit");
    assert_selects(&mut app, "/cart<Enter>", "1 main  request");
    assert!(press(&mut app, "/haystack<Enter>").contains("nothing matches `haystack`"));
}

#[test]
fn following_back_stops_at_the_start_of_a_chain() {
    // The reply leads back into the request, which is where the chain began.
    let round_trip = br#"[{"ph":"X","pid":1,"tid":1,"ts":0,"dur":900,"name":"request"},
        {"ph":"s","pid":1,"tid":1,"ts":100,"id":1,"cat":"c","name":"ask"},
        {"ph":"X","pid":1,"tid":2,"ts":200,"dur":300,"name":"store"},
        {"ph":"f","pid":1,"tid":2,"ts":210,"id":1,"cat":"c","name":"ask","bp":"e"},
        {"ph":"s","pid":1,"tid":2,"ts":400,"id":2,"cat":"c","name":"reply"},
        {"ph":"f","pid":1,"tid":1,"ts":600,"id":2,"cat":"c","name":"reply","bp":"e"}]"#;
    let scratch = Scratch::new();
    for (trace, first) in [(CALLS.as_bytes(), "submit"), (round_trip, "request")] {
        let mut app = open(Some(&scratch.write("calls.json", trace)), SMALL, "/store<Enter>u");
        let screen = press(&mut app, "u");
        assert!(screen.contains("the chain starts here") && selection(&screen).contains(first), "{screen}");
    }
}

#[test]
fn the_help_lists_no_key_twice() {
    for view in 1..=5 {
        let screen = press(&mut open(None, Size { width: 100, height: 120 }, ""), &format!("{view}?"));
        let rows = screen.lines().skip_while(|line| !line.contains("╭─ Keys")).skip(1);
        let rows = rows.take_while(|line| !line.contains("Legend") && !line.contains('╰'));
        let keys = rows.filter_map(|line| line.split('│').rev().nth(1)?.trim().split_once("  "));
        let mut keys: Vec<&str> = keys.flat_map(|(keys, _)| keys.split(' ')).collect();
        keys.sort_unstable();
        assert!(keys.contains(&"Enter") && keys.windows(2).all(|pair| pair[0] != pair[1]), "{keys:?}");
    }
}

/// The viewer on the demo, which has come through a named pipe.
fn open_piped(scratch: &Scratch) -> App {
    let pipe = scratch.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::scope(|scope| {
        scope.spawn(|| std::fs::write(&pipe, DEMO).unwrap());
        open(Some(&pipe), Size { width: 200, height: 24 }, "")
    })
}

#[test]
fn quitting_offers_once_to_save_a_piped_capture() {
    let mut app = open_piped(&Scratch::new());
    assert!(press(&mut app, "q").contains("the capture is not saved: Ctrl-S saves it"));
    assert_eq!(app.take_effects(), []);
    type_in(&mut app, "q");
    assert_eq!(app.take_effects(), [Effect::Quit]);
    assert_eq!(open(None, SMALL, "q").take_effects(), [Effect::Quit]);
}

#[test]
fn a_saved_capture_replaces_no_file_and_is_the_one_that_is_copied() {
    let scratch = Scratch::new();
    let (mut app, taken, free) =
        (open_piped(&scratch), scratch.write("taken", b"mine"), scratch.path("kept"));
    let mut save_as = |path: &Path| press(&mut app, &format!("<C-s><C-u>{}<Enter>", path.display()));
    assert!(save_as(&taken).contains("is taken; the capture is not saved"));
    assert!(save_as(&scratch.path("missing/kept")).contains("the capture is not saved"));
    assert!(save_as(&free).starts_with(" kept "));
    assert_eq!(scratch.names(), ["kept", "pipe", "taken"]);
    assert!(std::fs::read(&free).unwrap() == DEMO && std::fs::read(&taken).unwrap() == b"mine");
    type_in(&mut app, "ryq");
    assert_eq!(app.take_effects(), [Effect::Copy(format!("tracedive {}", free.display())), Effect::Quit]);
}

#[test]
fn a_large_export_starts_only_if_the_next_key_confirms_it() {
    let launch = Launch { large_export_bytes: Some(1), ..Launch::default() };
    let mut app = replay_keys(launch, Size { width: 120, height: 24 }, &[]).unwrap();
    for keys in ["g1s..1001ms<Enter>x", "<Esc>x"] {
        let screen = press(&mut app, keys);
        assert!(
            screen.contains("1.00 ms would take about") && screen.contains("B: x again exports it"),
            "{screen}"
        );
    }
    let screen = press(&mut app, "x");
    let written =
        screen.split_once("wrote the visible 1.00 ms to ").and_then(|(_, rest)| rest.split_once(','));
    std::fs::remove_file(written.expect(&screen).0).unwrap();
}

#[test]
fn going_to_a_deep_call_opens_its_lane_until_it_is_folded() {
    let names: Vec<String> = (0..40).map(|depth| format!("call-{depth}")).collect();
    let nested: Vec<_> = names.iter().zip(0..).map(|(name, at)| (&**name, at, 1000 - 2 * at)).collect();
    let scratch = Scratch::new();
    let mut app = open(Some(&scratch.write("deep.json", &crate::top::calls(&nested))), SMALL, "");
    assert!(press(&mut app, "").contains(" rows "));
    for (keys, row) in
        [("/call-30<Enter>", "call-30"), ("<Space><Space>", " rows "), ("3/call-25<Enter><Enter>", "call-25")]
    {
        let screen = press(&mut app, keys);
        assert!(screen.lines().any(|line| line.starts_with('›') && line.contains(row)), "{screen}");
    }
}

#[test]
fn a_mark_measures_and_a_typed_range_is_copied_as_typed() {
    let mut app = open(None, SMALL, "g1s<Enter>mg1.25s<Enter>m");
    assert!(press(&mut app, "").contains("marked 250 ms"));
    press(&mut app, "<Esc>g1.5s..1.9s<Enter>/g13<Enter>y");
    assert_eq!(
        app.take_effects(),
        [Effect::Copy("tracedive --demo --from 1.5s --to 1.9s --select g13".into())]
    );
    assert!(press(&mut app, "g9s<Enter>").contains("lies outside the trace"));
}

#[test]
fn lanes_are_filtered_folded_and_pinned() {
    let mut app = open(None, SMALL, "<Esc>Frebuild<Enter>");
    let filtered = press(&mut app, "");
    assert!(filtered.contains("›g2173") && !filtered.contains("Processors"), "{filtered}");
    let pinned = press(&mut app, "p<Esc><End>");
    assert!(pinned.lines().nth(3).unwrap().contains("g2173") && pinned.contains("OS threads"), "{pinned}");
    let folded = press(&mut app, "<Home>z");
    assert!(folded.contains("▸ Processors") && !folded.contains("P0  "), "{folded}");
}

#[test]
fn a_file_that_has_grown_is_read_again_at_the_same_place() {
    let scratch = Scratch::new();
    let path = scratch.write("live.trace", &DEMO[..DEMO.len() / 2]);
    let mut app = open(Some(&path), SMALL, "g500ms..600ms<Enter>J<Space>/g13<Enter>");
    let before = press(&mut app, "");
    let mut file = std::fs::OpenOptions::new().append(true).open(&path).unwrap();
    std::io::Write::write_all(&mut file, &DEMO[DEMO.len() / 2..]).unwrap();
    assert!(press(&mut app, "<C-l>").contains("has grown"));
    let after = press(&mut app, "r");
    assert!(after.contains("3.00 s") && !before.contains("3.00 s"), "{after}");
    assert_eq!(selection(&after), selection(&before));
    assert!(press(&mut app, "<Home>").contains("▸ Processors"));
    assert!(press(&mut app, "3r").contains("visible: 100 ms from 0.5"));
    std::fs::remove_file(&path).unwrap();
    assert!(press(&mut app, "r").contains("the file is no longer there"));
}

#[test]
fn reading_again_keeps_what_was_chosen_in_each_view() {
    let scratch = Scratch::new();
    let path = scratch.write("live.trace", &DEMO[..DEMO.len() / 4]);
    for keys in ["3llsso/main<Enter>j", "4]]/lock<Enter>jjwjc", "5l/order<Enter>"] {
        let mut app = open(Some(&path), SMALL, keys);
        let before = press(&mut app, "");
        assert_eq!(press(&mut app, "r"), before);
        // The view is not shown between these readings.
        assert_eq!(press(&mut app, &format!("2rr{}", &keys[..1])), before);
    }
}

#[test]
fn damage_is_announced_however_long_the_name_is() {
    let screen = rendered("orders-of-the-second-shift.trace", &DEMO[..100_000], &[]);
    assert!(screen.lines().next().unwrap().contains("…  2 warnings (i)"), "{screen}");
}

#[test]
fn lanes_that_could_show_nothing_are_left_out() {
    let calls = "# tracer: function_graph\n 5.000011 |   0)   sh-7    |   0.250 us    |    lock();\n";
    assert!(!rendered("graph.txt", calls.as_bytes(), &[]).contains("CPU0"));
    let pauses = rendered("app.trace", &crate::findings::recording("gateway-pauses"), &["--keys=!"]);
    assert!(pauses.contains("›pauses") && !pauses.contains("  runtime  "), "{pauses}");
}

#[test]
fn a_key_is_hinted_at_only_where_it_works() {
    let mut app = open(None, SMALL, "!");
    assert!(press(&mut app, "").contains("u follows"));
    assert!(!press(&mut app, "<Enter>").contains("u follows"));
}

#[test]
fn wrong_arguments_and_files_are_errors() {
    let scratch = Scratch::new();
    scratch.run(&["render", "--demo", "--keys=<Dwon>"]).failed_with(2, "no key is called <Dwon>");
    scratch.run(&["render", "--demo", "--from=9s"]).failed_with(2, "outside the trace");
    scratch.run(&["render", "--demo", "--select=nobody"]).failed_with(2, "`nobody`");
    scratch.run(&["render", "missing.trace"]).failed_with(1, "missing.trace: no such file");
    scratch.run(&["--select=g6", "summary", "a.trace"]).failed_with(2, "put the command first");
}

#[test]
fn without_a_terminal_the_summary_is_printed() {
    let scratch = Scratch::new();
    scratch.write("demo.trace", DEMO);
    assert_eq!(scratch.run(&["--demo"]).text(), scratch.run(&["summary", "demo.trace"]).text());
}

#[derive(Clone, Debug)]
pub enum Step {
    Keys(String),
    Resize(Size),
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    // Export would write files into the working folder, and the test itself picks the view.
    let is_allowed = |action| {
        use Action::*;
        !matches!(action, Quit | Export | ShowView(_) | NextView | PreviousView)
    };
    let bindings =
        SECTIONS.iter().flat_map(|section| section.bindings).filter(|(action, ..)| is_allowed(*action));
    let bound: Vec<String> = bindings.map(|(_, keys, _)| first_key(keys).into()).collect();
    let typed = [
        "/e<Enter>",
        "/>1us<Enter>",
        "g100%<Enter>",
        "g0..3ns<Enter>",
        "F1<Enter>",
        "&>1us<Enter>",
        "b<Enter>",
        "jjjjjj",
        "wwwwwwww",
        "lll",
    ];
    let length = || prop_oneof![1..12usize, 1..130usize];
    let step = prop_oneof![
        8 => prop::sample::select(bound).prop_map(Step::Keys),
        3 => prop::sample::select(typed.to_vec()).prop_map(|keys| Step::Keys(keys.into())),
        1 => (length(), length()).prop_map(|(width, height)| Step::Resize(Size { width, height: height / 3 + 1 })),
    ];
    prop::collection::vec(step, 20)
}

fn first_key(keys: &str) -> &str {
    &keys[..=if keys.starts_with('<') { keys.find('>').unwrap() } else { 0 }]
}

/// A trace of each format and layout, and one of a single event.
pub fn samples() -> Vec<Vec<u8>> {
    vec![
        DEMO[..100_000].into(),
        go::old_sample(),
        art::sample(),
        ftrace::sample(),
        ftrace::text_sample(),
        crate::perf::sample(),
        crate::perfetto::sample(),
        sysprof::sample(),
        trace_event::sample(),
        CALLS.into(),
        br#"[{"ph":"i","pid":1,"tid":1,"ts":5,"name":"alone"}]"#.into(),
    ]
}

/// The keys that open each view and overlay.
const VIEWS: [&str; 7] = ["1", "2", "3", "4", "5", "5W", "1.<Enter>"];

proptest! {
    #![proptest_config(seeded(1))]

    #[test]
    fn random_keys_in_any_view_at_any_size_keep_the_screen_whole(
        scripts in prop::collection::vec(steps(), samples().len() * VIEWS.len()),
    ) {
        let scratch = Scratch::new();
        for (bytes, scripts) in samples().iter().zip(scripts.chunks(VIEWS.len())) {
            let (mut app, mut size) = (open(Some(&scratch.write("sample", bytes)), SMALL, ""), SMALL);
            for (view, steps) in VIEWS.iter().zip(scripts) {
                for step in [&Step::Keys(format!("<Esc><Esc>{view}"))].into_iter().chain(steps) {
                    match step {
                        Step::Keys(keys) => type_in(&mut app, keys),
                        Step::Resize(new) => {
                            size = *new;
                            app.resize(size);
                            app.run_until_idle().unwrap();
                        }
                    }
                    let screen = screen::as_text(&app.render(), Look { ascii: true, ..PLAIN });
                    prop_assert_eq!(screen.lines().count(), size.height);
                    let is_whole = |line: &str| line.len() <= size.width && line.bytes().all(|byte| (b' '..=b'~').contains(&byte));
                    prop_assert!(screen.lines().all(is_whole), "{}", screen);
                }
            }
        }
    }
}
