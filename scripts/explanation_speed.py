"""What explaining costs beside a plain check: `crv traces`, a witness, a pipe's history, a page.

Run it with the Python of an environment that has crv, on a machine that is otherwise idle.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from random import Random

import workloads
from timing import Entrant, heading, race, row

SPECIFICATIONS = Path(__file__).resolve().parent / "workloads"
CRV, CRV_RUN = (Path(sys.executable).with_name(name) for name in ("crv", "crv-run"))
SATISFIED, VIOLATED = "STATUS: Satisfied\n", "STATUS: Violated\n"
SHORT_LIVED = [workloads.sessions, workloads.leases, workloads.iterators]
VIOLATIONS = 100_000
WHEN_SHOWN = """const done = arguments[0];
(function look() {
  document.querySelector("#violation h2") ? done(performance.now()) : setTimeout(look, 5);
})();"""


def slices(folder: Path, events: int, rounds: int) -> None:
    heading(
        "Specification", "Check s", "`crv traces` s", "Time ratio", "Check MB", "`crv traces` MB"
    )
    for generator in SHORT_LIVED:
        name = generator.__name__
        trace = _saved(folder / f"{name}-{events}.csv", generator(Random(0), events))
        inputs = (SPECIFICATIONS / f"{name}.qea", trace)
        check, traces = race(
            rounds, Entrant([CRV_RUN, *inputs], SATISFIED), _as_it_prints(CRV, "traces", *inputs)
        )
        ratio = traces.seconds / check.seconds
        row(name, check.seconds, traces.seconds, ratio, check.megabytes, traces.megabytes)


def witnesses(folder: Path, events: int, rounds: int) -> None:
    """The violation is the last event, so the second reading is as long as it can be."""
    rows = (workloads.sessions(Random(0), events), ["reply,session-1"])
    trace = _saved(folder / f"late-{events}.csv", (line for part in rows for line in part))
    spec = SPECIFICATIONS / "sessions.qea"
    sources: dict[str, list[str | Path]] = {
        "file": [CRV_RUN, spec, trace],
        "pipe": ["sh", "-c", 'file=$1; shift; cat "$file" | "$@"', "sh", trace, CRV_RUN, spec, "-"],
    }
    heading("Trace", "`--witness never` s", "`auto` ratio", "`always` ratio")
    for name, command in sources.items():
        entrants = ([*command, f"--witness={when}"] for when in ("never", "auto", "always"))
        never, *others = race(rounds, *(Entrant(one, VIOLATED) for one in entrants))
        row(name, never.seconds, *(cost.seconds / never.seconds for cost in others))


def page(folder: Path, events: int, rounds: int) -> None:
    """From the start of loading until the first witness is in the page, by the page's own clock."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        print("\nThe page is not measured: it needs chromium and chromedriver on PATH.")
        return
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in ("--headless", "--no-sandbox", "--disable-background-networking"):
        options.add_argument(flag)
    heading("Violations", "Check and write s", "Page MB", "Open s")
    for count in (1, VIOLATIONS):
        steps = ("open", "request", "reply", "reply")
        lines = (f"{step},s{number}" for number in range(count) for step in steps)
        trace, report = _saved(folder / f"bad-{count}.csv", lines), folder / f"{count}.html"
        check = (CRV_RUN, SPECIFICATIONS / "sessions.qea", trace, "--all", "--report", report)
        (written,) = race(1, Entrant(check, VIOLATED))
        times = []
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
            for _ in range(rounds):
                browser.get("about:blank")
                browser.get(report.as_uri())
                times.append(browser.execute_async_script(WHEN_SHOWN) / 1000)
        row(f"{count:,}", written.seconds, report.stat().st_size / 1e6, statistics.median(times))


def _as_it_prints(*command: str | Path) -> Entrant:
    return Entrant(
        command, subprocess.run(command, capture_output=True, check=True).stdout.decode()
    )


def _saved(trace: Path, lines: Iterable[str]) -> Path:
    if not trace.exists():
        with open(unfinished := trace.with_suffix(".part"), "w") as file:
            file.writelines(line + "\n" for line in lines)
        unfinished.rename(trace)
    return trace


PARTS = {part.__name__: part for part in (slices, witnesses, page)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--events", type=int, default=4_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the traces here for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for part in options.only:
            PARTS[part](folder, options.events, options.rounds)


if __name__ == "__main__":
    main()
