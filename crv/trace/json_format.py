"""JSON traces: `{"name": .., "fields": {..}}` or `{"name": {..}}`, as a stream or in an array."""

import json
import re
from collections.abc import Iterator

from crv.model import Event, TraceError
from crv.trace.limits import LONGEST_EVENT, TOO_LONG
from crv.trace.names import fold
from crv.trace.skeleton import SkeletonShortcut, Syntax

SHAPES = '{"name": "lock", "fields": {"door": "d1"}} or {"lock": {"door": "d1"}}'
TOKEN = re.compile(r"[^ \t\n]")
# An error this near the end of the buffer may be no more than a token that the block cut in two.
LONGEST_TOKEN = 16

# Numbers keep their spelling, and an object is a tuple of pairs, so a repeated key loses nothing.
_decode = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str
).raw_decode


def read_json(text: Iterator[str], shortcut: SkeletonShortcut | None = None) -> Iterator[Event]:
    cursor = _Cursor(text)
    stream = _Sequence(cursor, shortcut, "stream")
    while token := cursor.peek():
        sequence = stream
        if token == "[":
            sequence, stream.since = _Sequence(cursor, shortcut, "array"), None
        for _ in cursor.items("]") if token == "[" else [None]:
            count = 0
            for event in _object(cursor):
                count += 1
                yield event
            if not sequence.skim(is_one_event=count == 1):
                return
        if cursor.peek() == ",":
            cursor.offset += 1


# A string that is no key, or a number or truth value outside any string.
SYNTAX = Syntax(
    r'"[^"]*"\s*:|""|"(?P<JSON_STRING>[^"]+)"|(?P<JSON_SCALAR>-?[0-9][0-9.eE+-]*|true|false)',
    r"\\",
    lambda text: read_json(iter([re.sub(r"^(\s*),", r"\1", text)])),
)


class _Sequence:
    """Objects in a row, with the same kind of separator."""

    def __init__(self, cursor: "_Cursor", shortcut: SkeletonShortcut | None, context: str) -> None:
        self._cursor = cursor
        self._shortcut = shortcut
        self._context = context
        self.since: tuple[str, int] | None = None  # The buffer, and where the last object ended.

    def skim(self, is_one_event: bool) -> bool:
        """After an object: offer it to the shortcut, and let that go on. False means stop."""
        cursor, shortcut = self._cursor, self._shortcut
        if shortcut is None:
            return True
        if is_one_event and self.since and self.since[0] is cursor.buffer:
            shortcut.offer(SYNTAX, self._context, cursor.buffer[self.since[1] : cursor.offset])
        place = shortcut.skim_like(SYNTAX, self._context, *cursor.as_bytes(), cursor.line())
        if place:
            cursor.jump(*place)
            self.since = cursor.buffer, cursor.offset
        return place is not None


def _object(cursor: "_Cursor") -> Iterator[Event]:
    """Read a member at a time, since one object keyed by names may hold a whole trace."""
    if cursor.peek() != "{":
        raise cursor.error(f"expected an event: {SHAPES}")
    line = cursor.line()
    if (whole := cursor.named_event()) is not None:
        yield _named(whole, line)
        return
    members: list[tuple[str, object]] = []
    keyed = ""  # The last key that named an event.
    for _ in cursor.items("}"):
        member_line = cursor.line()
        if cursor.peek() != '"':
            raise cursor.error("bad JSON: expected a key in double quotes")
        key = str(cursor.value())
        cursor.expect(":")
        value = cursor.value()
        if not members and isinstance(value, tuple) and (keyed or fold(key) != "fields"):
            keyed = key
            yield _event(key, value, member_line)
        elif keyed:
            message = f"'{keyed}' holds an object, so it names an event, but '{key}' holds none"
            raise TraceError(f"{message}; expected {SHAPES}", line=member_line)
        else:
            members.append((key, value))
            if len(members) > LONGEST_EVENT >> 8:
                raise TraceError(TOO_LONG, line=line)
    if not keyed:
        yield _named(tuple(members), line)


def _named(members: tuple[tuple[str, object], ...], line: int) -> Event:
    keys = [fold(key) for key, _ in members]
    if keys.count("name") > 1 or keys.count("fields") > 1:
        raise TraceError('this event has "name" or "fields" twice', line=line)
    name = members[keys.index("name")][1] if "name" in keys else None
    if not isinstance(name, str):
        raise TraceError(f"this event has no name; expected {SHAPES}", line=line)
    if "fields" in keys:
        return _event(name, members[keys.index("fields")][1], line)
    return _event(name, tuple(m for m in members if fold(m[0]) != "name"), line)


def _event(name: str, fields: object, line: int) -> Event:
    if not name.strip():
        raise TraceError("this event's name is empty", line=line)
    if isinstance(fields, tuple):
        values = tuple(v if type(v) is str else _text(v, name, line) for _, v in fields)
        return Event(name, values, tuple(key for key, _ in fields), line)
    if isinstance(fields, list):
        return Event(name, tuple(_text(value, name, line) for value in fields), (), line)
    if fields is None:
        return Event(name, line=line)
    raise TraceError(f"the fields of '{name}' are not an object", line=line)


def _text(value: object, event: str, line: int) -> str:
    if isinstance(value, tuple | list):
        raise TraceError(f"a value of '{event}' is nested; values must be flat", line=line)
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


class _Cursor:
    def __init__(self, text: Iterator[str]) -> None:
        self._text = text
        self.buffer = ""
        self._line = 1
        self._counted = 0
        self._bytes: bytes | None = None  # The buffer in UTF-8.
        self._same_place = 0, 0  # An offset in the buffer, and in its bytes.
        self.offset = 0

    def as_bytes(self) -> tuple[bytes, int]:
        if self._bytes is None:
            self._bytes, self._same_place = self.buffer.encode(), (0, 0)
        characters, offset = self._same_place
        offset += len(self.buffer[characters : self.offset].encode())
        self._same_place = self.offset, offset
        return self._bytes, offset

    def jump(self, offset: int, line: int) -> None:
        """To an offset in the bytes."""
        data, start = self.as_bytes()
        is_ascii = len(data) == len(self.buffer)
        self.offset = offset if is_ascii else self.offset + len(data[start:offset].decode())
        self._same_place, self._counted, self._line = (self.offset, offset), self.offset, line

    def line(self) -> int:
        self._line += self.buffer.count("\n", self._counted, self.offset)
        self._counted = self.offset
        return self._line

    def error(self, message: str) -> TraceError:
        return TraceError(message if self.peek() else "the JSON is cut off", line=self.line())

    def peek(self) -> str:
        """The next character that is not blank; empty at the end."""
        while not (token := TOKEN.search(self.buffer, self.offset)):
            self.offset = len(self.buffer)
            if not self._fill():
                return ""
        self.offset = token.start()
        return token[0]

    def expect(self, token: str) -> None:
        if self.peek() != token:
            raise self.error(f"bad JSON: expected '{token}'")
        self.offset += 1

    def items(self, closer: str) -> Iterator[None]:
        """Pause before each item of the array or object that opens here."""
        self.offset += 1
        if self.peek() != closer:
            yield
            while self.peek() == ",":
                self.offset += 1
                self.peek()
                yield
        if self.peek() != closer:
            raise self.error(f"bad JSON: expected ',' or '{closer}'")
        self.offset += 1

    def named_event(self) -> tuple[tuple[str, object], ...] | None:
        """The usual event in one call, if the buffer holds all of it."""
        if not self.buffer.startswith('{"name"', self.offset):
            return None
        try:
            members, end = _decode(self.buffer, self.offset)
        except (ValueError, RecursionError):
            return None
        if not isinstance(members[0][1], str):
            return None
        self.offset = end
        return tuple(members)

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, end = _decode(self.buffer, self.offset)
            except RecursionError:
                raise self.error("a value is nested too deeply; values must be flat") from None
            except json.JSONDecodeError as error:
                at_end = error.msg.startswith("Unterminated") or self._is_last(error.pos)
                if at_end and self._fill():
                    continue
                self.offset = error.pos
                raise self.error(f"bad JSON: {error.msg.removesuffix(' at')}") from None
            # A number that ends the buffer may go on in the next block.
            if not (isinstance(value, str) and self._is_last(end) and self._fill()):
                self.offset = end
                return value

    def _is_last(self, offset: int) -> bool:
        rest = self.buffer[offset : offset + LONGEST_TOKEN]
        return len(rest) < LONGEST_TOKEN and "\n" not in rest and "}" not in rest

    def _fill(self) -> bool:
        """Keep the text from the offset on, and at least double it if it is long."""
        line = self.line()
        pieces = [self.buffer[self.offset :]]
        wanted = len(pieces[0]) if len(pieces[0]) > 1 << 16 else 1
        if wanted > LONGEST_EVENT:
            raise TraceError(TOO_LONG, line=line)
        try:
            for text in self._text:
                pieces.append(text)
                wanted -= len(text)
                if wanted <= 0:
                    break
        except TraceError as error:
            error.line = line + sum(piece.count("\n") for piece in pieces)
            raise
        if len(pieces) > 1:
            self.buffer, self.offset, self._counted = "".join(pieces), 0, 0
            self._bytes = None
        return len(pieces) > 1
