"""Lets a back end check the CSV rows that are like those that the reader has already read."""

from typing import TYPE_CHECKING

from crv.engine.backends import CsvScanner
from crv.model import Event
from crv.trace.csv_format import row_event
from crv.trace.csv_layout import Layout
from crv.trace.matching import Match

if TYPE_CHECKING:
    from crv.engine.checker import Checker

EVERY_CELL = -1


class CsvShortcut:
    def __init__(self, checker: "Checker") -> None:
        self._checker = checker
        self._scanner: CsvScanner | None = None
        self._layout = Layout()

    def skim(self, layout: Layout, block: bytes, offset: int, line: int) -> tuple[int, int] | None:
        checker = self._checker
        if self._scanner is None:
            self._scanner = checker.machine.csv_scanner(layout.delimiter, layout.name_column)
            self._layout = layout
        self._scanner.events = checker.events
        try:
            offset, line, last = self._scanner.scan(block, offset, line)
        finally:
            checker.events = self._scanner.events
        if last < 0:
            return offset, line
        checker.decisive = row_event(block[last:offset].decode(), layout, line)
        return None

    def learn(self, event: Event, match: Match | None) -> None:
        if self._scanner is None:
            return
        if match is None:
            self._scanner.teach(event.name, None, (), 0, 0)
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
        self._scanner.teach(event.name, match.signature, cells, cared, wanted)
