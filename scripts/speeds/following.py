"""What a live check costs: its delay, its idle time, and its memory for events and violations."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from speeds import CRV_RUN, VIOLATED, Bench
from timing import Entrant, heading, race, row

DEADLINE_S = 0.5
SPEC = f"""Event start(job), finish(job)
qea(Prompt) {{
  Forall(job)
  accept next(Idle) {{ start(job) -> Running }}
  skip(Running) {{ finish(job) -> Idle  after {DEADLINE_S}s -> Failure }}
}}"""
TRIALS, IDLE_S, BURST = 15, 10, 100_000


class FollowedLog:
    """A log that this process writes, and the check that follows it."""

    def __init__(self, log: Path, alerts: Path, check: psutil.Process) -> None:
        self._log, self._alerts, self.check = log, alerts, check
        self.events = self._trials = 0
        self._time = 0  # In seconds. Each burst and each trial comes well after the last.

    def grow_to(self, events: int) -> None:
        """Write jobs that finish in time, and wait until the check has caught up."""
        with open(self._log, "a") as log:
            while self.events < events:
                self._time += 100
                jobs = range(self.events, self.events + BURST, 2)
                log.writelines(f"start,{n},{self._time}\nfinish,{n},{self._time}\n" for n in jobs)
                log.flush()
                self.events += BURST
        self.delay("finish")

    def delay(self, event: str) -> float:
        """Return the seconds from writing an event of a new job until the job is reported."""
        self._time, self._trials = self._time + 100, self._trials + 1
        size = self._alerts.stat().st_size if self._alerts.exists() else 0
        with open(self._log, "a") as log:
            log.write(f"{event},trial-{self._trials},{self._time}\n")
        start = time.perf_counter()
        while not (self._alerts.exists() and self._alerts.stat().st_size > size):
            if self.check.status() == psutil.STATUS_ZOMBIE:
                raise SystemExit("the followed check has ended")
            time.sleep(0.002)
        seconds = time.perf_counter() - start
        reported = json.loads(self._alerts.read_bytes()[size:])
        if reported["binding"] != {"job": f"trial-{self._trials}"}:
            raise SystemExit(f"the followed check reported {reported}")
        time.sleep(0.3 + self._trials % 7 / 100)  # So that trials fall anywhere between two polls.
        return seconds

    def idle_share(self) -> float:
        before = sum(self.check.cpu_times()[:2])
        time.sleep(IDLE_S)
        return (sum(self.check.cpu_times()[:2]) - before) / IDLE_S


@contextmanager
def _followed(folder: Path) -> Iterator[FollowedLog]:
    spec, log, alerts = (folder / name for name in ("prompt.qea", "live.csv", "alerts.jsonl"))
    spec.write_text(SPEC)
    log.write_text("event,job,time\n")
    command: list[str | Path] = [CRV_RUN, spec, log, "--follow", f"--report={alerts}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as check:
        try:
            yield FollowedLog(log, alerts, psutil.Process(check.pid))
        finally:
            check.terminate()
            log.unlink()
            alerts.unlink()


def follow(bench: Bench) -> None:
    heading("Events", "After a line, s", "After a deadline, s", "Longest, s", "Idle, %", "MB")
    with _followed(bench.folder) as log:
        for events in (bench.events // 2, bench.events * 5):
            log.grow_to(events)
            lines = [log.delay("finish") for _ in range(TRIALS)]
            deadlines = [log.delay("start") - DEADLINE_S for _ in range(TRIALS)]
            delays = statistics.median(lines), statistics.median(deadlines), max(lines + deadlines)
            megabytes = log.check.memory_info().rss / 2**20
            row(f"{log.events:,}", *delays, 100 * log.idle_share(), megabytes)


def streams(bench: Bench) -> None:
    """Every job is left running, so the check holds them all, and each is a violation."""
    jobs = bench.events // 5
    trace = bench.saved(f"running-{jobs}.csv", lambda: (f"start,{n}" for n in range(jobs)))
    spec, report = bench.folder / "finishes.qea", bench.folder / "violations.json"
    spec.write_text(SPEC.replace(f"after {DEADLINE_S}s -> Failure", ""))
    lines = report.with_suffix(".jsonl")
    ways = {
        "the first": ["--witness=never"],
        "`--all`": ["--witness=never", "--all"],
        "a JSON report": ["--witness=never", "--all", f"--report={report}"],
        "a `.jsonl` report": ["--witness=never", "--all", f"--report={lines}"],
        "a JSON report with witnesses": ["--all", f"--report={report}"],
    }
    entrants = (Entrant([CRV_RUN, spec, trace, *flags], VIOLATED) for flags in ways.values())
    costs = race(bench.rounds, *entrants)
    heading(f"Of {jobs:,} violations", "s", "Time ratio", "MB", "Memory ratio")
    for name, cost in zip(ways, costs, strict=True):
        seconds, megabytes = cost.seconds, cost.megabytes
        row(name, seconds, seconds / costs[0].seconds, megabytes, megabytes / costs[0].megabytes)
    report.unlink()
    lines.unlink()
