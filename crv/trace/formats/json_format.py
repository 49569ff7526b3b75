"""This module reads JSON traces that have an object for each event, in a stream or an array.

The competition's shapes are `{"name": .., "fields": {..}}` and `{"name": {..}}`. An application
log's records have the name in one member and the values in the others.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy

from crv.model import Event, TraceError
from crv.model.layouts import JsonObjects, Record
from crv.trace.formats.json_cursor import (
    NESTED,
    JsonCursor,
    Members,
    ScannerHandoff,
    json_syntax,
    record_members,
    scalar_text,
)
from crv.trace.limits import MOST_DEPTH, MOST_EVENT_BYTES, MOST_FIELDS, TOO_DEEP, TOO_LONG, TOO_WIDE
from crv.trace.names import (
    METADATA,
    UNNAMED,
    field_column,
    field_key,
    field_names,
    fold,
    is_in_list,
    listed,
    name_columns,
    placeholders,
)
from crv.trace.reading import SKIP_ADVICE, FileReading
from crv.trace.scanner import RecordSyntax, Scanner
from crv.trace.text import text_blocks

SHAPES = '{"name": "lock", "fields": {"door": "d1"}} or {"lock": {"door": "d1"}}'
NAME_SEARCH_RECORDS = 1000
CUT_RECORD = "bad JSON: this record is cut off, and the next one follows"

Pairs = list[tuple[str, str]]


def read_json(
    blocks: Iterator[bytes], reading: FileReading, scanner: Scanner | None
) -> Iterator[Event]:
    return JsonReader(reading).events(text_blocks(blocks), scanner, reading)


class JsonReader:
    """Turns JSON objects into events, and works out which member holds the event's name."""

    def __init__(self, reading: FileReading) -> None:
        self._reading = reading
        self._name_key = reading.options.event_field  # None until a record has shown it.
        self._is_stated = self._name_key is not None or reading.yields_records
        self._guesses = 0
        self._is_keyed = False  # Whether the last object had events' names for keys.
        self._is_past_object = False  # Whether reading can go on after an error.
        self._syntax = json_syntax(lambda text, _: list(self.events(iter([text]), None, None)))

    def events(
        self, text: Iterator[str], scanner: Scanner | None, reading: FileReading | None
    ) -> Iterator[Event]:
        """Yield the events in a text. Bad records go to `reading`, or else are errors."""
        cursor = JsonCursor(text, reading)
        handoff = scanner and ScannerHandoff(cursor, scanner)
        objects = [_ObjectSyntax(self, is_in_array) for is_in_array in (False, True)]
        for token in cursor.documents():
            if handoff and token == "[":
                handoff.forget()
            for _ in cursor.items("]") if token == "[" else [None]:
                count = 0
                start, line = cursor.position(), cursor.line()
                try:
                    for event in self._object(cursor):
                        count += 1
                        yield event
                except TraceError as error:
                    cursor.locate(error, start)
                    is_cut = (error.line or 0) > line and not self._is_past_object
                    if is_cut and cursor.is_at_unindented_object():
                        raise TraceError(CUT_RECORD + SKIP_ADVICE, line=line) from None
                    if not (reading and self._is_past_object):
                        raise
                    reading.skip_or_raise(error)
                    count = 0
                if not handoff:
                    continue
                syntax = objects[token == "["]
                if not self._is_keyed and scanner and scanner.can_cut(syntax):
                    if not handoff.scan_objects(syntax):
                        return
                    continue
                if count != 1 or (self._guesses and self._name_key is None):
                    handoff.forget()
                if not handoff.scan(self._syntax, token == "[", []):
                    return
            if handoff and token == "[":
                handoff.forget()

    def rehearse(self, members: Members, line: int) -> Event:
        """Return an object's event. Raise a TraceError if its name takes a guess, or is a key."""
        double = copy(self)
        is_keyed = not self._is_stated and members and isinstance(members[0][1], tuple)
        if is_keyed and self._reading.events.find(members[0][0]) is not None:
            raise TraceError("the object may be keyed by names")
        event = double._record(members, line)
        if double._guesses != self._guesses:
            raise TraceError("the field of names is in doubt")
        return event

    def name_fields(self) -> tuple[str, ...]:
        """Return the keys of the fields that can decide where an object has its name and values."""
        return "name", "fields", field_key(self._name_key or "name")

    def _object(self, cursor: JsonCursor) -> Iterator[Event]:
        """Yield the events in the next object.

        One that is keyed by names may hold a whole trace.
        """
        self._is_past_object = self._is_keyed = False
        if cursor.peek() != "{":
            raise cursor.error(cursor.describe_stray_text())
        line, start = cursor.line(), cursor.position()
        if (whole := cursor.record()) is not None:
            self._is_past_object = True
            yield self._record(whole, line)
            return
        held: list[tuple[str, object, int]] = []
        may_be_keyed = not self._is_stated
        keyed = ""  # The last key that named an event.
        for key, key_line in cursor.keys():  # noqa: SIM118 (it is no dict)
            value = cursor.value()
            held.append((key, value, key_line))
            may_be_keyed &= isinstance(value, tuple) and bool(keyed or fold(key) != "fields")
            if keyed and not may_be_keyed:
                message = f"'{keyed}' holds an object, so it names an event, but '{key}' holds none"
                raise TraceError(f"{message}; expected {SHAPES}, or --event-field", line=key_line)
            is_event = self._reading.events.find(key) is not None or len(held) > NAME_SEARCH_RECORDS
            if may_be_keyed and (keyed or is_event):
                keyed = key
                yield from (self._keyed(*member) for member in held)
                held.clear()
            elif cursor.position() - start > MOST_EVENT_BYTES or len(held) > MOST_FIELDS:
                raise TraceError(TOO_WIDE if len(held) > MOST_FIELDS else TOO_LONG, line=line)
        self._is_past_object = True
        if may_be_keyed and (held or keyed):
            yield from (self._keyed(*member) for member in held)
        else:
            yield self._record(tuple(member[:2] for member in held), line)

    def _keyed(self, name: str, fields: object, line: int) -> Event:
        self._reading.facts.setdefault("event names", "the objects' keys")
        self._is_keyed = True
        return self._event(name, self._fields(fields, line), line)

    def _record(self, members: Members, line: int) -> Event:
        """Return the event in an object that has the event's name as the value of a member."""
        if len(members) == 2 and not self._is_stated:
            (first, name_text), (second, fields) = members
            if (first, second) == ("name", "fields") and type(name_text) is str:
                self._reading.facts.setdefault("event names", "the field 'name'")
                return self._event(name_text, self._fields(fields, line), line)
        keys = [key.strip().lower() for key, _ in members]
        if keys.count("name") > 1 or keys.count("fields") > 1:
            raise TraceError('this event has "name" or "fields" twice', line=line)
        if "fields" in keys:
            at = keys.index("fields")
            others = _flat(members[:at] + members[at + 1 :], line)
            pairs = self._fields(members[at][1], line)
            pairs += [(METADATA + key.lstrip(METADATA), value) for key, value in others]
            if "name" in keys and not self._is_stated:
                self._reading.facts.setdefault("event names", "the field 'name'")
                name = members[keys.index("name")]
                if isinstance(name[1], str):
                    del pairs[len(pairs) - len(others) + others.index((name[0], name[1]))]
                    return self._event(name[1], pairs, line)
        else:
            pairs = _flat(members, line)
        column = None if self._reading.yields_records else self._name_column(pairs, line)
        text = "" if column is None else pairs.pop(column)[1]
        return self._event(text or (UNNAMED if self._is_stated else ""), pairs, line)

    def _name_column(self, pairs: Pairs, line: int) -> int | None:
        fields = tuple([field for field, _ in pairs])
        if self._name_key is None:
            return self._guess(pairs, fields, line)
        self._reading.facts.setdefault("event names", f"the field '{self._name_key}'")
        if (column := field_column(fields, self._name_key)) is None and not self._is_stated:
            message = f"this event has no name in '{self._name_key}', as the earlier ones have"
            raise TraceError(f"{message}; --event-field passes over such records", line=line)
        return column

    def _guess(self, pairs: Pairs, fields: tuple[str, ...], line: int) -> int:
        """Guess which field has the event's name. The first known event settles it for the file."""
        reading, known = self._reading, field_names(self._reading.alphabet)
        likely = name_columns(fields)
        likely.sort(key=lambda at: fold(fields[at]) in known)  # `name` may be a user's.
        columns = likely or [at for at, field in enumerate(fields) if not is_in_list(field)]
        found = [at for at in columns if reading.events.find(pairs[at][1]) is not None]
        if not (likely or len(found) == 1):
            plain = [field for field in fields if not is_in_list(field)]
            message = "this event has no name: "
            message += f"--event-field may be one of {listed(plain)}, or " if plain else ""
            message += "--event-name gives every record one name"
            has_list = len(plain) < len(fields)
            raise TraceError(message + NESTED if has_list else message, line=line)
        column = (found or likely)[0]
        self._guesses += 1
        reading.facts["event names"] = f"the field '{fields[column]}'"
        if found or not reading.alphabet or self._guesses == NAME_SEARCH_RECORDS:
            self._name_key = fields[column]
            rivals = [at for at in found if pairs[at][1] != pairs[column][1]]
            rivals = [at for at in rivals if fold(fields[at]) not in known]
            if others := [at for at in (*likely[:1], *rivals) if at != column]:
                reading.warnings.append(
                    f"took the event names from '{fields[column]}', not '{fields[others[0]]}'; "
                    "--event-field settles it"
                )
        return column

    def _fields(self, fields: object, line: int) -> Pairs:
        """Return the names and values in an event's `fields`, which is an object or an array."""
        if type(fields) is tuple and len(fields) <= MOST_FIELDS:
            pairs = [pair for pair in fields if type(pair[1]) is str]
            if len(pairs) == len(fields):
                return pairs
        if isinstance(fields, list):
            fields = tuple(zip(placeholders(len(fields)), fields, strict=True))
        if not isinstance(fields, tuple | None):
            raise TraceError("this event's fields are not an object", line=line)
        if not (self._is_stated or self._reading.options.fields):
            for key, value in fields or ():
                if isinstance(value, tuple | list):
                    _flat(fields or (), line)  # A limit comes first.
                    message = f"the value of '{key}' is nested: --field can name its parts"
                    raise TraceError(message + NESTED, line=line)
        return _flat(fields or (), line)

    def _event(self, name: str, pairs: Pairs, line: int) -> Event:
        if not name.strip():
            raise TraceError("this event has no name", line=line)
        fields, values = zip(*pairs, strict=True) if pairs else ((), ())
        return Event(name, values, self._reading.renamed(fields), line)


def flat_object(text: str) -> Pairs:
    """Return the paths and values in a text that is one JSON object."""
    cursor = JsonCursor(iter([text]))
    members = cursor.value()
    if not isinstance(members, tuple) or cursor.peek():
        raise TraceError("bad JSON: expected one object")
    return _flat(members, 1)


class _ObjectSyntax(RecordSyntax):
    """Describes the objects of a JSON trace to a scanner."""

    def __init__(self, reader: JsonReader, is_in_array: bool) -> None:
        super().__init__(JsonObjects(is_in_array))
        self._reader = reader

    def event(self, record: Record) -> Event:
        return self._reader.rehearse(record_members(record), record.line)

    def optional_fields(self, record: Record) -> Mapping[int, str]:
        fields = {}
        for cell, path in record.paths.items():
            is_inner = len(path) > 1 and fold(str(path[0])) == "fields"
            field = ".".join(map(str, path[is_inner:]))
            if field_key(field) not in self._reader.name_fields():
                fields[cell] = field
        return fields

    def has_cell_order(self, record: Record) -> bool:
        keys = {fold(str(path[0])) for path in record.paths.values()}
        return "fields" not in keys or keys <= {"name", "fields"}  # Any others would come last.

    def reserved_fields(self) -> Sequence[str]:
        return self._reader.name_fields()


def _flat(members: Members, line: int) -> Pairs:
    """Flatten nested members into pairs of a path and a value, with paths like `user.id` and
    `tags.0`.
    """
    pairs: Pairs = []
    length = 0

    def add(name: str, value: object, depth: int) -> None:
        nonlocal length
        if not isinstance(value, tuple | list):
            pairs.append((name, scalar_text(value)))
            length += len(name)
            if length > MOST_EVENT_BYTES:
                raise TraceError(TOO_LONG, line=line)
        elif depth == MOST_DEPTH:
            raise TraceError(TOO_DEEP, line=line)
        else:
            for key, part in value if isinstance(value, tuple) else enumerate(value):
                add(f"{name}.{key}", part, depth + 1)

    for key, value in members:
        if type(value) is str:
            pairs.append((key, value))
        else:
            add(key, value, 1)
    if len(pairs) > MOST_FIELDS:
        raise TraceError(TOO_WIDE + NESTED, line=line)
    return pairs
