"""What is measured. Each case yields rows of the report."""

import json
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import viewer
from measure import Command, best, evict, memory_cap, mistakes, once, serial_share, sustained
from workshop import NEW_GO, Workshop, installed, output

SMALL, LARGE = "go1.26-100.trace", "go1.26-1024.trace"
MOST_MIB = 150
CAP_MIB = 256
# options of `top`: the most that they may cost, in summaries
FILTERS = {"--where name=*c": 1.5, "--where >5us": 1.5, "--where shape=3": 3, "--group-by shape": 3}
SERIAL_INPUTS = {
    SMALL: "Go 1.26",
    LARGE: "Go 1.26",
    "go1.21-1024.trace": "Go 1.21",
    "names.json": "a million span names",
    "flows.json": "800,000 flows",
}


class WrongAnswer(Exception):
    pass


@dataclass
class Row:
    what: str
    ours: str
    beside: str = ""
    target: str = ""
    holds: bool = True


@dataclass
class Bench:
    binary: Path
    workshop: Workshop

    def summary(self, name: str, *options: str) -> Command:
        """The command to time. Running it here checks its answer and warms the page cache."""
        command: Command = [self.binary, "summary", self.workshop.input(name), "--json"]
        answer = json.loads(output(*command))
        for mistake in mistakes(self.workshop.expected(name), answer):
            raise WrongAnswer(f"{name}: {mistake}")
        return [*command, *options]

    def sized(self, what: str, name: str) -> str:
        return f"{what}, {self.workshop.input(name).stat().st_size / 2**20:,.0f} MiB"

    def race(self, what: str, name: str, peer_name: str, peer: Command, target: float) -> Iterator[Row]:
        ours, theirs = best(self.summary(name), [*peer, self.workshop.input(name)])
        ratio = theirs.seconds / ours.seconds
        beside = f"{ratio:.1f} times as fast as {peer_name} ({theirs})"
        yield Row(self.sized(what, name), str(ours), beside, f"{target} times", ratio >= target)

    def go(self, release: str, target: int) -> Iterator[Row]:
        reader: Command = [self.workshop.gooracle(), "-read"]
        return self.race(
            f"Go {release}", f"go{release}-100.trace", f"the reader of Go {NEW_GO}", reader, target
        )

    def trace_event(self) -> Iterator[Row]:
        node = output(installed("node"), "--version")
        peer = f"Perfetto {self.workshop.perfetto_folder().name} as WebAssembly on Node {node}"
        return self.race("Trace Event JSON", "calls.json", peer, self.workshop.perfetto(), 35)

    def ftrace(self) -> Iterator[Row]:
        command = [installed("trace-cmd"), "report"]
        return self.race("trace.dat", "sched.dat", f"`trace-cmd report` {version('trace-cmd')}", command, 65)

    def art(self) -> Iterator[Row]:
        command = [installed("dmtracedump")]
        return self.race(
            "ART method trace", "methods.trace", f"`dmtracedump` {version('dmtracedump')}", command, 14
        )

    def perfetto(self) -> Iterator[Row]:
        peer = f"Perfetto {self.workshop.perfetto_folder().name} as WebAssembly"
        return self.race("Perfetto", "sched.pftrace", peer, self.workshop.perfetto(), 35)

    def perf(self) -> Iterator[Row]:
        command = [installed("perf"), "report", "--stdio", "-i"]
        return self.race("perf.data", "goload.data", "`perf report`", command, 18)

    def jfr(self) -> Iterator[Row]:
        return self.race("JFR", "orders.jfr", "`jfr summary`", [installed("jfr"), "summary"], 3)

    def filters(self) -> Iterator[Row]:
        name = "arguments.json"
        for options, most in FILTERS.items():
            arguments: Command = ["top", self.workshop.input(name), "--json", *options.split()]
            yield from self.in_summaries(f"`top {options}`", name, arguments, most)

    def in_summaries(self, what: str, name: str, arguments: Command, most: float) -> Iterator[Row]:
        ours, summary = best([self.binary, *arguments], self.summary(name))
        ratio = ours.seconds / summary.seconds
        beside, target = f"{ratio:.1f} times as long as a summary", f"at most {most} times"
        yield Row(self.sized(what, name), str(ours), beside, target, ratio <= most)

    def diff(self) -> Iterator[Row]:
        path = self.workshop.input(SMALL)
        return self.in_summaries("`diff` of two Go traces", SMALL, ["diff", path, path], 5)

    def export(self) -> Iterator[Row]:
        arguments: Command = ["export", self.workshop.input(SMALL), "--format", "chrome", "-o", "-"]
        return self.in_summaries("Export of Go to Trace Event JSON", SMALL, arguments, 25)

    def floor(self) -> Iterator[Row]:
        (ours,) = best(self.summary(SMALL))
        floor = min(
            float(output(self.workshop.floor(), self.workshop.input(SMALL)).split()[1]) for _ in range(3)
        )
        beside = f"{ours.seconds / floor:.1f} times as long as only decoding every varint ({floor:.3f} s)"
        yield Row(self.sized("Go 1.26", SMALL), str(ours), beside)

    def large(self, release: str) -> Iterator[Row]:
        name = f"go{release}-1024.trace"
        large, small = best(self.summary(name), self.summary(f"go{release}-100.trace"))
        ratio, target = large.seconds / small.seconds, f"at most 12 times, {MOST_MIB} MiB"
        beside = f"{ratio:.1f} times as long as a tenth of the size"
        yield Row(
            self.sized(f"Go {release}", name),
            str(large),
            beside,
            target,
            ratio <= 12 and large.mib <= MOST_MIB,
        )

    def window(self) -> Iterator[Row]:
        duration = json.loads(output(self.binary, "info", self.workshop.input(LARGE), "--json"))[
            "duration_ns"
        ]
        whole = self.summary(LARGE)
        part, full = best(
            [*whole, "--quick", "--from", f"{duration // 3}ns", "--to", f"{duration // 3 + 10**7}ns"], whole
        )
        ratio = full.seconds / part.seconds
        yield Row(
            self.sized("10 ms of Go 1.26", LARGE), str(part), f"1/{ratio:.0f} of the whole", "1/8", ratio >= 8
        )

    def threads(self) -> Iterator[Row]:
        one, two = best(*(self.summary(SMALL, "--threads", count) for count in "12"))
        ratio = one.seconds / two.seconds
        beside = f"{ratio:.2f} times as fast as one thread"
        yield Row(self.sized("Go 1.26 on two threads", SMALL), str(two), beside, "1.7 times", ratio >= 1.7)

    def serial(self) -> Iterator[Row]:
        for name, what in SERIAL_INPUTS.items():
            share = serial_share(self.summary(name, "--threads", "2"))
            yield Row(self.sized(f"Serial share, {what}", name), f"{share:.1%}", "", "5%", share < 0.05)

    def alone(self, what: str, name: str, most_mib: int | None = None) -> Iterator[Row]:
        (cost,) = best(self.summary(name))
        target = f"{most_mib} MiB" if most_mib else ""
        yield Row(self.sized(what, name), str(cost), "", target, not most_mib or cost.mib <= most_mib)

    def cold(self, what: str, prefix: Command = ()) -> Iterator[Row]:
        path = self.workshop.input(LARGE)
        ours, read = best([*prefix, *self.summary(LARGE)], [*prefix, "cat", path], before=lambda: evict(path))
        beside = f"{ours.seconds / read.seconds:.1f} times as long as `cat` ({read.seconds:.2f} s)"
        yield Row(self.sized(what, LARGE), str(ours), beside)

    def capped(self) -> Iterator[Row]:
        capped, prefix = memory_cap(CAP_MIB)
        return self.cold(f"Go 1.26, cold, with {capped} capped at {CAP_MIB} MiB", prefix)

    def beyond(self) -> Iterator[Row]:
        """The cached rate is that of a small file of the same events, just before and just after."""
        large, small = self.workshop.input("beyond.dat"), self.workshop.input("sched.dat")
        command = self.summary(large.name)
        before = sustained(self.summary(small.name))
        ours = once(command)
        after = sustained(self.summary(small.name))
        cached = (before + after) / 2 * large.stat().st_size / small.stat().st_size
        read = once(["cat", large]).seconds
        ratio = ours.seconds / max(read, cached)
        beside = f"{ratio:.1f} times the slower of `cat` ({read:.1f} s) and the cached rate ({cached:.1f} s)"
        what = self.sized("trace.dat larger than memory", large.name)
        yield Row(what, str(ours), beside, "1.3 times", ratio <= 1.3)

    def gzip(self) -> Iterator[Row]:
        name = f"{SMALL}.gz"
        ours, unpack = best(self.summary(name), [installed("gzip"), "-dc", self.workshop.input(name)])
        beside = f"{ours.seconds / unpack.seconds:.1f} times as long as `gzip -dc` ({unpack.seconds:.2f} s)"
        yield Row(self.sized("Go 1.26 in gzip", name), str(ours), beside)

    def viewer(self) -> Iterator[Row]:
        self.summary(LARGE)
        visits = [viewer.visit(self.binary, self.workshop.input(LARGE)) for _ in range(3)]
        for what, (unit, most) in viewer.FIGURES.items():
            figure = statistics.median(visit[what] for visit in visits)
            target = "" if most is None else f"{most:,} {unit}"
            yield Row(
                f"Viewer: {what}", f"{round(figure, 1):,g} {unit}", "", target, most is None or figure <= most
            )


def version(package: str) -> str:
    """As Debian has it, since dmtracedump does not tell its own."""
    asked = subprocess.run(
        f"dpkg-query -W -f '${{Version}}' {package}", shell=True, capture_output=True, text=True
    )
    return asked.stdout or "(version unknown)"


# name: the inputs that it reads, and how it is measured
CASES: dict[str, tuple[list[str], Callable[[Bench], Iterator[Row]]]] = {
    "go126": ([SMALL], lambda bench: bench.go("1.26", 18)),
    "go121": (["go1.21-100.trace"], lambda bench: bench.go("1.21", 50)),
    "json": (["calls.json"], Bench.trace_event),
    "ftrace": (["sched.dat"], Bench.ftrace),
    "art": (["methods.trace"], Bench.art),
    "perfetto": (["sched.pftrace"], Bench.perfetto),
    "perf": (["goload.data"], Bench.perf),
    "jfr": (["orders.jfr"], Bench.jfr),
    "filters": (["arguments.json"], Bench.filters),
    "diff": ([SMALL], Bench.diff),
    "export": ([SMALL], Bench.export),
    "floor": ([SMALL], Bench.floor),
    "large126": ([SMALL, LARGE], lambda bench: bench.large("1.26")),
    "large121": (["go1.21-100.trace", "go1.21-1024.trace"], lambda bench: bench.large("1.21")),
    "window": ([LARGE], Bench.window),
    "threads": ([SMALL], Bench.threads),
    "serial": (list(SERIAL_INPUTS), Bench.serial),
    "crowd": (["crowd.trace"], lambda bench: bench.alone("200,000 goroutines", "crowd.trace", MOST_MIB)),
    "requests": (
        ["requests.trace"],
        lambda bench: bench.alone("11 million short goroutines", "requests.trace", MOST_MIB),
    ),
    "million": (["million.trace"], lambda bench: bench.alone("A million goroutines", "million.trace")),
    "procs256": (["procs256.trace"], lambda bench: bench.alone("256 processors", "procs256.trace")),
    "deep": (["deep.trace"], lambda bench: bench.alone("ART calls 10,000 deep", "deep.trace")),
    "names": (["names.json"], lambda bench: bench.alone("A million span names", "names.json", MOST_MIB)),
    "flows": (["flows.json"], lambda bench: bench.alone("JSON with 800,000 flows", "flows.json")),
    "text": (["sched.txt"], lambda bench: bench.alone("ftrace text", "sched.txt")),
    "gzip": ([f"{SMALL}.gz"], Bench.gzip),
    "cold": ([LARGE], lambda bench: bench.cold("Go 1.26, cold page cache")),
    "capped": ([LARGE], Bench.capped),
    "viewer": ([LARGE], Bench.viewer),
    "beyond": (["sched.dat", "beyond.dat"], Bench.beyond),
}
# `beyond` takes more disk than the machine has memory, so it runs only when it is named.
USUAL_CASES = [case for case in CASES if case != "beyond"]
