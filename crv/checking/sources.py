"""Remembers which of a trace's fields each argument of a specification's events came from."""

import re
from collections.abc import Sequence
from functools import lru_cache

from crv.model import Event, Signature
from crv.model.times import spelled_like
from crv.plan import Reading
from crv.trace import Trace
from crv.trace.matching import Match
from crv.trace.names import MOST_REMEMBERED, field_label, time_column


class Sources:
    """Maps arguments to fields, so that messages can speak of the trace's own fields and stamps.

    None stands for the clock's field.
    """

    def __init__(self) -> None:
        self.time_field: str | None = None
        self._stamp = ""  # The first time that a handler was given.
        self.has_clock = False  # Whether any argument has come from it.
        self._clock_column = lru_cache(MOST_REMEMBERED)(time_column)
        self.converted: Trace | None = None  # The trace, if its options convert any field.
        self._fields: dict[tuple[str, int], str | None] = {}  # By an event's name and a position.
        self._samples: dict[tuple[str | None, str], None] = {}  # A field, and a value's outline.

    def add(self, signature: Signature, match: Match, event: Event) -> None:
        """Take note of how one event was matched."""
        clock = self._clock_column(event.fields, self.time_field)
        for argument, column in enumerate(match.positions):
            if column is None or column < 0:
                continue
            field = None if column == clock else field_label(event, column)
            self._fields[signature.name.partition(":")[0], argument] = field
            self.has_clock |= field is None
            self._stamp = self._stamp or ("" if field else event.values[column])
            if len(self._samples) < MOST_REMEMBERED:
                self._samples[field, _outline(event.values[column])] = None

    def reads_clock(self, event: Event, match: Match, readings: Sequence[Reading]) -> bool:
        """Return whether a handler, which has these readings, uses an event's time."""
        if not self.has_clock:
            return False
        pairs = zip(match.positions, readings, strict=False)
        return (clock := self._clock_column(event.fields, self.time_field)) is not None and any(
            column == clock and reading is not Reading.UNUSED for column, reading in pairs
        )

    def spell(self, file: str | None, event: str, position: int, value: str) -> str:
        """Return the value of an event's argument as the log has it."""
        key = event.partition(":")[0], position
        if self.converted is None or key not in self._fields:
            return value
        return self.converted.clock.spell(file, self._fields[key], value)

    def spell_time(self, file: str | None, time: str) -> str:
        """Return a reading of the clock as the log would have it."""
        if self.converted and (spelled := self.converted.clock.spell(file, None, time)) != time:
            return spelled
        return spelled_like(time, self._stamp)

    def as_logged(self, event: Event) -> Event:
        """Return an event with its converted values as the log has them."""
        if (trace := self.converted) is None:
            return event
        values = (
            value and trace.clock.spell(event.file, field_label(event, column), value)
            for column, value in enumerate(event.values)
        )
        return Event(event.name, tuple(values), event.fields, event.line, event.file)

    def advice(self, value: str) -> str:
        """Return the option that would read a value as a number, as the end of a message."""
        from crv.trace.clock.advice import advice

        alike = [field for field, outline in self._samples if outline == _outline(value)]
        return advice(value, alike[0] if len(alike) == 1 else "FIELD")


def _outline(value: str) -> str:
    """Return a value with one character for each run of digits, letters or blanks."""
    return re.sub(r"[0-9]+", "0", re.sub(r"[^\W0-9]+", "a", " ".join(value[:100].split())))
