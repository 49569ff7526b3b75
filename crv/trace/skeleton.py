"""The fixed text round the values of a JSON or XML event, which most of a trace's events share.

A back end that has a skeleton can cut the next such event without parsing it. To learn one, the
values are swapped for markers and the format's own reader says where each marker ends up.
"""

import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple, Protocol

from crv.model import Event, TraceError

FIRST_MARKER = 7_000_000_000


class Hole(IntEnum):
    JSON_STRING = 1
    JSON_SCALAR = 2
    XML_TEXT = 3


class Syntax(NamedTuple):
    """`holes` has a group named for each kind of Hole. `read` takes the text of one event."""

    holes: str
    odd: str  # A regular expression for what no skeleton may have.
    read: Callable[[str], Iterable[Event]]


class Skeleton(NamedTuple):
    pieces: list[bytes]  # Before each hole, and after the last.
    holes: list[Hole]
    places: list[int | None]  # The hole of each of the event's values, unless that is empty.
    ahead: int  # Line breaks before the event's own line.
    lines: int


class SkeletonShortcut(Protocol):
    """Something that checks events like those that the reader has already yielded.

    An event's text runs from the end of the event before it. `context` is where that is.
    """

    def offer(self, syntax: Syntax, context: str, text: str) -> None:
        """The text of the event that was yielded last."""

    def skim_like(
        self, syntax: Syntax, context: str, block: bytes, offset: int, line: int
    ) -> tuple[int, int] | None:
        """Consume events from an offset that lies in `line`; return both anew, or None to stop."""


def line_breaks(text: str) -> int:
    return len(re.findall("\r\n?|\n", text))


def split_holes(syntax: Syntax, text: str) -> tuple[list[str], list[str], list[Hole]]:
    """The text between the holes, the text in them, and their kinds."""
    found = [
        (m.span(m.lastgroup), m.lastgroup) for m in re.finditer(syntax.holes, text) if m.lastgroup
    ]
    edges = [0, *(edge for span, _ in found for edge in span), len(text)]
    parts = [text[start:end] for start, end in pairwise(edges)]
    return parts[::2], parts[1::2], [Hole[kind] for _, kind in found]


def find_skeleton(syntax: Syntax, text: str, name: str) -> Skeleton | None:
    pieces, values, holes = split_holes(syntax, text)
    markers = [str(FIRST_MARKER + number) for number in range(len(holes))]
    marked = "".join(piece + marker for piece, marker in zip(pieces, [*markers, ""], strict=True))
    try:
        (event,) = syntax.read(marked)
    except (TraceError, ValueError):
        return None
    if event.name != name:  # The name is part of the skeleton.
        at = markers.index(event.name)
        pieces[at : at + 2] = [pieces[at] + values[at] + pieces[at + 1]]
        del markers[at], holes[at]
    if any(value and value not in markers for value in event.values):
        return None
    places = [markers.index(value) if value else None for value in event.values]
    ahead, lines = (event.line or 1) - 1, line_breaks(text)
    return Skeleton([piece.encode() for piece in pieces], holes, places, ahead, lines)
