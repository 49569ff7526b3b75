"""Writes the calls of this process that some specifications name."""

from collections.abc import Iterator, Sequence
from functools import partial

from crv.model import CrvError
from crv.model.recording import (
    BEGIN,
    INCOMPLETE,
    MESSAGE,
    PLACE,
    STACK,
    START,
    TEST,
    THREAD,
    THREW,
    UNSEEN,
    VERSION,
)
from crv.monitors.calls import Call
from crv.monitors.definition import AFTER, BEFORE, Definition
from crv.monitors.dispatcher import Listener
from crv.monitors.live.observer import Observer
from crv.monitors.selectors import ALL
from crv.monitors.stored import call_rows
from crv.monitors.stored.call_rows import encoded
from crv.record.python.event_mapping import EventMapping
from crv.record.python.writer import RecordingWriter


class Recorder:
    """Writes a recording of the calls that reach its `listeners`.

    The monitors in `live_monitors` read live objects, so the observer must run them during the
    recording. Only their violations are written.
    """

    def __init__(
        self, folder: str, definitions: Sequence[Definition], mappings: Sequence[EventMapping]
    ) -> None:
        self.live_monitors = [definition for definition in definitions if definition.needs_live]
        self._definitions = definitions
        self._mappings = mappings
        width = max((len(event.parts) for own in mappings for event in own.events), default=0)
        self._gap = [""] * width
        heading = ["event", PLACE, TEST, THREAD, MESSAGE, *(f"arg{n + 1}" for n in range(width))]
        starts = [(d.name, d.digest) for d in definitions]
        starts += [(own.properties[0], "") for own in mappings]
        self.log = RecordingWriter(
            folder,
            [
                [*heading, *((*call_rows.COLUMNS, STACK) if definitions else ())],
                [BEGIN, "", "", "", str(VERSION)],
                *([f"{name}.{START}", "", "", "", digest] for name, digest in starts),
            ],
        )
        self.listeners: list[Listener] = []
        for mapping in mappings:
            self.listeners += mapping.listeners(self._write_event)
        for definition in definitions:
            if not definition.needs_live:
                self.listeners += self._listeners(definition)

    def write_violations(self, observer: Observer) -> None:
        violations = observer.dispatcher.violations
        while violations:
            violation = violations.pop(0)
            name = f"{violation.property}.{call_rows.VIOLATION}"
            self.log.write(
                [name, violation.place, violation.test, "", call_rows.encoded_violation(violation)]
            )

    def write_coverage(self, observer: Observer) -> None:
        """Write the counts of the monitors that ran in this process, whose calls are not stored."""
        counts = {one["property"]: (one["events"], one["bindings"]) for one in observer.coverage}
        if counts:
            self.log.mark(call_rows.COUNTS, encoded(counts))

    def errors(self) -> list[CrvError]:
        errors: list[CrvError] = [error for own in self._mappings for error in own.errors]
        if failure := self.log.failure:
            errors.append(CrvError(f"cannot write the recording: {failure.strerror}"))
        return errors

    def end(self, warnings: Sequence[str], errors: Sequence[CrvError]) -> None:
        for warning in warnings:
            self.log.mark(UNSEEN, warning)
        for error in errors[:1]:
            for definition in self._definitions:
                self.log.mark(f"{definition.name}.{THREW}", error.lines()[0])
            if self._mappings:  # Some events are missing, so the verdict cannot be Satisfied.
                self.log.mark(INCOMPLETE, error.lines()[0])
        self.log.end()

    def _write_event(self, name: str, call: Call, values: Sequence[str]) -> None:
        self.log.write([name, call.place, call.test, repr(call.thread), "", *values])

    def _listeners(self, definition: Definition) -> Iterator[Listener]:
        written = [(selector, False) for selector in definition.selectors]
        selectors = [*written, *((selector, True) for selector in definition.history_selectors)]
        texts = {selector.text for selector, _ in selectors}
        for phase in (BEFORE, AFTER):
            handler = partial(self._write_call, f"{definition.name}.{phase}", texts)
            for selector, is_implied in selectors:
                yield Listener(phase, selector, handler, is_implied=is_implied)

    def _write_call(self, event: str, texts: set[str], call: Call) -> None:
        is_start = event.endswith(BEFORE)
        selectors = (t.selector for t in call._listeners if t.selector.text in texts)
        names = {f"{s.owner}.{call.name}" if s.name == ALL else s.text: None for s in selectors}
        notes = [call_rows.NEW] * call._is_new + [call_rows.LIBRARY] * (not call._is_own)
        self.log.write(
            [
                *(event, call.place, call.test, repr(call.thread), " ".join(notes)),
                *self._gap,
                " ".join(names),
                "" if call.receiver is None or call._is_new else encoded(call.receiver),
                encoded(call.args),
                encoded(call.kwargs) if call.kwargs else "",
                "" if call.result is None else encoded(call.result),
                call.exception,
                encoded(tuple([frame[:2] for frame in call._stack])) if is_start else "",
            ]
        )
