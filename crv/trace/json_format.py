"""JSON traces: `{"name": .., "fields": {..}}` or `{"name": {..}}`, as a stream or in an array."""

import json
import re
from collections.abc import Iterator

from crv.model import Event, TraceError
from crv.trace.names import fold
from crv.trace.text import LONGEST_EVENT, TOO_LONG

SHAPES = '{"name": "lock", "fields": {"door": "d1"}} or {"lock": {"door": "d1"}}'
TOKEN = re.compile(r"[^ \t\n]")
# An error this near the end of the buffer may be no more than a token that the block cut in two.
LONGEST_TOKEN = 16

# Numbers keep their spelling, and an object is a tuple of pairs, so a repeated key loses nothing.
_decode = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str
).raw_decode


def read_json(text: Iterator[str]) -> Iterator[Event]:
    cursor = _Cursor(text)
    while token := cursor.peek():
        if token == "[":
            for _ in cursor.items("]"):
                yield from _object(cursor)
        else:
            yield from _object(cursor)
        if cursor.peek() == ",":
            cursor.offset += 1


def _object(cursor: "_Cursor") -> Iterator[Event]:
    """Read a member at a time, since one object keyed by names may hold a whole trace."""
    if cursor.peek() != "{":
        raise cursor.error(f"expected an event: {SHAPES}")
    line = cursor.line()
    if (whole := cursor.named_event()) is not None:
        yield _named(whole, line)
        return
    members: list[tuple[str, object]] = []
    keyed = False
    for _ in cursor.items("}"):
        member_line = cursor.line()
        if cursor.peek() != '"':
            raise cursor.error("bad JSON: expected a key in double quotes")
        key = str(cursor.value())
        cursor.expect(":")
        value = cursor.value()
        if not members and isinstance(value, tuple) and (keyed or fold(key) != "fields"):
            keyed = True
            yield _event(key, value, member_line)
        elif keyed:
            raise TraceError(f"the fields of '{key}' are not an object", line=member_line)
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
        self._buffer = ""
        self._line = 1
        self._counted = 0
        self.offset = 0

    def line(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self.offset)
        self._counted = self.offset
        return self._line

    def error(self, message: str) -> TraceError:
        return TraceError(message if self.peek() else "the JSON is cut off", line=self.line())

    def peek(self) -> str:
        """The next character that is not blank; empty at the end."""
        while not (token := TOKEN.search(self._buffer, self.offset)):
            self.offset = len(self._buffer)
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
        if not self._buffer.startswith('{"name"', self.offset):
            return None
        try:
            members, end = _decode(self._buffer, self.offset)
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
                value, end = _decode(self._buffer, self.offset)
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
        rest = self._buffer[offset : offset + LONGEST_TOKEN]
        return len(rest) < LONGEST_TOKEN and "\n" not in rest and "}" not in rest

    def _fill(self) -> bool:
        """Keep the text from the offset on, and at least double it if it is long."""
        line = self.line()
        pieces = [self._buffer[self.offset :]]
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
            self._buffer, self.offset, self._counted = "".join(pieces), 0, 0
        return len(pieces) > 1
