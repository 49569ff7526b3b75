"""One trace's progress through one specification."""

from contextlib import closing

from crv.engine.faults import Cause, Fault
from crv.engine.shortcut import Shortcut
from crv.engine.specification import Specification
from crv.model import CrvError, Event, Report, TraceError, Verdict, Violation
from crv.trace import Trace
from crv.trace.matching import Match, Matcher


class Checker:
    def __init__(self, specification: Specification, path: str | None = None) -> None:
        self.specification = specification
        self.path = path
        self.matcher = Matcher(specification._alphabet)
        self.events = 0
        self.decisive: Event | None = None  # The event that made the verdict strong.
        try:
            self.machine = specification._start()
        except Fault as fault:
            raise self._explain(fault) from None

    def feed(self, event: Event) -> Match | None:
        match = self.matcher.match(event)
        self.events += 1
        if match:
            values = ["" if at is None else event.values[at] for at in match.positions]
            try:
                if self.machine.feed(match.signature, values, self.events, event.line or 0):
                    self.decisive = event
            except Fault as fault:
                raise self._explain(fault) from None
        return match

    def feed_file(self, trace: Trace) -> None:
        with closing(Shortcut(self)) as shortcut:
            try:
                try:
                    self._read(trace, shortcut)
                except TraceError as error:
                    shortcut.wait()  # The rows before bad input may hold the verdict.
                    if not self.decisive:
                        error.path = self.path
                        raise
                shortcut.wait()
            except Fault as fault:
                raise self._explain(fault) from None

    def _read(self, trace: Trace, shortcut: Shortcut) -> None:
        with closing(trace.events(self.matcher.alphabet, shortcut)) as events:
            for event in events:
                match = self.feed(event)
                if self.decisive:
                    break
                shortcut.learn(event, match)

    def report(self) -> Report:
        try:
            findings = self.machine.conclude()
        except Fault as fault:
            raise self._explain(fault) from None
        number = self.events if self.decisive else None
        violations = tuple(
            Violation(name, dict(zip(variables, found, strict=True)), number, self.decisive)
            for (name, variables), found in zip(
                self.specification._reported.items(), findings, strict=True
            )
            if found is not None
        )
        warnings = self.matcher.warnings() if self.events else ["the trace has no events"]
        verdict = Verdict.VIOLATED if violations else Verdict.SATISFIED
        return Report(verdict, self.events, violations, tuple(warnings), self.decisive is not None)

    def final_report(self, allow_unmatched: bool = False) -> Report:
        if not allow_unmatched:
            self.matcher.require_a_match(self.path)
        return self.report()

    def _explain(self, fault: Fault) -> CrvError:
        source = self.specification._source
        cause = fault.cause.format(fault.subject[:200])
        if not fault.event:
            return source.error(fault.site, cause)
        if fault.cause in Cause.IN_THE_SPECIFICATION:
            place = f" ({self.path}:{fault.line})" if self.path and fault.line else ""
            return source.error(fault.site, f"{cause}, at event {fault.event}{place}")
        reader = f"{source.path}:{source.line(fault.site)}"
        message = f"event {fault.event}: {cause} (at {reader})"
        return TraceError(message, self.path, fault.line or None)
