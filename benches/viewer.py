"""Runs the viewer on a 200x50 pseudo-terminal, and measures what a user on a slow link would feel."""

import codecs
import contextlib
import fcntl
import json
import os
import random
import re
import select
import statistics
import struct
import subprocess
import termios
import time
from collections.abc import Callable
from pathlib import Path

now = time.perf_counter
TOKEN = re.compile(r"\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\].*?(?:\x07|\x1b\\)|\x1b[^\[\]]|([^\x1b]+)", re.S)
# what: its unit, and the most that it should be
FIGURES: dict[str, tuple[str, int | None]] = {
    "first frame": ("ms", 50),
    "a key while indexing": ("ms", 16),
    "early lanes": ("ms", 300),
    "fully indexed": ("ms", None),
    "settled": ("% of the indexing time", 125),
    "first finding": ("% of the indexing time", 125),
    "exact view of a new millisecond": ("ms", 100),
    "95% of keys": ("ms", 16),
    "sent for a cursor move": ("bytes", 2000),
    "sent for a zoom": ("bytes", 20_000),
    "sent in an idle second": ("bytes", 0),
    "CPU in an idle second": ("ms", 0),
    "peak memory after 60 jumps": ("MiB", 150),
}


class Screen:
    """As much of a terminal as ratatui needs: cursor moves, clearing and text."""

    def __init__(self) -> None:
        self.cells: dict[tuple[int, int], str] = {}
        self.row, self.column, self.pending = 1, 1, ""
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, data: bytes) -> None:
        stream, at = self.pending + self.decoder.decode(data), 0
        while token := TOKEN.match(stream, at):
            at, (numbers, command, text) = token.end(), token.groups()
            if command == "H":
                self.row, self.column = (int(n or 1) for n in f"{numbers};".split(";")[:2])
            elif command == "J":
                self.cells.clear()
            for character in text or "":
                self.cells[self.row, self.column] = character
                self.column += 1
        self.pending = stream[at:]

    def shows(self, text: str) -> bool:
        rows = (
            "".join(self.cells.get((row, column), " ") for column in range(1, 201)) for row in range(1, 51)
        )
        return any(text in row for row in rows)


class Viewer:
    def __init__(self, command: list[Path]) -> None:
        self.terminal, self.line = os.openpty()
        fcntl.ioctl(self.line, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        environment = {**os.environ, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        environment.pop("NO_COLOR", None)
        self.screen, self.began, self.heard = Screen(), now(), now()
        self.process = subprocess.Popen(
            command,
            stdin=self.line,
            stdout=self.line,
            stderr=self.line,
            env=environment,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def read(self, wait: float) -> bytes:
        """Returns all that has come, waiting at most `wait` seconds for its start."""
        data = b""
        while select.select([self.terminal], [], [], 0 if data else wait)[0]:
            self.heard = self.heard if data else now()
            data += os.read(self.terminal, 1 << 20)
        self.screen.feed(data)
        return data

    def until(self, what: str, holds: Callable[[], bool], keys: str = "") -> float:
        """Types the keys. Returns the ms until the output came that made `holds` true."""
        began = now()
        os.write(self.terminal, keys.encode())
        while not holds():
            if now() - began > 30 or self.process.poll() is not None:
                raise TimeoutError(f"waited in vain for {what}")
            self.read(0.05)
        return max(0, self.heard - began) * 1000

    def until_shown(self, text: str, keys: str = "") -> float:
        return self.until(repr(text), lambda: self.screen.shows(text), keys)

    def has_lanes(self) -> bool:
        return self.screen.shows(" P0 ") and not self.screen.shows(" ... ")

    def has_banner(self) -> bool:
        return self.screen.shows("! goes there") or self.screen.shows("stands out")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.line)
        os.close(self.terminal)

    def drain(self, quiet: float) -> bytes:
        """Reads until nothing comes for `quiet` seconds, for two seconds at most."""
        output, began = b"", now()
        while now() - began < 2 and (more := self.read(quiet)):
            output += more
        return output

    def press(self, keys: str) -> list[tuple[float, int]]:
        """Returns ms to the first byte, and bytes, for each key that was answered."""
        answers = []
        for key in keys:
            began = now()
            os.write(self.terminal, key.encode())
            if first := self.read(0.5):
                answers.append(((self.heard - began) * 1000, len(first + self.drain(0.05))))
        if len(answers) < len(keys) / 2:
            raise TimeoutError(f"only {len(answers)} of the keys {keys!r} changed the screen")
        return answers

    def cpu_ms(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def jump(self, start: float, length: float) -> float:
        """Goes to a range given in percent. Returns the ms until it is exact."""
        self.until("the whole trace", lambda: not self.screen.shows("exact"), keys="0")
        typed = f"{start:.6f}%..{start + length:.6f}%"
        self.until_shown(typed, keys=f"g{typed}")
        return self.until_shown("exact", keys="\r")


def visit(binary: Path, trace: Path) -> dict[str, float]:
    """`trace` must be too large to be exact when all of it is in view."""
    info = subprocess.run([binary, "info", trace, "--json"], capture_output=True, check=True)
    millisecond = 100 * 10**6 / json.loads(info.stdout)["duration_ns"]
    with contextlib.closing(Viewer([binary, trace])) as viewer:
        figures = browse(viewer, trace.name, millisecond)
    with contextlib.closing(Viewer([binary, trace])) as viewer:
        return figures | {"early lanes": hurry(viewer)}


def hurry(viewer: Viewer) -> float:
    """Goes to a moment near the end once indexing has begun. Returns the ms until its lanes are drawn."""
    viewer.until_shown("indexing")
    viewer.until_shown("90.01%", keys="g90%..90.01%")
    return viewer.until(
        "the lanes", lambda: not viewer.screen.shows("90.01%") and viewer.has_lanes(), keys="\r"
    )


def browse(viewer: Viewer, name: str, millisecond: float) -> dict[str, float]:
    viewer.until_shown(name)
    figures = {"first frame": (viewer.heard - viewer.began) * 1000}
    figures["a key while indexing"] = viewer.until_shown("98765", keys="g98765")
    viewer.until("Esc to close the prompt", lambda: not viewer.screen.shows("98765"), keys="\x1b")
    viewer.until_shown("overview")
    viewer.until("the index", lambda: not viewer.screen.shows("indexing"))
    figures["fully indexed"] = (viewer.heard - viewer.began) * 1000
    awaited = {"settled": viewer.has_lanes, "first finding": viewer.has_banner}
    while awaited:
        viewer.until(" or ".join(awaited), lambda: any(holds() for holds in awaited.values()))
        for what in [what for what, holds in awaited.items() if holds()]:
            figures[what] = 100 * (viewer.heard - viewer.began) * 1000 / figures["fully indexed"]
            del awaited[what]
    figures["exact view of a new millisecond"] = viewer.jump(40, millisecond)
    viewer.drain(0.2)
    moves, pans, zooms = (
        viewer.press("llllhhhhjjjkkk"),
        viewer.press("ddddaaaa"),
        viewer.press("wwwsssssssss"),
    )
    figures["95% of keys"] = statistics.quantiles([ms for ms, _ in moves + pans + zooms], n=20)[-1]
    figures["sent for a cursor move"] = statistics.median(sent for _, sent in moves)
    figures["sent for a zoom"] = statistics.median(sent for _, sent in zooms)
    viewer.drain(1)
    cpu = viewer.cpu_ms()
    figures["sent in an idle second"] = len(viewer.drain(1))
    figures["CPU in an idle second"] = viewer.cpu_ms() - cpu
    chance = random.Random(1)
    for _ in range(60):
        viewer.jump(chance.uniform(0, 90), millisecond)
    figures["peak memory after 60 jumps"] = viewer.peak_mib()
    return figures
