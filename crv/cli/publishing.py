"""Explains the violations of `crv-run`, and sends them to the terminal and the reports."""

import argparse
import gc
import math
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO

from crv.checking.plan_session import PlanSession
from crv.checking.session import Batch, Session
from crv.cli.conclusion import conclude, warning_lines, write_lines
from crv.cli.explaining import Explainer
from crv.cli.outcome import uncollected
from crv.cli.signals import Interruption
from crv.files.report import JSON_LINES, ReportedViolation, report_document, reported
from crv.files.spool import BATCH, Spool, from_json, to_json
from crv.model import CrvError, Report, Verdict, Violation
from crv.report.terminal import error_lines
from crv.report.violations.text import MOST_LISTED, MOST_WITNESSES, Listing, Tally, pending_lines

# These are numbers of events.
LONG_TRACE = 50_000  # Past this, the status line comes before the witness.
UNASKED = 1_000_000  # Past this, a file is read again only for somebody who will see the witness.
MOST_LIVE_WITNESSES = 100  # For one burst of violations on the terminal.


class Publisher:
    """Takes violations in batches, and keeps in memory only their counts and the first few.

    Each waits until `publish`, which finds the witnesses of many at once. With `is_live` that
    happens during the check, and otherwise only at its end.
    """

    def __init__(
        self,
        session: Session,
        options: argparse.Namespace,
        is_live: bool,
        interruption: Interruption | None,
    ) -> None:
        self._session, self._options, self.is_live = session, options, is_live
        self._interruption = interruption or Interruption()
        self._explainer = Explainer(session, options, self._interruption)
        self._listing = Listing(session.path, every_witness=options.follow)
        self._tally, self._pending_tally = Tally(), Tally()
        self._waiting = Spool(self._as_json_if_final)
        self._published = Spool[ReportedViolation](to_json)
        self._pending = Spool[ReportedViolation](to_json)
        self._resources = ExitStack()
        streamed = [path for path in options.report if path.lower().endswith(JSON_LINES)]
        self._reports = [path for path in options.report if path not in streamed]
        self._streams = {path: self._open(path) for path in streamed}
        self._failures: dict[str, CrvError] = {}  # Of the streams.
        # A file's witnesses take a second reading, for which these lines cannot wait.
        self._streams_unexplained = options.all and not is_live
        self._reports_witnesses = bool(
            self._reports or (streamed and not self._streams_unexplained)
        )

    @property
    def waiting(self) -> int:
        """Return the number of violations that have not been published."""
        return len(self._waiting)

    @property
    def unwritten(self) -> list[str]:
        """Return the reports that are written only at the end."""
        return self._reports

    def add(self, violations: Batch) -> None:
        self._tally.add(violations.causes())
        if self._streams and self._streams_unexplained:
            self._append(list(map(reported, violations)))
        is_only_counted = len(self._waiting) > MOST_LISTED and not self._explainer.has_places
        if self._reports_witnesses or self._options.follow or not is_only_counted:
            self._waiting.extend(violations)

    def add_pending(self, obligations: Batch) -> None:
        self._pending_tally.add(obligations.causes())
        if self._reports or len(self._pending) < MOST_WITNESSES:
            self._pending.extend(map(reported, obligations))

    def publish(self, with_witnesses: bool = True) -> None:
        """Explain and print the violations that are waiting."""
        write_lines(self._take_waiting(with_witnesses), sys.stderr)

    def conclude(self, report: Report, error: CrvError | None, notes: Sequence[str]) -> int:
        """Publish the rest, write the reports, print the result, and give the exit status.

        `notes` are lines to print after the warnings. The status line of a long trace comes first,
        unless a report, whose writing can fail, is wanted. A signal only cuts the witnesses short.
        """
        with self._interruption.held():
            return self._conclude(report, error, notes)

    def close(self) -> None:
        for spool in (self._waiting, self._published, self._pending):
            spool.close()
        self._resources.close()

    def _conclude(self, report: Report, error: CrvError | None, notes: Sequence[str]) -> int:
        options, session = self._options, self._session
        is_long = report.events + 20 * len(self._tally) > LONG_TRACE
        status = conclude(report.verdict, []) if is_long and not options.report else None
        # A process that nobody watches may be timed, and a second reading would count against it.
        is_free = report.events <= UNASKED or type(session) is not PlanSession
        is_due = is_free or _is_asked_why(options) or sys.stderr.isatty()
        is_violated = self._lists_violations(report)
        with uncollected():
            lines = self._take_waiting(is_due) if is_violated else []
        if lines and not is_due and options.witness == "auto":
            lines.append("  for its witness, add --witness always")
        if is_violated and len(self._tally) > 1:
            lines.append(self._listing.total(len(self._tally)))
            lines += self._tally.lines() if options.all else ()
        if self._pending_tally:
            lines += pending_lines(self._pending_tally, self._pending)
        report.warnings += tuple(self._explainer.warnings)
        lines[:0] = [*warning_lines(report.warnings, session.path), *notes]
        lines += error_lines(error) if error else ()
        if status is not None:
            write_lines(lines, sys.stderr)
            return status
        paths = [*self._reports, *self._failures]
        return conclude(report.verdict, lines, paths, lambda path: self._write(path, report, error))

    def _lists_violations(self, report: Report) -> bool:
        """Return whether the result has violations. A live log's stand, for they are announced."""
        return report.verdict is Verdict.VIOLATED or self.is_live

    def _take_waiting(self, with_witnesses: bool) -> list[str]:
        """Pass the waiting violations to the reports, and return their lines for the terminal."""
        waiting, self._waiting = self._waiting, Spool(self._as_json_if_final)
        lines: list[str] = []
        for number, batch in enumerate(waiting.batches()):
            most_witnesses = self._most_witnesses(number, with_witnesses)
            is_streamed = self._streams and not self._streams_unexplained
            if isinstance(batch, str):
                is_read = is_streamed or self._options.follow or not self._listing.is_full
                entries = from_json(batch) if is_read else []
                if self._reports:
                    self._published.extend_by_json(batch)
            else:
                explained = self._explainer.explain(self._in_order(batch), most_witnesses)
                entries = list(map(reported, explained))
                if number and most_witnesses is None:
                    gc.collect()  # A second reading leaves its whole plan and heap in cycles.
                if self._reports:
                    self._published.extend(entries)
            self._listing.add(entries)
            if is_streamed:
                self._append(entries)
            if self._options.follow:  # Each is printed, and a listing holds only so many.
                lines += self._listing.lines(self._session.events)
        waiting.close()
        return [*lines, *self._listing.lines(self._session.events)]

    def _as_json_if_final(self, batch: list[Violation], number: int) -> str | None:
        """Return a waiting batch as the reports will have it, unless explaining may add to it."""
        if self._explainer.may_add_to(number, BATCH):
            return None
        return to_json(list(map(reported, self._in_order(batch))))

    def _in_order(self, batch: list[Violation]) -> list[Violation]:
        if isinstance(self._session, PlanSession):  # A plan may report an event late.
            batch.sort(key=lambda violation: violation.event or math.inf)
        return batch

    def _most_witnesses(self, batch_number: int, are_wanted: bool) -> int | None:
        """Return how many witnesses a batch gets, or None for all."""
        if not are_wanted:
            return 0
        if self._reports_witnesses:
            return None if self._explainer.can_afford(batch_number, BATCH) else 0
        wanted = self._listing.witnesses_wanted
        return MOST_LIVE_WITNESSES * (not batch_number) if wanted is None else wanted

    def _open(self, path: str) -> IO[bytes]:
        try:
            return self._resources.enter_context(open(path, "wb", buffering=0))
        except OSError as error:
            raise CrvError(f"cannot write the report: {error.strerror}", path) from None

    def _append(self, violations: Sequence[ReportedViolation]) -> None:
        from crv.report.violations.writing import json_lines

        content = json_lines(violations).encode()
        for path, stream in list(self._streams.items()):
            try:
                rest = memoryview(content)
                while rest:
                    rest = rest[stream.write(rest) :]
            except OSError as error:  # The check goes on, for the terminal and the other reports.
                self._failures[path] = CrvError(f"cannot write the report: {error.strerror}", path)
                del self._streams[path]

    def _write(self, path: str, report: Report, error: CrvError | None) -> None:
        from crv.report.violations.writing import write_report

        if path in self._failures:
            raise self._failures[path]
        spools = {"violations": self._published} if self._lists_violations(report) else {}
        spools |= {"pending": self._pending} if self._options.open_end and not error else {}
        automata = {}
        if isinstance(self._session, PlanSession):
            automata = self._session.specification.diagrams(self._tally.properties)
        write_report(path, report_document(report, error, self._session.path, automata), spools)


def _is_asked_why(options: argparse.Namespace) -> bool:
    return bool(options.witness == "always" or options.all or options.report)
