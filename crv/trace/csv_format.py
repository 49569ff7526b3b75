"""CSV traces, with or without a header."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Protocol

from crv.model import Event, TraceError
from crv.trace.csv_layout import BLANKS, Layout, cell_text, find_layout, split_row, usual_layout
from crv.trace.limits import LONGEST_EVENT, MOST_FIELDS, TOO_LONG, TOO_WIDE
from crv.trace.names import UNNAMED, fold, listed
from crv.trace.reading import Reading
from crv.trace.text import Lines

HEADER_SEARCH = 1000  # lines
LONGEST_HEAD = 1 << 20

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_EVENT))


class RowShortcut(Protocol):
    """Something that checks ordinary rows itself, and leaves the others to the reader."""

    def skim(self, layout: Layout, block: bytes, offset: int, line: int) -> tuple[int, int] | None:
        """Consume rows after `line`, which ends at `offset`, and return both anew; None to stop."""


def read_csv(
    text: Iterator[str], reading: Reading, shortcut: RowShortcut | None
) -> Iterator[Event]:
    lines = Lines(text)
    try:
        layout = _layout(lines, reading)
        for _ in range(layout.lines_above):
            next(lines)
        _describe(layout, reading)
        yield from _Rows(lines, layout, reading).events(shortcut)
    except csv.Error as error:
        raise TraceError(f"bad CSV: {error}", line=lines.number or None) from None


def row_event(text: str, layout: Layout) -> Event:
    """The event in a row that a shortcut has taken."""
    cells = [cell.strip(BLANKS) for cell in split_row([text], layout.delimiter)]
    return cells_event(cells + [""] * (len(layout.header) - len(cells)), layout, 0)


def cells_event(cells: list[str], layout: Layout, line: int) -> Event:
    header, column = layout.header, layout.name_column
    name = cells.pop(column)
    if not (name or layout.may_lack_name):
        message = "this row has values but no event name; --event-field passes over such rows"
        raise TraceError(message, line=line)
    return Event(name or UNNAMED, tuple(cells), header[:column] + header[column + 1 :], line)


def _layout(lines: Lines, reading: Reading) -> Layout:
    """Looks ahead without moving the cursor."""
    head: list[str] = []
    while len(head) < HEADER_SEARCH and len(lines.block) < LONGEST_HEAD:
        if not lines.look_further():
            break
        rows = lines.block.decode().split("\n", HEADER_SEARCH)[:-1]
        head = [row[:LONGEST_HEAD] for row in rows]
        if layout := find_layout(head, reading):
            return layout
    return usual_layout(head, reading)


def _describe(layout: Layout, reading: Reading) -> None:
    delimiter, header, column, above, _ = layout
    reading.facts["delimiter"] = "tab" if delimiter == "\t" else f"'{delimiter}'"
    reading.facts["header"] = f"line {above}" if above else "none"
    reading.facts["event names"] = f"column {column + 1}"
    if header:
        reading.facts["event names"] += f", {listed([header[column]])}"


class _Rows:
    def __init__(self, lines: Lines, layout: Layout, reading: Reading) -> None:
        self.lines = lines
        self.layout = layout._replace(
            header=reading.renamed(layout.header),
            may_lack_name=reading.options.event_field is not None,
        )
        self.known = reading.events
        self.header = list(map(fold, layout.header))
        self.heading = self.header[layout.name_column] if layout.header else None

    def events(self, shortcut: RowShortcut | None) -> Iterator[Event]:
        lines = self.lines
        while lines.remain():
            if shortcut:
                place = shortcut.skim(self.layout, lines.block, lines.offset, lines.number)
                if place is None:
                    return
                lines.offset, lines.number = place
                if lines.offset == len(lines.block):
                    continue
            text = next(lines).removeprefix("\ufeff")  # Where files were joined end to end.
            line = lines.number
            if len(text) > MOST_FIELDS and self._is_too_wide(text):
                raise TraceError(TOO_WIDE, line=line)
            if "#" in text and self._is_comment(text, line):
                continue
            cells = self._quoted(text) if '"' in text else text[:-1].split(self.layout.delimiter)
            if '"' in text or " " in text or "\t" in text:
                cells = list(map(cell_text, cells))
            if any(cells) and (event := self._unless_noise(cells, line)):
                yield event

    def _unless_noise(self, cells: list[str], line: int) -> Event | None:
        header, column = self.layout.header, self.layout.name_column
        cells += [""] * (len(header) - len(cells))
        name = cells[column]
        if name and fold(name) == self.heading and self.known.find(name) is None:
            # Logs that were joined end to end repeat their header.
            if list(map(fold, cells)) != self.header:
                raise TraceError("a second header, with other columns than the first", line=line)
            return None
        return (
            None if name.startswith("#") and not column else cells_event(cells, self.layout, line)
        )

    def _is_too_wide(self, text: str) -> bool:
        """Found before the row is split, when its cells would take thirty times its text."""
        return re.sub('"[^"]*"?', "", text).count(self.layout.delimiter) > MOST_FIELDS

    def _is_comment(self, text: str, line: int) -> bool:
        if not text.lstrip(BLANKS).startswith("#"):
            return False
        cells = split_row([text], self.layout.delimiter)
        column = self.layout.name_column
        if 0 < column < len(cells) and self.known.find(cells[column]) is not None:
            message = (
                "this is a comment or an event that starts with #: remove it, or quote the cell"
            )
            raise TraceError(message, line=line)
        return True

    def _quoted(self, text: str) -> list[str]:
        line, taken = self.lines.number, [text]

        def further() -> Iterator[str]:
            length = len(text.encode())
            for more in self.lines:
                length += len(more.encode())
                if length > LONGEST_EVENT:
                    raise TraceError(f"a quote opens in this row, and {TOO_LONG}", line=line)
                taken.append(more)
                yield more
            raise TraceError("a quote opens in this row and is never closed", line=line)

        try:
            cells = split_row(chain([text], further()), self.layout.delimiter)
            if len(taken) > 1:  # Two stray quotes would swallow the rows between them.
                split_row(taken, self.layout.delimiter, strict=True)
        except csv.Error:
            raise TraceError("a quote opens in this row and is not closed", line=line) from None
        if any(cell.startswith("\t") and cell.lstrip(BLANKS).startswith('"') for cell in cells):
            raise TraceError("a tab stands before a quoted value; remove it", line=line)
        return cells
