"""This module makes events of a log's records, as the options or a mapping file say.

A record is what a reader gives when `FileReading.yields_records` is set: an event that has all its
fields under the log's own names, and perhaps no name. It gets its aliases, is joined with its
continuations, is unpacked and gets its defaults. Rules and patterns then make its events.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from crv.model import Event, TraceError
from crv.model.nouns import UNMATCHED
from crv.trace.limits import MOST_EVENT_BYTES, TOO_LONG, TOO_MANY_CELLS
from crv.trace.names import (
    MESSAGE_HEADINGS,
    MOST_REMEMBERED,
    UNNAMED,
    field_column,
    field_key,
    field_names,
    fold,
    listed,
    name_columns,
    placeholders,
)
from crv.trace.paths import inherited
from crv.trace.patterns import Found, PatternSet, compile_regex
from crv.trace.reading import FileReading

if TYPE_CHECKING:
    from crv.trace.rules import Aliases, Condition

Fields = tuple[str, ...]


class Inspector(Protocol):
    """Stands in for a mapper, in a rehearsal, wherever the text of a value matters."""

    def find(self, text: str, line: int) -> Found | None: ...

    def holds(self, condition: "Condition", value: str) -> bool: ...

    def find_members(self, text: str, format: str) -> list[tuple[str, str]]: ...

    def chomp(self, text: str) -> str:
        """Return a text without the line ends at its end."""


class RecordMapper:
    """Turns the records of one file into events."""

    def __init__(self, reading: FileReading) -> None:
        self._reading = reading
        self._options = options = reading.options
        self.patterns = None
        if options.patterns and options.has_records:
            self.patterns = PatternSet(reading, "record", options.event_field)
        self.pattern_field = options.pattern_field or MESSAGE_HEADINGS[0]
        self._joined_field = options.continuation_field or self.pattern_field
        self._sources = {field_key(name): source for name, source in options.fields}
        self._wanted = field_names(reading.alphabet)
        own = {source for _, source in options.fields}
        # Fields of ancestors that were fetched only for an alias or a condition.
        self._borrowed = {s for s in options.sources() if inherited(s) and s not in own}
        self.name_field = options.event_field  # None until a record has shown it.
        self._first: Event | None = None
        self._keeps_unmatched = reading.keeps_unmatched
        # The ways in which it looks into values. A rehearsal replaces them.
        self._find = self.patterns.find if self.patterns else None
        self._test: Callable[[Condition, str], bool] = lambda one, value: one.holds(value)
        self._find_members: Callable[[str, str], list[tuple[str, str]]] | None = None
        self.is_holding = False  # Whether any record waits for the rest of its text.
        self._name_source: str | None = None  # The value that decided the last event's name.
        self._has_text = self._has_rule = False
        conditions = [condition for rule in options.events for condition in rule.when]
        optional = {one.field for one in conditions if one.test == "present"}
        self._unseen = {one.field: None for one in conditions if one.field not in optional}
        reading.reporters.append(self._report)

    def events(self, records: Iterator[Event]) -> Iterator[Event]:
        options = self._options
        records = self._readable(records)
        joins_records = options.continuation and not options.is_text
        if options.continuation_field or options.partial or joins_records:
            records = self._joined(records)
        for record in records:
            yield from self.map(record)
        if self._first is None:
            return
        fields = listed(self._first.fields)
        if options.events and not self._has_rule:
            raise TraceError(f"no record meets a rule's conditions; the first has {fields}")
        if self.patterns and not self._has_text:
            raise TraceError(
                f"no record has the field '{self.pattern_field}' for the patterns to search; "
                f"--pattern-field may be one of {fields}"
            )
        if self.patterns:
            self.patterns.require_a_match()

    def map(self, record: Event) -> list[Event]:
        """Return the events of one record, which has been joined with its continuations."""
        options = self._options
        if options.unpack:
            from crv.trace.embedded import find_members, unpack_field

            for field, format in options.unpack:
                record = unpack_field(record, field, format, self._find_members or find_members)
        for field, value in options.defaults:
            if not self._value(record, field):
                record = _put(record, field, value)
        self._first = self._first or record
        made = self._by_rules(record) if options.events else [(None, record)]
        events = [event for name, own in made if (event := self._event(name, own))]
        return self._unmatched(record) if self._keeps_unmatched and not events else events

    def slow_cause(self) -> str | None:
        """Return why a scanner cannot take the records, or None if they can be rehearsed."""
        options = self._options
        if options.continuation and (options.continuation_field or not options.is_text):
            return "the mapping's continuation joins records"
        formats = [format for _, format in options.unpack if format != "bytes"]
        return None if formats in ([], ["json"]) else f"the mapping unpacks {listed(formats)}"

    def used_fields(self) -> Fields:
        """Return the keys of the fields that it may look for, each with a dot after it."""
        options = self._options
        names = [*options.sources(), *MESSAGE_HEADINGS, self.pattern_field, self._joined_field]
        names += [field for field, _ in (*options.defaults, *options.unpack, *options.fields)]
        aliases = [*options.aliases, *(one for rule in options.events for one in rule.aliases)]
        names += [name for alias, sources in aliases for name in (alias, *sources)]
        tests = [*options.partial, *(rule.when for rule in options.events)]
        names += [one.field for conditions in tests for one in conditions]
        return tuple(f"{field_key(name)}." for name in (*names, self.name_field or "") if name)

    def rehearse(self, record: Event, inspector: Inspector) -> tuple[list[Event], str | None]:
        """Return a reader's record's events, and the value that names them. Nothing is counted.

        Raise a TraceError if the record is partial, if a value would be changed, or if the field of
        names is in doubt.
        """
        double, options = copy(self), self._options
        double._find, double._test = self._find and inspector.find, inspector.holds
        double._find_members, double._name_source = inspector.find_members, None
        record = double._whole(record)
        unpacked = tuple(f"{field_key(field)}." for field, _ in options.unpack)
        if any(field.lower().startswith(unpacked) for field in record.fields):
            raise TraceError("a value is changed")
        if any(double._holds(when, record) for when in options.partial):
            raise TraceError("the record is partial")
        is_joined = options.continuation_field or options.partial
        if is_joined and (text := self._value(record, self._joined_field)):
            record = _put(record, self._joined_field, inspector.chomp(text))
        events = double.map(record)
        if double._name_source is None:
            return events, events[0].name if events else None
        if not self.name_field and len(_likely_columns(record.fields)) > 1:
            raise TraceError("the field of names is in doubt")
        return events, double._name_source

    def _readable(self, records: Iterator[Event]) -> Iterator[Event]:
        """Yield each record whole, and treat one that has too many cells as a bad line."""
        for record in records:
            try:
                whole = self._whole(record)
            except TraceError as error:
                self._reading.skip_or_raise(error)
            else:
                yield whole

    def _whole(self, record: Event) -> Event:
        """Return a reader's record with its aliases, and with any cell that stood as its name."""
        if len(record.values) > len(record.fields) and record.fields:
            if any(record.values[len(record.fields) :]):
                raise TraceError(TOO_MANY_CELLS, line=record.line)
            record.values = record.values[: len(record.fields)]
        record.fields = record.fields or placeholders(len(record.values))
        if (heading := self._reading.first_heading) is not None:
            values = ("" if record.name == UNNAMED else record.name, *record.values)
            record = Event(UNNAMED, values, (heading or "@index", *record.fields), record.line)
        return self._aliased(record, self._options.aliases)

    def _joined(self, records: Iterator[Event]) -> Iterator[Event]:
        """Yield the records in order, each with the text of those that continue it."""
        options, field = self._options, self._joined_field
        is_own = options.continuation_field or not options.is_text  # Or else it joins lines.
        continuation = is_own and options.continuation and compile_regex(options.continuation)
        held: dict[Fields, _Joined] = {}  # The latest record of each stream.
        queue: list[_Joined] = []
        for record in records:
            text = self._value(record, field)
            stream = tuple(self._value(record, key) for key in options.stream_fields)
            last = held.get(stream)
            if last and last.is_partial:
                last.add(text)
            elif last and continuation and continuation.search(text.rstrip("\r\n")) is not None:
                last.add(text if last.pieces[-1].endswith("\n") else "\n" + text)
            else:
                if last:
                    last.is_open = False
                queue.append(last := _Joined(record, text))
                held[stream] = last
            last.is_partial = any(self._holds(when, record) for when in options.partial)
            last.is_open = last.is_partial or bool(continuation)
            if continuation and self._reading.has_paused_after(record.line or 0):
                for one in held.values():
                    one.is_open = one.is_partial
            # A stream that falls silent must not hold back the others for ever.
            while queue and (not queue[0].is_open or len(queue) > MOST_REMEMBERED):
                done = queue.pop(0)
                held = {key: one for key, one in held.items() if one is not done}
                yield done.whole(field)
            self.is_holding = bool(queue)
        yield from (one.whole(field) for one in queue)

    def _by_rules(self, record: Event) -> list[tuple[str | None, Event]]:
        """Return the name and the fields that each rule gives the record, if it takes it."""
        for field in [field for field in self._unseen if self._value(record, field)]:
            del self._unseen[field]
        made: list[tuple[str | None, Event]] = []
        for rule in self._options.events:
            if not (rule.otherwise and made) and self._holds(rule.when, record):
                made.append((rule.name, self._aliased(record, rule.aliases)))
        self._has_rule |= bool(made)
        return made

    def _event(self, name: str | None, record: Event) -> Event | None:
        """Return the record as an event, or None if no pattern takes it."""
        if self._find and (text := self._value(record, self.pattern_field)):
            self._has_text = True
            if not (found := self._find(text, record.line or 0)):
                return None
            name, fields = found.name, found.fields or placeholders(len(found.values))
            kept = _other_columns(record.fields, fields)
            values = (*found.values, *[record.values[at] for at in kept])
            record = Event(
                name, values, (*fields, *[record.fields[at] for at in kept]), record.line
            )
        elif self.patterns and name is None:
            return None
        elif name is None:
            name, record = self._named(record)
        for source in self._borrowed:
            record = _without(record, field_column(record.fields, source))
        return Event(name, record.values, self._reading.renamed(record.fields, True), record.line)

    def _unmatched(self, record: Event) -> list[Event]:
        """Return an event for a record that nothing takes, if its time can move the clock."""
        fields = self._reading.renamed(record.fields, True)
        column = self._reading.clock.clock_column(fields)
        if column is None or not record.values[column]:
            return []
        return [Event(UNMATCHED, (record.values[column],), (fields[column],), record.line)]

    def _named(self, record: Event) -> tuple[str, Event]:
        """Return the event's name, and the record without the field that gave it."""
        options, events = self._options, self._reading.events
        is_reader_named = record.name != UNNAMED
        if is_reader_named and options.patterns:
            return record.name, record
        if options.event_name or (is_reader_named and not options.event_field):
            return options.event_name or record.name, record
        column = self._name_column(record)
        self._name_source = name = "" if column is None else record.values[column]
        if options.default_name and not options.event_field and events.find(name) is None:
            return options.default_name, record
        if column is not None:
            self._reading.facts["event names"] = f"the field '{record.fields[column]}'"
            if fold(record.fields[column]) not in self._wanted:
                record = _without(record, column)
        return name or UNNAMED, record

    def _name_column(self, record: Event) -> int | None:
        """Find the field of event names. The first event of the specification settles a guess."""
        if self.name_field:
            return self._column(record, self.name_field)
        likely = _likely_columns(record.fields)
        for column in sorted(likely, key=lambda at: fold(record.fields[at]) in self._wanted):
            if self._reading.events.find(record.values[column]) is not None:
                self.name_field = record.fields[column]
                return column
        return likely[0] if likely else None

    def _aliased(self, record: Event, aliases: "Aliases") -> Event:
        for name, sources in aliases:
            if value := next(filter(None, (self._value(record, s) for s in sources)), None):
                record = _put(record, name, value)
        return record

    def _holds(self, conditions: "tuple[Condition, ...]", record: Event) -> bool:
        return all(self._test(one, self._value(record, one.field)) for one in conditions)

    def _value(self, record: Event, field: str) -> str:
        column = self._column(record, field)
        return "" if column is None else record.values[column]

    def _column(self, record: Event, field: str) -> int | None:
        """Find a field by the log's name for it or by that of `--field`. `msg` is a `message`."""
        if self._sources:
            field = self._sources.get(field_key(field), field)
        column = field_column(record.fields, field)
        if column is None and field == MESSAGE_HEADINGS[0]:
            return field_column(record.fields, MESSAGE_HEADINGS[1])
        return column

    def _report(self, is_complete: bool) -> list[str]:
        if self._options.event_name and not self.patterns:
            self._reading.facts["event names"] = f"'{self._options.event_name}'"
        unseen = self._unseen if is_complete and self._first else ()
        return [f"no record has the field '{field}', which a rule tests" for field in unseen]


class _Joined:
    """Collects the text of a record that later records may continue."""

    def __init__(self, record: Event, text: str) -> None:
        self.record = record
        self.pieces = [text]
        self.length = len(text)
        self.is_partial = self.is_open = False

    def add(self, text: str) -> None:
        self.pieces.append(text)
        self.length += len(text)
        if self.length > MOST_EVENT_BYTES:
            raise TraceError(TOO_LONG, line=self.record.line)

    def whole(self, field: str) -> Event:
        if not self.length:
            return self.record
        return _put(self.record, field, "".join(self.pieces).rstrip("\r\n"))


def _put(record: Event, field: str, value: str) -> Event:
    """Return the record with this value for a field, which is added if it is new."""
    if (column := field_column(record.fields, field)) is None:
        return Event(record.name, (*record.values, value), (*record.fields, field), record.line)
    values = (*record.values[:column], value, *record.values[column + 1 :])
    return Event(record.name, values, record.fields, record.line)


def _without(record: Event, column: int | None) -> Event:
    if column is None:
        return record
    values, fields = (own[:column] + own[column + 1 :] for own in (record.values, record.fields))
    return Event(record.name, values, fields, record.line)


@lru_cache(MOST_REMEMBERED)
def _other_columns(fields: Fields, taken: Fields) -> list[int]:
    keys = set(map(field_key, taken))
    return [column for column, field in enumerate(fields) if field_key(field) not in keys]


_likely_columns = lru_cache(MOST_REMEMBERED)(name_columns)
