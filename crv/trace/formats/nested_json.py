"""This module reads nested JSON, whose events `--event-path` selects.

In a path, the items of an array go by the array's key.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from crv.model import Event, TraceError
from crv.model.layouts import JsonObjects, Record, Vocabulary
from crv.trace.formats.json_cursor import (
    JsonCursor,
    Members,
    ScannerHandoff,
    json_syntax,
    record_members,
    scalar_text,
)
from crv.trace.limits import MOST_DEPTH, TOO_DEEP
from crv.trace.names import field_key, fold
from crv.trace.options import TraceOptions
from crv.trace.paths import Selectors, step_name
from crv.trace.picker import Carried, Picker
from crv.trace.reading import FileReading
from crv.trace.scanner import RecordSyntax, Scanner
from crv.trace.text import text_blocks

# Skeletons also span what lies between arrays. If they leave so many of an array's items to the
# reader, those vary in their form, and are cut as objects.
MOST_UNFIT_ITEMS = 100
MOST_ARRAYS = 32

Openers = tuple[str | None, ...]  # For each open object its current key, and None for an array.


def read_nested_json(
    blocks: Iterator[bytes], reading: FileReading, scanner: Scanner | None
) -> Iterator[Event]:
    selectors = Selectors(reading.options, is_xml=False)
    reading.options = selectors.options
    # A scanner takes any value for any other, and would miss that a key has changed.
    # It also goes from one document into the next, where the cursor is to look for a bad line.
    may_scan = not (selectors or reading.options.skip_bad_lines)
    if not may_scan:
        reading.slow_cause = "nested JSON is read with --skip-bad-lines, or by keys or conditions"
    return _events(blocks, reading, selectors, scanner if may_scan else None)


def _events(
    blocks: Iterator[bytes], reading: FileReading, selectors: Selectors, scanner: Scanner | None
) -> Iterator[Event]:
    cursor, picker = JsonCursor(text_blocks(blocks), reading), Picker(reading)
    handoff = scanner and ScannerHandoff(cursor, scanner)
    count, unfit, arrays = 0, Counter[Openers](), dict[Openers, _ItemSyntax]()
    for openers in _JsonWalk(cursor, picker, selectors).pauses():
        events, picker.events = picker.events, []
        count += len(events)
        yield from events
        if scanner and handoff and openers:
            state = picker.carried()
            if count != 1 or state is None:
                handoff.forget()
            count = 0
            if state and openers[-1] is None and (openers in unfit or len(unfit) < MOST_ARRAYS):
                unfit[openers] += 1
                if unfit[openers] == MOST_UNFIT_ITEMS and picker.has_plain_events():
                    arrays[openers] = _ItemSyntax(reading, openers, picker)
            if state and (items := arrays.get(openers)) and scanner.can_cut(items):
                if not handoff.scan_objects(items):
                    return
            elif state:
                keys, values = state
                syntax = json_syntax(partial(_replay, reading, openers, keys))
                if not handoff.scan(syntax, (openers, keys), values):
                    return
                picker.carry(keys, values)
    picker.conclude()


def _replay(
    reading: FileReading, openers: Openers, keys: Carried, text: str, carried: list[str]
) -> list[Event]:
    """Parse the text between two events' ends on its own, so that a scanner can learn its shape.

    The enclosing objects and an empty previous event are rebuilt around it.
    """
    before = "".join("[" if key is None else "{" + json.dumps(key) + ":" for key in openers)
    after = "".join("]" if key is None else "}" for key in reversed(openers))
    picker, has_begun = Picker(reading), False
    for at_event in _JsonWalk(JsonCursor(iter([before + "{}" + text + after])), picker).pauses():
        if at_event and not has_begun:
            picker.carry(keys, carried)
            has_begun = True
        elif at_event:
            state = picker.carried()
            if at_event != openers or state is None or state[0] != keys:
                raise TraceError("this text does not end where it began")
            carried[:] = state[1]
    return picker.events


class _ItemSyntax(RecordSyntax):
    """Describes to a scanner the objects in one array, each of which is one event."""

    def __init__(self, reading: FileReading, openers: Openers, picker: Picker) -> None:
        tags = tuple(tag for path in picker.paths for tag in path.steps[-1].split("|"))
        super().__init__(JsonObjects(True, Vocabulary(tags, fold)))  # Those would be events too.
        self._reading, self._keys = reading, ["", *(key for key in openers if key is not None)]
        self._depth = len(openers)

    def event(self, record: Record) -> Event:
        picker = Picker(self._reading)
        for key in self._keys[:-1]:
            picker.open(key, record.line)
        walk = _JsonWalk(JsonCursor(iter(())), picker, Selectors(TraceOptions(), is_xml=False))
        walk.report(self._keys[-1], record_members(record), "", record.line, self._depth)
        if len(picker.events) != 1:
            raise TraceError("an item of the array is no event")
        return picker.events[0]

    def optional_fields(self, record: Record) -> Mapping[int, str]:
        name = field_key(self._reading.options.event_field or "")
        paths = ((cell, ".".join(map(str, path))) for cell, path in record.paths.items())
        fields = ((cell, path.removeprefix("fields.")) for cell, path in paths)
        return {cell: field for cell, field in fields if field_key(field) != name}

    def has_cell_order(self, record: Record) -> bool:
        return True

    def reserved_fields(self) -> Sequence[str]:
        return ["fields", self._reading.options.event_field or "fields"]


class _JsonWalk:
    """Traverses a JSON document, and reports each object and scalar to a picker as an element."""

    def __init__(
        self, cursor: JsonCursor, picker: Picker, selectors: Selectors | None = None
    ) -> None:
        self._selectors = selectors
        self._cursor = cursor
        self._picker = picker
        self._openers: list[str | None] = []

    def pauses(self) -> Iterator[Openers | None]:
        """Yield the enclosing keys after each event's object, and None when events are ready."""
        for token in self._cursor.documents():
            if token not in "[{":
                raise self._cursor.error(self._cursor.describe_stray_text())
            yield from self._value("", "")

    def _value(self, key: str, index: str) -> Iterator[Openers | None]:
        cursor, picker, openers = self._cursor, self._picker, self._openers
        token, line = cursor.peek(), cursor.line()
        if token not in ("[", "{"):
            text = scalar_text(cursor.value())
            picker.open(key, line, index, may_be_event=bool(text))
            picker.close(text)
        elif len(openers) == MOST_DEPTH:
            raise cursor.error(TOO_DEEP)
        elif token == "[":
            picker.visit(key)
            openers.append(None)
            for number, _ in enumerate(cursor.items("]")):
                yield from self._value(key, f"{index}.{number}")
            openers.pop()
        elif self._selectors and self._selectors.may_rename(key):
            self.report(key, cursor.value(), index, line, len(openers))
        else:
            picker.open(key, line, index)
            for member, _ in cursor.keys():  # noqa: SIM118 (it is no dict)
                openers.append(member)
                yield from self._value(member, "")
                openers.pop()
            if picker.close(None):
                yield tuple(openers)
        if picker.events:
            yield None

    def report(self, key: str, value: object, index: str, line: int, depth: int) -> None:
        """Report a value that was decoded whole, since its members decide what it goes by."""
        picker, selectors = self._picker, self._selectors
        assert selectors is not None
        if not isinstance(value, tuple | list):
            text = scalar_text(value)
            picker.open(key, line, index, may_be_event=bool(text))
            picker.close(text)
        elif depth >= MOST_DEPTH:
            raise TraceError(TOO_DEEP, line=line)
        elif isinstance(value, list):
            picker.visit(key)
            for number, item in enumerate(value):
                self.report(key, item, f"{index}.{number}", line, depth + 1)
        else:
            leaves = _leaves(value)
            alias = selectors.alias(key, leaves)
            if not alias and (keyed := selectors.key(key, leaves)):
                (*steps, last), holder = keyed
                members = [
                    (last, self._unwrapped(key, v)) for k, v in value if step_name(k) == holder
                ]
                index = ""
            else:
                steps, members = [alias or key], list(value)
            for step in steps:
                picker.open(step, line, "" if alias else index)
            for member, inner in members:
                self.report(member, inner, "", line, depth + 1)
            for _ in steps:
                picker.close(None)

    def _unwrapped(self, tag: str, value: object, depth: int = 0) -> object:
        """Return a keyed item's value without the objects of one member that only give its type.

        A list of further keyed items becomes an object.
        """
        assert self._selectors
        while isinstance(value, tuple) and len(value) == 1:
            value = value[0][1]
        if not isinstance(value, list) or depth == MOST_DEPTH:
            return value
        members = []
        for item in value:
            if not isinstance(item, tuple) or not (
                keyed := self._selectors.key(tag, _leaves(item))
            ):
                return [self._unwrapped(tag, item, depth + 1) for item in value]
            inner = next((v for k, v in item if step_name(k) == keyed[1]), None)
            members.append((keyed[0][-1], self._unwrapped(tag, inner, depth + 1)))
        return tuple(members)


def _leaves(members: Members) -> list[tuple[str, str]]:
    return [(key, scalar_text(v)) for key, v in members if not isinstance(v, tuple | list)]
