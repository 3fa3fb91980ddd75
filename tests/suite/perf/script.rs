//! The text of `perf script`: a writer for generated events, and examples of what perf prints.

use tracedive::model::{FrameRole, Kind, TimeRange, Track, WaitReason};

use super::program::{CODE, Event, What};
use super::{metrics, stacks};
use crate::binary::Scratch;
use crate::support::{open, spans_of, try_open, window};

/// `is_long` asks for pids, CPUs on every line and nanoseconds.
pub fn write(events: &[Event], is_long: bool) -> Vec<u8> {
    let mut text = String::new();
    for event in events {
        let tid = event.tid;
        let said = match event.what {
            What::Sample { period } => format!("{period:10} cycles:P: "),
            What::WaitStack => "1 context-switches: ".into(),
            What::SchedSwitch { state, next } if is_long => format!(
                "sched:sched_switch: prev_comm=t{tid} prev_pid={tid} prev_prio=120 prev_state={state} \
                 ==> next_comm=t{next} next_pid={next} next_prio=120"
            ),
            What::SchedSwitch { state, next } => {
                format!("sched:sched_switch: t{tid}:{tid} [120] {state} ==> t{next}:{next} [120]")
            }
            What::Waking { woken } => {
                format!("sched:sched_waking: comm=t{woken} pid={woken} prio=120 target_cpu=000")
            }
            What::In => "PERF_RECORD_SWITCH IN         ".into(),
            What::Out { preempted } => {
                format!("PERF_RECORD_SWITCH OUT {}", if preempted { "preempt" } else { "" })
            }
            What::Lost(count) => format!("PERF_RECORD_LOST lost {count}"),
            _ => continue,
        };
        let ids = if is_long { format!("{}/{tid}", event.pid) } else { tid.to_string() };
        let cpu =
            if is_long || said.starts_with("sched") { format!("[{:03}]", event.cpu) } else { String::new() };
        let time = format!("{}.{:09}", event.time / 1_000_000_000, event.time % 1_000_000_000);
        text +=
            &format!("a:b 7 [x] {ids} {cpu} {}: {said}\n", &time[..time.len() - if is_long { 0 } else { 3 }]);
        if !said.starts_with("PERF_RECORD") {
            text.extend(
                event.stack.iter().map(|address| format!("\t{:16x} [unknown] ([vdso])\n", address - CODE)),
            );
            text += "\n";
        }
    }
    text.into()
}

#[test]
fn a_header_gives_the_host_and_its_clocks() {
    let text = "# ========\n# hostname : shop-7\n# clockid: monotonic (1)\n\
        # reference time: 2026-01-02 10:30:19.500000 = 1767349819.500000 (TOD) = 20.000000000 (monotonic)\n#\n\
        shop 12 21.000000: 1000 cpu-clock:  13b5 price+0x1c (/srv/shop)\n";
    let trace = open(text.as_bytes());
    let clocks = &trace.meta().clocks;
    assert_eq!(clocks.host.as_deref(), Some("shop-7"));
    assert_eq!((clocks.monotonic, clocks.wall), (Some(21_000_000_000), Some(1_767_349_820_500_000_000)));
    assert_eq!(stacks(&trace), ["price"]);
}

#[test]
fn frames_keep_their_names_lines_and_roles_and_lose_their_junk() {
    let text = "shop 12 1.000000: 5 cycles:u: \r\n\
        \tffffffffc0001000 ext4_read+0x1 ([ext4])\r\n\
        \t  13b5 mix+0x1c (inlined)\r\n  mix.h:3 (inlined)\r\n\
        \t  13b5 shop::price(int)+0x1c (/srv/shop)\r\n  price.cc:41\r\n\
        \t  99 [unknown] (/lib/libc.so.6)\r\n\
        \t  7f00 [unknown] ([unknown])\r\n\t  7f08 [unknown] ([unknown])\r\n\r\n\
        shop 12 1.000001: 5 cycles:u: \n\t 13b5 mix+0x1c (inlined)\n\t 13b5 shop::price(int)+0x1c (/srv/shop)\n";
    let trace = open(text.as_bytes());
    let frames = trace.symbols().frames(window(&trace, TimeRange::ALL, |_| true)[0].stack);
    let seen: Vec<_> = frames.iter().map(|&frame| (trace.symbols().frame_text(frame), frame.role)).collect();
    let expected = [
        ("ext4_read [ext4]", FrameRole::Runtime),
        ("mix mix.h (inlined):3", FrameRole::Own),
        ("shop::price(int) price.cc:41", FrameRole::Own),
        ("libc.so.6+0x99 libc.so.6", FrameRole::StandardLibrary),
    ];
    assert_eq!(seen, expected.map(|(text, role)| (text.to_string(), role)));
    assert_eq!(
        metrics(&trace)["perf"]["self_samples"],
        serde_json::json!({"ext4_read": 1, "shop::price(int)": 1})
    );
    assert!(trace.warnings.is_empty());
}

#[test]
fn a_stack_tells_what_a_thread_waits_for_and_whether_an_interrupt_woke_it() {
    let switch = "sched:sched_switch: prev_comm=a prev_pid=12 prev_prio=0 prev_state=S ==> next_comm=b next_pid=13 next_prio=0";
    let text = format!(
        "a 12 [000] 1.000000: {switch}\n\
         \tffffffff81000001 futex_wait+0x1 ([kernel.kallsyms])\n\t 861 __GI___lll_lock_wait+0x1 (/lib/libc.so.6)\n\n\
         b 13 [000] 1.000009: sched:sched_waking: comm=a pid=12 prio=0 target_cpu=000\n\
         \tffffffff81000002 hrtimer_interrupt+0x1 ([kernel.kallsyms])\n\n"
    );
    let trace = open(text.as_bytes());
    let [wait] = window(&trace, TimeRange::ALL, |span| span.kind.is_wait())[..] else { panic!() };
    assert_eq!((wait.kind, trace.symbols().wait_reason(wait.label)), (Kind::WaitLock, WaitReason::Mutex));
    assert_eq!((wait.end, wait.peer), (9000, Track::processor(0)));
}

#[test]
fn a_thread_that_is_not_heard_of_again_does_not_run_on() {
    let text = "a 12 1.000000: PERF_RECORD_SWITCH IN\na 12 1.000002: 1 cycles:\nb 13 1.000009: 1 cycles:\n";
    let runs = spans_of(&open(text.as_bytes()), Kind::Running);
    assert_eq!((runs[0].track, runs[0].end), (Track::thread(12), 2000));
}

#[test]
fn only_one_counter_makes_the_profile() {
    let text = "a 12 1.000000: 50 cache-misses: 10 f (/a)\na 12 1.000001: 70 cpu_core/cycles/: 20 g (/a)\n";
    let trace = open(text.as_bytes());
    assert_eq!(stacks(&trace), ["g"]);
    assert_eq!(spans_of(&trace, Kind::Instant)[0].label, "cache-misses");
}

#[test]
fn the_period_of_a_clock_is_a_time() {
    for (counter, key) in [("cpu-clock", "self_ns"), ("cycles", "self_weight")] {
        let lines = [0, 1].map(|n| format!("a 12 1.00{n}000: 250000 {counter}: 10 f (/a)\n"));
        let scratch = Scratch::with("script", lines.concat().as_bytes());
        let top = scratch.run(&["top", "script", "--by", "functions", "--json"]).json();
        assert_eq!(top["rows"][0][key], 500_000, "{top}");
    }
}

#[test]
fn bad_lines_are_counted_and_other_logs_are_not_taken() {
    let text = "a 12 1.000000: 1 cycles: 10 f (/a)\nWarning: chunks lost\na 12 1.000002: 1 cycles: 10 f (/a)\na 12 1.000003: 1 cyc";
    let trace = open(text.as_bytes());
    let said = [
        "a line could not be parsed, and was skipped (at byte 35)",
        "the last line is cut short, and was skipped (at byte 91)",
    ];
    assert_eq!(trace.warnings.sentences(), said);
    assert_eq!(stacks(&trace), ["f", "f"]);
    assert!(try_open(b"server 12 1.000000: started on port 80\n", None).is_err());
}

#[test]
fn a_real_recording_leads_to_the_line_that_held_the_lock() {
    let scratch = Scratch::with("thumbs", include_bytes!("../../data/perf-thumbs.txt.zst"));
    let summary = scratch.run(&["summary", "thumbs", "--json"]).json();
    assert_eq!(summary["findings"][0]["culprit"], "thumbs::remove_duplicates thumbs.cc:23");
    assert_eq!(summary["warnings"], serde_json::json!([]));
}
