"""What explaining costs beside a plain check: `crv traces`, a witness, a pipe's history, a page."""

import os
import shutil
import statistics
import subprocess
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random

import workloads
from speeds import CRV, CRV_RUN, SATISFIED, VIOLATED, WORKLOADS, Bench
from timing import Entrant, heading, race, row

SHORT_LIVED = [workloads.sessions, workloads.leases, workloads.iterators]
VIOLATIONS = 100_000
WHEN_SHOWN = """const done = arguments[0];
(function look() {
  document.querySelector("#violation h2") ? done(performance.now()) : setTimeout(look, 5);
})();"""


def slices(bench: Bench) -> None:
    heading(
        "Specification", "Check s", "`crv traces` s", "Time ratio", "Check MB", "`crv traces` MB"
    )
    events = bench.events * 4 // 10
    for generator in SHORT_LIVED:
        name = generator.__name__
        trace = bench.saved(f"{name}-{events}.csv", partial(generator, Random(0), events))
        inputs = (WORKLOADS / f"{name}.qea", trace)
        check, traces = race(
            bench.rounds,
            Entrant([CRV_RUN, *inputs], SATISFIED),
            _as_it_prints(CRV, "traces", *inputs),
        )
        ratio = traces.seconds / check.seconds
        row(name, check.seconds, traces.seconds, ratio, check.megabytes, traces.megabytes)


def witnesses(bench: Bench) -> None:
    """The violation is the last event, so the second reading is as long as it can be."""
    events = bench.events * 4 // 10
    rows = (workloads.sessions(Random(0), events), ["reply,session-1"])
    trace = bench.saved(f"late-{events}.csv", partial(chain, *rows))
    spec = WORKLOADS / "sessions.qea"
    sources: dict[str, list[str | Path]] = {
        "file": [CRV_RUN, spec, trace],
        "pipe": ["sh", "-c", 'file=$1; shift; cat "$file" | "$@"', "sh", trace, CRV_RUN, spec, "-"],
    }
    heading("Trace", "`--witness never` s", "`auto` ratio", "`always` ratio")
    for name, command in sources.items():
        entrants = ([*command, f"--witness={when}"] for when in ("never", "auto", "always"))
        never, *others = race(bench.rounds, *(Entrant(one, VIOLATED) for one in entrants))
        row(name, never.seconds, *(cost.seconds / never.seconds for cost in others))


def page(bench: Bench) -> None:
    """From the start of loading until the first witness is in the page, by the page's own clock."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        print("\nThe page is not measured: it needs chromium and chromedriver on PATH.")
        return
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium refuses root otherwise.
    for flag in ("--headless", "--disable-background-networking", *as_root):
        options.add_argument(flag)
    heading("Violations", "Check and write s", "Page MB", "Open s")
    for count in (1, VIOLATIONS):
        steps = ("open", "request", "reply", "reply")
        lines = (f"{step},s{number}" for number in range(count) for step in steps)
        trace = bench.saved(f"bad-{count}.csv", lines.__iter__)
        report = bench.folder / f"{count}.html"
        check = (CRV_RUN, WORKLOADS / "sessions.qea", trace, "--all", "--report", report)
        (written,) = race(1, Entrant(check, VIOLATED))
        times = []
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
            for _ in range(bench.rounds):
                browser.get("about:blank")
                browser.get(report.as_uri())
                times.append(browser.execute_async_script(WHEN_SHOWN) / 1000)
        row(f"{count:,}", written.seconds, report.stat().st_size / 1e6, statistics.median(times))


def _as_it_prints(*command: str | Path) -> Entrant:
    return Entrant(
        command, subprocess.run(command, capture_output=True, check=True).stdout.decode()
    )
