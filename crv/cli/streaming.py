"""Runs a check that goes on after a violation, and passes each on while the trace is being read."""

import argparse
import math
from decimal import Decimal
from time import monotonic

from crv.checking.session import BATCH, Session, ended_early
from crv.cli.outcome import as_error, uncollected
from crv.cli.publishing import Publisher
from crv.cli.signals import Interruption
from crv.model import Report, TraceError
from crv.model.errors import OrderError
from crv.trace import Trace
from crv.trace.following import LiveLog

FLUSH_SECONDS = 0.05  # Each flush waits for the kernel's worker thread.
# How long violations may wait for a pause in a pipe, so that they can be explained together.
WAIT_SECONDS, PROMPT_WAIT_SECONDS = 2, 0.05


class StreamingCheck:
    """Drives a session that streams to a publisher. A signal or a limit loses no violation.

    It is the listener of a live log. While that is followed and silent, it moves the clock on.
    """

    def __init__(
        self,
        session: Session,
        trace: Trace,
        publisher: Publisher,
        options: argparse.Namespace,
        interruption: Interruption,
    ) -> None:
        self._session, self._trace, self._publisher = session, trace, publisher
        self._options, self._interruption = options, interruption
        self._is_live = options.follow or not trace.can_reread
        self._wait = PROMPT_WAIT_SECONDS if options.follow or options.report else WAIT_SECONDS
        self._flushed = monotonic()
        self._waiting_since: float | None = None
        self._rests_until = -math.inf  # Explaining takes at most half of the time.
        self._latest: int | Decimal | None = None  # The log's last time, and when that was read.
        self._latest_at = 0.0

    def run(self) -> Report:
        """Check the trace, and return a report without the violations, which are published."""
        session, options = self._session, self._options
        self._trace.on_block = self._on_block
        if self._is_live and len(self._trace.paths) == 1:
            self._trace.read_from(LiveLog(self, options.follow))
        try:
            if options.follow:
                with self._interruption.held():
                    return self._follow()
            session.read(self._trace)
            return self._finish(options.open_end)
        except (KeyboardInterrupt, MemoryError) as failure:
            session.cut_short(as_error(failure))
            return session.finish(True)

    def on_silence(self) -> None:
        if self._options.follow:
            self._run_clock()
        self._flush(wait=0)

    def is_done(self) -> bool:
        return self._session.is_over

    def is_stopping(self) -> bool:
        return bool(self._options.follow and self._interruption.is_requested)

    def _follow(self) -> Report:
        try:
            self._session.read(self._trace)
        except TraceError as error:
            # A signal may come between the lines of one record, or before a document's end.
            if isinstance(error, OrderError) or not self._interruption.is_requested:
                raise
            report = self._finish(open_end=True)
            report.warnings += (ended_early(error),)  # A stray quote may have hidden many lines.
            return report
        return self._finish(open_end=True)

    def _finish(self, open_end: bool) -> Report:
        with uncollected():
            return self._session.finish(self._options.allow_unmatched, open_end)

    def _on_block(self) -> None:
        if self._is_live or monotonic() - self._flushed > FLUSH_SECONDS:
            self._flush(self._wait)

    def _flush(self, wait: float) -> None:
        """Take the new violations. On a live log, publish those that have waited so long."""
        with self._interruption.held():
            self._session.flush()
            self._flushed = now = monotonic()
            if self._is_live and self._publisher.waiting:
                self._waiting_since = self._waiting_since or now
                is_rested = now >= self._rests_until
                if now - self._waiting_since >= wait and (
                    is_rested or self._publisher.waiting > BATCH
                ):
                    self._publisher.publish(with_witnesses=is_rested)
                    self._waiting_since = None
                    self._rests_until = max(self._rests_until, 2 * monotonic() - now)
        if self._interruption.is_requested and not self._options.follow:
            raise KeyboardInterrupt

    def _run_clock(self) -> None:
        """Move the clock to the log's last time, plus the time since, less the allowed delay."""
        self._session.flush()
        if (latest := self._trace.clock.latest_time) is None:
            return
        if latest != self._latest:
            self._latest, self._latest_at = latest, monotonic()
            return  # Advancing would end a time point that may be in the middle of being written.
        silence = Decimal(int(1000 * (monotonic() - self._latest_at))).scaleb(-3)
        now = latest + silence - (self._trace.clock.max_delay or 0)
        for event in self._trace.release(now):
            try:
                self._session.feed(event)
            except TraceError as error:
                if not error.is_skippable:
                    raise
                self._trace.skip_or_raise(error, event)
        self._session.advance(now)
