"""XML traces: `<log><event><name/><field><name/><value/></field></event></log>`."""

import re
from collections.abc import Generator, Iterator
from typing import NoReturn
from xml.parsers import expat

from crv.model import Event, TraceError
from crv.trace.limits import LONGEST_EVENT, TOO_LONG
from crv.trace.skeleton import SkeletonShortcut, Syntax

ROOT = "root"  # It may have any name.
CHILDREN = {ROOT: ("event",), "event": ("name", "field"), "field": ("name", "value")}
EVENT_END = re.compile(rb"</(?:[\w.-]+:)?event>", re.IGNORECASE)
BLANKS = " \t\r\n"


def read_xml(blocks: Iterator[bytes], shortcut: SkeletonShortcut | None = None) -> Iterator[Event]:
    reader = _Reader()
    try:
        for block in blocks:
            done = 0
            if shortcut and reader.is_utf8 and _is_plain_text(block):
                # Expat gets an event at a time, and never sees those that the shortcut takes.
                since = None
                while end := EVENT_END.search(block, done):
                    count = yield from reader.feed(block[done : end.end()])
                    done = end.end()
                    if not (reader.is_utf8 and count and reader.ended_event(len(end[0]))):
                        since = None
                        continue
                    if since is not None and count == 1:
                        shortcut.offer(SYNTAX, ROOT, block[since:done].decode())
                    if not (
                        place := shortcut.skim_like(SYNTAX, ROOT, block, done, reader.end_line)
                    ):
                        return
                    reader.lines_unseen += place[1] - reader.end_line
                    since = done = place[0]
            if block[done:]:
                yield from reader.feed(block[done:])
        yield from reader.feed(b"")
    except TraceError as error:
        error.line = error.line or reader.line()
        raise


SYNTAX = Syntax(
    r"(?i)<(?:[\w.-]+:)?value>(?P<XML_TEXT>[^<]*[^<\s][^<]*)(?=<)",
    r"<[!?]|&|[\t\r\n][^<>]*</(?i:[\w.:-]*value)",
    lambda text: read_xml(iter([f"<log>{text}</log>".encode()])),
)


def _is_plain_text(block: bytes) -> bool:
    """Whether expat would take every character beyond ASCII, from the first tag to the last."""
    if block.isascii():
        return True
    try:
        text = block[block.find(b"<") : block.rfind(b">")].decode()
    except UnicodeDecodeError:
        return False
    return "\ufffe" not in text and "\uffff" not in text


class _Reader:
    def __init__(self) -> None:
        self.is_utf8 = True
        self.lines_unseen = 0
        self.end_line = 0  # Of the last event.
        self._end_offset = self._fed = 0
        self._events: list[Event] = []
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.XmlDeclHandler = self._declare
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        self._text: list[str] = []
        parser.CharacterDataHandler = self._text.append
        self._open: list[str] = []
        self._parts: dict[tuple[str, str], str] = {}
        self._fields: list[str] = []
        self._values: list[str] = []
        self._line = 0
        self._pending = 0

    def feed(self, block: bytes) -> Generator[Event, None, int]:
        """No bytes means the end of the file. Returns how many events it yielded."""
        self._pending += len(block)
        self._fed += len(block)
        failure = None
        try:
            self.parser.Parse(block, not block)
            if self._pending > LONGEST_EVENT:
                raise TraceError(TOO_LONG)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code) if block else "the file is cut off"
            failure = TraceError(f"bad XML: {cause}", line=error.lineno + self.lines_unseen)
        except (LookupError, ValueError) as error:  # An encoding that expat cannot read.
            failure = TraceError(f"bad XML: {error}", line=1)
        except TraceError as error:
            failure = error
        # The events before a fault come first: they may hold the verdict.
        events, self._events = self._events, []
        yield from events
        if failure:
            raise failure
        return len(events)

    def line(self) -> int:
        return self.parser.CurrentLineNumber + self.lines_unseen

    def ended_event(self, length: int) -> bool:
        """Whether the last bytes were the end tag of an event, and not a comment's, say."""
        return self._end_offset == self._fed - length

    def _declare(self, version: str, encoding: str | None, standalone: int) -> None:
        self.is_utf8 = (encoding or "utf-8").lower() == "utf-8"

    def _refuse_entity(self, name: str, *_: object) -> NoReturn:
        raise TraceError(f"the entity '{name}' is not expanded; write out its text")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2].lower() if self._open else ROOT
        allowed = CHILDREN.get(self._open[-1], ()) if self._open else (ROOT,)
        if name not in allowed:
            wanted = " or ".join(f"<{child}>" for child in allowed) or "text: values must be flat"
            raise TraceError(f"unexpected <{tag}>; expected {wanted}")
        if name == "field" and (meant := {"name", "value"} & set(map(str.lower, attributes))):
            raise TraceError(f"write a field's {min(meant)} as an element, not as an attribute")
        if name == "event":
            self._line = self.line()
        self._refuse_stray_text()
        self._open.append(name)

    def _end(self, tag: str) -> None:
        name = self._open.pop()
        if name in CHILDREN:
            self._refuse_stray_text()
        if name == "field":
            self._fields.append(self._parts.pop(("field", "name"), ""))
            self._values.append(self._parts.pop(("field", "value"), ""))
        elif name == "event":
            event = self._parts.pop(("event", "name"), "")
            if not event:
                raise TraceError("this event has no <name>", line=self._line)
            fields = tuple(self._fields) if any(self._fields) else ()
            self.end_line, self._end_offset = self.line(), self.parser.CurrentByteIndex
            self._events.append(Event(event, tuple(self._values), fields, self._line))
            self._fields, self._values, self._pending = [], [], 0
        elif name != ROOT:
            if (self._open[-1], name) in self._parts:
                raise TraceError(f"a second <{tag}> in one <{self._open[-1]}>")
            self._parts[self._open[-1], name] = "".join(self._text).strip(BLANKS)
            self._text.clear()

    def _refuse_stray_text(self) -> None:
        if self._text:
            if stray := "".join(self._text).strip():
                raise TraceError(f"the text '{stray[:40]}' is outside any <name> or <value>")
            self._text.clear()
