"""What `--crv` costs a test suite. Run it in the project's folder, with its pytest command."""

import argparse
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from timing import Entrant, heading, race, row


def outcomes(report: Path) -> dict[tuple[str, str], list[str]]:
    cases = ElementTree.parse(report).iter("testcase")
    return {(c.attrib["classname"], c.attrib["name"]): [part.tag for part in c] for c in cases}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: pytest tests")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        reports = Path(folder, "plain.xml"), Path(folder, "checked.xml")
        quiet = ["sh", "-c", '"$@" > /dev/null', "sh", *(options.command or ["pytest"])]
        plain, checked = race(
            options.rounds,
            Entrant([*quiet, f"--junitxml={reports[0]}"], ""),
            Entrant([*quiet, f"--junitxml={reports[1]}", "--crv"], ""),
        )
        before, after = map(outcomes, reports)
    if differing := [test for test in before | after if before.get(test) != after.get(test)]:
        sys.exit(f"{len(differing)} tests have another outcome with --crv, such as {differing[0]}")
    heading("Tests", "Plain, s", "With --crv, s", "Slowdown")
    ratio = checked.seconds / plain.seconds
    row(f"{len(before):,}", f"{plain.seconds:.1f}", f"{checked.seconds:.1f}", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
