"""Writes seeded traces of the kinds that cannot be recorded on every machine.

Each writer returns what a right `summary --json` of its file holds.
"""

import random
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

Expected = dict[str, Any]
Call = tuple[int, int]  # thread; method id, with 1 added for an exit

ART_METHODS = 3000
ART_THREADS = 12


def art(out: BinaryIO, size: int) -> Expected:
    """An app's method trace: threads take turns, and each method has a few usual callees."""
    chance = random.Random(1)
    callees = [[chance.randrange(ART_METHODS) for _ in range(3)] for _ in range(ART_METHODS)]

    def call(thread: int, method: int, depth: int) -> Iterator[Call]:
        yield thread, method * 4
        for callee in callees[method]:
            if chance.random() < 0.75 - depth / 24:
                yield from call(thread, callee, depth + 1)
        yield thread, method * 4 + 1

    calls: list[Call] = []
    while len(calls) * 14 < min(size, 1 << 20):
        calls += call(chance.randrange(ART_THREADS) + 1, chance.randrange(200), 0)
    return write_art(out, calls, size)


def deep_art(out: BinaryIO, size: int) -> Expected:
    """One thread that recurses 10,000 calls deep, again and again."""
    entries = [(1, depth % ART_METHODS * 4) for depth in range(10_000)]
    return write_art(out, entries + [(thread, word + 1) for thread, word in reversed(entries)], size)


def write_art(out: BinaryIO, calls: list[Call], size: int) -> Expected:
    """Repeats `calls` in the classic layout, version 3."""
    chance = random.Random(2)
    records, now = [], 0
    for thread, word in calls:
        now += chance.choice((0, 1, 1, 2, 3, 9))
        records.append((thread, word, now))
    rounds = max(1, round(size / (14 * len(records))))
    lines = [
        "*version",
        "3",
        "data-file-overflow=false",
        "clock=dual",
        f"elapsed-time-usec={now * rounds + 1}",
    ]
    lines += [f"num-method-calls={len(records) * rounds}", "vm=art", "pid=1", "*threads"]
    lines += [f"{thread}\tworker-{thread}" for thread in range(1, ART_THREADS + 1)]
    lines += ["*methods"]
    lines += [
        f"{n * 4:#x}\tcom.example.shop.Part{n // 8}\tstep{n}\t()V\tPart{n // 8}.java"
        for n in range(ART_METHODS)
    ]
    out.write("\n".join([*lines, "*end\n"]).encode() + struct.pack("<4sHHQH14x", b"SLOW", 3, 32, 1, 14))
    record = struct.Struct("<HIII")
    for shift in range(0, now * rounds, now):
        out.write(b"".join(record.pack(t, word, (at + shift) // 2, at + shift) for t, word, at in records))
    return {"format": "art", "events": len(records) * rounds}


def named_spans(out: BinaryIO, count: int) -> Expected:
    """Trace Event JSON in which no two spans have the same name."""
    for n in range(count):
        event = f'{{"ph":"X","pid":1,"tid":{n % 8},"ts":{n * 10},"dur":{1 + n % 9},"name":"GET /orders/{n}"}}'
        out.write(f"{',' if n else '['}\n{event}".encode())
    out.write(b"\n]\n")
    return {"format": "trace-event", "events": count}


def flows(out: BinaryIO, count: int) -> Expected:
    """Trace Event JSON as a browser writes it, with an arrow from every task to a later one."""
    for n in range(count):
        at = f'"cat":"toplevel","name":"RunTask","pid":1,"tid":{n % 8},"ts":{n * 10}'
        events = [
            f'"args":{{"src_file":"task.cc","src_func":"Post"}},{at},"ph":"X","dur":9,"tdur":8,"tts":{n}'
        ]
        events += [f'"args":{{}},{at},"ph":"s","id":{n + 5}', f'"args":{{}},{at},"ph":"f","bp":"e","id":{n}']
        out.write((",\n" if n else "[").encode() + ",\n".join(f"{{{event}}}" for event in events).encode())
    out.write(b"]\n")
    return {"format": "trace-event", "events": 3 * count}


def arguments(out: BinaryIO, count: int) -> Expected:
    """Trace Event JSON in which every span has a `shape`, of which there are 50, and a `path` of its own."""
    for n in range(count):
        at = f'"ph":"X","pid":1,"tid":{n % 4},"ts":{n * 10},"dur":{1 + n % 9},"name":"op {chr(97 + n % 20)}"'
        event = f'{{{at},"args":{{"path":"/usr/include/h{n}.h","shape":{n % 50}}}}}'
        out.write(f"{',' if n else '['}\n{event}".encode())
    out.write(b"\n]\n")
    return {"format": "trace-event", "events": count}


def perfetto(out: BinaryIO, size: int) -> Expected:
    """A Perfetto trace of four CPUs, on each of which 50 threads wake each other and take turns."""
    step = 0
    while out.tell() < size:
        for cpu in range(CPUS):
            events = (event for n in range(step, step + 100) for event in hand_over(cpu, n))
            bundle = message({1: cpu}) + b"".join(message({2: event}) for event in events)
            out.write(message({1: message({1: bundle})}))
        step += 100
    return {"format": "perfetto", "event_counts": {"sched_switch": step * CPUS}}


def hand_over(cpu: int, step: int) -> list[bytes]:
    """The `sched_waking` and the `sched_switch` with which one thread gives its CPU to the next."""
    old, new = (1000 + 50 * cpu + n % 50 for n in (step, step + 1))
    time, name = 10**9 + step * 50_000, b"worker"
    waking = message({1: name, 2: new, 3: 120, 5: cpu})
    switch = message({1: name, 2: old, 3: 120, 4: 1, 5: name, 6: new, 7: 120})
    return [message({1: time, 2: old, 20: waking}), message({1: time + 5000, 2: old, 4: switch})]


def message(fields: dict[int, int | bytes]) -> bytes:
    """A protocol buffer, from its fields by number."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields.items()
    )


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


PAGE = 4096
CPUS = 4
COMMON = "u16 common_type:2,u8 common_flags:1,u8 common_preempt_count:1,int common_pid:4"
WAKE = "char comm[16]:16,pid_t pid:4,int prio:4,int target_cpu:4"
SWITCH = (
    "char prev_comm[16]:16,pid_t prev_pid:4,int prev_prio:4,long prev_state:8,"
    "char next_comm[16]:16,pid_t next_pid:4,int next_prio:4"
)
# name: system, fields as declaration:size, layout
EVENTS = {
    "sched_switch": ("sched", SWITCH, "16siiq16sii"),
    "sched_waking": ("sched", WAKE, "16siii"),
    "sched_wakeup": ("sched", WAKE, "16siii"),
    "softirq_entry": ("irq", "unsigned int vec:4", "I"),
    "softirq_exit": ("irq", "unsigned int vec:4", "I"),
    "sys_enter_read": ("syscalls", "long __syscall_nr:8,unsigned long fd:8,unsigned long count:8", "qQQ"),
    "sys_exit_read": ("syscalls", "long __syscall_nr:8,long ret:8", "qq"),
}
EVENT_IDS = {name: 300 + number for number, name in enumerate(EVENTS)}


def trace_dat(out: BinaryIO, size: int) -> Expected:
    """A version 6 trace.dat of server threads that the network wakes, and that read until they block."""
    chance = random.Random(3)
    length = min(size, 2 << 20) // CPUS
    cpus = [list(pages(cpu, length, chance)) for cpu in range(CPUS)]
    rounds = max(1, round(size / (PAGE * sum(map(len, cpus)))))
    period = max(cpu[-1][0] for cpu in cpus) + 10_000_000
    head = dat_header()
    start = at = -(-(len(head) + 16 * CPUS) // PAGE) * PAGE
    for cpu in cpus:
        head += struct.pack("<QQ", at, len(cpu) * PAGE * rounds)
        at += len(cpu) * PAGE * rounds
    out.write(head.ljust(start, b"\0"))
    for cpu in cpus:
        for shift in range(10**9, 10**9 + period * rounds, period):
            for time, data, _ in cpu:
                out.write((struct.pack("<QQ", time + shift, len(data)) + data).ljust(PAGE, b"\0"))
    return {"format": "ftrace", "events": rounds * sum(count for cpu in cpus for _, _, count in cpu)}


def pages(cpu: int, length: int, chance: random.Random) -> Iterator[tuple[int, bytes, int]]:
    """Yields about `length` bytes of one CPU's pages: the time, the records and their number."""
    now, start, data, count = 0, 0, b"", 0
    while length > 0:
        for name, pid, values in turn(cpu, chance):
            payload = struct.pack(f"<HBBi{EVENTS[name][2]}", EVENT_IDS[name], 0, 0, pid, *values)
            delta = chance.randrange(500, 20_000)
            now += delta
            if 16 + len(data) + 4 + len(payload) > PAGE:
                yield start, data, count
                start, data, count, delta, length = now, b"", 0, 0, length - PAGE
            data += struct.pack("<I", delta << 5 | len(payload) // 4) + payload
            count += 1
    yield start, data, count


def turn(cpu: int, chance: random.Random) -> Iterator[tuple[str, int, tuple[int | bytes, ...]]]:
    """One thread's turn on an idle CPU, as event, current pid and fields."""
    pid = 1000 + cpu * 16 + chance.randrange(16)
    name, idle = f"server-{pid}".encode(), f"swapper/{cpu}".encode()
    yield "softirq_entry", 0, (3,)
    yield "sched_waking", 0, (name, pid, 120, cpu)
    yield "sched_wakeup", 0, (name, pid, 120, cpu)
    yield "softirq_exit", 0, (3,)
    yield "sched_switch", 0, (idle, 0, 120, 0, name, pid, 120)
    for _ in range(chance.randrange(1, 4)):
        yield "sys_exit_read", pid, (0, chance.randrange(4096))
        yield "sys_enter_read", pid, (0, 7, 4096)
    yield "sched_switch", pid, (name, pid, 120, 1, idle, 0, 120)


def dat_header() -> bytes:
    def blob(text: str) -> bytes:
        return struct.pack("<Q", len(text)) + text.encode()

    page = field_lines(f"u64 timestamp:8,local_t commit:8,char data:{PAGE - 16}")
    head = b"\x17\x08\x44tracing6\0" + struct.pack("<BBI", 0, 8, PAGE)
    head += b"header_page\0" + blob(page) + b"header_event\0" + blob("# compressed entry header\n")
    head += struct.pack("<II", 0, len(EVENTS))
    for name, (system, fields, _) in EVENTS.items():
        names = [field.split()[-1].split(":")[0].split("[")[0] for field in fields.split(",")]
        shown = " ".join(f"{field}=%{'s' if field.endswith('comm') else 'd'}" for field in names)
        printed = ", ".join([f'"{shown}"', *(f"REC->{field}" for field in names)])
        described = f"{field_lines(COMMON)}\n{field_lines(fields, offset=8)}\nprint fmt: {printed}\n"
        head += f"{system}\0".encode() + struct.pack("<I", 1)
        head += blob(f"name: {name}\nID: {EVENT_IDS[name]}\nformat:\n{described}")
    threads = "".join(f"{pid} server-{pid}\n" for pid in range(1000, 1000 + CPUS * 16))
    return head + struct.pack("<II", 0, 0) + blob(threads) + struct.pack("<I", CPUS) + b"flyrecord\0"


def field_lines(fields: str, offset: int = 0) -> str:
    lines = ""
    for declaration, size in (field.split(":") for field in fields.split(",")):
        signed = int(not declaration.startswith(("u", "char")))
        lines += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
        offset += int(size)
    return lines
