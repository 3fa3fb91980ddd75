//! Bundles of kernel events.

use tracedive::model::{Kind, Track};

use super::wire::*;
use super::{arguments, assert_warns, read, shown, spans};

pub fn many_types() -> Vec<u8> {
    let field = holding(1, "pages").number(4, -4i64 as u64);
    let process = numbers([(1, 5), (2, 1)]).bytes(3, "/bin/server").bytes(3, "--password=secret");
    file([
        bundle(
            1,
            [
                kernel_event(0, 7, 329, numbers([(1, 63), (2, 1), (2, 2)])),
                kernel_event(1, 7, 36, numbers([(1, 9)]).bytes(2, "eth0")),
                kernel_event(2, 7, 37, numbers([(1, 9)])),
                kernel_event(3, 7, 24, numbers([(1, 3)])),
                kernel_event(4, 7, 25, numbers([(1, 3)])),
                kernel_event(5, 7, 330, numbers([(1, 63), (2, -11i64 as u64)])),
                kernel_event(6, 7, 331, numbers([(1, 1)]).bytes(2, "set_rate")),
                kernel_event(7, 7, 331, numbers([(1, 2)])),
                kernel_event(8, 7, 348, numbers([(5, b'C'.into()), (6, 60)]).bytes(4, "fps")),
                kernel_event(9, 7, 327, holding(1, "gpu_alloc").bytes(2, field)),
                kernel_event(10, 7, 600, numbers([(2, 4)])),
                kernel_event(11, 7, 236, numbers([(1, 7)]).bytes(3, "pool")),
                kernel_event(12, 0, 11, numbers([(1, 900), (2, 0)])),
            ],
        ),
        holding(2, holding(1, process).bytes(2, numbers([(1, 7), (3, 5)]))),
    ])
}

#[test]
fn each_type_has_its_meaning_and_its_fields() {
    let trace = read(&many_types());
    assert_eq!(shown(&trace, Kind::KernelCall), ["/bin/server 5/pool 7 syscall 63 0..5"]);
    assert_eq!(arguments(&trace, Kind::KernelCall), [r#"cpu=1 id=63 args=["0x1","0x2"] ret=-11"#]);
    assert_eq!(shown(&trace, Kind::Interrupt), ["/CPU1 eth0 1..2", "/CPU1 softirq NET_RX 3..4"]);
    assert_eq!(shown(&trace, Kind::Span), ["/bin/server 5/pool 7 set_rate 6..7"]);
    assert_eq!(shown(&trace, Kind::Counter), ["/fps 60 8..12+", "/CPU0 frequency 900 12..12+"]);
    let names: Vec<_> =
        spans(&trace, Kind::Instant).iter().map(|span| trace.symbols().text(span.label)).collect();
    assert_eq!(names, ["gpu_alloc", "ftrace_600", "task_rename"].map(Into::into));
    assert_eq!(arguments(&trace, Kind::Instant)[..2], ["cpu=1 pages=-4", "cpu=1 field_2=4"]);
}

#[test]
fn a_row_happens_on_the_task_of_the_last_switch() {
    let renamed = kernel_event(25, 2, 236, numbers([(1, 2)]).bytes(3, "renamed"));
    let trace = read(&file([
        bundle(0, [columns(&[[0, 1, 0], [10, 2, 2]], &[])]),
        bundle(0, [renamed, columns(&[[30, 1, 1]], &[[20, 1, 0]])]),
    ]));
    assert_eq!(shown(&trace, Kind::WaitDisk), ["task1/task1 1 uninterruptible 10..20"]);
    assert_eq!(spans(&trace, Kind::WaitDisk)[0].peer, Track::thread(2));
    assert_eq!(shown(&trace, Kind::WaitOther), ["renamed/renamed 2 sleeping 30..30+"]);
    assert_eq!(arguments(&trace, Kind::WaitOther), ["priority=110 left_as=S then=task1 1"]);
}

#[test]
fn block_requests_go_by_the_kernels_device_numbers() {
    // Major 259 and minor 0x123, as `makedev` packs them.
    let request = || numbers([(1, 0x11_0323), (2, 2048), (3, 8)]).bytes(5, "RA");
    let [issue, complete] =
        [(0, 45), (9, 125)].map(|(time, number)| kernel_event(time, 2, number, request()));
    let trace = read(&file([bundle(0, [issue, complete])]));
    assert_eq!(shown(&trace, Kind::Io), ["Block devices/disk 259,291 259,291 read 0..9"]);
    assert!(arguments(&trace, Kind::Io)[0].contains("dev=259,291 sector=2048"));
}

#[test]
fn the_kernels_release_tells_what_a_state_means() {
    let kinds = ["4.9.186-perf", "5.10.0"].map(|release| {
        let system = holding(45, holding(1, holding(3, release)));
        let trace = read(&file([
            bundle(0, [switch(0, 1, 1026, 2), switch(5, 2, 128, 0), switch(9, 0, 0, 3)]),
            system,
        ]));
        [1, 2].map(|tid| {
            crate::support::window(&trace, trace.extent(), |it| it.track.id() == tid).last().unwrap().kind
        })
    });
    assert_eq!(kinds, [[Kind::WaitIdle, Kind::Runnable], [Kind::WaitDisk, Kind::WaitIdle]]);
}

#[test]
fn a_bundle_on_another_clock_is_moved_to_the_traces() {
    let trace = read(&file([
        snapshot(&[(6, 1000), (5, 100)]),
        bundle(0, [marker(1000, 1, "I|1|boot")]),
        bundle(1, [marker(55, 1, "I|1|global"), numbers([(5, 2), (6, 50), (7, 1000)])]),
        bundle(2, [marker(107, 1, "I|1|raw"), numbers([(5, 4)])]),
    ]));
    let times: Vec<_> = spans(&trace, Kind::Instant).iter().map(|span| span.start).collect();
    assert_eq!(times, [0, 5, 7]);
}

#[test]
fn lost_events_are_a_gap_that_cuts_the_running_task() {
    let later = || bundle(0, [columns(&[[50, 2, 1], [60, 0, 1]], &[])]);
    let after_overrun = bundle(0, [numbers([(3, 1)]), columns(&[[50, 2, 1], [60, 0, 1]], &[])]);
    for (second, warnings) in [(after_overrun, &["overflowed"][..]), (later().number(42, 1), &["dropped"])] {
        let trace = read(&file([bundle(0, [columns(&[[0, 1, 0]], &[[10, 2, 0]])]).number(42, 1), second]));
        assert_eq!(shown(&trace, Kind::Gap), ["/CPU0  10..50"]);
        assert_eq!(shown(&trace, Kind::Running), ["task1/task1 1  0..10+", "task2/task2 2  50..60"]);
        assert_warns(&trace, warnings);
    }
}

#[test]
fn after_a_ring_buffer_wraps_the_time_before_a_cpus_events_is_unknown() {
    let stats = |overwritten| holding(35, holding(1, numbers([(3, overwritten)])));
    let overrun = |phase, count| holding(34, numbers([(1, phase)]).bytes(2, numbers([(3, count)])));
    let cpus = [bundle(0, [switch(0, 0, 0, 1)]), bundle(1, [switch(40, 0, 0, 2)])];
    let trace =
        read(&file([overrun(1, 5), stats(0)].into_iter().chain(cpus).chain([stats(3), overrun(2, 12)])));
    assert_eq!(shown(&trace, Kind::Gap), ["/CPU1  0..40"]);
    assert_warns(&trace, &["lost 7 events", "ring buffer wrapped"]);
}

#[test]
fn markers_and_track_events_of_one_thread_are_paired_apart() {
    let trace = read(&file([
        thread_track(9, 1, 1, "main"),
        bundle(0, [marker(5, 1, "E|1"), marker(10, 1, "B|1|marker"), marker(30, 1, "E|1")]),
        at(0, event(BEGIN, 9, "event")),
        at(40, event(END, 9, "")),
    ]));
    assert_eq!(shown(&trace, Kind::Span), ["main 1/main 1 event 0..40", "main 1/main 1 marker 10..30"]);
}
