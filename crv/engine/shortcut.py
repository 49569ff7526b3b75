"""Lets a back end check the events that are like those that the reader has already read."""

import re
from typing import TYPE_CHECKING

from crv.engine.backends import CsvScanner, Scanner, SkeletonScanner
from crv.model import Event
from crv.trace.csv_format import row_event
from crv.trace.csv_layout import Layout
from crv.trace.matching import Match
from crv.trace.skeleton import Syntax, find_skeleton, split_holes

if TYPE_CHECKING:
    from crv.engine.checker import Checker

EVERY_CELL = -1
MOST_OFFERS = 2000
LONGEST_OFFER = 1 << 14


class Shortcut:
    def __init__(self, checker: "Checker") -> None:
        self._checker = checker
        self._rows: CsvScanner | None = None
        self._layout = Layout()
        self._skeletons: dict[str, SkeletonScanner | None] = {}
        self._offered: set[tuple[object, ...]] = set()
        self._last: tuple[Event, Match | None] = Event(""), None

    def learn(self, event: Event, match: Match | None) -> None:
        self._last = event, match
        if self._rows is None:
            return
        if match is None:
            self._rows.teach(event.name, None, (), 0, 0)
            return
        name_column = self._layout.name_column
        cells = [None if at is None else at + (at >= name_column) for at in match.positions]
        if match.by_name:
            # Other cells may come and go, but none may lie beyond the header.
            wanted = sum(1 << cell for cell in cells if cell is not None)
            cared = wanted | EVERY_CELL << len(self._layout.header)
        else:
            filled = (at + (at >= name_column) for at, value in enumerate(event.values) if value)
            wanted, cared = sum(1 << cell for cell in filled) | 1 << name_column, EVERY_CELL
        self._rows.teach(event.name, match.signature, cells, cared, wanted)

    def skim(self, layout: Layout, block: bytes, offset: int, line: int) -> tuple[int, int] | None:
        if self._rows is None:
            self._rows = self._checker.machine.csv_scanner(layout.delimiter, layout.name_column)
            self._layout = layout
        offset, line, last = self._scan(self._rows, block, offset, line + 1)
        if last < 0:
            return offset, line - 1
        self._checker.decisive = row_event(block[last:offset].decode(), layout, line - 1)
        return None

    def offer(self, syntax: Syntax, context: str, text: str) -> None:
        if context not in self._skeletons:
            self._skeletons[context] = self._checker.machine.skeleton_scanner()
        scanner, (event, match) = self._skeletons[context], self._last
        is_full = len(self._offered) == MOST_OFFERS
        if scanner is None or is_full or len(text) > LONGEST_OFFER or re.search(syntax.odd, text):
            return
        pieces, _, holes = split_holes(syntax, text)
        if (key := (context, event.name, *pieces, *holes)) in self._offered:
            return
        self._offered.add(key)
        if skeleton := find_skeleton(syntax, text, event.name):
            cells = (
                [None if at is None else skeleton.places[at] for at in match.positions]
                if match
                else []
            )
            scanner.teach(skeleton, match.signature if match else None, cells)

    def skim_like(
        self, syntax: Syntax, context: str, block: bytes, offset: int, line: int
    ) -> tuple[int, int] | None:
        if (scanner := self._skeletons.get(context)) is None:
            return offset, line
        offset, line, last = self._scan(scanner, block, offset, line)
        if last < 0:
            return offset, line
        text = block[last:offset].decode()
        (event,) = syntax.read(text)
        event.line = line - len(re.findall("\r\n?|\n", text)) + (event.line or 1) - 1
        self._checker.decisive = event
        return None

    def _scan(self, scanner: Scanner, block: bytes, offset: int, line: int) -> tuple[int, int, int]:
        scanner.events = self._checker.events
        try:
            return scanner.scan(block, offset, line)
        finally:
            self._checker.events = scanner.events
