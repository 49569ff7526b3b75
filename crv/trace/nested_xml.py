"""XML whose events are where a mapping says. An attribute counts as a child."""

import re
from collections.abc import Hashable, Iterator
from functools import partial

from crv.model import Event, TraceError
from crv.trace.picker import Carried, Picker
from crv.trace.reading import Reading
from crv.trace.skeleton import SkeletonShortcut, Syntax
from crv.trace.xml_parser import ATTRIBUTE_HOLE, BLANKS, ODD, PRESERVE, XmlParser, own_attributes

PREFIX = r"[\w-]+:"
# Text on one line, but for the line breaks round it.
TEXT_HOLE = r">(?: *+[\t\r\n])*+(?P<XML_TEXT> *+[^<\t\r\n]++)(?=[ \t\r\n]*+<)"


def read_nested_xml(
    blocks: Iterator[bytes], reading: Reading, shortcut: SkeletonShortcut | None
) -> Iterator[Event]:
    options = reading.options
    reading.options = options._replace(
        fields=tuple((name, re.sub(PREFIX, "", path)) for name, path in options.fields),
        event_field=options.event_field and re.sub(PREFIX, "", options.event_field),
    )
    reader = _Reader(reading)
    if (yield from reader.events(blocks, shortcut)):
        reader.picker.conclude()


class _Reader(XmlParser):
    def __init__(self, reading: Reading) -> None:
        super().__init__(is_recoded=reading.options.encoding is not None)
        self._reading = reading
        self.picker = Picker(reading)
        self.finished = self.picker.events
        tags = (path.steps[-1] for path in self.picker.paths)
        either = "|".join("[^>]+" if tag == "*" else re.escape(tag) for tag in tags)
        self.ending = re.compile(rf"</(?:[\w.-]+:)?(?:{either})>|/>".encode(), re.IGNORECASE)
        self._tags: list[str] = []
        self._texts: list[list[str]] = [[]]  # Of each open element, before its latest child.
        self._is_leaf = False
        self._blanks = BLANKS  # To strip from the open element's text.

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.picker.is_in_event():
            self.pending = 0
        elif text := "".join(self.text).strip(BLANKS):
            self._texts[-1].append(text)
        self.text.clear()
        line = self.line()
        self.picker.open(tag.rpartition(":")[2], line)
        self._tags.append(tag)
        self._texts.append([])
        self._is_leaf, self._blanks = True, BLANKS
        if attributes:
            self._blanks = "" if PRESERVE in attributes.items() else BLANKS
            for name, value in own_attributes(attributes):
                self.picker.leaf(name.rpartition(":")[2], value, line)

    def end(self, tag: str) -> None:
        self._tags.pop()
        text: str | None = "".join(self.text).strip(self._blanks)
        self.text.clear()
        if (earlier := self._texts.pop()) or not self._is_leaf:
            text = " ".join(filter(None, [*earlier, text])) or None
        self._is_leaf, self._blanks = False, BLANKS
        if self.picker.close(text):
            self.event_ends()

    def context(self) -> tuple[Syntax, Hashable, list[str]] | None:
        if not self._tags or (state := self.picker.carried()) is None:
            return None
        place = tuple(self._tags), state[0]
        replay = partial(_replay, self._reading, *place)
        return Syntax(f"{TEXT_HOLE}|{ATTRIBUTE_HOLE}", ODD, replay), place, state[1]

    def carry(self, values: list[str]) -> None:
        if state := self.picker.carried():
            self.picker.carry(state[0], values)


def _replay(
    reading: Reading, tags: tuple[str, ...], keys: Carried, text: str, carried: list[str]
) -> list[Event]:
    reader = _Reader(reading)
    list(reader.feed("".join(f"<{tag}>" for tag in tags).encode()))
    reader.picker.carry(keys, carried)
    events = list(reader.feed(text.encode()))
    if (state := reader.context()) is None or state[1] != (tags, keys):
        raise TraceError("this text does not end where it began")
    carried[:] = state[2]
    return events
