"""Whole-process time and peak memory of commands that take turns, and tables of them."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Entrant(NamedTuple):
    command: Sequence[str | Path]
    output: str  # A run that prints anything else ends the benchmark.
    environment: Mapping[str, str] = {}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def warm(path: Path) -> None:
    """Otherwise whoever reads a trace first would pay for the disk, and its rival would not."""
    with open(path, "rb") as file:
        while file.read(1 << 16):
            pass


def measure(entrant: Entrant) -> Cost:
    command, expected, environment = entrant
    for path in (part for part in command if isinstance(part, Path) and part.is_file()):
        warm(path)
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout
        output = process.stdout.read().decode()
        usage = os.wait4(process.pid, 0)[2]
    if output != expected:
        sys.exit(f"{' '.join(map(str, command))} printed {output!r}, not {expected!r}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def race(rounds: int, *entrants: Entrant) -> list[Cost]:
    """They take turns, so that a slow spell of the machine falls on all. Times are medians."""
    runs = [list(map(measure, entrants)) for _ in range(rounds)]
    return [
        Cost(sorted(cost.seconds for cost in costs)[rounds // 2], max(c.megabytes for c in costs))
        for costs in zip(*runs, strict=True)
    ]


def row(*cells: str | float) -> None:
    texts = (
        c if isinstance(c, str) else f"{c:.0f}" if c >= 99.5 else f"{c:#.2g}".rstrip(".")
        for c in cells
    )
    print(f"| {' | '.join(texts)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
