"""Lets a back end check the events that are like those that the reader has already read."""

import os
import re
from typing import TYPE_CHECKING

from crv.engine.backends import CsvScanner, SkeletonScanner, Stop
from crv.model import Event
from crv.trace.csv_format import row_event
from crv.trace.csv_layout import Layout
from crv.trace.matching import Match
from crv.trace.skeleton import Syntax, find_skeleton, line_breaks, split_holes

if TYPE_CHECKING:
    from crv.engine.checker import Checker

EVERY_CELL = -1
LEAD_IN = 50_000  # Lines. A shorter file is not worth a second thread.
MOST_OFFERS = 2000
LONGEST_OFFER = 1 << 14


class Shortcut:
    def __init__(self, checker: "Checker") -> None:
        self._checker = checker
        self._rows: CsvScanner | None = None
        self._layout = Layout()
        # A pipe may fall silent, and its verdict must not wait for more.
        self._may_lag = os.path.isfile(checker.path or "") and _cores() > 1
        self._lags = False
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
        if not self._lags:
            self._rows.events = self._checker.events
        self._lags = True
        may_lag = self._may_lag and line >= LEAD_IN
        offset, line, stop = self._rows.scan(block, offset, line + 1, may_lag)
        if stop or offset < len(block):
            self._catch_up(stop)
        return None if stop else (offset, line - 1)

    def wait(self) -> None:
        """For all the rows that were skimmed to be checked."""
        if self._rows and self._lags:
            self._catch_up(self._rows.wait())

    def close(self) -> None:
        if self._rows:
            self._rows.close()
            self._catch_up(None)

    def _catch_up(self, stop: Stop | None) -> None:
        if self._rows and self._lags:
            self._checker.events, self._lags = self._rows.events, False
        if stop:
            self._checker.decisive = row_event(stop[0].decode(), self._layout, stop[1] - 1)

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
        scanner.events = self._checker.events
        try:
            offset, line, stop = scanner.scan(block, offset, line)
        finally:
            self._checker.events = scanner.events
        if stop is None:
            return offset, line
        text = stop[0].decode()
        (event,) = syntax.read(text)
        event.line = stop[1] - line_breaks(text) + (event.line or 1) - 1
        self._checker.decisive = event
        return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
