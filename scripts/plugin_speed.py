"""What `--crv` costs a test suite in CPU time. Run it in its folder, with its pytest command."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

from timing import heading, row


def outcomes(report: Path) -> dict[tuple[str, str], list[str]]:
    cases = ElementTree.parse(report).iter("testcase")
    return {(c.attrib["classname"], c.attrib["name"]): [part.tag for part in c] for c in cases}


def cpu_seconds(*command: str) -> float:
    """A suite that sleeps would hide the cost from a clock."""
    before = os.times()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: pytest tests")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        reports = Path(folder, "plain.xml"), Path(folder, "checked.xml")
        command = options.command or ["pytest"]
        rounds = [
            (
                cpu_seconds(*command, f"--junitxml={reports[0]}"),
                cpu_seconds(*command, f"--junitxml={reports[1]}", "--crv"),
            )
            for _ in range(options.rounds)
        ]
        plain, checked = map(median, zip(*rounds, strict=True))
        before, after = map(outcomes, reports)
    if differing := [test for test in before | after if before.get(test) != after.get(test)]:
        sys.exit(f"{len(differing)} tests have another outcome with --crv, such as {differing[0]}")
    heading("Tests", "Plain, s", "With --crv, s", "Slowdown")
    # A machine's speed drifts, so each run is compared only with its neighbour.
    ratio = median(with_crv / without for without, with_crv in rounds)
    row(f"{len(before):,}", f"{plain:.2f}", f"{checked:.2f}", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
