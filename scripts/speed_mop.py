"""How fast a JavaMOP specification is checked, against the same property as a QEA."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from random import Random

from timing import Entrant, heading, race, row

ROOT = Path(__file__).resolve().parent.parent
CRV_RUN = Path(sys.executable).with_name("crv-run")
MOP, QEA = ROOT / "scripts/workloads/views.mop", ROOT / "tests/specifications/UnsafeMapIterator.qea"
MAPS = 100


def rows() -> Iterator[str]:
    """A few maps outlive ever more iterators, so an update must not visit them all."""
    random = Random(0)
    yield "event,map,view,iterator\n"
    yield from (f"values,m{number},v{number},\n" for number in range(MAPS))
    for iterator in count():
        yield f"iterate,,v{random.randrange(MAPS)},i{iterator}\n"
        yield from [f"advance,,,i{iterator}\n"] * random.randrange(16)
        yield f"update,m{random.randrange(MAPS)},,\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000, help="a tenth is timed too")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    heading("Events", ".mop s", ".mop MB", "QEA s", "QEA MB", "Time ratio")
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "views.csv")
        for events in (options.events // 10, options.events):
            with open(trace, "w") as file:
                file.writelines(islice(rows(), events + 1))
            entrants = (Entrant([CRV_RUN, s, trace], "STATUS: Satisfied\n") for s in (MOP, QEA))
            mop, qea = race(options.rounds, *entrants)
            row(f"{events:,}", *mop, *qea, mop.seconds / qea.seconds)


if __name__ == "__main__":
    main()
