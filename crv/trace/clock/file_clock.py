"""This module keeps the clock of one file: it converts stamps, and checks their order."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from crv.model import Event, Signature, TraceError
from crv.model.errors import OrderError
from crv.model.nouns import CLOCK
from crv.model.times import DAY_SECONDS, EXACT, Time, has_zone, read_time, seconds
from crv.plan.numbers import number_if_any
from crv.trace.names import (
    MOST_REMEMBERED,
    field_column,
    field_key,
    field_names,
    fold,
    listed,
    placeholders,
    time_column,
)

if TYPE_CHECKING:
    from crv.trace.clock.calendar import Calendar
    from crv.trace.clock.columns import StampColumn
    from crv.trace.options import TraceOptions

Fields = tuple[str, ...]
# An event with its time and, if events are put in order, how many a scanner took before it.
Timed = tuple[Time, Event, int | None]
ORDER_ADVICE = "--sort or --max-delay puts events in order of time"
MIDNIGHT_ADVICE = "a time of day starts again at midnight, so read the date too, with --time-format"
LONGEST_SHOWN = 60
# A date with no punctuation, a time since 1970 in a fine unit, or a recent day serial.
DOUBTFUL_NUMERAL = r"[12][0-9]{12,18}|4[0-9]{4}(\.[0-9]+)?"


class ReadingState(Protocol):
    """The part of a `FileReading` that its clock uses."""

    path: str
    options: "TraceOptions"
    alphabet: Sequence[Signature]
    warnings: list[str]

    def warn(self, doubt: str, line: int) -> None: ...

    def skip_or_raise(self, error: TraceError) -> None: ...


class FileClock:
    """Holds all that one pass over one file knows of time.

    A scanner that takes events in the reader's place must do for each what `events` does:

    - convert the filled values at `columns(fields)`;
    - while `is_watched` or `is_required`, read the value at `clock_column(fields)`, and keep
      `latest` up to date for the reader;
    - leave to the reader an event whose time is unreadable or before the latest, and, if
      `is_required`, one that has none.

    If events are put in order, the scanner keeps `greatest` instead of `latest`, and takes those
    that are at most `delay` before that.

    `is_watched` may change after any event that the reader yields.
    """

    def __init__(
        self, reading: ReadingState, options: "TraceOptions", calendar: "Calendar | None"
    ) -> None:
        self.field = options.time_field
        self.latest: tuple[Time, str, int | None] | None = None  # With its text and its line.
        self.sorts = bool(options.sort) or options.max_delay is not None
        self.delay = None if options.sort else options.max_delay  # None allows any.
        self.held_bytes = 0  # The memory in which a scanner may hold events that are being sorted.
        self.greatest: tuple[Time, str, int | None] | None = None  # Of the events read so far.
        self.is_time_of_day = False  # Whether the stamps that are being sorted seem to lack dates.
        self.is_required = False  # Whether every event needs a time, and disorder is an error.
        self.is_read = False  # Whether the specification reads the clock.
        self.is_followed = False  # Whether `latest` is wanted for its own sake.
        self.skips_bad_times = False  # Whether a time that cannot be read makes a bad line.
        self.disorder: str | None = None  # The warning that the clock runs backwards, if given.
        self.converts = calendar is not None
        self._reading, self._options, self._calendar = reading, options, calendar
        self.is_settled = False  # Whether watching could bring no further warning.
        self._has_unit = False  # Whether the first time has been looked at for its unit.
        self._converters: dict[str, StampColumn] = {}  # By the field's key, or "" for the clock.
        self._clock_keys: set[str] = set()  # The fields that have been the clock.
        self._unzoned = field_names(reading.alphabet)  # The fields that may yet get a warning.
        self._shapes: set[tuple[str, Fields]] = set()
        self.columns: Callable[[Fields], list[tuple[int, StampColumn]]]
        self.columns = lru_cache(MOST_REMEMBERED)(self._columns)
        self.clock_column: Callable[[Fields], int | None]
        self.clock_column = lru_cache(MOST_REMEMBERED)(lambda own: time_column(own, self.field))

    @property
    def is_watched(self) -> bool:
        return (self.is_read and not self.is_settled) or self.is_followed or self.skips_bad_times

    def events(self, events: Iterator[Event]) -> Iterator[Event]:
        """Yield the events with their stamps converted, and warn if a watched clock goes back."""
        for event in events:
            if self.converts and not self.convert(event):
                continue
            if self.skips_bad_times and not self.is_required and self._skip_if_unreadable(event):
                continue
            if (self.is_read or self.is_followed) and not self.is_required:
                self.watch(event)
            yield event

    def convert(self, event: Event) -> bool:
        """Replace an event's stamps by their seconds. Return False if it is to be skipped."""
        fields = event.fields or placeholders(len(event.values))
        values = list(event.values)
        for column, converter in self.columns(fields):
            if column < len(values) and values[column]:
                try:
                    values[column] = converter.convert(values[column])
                except ValueError as cause:
                    names = [format.name for format in converter.formats]
                    self._skip(self._unreadable(event, fields, column, names, str(cause)))
                    return False
        if self._options.time_zone:
            self._warn_of_other_stamps(event)
        event.values = tuple(values)
        return True

    def watch(self, event: Event) -> None:
        """Keep the latest time, and warn of the first event that comes before it."""
        column = self.clock_column(event.fields) if self.is_watched else None
        if column is None or not (text := event.values[column]):
            return
        if self.is_read and not self._has_unit:
            self._has_unit = True
            self._warn_of_unit(event, column)
        if self.is_required:
            return
        earlier = self.latest
        time = earlier[0] if earlier and text == earlier[1] else read_time(text)
        if time is None:
            self.is_settled = True  # The specification reads it as text, or fails on it.
        elif earlier is None or time >= earlier[0]:
            self.latest = time, text, event.line
        elif self.is_read and not self.is_settled:
            self.is_settled = True
            disorder = f"the clock '{event.fields[column]}' runs backwards"
            advice = self._order_advice(earlier[0], time, text)
            self._warn(f"{disorder}: {self._disorder(text, earlier)}; {advice}", event)
            self.disorder = self._reading.warnings[-1]

    def timed(
        self, events: Iterator[Event], rank: Callable[[Event], int] | None
    ) -> Iterator[Timed]:
        """Yield each event with its time, which it must have, and its rank."""
        last_text, time, before, is_sorted = "", None, None, self._options.sort
        for event in events:
            column = self.clock_column(event.fields)
            if column is None or not (text := event.values[column]):
                self._skip(self._untimed(event, column))
                continue
            if text != last_text:
                self.field = self.field or event.fields[column]
                last_text, time = text, read_time(text)
            if time is None:
                self._skip(self._unreadable(event, event.fields, column, [], ""))
                continue
            if is_sorted and before is not None and self._crosses_midnight(before, time, text):
                self._reading.warn(f"the order is in doubt: {MIDNIGHT_ADVICE}", event.line or 0)
            if is_sorted and before is None:
                self.is_time_of_day = 0 <= time < DAY_SECONDS and ":" in self.spell(None, text)
            before = time
            yield time, event, rank(event) if rank else None

    def pass_scanned(self, time: Time, event: Event) -> None:
        """Make a scanned event the latest. Its stamps are as the log has them."""
        column = self.clock_column(event.fields) or 0
        is_converted = column in dict(self.columns(event.fields))
        text = f"{Decimal(time).normalize(EXACT):f}" if is_converted else event.values[column]
        self.latest = time, text, event.line

    def require_order(self, time: Time, event: Event) -> None:
        """Make a timed event the latest, and raise an error if it is before the one that was."""
        earlier, text = self.latest, event.values[self.clock_column(event.fields) or 0]
        self.latest = time, text, event.line
        if earlier and time < earlier[0]:
            advice = self._order_advice(earlier[0], time, text)
            if (delay := self._options.max_delay) is not None:
                advice = f"it is more than {delay:f} s late; raise --max-delay, or give --sort"
            message = f"out of order: {self._disorder(text, earlier)}; {advice}"
            raise OrderError(message, self._reading.path, event.line)

    def spell(self, field: str | None, value: str) -> str:
        """Return a field's converted value as the log writes it. None stands for the clock."""
        key = "" if field is None or self._is_clock(field) else field_key(field)
        return own.spell(value) if (own := self._converters.get(key)) else value

    def doubts(self) -> list[str]:
        """Return the warnings about years that had to be guessed."""
        return [own.dater.doubt for own in self._converters.values() if own.dater.doubt]

    def has_seen(self, field: str) -> bool:
        """Return whether any event had a field that has a format or, given "", the clock."""
        if self._is_clock(field):
            return bool(self._clock_keys)
        return field_key(field) in self._converters

    def _skip_if_unreadable(self, event: Event) -> bool:
        """Count the event as a bad line if a plan could not read its time, and say if it is one."""
        column = self.clock_column(event.fields)
        if column is None or not (text := event.values[column]):
            return False
        if is_bad := isinstance(number_if_any(text), str):
            self._skip(self._unreadable(event, event.fields, column, [], ""))
        return is_bad

    def _columns(self, fields: Fields) -> "list[tuple[int, StampColumn]]":
        if self._calendar is None:
            return []
        from crv.trace.clock.columns import StampColumn
        from crv.trace.clock.formats import INFERRED, compile_format

        clock = self.clock_column(fields)
        if clock is not None:
            self._clock_keys.add(field_key(fields[clock]))
        formats: dict[int, list[str]] = {}
        for field, name in self._options.time_format:
            if (column := field_column(fields, field) if field else clock) is not None:
                formats.setdefault(column, []).append(name)
        if clock is not None and (self._options.time_zone or self._options.year):
            formats.setdefault(clock, [])
        found = []
        for column, names in formats.items():
            key = "" if column == clock else field_key(fields[column])
            if key not in self._converters:
                own = list(map(compile_format, names)) or [INFERRED]
                self._converters[key] = StampColumn(own, self._calendar)
            found.append((column, self._converters[key]))
        return found

    def _is_clock(self, field: str) -> bool:
        return not field or field_key(field) in self._clock_keys

    def _disorder(self, text: str, earlier: tuple[Time, str, int | None]) -> str:
        now, before = (self.spell(None, one)[:LONGEST_SHOWN] for one in (text, earlier[1]))
        return f"the time {now} comes after {before}, in line {earlier[2]}"

    def _order_advice(self, before: Time, time: Time, text: str) -> str:
        return MIDNIGHT_ADVICE if self._crosses_midnight(before, time, text) else ORDER_ADVICE

    def _crosses_midnight(self, before: Time, time: Time, text: str) -> bool:
        """Return whether two times of day are so far apart that they may be of different days."""
        if not (0 <= time < DAY_SECONDS and 0 <= before < DAY_SECONDS):
            return False
        return abs(int(before) - int(time)) > DAY_SECONDS // 2 and ":" in self.spell(None, text)

    def _warn_of_unit(self, event: Event, column: int) -> None:
        """Warn of a clock that reads as a number, but hardly as one of seconds."""
        text = event.values[column]
        if "" in self._converters or not re.fullmatch(DOUBTFUL_NUMERAL, text):
            return
        from crv.trace.clock.advice import fitting_formats

        needs_seconds = event.fields[column] != CLOCK and any(
            CLOCK in signature.extras for signature in self._reading.alphabet
        )
        for name in fitting_formats(text):
            is_count = name.startswith("epoch") or (name == "excel" and "." not in text)
            if needs_seconds or not is_count:  # A guard may well be written in the log's unit.
                doubt = f"the time {text} is read as that many seconds"
                self._warn(f"{doubt}; try --time-format {name}, or epoch if that is right", event)

    def _warn_of_other_stamps(self, event: Event) -> None:
        """Warn of a stamp that stays in UTC, though the clock is in another zone."""
        if (event.name, event.fields) in self._shapes or len(self._shapes) == MOST_REMEMBERED:
            return
        self._shapes.add((event.name, event.fields))
        converted = {column for column, _ in self.columns(event.fields)}
        for column, (field, text) in enumerate(zip(event.fields, event.values, strict=False)):
            is_left = column not in converted and fold(field) in self._unzoned
            if is_left and seconds(text) is not None and not has_zone(text):
                from crv.trace.clock.advice import advice

                self._unzoned.remove(fold(field))
                doubt = f"'{field}' is read as UTC, for --time-zone needs its format"
                self._warn(doubt + advice(text, field), event)

    def _warn(self, doubt: str, event: Event) -> None:
        self._reading.warn(doubt, event.line or 0)

    def _skip(self, error: TraceError) -> None:
        if not self._reading.options.skip_bad_lines:
            raise error  # The error's own advice is better than that flag.
        self._reading.skip_or_raise(error)

    def _unreadable(
        self, event: Event, fields: Fields, column: int, formats: list[str], cause: str
    ) -> TraceError:
        from crv.trace.clock.advice import advice

        text, field = event.values[column], fields[column]
        is_clock = column == self.clock_column(fields)
        shown = f"'{text[:LONGEST_SHOWN]}'"
        subject = f"the time {shown}" if is_clock else f"{shown}, in '{field}',"
        hint = advice(text, None if is_clock else field, formats)
        if cause:
            message = f"{subject} cannot be read: {cause}{'' if '--' in cause else hint}"
        elif any(formats):
            message = f"{subject} does not fit the format {listed(formats)}"
            message += hint or "; see --skip-bad-lines"
        else:
            message = f"{subject} is neither a number nor in ISO 8601"
            message += hint or "; see --time-format"
        return TraceError(message, self._reading.path, event.line)

    def _untimed(self, event: Event, column: int | None) -> TraceError:
        verb = "sorted" if self.sorts else "merged"
        message = f"'{event.name}' has no '{self.field}' to be {verb} by"
        if not self.field:
            subject = "events" if self.sorts else "files"
            message = f"the {subject} are {verb} by a timestamp, whose field --time-field must name"
        if column is None:
            fields = listed(event.fields) or "unnamed; see --columns"
            message += f"; this event's fields are {fields}"
        return TraceError(message, self._reading.path, event.line)
