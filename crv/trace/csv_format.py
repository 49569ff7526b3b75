"""CSV traces, with or without a header."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Protocol

from crv.model import Event, Signature, TraceError
from crv.trace.csv_layout import Layout, find_layout, split_row
from crv.trace.limits import LONGEST_EVENT
from crv.trace.names import Names, fold
from crv.trace.text import Lines

BLANKS = " \t"
HEADER_SEARCH = 1000  # lines

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_EVENT))


class RowShortcut(Protocol):
    """Something that checks ordinary rows itself, and leaves the others to the reader."""

    def skim(self, layout: Layout, block: bytes, offset: int, line: int) -> tuple[int, int] | None:
        """Consume rows after `line`, which ends at `offset`, and return both anew; None to stop."""


def read_csv(
    text: Iterator[str], alphabet: Sequence[Signature], shortcut: RowShortcut | None
) -> Iterator[Event]:
    lines = Lines(text)
    try:
        layout = _layout(lines, alphabet)
        for _ in range(layout.lines_above):
            next(lines)
        yield from _Rows(lines, layout, alphabet).events(shortcut)
    except csv.Error as error:
        raise TraceError(f"bad CSV: {error}", line=lines.number or None) from None


def row_event(text: str, layout: Layout, line: int) -> Event:
    """The event in a row that a shortcut has taken."""
    cells = [cell.strip(BLANKS) for cell in split_row([text], layout.delimiter)]
    return _event(cells + [""] * (len(layout.header) - len(cells)), layout, line)


def _event(cells: list[str], layout: Layout, line: int) -> Event:
    _, header, column, _ = layout
    name = cells.pop(column)
    return Event(name, tuple(cells), header[:column] + header[column + 1 :], line)


def _layout(lines: Lines, alphabet: Sequence[Signature]) -> Layout:
    """Looks ahead without moving the cursor."""
    while lines.look_further():
        head = lines.block.decode().split("\n", HEADER_SEARCH)
        if layout := find_layout(head[:HEADER_SEARCH], alphabet):
            return layout
        if len(head) > HEADER_SEARCH or len(lines.block) > LONGEST_EVENT // 16:
            break
    return Layout()


class _Rows:
    def __init__(self, lines: Lines, layout: Layout, alphabet: Sequence[Signature]) -> None:
        self.lines = lines
        self.layout = layout
        self.known = Names(signature.name for signature in alphabet)
        self.heading = fold(layout.header[layout.name_column]) if layout.header else None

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
            if "#" in text and self._is_comment(text, line):
                continue
            cells = self._quoted(text) if '"' in text else text[:-1].split(self.layout.delimiter)
            if '"' in text or " " in text or "\t" in text:
                cells = [cell.strip(BLANKS) for cell in cells]
            if any(cells) and (event := self._unless_noise(cells, line)):
                yield event

    def _unless_noise(self, cells: list[str], line: int) -> Event | None:
        _, header, column, _ = self.layout
        cells += [""] * (len(header) - len(cells))
        name = cells[column]
        if not name:
            raise TraceError("this row has values but no event name", line=line)
        if fold(name) == self.heading and self.known.find(name) is None:
            # Logs that were joined end to end repeat their header.
            if list(map(fold, cells)) != list(map(fold, header)):
                raise TraceError("a second header, with other columns than the first", line=line)
            return None
        return None if name.startswith("#") else _event(cells, self.layout, line)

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
            length = len(text)
            for more in self.lines:
                length += len(more)
                if length > LONGEST_EVENT:
                    break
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
