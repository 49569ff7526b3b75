"""Checking, beside plain Python."""

import csv
import gzip
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random

import workloads
from speeds import CRV_RUN, ROOT, SATISFIED, VIOLATED, WORKLOADS, Bench
from timing import Entrant, heading, race, row

OFFLINE = [
    *("AuctionBidding", "CandidateSelection", "SQLInjection"),
    *("PinguCreation", "EndlessBashing", "TurnAround"),
]
LOOP = "import csv, sys\nfor row in csv.reader(open(sys.argv[1], newline='')): pass"


def start_up(bench: Bench) -> None:
    heading("Benchmark", "crv ms", "`python -c pass` ms", "Time ratio", "crv MB")
    for name in OFFLINE:
        ours = Entrant([CRV_RUN, name, min(ROOT.glob(f"benchmarks/{name}/accepted/*"))], SATISFIED)
        crv, bare = race(21, ours, Entrant([sys.executable, "-c", "pass"], ""))
        row(
            name,
            crv.seconds * 1000,
            bare.seconds * 1000,
            crv.seconds / bare.seconds,
            crv.megabytes,
        )


def offline(bench: Bench) -> None:
    heading(
        "Benchmark", "crv s", "Script s", "Times as fast", "crv MB", "Script MB", "Memory ratio"
    )
    ratios = []
    for name in OFFLINE:
        trace = generated(bench, name, bench.events)
        crv, script = race(
            bench.rounds, Entrant([CRV_RUN, name, trace], SATISFIED), baseline(bench, name, trace)
        )
        ratios.append(script.seconds / crv.seconds)
        memory = crv.megabytes, script.megabytes, crv.megabytes / script.megabytes
        row(name, crv.seconds, script.seconds, ratios[-1], *memory)
    row("geometric mean", "", "", statistics.geometric_mean(ratios), "", "", "")


def shapes(bench: Bench) -> None:
    heading("Specification", "crv s", "Loop s", "Time ratio", "crv MB")
    events = bench.events * 4 // 10
    for generator in workloads.GENERATORS:
        name = generator.__name__
        trace = bench.saved(f"{name}-{events}.csv", partial(generator, Random(0), events))
        against_loop(bench, WORKLOADS / f"{name}.qea", trace, SATISFIED)
    for name in ("access", "file"):
        with gzip.open(bench.data / f"data/dejavu/{name}-1000k.csv.gz", "rt") as log:
            trace = bench.saved(f"{name}.csv", partial(map, str.rstrip, log))
        against_loop(bench, ROOT / f"docs/examples/{name}.qea", trace, VIOLATED)


def formats(bench: Bench) -> None:
    heading("Benchmark", "CSV MB/s", "JSON MB/s", "XML MB/s", "JSON ratio", "XML ratio")
    for name in ("AuctionBidding", "SQLInjection", "PinguCreation"):
        table = generated(bench, name, bench.events // 5)
        traces = [
            table,
            bench.saved(f"{table.stem}.json", partial(as_json, table)),
            bench.saved(f"{table.stem}.xml", partial(as_xml, table)),
        ]
        costs = race(
            bench.rounds, *(Entrant([CRV_RUN, name, trace], SATISFIED) for trace in traces)
        )
        rates = [t.stat().st_size / 1e6 / c.seconds for t, c in zip(traces, costs, strict=True)]
        row(name, *rates, rates[1] / rates[0], rates[2] / rates[0])


def scaling(bench: Bench) -> None:
    sizes = [bench.events // 10, bench.events, bench.events * 10]
    heading("Benchmark", *(f"{size:,} events: {unit}" for size in sizes for unit in ("s", "MB")))
    for name in ("AuctionBidding", "SQLInjection", "EndlessBashing"):
        traces = [generated(bench, name, size) for size in sizes]
        costs = race(
            bench.rounds, *(Entrant([CRV_RUN, name, trace], SATISFIED) for trace in traces)
        )
        row(name, *(figure for cost in costs for figure in cost))


def python(bench: Bench) -> None:
    heading("Benchmark", "Python back end s", "Script s", "Time ratio")
    for name in OFFLINE:
        trace = generated(bench, name, bench.events // 5)
        ours = Entrant([CRV_RUN, name, trace], SATISFIED, {"CRV_BACKEND": "python"})
        crv, script = race(bench.rounds, ours, baseline(bench, name, trace))
        row(name, crv.seconds, script.seconds, crv.seconds / script.seconds)


def against_loop(bench: Bench, specification: Path, trace: Path, output: str) -> None:
    ours = Entrant([CRV_RUN, specification, trace], output)
    crv, loop = race(bench.rounds, ours, Entrant([sys.executable, "-c", LOOP, trace], ""))
    row(specification.stem, crv.seconds, loop.seconds, crv.seconds / loop.seconds, crv.megabytes)


def baseline(bench: Bench, name: str, trace: Path) -> Entrant:
    return Entrant([sys.executable, bench.data / "tools/baseline.py", name, trace], SATISFIED)


def generated(bench: Bench, name: str, events: int) -> Path:
    trace = bench.folder / f"{name}-{events}.csv"
    if not trace.exists():
        command = [
            sys.executable,
            str(bench.data / "tools/gen_trace.py"),
            name,
            f"--events={events}",
        ]
        with open(unfinished := trace.with_suffix(".part"), "w") as file:
            subprocess.run(command, stdout=file, check=True)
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
