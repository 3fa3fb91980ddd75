"""Timing a command, and checking that a fast answer is also a right one."""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workshop import installed

Command = Sequence[str | Path]
RUNS = 5
# A command is not run again once it has taken this many seconds in all.
PATIENCE = 15


@dataclass
class Cost:
    seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mib:.0f} MiB"


def once(command: Command) -> Cost:
    # A child of this process would count our own memory in its peak, so GNU time starts it.
    with tempfile.NamedTemporaryFile("r") as report:
        began = time.perf_counter()
        timed = [installed("time"), "-f%M", "-o", report.name, *command]
        subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
        return Cost(time.perf_counter() - began, int(report.read()) / 1024)


def sustained(command: Command) -> float:
    """The mean of many runs. Like one long run, and unlike a best time, it has the host's slow moments."""
    seconds: list[float] = []
    while sum(seconds) < PATIENCE:
        seconds.append(once(command).seconds)
    return statistics.mean(seconds)


def serial_share(command: Command) -> float:
    """Of a command that has two threads: the share of its work during which one of them idles."""

    def share() -> float:
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        elapsed, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        work = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return (2 * elapsed - work) / work

    return statistics.median(share() for _ in range(RUNS))


def best(*commands: Command, before: Callable[[], None] = lambda: None) -> list[Cost]:
    """Runs the commands in turns. Each one's least time and greatest memory count."""
    runs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(RUNS):
        for command, costs in zip(commands, runs, strict=True):
            if sum(cost.seconds for cost in costs) < PATIENCE:
                before()
                costs.append(once(command))
    return [Cost(min(cost.seconds for cost in costs), max(cost.mib for cost in costs)) for costs in runs]


def mistakes(expected: dict[str, Any], found: Any, at_least: bool = False) -> Iterator[str]:
    """Counts must be exact. Times may be 1% off, because Go's reader nudges tied timestamps."""
    for key, wanted in expected.items():
        value = found.get(key) if isinstance(found, dict) else None
        if key == "at_least":
            yield from mistakes(wanted, found, at_least=True)
        elif isinstance(wanted, dict):
            yield from mistakes(wanted, value, at_least)
        elif value is None:
            yield f"{key} is missing"
        elif not (value >= wanted if at_least else is_close(key, value, wanted)):
            yield f"{key} is {value}, expected {'at least ' * at_least}{wanted}"


def is_close(key: str, value: Any, wanted: Any) -> bool:
    return bool(abs(value - wanted) <= wanted / 100 if key.endswith("_ns") else value == wanted)


def evict(path: Path) -> None:
    """Drops one file from the page cache."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def memory_cap(mib: int) -> tuple[str, Command]:
    """What is capped, and what to put before a command to cap it."""
    if Path("/run/systemd/system").exists():
        limits = ["-p", f"MemoryMax={mib}M", "-p", "MemorySwapMax=0"]
        user = ["--user"] if os.geteuid() else []
        return "memory and page cache", ["systemd-run", *user, "--quiet", "--scope", *limits]
    return "heap (not page cache)", [installed("prlimit"), f"--data={mib << 20}"]
