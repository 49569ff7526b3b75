"""This module parses JSON text of any length incrementally, a value at a time."""

import json
import re
from collections.abc import Callable, Hashable, Iterator

from crv.model import Event, TraceError
from crv.model.layouts import KeyPath, Record
from crv.trace.limits import LONG_LINE, MOST_EVENT_BYTES, MOST_FIELDS, TOO_DEEP, TOO_LONG, TOO_WIDE
from crv.trace.reading import SKIP_ADVICE, FileReading
from crv.trace.scanner import RecordSyntax, Scanner
from crv.trace.skeleton import Syntax
from crv.trace.text import Utf8View

TOKEN = re.compile(r"[^ \t\n]")
# An error this near the end of the buffer may be no more than a token that the block cut in two.
LONGEST_TOKEN = 16
STRING = r'(?:[^"\\]++|\\.)*+'  # Between its quotes.
KEYED = re.compile(rf'\{{\s*"{STRING}"\s*:\s*\{{')
COMMENT = r"(?:^|[\n}])[\s,]*[#/]"
# After this many events in a row that a scanner could not take, it is asked only now and then.
MOST_MISSED_EVENTS = 64
CUT_OFF = "the JSON is cut off"
NESTED = "; if the events are nested, --event-path says where"
RECORD_START = re.compile(r"\{|\[[\s[]*(?:[]{]|\Z)")
LONGEST_TRIED = 1 << 20  # A longer record is not tried out first, so a fault in it is fatal.

Members = tuple[tuple[str, object], ...]

# Numbers keep their spelling, and an object is a tuple of pairs, so a repeated key loses nothing.
_decode = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str
).raw_decode


def scalar_text(value: object) -> str:
    """Return a JSON scalar as an event's value. `null` becomes the empty string."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def record_members(record: Record) -> Members:
    """Return the object that a scanner has cut into this record, with its cells for scalars."""
    children: dict[KeyPath, list[tuple[KeyPath, int]]] = {}
    for cell, path in record.paths.items():
        children.setdefault(path[:-1], []).append((path, cell))

    def members(path: KeyPath) -> Members:
        return tuple((str(own[-1]), value(own, cell)) for own, cell in children.get(path, ()))

    def value(path: KeyPath, cell: int) -> object:
        if cell in record.cells:
            return record.cells[cell]
        is_array = path in children and children[path][0][0][-1] == 0
        return [item for _, item in members(path)] if is_array else members(path)

    return members(())


def json_syntax(read: Callable[[str, list[str]], list[Event]]) -> Syntax:
    """Tell a scanner where values are in JSON: strings other than keys, numbers and booleans."""
    scalar = r"(?P<JSON_SCALAR>-?[0-9][0-9.eE+-]*|true|false)"
    return Syntax(rf'"{STRING}"\s*:|""|"(?P<JSON_STRING>{STRING})"|{scalar}', COMMENT, read)


def _has_too_many_values(text: str) -> bool:
    """Check the limit on values before decoding, which could take thirty times the memory."""
    return re.sub(f'"{STRING}"?', "", text).count(",") > MOST_FIELDS


class JsonCursor:
    """Steps through streamed JSON text, buffering little more than the current value.

    If `reading` is given and has `--skip-bad-lines`, `documents` passes over what is not JSON.
    """

    def __init__(self, text: Iterator[str], reading: FileReading | None = None) -> None:
        self._text = text
        self._skipping = reading if reading and reading.options.skip_bad_lines else None
        self._line_start = 0  # The position of the line in which the buffer starts.
        self.buffer = ""
        self._line = 1
        self._counted = 0
        self._view: Utf8View | None = None  # Of the buffer.
        self.offset = 0
        self._dropped = 0

    def position(self) -> int:
        """Return the number of characters consumed since the start of the file."""
        return self._dropped + self.offset

    def as_bytes(self) -> tuple[bytes, int]:
        """Return the buffer in UTF-8, and the current offset in those bytes."""
        self._view = self._view or Utf8View(self.buffer)
        return self._view.data, self._view.to_bytes(self.offset)

    def jump(self, offset: int, line: int) -> None:
        """Move forward to an offset in the bytes of `as_bytes`, which is on this line."""
        assert self._view
        self.offset = self._counted = self._view.to_characters(offset)
        self._line = line

    def read_on(self) -> bool:
        """Read more text, unless much is unconsumed. Return whether any came."""
        return len(self.buffer) - self.offset < MOST_FIELDS and self._fill()

    def line(self) -> int:
        self._line += self.buffer.count("\n", self._counted, self.offset)
        self._counted = self.offset
        return self._line

    def column(self, position: int) -> int:
        """Return the column of a position in the current line."""
        end = self.buffer.rfind("\n", 0, self.offset)
        return position - (self._line_start if end < 0 else self._dropped + end + 1) + 1

    def locate(self, error: TraceError, position: int) -> TraceError:
        """Give an error the column of a position, if its line alone would not be enough."""
        if error.line == self.line() and error.column is None:
            column = self.column(position)
            if column > (1 if error.line == 1 else LONG_LINE):
                error.column = column
        return error

    def error(self, message: str) -> TraceError:
        """Return an error at the current position."""
        error = self.locate(TraceError(message, line=self.line()), self.position())
        if not self.peek():
            error.message = CUT_OFF
        if not self._skipping and error.message not in (TOO_DEEP, TOO_LONG):
            error.message += SKIP_ADVICE
        return error

    def is_at_unindented_object(self) -> bool:
        return self.buffer.startswith("{", self.offset) and self.column(self.position()) == 1

    def describe_stray_text(self) -> str:
        """Return the cause of an error for text that stands where a record should."""
        text = self.buffer[self.offset : self.offset + 40].partition("\n")[0].rstrip()
        return f"expected a JSON object, not '{text}'"

    def peek(self) -> str:
        """Skip blanks and return the next character, or "" at the end of the file."""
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
        """Yield once before each item of the array or object that opens here, for the caller to
        read.
        """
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

    def keys(self) -> Iterator[tuple[str, int]]:
        """Yield each key of the object that opens here, with its line.

        The caller reads the value.
        """
        for _ in self.items("}"):
            line = self.line()
            if self.peek() != '"':
                raise self.error("bad JSON: expected a key in double quotes")
            key = str(self.value())
            self.expect(":")
            yield key, line

    def documents(self) -> Iterator[str]:
        """Yield the first character of each top-level value, which the caller then reads.

        When bad lines are skipped, the items of a top-level array count as such values.
        """
        depth = 0
        while token := self.peek():
            if token in ",\ufeff":  # The latter where files were joined end to end.
                self.offset += 1
            elif self._skipping and not self.buffer.startswith(("#", "//"), self.offset):
                is_start = RECORD_START.match(self.buffer, self.offset)
                if (token == "[" and is_start) or (token == "]" and depth):
                    depth += 1 if token == "[" else -1
                    self.offset += 1
                elif not (fault := self._fault() if is_start else self.describe_stray_text()):
                    yield token
                else:
                    self._skip(self._skipping, fault, bool(depth))
            elif token in "#/":
                while (end := self.buffer.find("\n", self.offset)) < 0 and self._fill():
                    pass
                if not self.buffer.startswith(("#", "//"), self.offset):
                    raise self.error("bad JSON: a comment starts with # or //")
                self.offset = len(self.buffer) if end < 0 else end
            else:
                yield token
        if depth and self._skipping:
            self._skipping.skip_or_raise(TraceError(CUT_OFF, line=self.line()))

    def _fault(self) -> str | None:
        """Try out the object that starts here, and return why it is not JSON, if it is not."""
        while True:
            try:
                _decode(self.buffer, self.offset)
            except RecursionError:
                return TOO_DEEP
            except json.JSONDecodeError as error:
                if not (error.msg.startswith("Unterminated") or self._is_last(error.pos)):
                    return f"bad JSON: {error.msg.removesuffix(' at')}"
                held = len(self.buffer) - self.offset
                if held > LONGEST_TRIED or self.buffer.count(",", self.offset) > MOST_FIELDS:
                    return None
                if not self._fill():
                    return CUT_OFF
            else:
                return None

    def _skip(self, reading: FileReading, fault: str, is_in_array: bool) -> None:
        """Pass over a broken record or stray text, up to a line that starts another record.

        The objects within a broken record are indented further, and are no records.
        """
        error = self.locate(TraceError(fault, line=self.line()), self.position())
        column = self.column(self.position())
        indent = column if self.peek() == "{" else LONG_LINE
        is_first = not self.buffer[max(self.offset - column + 1, 0) : self.offset].strip(" \t,[")
        if is_in_array and not is_first and fault != CUT_OFF:
            raise error  # The rest of the line may be the rest of the trace.
        count = 0
        while True:
            count += 1
            while (end := self.buffer.find("\n", self.offset)) < 0:
                self.offset = len(self.buffer)
                if not self._fill():
                    break
            self.offset = len(self.buffer) if end < 0 else end
            if not (token := self.peek()):
                break
            is_next = RECORD_START.match(self.buffer, self.offset) or (is_in_array and token == "]")
            if is_next and self.column(self.position()) <= indent - (token == "]" and indent > 1):
                break
        reading.skip_or_raise(error, count)

    def record(self) -> Members | None:
        """Decode a whole object in one call. Return None if it must be read member by member."""
        if KEYED.match(self.buffer, self.offset):
            return None
        try:
            members, end = _decode(self.buffer, self.offset)
        except (ValueError, RecursionError):
            return None
        self._take(end)
        return tuple(members)

    def value(self) -> object:
        """Decode and return the next value, reading more text as needed."""
        self.peek()
        while True:
            try:
                value, end = _decode(self.buffer, self.offset)
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                at_end = error.msg.startswith("Unterminated") or self._is_last(error.pos)
                if at_end and self._fill():
                    continue
                self.offset = len(self.buffer) if at_end else error.pos
                raise self.error(f"bad JSON: {error.msg.removesuffix(' at')}") from None
            # A number that ends the buffer may go on in the next block.
            if not (isinstance(value, str) and self._is_last(end) and self._fill()):
                self._take(end)
                return value

    def _take(self, end: int) -> None:
        is_long = end - self.offset > MOST_EVENT_BYTES // 4
        if is_long and len(self.buffer[self.offset : end].encode()) > MOST_EVENT_BYTES:
            raise self.error(TOO_LONG)
        self.offset = end

    def _is_last(self, offset: int) -> bool:
        """Return whether the token at this offset may continue in the next block."""
        rest = self.buffer[offset : offset + LONGEST_TOKEN]
        return len(rest) < LONGEST_TOKEN and "\n" not in rest and "}" not in rest

    def _fill(self) -> bool:
        """Drop the consumed text and read more. Return False at the end of the file.

        A long unfinished value is at least doubled, so that decoding it again takes linear time in
        all.
        """
        line = self.line()
        pieces = [self.buffer[self.offset :]]
        held = len(pieces[0])
        if held > MOST_EVENT_BYTES:
            raise TraceError(TOO_LONG, line=line)
        if held > MOST_FIELDS and _has_too_many_values(pieces[0]):
            raise TraceError(TOO_WIDE + NESTED, line=line)
        wanted = min(held, MOST_EVENT_BYTES + 1 - held) if held > 1 << 16 else 1
        try:
            for text in self._text:
                pieces.append(text)
                wanted -= len(text)
                if wanted <= 0:
                    break
        except TraceError as error:
            error.line = error.line or line + sum(piece.count("\n") for piece in pieces)
            raise
        if len(pieces) > 1:
            self._line_start = self.position() - self.column(self.position()) + 1
            self._dropped += self.offset
            self.buffer, self.offset, self._counted = "".join(pieces), 0, 0
            self._view = None
        return len(pieces) > 1


class ScannerHandoff:
    """Hands the input to a scanner after each event, to consume further events of a known shape."""

    def __init__(self, cursor: JsonCursor, scanner: Scanner) -> None:
        self._cursor = cursor
        self._scanner = scanner
        self._since: tuple[str, int, Hashable] | None = None  # Where the last event ended.
        self._misses = 0

    def forget(self) -> None:
        """Keep the scanner from learning a skeleton from the text since the last call of `scan`."""
        self._since = None

    def scan_objects(self, syntax: RecordSyntax) -> bool:
        """Let the scanner take whole objects. Return False to stop reading."""
        cursor, self._since = self._cursor, None
        while place := self._scanner.scan(syntax, *cursor.as_bytes(), cursor.line()):
            cursor.jump(place.offset, place.line)
            if not (place.wants_more and cursor.read_on()):
                break
        return place is not None

    def scan(self, syntax: Syntax, context: Hashable, carried: list[str]) -> bool:
        """Teach the scanner the last event's skeleton, and let it scan.

        Return False to stop reading.
        """
        cursor, scanner, since = self._cursor, self._scanner, self._since
        self._misses += 1
        if self._misses > MOST_MISSED_EVENTS and self._misses % MOST_MISSED_EVENTS > 3:
            self._since = None
            return True
        if since and since[0] is cursor.buffer and since[2] == context:
            scanner.learn_skeleton(
                syntax, context, cursor.buffer[since[1] : cursor.offset], len(carried)
            )
        block, offset = cursor.as_bytes()
        place = scanner.scan_skeletons(syntax, context, block, offset, cursor.line(), carried)
        if place:
            self._misses = 0 if place[0] > offset else self._misses
            cursor.jump(place.offset, place.line)
            self._since = cursor.buffer, cursor.offset, context
        return place is not None
