"""Makes the bundled ranking model again, from RVPrio's training table."""

import argparse
from pathlib import Path

import msgspec

from crv.rank.inputs import read_violations
from crv.rank.model import BUNDLED, save_model
from crv.rank.training import train

CREDIT = (
    "Trained on violations labelled by O. Legunsen, W. U. Hassan, X. Xu, G. Roşu and D. Marinov "
    "(ASE 2016), joined by N. Al Awar (ASE Journal 2019). The table is from the replication "
    "package of B. Miranda, I. Lima, O. Legunsen and M. d'Amorim, 'Prioritizing Runtime "
    "Verification Violations', ICST 2020: github.com/brenomiranda/rvprio."
)
LICENCE = "GPL-3.0, the licence of the package that holds the table"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="RVPrio's 1,170 labelled violations, as CSV")
    parser.add_argument("--output", type=Path, default=BUNDLED)
    options = parser.parse_args()
    listing = read_violations([options.table], labelled=True)
    content = train(listing.alarms, [bool(entry.is_bug) for entry in listing.entries]).content
    save_model(msgspec.structs.replace(content, credit=CREDIT, licence=LICENCE), options.output)


if __name__ == "__main__":
    main()
