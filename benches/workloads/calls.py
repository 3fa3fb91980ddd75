"""Records a Trace Event JSON file with VizTracer: OUT ROUNDS (22500 rounds give about 300 MB)."""

import json
import re
import sys
import threading

from viztracer import VizTracer


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def tokenize(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def score(words: list[str]) -> int:
    return sum(len(word) for word in words)


def encode(reply: dict[str, int]) -> str:
    return json.dumps(reply)


def handle(request: int) -> str:
    words = tokenize(f"the quick brown fox {request}")
    return encode({"i": request, "s": score(words), "f": fib(request % 5)})


def worker(rounds: int) -> None:
    for request in range(rounds):
        handle(request)


with VizTracer(output_file=sys.argv[1], tracer_entries=3_000_000, verbose=0, file_info=False):
    workers = [
        threading.Thread(target=worker, args=(int(sys.argv[2]),), name=f"worker-{n}") for n in range(3)
    ]
    for thread in workers:
        thread.start()
    for thread in workers:
        thread.join()
