"""Keeps the violations of a check that runs as a child process, in case a limit ends it."""

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Self

from crv.checking.session import BATCH, ended_early
from crv.cli.conclusion import conclude, warning_lines
from crv.files.json_text import load_json
from crv.files.report import JSON_LINES, ReportedViolation, report_document
from crv.files.spool import Spool
from crv.model import CrvError, Report, Verdict
from crv.report.violations.text import Listing, Tally
from crv.report.violations.writing import write_report
from crv.trace import shown_path
from crv.trace.blocks import file_size


class Salvage:
    """Has the check write each violation to a file at once, and reports them if it is killed.

    That is needed only with `--all`. A run that is recorded for scoring is left as it is.
    """

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._folder = tempfile.TemporaryDirectory(prefix="crv-")
        self._path = os.path.join(self._folder.name, f"violations{JSON_LINES}")
        self.arguments = [f"--report={self._path}"] if options.all and not options.results else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def conclude(self, cause: CrvError) -> int | None:
        """Conclude with the violations found so far and give the exit status, if there are any."""
        options, trace = self._options, ", ".join(map(shown_path, self._options.traces))
        spool, listing, tally = Spool[ReportedViolation](), Listing(trace), Tally()
        events, rest = 0, self._violations()
        while batch := list(islice(rest, BATCH)):
            spool.extend(batch)
            listing.add(batch)
            tally.add(Counter((one["property"], one.get("cause")) for one in batch))
            events = max(events, *(one["event"] or 0 for one in batch))
        if not spool:
            return None
        report = Report(Verdict.VIOLATED, events, warnings=(ended_early(cause),))
        lines = warning_lines(report.warnings, trace)
        # The violations of a live log have been printed as they were found.
        if not options.follow and all(file_size(path) is not None for path in options.traces):
            lines += listing.lines(events)
        lines += [listing.total(len(spool)), *tally.lines()]
        document, spools = report_document(report, None, trace), {"violations": spool}
        paths = [path for path in options.report if not path.lower().endswith(JSON_LINES)]
        try:
            return conclude(
                report.verdict, lines, paths, lambda p: write_report(p, document, spools)
            )
        finally:
            spool.close()

    def _violations(self) -> Iterator[ReportedViolation]:
        if not os.path.exists(self._path):
            return
        with open(self._path, encoding="ascii") as file:
            for line in file:
                if line.endswith("\n"):  # The last may have been cut.
                    violation = load_json(line)
                    del violation["version"]
                    yield violation
