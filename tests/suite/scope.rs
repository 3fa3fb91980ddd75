//! Filters, the scope and grouping in the viewer: keys in, screen out.

use serde_json::{Value, json};
use tracedive::tui::app::{App, Effect};
use tracedive::tui::canvas::Size;

use crate::binary::Scratch;
use crate::viewer::{SMALL, open, press, selection};

/// Two processes, each with a thread 7 called `stream 7`. In the first, `main` multiplies matrices.
fn job() -> Vec<u8> {
    let named = |pid, tid, what, name| json!({"ph": "M", "pid": pid, "tid": tid, "name": what, "args": {"name": name}});
    let call = |(pid, tid), name, ts, dur, args: Value| json!({"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": ts, "dur": dur, "args": args});
    let matmul = |ts, dur, rows| {
        let args = json!({"External id": ts, "Ev Idx": 1, "Fwd thread id": 2, "Input Dims": [rows, 8]});
        call((1, 1), "matmul", ts, dur, args)
    };
    let events = [
        named(1, 0, "process_name", "trainer"),
        named(2, 0, "process_name", "loader"),
        named(1, 1, "thread_name", "main"),
        named(1, 7, "thread_name", "stream 7 "),
        named(2, 7, "thread_name", "stream 7 "),
        call((1, 1), "warm-up", 0, 400, json!({})),
        matmul(10, 20, 16),
        matmul(100, 200, 512),
        call((1, 1), "step", 500, 500, json!({})),
        matmul(600, 30, 16),
        call((1, 7), "kernel", 100, 100, json!({})),
        call((1, 7), "kernel", 450, 100, json!({})),
        call((2, 7), "decode", 0, 900, json!({})),
        json!({"ph": "b", "pid": 1, "tid": 1, "ts": 0, "id": 1, "cat": "net", "name": "fetch"}),
        json!({"ph": "e", "pid": 1, "tid": 1, "ts": 50, "id": 1, "cat": "net", "name": "fetch"}),
    ];
    serde_json::to_vec(&events).unwrap()
}

/// The folder has to outlive the viewer.
fn open_on(bytes: &[u8]) -> (Scratch, App) {
    let scratch = Scratch::new();
    let app = open(Some(&scratch.write("job.json", bytes)), SMALL, "");
    (scratch, app)
}

/// The screen after these keys, which has to hold all of `wanted` and none of `unwanted`.
#[track_caller]
fn expect(app: &mut App, keys: &str, wanted: &[&str], unwanted: &[&str]) -> String {
    let screen = press(app, keys);
    assert!(wanted.iter().all(|text| screen.contains(text)), "lacks one of {wanted:?}:\n{screen}");
    assert!(!unwanted.iter().any(|text| screen.contains(text)), "has one of {unwanted:?}:\n{screen}");
    screen
}

/// The selected line of a list, with one space between its words.
#[track_caller]
fn selected(screen: &str) -> String {
    let line = screen.lines().find_map(|line| line.strip_prefix('▸')).expect(screen);
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn show_table(app: &mut App, name: &str) {
    assert!((0..30).any(|_| press(app, "3l").contains(&format!("[{name}]"))), "Top has no {name}");
}

#[test]
fn the_scope_applies_to_every_view_until_it_is_cleared() {
    let (_scratch, mut app) = open_on(&job());
    press(&mut app, "&name=matmul<Enter>");
    for view in ["1", "3", "4", "5"] {
        let screen = expect(&mut app, view, &[], &["kernel", "decode", "stream 7"]);
        let (title, body) = screen.split_once('\n').unwrap();
        assert!(title.contains("& name=matmul") && body.contains("matmul"), "{screen}");
    }
    expect(&mut app, "<Esc>", &["decode"], &["& name"]);
    for view in ["1", "3", "4"] {
        expect(&mut app, &format!("{view}&name=matmul<Enter><Esc>"), &["decode"], &["& name"]);
    }
    expect(&mut app, "1&name=nothing<Enter>", &["No span is in the scope"], &[]);
}

#[test]
fn the_scope_is_copied_exported_and_kept_over_a_reload() {
    let (scratch, mut app) = open_on(&job());
    expect(&mut app, "&name=kernel >1us<Enter>r", &["& name=kernel >1us", "stream 7"], &["main"]);
    press(&mut app, "y");
    let line =
        format!("tracedive {} --where 'name=kernel >1us' --select 7", scratch.path("job.json").display());
    assert_eq!(app.take_effects(), [Effect::Copy(line)]);

    scratch.run(&["render", "job.json", "--where=name=kernel", "--keys=x"]).text();
    let exported = scratch.names().into_iter().find(|name| name != "job.json").unwrap();
    let table = scratch.run(&["top", &exported, "--by=spans"]).text();
    assert!(table.contains("kernel") && !table.contains("matmul"), "{table}");
}

#[test]
fn one_key_narrows_to_a_group_or_to_one_of_two_namesakes() {
    let (_scratch, mut app) = open_on(&job());
    expect(&mut app, "/decode<Enter>t", &[r#"& thread="stream 7" group="loader"#], &["kernel"]);
    expect(&mut app, "t", &["already"], &[]);
    expect(
        &mut app,
        "&<C-u>name=kernel or name=decode<Enter>/decode<Enter>t",
        &["& (name=kernel or"],
        &["already"],
    );
    expect(&mut app, "3<Esc>l/trainer<Enter>t1", &["& group=\"trainer", "stream 7", "main"], &["decode 900"]);
    let mut app = open(None, SMALL, "/g2173<Enter>t3");
    expect(&mut app, "", &["& thread=g2173", "main.rebuildIndex"], &["serve"]);
}

#[test]
fn a_cause_outside_the_scope_can_still_be_reached() {
    let mut app = open(None, SMALL, "&thread=g6<Enter>/lock >100ms<Enter>u");
    let screen = expect(&mut app, "", &["& thread=g6", "Related"], &[]);
    assert!(selection(&screen).starts_with("g2173") && screen.contains("outside the scope"), "{screen}");
}

#[test]
fn the_command_line_sets_the_scope_and_the_range() {
    let scratch = Scratch::with("t", &job());
    let screen = scratch.run(&["render", "t", "--where=name=matmul", "--within=warm-up", "--keys=3"]).text();
    assert!(selected(&screen).starts_with("2 220 µs") && screen.contains("400 µs from 0"), "{screen}");
    scratch.run(&["render", "t", "--where=Input_Dims=1"]).failed_with(2, "`Input Dims`");
    scratch.run(&["render", "t", "--within=nobody"]).failed_with(2, "`nobody`");
    scratch.run(&["t", "--where=matmul"]).failed_with(2, "without a terminal");
    scratch.run(&["--where=matmul", "top", "t"]).failed_with(2, "put the command first");
}

#[test]
fn one_key_marks_the_time_of_a_span() {
    let (_scratch, mut app) = open_on(&job());
    let screen = expect(&mut app, "/step<Enter>M3/matmul<Enter>", &["marked: 500 µs"], &[]);
    assert!(selected(&screen).starts_with("1 30.0 µs"), "{screen}");
}

#[test]
fn a_mistake_is_marked_and_can_be_mended() {
    let (_scratch, mut app) = open_on(&job());
    let screen = press(&mut app, "/matmul (>100us<Enter>");
    let lines: Vec<&str> = screen.lines().rev().collect();
    assert!(lines[1].ends_with("▼ this bracket is never closed"), "{screen}");
    assert_eq!(lines[1].find('▼'), lines[0].find('('));
    assert!(selection(&press(&mut app, ")<Enter>")).contains("matmul  200 µs"));
    for prompt in ["/", "F", "&", "3/", "4/", "5/"] {
        expect(
            &mut app,
            &format!("{prompt}\"Input Dimz\"=1<Enter>"),
            &["the nearest are `Input"],
            &["& \"Input"],
        );
    }
    expect(&mut app, "&kind=spam<Enter>", &["there is no kind `spam`"], &[]);
}

#[test]
fn the_prompt_completes_fields_and_recalls_filters() {
    let (_scratch, mut app) = open_on(&job());
    expect(&mut app, "/(in", &["Tab  input  \"Input Dims\""], &[]);
    expect(&mut app, "<Tab><Tab>~512)", &["search: (\"Input Dims\"~512)"], &["Tab  "]);
    assert!(selection(&press(&mut app, "<Enter>")).contains("matmul  200 µs"));
    press(&mut app, "/kernel<Enter>g1us<Enter>");
    expect(&mut app, "&dec<Up><Up><Up>", &["scope: (\"Input Dims\"~512)"], &[]);
    expect(&mut app, "<Down>", &["scope: kernel"], &[]);
    expect(&mut app, "<Down><Down>", &["scope: dec"], &[]);
}

#[test]
fn lanes_tables_and_graphs_take_any_filter() {
    let (_scratch, mut app) = open_on(&job());
    expect(&mut app, "F>800us<Enter>", &["decode"], &["kernel", "main"]);
    let screen = press(&mut app, "3/name=matmul <lt>100us<Enter>");
    assert!(selected(&screen).starts_with("2 50.0 µs"), "{screen}");
    expect(&mut app, "<Esc>/fetch<Enter>", &["only in other tables: tasks"], &[]);
    expect(&mut app, "4/group=loader*<Enter>", &["decode"], &["step"]);
    expect(&mut app, "<Esc>", &["decode", "step"], &[]);
}

#[test]
fn a_row_is_split_by_an_argument_and_its_instances_are_listed() {
    let (_scratch, mut app) = open_on(&job());
    let before = press(&mut app, "3/matmul<Enter>");
    expect(&mut app, "b", &["Split matmul by", "▸ Input Dims", "[512,8]"], &[]);
    insta::assert_snapshot!(press(&mut app, "<Enter>j"));
    assert!(selection(&press(&mut app, "<Enter>")).contains("matmul  30.0 µs"));
    let screen = expect(&mut app, "<Backspace>e", &["2 events", "▼length"], &[]);
    assert!(selected(&screen).contains("30.0 µs"), "{screen}");
    assert!(selected(&press(&mut app, "s<Home>")).contains("20.0 µs"));
    assert_eq!(press(&mut app, "<Backspace><Esc>"), before);
}

#[test]
fn all_rows_are_grouped_anew() {
    let (_scratch, mut app) = open_on(&job());
    let menu = press(&mut app, "3/>50us<Enter>B");
    let lines = menu.lines().skip_while(|line| !line.contains("│ ▸"));
    let steps = lines.take_while(|line| !line.contains("│   group")).count();
    let screen = expect(&mut app, &format!("{}<Enter>", "j".repeat(steps)), &["by group", "loader"], &[]);
    assert!(selected(&screen).starts_with("5 1.30 ms"), "{screen}");
}

#[test]
fn the_list_of_a_row_is_as_long_as_its_count() {
    let mut app = open(None, SMALL, "");
    app.resize(Size { width: 200, height: 24 });
    for table in ["spans", "groups", "threads", "waits", "sched", "syscalls", "runs", "pauses", "gc", "tasks"]
    {
        show_table(&mut app, table);
        let screen = press(&mut app, "j");
        let figure =
            selected(&screen).split(' ').nth(usize::from(table == "groups")).unwrap().replace(',', "");
        let unfinished =
            screen.split_once(" unfinished, ").map(|(before, _)| before.rsplit(' ').next().unwrap());
        let count = figure.parse::<u64>().unwrap() + unfinished.map_or(0, |count| count.parse().unwrap());
        let list = press(&mut app, "e").replace(',', "");
        assert!(
            list.contains(&format!(" {count} event")) || list.contains(&format!(" of {count} ")),
            "{screen}{list}"
        );
    }
}

#[test]
fn functions_have_a_profile_and_gaps_lead_to_the_longest() {
    let mut app = open(None, SMALL, "");
    show_table(&mut app, "functions");
    insta::assert_snapshot!(press(&mut app, "pp"));
    expect(&mut app, "/[network]<Enter>e", &["no spans of its own"], &[]);
    let (_scratch, mut app) = open_on(&job());
    show_table(&mut app, "gaps");
    let screen = press(&mut app, "/stream<Enter>");
    assert!(selected(&screen).starts_with("1 250 µs"), "{screen}");
    assert!(selection(&press(&mut app, "<Enter>")).starts_with("stream 7  idle  250 µs"));
}

#[test]
fn a_search_starts_at_the_left_edge_until_the_cursor_is_moved() {
    let (_scratch, mut app) = open_on(&job());
    let screen = expect(&mut app, "/matmul<Enter>", &["Input Dims [16,8]"], &["went round", "7 stream 7"]);
    assert!(selection(&screen).contains("matmul  20.0 µs"), "{screen}");
    assert!(selection(&press(&mut app, "g500us<Enter>/matmul<Enter>")).contains("matmul  30.0 µs"));
}

#[test]
fn a_long_section_is_open_if_there_is_little_else() {
    let task = |(number, phase)| json!({"ph": phase, "pid": 1, "tid": 1, "ts": number + u8::from(phase == "e"), "id": number, "cat": "c", "name": format!("task-{}", char::from(b'a' + number))});
    let events: Vec<Value> = (0..20).flat_map(|number| [(number, "b"), (number, "e")]).map(task).collect();
    let (_scratch, mut app) = open_on(&serde_json::to_vec(&events).unwrap());
    expect(&mut app, "", &["task-a", "task-f"], &["▸"]);
}

#[test]
fn self_time_above_the_total_is_explained() {
    let open_call = br#"[{"ph":"X","pid":1,"tid":1,"ts":0,"dur":10,"name":"wait"},
        {"ph":"B","pid":1,"tid":1,"ts":20,"name":"wait"}, {"ph":"i","pid":1,"tid":1,"ts":90,"name":"last"}]"#;
    let (_scratch, mut app) = open_on(open_call);
    expect(&mut app, "3", &["self counts unfinished", "self includes 1 unfinished, 70.0 µs"], &[]);
}

#[test]
fn a_narrow_bar_has_the_name_of_its_thread() {
    let switch = |time, (from, from_id), (to, to_id)| {
        format!(
            " {from}-{from_id} [000] d... 1.{time:06}: sched_switch: prev_comm={from} prev_pid={from_id} prev_prio=120 \
             prev_state=S ==> next_comm={to} next_pid={to_id} next_prio=120\n"
        )
    };
    let (shell, audio) = (("sh", 11), ("audio", 31234));
    let text = [
        switch(0, audio, shell),
        switch(400, shell, audio),
        switch(540, audio, shell),
        switch(1000, shell, audio),
    ];
    let (_scratch, mut app) = open_on(format!("# tracer: nop\n{}", text.concat()).as_bytes());
    let screen = press(&mut app, "");
    let lane = screen.lines().find(|line| line.starts_with("   CPU0")).expect(&screen);
    assert!(lane.contains("audio") && !lane.contains("31234"), "{screen}");
}
