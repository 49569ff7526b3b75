"""The ways in for a program: check a whole trace, or give a monitor one event at a time."""

import os
from collections.abc import Iterable
from decimal import Decimal

from crv.engine.checker import Checker
from crv.engine.specification import Specification, load_spec
from crv.model import CrvError, Event, Report, Verdict
from crv.trace import Trace

StrPath = str | os.PathLike[str]
Field = str | int | float | Decimal | None


class Monitor:
    """Takes one event at a time. After a strong verdict it takes no notice of further events."""

    def __init__(self, spec: Specification | StrPath, *, allow_unmatched: bool = False) -> None:
        self._allow_unmatched = allow_unmatched
        self._checker = Checker(_loaded(spec))
        self._error: CrvError | None = None

    def step(self, event: Event | str, /, *values: Field, **fields: Field) -> Verdict | None:
        """Give an Event, or a name with values by position or by field name.

        Returns the verdict once it is strong, and None until then.
        """
        if isinstance(event, str) and not (values and fields):
            event = Event(event, tuple(map(_text, values or fields.values())), tuple(fields))
        elif not isinstance(event, Event) or values or fields:
            raise TypeError("step takes an Event, or a name with values all by position or by name")
        if self._error:
            raise self._error
        if not self._checker.decisive:
            try:
                self._checker.feed(_as_text(event))
            except CrvError as error:
                self._error = error  # A verdict on a trace with a gap in it could be wrong.
                raise
        return self._checker.report().verdict if self._checker.decisive else None

    def report(self) -> Report:
        """The verdict if the trace ended here. The monitor can go on afterwards."""
        if self._error:
            raise self._error
        return self._checker.final_report(self._allow_unmatched)


def check(
    spec: Specification | StrPath,
    trace: StrPath | Iterable[Event],
    *,
    allow_unmatched: bool = False,
) -> Report:
    """Check a trace file, or any events. Bad input raises a CrvError.

    So does a trace with none of the specification's events, unless that is allowed.
    """
    if isinstance(trace, str | os.PathLike):
        trace = Trace(trace)
    if isinstance(trace, Trace):
        checker = Checker(_loaded(spec), trace.path)
        checker.feed_file(trace)
        return checker.final_report(allow_unmatched)
    monitor = Monitor(spec, allow_unmatched=allow_unmatched)
    for event in trace:
        if monitor.step(event):
            break
    return monitor.report()


def read_trace(path: StrPath, spec: Specification | StrPath | None = None) -> Iterable[Event]:
    """The events of a CSV, JSON or XML file, read as they are needed.

    With a specification, a CSV header is also known by the names of its fields.
    """
    return Trace(path, alphabet=() if spec is None else _loaded(spec)._alphabet)


def _loaded(spec: Specification | StrPath) -> Specification:
    return spec if isinstance(spec, Specification) else load_spec(spec)


def _text(value: Field) -> str:
    """As the value would be read from a JSON trace."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, Field):
        raise TypeError(f"an event's value must be text or a number, not {type(value).__name__}")
    return "" if value is None else str(value)


def _as_text(event: Event) -> Event:
    if not all(isinstance(part, tuple | list) for part in (event.values, event.fields)):
        raise TypeError(f"the values and fields of '{event.name}' must each be a tuple")
    if event.fields and len(event.fields) > len(event.values):
        raise ValueError(f"the event '{event.name}' has more field names than values")
    return Event(event.name, tuple(map(_text, event.values)), tuple(event.fields), event.line)
