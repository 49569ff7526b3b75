"""XML traces: `<log><event><name/><field><name/><value/></field></event></log>`."""

from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

from crv.model import Event, TraceError
from crv.trace.text import LONGEST_EVENT, TOO_LONG

ROOT = "root"  # It may have any name.
CHILDREN = {ROOT: ("event",), "event": ("name", "field"), "field": ("name", "value")}
BLANKS = " \t\r\n"


def read_xml(blocks: Iterator[bytes]) -> Iterator[Event]:
    reader = _Reader()
    while True:
        failure = None
        block = b""
        try:
            block = next(blocks, b"")
            reader.feed(block)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code) if block else "the file is cut off"
            failure = TraceError(f"bad XML: {cause}", line=error.lineno)
        except (LookupError, ValueError) as error:  # An encoding that expat cannot read.
            failure = TraceError(f"bad XML: {error}", line=1)
        except TraceError as error:
            error.line = error.line or reader.parser.CurrentLineNumber
            failure = error
        # The events before a fault come first: they may hold the verdict.
        yield from reader.events
        reader.events.clear()
        if failure:
            raise failure
        if not block:
            return


class _Reader:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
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

    def feed(self, block: bytes) -> None:
        self._pending += len(block)
        self.parser.Parse(block, not block)
        if self._pending > LONGEST_EVENT:
            raise TraceError(TOO_LONG)

    def _refuse_entity(self, name: str, *_: object) -> NoReturn:
        raise TraceError(f"the entity '{name}' is not expanded; write out its text")

    def _start(self, tag: str, _: dict[str, str]) -> None:
        name = tag.rpartition(":")[2].lower() if self._open else ROOT
        allowed = CHILDREN.get(self._open[-1], ()) if self._open else (ROOT,)
        if name not in allowed:
            wanted = " or ".join(f"<{child}>" for child in allowed) or "text: values must be flat"
            raise TraceError(f"unexpected <{tag}>; expected {wanted}")
        if name == "event":
            self._line = self.parser.CurrentLineNumber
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
            self.events.append(Event(event, tuple(self._values), fields, self._line))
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
