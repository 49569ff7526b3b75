"""Defines a session: one check of one trace, by a plan or by monitors written in Python."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal

from crv.model import CrvError, Event, Report, Signature, TraceError, Verdict, Violation
from crv.model.coverage import Coverage
from crv.model.errors import OrderError
from crv.trace import Trace

BATCH = 10_000  # A session that streams makes only so many violations at a time.
Causes = Counter[tuple[str, str | None]]  # How many violations have each property and cause.


class Batch:
    """Some violations, in order. A sink must read it before it returns."""

    def __init__(self, violations: Iterable[Violation]) -> None:
        self._violations = violations

    def __iter__(self) -> Iterator[Violation]:
        self._violations = list(self._violations)
        return iter(self._violations)

    def causes(self) -> Causes:
        return Counter((one.property, one.cause or one.message) for one in self)


Sink = Callable[[Batch], None]


class Session(ABC):
    """Checks one trace. With `exhaustive`, it continues after a violation.

    Give it events with `feed`, or a whole trace with `read`, and times with `advance`. `drain`
    returns the violations as they are found, and `finish` returns the verdict.
    """

    # After a violation, an error of this kind ends the check but leaves its verdict standing.
    tolerated: type[CrvError] = CrvError
    # Whether the properties are a bundled set or a folder, of which a trace tests only some.
    is_collection = False

    def __init__(self, alphabet: Sequence[Signature], path: str | None, exhaustive: bool) -> None:
        self.alphabet = alphabet
        self.path = path  # The trace's name, for messages.
        self.exhaustive = exhaustive
        self.events = 0
        self.is_over = False  # Whether no further event could matter.
        self._violations: list[Violation] = []  # Empty if they are streamed.
        self._sinks: tuple[Sink, Sink] | None = None
        self._is_violated = self._is_strong = False
        self._drained = 0
        self._bad_input: CrvError | None = None
        self._trace: Trace | None = None
        self._trace_warnings: list[str] | None = None  # Known once the reading has ended.

    @abstractmethod
    def feed(self, event: Event) -> None:
        """Check the next event. Bad input raises a CrvError."""

    @abstractmethod
    def advance(self, time: int | Decimal) -> None:
        """Move the clock on to a time, in seconds. That ends the current time point."""

    def drain(self) -> list[Violation]:
        """Return the violations that were found since the last call."""
        new = self._found()[self._drained :]
        self._drained += len(new)
        return new

    def stream(self, on_violations: Sink, on_pending: Sink) -> None:
        """Hand violations and pending obligations over in batches, and keep none for the report."""
        self._sinks = on_violations, on_pending

    def flush(self) -> None:
        """Hand over the violations so far. The trace's reader may call this between two blocks."""
        self._found()

    def cut_short(self, cause: CrvError) -> None:
        """End the check before the trace's end. Raise the cause, unless a violation came first."""
        self._found()
        if not self._is_violated:
            raise cause
        self._bad_input = cause

    def finish(self, allow_unmatched: bool = False, open_end: bool = False) -> Report:
        """Return the report for a trace that ends here. It has every violation, drained or not.

        A trace with none of the specification's events raises a TraceError, unless that is allowed.
        With `open_end` the trace was cut, so what it still owes is pending, and no violation.
        """
        final: list[Violation] = []
        pending: list[Violation] = []
        if not allow_unmatched:
            try:
                self._require_a_match()
            except TraceError as error:
                if self._trace:
                    self._trace.advise(error)
                raise
        self._found()
        is_violated = self._is_violated
        if not (self.is_over or self._bad_input):
            on_violations, on_pending = self._sinks or (final.extend, pending.extend)

            def take(batch: Batch) -> None:
                nonlocal is_violated
                is_violated = True
                on_violations(batch)

            try:
                self._conclude(take, on_pending if open_end else None)
            except CrvError as error:
                self._stop_on_bad_input(error)
                final, pending = [], []
            except (KeyboardInterrupt, MemoryError):
                if self._sinks:  # What has been handed over stands.
                    self._is_violated = is_violated
                raise
        warnings, coverage = self.warnings(), tuple(self._coverage())
        if self._bad_input:
            warnings.insert(0, ended_early(self._bad_input))
        if self.events and not is_violated:
            warnings += self._untested(coverage)
        return Report(
            Verdict.VIOLATED if is_violated else Verdict.SATISFIED,
            self.events,
            (*self._violations, *final),
            tuple(warnings),
            self.is_over or self._is_strong,
            coverage=coverage,
            pending=tuple(pending),
        )

    def read(self, trace: Trace | Iterable[Event]) -> None:
        """Check a trace to its end, or until the check is over.

        Bad input raises a CrvError, unless a violation came before it.
        """
        try:
            if isinstance(trace, Trace):
                self.path, self._trace = trace.path, trace
                self._feed_trace(trace)
                if self.is_over:
                    trace.require_order()
                if not self.events:
                    trace.require_nothing_skipped()
            else:
                self._feed_all(trace)
        except CrvError as error:
            live = trace.live if isinstance(trace, Trace) else None
            if live and error.line and isinstance(error, TraceError):
                rotated, error.line = live.locate(error.line)
                error.path = rotated or error.path
            if self._trace and isinstance(error, TraceError):
                self._trace.advise(error)
            self._stop_on_bad_input(error)
        if isinstance(trace, Trace):
            self._trace_warnings = trace.warnings(not (self.is_over or self._bad_input))

    def warnings(self) -> list[str]:
        """Return the doubts about the trace so far."""
        own = self._warnings() if self.events else ["the trace has no events"]
        if self._trace and self._trace_warnings is None:  # A signal broke off the reading.
            self._trace_warnings = self._trace.warnings(is_complete=False)
        return [*own, *(self._trace_warnings or ())]

    @abstractmethod
    def _new_batches(self) -> Iterable[Batch]:
        """Return the violations that have not yet been handed over, in order. No batch is empty."""

    @abstractmethod
    def _conclude(self, on_violations: Sink, on_pending: Sink | None) -> None:
        """Hand over what fails if the trace ends here, in batches of which none is empty.

        What has no event goes to `on_pending`, if that is given. Raise a CrvError if the trace may
        not end here.
        """

    @abstractmethod
    def _require_a_match(self) -> None:
        """Raise a TraceError if the trace has had nothing to check."""

    @abstractmethod
    def _warnings(self) -> list[str]:
        """Return the doubts about how the trace's events were matched."""

    def _coverage(self) -> list[Coverage]:
        """Return how far the trace so far has exercised each property."""
        return []

    def _feed_trace(self, trace: Trace) -> None:
        with closing(trace.events(self.alphabet)) as events:
            self._feed_all(events)

    def _feed_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self.feed(event)
            if self.is_over:
                return

    def _found(self) -> list[Violation]:
        """Take over the new violations, and return all that this session keeps."""
        keep: Sink = self._sinks[0] if self._sinks else self._violations.extend
        for batch in self._new_batches():
            self._is_violated = True
            self._is_strong = self._is_strong or any(violation.event for violation in batch)
            keep(batch)
        return self._violations

    def _untested(self, coverage: Sequence[Coverage]) -> list[str]:
        """Return a warning for each property that holds only because nothing tried it."""
        untested = [one for one in coverage if not one["tested"]]
        if self.is_collection:
            is_idle = untested and len(untested) == len(coverage)
            return ["none of the properties was put to the test"] if is_idle else []
        return [
            ": ".join(filter(None, (f"{one['property']} was never put to the test", reason)))
            for one in untested
            for reason in [one.get("untested_because")]
        ]

    def _stop_on_bad_input(self, error: CrvError) -> None:
        # An event out of order belongs among those already checked, so a violation may be false.
        if isinstance(error, OrderError) or not isinstance(error, self.tolerated):
            raise error
        self.cut_short(error)


def ended_early(cause: CrvError) -> str:
    """Return the warning for a check that has a result, but could not go on to the end."""
    return f"there may be more violations, for the check ended early: {cause.lines()[0]}"
