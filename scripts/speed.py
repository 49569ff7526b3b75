"""Runs crv-run beside a purpose-written script, and prints time and memory as ratios.

Run it with the Python of an environment that has crv, on a machine that is otherwise idle.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CRV_RUN = Path(sys.executable).with_name("crv-run")
OFFLINE = "AuctionBidding CandidateSelection SQLInjection PinguCreation EndlessBashing TurnAround"
SATISFIED = "STATUS: Satisfied\n"

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: Command, expected: str) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    if output != expected:
        sys.exit(f"{' '.join(map(str, command))} printed {output!r}, not {expected!r}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def race(rounds: int, *entrants: tuple[Command, str]) -> list[Cost]:
    """The entrants take turns, so that a slow spell of the machine falls on all of them."""
    runs = [[measure(*entrant) for entrant in entrants] for _ in range(rounds)]
    return [
        Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))
        for costs in zip(*runs, strict=True)
    ]


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def offline(options: argparse.Namespace) -> None:
    heading(
        "Benchmark", "crv s", "Script s", "Times as fast", "crv MB", "Script MB", "Memory ratio"
    )
    ratios = []
    for name in OFFLINE.split():
        trace = options.folder / f"{name}-{options.events}.csv"
        if not trace.exists():
            generate = [sys.executable, options.tools / "gen_trace.py", name]
            with open(partial := trace.with_suffix(".part"), "w") as file:
                subprocess.run([*generate, f"--events={options.events}"], stdout=file, check=True)
            partial.rename(trace)
        script = [sys.executable, options.tools / "baseline.py", name, trace]
        ours, theirs = race(
            options.rounds, ([CRV_RUN, name, trace], SATISFIED), (script, SATISFIED)
        )
        ratios.append(theirs.seconds / ours.seconds)
        times = (f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", f"{ratios[-1]:.1f}")
        memory = (f"{cost.megabytes:.0f}" for cost in (ours, theirs))
        row(name, *times, *memory, f"{ours.megabytes / theirs.megabytes:.2f}")
    row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}", "", "", "")


def start_up(options: argparse.Namespace) -> None:
    heading("Benchmark", "crv ms", "`python -c pass` ms", "Time ratio", "crv MB")
    for name in OFFLINE.split():
        trace = min((ROOT / "benchmarks" / name / "accepted").iterdir())
        nothing = [sys.executable, "-c", "pass"]
        ours, bare = race(21, ([CRV_RUN, name, trace], SATISFIED), (nothing, ""))
        times = (f"{cost.seconds * 1000:.0f}" for cost in (ours, bare))
        row(name, *times, f"{ours.seconds / bare.seconds:.1f}", f"{ours.megabytes:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--tools",
        type=Path,
        default=ROOT.parent / "shared/tools",
        help="the folder of baseline.py and gen_trace.py",
    )
    parser.add_argument("--folder", type=Path, help="keep the traces here for the next run")
    options = parser.parse_args()
    if not (options.tools / "baseline.py").exists():
        parser.error(f"there is no baseline.py in {options.tools}; give --tools")
    subprocess.run([CRV_RUN, "--version"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = options.folder or Path(scratch)
        options.folder.mkdir(parents=True, exist_ok=True)
        start_up(options)
        offline(options)


if __name__ == "__main__":
    main()
