"""Adds witnesses to the result of `crv-run`. A plain check of a good trace never loads this."""

import argparse
from collections.abc import Sequence

from crv.checking.plan_session import PlanSession
from crv.checking.session import Session
from crv.cli.outcome import as_error, progress_bar
from crv.cli.signals import Interruption
from crv.cli.trace_options import open_trace
from crv.model import CrvError, Violation

# Each batch of violations that gets witnesses costs a reading of the trace.
MOST_EXPLAINED = 100_000  # violations
MOST_EVENTS_REREAD = 20_000_000
TOO_MANY = "there are too many violations for each to have a witness"
NOT_ALL_AFTER_SIGNAL = "not every violation has a witness, since crv was asked to stop"


def inputs(options: argparse.Namespace, benchmark: str, traces: Sequence[str]) -> list[str]:
    """Return the files that no output may replace, those in a trace's folder among them."""
    named = [benchmark, *traces, *filter(None, [options.mapping])]
    try:
        return [*named, *open_trace(options, traces, benchmark).paths] if traces else named
    except CrvError:  # It is reported when the trace is read.
        return named


class Explainer:
    """Adds places and witnesses to a check's violations, from the trace or a pipe's history."""

    def __init__(
        self, session: Session, options: argparse.Namespace, interruption: Interruption
    ) -> None:
        self._session, self._options, self._interruption = session, options, interruption
        self.warnings: dict[str, None] = {}

    @property
    def has_places(self) -> bool:
        """Return whether violations may have a place in a program."""
        from crv.explain.passes import has_places

        return not isinstance(self._session, PlanSession) or has_places(self._session.router)

    def can_afford(self, batches: int, size: int) -> bool:
        """Return whether a batch of violations gets witnesses, after so many that have."""
        if self._is_affordable(batches, size):
            return True
        if isinstance(self._session, PlanSession):
            is_stopped = self._interruption.is_requested
            self.warnings[NOT_ALL_AFTER_SIGNAL if is_stopped else TOO_MANY] = None
        return False

    def may_add_to(self, batches: int, size: int) -> bool:
        """Return whether `explain` may change a batch of violations that follows so many."""
        if isinstance(self._session, PlanSession) and self._options.witness == "never":
            return False
        return self.has_places or self._is_affordable(batches, size)

    def explain(self, violations: list[Violation], most_witnesses: int | None) -> list[Violation]:
        """Return the violations with what can be found. If that fails, the verdict still stands."""
        session, is_refused = self._session, self._options.witness == "never"
        if not isinstance(session, PlanSession):  # Monitors in Python find theirs as they go.
            for violation in violations if is_refused else ():
                violation.witness = None
            return violations
        if is_refused or (most_witnesses == 0 and (len(violations) == 1 or not self.has_places)):
            return violations
        try:
            return self._read_again(session, violations, most_witnesses)
        except (Exception, KeyboardInterrupt) as failure:
            self.warnings[f"there is no witness: {as_error(failure).lines()[0]}"] = None
            return violations

    def _is_affordable(self, batches: int, size: int) -> bool:
        if batches and self._interruption.is_requested:  # Its sender may soon kill the process.
            return False
        events = self._session.events
        return batches * size < MOST_EXPLAINED and batches * events <= MOST_EVENTS_REREAD

    def _read_again(
        self, session: PlanSession, violations: list[Violation], most: int | None
    ) -> list[Violation]:
        from crv.explain.explainer import explain
        from crv.explain.history import RememberingSession

        if isinstance(session, RememberingSession):
            return explain(session, session.history(), violations, most)
        options = self._options
        with self._interruption.heeded(), progress_bar(options.traces[0]) as progress:
            trace = open_trace(options, options.traces, options.benchmark, progress)
            return explain(session, trace, violations, most)
