"""Runs crv-run beside plain Python, and prints time and memory as ratios.

Run it with the Python of an environment that has crv, on a machine that is otherwise idle.
"""

import argparse
import csv
import gzip
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from random import Random

import workloads
from timing import Entrant, heading, race, row

ROOT = Path(__file__).resolve().parent.parent
CRV_RUN = Path(sys.executable).with_name("crv-run")
OFFLINE = [
    *("AuctionBidding", "CandidateSelection", "SQLInjection"),
    *("PinguCreation", "EndlessBashing", "TurnAround"),
]
SATISFIED, VIOLATED = "STATUS: Satisfied\n", "STATUS: Violated\n"
LOOP = "import csv, sys\nfor row in csv.reader(open(sys.argv[1], newline='')): pass"


class Benchmark:
    def __init__(self, data: Path, folder: Path, events: int, rounds: int) -> None:
        self.data = data
        self.folder = folder
        self.events = events
        self.race = partial(race, rounds)

    def start_up(self) -> None:
        heading("Benchmark", "crv ms", "`python -c pass` ms", "Time ratio", "crv MB")
        for name in OFFLINE:
            ours = Entrant(
                [CRV_RUN, name, min(ROOT.glob(f"benchmarks/{name}/accepted/*"))], SATISFIED
            )
            crv, bare = race(21, ours, Entrant([sys.executable, "-c", "pass"], ""))
            row(
                name,
                crv.seconds * 1000,
                bare.seconds * 1000,
                crv.seconds / bare.seconds,
                crv.megabytes,
            )

    def offline(self) -> None:
        heading(
            "Benchmark", "crv s", "Script s", "Times as fast", "crv MB", "Script MB", "Memory ratio"
        )
        ratios = []
        for name in OFFLINE:
            trace = self.generated(name, self.events)
            crv, script = self.race(
                Entrant([CRV_RUN, name, trace], SATISFIED), self.script(name, trace)
            )
            ratios.append(script.seconds / crv.seconds)
            memory = crv.megabytes, script.megabytes, crv.megabytes / script.megabytes
            row(name, crv.seconds, script.seconds, ratios[-1], *memory)
        row("geometric mean", "", "", statistics.geometric_mean(ratios), "", "", "")

    def shapes(self) -> None:
        heading("Specification", "crv s", "Loop s", "Time ratio", "crv MB")
        events = self.events * 4 // 10
        for generator in workloads.GENERATORS:
            name = generator.__name__
            trace = self.saved(f"{name}-{events}.csv", partial(generator, Random(0), events))
            self.against_loop(ROOT / f"scripts/workloads/{name}.qea", trace, SATISFIED)
        for name in ("access", "file"):
            with gzip.open(self.data / f"data/dejavu/{name}-1000k.csv.gz", "rt") as log:
                trace = self.saved(f"{name}.csv", partial(map, str.rstrip, log))
            self.against_loop(ROOT / f"docs/examples/{name}.qea", trace, VIOLATED)

    def formats(self) -> None:
        heading("Benchmark", "CSV MB/s", "JSON MB/s", "XML MB/s", "JSON ratio", "XML ratio")
        for name in ("AuctionBidding", "SQLInjection", "PinguCreation"):
            table = self.generated(name, self.events // 5)
            traces = [
                table,
                self.saved(f"{table.stem}.json", partial(as_json, table)),
                self.saved(f"{table.stem}.xml", partial(as_xml, table)),
            ]
            costs = self.race(*(Entrant([CRV_RUN, name, trace], SATISFIED) for trace in traces))
            rates = [t.stat().st_size / 1e6 / c.seconds for t, c in zip(traces, costs, strict=True)]
            row(name, *rates, rates[1] / rates[0], rates[2] / rates[0])

    def scaling(self) -> None:
        sizes = [self.events // 10, self.events, self.events * 10]
        heading(
            "Benchmark", *(f"{size:,} events: {unit}" for size in sizes for unit in ("s", "MB"))
        )
        for name in ("AuctionBidding", "SQLInjection", "EndlessBashing"):
            traces = [self.generated(name, size) for size in sizes]
            costs = self.race(*(Entrant([CRV_RUN, name, trace], SATISFIED) for trace in traces))
            row(name, *(figure for cost in costs for figure in cost))

    def python(self) -> None:
        heading("Benchmark", "Python back end s", "Script s", "Time ratio")
        for name in OFFLINE:
            trace = self.generated(name, self.events // 5)
            ours = Entrant([CRV_RUN, name, trace], SATISFIED, {"CRV_BACKEND": "python"})
            crv, script = self.race(ours, self.script(name, trace))
            row(name, crv.seconds, script.seconds, crv.seconds / script.seconds)

    def against_loop(self, specification: Path, trace: Path, output: str) -> None:
        ours = Entrant([CRV_RUN, specification, trace], output)
        crv, loop = self.race(ours, Entrant([sys.executable, "-c", LOOP, trace], ""))
        row(
            specification.stem, crv.seconds, loop.seconds, crv.seconds / loop.seconds, crv.megabytes
        )

    def script(self, name: str, trace: Path) -> Entrant:
        return Entrant([sys.executable, self.data / "tools/baseline.py", name, trace], SATISFIED)

    def generated(self, name: str, events: int) -> Path:
        trace = self.folder / f"{name}-{events}.csv"
        if not trace.exists():
            command = [
                sys.executable,
                str(self.data / "tools/gen_trace.py"),
                name,
                f"--events={events}",
            ]
            with open(unfinished := trace.with_suffix(".part"), "w") as file:
                subprocess.run(command, stdout=file, check=True)
            unfinished.rename(trace)
        return trace

    def saved(self, name: str, lines: Callable[[], Iterable[str]]) -> Path:
        trace = self.folder / name
        if not trace.exists():
            with open(unfinished := trace.with_suffix(".part"), "w") as file:
                file.writelines(line + "\n" for line in lines())
            unfinished.rename(trace)
        return trace


def read(table: Path) -> Iterator[tuple[str, dict[str, str]]]:
    with open(table, newline="") as file:
        for cells in csv.DictReader(file):
            yield cells.pop("event"), {field: value for field, value in cells.items() if value}


def as_json(table: Path) -> Iterator[str]:
    return (json.dumps({"name": name, "fields": fields}) for name, fields in read(table))


def as_xml(table: Path) -> Iterator[str]:
    yield "<log>"
    for name, fields in read(table):
        parts = (f"<field><name>{f}</name><value>{v}</value></field>" for f, v in fields.items())
        yield f"<event><name>{name}</name>{''.join(parts)}</event>"
    yield "</log>"


def main() -> None:
    parts = ["start_up", "offline", "shapes", "formats", "python", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=parts,
        default=parts[:-1],
        help="by default all but scaling, which writes 9 GB",
    )
    parser.add_argument("--events", type=int, default=10_000_000, help="the other lengths follow")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared",
        help="the folder with tools/baseline.py",
    )
    parser.add_argument("--folder", type=Path, help="keep the traces here for the next run")
    options = parser.parse_args()
    if not (options.data / "tools/baseline.py").exists():
        parser.error(f"there is no tools/baseline.py in {options.data}; give --data")
    subprocess.run([CRV_RUN, "--version"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        benchmark = Benchmark(options.data, folder, options.events, options.rounds)
        for part in options.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
