//! The Top, Flame and Events views, as `render` prints them.

use crate::binary::{DEMO, Scratch};
use crate::top::{FRAMES, calls};

fn render(bytes: &[u8], keys: &str, more: &[&str]) -> String {
    let scratch = Scratch::new();
    scratch.write("t", bytes);
    scratch.run(&[&["render", "t", "--width", "80", "--height", "24", "--keys", keys], more].concat()).text()
}

/// The screen without its title line and its status line.
fn view(bytes: &[u8], keys: &str) -> String {
    let screen = render(bytes, keys, &[]);
    screen.lines().skip(1).take(22).collect::<Vec<_>>().join("\n")
}

fn selected(bytes: &[u8], keys: &str) -> String {
    let screen = view(bytes, keys);
    screen.lines().find(|line| line.starts_with('▸')).unwrap_or_else(|| panic!("{screen}")).into()
}

#[test]
fn top_shows_a_row_s_spread_and_stack() {
    insta::assert_snapshot!(view(DEMO, "3ll/mutex<Enter>"));
}

#[test]
fn top_sorts_and_follows_the_range() {
    let frames = calls(FRAMES);
    assert!(selected(&frames, "3").ends_with("upload"));
    assert!(selected(&frames, "3S").ends_with("frame"));
    assert!(selected(&frames, "3So").ends_with("layout"));
    insta::assert_snapshot!(view(&frames, "g0..1ms<Enter>3"));
    assert_eq!(view(&frames, "g0..1ms<Enter>30"), view(&frames, "3"));
}

#[test]
fn enter_goes_to_the_worst_instance_and_backspace_returns() {
    let frames = calls(FRAMES);
    let timeline = render(&frames, "3j<Enter>", &[]);
    assert!(timeline.lines().any(|line| line.contains("draw") && line.contains("7.00 ms")), "{timeline}");
    assert_eq!(view(&frames, "3j<Enter><Backspace>"), view(&frames, "3j"));
}

#[test]
fn the_flame_graph_zooms_searches_and_lists_callers() {
    let frames = calls(FRAMES);
    insta::assert_snapshot!(view(&frames, "4/LAY<Enter>"));
    insta::assert_snapshot!(view(&frames, "4jjwc"));
    assert_eq!(view(&frames, "4jjcl<Enter>c"), view(&frames, "4jjj"));
}

#[test]
fn off_cpu_time_ends_in_its_reason() {
    let screen = view(DEMO, "4]]/[sync.Mutex<Enter>nw");
    assert!(screen.contains("[offcpu]") && screen.contains("\n▸[sync.Mutex]"), "{screen}");
}

#[test]
fn events_are_searched_and_linked_to_the_cursor() {
    let frames = calls(FRAMES);
    insta::assert_snapshot!(view(&frames, "5/draw<Enter>"));
    assert!(selected(&frames, "g2.05ms<Enter>5").contains("0.002100000"));
    assert!(selected(&frames, "5<Home>jj1g3ms<Enter>5").ends_with("upload"));
    let timeline = render(&frames, "5<Home>jj<Enter>", &[]);
    assert!(timeline.lines().any(|line| line.contains("draw") && line.contains("500 µs")), "{timeline}");
}

#[test]
fn events_and_the_timeline_take_the_same_searches() {
    assert!(view(&calls(FRAMES), "5/DRAW >1ms<Enter>").contains("  1 event "));
    let (search, sleep) = ("/main.go:114 >100ms<Enter>", "301 ms");
    assert!(selected(DEMO, &format!("5{search}")).contains(sleep));
    assert!(view(DEMO, search).contains(&format!("main.rebuildIndex  sleep  {sleep}")));
}

#[test]
fn a_long_name_keeps_its_end_in_the_event_list() {
    let name = "org.example.geometry.polygons.Polygon.split";
    assert!(selected(&calls(&[(name, 0, 1)]), "5").ends_with(" geometry.polygons.Polygon.split"));
}

#[test]
fn the_event_list_skips_and_repeats_nothing_between_pages() {
    let names: Vec<String> = (0..5000).map(|number| format!("call-{number}")).collect();
    let many = calls(&names.iter().zip(0..).map(|(name, at)| (&**name, at * 2, 1)).collect::<Vec<_>>());
    let one_page: usize = selected(&many, "5<Home><PgDn>").rsplit('-').next().unwrap().parse().unwrap();
    let far = selected(&many, &format!("5<Home>{}", "<PgDn>".repeat(200)));
    assert!(one_page * 200 > 2000 && far.ends_with(&format!("call-{}", one_page * 200)), "{far}");
    assert!(selected(&many, "5<End>").ends_with("call-4999"));
}

#[test]
fn hostile_names_stay_text_and_ascii_stays_ascii() {
    let hostile = calls(&[("\x1b[2J\u{202e}日本", 0, 10), ("inner\r", 1, 5)]);
    for keys in ["3", "4jc", "5"] {
        let screen = render(&hostile, keys, &["--ascii"]);
        assert!(
            screen.contains(r"\x1b[2J") && screen.is_ascii() && !screen.contains(['\x1b', '\r']),
            "{screen}"
        );
    }
}
