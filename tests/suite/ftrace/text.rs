//! Writes events as the kernel prints them, or as `trace-cmd report -t` does.

use std::fmt::Write;

use super::machine::{CPUS, Event, EventData, FUNCTIONS, name};

pub fn kernel(events: &[Event]) -> String {
    let mut text = String::from("# tracer: nop\n#\n#   TASK-PID     CPU#  |||||  TIMESTAMP  FUNCTION\n");
    for event in events {
        if event.lost > 0 {
            writeln!(text, "CPU:{} [LOST {} EVENTS]", event.cpu, event.lost).unwrap();
        }
        let body = match &event.data {
            &EventData::Switch { prev, state, next } => format!(
                "sched_switch: prev_comm={} prev_pid={prev} prev_prio=120 prev_state={state} ==> {}",
                name(prev),
                format_args!("next_comm={} next_pid={next} next_prio=120", name(next))
            ),
            EventData::SyscallEntry => "sys_read(fd: 3)".into(),
            EventData::SyscallExit => "sys_read -> 0x4".into(),
            EventData::Marker(text) => format!("tracing_mark_write: {text}"),
            EventData::Stack => format!("<stack trace>\n => {}", FUNCTIONS.join("\n => ")),
            data => common_body(event, data),
        };
        line(&mut text, event, if event.in_irq { "d.h1." } else { "....." }, &body);
    }
    text
}

pub fn report(events: &[Event]) -> String {
    let mut text = format!("cpus={CPUS}\n");
    for event in events {
        if event.lost > 0 {
            writeln!(text, "CPU:{} [{} EVENTS DROPPED]", event.cpu, event.lost).unwrap();
        }
        let body = match &event.data {
            &EventData::Switch { prev, state, next } => {
                format!("sched_switch:   {}:{prev} [120] {state} ==> {}:{next} [120]", name(prev), name(next))
            }
            EventData::SyscallEntry => "sys_enter_read:   fd: 0x00000003".into(),
            EventData::SyscallExit => "sys_exit_read:   0x4".into(),
            EventData::Marker(text) => format!("print:   tracing_mark_write: {text}"),
            EventData::Stack => {
                format!("kernel_stack:   <stack trace >\n=> {} (c01)", FUNCTIONS.join(" (c01)\n=> "))
            }
            data => common_body(event, data),
        };
        line(&mut text, event, "", &body);
    }
    text
}

fn common_body(event: &Event, data: &EventData) -> String {
    match data {
        &EventData::Waking(pid) => {
            format!("sched_waking: comm={} pid={pid} prio=120 target_cpu=000", name(pid))
        }
        EventData::IrqEntry => "irq_handler_entry: irq=9 name=eth0".into(),
        EventData::IrqExit => "irq_handler_exit: irq=9 ret=handled".into(),
        EventData::Frequency(state) => format!("cpu_frequency: state={state} cpu_id={}", event.cpu),
        &EventData::CallExit(function, nanos) => {
            format!(
                "funcgraph_exit: {}.{:03} us |  }} /* {} */",
                nanos / 1000,
                nanos % 1000,
                FUNCTIONS[function]
            )
        }
        &EventData::BlockRequest { is_complete, device, sector } => {
            let stage = if is_complete { "complete" } else { "issue" };
            format!("block_rq_{stage}: dev={device} sector={sector} nr_sector=8 rwbs=WS")
        }
        _ => unreachable!(),
    }
}

fn line(text: &mut String, Event { time, cpu, pid, .. }: &Event, flags: &str, body: &str) {
    let (seconds, nanos) = (time / 1_000_000_000, time % 1_000_000_000);
    writeln!(text, "{:>16}-{pid:<7} [{cpu:03}] {flags} {seconds:5}.{nanos:09}: {body}", name(*pid)).unwrap();
}
